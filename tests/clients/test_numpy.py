"""What NumPy and SciPy compute without a BLAS: FFTs, sparse products, and NumPy's own loops."""

import signal
import sys
import sysconfig

import pytest
from transforms import fft, real_fft

from harness import DEPS, LIBRARY, G
from lines import check_lines
from versions import IN_CI, IN_SOAK

PRELUDE = """
    import numpy as np
    from numpy import einsum, ones
    def c(*shape): return ones(shape, complex)
    def a(type="f8"): return ones((10, 30), type)
    def b(type="f8"): return ones((30, 20), type)
    def fails(work):
        try: work()
        except (ValueError, TypeError): return
        assert False
"""
OLD = DEPS / "numpy-1.26/bin/python"
OTHERS = [
    pytest.param(OLD, id="1.26", marks=IN_SOAK),
    pytest.param(DEPS / "science/bin/python", id="newest", marks=IN_SOAK),
]
NUMPYS = pytest.mark.parametrize("python", [pytest.param(sys.executable, id="own"), *OTHERS])
SCIPYS = pytest.mark.parametrize(
    "python", [pytest.param(sys.executable, id="own", marks=IN_CI), *OTHERS]
)

TRANSFORMS = {
    "assert F.fft(c(64))[0] == 64": 1920,
    "F.ifft(c(64, 3, 5), axis=0)": 15 * 1920,
    "F.fft(c(50), n=128)": 4480,
    "F.fft(ones(1000, 'complex64'))": 49_829,
    "F.fft(c(1))": 0,
    "F.rfft(ones((4, 64)))": 3840,
    "F.rfft(ones(65, 'f4'))": real_fft(65),
    "F.irfft(c(4, 33))": 3840,
    "F.irfft(c(33), n=np.int64(65))": real_fft(65),
    "F.hfft(c(33))": 960,
    "F.fft2(c(3, 8, 16))": fft(128, 3),
    "for n in [8, 16] * 50: F.fft(c(n))": 50 * (120 + 320),
    "fails(lambda: F.fft(c(8), n=0))": 0,
}


@NUMPYS
def test_numpys_transforms(shop, python):
    cases = {**TRANSFORMS, "F.rfft2(ones((8, 16)))": real_fft(16, 8) + fft(8, 9)}
    check_lines(shop, python, f"{PRELUDE}    import numpy.fft as F", cases)


@SCIPYS
def test_scipys_transforms(shop, python):
    cases = {
        **TRANSFORMS,
        "F.rfft2(ones((8, 16)))": 2240,
        "F.irfft2(c(8, 9))": 2240,
        "F.fftn(c(8, 3, 16), axes=(0, -1))": fft(128, 3),
        "F.fftn(c(2, 3, 4, 5))": fft(120),
        "F.fft(c(256, 1024), workers=2)": fft(1024, 256),
        "F.dct(ones((4, 64)), type=1)": 3840,
        "F.idstn(ones((8, 16)))": 2240,
        "fftpack.irfft(fftpack.rfft(ones((4, 64))))": 2 * 3840,
    }
    prelude = f"{PRELUDE}    import scipy.fft as F, scipy.fftpack as fftpack"
    result = check_lines(shop, python, prelude, cases)
    assert set(result.by_routine) == {"fft", "rfft", "irfft", "dct", "dst"}


@NUMPYS
def test_numpys_own_loops(shop, python):
    cases = {
        "assert (a('i8') @ b('i8') == 30).all()": G,
        "a('f2') @ b('f2')": G,
        "a('g') @ b('g')": G,
        "a('G') @ b('G')": 4 * G,
        "np.stack([a('u1')] * 3) @ b('i4')": 3 * G,
        "a('i4') @ ones(30, 'i4')": 600,
        "a('?') @ b('?'); a('O').dot(b('O'))": 0,
        "a() @ b()": G,
        "ones((20, 60))[::2, ::2] @ b()": G,
        "ones((10, 1)) @ ones((1, 20))": 400,
        "np.dot(a('i8'), b('i8'))": G,
        "a('f2').dot(b('i1'))": G,
        "np.dot(a('i8'), b())": G,
        "np.dot(a(), b('g')); np.dot(a('g'), b(complex))": 5 * G,
        "np.vdot(ones(30)[::-1], ones(30)); np.inner(ones((2, 5, 30))[..., ::-1], b().T)": 60 + G,
        "np.dot(ones((2, 5, 30), int), ones((4, 30, 5), int))": G,
        "np.dot(a(int), 3); np.dot(np.array(3), a(int))": 0,
        "np.inner(a(int), b(int).T)": G,
        "np.vdot(a(int), a(int))": 600,
        "np.tensordot(a(int), b(int), 1)": G,
        "for n in [30] * 40 + [29]: (fails if n == 29 else lambda f: f())(lambda: a(int).dot(b(int)[:n]))": 40 * G,
        "einsum('ij,jk->ik', a(), b())": G,
        "einsum(' ...ij , jk ', np.stack([a()] * 3), b(complex))": 12 * G,
        "einsum('b...j,bj->b...', ones((2, 3, 5, 7)), ones((1, 7)))": 420,
        "einsum(a(), [0, 1], b(), [1, 2])": G,
        "einsum(a(), [..., 1], a(), [..., 1], [...])": 600,
        "einsum(b'ij,ij', a(), a())": 600,
        "einsum('ij,ij->j', memoryview(a()), a().data)": 600,
        "einsum('ij,jk', a('c8').data, b('f2').data)": 4 * G,
        "einsum('i,i', memoryview(bytes(80)).cast('n' if np.__version__ >= '2' else 'q'), ones(10))": 20,
        "einsum('i,i', memoryview(bytes(80)).cast('N' if np.__version__ >= '2' else 'Q'), ones(10))": 20,
        "einsum('ij,jk', a(object), b()); einsum('ij,jk', a(object).data, b())": 0,
        "einsum('i,i', np.frombuffer(bytes(161), 'g', offset=1).data, ones(10))": 20,
        "v = bytearray(80); einsum('i,i', memoryview(v).cast('d'), ones(10)); v.clear()": 20,
        "einsum('ij,jk,k->i', a(), b(), ones(20))": 3 * 10 * 30 * 20,
        "einsum('ij,jk->ik', a(), b(), optimize=True)": G,
        "einsum('ij,ij->ij', a(), a()); einsum('ii', ones((3, 3))); einsum('ij,->i', a(), 2)": 0,
        "fails(lambda: einsum('ij,jk', a(), a())); fails(lambda: einsum('i.j,,é->', a(), a()))": 0,
    }  # fmt: skip
    if python != OLD:
        cases["np.vecdot(a(int), a(int)); np.matvec(a('f2'), a('f2')[0]); np.vecmat(a()[0], b())"] = 2400  # fmt: skip
    check_lines(shop, python, PRELUDE, cases)


