"""Where a call is shown, and what its site keeps."""

import pytest

from harness import BIG, OPENBLAS, REFERENCE, WARM, G, line_of


def places(result):
    return [(s["function"], s["file"].rpartition("/")[2], s["line"]) for s in result.sites]


def frames(result, site):
    return [result.profile["frames"][i]["function"] for i in site["stacks"][0]["frames"]]


INLINED = """
    static inline __attribute__((always_inline)) void inner(void) {
        BIG(); // inner
    }
    __attribute__((noinline)) void outer(void) {
        inner();
        G(); // outer
    }
    int main(void) { outer(); }
"""


@pytest.mark.parametrize(
    "flags", [["-O0"], ["-O2"], ["-O2", "-no-pie"], ["-gdwarf-4"], ["-gz"]], ids=" ".join
)
@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=pytest.mark.heavy)])
def test_function_file_line_and_inlined_frames(shop, compiler, flags):
    program = shop.compile(INLINED, *flags, compiler=compiler)
    result = shop.same(program)
    assert places(result) == [
        ("inner", "app.c", line_of(INLINED, "// inner")),
        ("outer", "app.c", line_of(INLINED, "// outer")),
    ]
    big, small = result.sites
    assert (big["file"], big["module"]) == (f"{program}.c", str(program))
    assert (frames(result, big)[:3], frames(result, small)) == (
        ["inner", "outer", "main"],
        ["outer"],
    )


@pytest.mark.parametrize(
    ("stacks", "deep"), [("all", [1, 1]), ("none", [0, 0]), ("12K", [1, 1]), ("13K", [1, 0])]
)
def test_stacks_on_request(shop, stacks, deep):
    result = shop.same(shop.compile(INLINED), FLOPSPY_STACKS=stacks)
    assert ["main" in frames(result, site) for site in result.sites] == deep


@pytest.mark.parametrize(("flags", "function"), [(["-g0"], "outer"), (["-s"], None)])
def test_program_without_debugging_information(shop, flags, function):
    site = shop.same(shop.compile(INLINED, *flags)).sites[1]
    assert (site["function"], site["file"], site["line"]) == (function, None, None)
    assert site["offset"] > 0


@pytest.mark.parametrize("folder", [".", ".debug"])
def test_lines_from_a_separate_debug_file(shop, g, folder):
    split = f"mkdir -p {folder}; objcopy --only-keep-debug g {folder}/g.dbg; objcopy -S --add-gnu-debuglink={folder}/g.dbg g"
    assert shop.bare("sh", "-ec", split).status == 0
    assert [(site["function"], site["line"]) for site in shop.same(g).sites] == [("main", 1)]


def test_lines_from_a_debug_file_that_only_shares_the_name(shop, g):
    split = "mkdir .debug; objcopy --only-keep-debug g .debug/g; objcopy -S g"
    assert shop.bare("sh", "-ec", split).status == 0
    assert [site["line"] for site in shop.same(g).sites] == [1]


def test_cpp_names_are_demangled(shop):
    source = """
        namespace physics { template <class T> struct Solver { void step(T) { G(); } }; }
        int main() { physics::Solver<double>().step(1); }
    """
    result = shop.same(shop.compile(source, "-O0", suffix=".cpp"))
    assert result.sites[0]["function"] == "physics::Solver<double>::step(double)"
    assert "app.cpp:2 physics::Solver::step\n" in result.stderr


EIGEN = """
    #define EIGEN_USE_BLAS
    #include <Eigen/Dense>
    int main() {
        Eigen::MatrixXd a = Eigen::MatrixXd::Ones(SIZE, SIZE);
        Eigen::MatrixXd c = a * a; // here
        printf("%g", c.sum());
    }
"""
ARMADILLO = """
    #include <armadillo>
    int main() {
        arma::mat a(SIZE, SIZE, arma::fill::ones), b = a;
        arma::mat c = a * b; // here
        printf("%g", arma::accu(c));
    }
"""


