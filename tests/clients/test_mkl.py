"""MKL beyond its BLAS and LAPACK: FFTs, sparse products, and its ways for small matrices."""

import pytest
from transforms import fft, real_fft

from harness import CLIENTS, MKL, OPENBLAS, G
from lines import check_compiled_lines

pytestmark = pytest.mark.heavy

INCLUDE = f"-I{CLIENTS}/include"
SEQUENTIAL = {"MKL_THREADING_LAYER": "sequential"}
LAYERS = [CLIENTS / f"lib/libmkl_{name}.so" for name in ("intel_lp64", "sequential", "core")]
LINKS = pytest.mark.parametrize("link", [MKL, LAYERS], ids=["one library", "layers"])
# The tests' own header declares BLAS routines in another way than MKL's.
HEAD = """
    #include <mkl.h>
    #include <stdio.h>
    #include <stdlib.h>
    #define CHECK(condition) if (!(condition)) exit(__LINE__)
    #define REPEAT(count) for (int i = 0; i < count; i++)
"""


def check(shop, prelude, cases, *flags, link=MKL, **variables):
    variables = {**SEQUENTIAL, **variables}
    options = {"link": link, "prelude": False, "variables": variables}
    return check_compiled_lines(shop, HEAD + prelude, cases, INCLUDE, *flags, "-lm", **options)


@LINKS
def test_dfti(shop, link):
    prelude = """
    #include <fftw3.h>
    #define MAKE(...) DftiCreateDescriptor(&d, __VA_ARGS__)
    #define BATCH(n) DftiSetValue(d, DFTI_NUMBER_OF_TRANSFORMS, (MKL_LONG)n), DftiSetValue(d, DFTI_INPUT_DISTANCE, 64L), DftiSetValue(d, DFTI_OUTPUT_DISTANCE, 64L)
    #define RUN(way) CHECK(!DftiCommitDescriptor(d)); REPEAT(40) CHECK(!DftiCompute##way(d, x))
    static fftw_complex x[1024];
    int main(void) {
    DFTI_DESCRIPTOR_HANDLE d, copy;
    """
    cases = {
        "MAKE(DFTI_DOUBLE, DFTI_COMPLEX, 1, 64L); CHECK(DftiComputeForward(d, x))": 0,
        "RUN(Forward)": fft(64, 40),
        "for (int n = 2; n < 5; n++) { BATCH(n); RUN(Backward); }": fft(64, 40 * 9),
        "REPEAT(41) { if (i == 40) BATCH(5); CHECK(!DftiComputeForward(d, x) == (i < 40)); }": fft(64, 160),
        "DftiCopyDescriptor(d, &copy); DftiFreeDescriptor(&d); d = copy; RUN(Forward)": fft(64, 200),
        "MAKE(DFTI_SINGLE, DFTI_COMPLEX, 3, ((MKL_LONG[]){4, 5, 6})); RUN(Forward)": fft(120, 40),
        "MAKE(DFTI_SINGLE, DFTI_REAL, 1, 65L); RUN(Forward); RUN(Backward)": real_fft(65, 80),
        "fftw_execute(fftw_plan_dft_1d(128, x, x, FFTW_FORWARD, FFTW_ESTIMATE))": fft(128),
    }  # fmt: skip
    result = check(shop, prelude, cases, link=link)
    assert set(result.by_routine) == {"fft", "rfft", "irfft"}


def test_fortrans_modules(shop):
    for module in ("mkl_dfti", "mkl_spblas"):
        shop.compile(CLIENTS / f"include/{module}.f90", "-c", name=f"{module}.o", suffix=".f90", link=[])  # fmt: skip
    prelude = """
        use mkl_dfti
        use mkl_spblas
        type(dfti_descriptor), pointer :: d
        type(sparse_matrix_t) :: a
        type(matrix_descr) :: view
        complex(8) :: x(128) = 1
        real(8) :: v(3) = 1, u(8) = 1, w(8) = 0
        integer :: s, starts(3) = [1, 3, 4], columns(3) = [1, 2, 2]
    """
    cases = {
        "do n = 64, 128, 64; s = DftiCreateDescriptor(d, DFTI_DOUBLE, DFTI_COMPLEX, 1, n); s = DftiCommitDescriptor(d); do i = 1, 40; s = DftiComputeForward(d, x); end do; s = DftiFreeDescriptor(d); end do": 40 * (1920 + 4480),
        "s = mkl_sparse_d_create_csr(a, SPARSE_INDEX_BASE_ONE, 2, 2, starts, starts(2), columns, v); view%type = SPARSE_MATRIX_TYPE_GENERAL": 0,
        "s = mkl_sparse_d_mv(SPARSE_OPERATION_NON_TRANSPOSE, 1d0, a, view, u, 0d0, w); print *, w": 6,
        "s = mkl_sparse_d_mm(SPARSE_OPERATION_NON_TRANSPOSE, 1d0, a, view, SPARSE_LAYOUT_COLUMN_MAJOR, u, 4, 2, 0d0, w, 2); s = mkl_sparse_destroy(a)": 24,
    }  # fmt: skip
    flags = "-ffree-line-length-none", "mkl_dfti.o"
    check_compiled_lines(shop, prelude, cases, *flags, suffix=".f90", link=LAYERS)


