"""Where and when the exception of flop_budget() is raised."""

import pytest

from harness import PACKAGE, REFERENCE

# Where the exception lands depends on the interpreter. `work @ 1` is a native operator of G FLOPs.
BARE = f"""
import contextlib, ctypes, functools, sys, threading, time, flopspy
from flopspy import FLOPBudgetExceeded, flop_budget
blas, G = ctypes.CDLL("{REFERENCE[0]}"), 12_000
n, one, x = ctypes.byref(ctypes.c_int(6000)), ctypes.byref(ctypes.c_int(1)), (ctypes.c_double * 6000)()
g = functools.partial(blas.ddot_, n, x, one, x, one)
work = type("Work", (), {{"__matmul__": staticmethod(g)}})()
log = []
class Guard:
    def __enter__(self): pass
    def __exit__(self, *exception): log.append("exit")
def stops(body, budget=G):
    log.clear()
    try:
        with flop_budget(budget): body()
    except FLOPBudgetExceeded as error:
        return error.budget, error.current, error.operation, log
def in_both_threads(check):
    check()
    thread = threading.Thread(target=check); thread.start(); thread.join()
"""

LANDING = """
def straight():
    work @ 1; log.append(1); work @ 1; log.append(2)
def guarded():
    with Guard(), flopspy.region("r"):
        work @ 1; work @ 1
    log.append("after")
def returning():
    def inner():
        try:
            with Guard(): return g()
        finally: log.append("finally")
    inner(); inner(); log.append("after")
def swallowing():
    for _ in range(3):
        try: g(); log.append("ran")
        except FLOPBudgetExceeded as error: log.append(error.current)
def from_another_thread():
    with Guard():
        timer = threading.Timer(0.1, lambda: (g(), g())); timer.start()
        for _ in range(30_000): time.sleep(0.001)
    log.append("after")
def check():
    assert stops(straight) == (G, 2 * G, "ddot", [1]), log
    assert stops(straight, 2 * G) is None
    assert stops(guarded) == (G, 2 * G, "ddot", ["exit"]), log
    assert stops(returning) == (G, 2 * G, "ddot", ["exit", "finally"] * 2), log
    assert stops(swallowing) == (G, 3 * G, "ddot", ["ran", 2 * G, 3 * G]), log
    assert stops(from_another_thread) == (G, 2 * G, "ddot", ["exit"]), log
    assert sys.gettrace() is None
    lines = []
    def debugger(frame, event, argument):
        lines.append(frame.f_code.co_name); return debugger
    sys.settrace(debugger)
    assert stops(straight) == (G, 2 * G, "ddot", [1])
    assert sys.gettrace() is debugger
    lines.clear(); straight(); sys.settrace(None)
    assert "straight" in lines
    print("checked")
in_both_threads(check)
"""

# elsewhere() waits while another thread passes the budget, and then until that has been heard.
OTHERS_CALLS = """
import asyncio, signal, library
signal.alarm(120)
lock = threading.Lock()
def elsewhere(): library.run(g, 2)
def next_line():
    elsewhere()
    while True:
        log.append("ran"); time.sleep(0.001); log.clear()
def spinning():
    with Guard():
        elsewhere()
        while True: pass
def locking():
    elsewhere()
    while True:
        with lock: library.shuffle(log)
def acquiring():
    for _ in iter(int, 1):
        library.run(g, 2), lock.acquire()
        try:
            time.sleep(0.001)
        finally:
            lock.release()
def finishing():
    with Guard():
        try:
            elsewhere()
        finally:
            log.append(1)
            log.append(2)
    while True: pass
def exiting():
    class Slow(Guard):
        def __exit__(self, *exception):
            elsewhere()
            log.append("whole")
    with Slow(): pass
    while True: pass
def draining():
    numbers = library.run(g, 2) or {0}
    while numbers: numbers.add(0)
def finishing_a_loop():
    try: elsewhere()
    finally:
        for number in (1, 2): log.append(number)
    while True: pass
def finishing_briefly():
    try: elsewhere()
    finally: log.append(1)
    while True: pass
def polling():
    library.poll(g, log)
def retrying():
    try: spinning()
    except FLOPBudgetExceeded: log.append("caught")
    for _ in range(20): time.sleep(0.001)
    log.append("quiet")
    elsewhere()
    while True: pass
def failing():
    for _ in range(3):
        try: library.fail_after(g)
        except KeyError: pass
async def awaiting():
    async def bystander():
        while True: await asyncio.sleep(0)
    other = asyncio.create_task(bystander())
    try:
        with flop_budget(G):
            await asyncio.to_thread(elsewhere)
            while True: await asyncio.sleep(0)
    except FLOPBudgetExceeded:
        return other.cancel()
def check():
    for body, left in ((next_line, []), (spinning, ["exit"]), (locking, []), (acquiring, []),
                       (finishing, [1, 2, "exit"]), (exiting, ["whole"]), (polling, []),
                       (draining, []), (finishing_a_loop, [1, 2]), (finishing_briefly, [1])):
        assert stops(body)[3] == left and not lock.locked(), (body, log)
    assert stops(retrying) == (G, 3 * G, "ddot", ["exit", "caught", "quiet"]), log
    assert stops(failing) == (G, 2 * G, "ddot", [])
    assert asyncio.run(awaiting())
    try: raise FLOPBudgetExceeded(0, 1)
    except FLOPBudgetExceeded: assert stops(spinning)
    print("checked")
in_both_threads(check)
"""

