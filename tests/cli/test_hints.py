"""Each hint, on a program that has the fault and on ones that do not.

Hints depend on time, and time on the machine's load. So the programs are real, with their sites,
shapes and libraries, but their profiles are given stated times before they are judged.
"""

import json

import pytest

from harness import COMMAND, OPENBLAS, REFERENCE, TORCH
from saved import save, site

PRODUCTS = """
    static double a[600 * 600], c[600 * 600];
    int main(int argc, char **argv) {
        int n = atoi(argv[1]);
        for (int i = 0; i < n * n; i++) a[i] = 1;
        REPEAT(atoi(argv[2])) dgemm_("N", "N", &n, &n, &n, &(double){1}, a, &n, a, &n, &(double){0}, c, &n);
    }
"""

MACHINE = {
    "processor": "Test",
    "cores": 4,
    "ranks": 1,
    "measured_cores": 4,
    "measured_one_core": {"fp64": 50 * 10**9, "bandwidth": 8 * 10**9},
    "measured_all_cores": {"fp64": 200 * 10**9, "bandwidth": 16 * 10**9},
}


def codes(profile):
    return [hint["code"] for hint in profile["hints"]]


def report(shop, profile, *options):
    path = shop.write("p.json", json.dumps(profile))
    return shop.bare(COMMAND, "report", path, *options, XDG_CACHE_HOME=shop.folder).stdout


def at_rate(profile, gigaflops, idle_seconds):
    """As if every call had run at that rate, on MACHINE, and the rest had taken `idle_seconds`."""

    def retime(entry):
        if "calls" in entry and "seconds" in entry:
            entry["seconds"] = round(entry["flops"] / gigaflops / 1e9, 9)
        return entry

    return {
        **json.loads(json.dumps(profile), object_hook=retime),
        "machine": MACHINE,
        "wall_seconds": round(profile["total_flops"] / gigaflops / 1e9 + idle_seconds, 9),
    }


@pytest.mark.parametrize(
    ("library", "order", "calls", "gigaflops", "idle_seconds", "hints"),
    [
        (REFERENCE, 400, 5, 3, 0, ["reference_blas"]),
        (OPENBLAS, 400, 60, 40, 0, []),
        (REFERENCE, 300, 1, 2, 2, []),
        (OPENBLAS, 4, 3_000_000, 2, 0, ["tiny_calls"]),
        (OPENBLAS, 4, 2000, 2, 0.2, []),
        (OPENBLAS, 64, 20_000, 30, 0, []),
        (OPENBLAS, 600, 2, 1, 0, ["under_roof"]),
    ],
    ids=["reference", "fast", "reference-but-idle", "tiny", "few-tiny", "many-larger", "crowded"],
)
def test_hints(shop, library, order, calls, gigaflops, idle_seconds, hints):
    program = shop.compile(PRODUCTS, link=library)
    result = shop.run(program, order, calls, OPENBLAS_NUM_THREADS=1, XDG_CACHE_HOME=shop.folder)
    timed = at_rate(result.profile, gigaflops, idle_seconds)
    judged = json.loads(report(shop, timed, "--format=json"))
    assert codes(judged) == hints, judged
    assert report(shop, timed).count("  hint: ") == len(hints)
    assert all(" in a run of " in hint["message"] for hint in judged["hints"])
    # Whatever its times were, the run itself gives the hints that follow from them.
    live = codes(json.loads(report(shop, result.profile, "--format=json")))
    assert (codes(result.profile), result.stderr.count("  hint: ")) == (live, len(live))


@pytest.mark.heavy
@pytest.mark.parametrize(("work", "hints"), [("[m @ m for m in x]", ["tiny_calls"]), ("x @ x", [])])
def test_batching_in_pytorch_ends_the_hint(shop, work, hints):
    source = f"""
        import json, torch, flopspy
        x = torch.ones(50_000, 8, 8)
        with flopspy.count() as c: {work}
        print(json.dumps(c.report().profile))
    """
    timed = at_rate(json.loads(shop.python(source, python=TORCH).stdout), 1, 0.1)
    assert codes(json.loads(report(shop, timed, "--format=json"))) == hints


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
