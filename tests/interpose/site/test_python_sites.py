"""Python lines, on each supported version. The interpreter's own view of its frames is the oracle."""

import ast
import re
import subprocess
import sys

import pytest

from harness import DEPS, REFERENCE, ROOT, G, line_of
from versions import PYTHON_VERSIONS, PYTHONS

# A library that makes the call, and notes where Python says that its user is.
LIBRARY = f"""
    import atexit, collections, ctypes, sys, threading
    ddot = ctypes.CDLL("{REFERENCE[0]}").ddot_
    seen, lock = collections.Counter(), threading.Lock()
    x, one = (ctypes.c_double * 500_000)(), ctypes.byref(ctypes.c_int(1))
    def dot(n=1, depth=0):
        if depth:
            return dot(n, depth - 1)
        frame = sys._getframe()
        while frame.f_code is dot.__code__:
            frame = frame.f_back
        with lock:
            seen[frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name] += 2 * n
        ddot(ctypes.byref(ctypes.c_int(n)), x, one, x, one)
    atexit.register(lambda: print(ascii(dict(seen))))
"""

PROGRAM = """
    import asyncio, gc, threading
    from algebra import dot
    def générateur():
        for n in range(50):
            dot(2)
            yield dot(3)
    class Model:
        def __init__(self):
            dot(4)
        def 前向(self):
            return [
                dot(5)
                for _ in range(50)
                if not dot(6)
            ], {dot(7) for _ in "ab"}, sum(dot(8) or 0 for _ in "ab")
    async def later():
        await asyncio.sleep(0)
        dot(9)
    def work():
        for _ in range(30):
            list(générateur())
            Model().前向()
            (lambda: dot(10))()
            try:
                1 / 0
            except ZeroDivisionError:
                dot(11)
            finally:
                dot(12, depth=100)
        dot(500_000, depth=100)
        asyncio.run(later())
    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads: thread.start()
    work()
    for thread in threads: thread.join()
    for n in range(300):
        # Each dies before the next is made, most often at the same address.
        exec(compile("\\n" * (n * 7) + "dot(13)", f"/cells/{n}.py", "exec"))
"""


def as_counted(result):
    return {(s["file"], s["line"], s["function"]): s["flops"] for s in result.sites}


@pytest.fixture
def library(shop):
    return {"PYTHONPATH": shop.write("site-packages/algebra.py", LIBRARY).parent}


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("folder", ["plain", "mes données", "模型 v2", "runs 🚀"])
def test_lines_are_those_that_python_sees(shop, library, python, folder):
    result = shop.spy(python, shop.write(f"{folder}/träin me.py", PROGRAM), **library)
    expected = ast.literal_eval(result.stdout)
    assert (result.status, len(expected), result.warnings) == (0, 312, [])
    assert as_counted(result) == expected


@pytest.mark.parametrize("python", PYTHONS)
def test_stack_shows_the_frames_around_the_users_line(shop, library, python):
    source = "from algebra import dot\ndef fit():\n    dot(500_000, 1)\nfit()\n"
    result = shop.spy(python, shop.write("app.py", source), **library)
    frames = [result.profile["frames"][i] for i in result.sites[0]["stacks"][0]["frames"]]
    assert [(f["function"], f["line"]) for f in frames if f["module"] is None] == [
        ("dot", line_of(LIBRARY, "ddot(ctypes")),
        ("dot", line_of(LIBRARY, "return dot")),
        ("fit", 3),
        ("<module>", 4),
    ]
    assert "app.py:3 fit" in result.stderr


@pytest.mark.parametrize("python", PYTHONS)
def test_daemon_threads_may_compute_while_python_ends(shop, python):
    loop = shop.library("libloop.so", "void loop(void) { for (;;) G(); }", link=REFERENCE)
    linger = "__attribute__((destructor)) void linger(void) { usleep(50000); }"
    source = f"""
        import ctypes, threading, time
        ctypes.CDLL("{shop.library("liblinger.so", linger)}")
        for _ in range(4):
            threading.Thread(target=lambda: ctypes.CDLL("{loop}").loop(), daemon=True).start()
        time.sleep(0.05)
    """
    script = shop.write("app.py", source)
    assert [shop.spy(python, script).status for _ in range(3)] == [0] * 3