SPARSE = f"""{PRELUDE}
    import scipy.sparse as sparse, scipy.sparse.linalg as linalg
    A = sparse.csr_array(sparse.diags([1.0, 4.0, 1.0], [-1, 0, 1], shape=(100, 100)))
    wide = A.copy()
    wide.indices, wide.indptr = A.indices.astype("i8"), A.indptr.astype("i8")
    x, X = ones(100), ones((100, 5))
"""


@SCIPYS
def test_sparse_products(shop, python):
    formats = {"tocsr()": 298, "tocsc()": 298, "tocoo()": 298, "todia()": 298, "tobsr((2, 2))": 592}
    cases = {
        f"assert (A.{to} @ {dense}).max() == 6": 2 * entries * width
        for to, entries in formats.items()
        for dense, width in (("x", 1), ("X", 5))
    }
    cases |= {
        "X.T @ A": 2 * 298 * 5,
        "A @ c(100)": 8 * 298,
        "wide @ x": 596,
        "A[:10].todia() @ x; A[:, :10].todia() @ x[:10]": 4 * 29,
        "for B in [A, A[:10]] * 50: B @ x": 50 * 2 * (298 + 29),
        "A + A; A * 2; A.T.toarray(); A.astype(bool) @ x.astype(bool)": 0,
    }
    result = check_lines(shop, python, SPARSE, cases)
    shapes = {(site["routine"], site["shapes"][0]["shape"]) for site in result.sites}
    assert shapes >= {("spmv", "100x1x100 nnz=298"), ("spmm", "100x5x100 nnz=592")}


@pytest.mark.heavy
def test_what_has_no_price_is_warned_of(shop):
    source = f"""{SPARSE}
    import flopspy
    grid = sparse.kronsum(A, A[:30, :30]).tocsc()
    for work in "A @ A", "linalg.spsolve(A, x)", "linalg.splu(grid)", "einsum('i,i', [1, 2], [3, 4])":
        with flopspy.count() as block: eval(work)
        print(*[w["message"].split(" computes")[0] for w in block.report().profile["warnings"] if w["code"] != "no_calls"])
    """
    assert shop.python(source).stdout.splitlines() == [
        "A product of two sparse matrices",
        "A sparse matrix library",
        "",
        "An einsum of operands that are no arrays",
    ]


def test_buffer_of_an_unusual_format_is_warned_of(shop):
    source = """
        import _testbuffer, numpy
        x = _testbuffer.ndarray([1.0, 2.0], shape=[2], format="1d")
        assert numpy.einsum("i,i", x, x) == 5
    """
    result = shop.spy(sys.executable, shop.write("unusual.py", source))
    assert (result.status, result.flops) == (0, 0)
    assert "An einsum of operands that are no arrays" in result.stderr


@SCIPYS
@pytest.mark.parametrize("preload", [None, LIBRARY], ids=["import", "preload"])
def test_modules_that_are_in_use_before_the_import(shop, python, preload):
    source = f"""{SPARSE}
    import scipy.fft
    works = "np.fft.fft(c(64))", "scipy.fft.fft(c(64))", "A @ x", "a(int) @ b(int)", "a(int).dot(b(int))", "einsum('ij,jk', a(), b())"
    for work in works * 30: eval(work)
    import flopspy
    for work in works:
        with flopspy.count() as block: eval(work)
        print(block.total_flops, *block.report().profile["warnings"])
    """
    printed = shop.python(source, python=python, LD_PRELOAD=preload).stdout.split()
    assert printed == [str(n) for n in (1920, 1920, 596, G, G, G)]


@pytest.mark.heavy
def test_budget_stops_a_sparse_solve(shop):
    script = shop.write("solve.py", f"{SPARSE}    while True: A @ x")
    result = shop.spy(sys.executable, script, FLOP_BUDGET=596 * 1000 + 595)
    assert (result.status, result.calls) == (-signal.SIGABRT, 1000)
    assert "spmv 100x1x100 nnz=298 at solve.py:" in result.stderr


def test_a_module_of_the_same_name_is_left_alone(shop):
    source = """
        #include <Python.h>
        static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_sparsetools", NULL, -1};
        PyMODINIT_FUNC PyInit__sparsetools(void) {
            PyObject *made = PyModule_Create(&module);
            PyModule_AddIntConstant(made, "csr_matvec", 7);
            return made;
        }
    """
    include = f"-I{sysconfig.get_paths()['include']}"
    shop.library("_sparsetools.so", source, include, prelude=False)
    result = shop.same(sys.executable, "-c", "import _sparsetools; print(_sparsetools.csr_matvec)")
    assert "A module of NumPy or SciPy that flopspy does not recognise" in result.stderr
