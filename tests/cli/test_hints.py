"""Each hint, on a program that has the fault and on ones that do not."""

import json

import pytest

from harness import COMMAND, OPENBLAS, REFERENCE, TORCH
from saved import save, site

PRODUCTS = """
    #include <sched.h>
    static double a[600 * 600], c[600 * 600];
    void *spin(void *unused) { for (;;) __asm__(""); }
    int main(int argc, char **argv) {
        int n = atoi(argv[1]); cpu_set_t one; CPU_ZERO(&one); CPU_SET(sched_getcpu(), &one);
        for (int i = 0; i < n * n; i++) a[i] = 1;
        if (atoi(argv[3])) sched_setaffinity(0, sizeof one, &one);
        REPEAT(atoi(argv[3])) pthread_create(&(pthread_t){0}, NULL, spin, NULL);
        REPEAT(atoi(argv[2])) dgemm_("N", "N", &n, &n, &n, &(double){1}, a, &n, a, &n, &(double){0}, c, &n);
        usleep(1000 * atoi(argv[4]));
    }
"""


def codes(profile):
    return [hint["code"] for hint in profile["hints"]]


@pytest.mark.parametrize(
    ("library", "order", "calls", "rivals", "idle_milliseconds", "hints"),
    [
        (REFERENCE, 400, 5, 0, 0, ["reference_blas"]),
        (OPENBLAS, 400, 60, 0, 0, []),
        (REFERENCE, 300, 1, 0, 2000, []),
        (OPENBLAS, 4, 3_000_000, 0, 0, ["tiny_calls"]),
        (OPENBLAS, 4, 2000, 0, 200, []),
        (OPENBLAS, 64, 20_000, 0, 0, []),
        (OPENBLAS, 600, 2, 40, 0, ["under_roof"]),
    ],
    ids=["reference", "fast", "reference-but-idle", "tiny", "few-tiny", "many-larger", "crowded"],
)
def test_hints(shop, library, order, calls, rivals, idle_milliseconds, hints):
    program = shop.compile(PRODUCTS, link=library)
    arguments = (program, order, calls, rivals, idle_milliseconds)
    result = shop.run(*arguments, OPENBLAS_NUM_THREADS=1, XDG_CACHE_HOME=shop.folder)
    assert codes(result.profile) == hints, result
    assert result.stderr.count("  hint: ") == len(hints)
    assert all(" in a run of " in hint["message"] for hint in result.profile["hints"])


@pytest.mark.heavy
@pytest.mark.parametrize(("work", "hints"), [("[m @ m for m in x]", ["tiny_calls"]), ("x @ x", [])])
def test_batching_in_pytorch_ends_the_hint(shop, work, hints):
    source = f"""
        import torch, flopspy
        x = torch.ones(50_000, 8, 8)
        with flopspy.count() as c: {work}
        print([hint["code"] for hint in c.report().profile["hints"]])
    """
    assert shop.python(source, python=TORCH).stdout == f"{hints}\n"


MACHINE = {
    "processor": "Test",
    "cores": 4,
    "ranks": 1,
    "measured_cores": 4,
    "measured_one_core": {"fp64": 50 * 10**9, "bandwidth": 8 * 10**9},
    "measured_all_cores": {"fp64": 200 * 10**9, "bandwidth": 16 * 10**9},
}


@pytest.mark.parametrize(
    ("routine", "shape", "each", "rate", "hints"),
    [
        # A quarter of a FLOP a byte allows 2 GFLOP/s.
        ("dgemv", "1000x1000", 2 * 10**6, 1e9, []),
        ("dgemv", "1000x1000", 2 * 10**6, 1e8, ["under_roof"]),
        ("dgemm", "100x100x100", 2 * 10**6, 1e9, ["under_roof"]),
        ("dgetrf", "200x200", 5 * 10**6, 1e8, []),
    ],
)
def test_roof_follows_the_shape(shop, routine, shape, each, rate, hints):
    seconds = 500 * each / rate
    only = site(12, 500 * each, 500, shape, seconds, routine=routine, type="float64")
    path = save(shop, "p.json", only, machine=MACHINE, wall_seconds=seconds)
    assert codes(json.loads(shop.bare(COMMAND, "report", path, "--format=json").stdout)) == hints