def test_own_native_code_is_the_site_if_it_has_lines(shop):
    with_lines = shop.library("own.so", "\nvoid work(void) { G(); }", link=REFERENCE)
    without = shop.library("bare.so", "void work(void) { G(); G(); }", "-g0", link=REFERENCE)
    script = shop.write(
        "app.py", f"from ctypes import *\nCDLL('{with_lines}').work()\nCDLL('{without}').work()"
    )
    assert as_counted(shop.same(sys.executable, script)) == {
        (f"{with_lines}.c", 2, "work"): G,
        (str(script), 3, "<module>"): 2 * G,
    }


def test_openmp_workers_are_shown_at_the_line_that_started_them(shop):
    source = 'void work(void) { _Pragma("omp parallel num_threads(4)") REPEAT(WARM) G(); }'
    library = shop.library("work.so", source, "-fopenmp", "-g0", link=REFERENCE)
    script = shop.write(
        "app.py",
        f"import ctypes\nlibrary = ctypes.CDLL('{library}')\nlibrary.work()\nlibrary.work()",
    )
    assert as_counted(shop.same(sys.executable, script)) == {
        (str(script), line, "<module>"): 160 * G for line in (3, 4)
    }


def test_importing_numpy_counts_nothing(shop):
    result = shop.same(sys.executable, "-c", "import numpy", FLOP_BUDGET=0)
    assert (result.flops, result.warnings) == (0, ["no_calls"])


@pytest.mark.heavy
@pytest.mark.soak
def test_unknown_python_gets_native_sites_and_a_warning(shop, library):
    result = shop.same(
        DEPS / "python-3.9/bin/python", "-c", "import algebra; algebra.dot(5)", **library
    )
    assert (result.flops, result.warnings) == (10, ["unknown_python"])
    assert result.sites[0]["module"]


@pytest.mark.parametrize("version", PYTHON_VERSIONS)
def test_layout_is_that_of_the_headers(shop, version):
    include = DEPS / f"python-{version}/include/python{version}"
    program = shop.compile(
        ROOT / "tests/programs/python_layout.c", f"-I{include}", f"-I{ROOT}", link=(), prelude=False
    )
    output = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    checks = re.findall(r"(\S+) (-?\d+) (-?\d+)", output)
    assert len(checks) >= 17
    assert [check for check in checks if check[1] != check[2]] == []


def test_installed_command_is_shown_in_its_own_package(shop):
    packages = shop.write("env/lib/site-packages/algebra.py", LIBRARY).parent
    tool = shop.write(
        f"{packages}/tool/cli.py", "from algebra import dot\ndef main():\n    dot(1)\n    dot(2)"
    )
    command = shop.write("env/bin/tool", "from tool.cli import main\nmain()")
    result = shop.spy(sys.executable, command, PYTHONPATH=packages)
    assert as_counted(result) == {(str(tool), 3, "main"): 2, (str(tool), 4, "main"): 4}


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_start_of_a_worker_is_not_the_users_line(shop, library, method):
    source = f"import multiprocessing as m, algebra\nwith m.get_context('{method}').Pool(1) as p: p.map(algebra.dot, [1])"
    result = shop.spy(sys.executable, "-c", source, **library)
    assert [site["function"] for site in result.sites] == ["dot"]


def test_hot_calls_keep_their_lines_and_the_budget(shop):
    source = """
        import numpy
        x = numpy.ones((3, 3))
        for i in range(1000):
            numpy.linalg.norm(x)  # a dot of 9, inside the library
            numpy.linalg.norm(x)
            exec(compile("\\n" * (i % 2) + "numpy.linalg.norm(x)", "made.py", "exec"))
    """
    script = shop.write("hot.py", source)
    found = {(site["file"][-6:], site["line"]): site["flops"] for site in shop.same(sys.executable, script).sites}  # fmt: skip
    assert found == {("hot.py", 5): 18000, ("hot.py", 6): 18000, ("ade.py", 1): 9000, ("ade.py", 2): 9000}  # fmt: skip
    assert shop.spy(sys.executable, script, FLOP_BUDGET=18 * 2500 + 17).calls == 2500


def test_native_threads_calls_do_not_hide_later_python_lines(shop):
    source = """
        void *work(void *unused) { REPEAT(100) G(); }
        void elsewhere(void) { pthread_t t; pthread_create(&t, NULL, work, NULL); pthread_join(t, NULL); }
    """
    shop.library("helper.so", source, "-g0", link=REFERENCE)
    script = (
        "import ctypes\nhelper = ctypes.CDLL('./helper.so')\nhelper.elsewhere()\nhelper.work(0)"
    )
    result = shop.same(sys.executable, shop.write("script.py", script))
    assert {site["line"]: site["flops"] for site in result.sites} == {None: 100 * G, 4: 100 * G}
