"""Saved profiles with a chosen rate or name."""

import json

from saved import AWKWARD, awkward, site


def timed(line, *shapes, **others):
    """A site in FP64, from each shape's text, GFLOPs and seconds."""
    rows = [{"shape": a, "calls": 1, "flops": b * 10**9, "seconds": c} for a, b, c in shapes]
    sums = {key: round(sum(row[key] for row in rows), 9) for key in ("flops", "calls", "seconds")}
    return site(line, **sums, shapes=rows, type="float64", **others)


# Its peak is 100 GFLOP/s.
MACHINE = {
    "processor": "Test",
    "cores": 2,
    "ranks": 1,
    "measured_cores": 2,
    "measured_one_core": {"fp64": 50 * 10**9},
    "measured_all_cores": {"fp64": 100 * 10**9},
}


def named(shop, name):
    """A profile in which everything that has a name has this one."""
    path = awkward(shop)
    path.write_text(path.read_text().replace(json.dumps(AWKWARD)[1:-1], json.dumps(name)[1:-1]))
    return path
