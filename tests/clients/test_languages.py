"""NumPy, SciPy, scikit-learn, R, Octave and Julia, unmodified.

At n = 10, Working Note 41 gives 625 for LU, 190 for a solve, 385 for Cholesky, 1,580 for QR and
1,250 for an inverse from LU. Eigenvalues and SVD are Golub and Van Loan's multiples of n³, and the
other estimates those of docs/counting.md.
"""

import signal
import sys

import pytest

from harness import CLIENTS, DEPS, G

HEAVY = pytest.mark.heavy
SOAK = [HEAVY, pytest.mark.soak]
LU, SOLVE, CHOLESKY, QR, INVERSE = 625, 190, 385, 1580, 1250
CUBE = 1000

OTHER_PYTHONS = [
    pytest.param(DEPS / "numpy-1.26/bin/python", id="numpy-1.26", marks=SOAK),
    pytest.param(DEPS / "numpy-mkl/bin/python", id="conda-mkl", marks=SOAK),
]


def work_of(shop, command, prelude, work):
    result = shop.same(*command, f"{prelude}\n{work}", MKL_CBWR="COMPATIBLE")
    assert result.warnings == []
    return result.by_routine


NUMPY = """
import numpy as np
rng = np.random.default_rng(1)
a, b, s, v = rng.random((10, 30)), rng.random((30, 20)), np.eye(10) * 20 + 1, np.ones(10)
def show(*results): print([np.asarray(result).tobytes().hex() for result in results])
"""


@pytest.mark.parametrize("python", [pytest.param(sys.executable, id="newest"), *OTHER_PYTHONS])
def test_numpy(shop, python):
    work = """
show(a @ b, a.astype("f") @ b.astype("f"), (a + 1j) @ (b + 1j), a @ a.T, a.T @ v, v @ v)
show(np.linalg.solve(s, v), np.linalg.det(s), np.linalg.cholesky(s), np.linalg.qr(s, "r"))
show(*np.linalg.eigh(s), np.linalg.eigvals(s), *np.linalg.svd(s), np.linalg.lstsq(s, v, None)[0])
"""
    assert work_of(shop, [python, "-c"], NUMPY, work) == {
        "dgemm": G,
        "sgemm": G,
        "zgemm": 4 * G,
        "dsyrk": 3300,
        "dgemv": 600,
        "ddot": 20,
        "dgesv": LU + SOLVE,
        "dgetrf": LU,
        "dpotrf": CHOLESKY,
        "dgeqrf": QR,
        "dsyevd": 9 * CUBE,
        "dgeev": 10 * CUBE,
        "dgesdd": 21 * CUBE,
        "dgelsd": 4 * CUBE - 4 * CUBE // 3 + (8 + 100) * 10**2,
    }


def test_numpy_stops_at_a_budget(shop):
    script = NUMPY + "for i in range(9): a @ b; print(i, flush=True)"
    result = shop.spy(sys.executable, "-c", script, FLOP_BUDGET=3 * G + 1000)
    assert (result.status, result.stdout) == (-signal.SIGABRT, "0\n1\n2\n")


WITH_SCIPY = pytest.mark.parametrize(
    "python", [pytest.param(sys.executable, id="newest", marks=HEAVY), *OTHER_PYTHONS]
)


@WITH_SCIPY
def test_scipy(shop, python):
    work = """
show(la.blas.dgemm(1, a, b), la.blas.zdotc(v + 1j, v), la.lu_solve(la.lu_factor(s), v))
show(la.cho_solve(la.cho_factor(s), v), la.solve_triangular(s, v), *la.qr(s, mode="r"))
show(*la.eigh(s), la.svdvals(s), *la.schur(s))
"""
    assert work_of(shop, [python, "-c"], NUMPY + "import scipy.linalg as la", work) == {
        "dgemm": G,
        "zdotc": 80,
        "dgetrf": LU,
        "dgetrs": SOLVE,
        "dpotrf": CHOLESKY,
        "dpotrs": 200,
        "dtrtrs": 100,
        "dgeqrf": QR,
        "dsyevr": 9 * CUBE,
        "dgesdd": 4 * CUBE - 4 * CUBE // 3,
        "dgees": 25 * CUBE,
    }


