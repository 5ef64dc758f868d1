"""Quantum ESPRESSO's FFTs, against its own counts of calls and its grids."""

import math
import re

import pytest
from transforms import fft

from bench.shares import SETTINGS, SILICON

pytestmark = [pytest.mark.heavy, pytest.mark.soak]


def test_transforms_agree_with_its_own_counts(shop):
    command = "pw.x", "-in", shop.write("silicon.in", SILICON)
    bare, result = shop.bare(*command, **SETTINGS), shop.spy(*command, **SETTINGS)
    energies = [re.findall(r"total energy += +(\S+)", each.stdout) for each in (bare, result)]
    assert energies[0] == energies[1] != []

    grid = [
        int(size) for size in re.search(r"FFT dimensions: \((.*)\)", result.stdout)[1].split(",")
    ]
    calls = dict(re.findall(r"^ +(fft[sw]?) +:.*\( *(\d+) calls", result.stdout, re.MULTILINE))
    whole = fft(math.prod(grid), sum(map(int, calls.values())))
    # It transforms only the columns that hold a wave, then only the planes that do, and then all.
    dense, smooth, waves = map(int, re.search(r"Sum +(\d+) +(\d+) +(\d+)", result.stdout).groups())
    sticks = {"fft": dense, "ffts": smooth, "fftw": waves}
    x, y, z = grid
    expected = 0
    for kind, count in calls.items():
        planes = min(x, 2 * math.sqrt(sticks[kind] / math.pi))
        expected += int(count) * (fft(z, sticks[kind]) + planes * fft(y, z) + fft(x, y * z))
    counted = sum(site["flops"] for site in result.sites if site["kind"] == "FFT")
    print(calls, grid, sticks, f"counted {counted:,}, expected {expected:,.0f}, whole {whole:,}")
    assert counted <= whole
    assert counted == pytest.approx(expected, rel=0.1)
    assert "blind_spot" not in result.warnings