@pytest.mark.parametrize(
    ("source", "flags", "size", "stacks"),
    [
        (EIGEN, ["-O0"], 100, None),
        (EIGEN, ["-O2"], 30, "all"),
        pytest.param(ARMADILLO, ["-O2", "-larmadillo"], 100, None, marks=pytest.mark.heavy),
    ],
    ids=["eigen", "small eigen", "armadillo"],
)
def test_call_through_a_library_is_shown_at_the_users_line(shop, source, flags, size, stacks):
    # Both libraries declare the routines in their own way.
    shop.write("user.cpp", "#include <cstdio> //" + source)
    command = [
        "g++",
        "-g",
        "user.cpp",
        f"-DSIZE={size}",
        "-I/usr/include/eigen3",
        *OPENBLAS,
        *flags,
    ]
    assert shop.bare(*command).status == 0
    result = shop.same("./a.out", FLOPSPY_STACKS=stacks)
    assert places(result) == [("main", "user.cpp", line_of(source, "here"))]
    assert result.flops == 2 * size**3


def test_plugins_that_were_unloaded_and_shared_an_address(shop):
    source = "void work(void) { REPEAT(WARM) G(); BIG(); }"
    plugins = [shop.library(f"{name}.so", source, link=REFERENCE) for name in ("one", "two")]
    body = """
        for (int i = 1; i < argc; i++) {
            void *plugin = dlopen(argv[i], RTLD_NOW);
            ((void (*)(void))dlsym(plugin, "work"))();
            dlclose(plugin);
        }
        chdir("/");
    """
    result = shop.same(shop.main(body), *(f"./{plugin.name}" for plugin in plugins))
    assert places(result) == [("work", "one.so.c", 1), ("work", "two.so.c", 1)]
    assert [site["flops"] for site in result.sites] == [WARM * G + BIG] * 2
    assert all("main" in frames(result, site) for site in result.sites)


def test_child_that_has_ended(shop, g):
    assert places(shop.same("sh", "-c", f"{g}; true")) == [("main", "g.c", 1)]


def test_program_replaced_on_disk_gets_no_wrong_line(shop, g):
    other = shop.compile(INLINED)
    site = shop.spy("sh", "-c", f"{g}; mv {other} {g}; true").sites[0]
    assert (site["module"], site["function"], site["line"]) == (str(g), None, None)


def test_site_keeps_calls_time_type_and_shapes(shop):
    result = shop.same(shop.main("REPEAT(3000) GEMM(dgemm_, 10, 20, repeat % 3 ? 30 : 5, 10);"))
    (site,) = result.sites
    assert (site["calls"], site["type"], site["exact"]) == (3000, "float64", True)
    shapes = [(shape["shape"], shape["calls"], shape["flops"]) for shape in site["shapes"]]
    assert shapes == [("10x20x30", 2000, 2000 * G), ("10x20x5", 1000, 1000 * 2000)]
    assert site["time_sampled"]
    assert site["seconds"] > 0


def test_time_is_the_time_in_the_routine(shop):
    slow = shop.library(
        "slow.so", 'void f(void) __asm__("dgemm_"); void f(void) { usleep(100000); }'
    )
    result = shop.same(shop.main("usleep(200000); GEMM(dgemm_, 10, 20, 30, 1);", link=[slow]))
    assert 0.1 <= result.sites[0]["seconds"] <= result.profile["wall_seconds"] - 0.2


def test_endless_shapes_keep_the_total_exact(shop):
    body = "static double x[9000]; int one = 1; for (int n = 1; n <= 9000; n++) ddot_(&n, x, &one, x, &one);"
    (site,) = shop.same(shop.main(body)).sites
    assert (site["flops"], site["calls"]) == (9000 * 9001, 9000)
    assert sum(shape["flops"] for shape in site["shapes"]) == site["flops"]
    assert len(site["shapes"]) <= 65


def test_odd_characters_in_a_path_stay_text(shop):
    folder = 'sp ace/é"\\\x1b[2J'
    result = shop.same(shop.main("G();", name=f"{folder}/app"))
    assert result.sites[0]["module"] == f"{shop.folder}/{folder}/app"
    assert "\x1b" not in result.stderr
