"""flopspy peak, and the limits that reports use."""

import csv
import io
import json
import sys

import pytest

from harness import COMMAND, MKL, OPENBLAS
from saved import save, site


def peak_of(shop, path):
    result = shop.bare(COMMAND, "report", path, "--format=csv", XDG_CACHE_HOME=shop.folder)
    (row,) = csv.DictReader(io.StringIO(result.stdout))
    return int(row["peak"] or 0), row["peak_source"]


def measure(shop, *options):
    result = shop.bare(COMMAND, "peak", *options, XDG_CACHE_HOME=shop.folder)
    assert result.status == 0, result
    (kept,) = shop.folder.glob("flopspy/peak-*.json")
    return json.loads(kept.read_text())


NUMPY = """
import numpy as np, timeit
a, big = np.ones((1000, 1000)), np.ones(30_000_000); copy = big.copy()
print(2e9 / min(timeit.repeat(lambda: a @ a, number=1, repeat=8)))
print(16 * 3e7 / min(timeit.repeat(lambda: np.copyto(copy, big), number=1, repeat=8)))
"""


@pytest.mark.heavy
@pytest.mark.parametrize("options", [[], ["--library=none"]], ids=["library", "own kernel"])
def test_measurement_is_near_numpys_and_reaches_reports(shop, options):
    program = shop.main("BIG();", link=OPENBLAS)
    before = shop.bare(COMMAND, "run", "-o", "p.json", program, XDG_CACHE_HOME=shop.folder)
    assert ", estimated. flopspy peak measures it." in before.stderr
    assert peak_of(shop, "p.json")[1] == "estimated"

    kept = measure(shop, *options)
    one, rates = (
        kept["measured_one_core"],
        shop.bare(sys.executable, "-c", NUMPY, OMP_NUM_THREADS=1),
    )
    # Wide bounds: this checks units and formulas, on a machine that may be busy.
    for ours, theirs in zip((one["fp64"], one["bandwidth"]), map(float, rates.stdout.split())):
        assert theirs / 8 < ours < theirs * 8
    assert one["fp32"] > 0
    assert peak_of(shop, "p.json") == (kept["measured_all_cores"]["fp64"], "measured")
    assert ", measured.\n" in shop.run(program, XDG_CACHE_HOME=shop.folder).stderr


@pytest.mark.soak
def test_mkl_has_narrow_types(shop):
    assert set(measure(shop, "--library", *MKL)["measured_one_core"]) == {"fp64", "fp32", "16-bit", "int8", "bandwidth"}  # fmt: skip


@pytest.mark.parametrize(
    ("options", "cache", "said"),
    [
        (["--library=libm.so.6", "--no-save"], None, "no cblas_dgemm"),
        (["libopenblas.so"], None, "--library PATH"),
        ([], "/proc/none", "--no-save"),
    ],
)
def test_bad_usage(shop, options, cache, said):
    result = shop.bare(COMMAND, "peak", *options, XDG_CACHE_HOME=cache)
    assert (result.status, said in result.stderr) == (2, True)


MEASURED = {
    "measured_cores": 4,
    "measured_one_core": {"fp64": 30},
    "measured_all_cores": {"fp64": 100},
}


@pytest.mark.parametrize(
    ("machine", "expected"),
    [
        ({"cores": 4}, (160, "estimated")),
        ({"cores": 4, **MEASURED}, (100, "measured")),
        ({"cores": 2, **MEASURED}, (60, "measured")),
        ({"cores": 8, **MEASURED}, (200, "estimated")),
        ({"cores": 4, "ranks": 2, **MEASURED}, (50, "measured")),
    ],
)
def test_peak_is_that_of_the_runs_cores(shop, machine, expected):
    machine = {"processor": "Test", "estimated_one_core": {"fp64": 40}, **machine}
    assert peak_of(shop, save(shop, "p.json", site(type="float64"), machine=machine)) == expected


@pytest.mark.parametrize(("peak", "source"), [(989_400 * 10**9, "listed"), (10**15, "given")])
def test_a_gpus_peak_is_listed_or_given(shop, peak, source):
    gpu = {"device": "NVIDIA H100 80GB HBM3", "precision": "16-bit", "peak": peak}
    path = save(shop, "p.json", site(gpu={**gpu, "calls": 1, "flops": 12000, "seconds": 1e-6}))
    assert peak_of(shop, path) == (peak, source)
    assert f"on NVIDIA H100 80GB HBM3, {source}." in shop.bare(COMMAND, "report", path).stdout


def test_a_better_measurement_mends_an_old_profile(shop):
    machine = {"processor": "Test", "cores": 4, "ranks": 1, **MEASURED}
    path = save(shop, "p.json", site(type="float64", seconds=1), machine=machine)
    assert "Run flopspy peak again" in shop.bare(COMMAND, "report", path).stdout
    better = {**machine, "measured_all_cores": {"fp64": 20_000}}
    shop.write("flopspy/peak-Test.json", json.dumps(better))
    assert peak_of(shop, path) == (20_000, "measured")
