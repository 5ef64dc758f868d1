"""The check of the layers, on small made-up trees and on the real one."""

import subprocess
import sys

import pytest

from harness import ROOT

BLAS, CUDA = "interpose/backends/blas", "interpose/backends/cuda"


def check(shop, tree):
    return shop.bare(sys.executable, ROOT / "scripts/lib/layers.py", tree)


def check_made_up(shop, includes):
    subprocess.run(["git", "init", "-q", shop.folder], check=True)
    for path, headers in includes.items():
        shop.write(path, "".join(f'#include "{header}"\n' for header in headers))
    return check(shop, shop.folder)


def test_real_tree_passes(shop):
    result = check(shop, ROOT)
    assert (result.status, result.stderr) == (0, "")


def test_includes_may_point_down_or_stay_in_their_folder(shop):
    includes = {
        "cli/run.c": ["ledger/budget.h", "base/text.h"],
        f"{BLAS}/blas.c": [f"{BLAS}/spelling.h", "interpose/backend/plans.h"],
        f"{CUDA}/cuda.c": ["interpose/backend/plans.h"],
        "ledger/budget.c": ["ledger/budget.h", "ledger/threads.h"],
        "ledger/threads.h": ["base/text.h"],
    }
    result = check_made_up(shop, includes)
    assert (result.status, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("path", "header", "cause"),
    [
        ("base/text.c", "ledger/budget.h", "above"),
        ("ledger/budget.h", "session/job.h", "above"),
        ("interpose/bind/x86_64/entry.S", "interpose/charge/quick.h", "above"),
        ("interpose/backend/plans.c", f"{BLAS}/blas.h", "above"),
        ("report/publish/publish.c", "report/offline/load.h", "above"),
        ("base/text.c", "elsewhere/thing.h", "above"),
        (f"{CUDA}/cuda.c", f"{BLAS}/blas.h", "what they share"),
        (f"{BLAS}/inner/part.c", f"{CUDA}/api.h", "what they share"),
        ("cli/run.c", "interpose/state/run.h", "the library's alone"),
    ],
)
def test_wrong_include_is_refused_by_name(shop, path, header, cause):
    result = check_made_up(shop, {path: [header]})
    [fault] = result.stderr.splitlines()
    assert result.status == 1
    assert fault.startswith(f"{path[:-2]} includes {header[:-2]}")
    assert cause in fault


@pytest.mark.parametrize(
    "includes",
    [
        {"ledger/a.h": ["ledger/b.h"], "ledger/b.h": ["ledger/a.h"]},
        # No compiler would object to this one, which runs through the sources.
        {"base/a.c": ["base/b.h"], "base/b.c": ["base/c.h"], "base/c.c": ["base/a.h"]},
    ],
)
def test_cycle_is_refused_with_all_its_modules(shop, includes):
    result = check_made_up(shop, includes)
    [fault] = result.stderr.splitlines()
    assert (result.status, "include each other" in fault) == (1, True)
    assert all(path[:-2] in fault for path in includes)


def test_file_in_no_layer_is_refused(shop):
    result = check_made_up(shop, {"interpose/misc/thing.c": []})
    assert (result.status, "interpose/misc/thing is in no layer" in result.stderr) == (1, True)
