"""Sampling Python programs: the user's line, and what is element-wise."""

import sys

import pytest

from harness import CLIENTS, TORCH, line_of
from versions import PYTHONS

UNSEEN = "unseen_arithmetic"

KERNELS = """
    #define LOOP { double y = 1; volatile double x = 0.5; for (int i = 0; i < 3000000; i++) y = y * x + x; return y; }
    double first(void) LOOP
    double second(void) LOOP
    double third(void) LOOP
    static void *work(void *unused) { third(); return 0; }
    void in_native_thread(void) { pthread_t t; pthread_create(&t, 0, work, 0); pthread_join(t, 0); }
"""
PACKAGE = """
    import ctypes, time
    library = ctypes.CDLL("./kernels.so")
    def run(name, depth=20):
        if depth:
            return run(name, depth - 1)
        until = time.process_time() + 0.2
        while time.process_time() < until:
            getattr(library, name)()
        time.sleep(0.05)  # a line is read just after its sample
"""
SCRIPT = """
    import threading, solver
    def résoudre():
        solver.run("second")  # in a thread
    solver.run("first")  # at the top
    solver.run("in_native_thread")  # for a worker
    thread = threading.Thread(target=résoudre)
    thread.start()
    thread.join()
"""


def places_of(result):
    return [each for each in result.profile["unseen"]["places"] if each["arithmetic_seconds"]]


def scripts_of(result, function):
    scripts = [each.get("script") for each in places_of(result) if each["function"] == function]
    return {(each["file"], each["line"], each["function"]) for each in scripts if each}


@pytest.mark.parametrize("python", PYTHONS)
def test_users_line_in_each_thread(shop, python):
    shop.library("kernels.so", KERNELS)
    packages = shop.write("site-packages/solver.py", PACKAGE).parent
    script = str(shop.write("données/fit.py", SCRIPT))
    result = shop.run(python, script, PYTHONPATH=packages)
    assert scripts_of(result, "first") == {(script, line_of(SCRIPT, "at the top"), "<module>")}
    if "3.10" in str(python):  # which does not tell its threads' numbers
        assert scripts_of(result, "second") == set()
        return
    assert scripts_of(result, "second") == {(script, line_of(SCRIPT, "in a thread"), "résoudre")}
    assert scripts_of(result, "third") == {(script, line_of(SCRIPT, "for a worker"), "<module>")}


def repeated(shop, python, setup, step, **variables):
    source = f"""
        import time
        {setup}
        until = time.process_time() + 0.5
        while time.process_time() < until:
            {step}  # step
    """
    result = shop.run(python, shop.write("script.py", source), **variables)
    assert result.status == 0, result
    return result, line_of(source, "# step")


NUMPY = "import numpy as np; x = np.full((150, 150), 0.5); x[:9] @ x"


def test_numpys_elementwise_kernels_are_labelled_and_do_not_warn(shop):
    result, _ = repeated(shop, sys.executable, NUMPY, "np.sqrt(x * x + 1) / x + np.sin(x); x.sum(); np.random.normal(size=999)")  # fmt: skip
    places = places_of(result)
    labelled = sum(each["arithmetic_seconds"] for each in places if each.get("elementwise"))
    assert result.warnings == []
    assert labelled > max(0.1, 0.9 * result.profile["unseen"]["arithmetic_seconds"])


def test_numpys_own_products_are_counted_and_do_not_warn(shop):
    result, _ = repeated(shop, sys.executable, NUMPY, "np.einsum('ij,jk->ik', x, x)")
    assert result.warnings == []


@pytest.mark.heavy
def test_scipys_own_loops_warn(shop):
    setup = NUMPY + "; from scipy.spatial.distance import cdist"
    result, line = repeated(shop, sys.executable, setup, "cdist(x, x)")
    assert result.warnings == [UNSEEN]
    assert f"script.py:{line}" in result.profile["warnings"][0]["message"]


def test_interpreter_is_not_arithmetic(shop):
    result, _ = repeated(shop, sys.executable, NUMPY, "sorted({str(i): i for i in range(999)})")
    assert result.warnings == []


@pytest.mark.heavy
def test_solver_in_cython(shop):
    setup = "import numpy as np; from sklearn.linear_model import LogisticRegression as L; x = np.random.normal(size=(999, 300)); y = x @ x[0] > 0"
    result, line = repeated(shop, sys.executable, setup, "L(solver='saga', max_iter=50).fit(x, y)")
    assert result.warnings == [UNSEEN]
    assert f"script.py:{line}" in result.profile["warnings"][0]["message"]
    assert "_sag_fast" in places_of(result)[0]["module"]


@pytest.mark.heavy
def test_training_step_does_not_warn(shop):
    """Its convolutions run in generated code on two threads, and are too small to time at the end."""
    setup = "import torch; from torch.nn import *; x = torch.randn(2, 8, 64, 64); net = Sequential(Conv2d(8, 8, 3), BatchNorm2d(8), GELU(), MaxPool2d(8), Conv2d(8, 8, 3), Tanh())"
    result, _ = repeated(shop, TORCH, setup, "net(x).sum().backward()", OMP_NUM_THREADS=2)  # fmt: skip
    places = places_of(result)
    assert result.warnings == []
    assert result.profile["unseen"]["seconds_in_calls"] > 0.05
    assert sum(each["arithmetic_seconds"] for each in places if not each.get("elementwise")) < 0.05


@pytest.mark.heavy
def test_julias_own_loops(shop):
    source = (
        "f(x) = (for i in 1:300_000_000; x = x * 0.5 + 1; end; x); println(f(length(ARGS) * 1.0))"
    )
    result = shop.run(CLIENTS / "bin/julia", "--startup-file=no", "-e", source)
    assert result.warnings[0] == UNSEEN
    assert places_of(result)[0]["module"] == "[code generated by Julia]"
