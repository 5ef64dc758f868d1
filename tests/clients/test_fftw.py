"""FFTW, from C, Fortran, Python and Octave."""

import signal

import pytest
from transforms import fft, real_fft

from harness import DEPS, SYSTEM, line_of
from lines import check_compiled_lines

pytestmark = pytest.mark.heavy

PRELUDE = """
    #include <fftw3.h>
    #define FAST FFTW_ESTIMATE
    #define PLAN(n) fftw_plan_dft_1d(n, in, out, FFTW_FORWARD, FAST)
    static _Alignas(64) fftw_complex in[65536] = {{1}}, out[65536];
    static double real[1024], other[1024];
    static fftw_plan p;
    int main(int argc, char **argv) {
"""

PLANS = {
    'fftw_execute(PLAN(64)); printf("%g", out[5][0])': 1920,
    "fftw_execute(PLAN(1000))": 49_829,
    "fftw_execute(PLAN(1))": 0,
    "fftw_plan_dft_1d(256, in, out, FFTW_FORWARD, FFTW_MEASURE)": 0,
    "fftw_execute(fftw_plan_dft(5, (int[]){2, 3, 1, 4, 5}, in, out, FFTW_BACKWARD, FAST))": fft(120),
    "fftw_execute(fftw_plan_many_dft(1, (int[]){64}, 10, in, 0, 10, 1, out, 0, 1, 64, -1, FAST))": 19_200,
    "fftw_execute(fftw_plan_many_dft(1, (int[]){64}, 0, in, 0, 1, 64, out, 0, 1, 64, -1, FAST))": 0,
    "fftw_execute(fftw_plan_guru_dft(1, &(fftw_iodim){32, 1, 1}, 2, (fftw_iodim[]){{3, 200, 200}, {5, 32, 32}}, in, out, -1, FAST))": fft(32, 15),
    "fftw_execute_split_dft(fftw_plan_guru64_split_dft(1, &(fftw_iodim64){64, 1, 1}, 0, 0, real, other, *in, *out, FAST), real, other, *in, *out)": 1920,
    "fftw_execute_dft_r2c(fftw_plan_dft_r2c_2d(8, 16, real, out, FAST), real, out)": 2240,
    "fftw_execute(fftw_plan_dft_c2r_1d(65, in, real, FAST))": real_fft(65),
    "fftw_execute_r2r(fftw_plan_r2r_1d(64, real, other, FFTW_REDFT10, FAST), real, other)": 960,
    "fftw_execute(fftw_plan_r2r_2d(8, 16, real, other, FFTW_RODFT00, FFTW_RODFT11, FAST))": 2240,
    "fftw_execute(fftw_plan_r2r_1d(64, real, other, FFTW_DHT, FAST))": 960,
    "fftwf_execute(fftwf_plan_dft_1d(64, (void *)in, (void *)out, -1, FAST))": 1920,
    "fftwl_execute(fftwl_plan_dft_1d(64, (void *)(in + 999), (void *)out, -1, FAST))": 1920,
    # Each is on the hot path when it is destroyed, and the next takes its address.
    "for (int n = 0; n < 40; n++) { p = PLAN(64 << n % 2); REPEAT(WARM) fftw_execute(p); fftw_destroy_plan(p); }": 800 * (1920 + 4480),
    "fftw_init_threads(); fftw_plan_with_nthreads(2); fftw_execute(PLAN(65536))": fft(65536),
}  # fmt: skip


@pytest.mark.parametrize(
    ("folder", "ending"),
    [
        pytest.param(SYSTEM, "so", id="shared"),
        pytest.param(SYSTEM, "a", id="static"),
        pytest.param(DEPS / "science/lib", "so", id="newest", marks=pytest.mark.soak),
    ],
)
def test_each_kind_of_plan(shop, folder, ending):
    link = [folder / f"libfftw3{kind}.{ending}" for kind in ("_threads", "", "f", "l")]
    result = check_compiled_lines(shop, PRELUDE, PLANS, "-lm", link=link)
    seen = {(s["routine"], s["type"], s["shapes"][0]["shape"], s["kind"]) for s in result.sites}
    assert seen >= {
        ("fft", "complex128", "n=64 batch=10", "FFT"),
        ("fft", "complex64", "n=64", "FFT"),
        ("rfft", "float64", "n=8x16", "FFT"),
        ("irfft", "complex128", "n=65", "FFT"),
        ("dct", "float64", "n=64", "FFT"),
        ("dst", "float64", "n=8x16", "FFT"),
        ("dht", "float64", "n=64", "FFT"),
    }
    assert {site["accuracy"] for site in result.sites} == {"estimate"}
    assert {library["name"] for library in result.profile["libraries"]} == {"FFTW"}


