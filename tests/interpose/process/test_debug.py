"""FLOPSPY_DEBUG: the log that says why a call was not counted."""

import re

from harness import LAPACK, REFERENCE, SYSTEM, G

FACTORISE = """
    int n = 200, info, pivots[200];
    static double a[200 * 200];
    for (int i = 0; i < n; i++) a[i * n + i] = 2;
    dgetrf_(&n, &n, a, &n, pivots, &info);
"""


def log_of(result):
    return re.findall(r"^flopspy: debug \d+: (.*)", result.stderr, re.MULTILINE)


def said(result, *parts):
    """How many lines have all the parts."""
    return sum(all(part in line for part in parts) for line in log_of(result))


def test_it_is_off_unless_asked_for(shop, g):
    assert not log_of(shop.spy(g))
    assert not log_of(shop.spy(g, FLOPSPY_DEBUG=0))
    refused = shop.spy(g, FLOPSPY_DEBUG="loud")
    assert refused.status == 2
    assert "FLOPSPY_DEBUG='loud'" in refused.stderr


def test_it_names_each_object_and_changes_no_count(shop, g):
    result = shop.same(g, 1000, FLOPSPY_DEBUG=1)
    assert result.flops == 1000 * G
    assert said(result, "g is counting") == 1
    assert said(result, "libblas.so", "is a math library", " 0 by detours") == 1
    assert said(result, "libc.so.6", "no function that flopspy counts") == 1
    assert said(result, "dgemm", "is counted") == 1
    assert len(log_of(result)) < 30


def test_calls_that_do_nothing_or_fail(shop):
    body = """
        int zero = 0, one = 1, two = 2;
        double x[4] = {0};
        errno = EDOM;
        REPEAT(50) dscal_(&zero, x, x, &one);
        printf("%d\\n", errno);
        dgemm_("N", "N", &two, &two, &two, x, x, &one, x, &two, x, x, &two);
    """
    result = shop.spy(shop.main(body), FLOPSPY_DEBUG=1)
    assert result.stdout.startswith("33\n")
    assert result.flops == 0
    assert said(result, "dscal_ in libblas", "no work") == 1
    assert said(result, "dgemm_ in libblas", "is taken back") == 1


def test_a_call_that_cannot_be_priced(shop):
    """A oneDNN that lacks the functions by which its primitives are asked their sizes."""
    library = shop.library("libdnnl.so", "int dnnl_primitive_execute() { return 0; }")
    app = shop.main("REPEAT(3) dnnl_primitive_execute(argv, argv, 0, argv);", link=[library])
    result = shop.spy(app, FLOPSPY_DEBUG=1)
    assert said(result, "dnnl_primitive_execute in libdnnl.so cannot be priced") == 1


def test_a_function_that_nobody_claims(shop):
    app = shop.main('G(); dlamch_("E");', link=LAPACK)
    result = shop.spy(app, FLOPSPY_DEBUG=1)
    assert said(result, "dlamch_ in liblapack", "not claimed", "app uses it") == 1
    assert said(result, "not claimed") == 1


def test_a_blas_inside_the_program(shop):
    link = [SYSTEM / "blas/libblas.a"]
    result = shop.spy(shop.main("G();", "-lgfortran", link=link), FLOPSPY_DEBUG=1)
    assert said(result, "/app is a math library", " 0 in its symbol table") == 1
    assert said(result, "dgemm", " in app is counted") == 1
    stripped = shop.spy(shop.main("G();", "-lgfortran", "-s", link=link), FLOPSPY_DEBUG=1)
    assert said(stripped, "/app is stripped") == 1


def test_a_quiet_process_sleeps_and_wakes(shop):
    app = shop.main("if (argc > 1) dlopen(argv[1], RTLD_NOW);", "-ldl", link=[])
    asleep = shop.spy(app, FLOPSPY_DEBUG=1, FLOPSPY_QUIET=1)
    assert (said(asleep, "is asleep"), said(asleep, "has woken")) == (1, 0)
    woken = shop.spy(app, *REFERENCE, FLOPSPY_DEBUG=1, FLOPSPY_QUIET=1)
    assert (said(woken, "is asleep"), said(woken, "has woken")) == (1, 1)


def test_a_call_inside_another(shop):
    app = shop.main("REPEAT(100) G();" + FACTORISE, link=LAPACK)
    result = shop.spy(app, FLOPSPY_DEBUG=1)
    assert said(result, "dgetrf_ in liblapack", "is counted") == 1
    assert said(result, "dtrsm_ in libblas", "inside another call") == 1
    assert said(result, "dgemm_ in libblas", "inside another call") == 1


def test_a_function_that_only_has_a_routines_name(shop):
    own = shop.library("libown.so", "long dscal_(long n) { return n; }", prelude=False)
    app = shop.compile("int main() { dscal_(3L, 4L, 5L, 6L); }", link=[own], prelude=False)
    assert said(shop.spy(app, FLOPSPY_DEBUG=1), "dscal_ in libown.so", "arguments are not") == 1
