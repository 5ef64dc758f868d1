"""The FLOPs of BLAS routines, found by counting the entries that each one touches.

Nothing here comes from flopspy's tables or shares their closed forms.
"""

import itertools
import re


def entries(rows, columns, keep=lambda i, j: True):
    return sum(keep(i, j) for i, j in itertools.product(range(rows), range(columns)))


def operations(family, m, n, k, kl, ku, left):
    """Multiplies and adds, or None for a routine that does no arithmetic."""
    triangle = entries(n, n, lambda i, j: i >= j)
    band = entries(n, n, lambda i, j: 0 <= i - j <= k)
    order, vectors = (m, n) if left else (n, m)
    side_triangle = entries(order, order, lambda i, j: i >= j)
    multiply_adds = {
        "axpy|axpyc|axpyi|dot[cu]?i?|nrm2": n,
        "gemv|ger[cu]?": entries(m, n),
        "gbmv": entries(m, n, lambda i, j: -ku <= i - j <= kl),
        "(sy|he|sp|hp)mv": entries(n, n),
        "[sh]bmv": entries(n, n, lambda i, j: abs(i - j) <= k),
        "(sy|he|sp|hp)r": triangle,
        "(sy|he|sp|hp)r2": 2 * triangle,
        "gemm|gemm3m": entries(m, n) * k,
        "gemmtr?|(sy|he)rk": triangle * k,
        "(sy|he)r2k": entries(n, n) * k,
        "(sy|he)mm": entries(m, n) * order,
        "rotm": 2 * n,
    }
    counts = {pattern: (count, count) for pattern, count in multiply_adds.items()}
    counts.update(
        {
            "asum": (0, n - 1),
            "scal": (n, 0),
            "axpby": (2 * n, n),
            "roti?": (4 * n, 2 * n),
            "rotg": (4, 1),
            "rotmg": (10, 1),
            "dgmm": (entries(m, n), 0),
            "t[rp][ms]v": (triangle, triangle - n),
            "tb[ms]v": (band, band - n),
            "tr[ms]m": (side_triangle * vectors, (side_triangle - order) * vectors),
        }
    )
    return next((count for p, count in counts.items() if re.fullmatch(p, family)), None)


def flops(routine, **sizes):
    """Of one call, or of one member of a batch. None if the routine is not one that counts."""
    name = re.sub(r"_(batch|batch_strided|oop|compute)$", "", routine)
    if re.fullmatch(r"hgemm|gemm_[a-z0-9]+32", name):
        name = "sgemm"
    # How much a multiply and an add cost, by prefix: zdscal multiplies by a real number.
    weights = [("[sd]|ds|sds|sb", 1, 1), ("[cz]|sc|dz", 6, 2), ("cs|zd", 2, 2)]
    for prefixes, multiply, add in weights:
        for prefix in (name[:length] for length in (1, 2, 3)):
            count = re.fullmatch(prefixes, prefix) and operations(name[len(prefix) :], **sizes)
            if count:
                return multiply * count[0] + add * count[1]
    return None
