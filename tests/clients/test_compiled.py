"""C, C++ and Fortran programs on each BLAS."""

import json
import sys
import sysconfig
from pathlib import Path

import pytest

from harness import (
    BLIS,
    CLIENTS,
    LAPACK,
    MKL,
    OPENBLAS,
    OPENBLAS_64,
    OPENBLAS_OPENMP,
    PROGRAMS,
    REFERENCE,
    REFERENCE_64,
    SYSTEM,
    G,
    Workshop,
)

HEAVY = pytest.mark.heavy
NETLIB_HEADER = Path("/usr/include") / SYSTEM.name / "cblas-netlib.h"
MKL_HEADER = CLIENTS / "include/mkl_cblas.h"
WHEEL = Path(sysconfig.get_path("purelib")) / "scipy_openblas32"
MKL_GFORTRAN = [MKL[0].with_name(f"libmkl_{part}.so") for part in ("gf_lp64", "gnu_thread", "core")]


@pytest.mark.parametrize("interface", ["fortran", "rows", "columns"])
@pytest.mark.parametrize(
    ("header", "library", "bits", "least"),
    [
        pytest.param(NETLIB_HEADER, REFERENCE[0], 32, 125, id="reference"),
        pytest.param(NETLIB_HEADER, REFERENCE_64[0], 64, 125, id="reference-64"),
        pytest.param(NETLIB_HEADER, OPENBLAS[0], 32, 125, id="openblas"),
        pytest.param(NETLIB_HEADER, OPENBLAS_64[0], 64, 125, id="openblas-64"),
        pytest.param(NETLIB_HEADER, BLIS[0], 32, 120, id="blis"),
        pytest.param(
            WHEEL / "include/cblas.h",
            WHEEL / "lib/libscipy_openblas.so",
            32,
            150,
            id="new-openblas",
            marks=HEAVY,
        ),
        pytest.param(MKL_HEADER, MKL[0], 32, 210, id="mkl", marks=HEAVY),
        pytest.param(MKL_HEADER, MKL[0], 64, 210, id="mkl-64", marks=HEAVY),
    ],
)
def test_every_blas_routine(shop, header, library, bits, least, interface):
    command = [sys.executable, PROGRAMS / "every_blas.py", header, library, bits, interface]
    result = shop.same(
        *command,
        MKL_INTERFACE_LAYER="ILP64" if bits == 64 else "LP64",
        MKL_NUM_THREADS=1,
        OPENBLAS_NUM_THREADS=1,
    )
    expected = {name: entry["flops"] for name, entry in json.loads(result.stdout).items()}
    assert result.by_routine == expected
    assert len(expected) >= least
    assert result.warnings == []


@HEAVY
def test_mkl_packed_gemm(shop):
    source = """
        #include <mkl_cblas.h>
        static double a[300] = {2}, b[600] = {3}, c[200];
        int main(void) {
            double *packed = aligned_alloc(64, cblas_dgemm_pack_get_size(CblasAMatrix, 10, 20, 30));
            cblas_dgemm_pack(CblasColMajor, CblasAMatrix, CblasNoTrans, 10, 20, 30, 1, a, 10, packed);
            cblas_dgemm_compute(CblasColMajor, CblasPacked, CblasNoTrans, 10, 20, 30, packed, 10, b, 30, 0, c, 10);
            CHECK(c[0] == 6);
        }
    """
    program = shop.compile(source, f"-I{MKL_HEADER.parent}", link=MKL)
    assert shop.same(program).by_routine == {"dgemm_compute": G}


LIBRARIES = pytest.mark.parametrize(
    ("link", "name"),
    [
        pytest.param(LAPACK, "reference BLAS", id="reference"),
        pytest.param(OPENBLAS, "OpenBLAS", id="openblas"),
        pytest.param(OPENBLAS_OPENMP, "OpenBLAS", id="openblas-openmp"),
        pytest.param([*BLIS, LAPACK[0]], "BLIS", id="blis"),
        pytest.param(MKL, "MKL", id="mkl", marks=HEAVY),
        pytest.param(MKL_GFORTRAN, "MKL", id="mkl-layers", marks=HEAVY),
    ],
)