def test_both_of_fortrans_interfaces(shop):
    prelude = """
        use, intrinsic :: iso_c_binding
        include 'fftw3.f03'
        complex(8) :: a(256) = 1, b(256) = 0
        complex(4) :: c(64) = 1, d(64) = 0
        real(8) :: r(128) = 1
        integer(8) :: p
    """
    cases = {
        "call dfftw_plan_dft_1d(p, 64, a, b, -1, FFTW_ESTIMATE); call dfftw_execute(p)": 1920,
        "do i = 1, 40; call dfftw_plan_dft_1d(p, 64 * (1 + mod(i, 2)), a, b, -1, FFTW_ESTIMATE); do j = 1, 40; call dfftw_execute_dft(p, a, b); end do; call dfftw_destroy_plan(p); end do": 800 * (1920 + 4480),
        "call dfftw_plan_dft_r2c_2d(p, 16, 8, r, b, FFTW_ESTIMATE); call dfftw_execute_dft_r2c(p, r, b)": 2240,
        "call dfftw_plan_many_dft(p, 1, [64], 4, a, [64], 1, 64, b, [64], 1, 64, -1, FFTW_ESTIMATE); call dfftw_execute(p)": 7680,
        "call sfftw_plan_dft_1d(p, 64, c, d, -1, FFTW_ESTIMATE); call sfftw_execute_dft(p, c, d); print *, d(1)": 1920,
        "call fftw_execute_dft(fftw_plan_dft_2d(8, 16, a, b, -1, FFTW_ESTIMATE), a, b)": 4480,
    }  # fmt: skip
    flags = "-I/usr/include", "-ffree-line-length-none", "-lfftw3", "-lfftw3f"
    check_compiled_lines(shop, prelude, cases, *flags, suffix=".f90", link=[])


def test_a_plan_that_another_thread_has_destroyed_is_not_charged_again(shop):
    source = f"""{PRELUDE}
        for (int n = 0; n < 20; n++) {{
            p = PLAN(64 << n % 2);
            #pragma omp parallel num_threads(2)
            REPEAT(100) fftw_execute_dft(p, in, out + 1024 * omp_get_thread_num());
            fftw_destroy_plan(p);
        }}
    }}"""
    result = shop.same(shop.compile(source, "-fopenmp", "-lfftw3", link=[]))
    assert (result.flops, result.calls) == (2000 * (1920 + 4480), 4000)


def test_budget_is_exact_on_the_hot_path(shop):
    source = f"""{PRELUDE}
        p = PLAN(64);
        for (;;) fftw_execute(p); // refused
    }}"""
    result = shop.spy(shop.compile(source, "-lfftw3", link=[]), FLOP_BUDGET=1920 * 10_000 + 1919)
    assert (result.status, result.calls) == (-signal.SIGABRT, 10_000)
    assert f"fft n=64 at app.c:{line_of(source, '// refused')}" in result.stderr


def test_a_plan_from_before_the_import(shop):
    source = """
        import ctypes
        fftw, data = ctypes.CDLL("libfftw3.so.3"), ctypes.create_string_buffer(1024)
        fftw.fftw_plan_dft_1d.restype = ctypes.c_void_p
        plan = ctypes.c_void_p(fftw.fftw_plan_dft_1d(64, data, data, -1, 64))
        import flopspy
        with flopspy.count() as block:
            for _ in range(100): fftw.fftw_execute(plan)
        print(block.total_flops)
    """
    assert shop.python(source).stdout == "192000\n"


def test_octave(shop):
    result = shop.spy("octave-cli", "--norc", "--eval", "fft(i * rand(64, 3)); fft2(rand(8, 16));")
    assert (result.by_routine, result.warnings) == ({"fft": 5760, "rfft": 2240}, [])


@pytest.mark.parametrize(
    "source",
    [
        "void fftw_execute(void *plan) {}",
        'const char fftw_version[] = "fftw-4.0"; void fftw_mkapiplan() {} void fftw_execute(void *plan) {}',
    ],
    ids=["another library", "another version"],
)
def test_plans_of_another_fftw_are_not_read(shop, source):
    program = shop.main("fftw_execute((void *)8);", link=[shop.library("libfftw3.so", source)])
    assert "An FFTW plan that flopspy does not recognise" in shop.same(program).stderr


def test_linking_it_is_not_using_it(shop):
    result = shop.same(shop.main("G();", "-lfftw3", "-lgfortran"))
    assert [library["name"] for library in result.profile["libraries"]] == ["reference BLAS"]
    assert (result.warnings, "dense" in result.stderr) == ([], False)


def test_plans_across_ranks_are_warned_of(shop):
    body = """char *(*plan)() = dlsym(RTLD_DEFAULT, "fftw_mpi_plan_dft_2d"); static double x[128];
        MPI_Init(0, 0); fftw_mpi_init();
        fftw_execute(plan(8L, 8L, x, x, dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world"), -1, 64)); G(); MPI_Finalize();"""
    program = shop.main(body, "-l:libfftw3_mpi.so.3", "-lfftw3", "-l:libmpi.so.40")
    result = shop.spy(program, OMPI_MCA_btl="self", OMPI_MCA_ess_singleton_isolated=1)
    assert "An FFTW transform across MPI ranks" in result.stderr
