"""No view shows a rate that the machine cannot reach, and every other rate is shown."""

import csv
import io
import json
import os
import re

import pytest

from harness import COMMAND, OPENBLAS, OPENBLAS_OPENMP, REFERENCE, ROOT, wait_until
from samples import MACHINE, timed
from saved import save, site

GIGA = 10**9
NOTE = "* would be above the peak"
ESTIMATED = {"processor": "Test", "cores": 2, "ranks": 1, "estimated_one_core": {"fp64": 50 * GIGA}}
UNKNOWN = {"processor": "Test", "cores": 2, "ranks": 1}

# With alpha 0 and beta 1, a product returns at once and reads no operand.
SKIP = """
    void skip(int n) {
        dgemm_("N", "N", &n, &n, &n, &(double){0}, NULL, &n, NULL, &n, &(double){1}, NULL, &n);
    }
"""


def report(shop, path, *options):
    result = shop.bare(COMMAND, "report", path, *options, XDG_CACHE_HOME=shop.folder)
    assert result.status == 0, result
    return result.stdout


def rates(shop, path, *options):
    rows = csv.DictReader(io.StringIO(report(shop, path, "--format=csv", *options)))
    return [int(row["flops_per_second"]) if row["flops_per_second"] else None for row in rows]


def row_of(text, name):
    (line,) = [line for line in text.splitlines() if line.endswith(name) and "%" in line]
    return line.split()


@pytest.mark.parametrize(
    ("machine", "exact", "gigaflops", "shown", "share"),
    [
        (MACHINE, False, 99, "99.0", "99.0%"),
        (MACHINE, False, 101, "*", None),
        (MACHINE, True, 140, "140", "140.0%"),
        (MACHINE, True, 160, "*", None),
        (ESTIMATED, False, 140, "140", "~140.0%"),
        (ESTIMATED, False, 160, "*", None),
        (ESTIMATED, True, 160, "160", None),
        (ESTIMATED, True, 210, "*", None),
        ({**MACHINE, "ranks": 4}, True, 90, "90.0", None),
        (UNKNOWN, False, 900, "900", None),
        (UNKNOWN, False, 9000, "*", None),
        (None, True, 9000, "9,000", None),
        (None, True, 10**8, "*", None),
    ],
)
def test_a_site_is_held_to_a_peak_of_100(shop, machine, exact, gigaflops, shown, share):
    others = {"machine": machine} if machine else {}
    path = save(shop, "p.json", timed(12, ("n=9", gigaflops, 1), exact=exact), **others)
    text = report(shop, path)
    assert row_of(text, "solve")[-6 if share else -5 : -4] == [shown, *filter(None, [share])]
    assert (NOTE in text) == (shown == "*")
    for grouping in ("site", "routine", "shape", "library", "region", "process"):
        expected = None if shown == "*" else gigaflops * GIGA
        assert rates(shop, path, "--group-by", grouping) == [expected]


@pytest.mark.parametrize(("peak", "expected"), [(1000 * GIGA, None), (None, 5000 * GIGA)])
def test_a_gpu_is_held_to_its_own_peak_if_that_is_known(shop, peak, expected):
    tally = {"calls": 1, "flops": 5000 * GIGA, "seconds": 1}
    gpu = {"device": "Some GPU", "precision": "FP64", "peak": peak, **tally}
    path = save(shop, "p.json", site(flops=5000 * GIGA, type="float64", gpu=gpu), machine=MACHINE)
    assert rates(shop, path) == [expected]


