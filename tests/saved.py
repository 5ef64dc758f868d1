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


# Text that would break out of a page, a cell, a folded stack or a terminal.
AWKWARD = '=1+1,"x";</script><img src=x onerror=alert(1)>\x1b[31m\n漢'


def awkward(shop):
    tally = {"calls": 1, "flops": G, "seconds": 1}
    part = {"region": 0, "process": 0, "library": 0, **tally}
    place = {"function": AWKWARD, "file": f"/src/{AWKWARD}"}
    return save(
        shop,
        "awkward.json",
        site(routine=AWKWARD, shape=AWKWARD, seconds=1, parts=[part], **place),
        command=AWKWARD,
        regions=[{"name": AWKWARD, "parent": None}],
        processes=[{"pid": 1, "command": AWKWARD, "host": AWKWARD, "rank": AWKWARD}],
        libraries=[{"name": AWKWARD, "path": AWKWARD, **tally}],
        events=[{"site": 0, "shape": AWKWARD, "start": 0, **part}],
        warnings=[{"code": "x", "message": AWKWARD}],
    )
