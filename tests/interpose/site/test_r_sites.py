"""R's lines. A product of size n is n × n by n × n, so its FLOPs tell it from the others."""

import signal
import textwrap

import pytest

from harness import BIG, DEPS, REFERENCE, G, line_of

pytestmark = pytest.mark.heavy


@pytest.fixture(
    params=[
        pytest.param("Rscript", id="debian"),
        pytest.param(DEPS / "r/bin/Rscript", id="conda", marks=pytest.mark.soak),
    ]
)
def rscript(request):
    return [request.param, "--default-packages=base"]


def sourced(name):
    return ["-e", f"source('{name}', keep.source = TRUE)"]


def sites(result):
    """The file, line, function and calls of each size."""
    found = {}
    for site in result.sites:
        for shape in site["shapes"]:
            size = int(shape["shape"].split("x")[0])
            assert size not in found
            found[size] = (site["file"], site["line"], site["function"], shape["calls"])
    return found


def stack(result, site):
    frames = [result.profile["frames"][i] for i in site["stacks"][0]["frames"]]
    return [(f["file"].rpartition("/")[2], f["line"], f["function"]) for f in frames if f["file"]]


PROGRAM = """\
    ones <- function(n) matrix(1, n, n)

    # Neither this nor the blank line belongs to a statement.
    x <- ones(2) %*% ones(2) # first
    y <- 1; x <- ones(3) %*% ones(3) # second
    twice <- function() {
        for (i in 1:600) {
            ones(4) %*% ones(4) # compiled
            tryCatch({
                i
                ones(5) %*% ones(5) # argument
            }, error = stop)
        }
    }
    x <- c(twice(), # twice
           twice(), twice())
    deep <- function(n) if (n) do.call(deep, list(n - 1)) else outer(1:6, 1:6) # deep
    x <- deep(70) # down
    try((function() stop("on"))(), silent = TRUE)
    for (i in 1:100) { # loop
        ones(7) %*% ones(7) # body
    }
    work <- function(i) {
        for (j in 1:50) ones(8) %*% ones(8) # fork
    }
    x <- parallel::mclapply(1:2, work, mc.cores = 2) # forks
    x <- eval(parse(text = "ones(9) %*% ones(9)", keep.source = TRUE)) # text
"""
TOP = "<top level>"
STATEMENTS = {
    2: ("first", TOP, 1),
    3: ("second", TOP, 1),
    4: ("twice", "twice", 1800),
    5: ("twice", "twice", 1800),
    6: ("down", "<anonymous>", 1),
    7: ("loop", TOP, 100),
    8: ("forks", "FUN", 100),
    9: ("text", TOP, 1),
}
IN_FUNCTIONS = {
    4: ("compiled", "twice", 1800),
    5: ("argument", "twice", 1800),
    6: ("deep", "<anonymous>", 1),
    8: ("fork", "FUN", 100),
}


@pytest.mark.parametrize(
    ("option", "is_sourced", "exact"),
    [
        ("", False, {}),
        ("options(keep.source = TRUE); ", False, IN_FUNCTIONS),
        ("", True, {**IN_FUNCTIONS, 7: ("body", TOP, 100)}),
    ],
    ids=["plain", "option", "source"],
)
def test_lines(shop, rscript, option, is_sourced, exact):
    name = "my fit.R"
    path = shop.write(name, option + textwrap.dedent(PROGRAM))
    result = shop.spy(*rscript, *(sourced(name) if is_sourced else [name]))
    assert (result.status, result.warnings) == (0, [])
    assert sites(result) == {
        size: (str(path), line_of(PROGRAM, f"# {marker}"), function, calls)
        for size, (marker, function, calls) in {**STATEMENTS, **exact}.items()
    }
    assert ("keep.source = TRUE)'" in result.stderr.split("site\n")[1]) != is_sourced


def test_hot_calls_keep_their_lines_and_the_budget(shop, rscript):
    body = "a %*% b\n" * 40
    source = (
        f"a <- matrix(1, 10, 30); b <- matrix(1, 30, 20)\nf <- function() {{\n{body}}}\nrepeat f()"
    )
    shop.write("hot.R", source)
    result = shop.spy(*rscript, *sourced("hot.R"), FLOP_BUDGET=(40 * 100 + 5) * G)
    assert result.status == -signal.SIGABRT
    calls = {site["line"]: site["calls"] for site in result.sites}
    assert calls == {3 + i: 100 + (i < 5) for i in range(40)}
    assert "at hot.R:8 f asks for" in result.stderr


