"""Each BLAS's version, kernel and threads, held against what it tells the program itself."""

import json
import re
import sys

import pytest

from harness import (
    BLIS,
    CLIENTS,
    COMMAND,
    LAPACK,
    MKL,
    OPENBLAS,
    OPENBLAS_OPENMP,
    REFERENCE,
    SYSTEM,
    TORCH,
)

SHIM = [SYSTEM / "openblas-pthread/libblas.so.3"]
WHOLE_BLIS = [SYSTEM / "blis-pthread/libblis.so.4"]
OPENBLAS_FACTS = """
    char *openblas_get_config(), *openblas_get_corename(); int major, minor, patch;
    ilaver_(&major, &minor, &patch);
    printf("%d.%d.%d %s %s", major, minor, patch, openblas_get_corename(), openblas_get_config());
"""


def used(profile):
    (library,) = [each for each in profile["libraries"] if each["calls"]]
    return library


def by_threads(profile):
    """The calls that could use each number of threads."""
    calls = {}
    for part in (part for site in profile["sites"] for part in site["parts"]):
        calls[part.get("threads")] = calls.get(part.get("threads"), 0) + part["calls"]
    return calls


@pytest.mark.parametrize("first", [[], SHIM], ids=["direct", "through-libblas"])
def test_openblas_in_every_format(shop, first):
    program = shop.main("BIG();" + OPENBLAS_FACTS, link=first + OPENBLAS)
    result = shop.same(program, OPENBLAS_NUM_THREADS=1, OPENBLAS_CORETYPE="Nehalem")
    lapack, kernel, _, version, *_ = result.stdout.split()
    library = used(result.profile)
    keys = ("backend", "version", "kernel", "threads", "lapack_version")
    assert [library[key] for key in keys] == ["OpenBLAS", version, kernel, 1, lapack]
    said = f"(version {version}, {kernel} kernel, 1 thread, LAPACK {lapack})"
    path = shop.write("p.json", json.dumps(result.profile))
    assert said in " ".join(result.stderr.split())
    for form in "text", "html":
        assert said in " ".join(shop.bare(COMMAND, "report", path, "--format", form).stdout.split())


@pytest.mark.parametrize(
    ("library", "setter"),
    [
        (SHIM + OPENBLAS, "openblas_set_num_threads"),
        (OPENBLAS_OPENMP, "omp_set_num_threads"),
        pytest.param(MKL, "MKL_Set_Num_Threads", marks=pytest.mark.heavy),
        (WHOLE_BLIS, "bli_thread_set_num_threads"),
    ],
    ids=["OpenBLAS", "OpenMP", "MKL", "BLIS"],
)
def test_threads_are_those_of_each_call(shop, library, setter):
    body = f"for (long i = 0; i < 5; i++) {{ {setter}(1 + i % 2); BIG(); }}"
    result = shop.spy(shop.main(body, "-fopenmp", link=library), MKL_DYNAMIC="false")
    assert by_threads(result.profile) == {1: 3, 2: 2}
    assert "1 to 2 threads" in " ".join(result.stderr.split())


def test_small_calls_follow_the_threads_too(shop):
    body = "for (int i = 0; i < 5; i++) { openblas_set_num_threads(1 + i % 2); G(); }"
    assert by_threads(shop.spy(shop.main(body, link=OPENBLAS)).profile) == {1: 3, 2: 2}


@pytest.mark.soak
def test_openblas_linked_into_the_program(shop):
    archive = SYSTEM / "openblas-pthread/libopenblas.a"
    program = shop.main("BIG();" + OPENBLAS_FACTS, archive, "-lm", link=[])
    result = shop.same(program, OPENBLAS_NUM_THREADS=1)
    _, kernel, _, version, *_ = result.stdout.split()
    said = used(result.profile)
    assert (said["version"], said["kernel"], said["threads"]) == (version, kernel, 1)


def test_a_call_in_the_programs_own_team_has_one_thread(shop):
    body = 'BIG(); _Pragma("omp parallel") BIG();'
    result = shop.spy(shop.main(body, "-fopenmp", link=OPENBLAS_OPENMP), OMP_NUM_THREADS=2)
    assert by_threads(result.profile) == {2: 1, 1: 2}


@pytest.mark.parametrize(
    ("library", "variables", "threads"),
    [(REFERENCE, {}, 1), (BLIS, {"OMP_NUM_THREADS": 1, "BLIS_NUM_THREADS": 2}, 2)],
    ids=["reference", "BLIS"],
)
def test_libraries_that_cannot_be_asked(shop, library, variables, threads):
    said = used(shop.spy(shop.main("BIG();", link=library), **variables).profile)
    assert (said["version"], said["kernel"], said["threads"]) == (None, None, threads)


def test_lapack_has_its_own_version_and_the_threads_of_its_blas(shop):
    body = """
        int n = 1, info, major, minor, patch;
        dpotrf_("U", &n, &(double){4}, &n, &info, 1L);
        ilaver_(&major, &minor, &patch); printf("%d.%d.%d", major, minor, patch);
    """
    result = shop.same(shop.main(body, link=[LAPACK[0], *SHIM]), OPENBLAS_NUM_THREADS=1)
    said = used(result.profile)
    assert (said["lapack_version"], said["backend"], said["threads"]) == (
        result.stdout,
        "OpenBLAS",
        1,
    )


