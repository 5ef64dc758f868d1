"""The FFT's count, as docs/counting.md gives it."""

import math


def fft(points, batch=1):
    return batch * round(5 * points * math.log2(points))


def real_fft(points, batch=1):
    return batch * round(2.5 * points * math.log2(points))
