"""Spellings, integer widths, hidden arguments and return values."""

import pytest

from harness import LAPACK, LAPACK_64, OPENBLAS, OPENBLAS_64, REFERENCE_64, WARM, G

FORTRAN = ["dgemm_", "dgemm", "DGEMM", "dgemm_64_", "dgemm_64", "DGEMM_64", "scipy_dgemm_64_"]
CBLAS = ["cblas_dgemm", "cblas_dgemm64_", "cblas_dgemm_64", "scipy_cblas_dgemm64_"]
LAPACKE = ["LAPACKE_dgesv", "LAPACKE_dgesv_work", "LAPACKE_dgesv_64", "scipy_LAPACKE_dgesv_work64_"]


def call_empty_routine(shop, name, arguments):
    """Calls a routine that only has the name, so that sizes are free to be anything."""
    provider = shop.library("provider.so", f'void f(void) __asm__("{name}"); void f(void) {{}}')
    source = f"""
        void f() __asm__("{name}");
        #define REF(value) &({"int64_t" if "64" in name else "int32_t"}){{value}}
        int main(void) {{ double x[1]; REPEAT(WARM) f({arguments}); }}
    """
    return shop.same(shop.compile(source, link=[provider]))


def fortran_gemm(m, n, k):
    return f'"N", "N", REF({m}), REF({n}), REF({k}), x, x, REF(1), x, REF(1), x, x, REF(1)'


@pytest.mark.parametrize("name", FORTRAN + CBLAS + LAPACKE)
def test_spelling(shop, name):
    arguments, expected = fortran_gemm(10, 20, 30), {"dgemm": WARM * G}
    if name in CBLAS:
        arguments = "101, 111, 111, 10L, 20L, 30L, 1.0, x, 1L, x, 1L, 0.0, x, 1L"
    if name in LAPACKE:
        arguments, expected = "101, 10L, 1L, x, 10L, x, x, 10L", {"dgesv": WARM * 815}
    assert call_empty_routine(shop, name, arguments).by_routine == expected


def test_counts_above_64_bits_are_exact(shop):
    size = 2**35 + 1
    result = call_empty_routine(shop, "dgemm_64_", fortran_gemm(size, size, size))
    assert result.flops == WARM * 2 * size**3


def test_function_that_only_shares_a_name_is_left_alone(shop):
    own = "double daxpy(int n, double a, long b, long c, long d, long e, long f, long g, long h)"
    provider = shop.library("own.so", own + "{ return n + a + b + c + d + e + f + g + h; }")
    source = (
        own + "; int main(void) { REPEAT(WARM) CHECK(daxpy(1, 2, 3, 4, 5, 6, 7, 8, 9) == 45); }"
    )
    assert shop.same(shop.compile(source, link=[provider])).calls == 0


# Its low half is 3, so reading 32 bits would count work that a 64-bit library does not do.
NEGATIVE_IN_64_BITS = "(int64_t)0xffffffff00000003"


@pytest.mark.parametrize("link", [REFERENCE_64, OPENBLAS_64], ids=["reference", "openblas"])
def test_width_is_asked_of_a_blas(shop, link):
    body = f"""
        double cblas_ddot(int64_t, double *, int64_t, double *, int64_t), x[3] = {{0}};
        int64_t n = {NEGATIVE_IN_64_BITS}, one = 1;
        cblas_ddot(n, x, 1, x, 1); ddot_(&n, x, &one, x, &one); G();
    """
    assert shop.same(shop.main(body, "-DINT=int64_t", link=link)).flops == G


@pytest.mark.parametrize(("link", "flops"), [(LAPACK, 6), (LAPACK_64, 0)], ids=["32", "64"])
def test_width_is_asked_of_a_lapack_without_blas(shop, link, flops):
    body = f"""
        double alpha = 1, x[2] = {{1, 1}}, tau;
        dlarfg_(&(int64_t){{{NEGATIVE_IN_64_BITS} - 1}}, &alpha, x, &(int64_t){{1}}, &tau);
    """
    assert shop.same(shop.main(body, link=link)).flops == flops


def test_upper_half_of_a_32_bit_argument_is_ignored(shop):
    body = f"""
        double cblas_ddot(int64_t, double *, int, double *, int), x[3] = {{0}};
        REPEAT(WARM) cblas_ddot({NEGATIVE_IN_64_BITS}, x, 1, x, 1);
    """
    assert shop.same(shop.main(body, link=OPENBLAS)).flops == WARM * 6


@pytest.mark.parametrize("flags", [[], ["-ff2c"]], ids=["in registers", "through a pointer"])
def test_both_ways_to_return_a_complex_value(shop, flags):
    routine = """
        complex(8) function zdotc(n, x, incx, y, incy)
          integer n, incx, incy
          complex(8) x(*), y(*)
          zdotc = dot_product(x(1:n), y(1:n))
        end
    """
    program = f"""
        complex(8) :: zdotc, x(3) = [(1, 2), (3, 4), (5, 6)], y(3) = (2, -1)
        do i = 1, {WARM}
          print *, zdotc(3, x, 1, y, 1)
        end do
        end
    """
    provider = shop.library("provider.so", routine, *flags, suffix=".f90")
    result = shop.same(shop.compile(program, *flags, suffix=".f90", link=[provider]))
    assert result.flops == WARM * 8 * 3


