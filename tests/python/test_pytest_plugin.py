"""The plugin, in real runs of pytest. tests/python/test_install.py checks that pytest finds it."""

import json
import re
import sys

import pytest

from harness import PACKAGE, G, line_of

TESTS = """
    import contextlib, os, sys, numpy as np, pytest
    a, b = np.ones((10, 30)), np.ones((30, 20))
    def products(n):
        for _ in range(n): a @ b
"""
GROWING = f"""{TESTS}
    def test_steady(): products(1000)
    def test_free(): pass
    def test_growing():
        for _ in range(5): a @ b
        for _ in range(int(os.environ["MORE"])): a @ b  # grows
"""


@pytest.fixture
def run(shop):
    shop.write("pytest.ini", "[pytest]\nfilterwarnings = error\n")
    command = sys.executable, "-m", "pytest", "-p", "_flopspy_pytest", "-rA", "--strict-markers"
    return lambda *options, **variables: shop.bare(
        *command, *options, PYTHONPATH=PACKAGE, **variables
    )


def failures(result):
    return sorted(re.findall(r"(?m)^(?:FAILED|ERROR) \S+::test_(\w+)", result.stdout))


def test_the_marker_fails_the_right_tests(shop, run):
    source = f"""{TESTS}
    def test_nothing_is_loaded_unasked(): assert "flopspy" not in sys.modules
    @pytest.mark.flop_budget("24K")
    def test_fits(): products(2)
    @pytest.mark.flop_budget("24K")
    def test_endless(): products(10**12)
    @pytest.mark.flop_budget(24_000)
    def test_swallows():
        with contextlib.suppress(Exception): products(3)
    @pytest.mark.flop_budget("plenty")
    def test_misspelt(): pass
    @pytest.mark.flop_budget(0)
    def test_free(): pass
    def test_unmarked(): products(50)
    """
    shop.write("test_work.py", source)
    result = run()
    assert failures(result) == ["endless", "misspelt", "swallows"], result
    assert "test_swallows did 36,000 FLOPs, over its budget of 24,000" in result.stdout
    assert "flop_budget: The budget 'plenty'" in result.stdout


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_baseline_names_the_test_and_the_line_that_grew(shop, run, workers):
    shop.write("test_work.py", GROWING)
    assert run("-n", workers, "--flop-save", "base.json", MORE=15).status == 0
    assert run("--flop-save", "base.json", "-k", "free").status == 0
    saved = json.loads((shop.folder / "base.json").read_text())["tests"]
    assert [test["flops"] for test in saved.values()] == [0, 20 * G, 1000 * G]

    edited = f"\n\n{GROWING}    def test_new(): products(1)\n"
    shop.write("test_work.py", edited)
    gate = "-n", workers, "--flop-baseline", "base.json", "--flop-fail-above", "10%"
    equal, above = run(*gate, MORE=17), run(*gate, MORE=18)
    assert (equal.status, above.status, failures(above)) == (0, 1, ["growing"]), above
    assert "The baseline lacks test_work.py::test_new" in equal.stdout
    assert f"test_work.py:{line_of(edited, '# grows')} test_growing, dgemm: 240,000 -> 276,000" in above.stdout  # fmt: skip


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--flop-baseline", "none.json"], "Write one with: pytest --flop-save none.json"),
        (["--flop-baseline", "pytest.ini"], "is no baseline"),
        (["--flop-save", "pytest.ini"], "is no baseline"),
        (["--flop-save", "no/base.json"], "make its folder"),
        (["--flop-fail-above", "2%"], "needs --flop-baseline"),
        (["--flop-baseline", "none.json", "--flop-fail-above", "much"], "is no percentage"),
    ],
)
def test_bad_options(run, options, said):
    result = run(*options)
    assert (result.status, said in result.stderr) == (4, True), result
