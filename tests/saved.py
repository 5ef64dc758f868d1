"""Profiles written by hand, for what a run cannot be made to give."""

import json

from harness import G


def site(line=12, flops=G, calls=1, shape=None, seconds=0, **others):
    tally = {"calls": calls, "flops": flops, "seconds": seconds}
    place = {"function": "solve", "file": "/src/demo.c", "line": line, "module": "/src/demo"}
    shapes = {"shapes": [{"shape": shape, **tally}]} if shape else {}
    return {"routine": "dgemm", **place, **tally, "exact": True, **shapes, **others}


def profile(*sites, **others):
    return {
        "format": "flopspy-profile",
        "version": 1,
        "tool_version": "0.1.0",
        "complete": True,
        "exit_status": 0,
        "total_flops": sum(each["flops"] for each in sites),
        "total_calls": sum(each["calls"] for each in sites),
        "budget": {"limit": None, "exceeded": False},
        "sites": list(sites),
        "warnings": [],
        **others,
    }


def save(shop, name, *sites, **others):
    return shop.write(name, json.dumps(profile(*sites, **others)))


def place(function="relax", line=40, **others):
    """Outside counted calls."""
    return {"function": function, "file": "/src/grid.c", "line": line, "module": "/src/grid", **others}  # fmt: skip


def sampled(seconds, *arguments, **others):
    """A place at which every sample found arithmetic, at 1 GFLOP/s."""
    times = {"seconds": seconds, "arithmetic_seconds": seconds}
    return place(*arguments, **times, **{"likely_flops": round(seconds * 1e9), **others})


def unseen(*places, in_calls=0, idle=0, method="perf"):
    arithmetic = round(sum(each["arithmetic_seconds"] for each in places), 9)
    return {
        "method": method,
        "samples": round(200 * (arithmetic + idle)),
        "seconds": arithmetic + idle,
        "arithmetic_seconds": arithmetic,
        "seconds_in_calls": in_calls,
        "places": list(places),
    }


def audit(*places, in_calls=G, undecoded=0):
    return {
        "executed_flops": in_calls + sum(each["executed_flops"] for each in places),
        "executed_in_calls": in_calls,
        "undecoded_instructions": undecoded,
        "places": list(places),
    }


# Text that would break out of a page, a cell, a folded stack or a terminal.
AWKWARD = '=1+1,"x";</script><img src=x onerror=alert(1)>\x1b[31m\n漢'


def awkward(shop):
    tally = {"calls": 1, "flops": G, "seconds": 1}
    part = {"region": 0, "process": 0, "library": 0, **tally}
    place = {"function": AWKWARD, "file": f"/src/{AWKWARD}"}
    outside = {**place, "line": 1, "module": AWKWARD}
    return save(
        shop,
        "awkward.json",
        site(routine=AWKWARD, shape=AWKWARD, seconds=1, parts=[part], **place),
        command=AWKWARD,
        unseen=unseen(sampled(1, **outside, script=outside), method=AWKWARD),
        audit=audit({**outside, "executed_flops": G}),
        regions=[{"name": AWKWARD, "parent": None}],
        processes=[{"pid": 1, "command": AWKWARD, "host": AWKWARD, "rank": AWKWARD}],
        libraries=[{"name": AWKWARD, "path": AWKWARD, **tally}],
        events=[{"site": 0, "shape": AWKWARD, "start": 0, **part}],
        warnings=[{"code": "x", "message": AWKWARD}],
    )