# An installed package. It leaves something in `log` if it is stopped halfway.
LIBRARY = """
import collections, functools, operator, select, threading, time
Pair = collections.namedtuple("Pair", "x y")
def run(work, times):
    thread = threading.Thread(target=lambda: [work() for _ in range(times)])
    thread.start(); thread.join(); select.select([], [], [], 0.02)
def shuffle(log):
    for i in range(100):
        log.append(i)
        Pair(i, i)
        log.pop()
def poll(work, log):
    run(work, 2)
    while True:
        shuffle(log)
        time.sleep(0.001)
def fail_after(work):
    list(map(operator.methodcaller("__call__"), [work, {}.popitem]))
def spin_within_budget(flop_budget, work):
    with flop_budget(0):
        run(work, 1)
        while True: pass
"""


def test_exception_lands_as_if_the_call_had_raised(shop, python):
    result = shop.python(BARE + LANDING, python=python)
    assert (result.stdout, result.stderr) == ("checked\nchecked\n", "")


@pytest.fixture
def installed(shop):
    """The search path with LIBRARY on it."""
    (shop.folder / "site-packages").mkdir()
    shop.write("site-packages/library.py", LIBRARY)
    return f"{PACKAGE}:{shop.folder}/site-packages"


def test_others_calls_stop_the_thread_only_where_it_can_go_on(shop, installed, python):
    result = shop.python(BARE + OTHERS_CALLS, python=python, PYTHONPATH=installed)
    assert (result.stdout, result.stderr) == ("checked\nchecked\n", "")


def test_an_installed_package_is_stopped_by_its_own_budget(shop, installed):
    source = """
import library, pytest
with pytest.raises(FLOPBudgetExceeded): library.spin_within_budget(flop_budget, g)
"""
    shop.python(BARE + source, PYTHONPATH=installed)


def test_a_call_that_holds_a_lock_does_not_deadlock_with_the_holder_of_the_gil(shop, python):
    source = """
        #include <pthread.h>
        static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        _Atomic int stage;
        void await_stage(int wanted) { while (stage < wanted) usleep(100); }
        void work(void) { pthread_mutex_lock(&lock); stage = 1; await_stage(2); G(); G(); pthread_mutex_unlock(&lock); }
        void contend(void) { stage = 2; pthread_mutex_lock(&lock); pthread_mutex_unlock(&lock); }
    """
    library = shop.library("locking.so", source, link=REFERENCE)
    source = f"""
without_gil, with_gil = ctypes.CDLL("{library}"), ctypes.PyDLL("{library}")
threading.Thread(target=lambda: (without_gil.await_stage(1), with_gil.contend())).start()
def body():
    without_gil.work(); log.append("after")
assert stops(body, 0) == (0, 2 * G, "dgemm", []), log
"""
    shop.python(BARE + source, python=python)