@pytest.mark.parametrize(("skipped", "expected"), [(30, None), (1, 21 * GIGA // 2)])
def test_slow_calls_do_not_hide_impossible_ones_that_matter(shop, skipped, expected):
    shapes = [("n=1", 20, 1.999), ("n=2", skipped, 0.001)]
    one = save(shop, "one.json", timed(12, *shapes), machine=MACHINE)
    two = save(shop, "two.json", timed(12, shapes[0]), timed(13, shapes[1]), machine=MACHINE)
    assert rates(shop, one) == rates(shop, two, "--group-by=routine") == [expected]
    for path, grouping in ((one, "shape"), (two, "site")):
        slow = 20 * 10**18 // 1_999_000_000
        assert rates(shop, path, "--sort=rate", "--group-by", grouping) == [slow, None]


def test_the_row_of_the_rest_is_judged_too(shop):
    sites = [timed(1, ("n=1", 90, 9)), timed(2, ("n=1", 8, 0.001)), timed(3, ("n=1", 7, 1))]
    text = report(shop, save(shop, "p.json", *sites, machine=MACHINE), "--limit=1")
    assert (row_of(text, "2 more sites")[-4], NOTE in text) == ("*", True)


@pytest.mark.parametrize("library", [REFERENCE, OPENBLAS], ids=["reference", "OpenBLAS"])
def test_calls_that_return_early_keep_their_count_and_get_no_rate(shop, library):
    source = f"""
        #include "flopspy.h"
        {SKIP}
        void work(void) {{ REPEAT(200) BIG(); }}
        int main() {{
            flopspy_region_begin("all");
            flopspy_region_begin("idle"); skip(9000); usleep(1000); flopspy_region_end();
            flopspy_region_begin("busy"); work(); flopspy_region_end();
            flopspy_region_end();
        }}
    """
    result = shop.run(shop.compile(source, f"-I{ROOT}/include", link=library))
    assert result.sites[0]["flops"] == 2 * 9000**3
    marked = {name: "*" in row_of(result.stderr, name) for name in ("skip", "work", "all", "idle", "busy")}  # fmt: skip
    assert marked == {"skip": True, "work": False, "all": True, "idle": True, "busy": False}
    # On a busy machine, the real work may be slow enough for a hint of its own.
    hints = [hint["message"] for hint in result.profile["hints"]]
    assert [each for each in hints if "GFLOP/s" in each and " work runs at " not in each] == []


@pytest.mark.parametrize(("gigaflops", "shown"), [(50, "50.0"), (50_000, "*")])
def test_a_region_of_declared_work_is_held_to_the_machine(shop, gigaflops, shown):
    tally = {"calls": 1, "flops": gigaflops * GIGA, "seconds": 0}
    declared = site(routine="stencil", flops=tally["flops"], parts=[{"region": 0, **tally}])
    regions = [{"name": "step", "parent": None, "entries": 1, "wall_seconds": 1}]
    path = save(shop, "p.json", declared, regions=regions, machine=MACHINE)
    assert row_of(report(shop, path), "step")[-3] == shown


def test_a_rank_above_the_peak_has_no_rate_and_nor_has_its_job(shop):
    ranks = [
        {"rank": i, "host": f"node{i}", "calls": 1, "flops": each * GIGA, "wall_seconds": 1, "seconds_at_peak": each / 100}
        for i, each in enumerate((50, 900))
    ]  # fmt: skip
    job = {"id": "1", "world_size": 2, "ranks": ranks}
    path = save(shop, "p.json", timed(1, ("n=1", 950, 2)), job=job, machine=MACHINE, wall_seconds=1)
    text = report(shop, path)
    assert row_of(text, "node0")[3:5] == ["50.0", "50.0%"]
    assert row_of(text, "node1")[3:5] == ["*", "1"]
    assert "FLOP/s over the run" not in text


def test_a_hint_quotes_only_a_possible_rate(shop):
    def hint(*sites):
        for each in sites:
            each["parts"] = [{"library": 0, **{k: each[k] for k in ("calls", "flops", "seconds")}}]
        libraries = [{"name": "reference BLAS", "path": "/libblas.so", "calls": 1, "flops": 1}]
        path = save(shop, "p.json", *sites, libraries=libraries, machine=MACHINE, wall_seconds=2)
        return json.loads(report(shop, path, "--format=json"))["hints"][0]["message"]

    assert "at 2.00 GFLOP/s." in hint(timed(1, ("n=1", 2, 1)))
    assert "GFLOP/s" not in hint(timed(1, ("n=1", 2, 1)), timed(2, ("n=2", 50, 0.001)))


def test_live_views_leave_it_out(shop):
    source = SKIP + 'int main() { while (access("end", F_OK)) { skip(90000); usleep(5000); } }'
    run = shop.start(COMMAND, "run", "--metrics=m.prom", shop.compile(source))
    try:
        view = wait_until(lambda: (seen := shop.bare(COMMAND, "top", "--interval=0.2", run.pid).stdout).count("*") == 2 and seen)  # fmt: skip
        metrics = shop.folder / "m.prom"
        text = wait_until(lambda: metrics.exists() and re.search(r"(?s).*flops_total{.*} [1-9].*calls_total.*", metrics.read_text()))[0]  # fmt: skip
    finally:
        shop.write("end", "")
        shop.finish(run)
    assert (row_of(view, "skip")[0], re.findall(r"\d \w?FLOP/s", view)) == ("*", [])
    assert "flops_per_second" not in text


def test_threads_that_are_bound_to_cores_do_not_lower_the_peak(shop):
    program = shop.main(
        '_Pragma("omp parallel") usleep(1); BIG();', "-fopenmp", link=OPENBLAS_OPENMP
    )
    threads = {"OMP_NUM_THREADS": len(os.sched_getaffinity(0))}
    free = shop.spy(program, **threads).profile["machine"]["cores"]
    assert shop.spy(program, OMP_PROC_BIND="true", **threads).profile["machine"]["cores"] == free
