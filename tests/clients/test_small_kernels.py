"""Dense products that miss the BLAS: gfortran's MATMUL and LIBXSMM."""

import pytest

from harness import DEPS, OPENBLAS, SYSTEM
from lines import check_compiled_lines

PRODUCT = 2 * 40 * 50 * 60


@pytest.mark.parametrize("flag", ["-O0", "-static-libgfortran", "-fexternal-blas"])
def test_matmul(shop, flag):
    prelude = """
        real(8), save :: a(80, 60) = 1, p(60, 40) = 1, q(-9:50, 50) = 1, r(40, 50), u(60) = 1, v(40)
        complex(4), save :: x(40, 60) = 1, y(60, 50) = 1
        real(16), save :: e(4, 4) = 1
        integer, save :: k(40, 60) = 1, l(60, 50) = 1
        logical :: t(4, 4) = .true.
    """
    cases = {
        "r = matmul(transpose(p), q); print *, r(1, 1)": PRODUCT,
        "r = matmul(a(80:1:-2, :), q)": PRODUCT,
        "do i = 1, 100; v = matmul(u(:1 + mod(i, 2)), p(:1 + mod(i, 2), :)); end do": 50
        * 2
        * 3
        * 40,
        "u = matmul(p, v)": 2 * 60 * 40,
        "r = real(matmul(x, y))": 4 * PRODUCT,
        "r = matmul(k, l)": PRODUCT,
        "e = matmul(e, e); print *, e(1, 1)": 128,
        "n = 0; r = matmul(a(:40, :n), q(1:n, :))": 0,
        "t = matmul(t, t)": 0,
    }
    flags = flag, "-ffree-line-length-none"
    check_compiled_lines(shop, prelude, cases, *flags, suffix=".f90", link=OPENBLAS)


def test_only_a_call_of_matmul_wakes_a_quiet_fortran_program(shop):
    source = "real :: a(4, 4) = 1\nif (command_argument_count() > 0) a = matmul(a, a)\nend"
    program = shop.compile(source, "-O0", suffix=".f90", link=[])
    assert shop.spy(program, FLOPSPY_QUIET=1).stderr == ""
    assert shop.spy(program, "work", FLOPSPY_QUIET=1).flops == 128


def test_descriptors_of_an_older_gfortran_are_not_priced(shop):
    """Before GCC 8, one word held the rank, the type and the size."""
    library = shop.library("libgfortran.so.4", "void _gfortran_matmul_r8() {}")
    body = (
        "long a[9] = {0, 0, 2 | 3 << 3 | 8 << 6, 1, 1, 4, 4, 1, 4}; _gfortran_matmul_r8(a, a, a);"
    )
    result = shop.same(shop.main(body, link=[library]))
    assert (result.flops, "Use gfortran 8 or later" in result.stderr) == (0, True)


XSMM = """
    #include <libxsmm.h>
    #define KERNEL(type, m) libxsmm_##type##mmdispatch(m, 16, 12, 0, 0, 0, 0, 0, 0, 0)
    static double a[600] = {1}, b[600] = {1}, c[600];
    int main(void) {
"""


@pytest.mark.heavy
@pytest.mark.parametrize(
    "library",
    [
        pytest.param(SYSTEM.parent / "libxsmm.a", id="static"),
        pytest.param(DEPS / "science/lib/libxsmm.so", id="shared", marks=pytest.mark.soak),
    ],
)
def test_libxsmm(shop, library):
    each = 2 * 16 * 12
    cases = {
        'libxsmm_dmmfunction f = KERNEL(d, 8); REPEAT(1000) f(a, b, c); printf("%g", *c)': 8000 * each,
        "for (int i = 0; i < 800; i++) KERNEL(s, 1 + i % 8)((void *)a, (void *)b, (void *)c)": 3600 * each,
        "CHECK(KERNEL(d, 8) == KERNEL(d, 8))": 0,
        "libxsmm_mmkernel_info info; CHECK(!libxsmm_get_mmkernel_info((libxsmm_xmmfunction)KERNEL(d, 8), &info) && info.m == 8)": 0,
        "libxsmm_kernel_info info; CHECK(!libxsmm_get_kernel_info(KERNEL(d, 8), &info) && info.nflops == 3072)": 0,
        "libxsmm_release_kernel(KERNEL(d, 8)); libxsmm_finalize(); libxsmm_init(); KERNEL(d, 5)(a, b, c)": 5 * each,
    }  # fmt: skip
    link = [library, *OPENBLAS]
    check_compiled_lines(shop, XSMM, cases, "-lm", "-DLIBXSMM_NO_BLAS", link=link)

    other = "libxsmm_dmmdispatch_reducebatch_addr(8, 16, 12, 0, 0, 0, 0, 0, 0, 0); }"
    flagged = "libxsmm_dmmdispatch(8, 16, 12, 0, 0, 0, 0, 0, &(int){LIBXSMM_GEMM_FLAG_BATCH_REDUCE_ADDRESS}, 0); }"
    for call in other, flagged:
        result = shop.same(shop.compile(XSMM + call, "-lm", "-DLIBXSMM_NO_BLAS", link=link))
        assert "A kernel of LIBXSMM computes out of sight" in result.stderr
