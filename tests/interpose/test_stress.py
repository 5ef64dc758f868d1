"""Seeded mixtures of counted calls with loading, listing, forking, signals and short threads."""

import os
import sys

import pytest

from harness import PACKAGE, PROGRAMS, REFERENCE

LENGTHS = [3, pytest.param(600, marks=pytest.mark.soak)]
SEED = os.environ.get("STRESS_SEED", "1")


def assert_exact(shop, *command, seconds, **variables):
    plugin = shop.library("plugin.so", "void work(void) { BIG(); }", link=REFERENCE)
    settings = {"FLOP_BUDGET": "1E", "FLOPSPY_REPORT": "none", **variables}
    result = shop.spy(*command, SEED, seconds, plugin, timeout=seconds + 60, **settings)
    assert (result.status, result.stderr) == (0, "")
    calls, flops = map(int, result.stdout.split())
    print(f"seed {SEED}: {calls:,} calls and {flops:,} FLOPs in {seconds} s")
    assert (result.calls, result.flops, calls > 0) == (calls, flops, True)
    # Many thousands of forks, each with stacks of its own, may fill the ledger.
    assert set(result.warnings) <= {"detail_lost"}


@pytest.mark.parametrize("seconds", LENGTHS)
def test_in_c(shop, seconds):
    program = shop.compile(PROGRAMS / "stress.c", "-D_GNU_SOURCE", prelude=False)
    assert_exact(shop, program, seconds=seconds)


@pytest.mark.heavy
@pytest.mark.parametrize("seconds", LENGTHS)
def test_in_python(shop, seconds):
    variables = {"PYTHONPATH": PACKAGE, "OPENBLAS_NUM_THREADS": 1}
    assert_exact(shop, sys.executable, PROGRAMS / "stress.py", seconds=seconds, **variables)