@pytest.mark.heavy
def test_blis_and_mkl_give_their_own_versions(shop):
    body = """
        BIG(); char *bli_info_get_version_str(), *bli_arch_string();
        printf("%s %s", bli_info_get_version_str(), bli_arch_string(bli_arch_query_id()));
    """
    blis = shop.same(shop.main(body, link=WHOLE_BLIS))
    assert blis.stdout == "{version} {kernel}".format(**used(blis.profile))
    body = "BIG(); char text[200] = {0}; MKL_Get_Version_String(text, 199); puts(text);"
    mkl = shop.same(shop.main(body, link=MKL), MKL_CBWR="COMPATIBLE")
    said = used(mkl.profile)
    assert (re.search(r"Version ([\d.]+)", mkl.stdout)[1], "SSE2") == (
        said["version"],
        said["kernel"],
    )


@pytest.mark.heavy
def test_asking_starts_no_thread_and_loads_nothing(shop):
    body = """
        int n = 3, one = 1; double x[3] = {0}; ddot_(&n, x, &one, x, &one);
        char line[999]; FILE *status = fopen("/proc/self/status", "r"), *maps = fopen("/proc/self/maps", "r");
        while (fgets(line, sizeof line, status)) if (strstr(line, "Threads:")) fputs(line, stdout);
        int marks = 0; while (fgets(line, sizeof line, maps)) marks += strstr(line, "libmkl") && strstr(line, "r-xp");
        printf("%d", marks);
    """
    assert used(shop.same(shop.main(body, link=MKL)).profile)["backend"] == "MKL"


FLEXIBLAS = """
    static void *backends[2]; static int current;
    __attribute__((constructor)) static void load(void) {
        backends[0] = dlsym(dlopen(FIRST, RTLD_NOW), "dgemm_");
        backends[1] = dlsym(dlopen(SECOND, RTLD_NOW), "dgemm_");
    }
    int flexiblas_switch(int id) { current = id; return 0; }
    int flexiblas_current_backend(char *name, size_t size) {
        return snprintf(name, size, "%s", current ? "BLIS-THREADS" : "OPENBLAS-THREADS");
    }
    void dgemm_(const char *ta, const char *tb, const int *m, const int *n, const int *k, const double *alpha,
                const double *a, const int *lda, const double *b, const int *ldb, const double *beta, double *c, const int *ldc) {
        ((gemm_function *)backends[current])(ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    }
"""


def test_flexiblas_names_each_back_end_that_it_switches_to(shop):
    # No package index has FlexiBLAS, so this stands in for it, over real back ends.
    paths = (f'-DFIRST="{OPENBLAS[0]}"', f'-DSECOND="{WHOLE_BLIS[0]}"')
    library = shop.library("libflexiblas.so", FLEXIBLAS, *paths)
    result = shop.spy(shop.main("BIG(); flexiblas_switch(1); BIG(); BIG();", link=[library]))
    called = [each for each in result.profile["libraries"] if each["calls"]]
    assert [(each["name"], each["backend"], each["calls"]) for each in called] == [
        ("FlexiBLAS", "BLIS", 2),
        ("FlexiBLAS", "OpenBLAS", 1),
    ]


@pytest.mark.heavy
def test_libblastrampoline_names_its_back_end(shop):
    body = f"""
        CHECK(lbt_forward("{CLIENTS}/lib/libopenblas.so.0", 1, 0, NULL) > 0);
        lbt_set_num_threads(1); BIG();
        puts(((char *(*)())dlsym(dlopen("{CLIENTS}/lib/libopenblas.so.0", RTLD_NOW), "openblas_get_config"))());
    """
    result = shop.same(shop.main(body, link=[CLIENTS / "lib/julia/libblastrampoline.so.5"]))
    said = used(result.profile)
    assert (said["name"], said["threads"]) == ("libblastrampoline", 1)
    assert [said["backend"], said["version"]] == result.stdout.split()[:2]


@pytest.mark.heavy
def test_wheels_under_threadpoolctl(shop):
    source = """
        import json, numpy, scipy.linalg.blas, threadpoolctl
        a = numpy.ones((100, 100))
        for limit in 2, 1, 1:
            with threadpoolctl.threadpool_limits(limit):
                a @ a, scipy.linalg.blas.dgemm(1, a, a)
        print(json.dumps(threadpoolctl.threadpool_info()))
    """
    result = shop.spy(sys.executable, shop.write("script.py", source))
    told = {
        each["filepath"]: (each["version"], each["architecture"])
        for each in json.loads(result.stdout)
    }
    called = [each for each in result.profile["libraries"] if each["calls"]]
    assert {each["path"]: (each["version"], each["kernel"]) for each in called} == told
    assert by_threads(result.profile) == {2: 2, 1: 4}


@pytest.mark.heavy
def test_mkl_inside_pytorch(shop):
    source = """
        import torch
        torch.set_num_threads(1)
        torch.ones(100, 100) @ torch.ones(100, 100)
        print(torch.__config__.show())
    """
    result = shop.spy(TORCH, shop.write("script.py", source))
    said = used(result.profile)
    assert (said["name"], said["backend"], said["threads"]) == ("PyTorch", "MKL", 1)
    assert f"Version {said['version']}-" in result.stdout