@pytest.mark.parametrize("width", ["LP64", "ILP64"])
def test_sparse(shop, width):
    """The matrix is upper bidiagonal, of order 100, with 199 entries."""
    prelude = """
    #define VIEW(type, fill, unit) (struct matrix_descr){SPARSE_MATRIX_TYPE_##type, SPARSE_FILL_MODE_##fill, SPARSE_DIAG_##unit}
    #define WHOLE VIEW(GENERAL, FULL, NON_UNIT)
    #define MV(view) CHECK(!mkl_sparse_d_mv(plain, 1, a, view, x, 0, y))
    static MKL_INT start[101], row[199], column[199];
    static double value[800], x[400], y[400];
    int main(void) {
    REPEAT(199) row[i] = i / 2, column[i] = (i + 1) / 2, start[i / 2 + 1] = i + 1;
    REPEAT(800) value[i] = x[i / 2] = 1;
    sparse_matrix_t a;
    int plain = SPARSE_OPERATION_NON_TRANSPOSE, rows = SPARSE_LAYOUT_ROW_MAJOR;
    """
    cases = {
        'mkl_sparse_d_create_csr(&a, 0, 100, 100, start, start + 1, column, value); REPEAT(40) MV(WHOLE); printf("%g", *y)': 40 * 398,
        "MV(VIEW(SYMMETRIC, UPPER, NON_UNIT))": 596,
        "MV(VIEW(SYMMETRIC, LOWER, NON_UNIT))": 200,
        "CHECK(!mkl_sparse_d_trsv(plain, 1, a, VIEW(TRIANGULAR, UPPER, UNIT), x, y))": 398,
        "CHECK(!mkl_sparse_d_mm(plain, 1, a, WHOLE, rows, x, 4, 4, 0, y, 4))": 4 * 398,
        "REPEAT(41) CHECK(!mkl_sparse_d_mv(plain, 1, a, WHOLE, i < 40 ? x : NULL, 0, y) == (i < 40))": 40 * 398,
        "mkl_sparse_set_mv_hint(a, plain, WHOLE, 1000); mkl_sparse_optimize(a); MV(WHOLE)": 398,
        "for (int n = 1; n < 10; n++) { mkl_sparse_destroy(a); mkl_sparse_d_create_csr(&a, 0, n, 100, start, start + 1, column, value); MV(WHOLE); }": 4 * 45,
        "mkl_sparse_d_create_csc(&a, 0, 100, 100, start, start + 1, column, value); MV(VIEW(SYMMETRIC, LOWER, NON_UNIT))": 596,
        "mkl_sparse_d_create_coo(&a, 0, 100, 100, 199, row, column, value); MV(WHOLE); MV(VIEW(SYMMETRIC, UPPER, NON_UNIT))": 398 + 596,
        "mkl_sparse_d_create_bsr(&a, 0, rows, 100, 100, 2, start, start + 1, column, value); MV(WHOLE)": 4 * 398,
        "mkl_sparse_z_create_csr(&a, 0, 100, 100, start, start + 1, column, (void *)value); CHECK(!mkl_sparse_z_mv(plain, (MKL_Complex16){1}, a, WHOLE, (void *)x, (MKL_Complex16){0}, (void *)y))": 4 * 398,
    }  # fmt: skip
    result = check(shop, prelude, cases, f"-DMKL_{width}", MKL_INTERFACE_LAYER=width)
    assert {site["kind"] for site in result.sites} == {"sparse"}

    twice = "sparse_matrix_t c; mkl_sparse_d_create_csr(&a, 0, 100, 100, start, start + 1, column, value); return mkl_sparse_spmm(plain, a, a, &c); }"
    program = shop.compile(HEAD + prelude + twice, INCLUDE, link=MKL, prelude=False)
    assert "blind_spot" in shop.same(program, **SEQUENTIAL).warnings


