"""A block is warned of what concerns it, and of nothing else."""

import sys

import pytest

from harness import LIBRARY, G

PRELUDE = """
import ctypes, multiprocessing, os, subprocess, sys, warnings
import numpy as np
import flopspy

def told(work):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with flopspy.count() as block:
            np.ones((10, 30)) @ np.ones((30, 20))
            work()
    blocks.append(block)
    return sum(each.category is flopspy.FlopspyWarning for each in caught)

def transform():
    np.einsum("i,i", [1], [1])

def nothing():
    pass

blocks = []
"""

WAYS = pytest.mark.parametrize("preload", [None, LIBRARY], ids=["import", "preload"])


def printed(shop, source, *arguments, **variables):
    return shop.python(PRELUDE + source, *arguments, **variables).stdout.split()


@WAYS
def test_only_the_blocks_that_meet_a_blind_spot(shop, preload):
    source = """
transform()
print(*[told(work) for work in (nothing, transform, nothing, transform, nothing)])
print(*[len(block.report().profile["warnings"]) for block in blocks])
"""
    assert printed(shop, source, LD_PRELOAD=preload) == list("01010" * 2)


def test_outer_block_and_blocks_of_a_workers_parent(shop):
    source = """
with multiprocessing.get_context("fork").Pool(1) as pool:
    for _ in range(2):
        print(told(lambda: pool.apply(transform)), told(lambda: pool.apply(nothing)))
print(told(lambda: (print(told(transform), told(nothing)))))
"""
    assert printed(shop, source) == list("1010101")


def test_library_whose_use_cannot_be_seen_concerns_later_blocks_of_its_process_only(shop):
    library = shop.library("libonnxruntime.so", "int unused;")
    source = f"""
print(told(nothing))
if len(sys.argv) > 1:
    ctypes.CDLL("{library}")
print(told(nothing), told(nothing))
"""
    script = shop.write("blocks.py", PRELUDE + source)
    both = f"{sys.executable} {script} loads; {sys.executable} {script}"
    result = shop.run("sh", "-c", both, PYTHONPATH=LIBRARY.parent / "site-packages")
    assert (result.stdout.split(), result.warnings) == (list("011000"), ["blind_spot"])


@WAYS
@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run(command.split())",
        "subprocess.run(command + ' && true', shell=True)",
        "os.system(command)",
        "os.waitpid(os.posix_spawnp(command.split()[0], command.split(), os.environ), 0)",
    ],
    ids=["run", "shell", "system", "posix_spawn"],
)
def test_only_the_programs_that_compute(shop, g, preload, start):
    source = f"""
for command in ("sleep 0", "{g} 0", "{g} 1", "sleep 0"):
    print("told", told(lambda: {start}), blocks[-1].total_flops, flush=True)
"""
    words = printed(shop, source, LD_PRELOAD=preload)
    assert words == f"told 0 {G} told 0 {G} G told 1 {G} told 0 {G}".split()


def test_import_leaves_a_program_alone_outside_blocks(shop):
    source = "subprocess.run('echo x$LD_PRELOAD$FLOPSPY_RUN', shell=True)"
    assert printed(shop, source) == ["x"]


def test_program_that_cannot_be_seen_into(shop):
    static = shop.main("", "-static", link=[], name="static")
    assert printed(shop, f'print(told(lambda: subprocess.run("{static}")), told(nothing))') == ["1", "0"]  # fmt: skip


def test_direction_marks_stay_out_of_the_exceptions_message(shop):
    source = r"""
try:
    with flopspy.flop_budget(1):
        flopspy.add_flops("a\u202eb", 2)
except flopspy.FLOPBudgetExceeded as error:
    print(str(error).split()[-1], ascii(error.operation))
"""
    assert printed(shop, source) == ["a?b", r"'a\u202eb'"]
