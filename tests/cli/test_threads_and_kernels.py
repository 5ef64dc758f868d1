"""What a report makes of a library's threads and kernel."""

import csv
import io
import json

import pytest

from harness import COMMAND, OPENBLAS
from saved import save, site

GIGA = 10**9
MACHINE = {
    "processor": "Test",
    "cores": 4,
    "ranks": 1,
    "measured_cores": 4,
    "measured_one_core": {"fp64": 50 * GIGA},
    "measured_all_cores": {"fp64": 180 * GIGA},
}


def report(shop, *arguments):
    result = shop.bare(COMMAND, "report", *arguments, XDG_CACHE_HOME=shop.folder)
    assert result.status == 0, result
    return result.stdout


def products(shop, threads=(1,), name="p.json", shape="1000x1000x1000", library=None, **more):
    """A second for each number of threads, with one call of 2 GFLOP."""
    one = {"calls": 1, "flops": 2 * GIGA, "seconds": 1}
    parts = [{"library": 0, "threads": each, **one} for each in threads]
    count = len(parts)
    only = site(12, 2 * GIGA * count, count, shape, count, type="float64", parts=parts)
    libraries = [{"name": "OpenBLAS", "path": "/lib/libblas.so", **one, **(library or {})}]
    run = {"machine": MACHINE, "wall_seconds": count, **more}
    return save(shop, name, only, libraries=libraries, **run)


@pytest.mark.parametrize(
    ("threads", "ranks", "peak", "said"),
    [
        ([None], 1, 180, "180 GFLOP/s in FP64 on 4 cores,"),
        ([1], 1, 50, "50.0 GFLOP/s in FP64 on 1 core of 4,"),
        ([3], 1, 150, "150 GFLOP/s in FP64 on 3 cores of 4,"),
        ([4], 1, 180, "on 4 cores,"),
        ([64], 1, 180, "on 4 cores,"),
        ([1, 4], 1, 115, "on 1 core of 4, measured; 180 GFLOP/s"),
        ([1], 2, 50, "on 1 core of 4,"),
        ([4], 2, 90, "for each of 2 ranks on 4 cores,"),
    ],
)
def test_peak_is_for_the_librarys_threads(shop, threads, ranks, peak, said):
    path = products(shop, threads, machine={**MACHINE, "ranks": ranks})
    (row,) = csv.DictReader(io.StringIO(report(shop, path, "--format=csv")))
    assert int(row["peak"]) == peak * GIGA
    text = " ".join(report(shop, path).split())
    assert said in text
    assert f" {200 / peak:.1f}% dgemm" in text


def ran(backend, kernel, vectors):
    return {"backend": backend, "kernel": kernel, "processor_vectors": vectors}


def hints(shop, *paths):
    profile = json.loads(report(shop, *paths, "--format=json"))
    return {hint["code"]: hint["message"] for hint in profile["hints"]}


@pytest.mark.parametrize(
    ("backend", "kernel", "vectors", "remedy"),
    [
        ("OpenBLAS", "Prescott", "AVX2", "OPENBLAS_CORETYPE=Haswell"),
        ("OpenBLAS", "Katmai", "AVX-512", "OPENBLAS_CORETYPE=SkylakeX"),
        ("OpenBLAS", "armv8", "SVE", "OPENBLAS_CORETYPE=ARMV8SVE"),
        ("BLIS", "generic", "AVX2", "BLIS_ARCH_TYPE"),
        ("MKL", "SSE4.2", "AVX-512", "MKL_ENABLE_INSTRUCTIONS"),
        ("OpenBLAS", "Prescott", "SSE", None),
        ("OpenBLAS", "Nehalem", "AVX", None),
        ("OpenBLAS", "Sandybridge", "AVX2", None),
        ("OpenBLAS", "Haswell", "AVX-512", None),
        ("OpenBLAS", "armv8", "NEON", None),
        ("OpenBLAS", "Prescott", None, None),
        ("MKL", "AVX2", "AVX-512", None),
    ],
)
def test_kernel_is_judged_by_the_processor_that_ran_it(shop, backend, kernel, vectors, remedy):
    given = hints(shop, products(shop, library=ran(backend, kernel, vectors)))
    # At 2 GFLOP/s, the known cause takes the place of the guesses.
    assert list(given) == ["old_kernel" if remedy else "under_roof"]
    assert not remedy or (kernel in given["old_kernel"] and remedy in given["old_kernel"])


def test_no_hint_where_the_kernel_cannot_matter(shop):
    old = ran("OpenBLAS", "Prescott", "AVX2")
    assert "old_kernel" not in hints(shop, products(shop, library=old, wall_seconds=100))
    assert "old_kernel" not in hints(shop, products(shop, library=old, shape="1x50000x20000"))


def test_merged_nodes_keep_their_kernels_apart(shop):
    paths = [
        products(shop, name=f"{kernel}.json", library=ran("OpenBLAS", kernel, "AVX2"))
        for kernel in ("Haswell", "Prescott")
    ]
    text = report(shop, *paths)
    assert ("Haswell kernel, 1 thread" in text, "Prescott kernel, 1 thread" in text) == (True, True)
    assert "took 1.00 s" in hints(shop, *paths)["old_kernel"]


def test_the_remedy_ends_the_hint(shop):
    def judged(kernel):
        profile = shop.spy(shop.main("BIG();", link=OPENBLAS), OPENBLAS_CORETYPE=kernel).profile
        # Hints depend on time, so the call is taken to have filled a run of a second.
        timed = json.loads(
            json.dumps(profile),
            object_hook=lambda entry: {**entry, "seconds": 1} if "calls" in entry else entry,
        )
        return hints(shop, shop.write("p.json", json.dumps({**timed, "wall_seconds": 1})))

    with open("/proc/cpuinfo") as info:
        has_avx2 = "avx2" in info.read().split()
    message = judged("Prescott").get("old_kernel", "")
    assert bool(message) == has_avx2
    remedy = message.partition("OPENBLAS_CORETYPE=")[2].partition(".")[0]
    assert "old_kernel" not in judged(remedy or "Prescott")