def test_hidden_string_lengths_arrive(shop):
    routines = """
        subroutine dtrsm(side, uplo, transa, diag, m, n, alpha, a, lda, b, ldb)
          character(*) side, uplo, transa, diag
          print *, side, '|', uplo, '|', transa, '|', diag, m, n, lda, ldb
        end
        subroutine dsyev(jobz, uplo, n, a, lda, w, work, lwork, info)
          character(*) jobz, uplo
          print *, jobz, '|', uplo, n, lwork
        end
    """
    program = f"""
        do i = 1, {WARM}
          call dtrsm('left', 'Upper', 'No transpose', 'Non-unit', 10, 20, 1., x, 11, x, 12)
        end do
        call dsyev('None', 'Lower', 3, x, 3, x, x, 9, info)
        end
    """
    provider = shop.library("provider.so", routines, suffix=".f90")
    result = shop.same(shop.compile(program, suffix=".f90", link=[provider]))
    assert "left|Upper|No transpose|Non-unit" in result.stdout
    assert result.by_routine == {"dtrsm": WARM * 2000, "dsyev": 36}


def test_no_more_of_the_stack_is_read_than_the_routine_has(shop):
    source = """
        #include <ucontext.h>
        static int n = 2, one = 1;
        static double x[] = {3, 4}, sum;
        static void body(void) { REPEAT(WARM) sum += ddot_(&n, x, &one, x, &one); }
        int main(void) {
            size_t size = 1 << 16;
            char *stack = mmap(NULL, size + 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            mprotect(stack + size, 4096, PROT_NONE);
            ucontext_t back, context;
            getcontext(&context);
            context.uc_stack = (stack_t){stack, 0, size};
            context.uc_link = &back;
            makecontext(&context, body, 0);
            swapcontext(&back, &context);
            CHECK(sum == 25 * WARM);
        }
    """
    program = shop.compile(source)
    assert shop.same(program).flops == shop.same(program, FLOPSPY_STACKS="all").flops == WARM * 4


@pytest.mark.parametrize(
    ("names", "unused"),
    [(["dgesdd"], "NULL"), (["DGESDD", "dgesdd", "dgesdd_"], "(void *)8")],
    ids=["plain name", "aliases"],
)
def test_arrays_that_the_job_does_not_use_need_not_exist(shop, names, unused):
    aliases = "".join(f'void {name}() __attribute__((alias("work")));' for name in names)
    library = shop.library("libsvd.so", "void xerbla_() {} static void work() {}" + aliases)
    app = shop.main(
        f"""int n = 3, lwork = 99, ints[99]; double a[99];
        {names[-1]}("N", &n, &n, a, &n, a, {unused}, &n, {unused}, &n, a, &lwork, ints, ints);""",
        link=[library],
    )
    assert shop.same(app).by_routine == {"dgesdd": 4 * 27 - 4 * 27 // 3}


IMPOSTORS = {
    "kernel": (".c", "__attribute__((noinline)) void sgemm_64(float *a, float *b, float *c) { *c = *a * *b; }\n"
               'int main(void) { float a = 2, c; REPEAT(200) sgemm_64(&a, &a, &c); printf("%g", c); }'),
    "rotation": (".f90", "subroutine drot(x, y, t)\nreal(8) x, y, t\nx = x * cos(t) + y\nend\n"
                 "real(8) x, y\nx = 0.3d0\ny = 1\ncall drot(x, y, 0.1d0)\nprint *, x\nend"),
    "complex": (".f90", "complex(8) function zdotc(n, x, y)\ncomplex(8) x(n), y(n)\nprint *, n\n"
                "zdotc = sum(x * y)\nend\ncomplex(8) x(2), z, zdotc\nx = 1\nz = zdotc(2, x, x)\nend"),
}  # fmt: skip


@pytest.mark.parametrize("name", IMPOSTORS)
def test_own_function_with_a_decorated_name_is_left_alone(shop, name):
    suffix, source = IMPOSTORS[name]
    assert shop.same(shop.compile(source, "-O0", suffix=suffix, link=[])).calls == 0


def test_routine_copied_into_a_program_is_counted(shop):
    source = """
        subroutine daxpy(n, a, x, incx, y, incy)
        real(8) a, x(n), y(n)
        y = y + a * x
        end
        real(8) x(7), y(7)
        call daxpy(7, 2d0, x, 1, y, 1)
        end
    """
    assert shop.same(shop.compile(source, "-O0", suffix=".f90", link=[])).flops == 14