# Each work_*() lets go of the GIL for a counted call, as an extension module does.
EXTENSION = """
    void *PyEval_SaveThread(void), PyEval_RestoreThread(void *), PyEval_AcquireThread(void *);
    void work_plainly(void) { void *own = PyEval_SaveThread(); G(); PyEval_RestoreThread(own); }
    void work_unseen(void) { void *own = PyEval_SaveThread(); G(); PyEval_AcquireThread(own); }
    void work_and_call(void (*back)(void)) { void *own = PyEval_SaveThread(); G(); back(); PyEval_RestoreThread(own); }
"""


@pytest.mark.parametrize("is_loaded_late", [False, True])
def test_a_call_without_the_gil_raises_once_it_has_returned(shop, python, is_loaded_late):
    library = shop.library("extension.so", EXTENSION, link=REFERENCE)
    source = f"""
import signal
signal.alarm(60)
if {is_loaded_late}: stops(g)
extension = ctypes.PyDLL("{library}")
@ctypes.CFUNCTYPE(None)
def callback():
    for i in range(20):
        ctypes.CDLL(None).usleep(1000)
    log.append("whole")
def plainly():
    extension.work_plainly(); log.append("after")
def calling_back():
    extension.work_and_call(callback); log.append("after")
def unseen():
    extension.work_unseen()
    while True: pass
def check():
    for body, left in ((plainly, []), (calling_back, ["whole"]), (unseen, []), (plainly, [])):
        assert stops(body, 0) == (0, G, "dgemm", left), (body, log)
in_both_threads(check)
"""
    assert shop.python(BARE + source, python=python).stderr == ""


def test_a_debugger_misses_no_line_while_an_exception_is_due(shop, installed, python):
    source = """
import library
def lines_seen(block):
    seen = []
    def debugger(frame, event, argument):
        if frame.f_code is library.shuffle.__code__: seen.append((event, frame.f_lineno))
        return debugger
    sys.settrace(debugger)
    with contextlib.suppress(FLOPBudgetExceeded), block: library.run(g, 1), library.shuffle([])
    assert sys.gettrace() is debugger
    sys.settrace(None)
    return seen
assert lines_seen(flop_budget(0)) == lines_seen(Guard()) != []
"""
    shop.python(BARE + source, python=python, PYTHONPATH=installed)


@pytest.mark.parametrize("core", ["ctrace", "pytrace"])
def test_coverage_goes_on_after_a_stop(shop, core):
    source = """
import coverage
def body():
    try:
        with flop_budget(0):
            work @ 1
            log.append("never")
    except FLOPBudgetExceeded:
        log.append("caught")
measured = coverage.Coverage(data_file=None, include=[__file__])
measured.start(); body(); measured.stop()
print([line - body.__code__.co_firstlineno for line in sorted(measured.get_data().lines(__file__))])
"""
    result = shop.python(BARE + source, COVERAGE_CORE=core)
    assert (result.stdout, result.stderr) == ("[1, 2, 3, 5, 6]\n", "")


@pytest.mark.parametrize("patch", ["", "monkey.patch_all()"])
def test_only_the_greenlet_that_opened_it_is_stopped(shop, patch):
    source = """
def bystander():
    for _ in range(3): g(); gevent.sleep(0.001)
    return "undisturbed"
def waiting():
    others.append(gevent.spawn(bystander))
    while True: gevent.sleep(0.001)
def computing():
    while True: work @ 1; gevent.sleep(0.001); log.append("ran")
others = []
assert stops(waiting)[0] == G and others[0].get() == "undisturbed"
assert gevent.spawn(stops, computing, 2 * G).get() == (2 * G, 3 * G, "ddot", ["ran"] * 2)
"""
    shop.python(f"import gevent; from gevent import monkey; {patch}{BARE}{source}")


def test_a_block_may_be_left_open_by_a_thread_a_fork_or_the_program(shop, python):
    source = """
import os, warnings
warnings.simplefilter("ignore", DeprecationWarning)
block = flop_budget(0)
thread = threading.Thread(target=block.__enter__); thread.start(); thread.join()
for _ in range(20): g(); time.sleep(0.001)
del block
assert not flopspy.budget_exceeded()
kept = flop_budget(10 * G).__enter__()
if os.fork() == 0:
    os._exit(stops(lambda: [g() for _ in range(5)]) != (G, 2 * G, "ddot", []))
assert os.wait()[1] == 0 and kept.total_flops == 2 * G
"""
    assert shop.python(BARE + source, python=python).stderr == ""