@WITH_SCIPY
def test_scikit_learn(shop, python):
    prelude = NUMPY + "from sklearn import cluster, neural_network\nx = rng.random((1024, 30))"
    # Each step of k-means, and its last labelling, multiplies samples by centres in OpenMP threads.
    work = """
k_means = cluster.KMeans(8, init=x[:8], n_init=1, max_iter=3, tol=0).fit(x)
net = neural_network.MLPRegressor(hidden_layer_sizes=20)
net.coefs_, net.intercepts_ = [b, b.T[:, :5].copy()], [np.zeros(20), np.zeros(5)]
net.n_layers_, net.out_activation_ = 3, "identity"
show(k_means.labels_, net.predict(x))
"""
    expected = (3 + 1) * 2 * 1024 * 8 * 30 + 2 * 1024 * (30 * 20 + 20 * 5)
    # The squared norms of the samples, once, and of the centres each time.
    norms = 2 * 30 * (1024 + (3 + 1) * 8)
    assert work_of(shop, [python, "-c"], prelude, work) == {"dgemm": expected, "einsum": norms}


@HEAVY
def test_r(shop):
    prelude = "set.seed(1); a <- matrix(runif(300), 10); b <- matrix(runif(600), 30); s <- diag(10) * 20 + 1"
    work = """
        print(list(a %*% b, tcrossprod(a), solve(s, rep(1, 10), tol = 0), chol(s), det(s)), digits = 17)
        print(list(qr(s, LAPACK = TRUE)$rank, eigen(s)$values, svd(s)$d, extSoftVersion()["BLAS"], La_library()))
    """
    shop.write("run.R", "eval(parse(text = commandArgs(TRUE)))")
    assert work_of(shop, ["Rscript", "run.R"], prelude, work) == {
        "dgemm": G,
        "dsyrk": 3300,
        "dgesv": LU + SOLVE,
        "dpotrf": CHOLESKY,
        "dgetrf": LU,
        "dgeqp3": QR,
        "dsyevr": 9 * CUBE,
        "dgesdd": 21 * CUBE,
    }


@HEAVY
def test_r_counts_on_after_an_error_in_lapack(shop):
    script = """
        dyn.load(La_library())
        try(.Fortran("dgetrf", 10L, 10L, double(100), 1L, integer(10), 0L))
        x <- matrix(1, 10, 30) %*% matrix(1, 30, 20)
    """
    result = shop.same("Rscript", shop.write("error.R", script))
    assert "DGETRF" in result.stderr
    assert result.by_routine == {"dgemm": G}


@HEAVY
def test_octave(shop):
    prelude = 'format long; rand("seed", 1); a = rand(10, 30); b = rand(30, 20); s = eye(10) * 20 + 1; g = s + triu(s);'
    work = "a * b, g \\ ones(10, 1), chol(s), qr(s), inv(g), [v, d] = eig(s), svd(s)"
    counts = work_of(shop, ["octave-cli", "--no-history", "--eval"], prelude, work)
    assert counts == {
        "dgemm": G,
        "dgetrf": 2 * LU,
        "dgetrs": SOLVE,
        "dgecon": 2 * 5 * SOLVE,
        "dgetri": INVERSE,
        "dpotrf": CHOLESKY,
        "dgeqrf": QR,
        "dsyev": 9 * CUBE,
        "dgesvd": 4 * CUBE - 4 * CUBE // 3,
    }


@HEAVY
def test_julia(shop):
    prelude = "using LinearAlgebra; a = [sin(i * j) for i in 1:10, j in 1:30]; b = cos.(a' * 1 .+ 0)[:, [1:10; 1:10]]; s = 20I + ones(10, 10); g = s + triu(s)"
    work = "println((a * b, g \\ ones(10), inv(g), cholesky(s).U, qr(s).R, eigvals(g), svd(s).S, dot(s .+ im, s .+ im)))"
    assert work_of(shop, [CLIENTS / "bin/julia", "--startup-file=no", "-e"], prelude, work) == {
        "dgemm": G,
        "dgetrf": 2 * LU,
        "dgetrs": SOLVE,
        "dgetri": INVERSE,
        "dpotrf": CHOLESKY,
        "dgeqrt": QR,
        "dgeevx": 10 * CUBE,
        "dgesdd": 21 * CUBE,
        "zdotc": 800,
    }