def check(shop, program, name, expected):
    result = shop.same(program, MKL_INTERFACE_LAYER="GNU,LP64", MKL_CBWR="COMPATIBLE")
    assert (result.by_routine, result.warnings) == (expected, [])
    assert f"  {name}: /" in result.stderr
    assert all(site["function"] and "app." in site["file"] for site in result.sites)


@LIBRARIES
def test_c(shop, link, name):
    source = """
        #include <lapacke.h>
        int main(void) {
            double a[100], b[10], tau[10];
            int pivots[10];
            #define FILL REPEAT(100) a[repeat] = repeat % 11 ? 1 : 20, b[repeat / 10] = 1
            G();
            FILL; CHECK(LAPACKE_dgesv(LAPACK_ROW_MAJOR, 10, 1, a, 10, pivots, b, 1) == 0);
            printf("%a\\n", b[9]);
            FILL; CHECK(LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'L', 10, a, 10) == 0);
            FILL; CHECK(LAPACKE_dgeqrf(LAPACK_COL_MAJOR, 10, 10, a, 10, tau) == 0);
            FILL; CHECK(LAPACKE_dsyev(LAPACK_ROW_MAJOR, 'V', 'U', 10, a, 10, b) == 0);
            printf("%a\\n", b[9]);
        }
    """
    program = shop.compile(source, "-fopenmp", link=[*link, SYSTEM / "liblapacke.so.3"])
    check(
        shop,
        program,
        name,
        {"dgemm": G, "dgesv": 815, "dpotrf": 385, "dgeqrf": 1580, "dsyev": 9000},
    )


@LIBRARIES
def test_fortran(shop, link, name):
    source = """
        real(8) :: a(300, 300), c(300, 300), s(10, 10)
        complex(8) :: x(5) = (1, 2), zdotc
        integer :: pivots(10)
        a = 0.5; s = 1
        do i = 1, 10
          s(i, i) = 20
        end do
        call dgemm('No transpose', 'Transpose', 300, 300, 300, 1d0, a, 300, a, 300, 0d0, c, 300)
        call dsyrk('Upper', 'N', 10, 30, 1d0, a, 300, 0d0, c, 300)
        call dtrsm('Left', 'Upper', 'N', 'Non-unit', 10, 20, 1d0, s, 10, c, 300)
        call dpotrf('Lower', 10, s, 10, info)
        call dgetrf(10, 10, s, 10, pivots, info)
        call dgetrs('Transpose', 10, 1, s, 10, pivots, c, 300, info)
        print *, sum(c), zdotc(5, x, 1, x, 1), info
        end
    """
    expected = {"dgemm": 54_000_000, "dsyrk": 3300, "dtrsm": 2000, "dpotrf": 385}
    expected.update({"dgetrf": 625, "dgetrs": 190, "zdotc": 40})
    check(shop, shop.compile(source, "-fopenmp", link=link, suffix=".f90"), name, expected)


@pytest.fixture(scope="module")
def eigen_object(tmp_path_factory):
    shop = Workshop(tmp_path_factory.mktemp("eigen"))
    source = """
        #define EIGEN_USE_BLAS
        #include <Eigen/Dense>
        #include <cstdio>
        int main() {
            Eigen::MatrixXd a = Eigen::MatrixXd::Ones(600, 500), b = Eigen::MatrixXd::Ones(500, 20);
            Eigen::MatrixXd c = a * b;
            Eigen::VectorXd y = a * b.col(0);
            std::printf("%a %a", c.sum(), y.sum());
        }
    """
    assert (
        shop.bare("g++", "-g", "-c", "-I/usr/include/eigen3", shop.write("app.cpp", source)).status
        == 0
    )
    return shop.folder / "app.o"


@LIBRARIES
def test_cpp_with_eigen(shop, eigen_object, link, name):
    program = shop.compile(eigen_object, "-fopenmp", link=link, suffix=".cpp")
    check(shop, program, name, {"dgemm": 2 * 600 * 500 * 20, "dgemv": 2 * 600 * 500})