SMALL = """
    #define KERNEL(m, how) void *j; mkl_jit_create_dgemm(&j, MKL_COL_MAJOR, how, MKL_NOTRANS, m, 16, 12, 1, 16, 16, 0, 16); dgemm_jit_kernel_t kernel = mkl_jit_get_dgemm_ptr(j)
    #define PACK mkl_get_format_compact()
    static _Alignas(64) double a[99999], b[99999], c[99999];
    int main(void) {
    REPEAT(99999) a[i] = b[i] = 1;
    MKL_INT info;
    """
PRODUCT = 2 * 8 * 16 * 12


@LINKS
def test_kernels_and_compact_batches(shop, link):
    cases = {
        'KERNEL(8, MKL_TRANS); REPEAT(100) kernel(j, a, b, c); printf("%g", *c)': 100 * PRODUCT,
        "for (int m = 1; m < 9; m++) { KERNEL(m, MKL_NOTRANS); REPEAT(40) kernel(j, a, b, c); mkl_jit_destroy(j); }": 40 * 36 * PRODUCT // 8,
        "mkl_dgemm_compact(MKL_COL_MAJOR, MKL_NOTRANS, MKL_NOTRANS, 8, 16, 12, 1, a, 8, b, 12, 0, c, 8, PACK, 100)": 100 * PRODUCT,
        "mkl_zgemm_compact(MKL_COL_MAJOR, MKL_NOTRANS, MKL_NOTRANS, 8, 16, 12, (void *)a, a, 8, b, 12, (void *)a, c, 8, PACK, 10)": 40 * PRODUCT,
        "mkl_dtrsm_compact(MKL_COL_MAJOR, MKL_RIGHT, MKL_UPPER, MKL_NOTRANS, MKL_UNIT, 8, 4, 1, a, 8, c, 8, PACK, 10)": 10 * 8 * 4 * 4,
        "mkl_dpotrf_compact(MKL_COL_MAJOR, MKL_UPPER, 10, c, 10, &info, PACK, 8)": 8 * 385,
        "mkl_dgetrfnp_compact(MKL_COL_MAJOR, 10, 10, c, 10, &info, PACK, 8)": 8 * 625,
        "mkl_dgeqrf_compact(MKL_COL_MAJOR, 10, 10, c, 10, a, b, -1, &info, PACK, 8)": 0,
        "mkl_dgeqrf_compact(MKL_COL_MAJOR, 10, 10, c, 10, a, b, 99999, &info, PACK, 8)": 8 * 1580,
        "mkl_dgetrinp_compact(MKL_COL_MAJOR, 10, c, 10, b, 99999, &info, PACK, 8)": 8 * 1250,
    }  # fmt: skip
    result = check(shop, SMALL, cases, link=link)
    shapes = {shape["shape"] for site in result.sites for shape in site["shapes"]}
    assert shapes >= {"8x16x12 TN", "8x16x12 batch=100", "side=R m=8 n=4 batch=10", "n=10 batch=8"}


@pytest.mark.parametrize("way", ["MKL_DIRECT_CALL_SEQ", "MKL_DIRECT_CALL_SEQ_JIT"])
def test_direct_calls(shop, way):
    cases = {
        "REPEAT(100) cblas_dgemm(CblasColMajor, CblasNoTrans, i % 2 ? CblasTrans : CblasNoTrans, 8, 16, 14, 1, a, 16, b, 16, 0, c, 8)": 100 * 2 * 8 * 16 * 14,
        "cblas_zgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, 20, 30, 40, a, a, 20, b, 40, a, c, 20)": 8 * 20 * 30 * 40,
        "cblas_dsyrk(CblasColMajor, CblasUpper, CblasNoTrans, 30, 40, 1, a, 30, 0, c, 30)": 40 * 30 * 31,
        "cblas_dtrsm(CblasColMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasUnit, 20, 30, 1, a, 20, c, 20)": 20 * 20 * 30,
        'cblas_daxpy(9000, 1, a, 1, c, 1); MKL_INT n = 9000, one = 1; double sum = cblas_ddot(n, a, one, c, one); printf("%g", sum)': 36_000,
    }  # fmt: skip
    check(shop, SMALL, cases, f"-D{way}", link=LAYERS)


def test_openblas_has_another_function_of_the_same_name(shop):
    result = shop.same(shop.main("sgemm_direct(0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L); G();", link=[shop.library("libother.so", "void sgemm_direct() {}"), *OPENBLAS]))  # fmt: skip
    assert (result.flops, result.warnings) == (G, [])