def test_package_is_in_the_stack_but_not_the_site(shop, rscript):
    shop.write("source/DESCRIPTION", "Package: gram\nVersion: 1.0\n")
    shop.write("source/NAMESPACE", "export(square)\n")
    shop.write("source/R/square.R", "square <- function(a) {\n a %*% a\n}\n")
    r = str(rscript[0]).removesuffix("script")
    flags = ["--with-keep.source", "--no-docs", "--no-test-load", "--no-byte-compile"]
    assert shop.bare(r, "CMD", "INSTALL", "-l", ".", *flags, "source").status == 0
    shop.write("use.R", "fit <- function() {\n gram::square(matrix(1, 100, 100))\n}\nx <- fit()\n")
    result = shop.spy(*rscript, *sourced("use.R"), R_LIBS=shop.folder)
    assert stack(result, result.sites[0])[:3] == [
        ("<namespace:gram>", None, "square"),
        ("use.R", 2, "fit"),
        ("use.R", 4, TOP),
    ]
    assert "use.R:2 fit\n" in result.stderr


def test_script_that_is_its_own_input_runs_as_ever(shop, rscript):
    script = """\
        x <- scan(n = 2, quiet = TRUE)
        3
        4
        Rprof <- utils::Rprof; Rprof(tempfile(), interval = 0.01, line.profiling = TRUE)
        gctorture(TRUE)
        print(diag(x) %*% diag(x)) # here
        gctorture(FALSE)
        print(list(sys.nframe(), getOption("keep.source"), function(a)   a))"""
    path = shop.write("input.R", script)
    result = shop.same("sh", "-c", f"{' '.join(map(str, rscript))} - < {path}")
    assert sites(result) == {2: ("<stdin>", line_of(script, "# here"), TOP, 1)}


def test_native_code_and_its_threads(shop, rscript):
    source = """
        static void *work(void *unused) { REPEAT(3) BIG(); return NULL; }
        void in_thread(void) { pthread_t t; pthread_create(&t, NULL, work, NULL); pthread_join(t, NULL); }
        void direct(void) { BIG(); G(); }
    """
    shop.library("own.so", source, link=REFERENCE)
    result = shop.same(
        *rscript, "-e", 'dyn.load("own.so"); x <- .C("in_thread"); x <- .C("direct")'
    )
    assert [(s["function"], s["flops"]) for s in result.sites] == [
        ("work", 3 * BIG),
        ("direct", BIG + G),
    ]
    assert [("<string>", 1, TOP) in stack(result, site) for site in result.sites] == [False, True]


def test_program_that_embeds_r(shop):
    source = """
        #include <Rembedded.h>
        #include <Rinternals.h>
        int main(void) {
            G();
            Rf_initEmbeddedR(4, (char *[]){"R", "--no-echo", "--vanilla", "--gui=none"});
            G();
            R_ParseEvalString("source('inner.R', keep.source = TRUE)", R_GlobalEnv);
            G();
        }
    """
    shop.write("inner.R", "\nx <- matrix(1, 100, 100) %*% matrix(1, 100, 100)\n")
    program = shop.compile(source, "-I/usr/share/R/include", "-no-pie", "-lR")
    result = shop.same(program, R_HOME="/usr/lib/R", R_DEFAULT_PACKAGES="NULL")
    assert sorted((s["file"].rpartition("/")[2], s["line"]) for s in result.sites) == [
        ("app.c", 5),
        ("app.c", 7),
        ("app.c", 9),
        ("inner.R", 2),
    ]


def test_unknown_r_gets_native_sites_and_a_warning(shop):
    other = shop.library("libother.so", "void Rf_mainloop(void) { G(); }", link=REFERENCE)
    result = shop.same(shop.main("void Rf_mainloop(void); Rf_mainloop();", link=[other]))
    assert (result.warnings, result.sites[0]["function"]) == (["unknown_r"], "Rf_mainloop")
