"""flop_budget()."""

import pytest

from harness import PACKAGE, REFERENCE, TORCH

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


def test_blocks_nest_and_the_program_goes_on(script):
    script("""
        import pickle
        with pytest.raises(flopspy.FLOPBudgetExceeded) as outside, flopspy.flop_budget(5 * G) as outer:
            with pytest.raises(flopspy.FLOPBudgetExceeded) as inside, flopspy.flop_budget(G):
                g(100)
            assert (inside.value.budget, outer.total_flops, flopspy.budget_exceeded()) == (G, 2 * G, False)
            with flopspy.flop_budget(float("inf")): g(100)
        error = pickle.loads(pickle.dumps(outside.value))
        assert (error.budget, error.current, error.operation) == (5 * G, 6 * G, "dgemm")
        assert "72,000 FLOPs used (budget: 60,000)" in str(error)
        g(100)
        limited = flopspy.flop_budget(2 * G)(g)
        limited(2); limited(2)
        with pytest.raises(flopspy.FLOPBudgetExceeded): limited(3)
        with pytest.raises(flopspy.FLOPBudgetExceeded, match="mine"), flopspy.flop_budget(0):
            flopspy.add_flops("mine", 1)
            assert False
    """)


def test_other_errors_pass_unless_the_budget_was_exceeded(script):
    script("""
        with pytest.raises(KeyError), flopspy.flop_budget(G): g(); {}[0]
        for kind, seen in ((KeyError, flopspy.FLOPBudgetExceeded), (KeyboardInterrupt, KeyboardInterrupt)):
            with pytest.raises(seen), flopspy.flop_budget(0):
                try: g()
                except Exception:
                    assert flopspy.budget_exceeded()
                    raise kind
    """)


@pytest.mark.parametrize("budget", [0, 1e15])
def test_ctrl_c_during_a_call_is_kept_and_ends_the_block(shop, budget):
    """The signal comes from within the native call, which is the block's last."""
    library = shop.library(
        "signalling.so", "void work(void) { raise(SIGINT); G(); }", link=REFERENCE
    )
    shop.python(f"""
        import ctypes, signal, flopspy, pytest
        signal.signal(signal.SIGINT, signal.default_int_handler)
        work = type("Work", (), {{"__matmul__": ctypes.CDLL("{library}").work}})()
        with pytest.raises(KeyboardInterrupt):
            with flopspy.flop_budget({budget}) as block: work @ 1
        flopspy.add_flops("later", 1e16)
        assert block.total_flops == 12_000
    """)


def test_only_the_task_that_opened_it_is_stopped(script):
    script("""
        import asyncio
        async def bystander():
            for _ in range(20): await asyncio.sleep(0.002); g()
        async def main():
            other = asyncio.create_task(bystander())
            with pytest.raises(flopspy.FLOPBudgetExceeded), flopspy.flop_budget(0):
                await asyncio.to_thread(g); await other; g()
                raise SystemExit("it was not stopped")
            await other
        asyncio.run(main())
        for decorator in (flopspy.flop_budget(1), flopspy.region("r")):
            with pytest.raises(TypeError, match="inside it"): decorator(main)
    """)


def test_clean_up_is_not_cut_short_and_zero_is_not_silent(script):
    script("""
        import contextlib
        class Resource:
            def __enter__(self): return self
            def __exit__(self, *_): g(); self.is_closed = True
        with pytest.raises(flopspy.FLOPBudgetExceeded), contextlib.ExitStack() as stack:
            stack.enter_context(flopspy.flop_budget(0))
            with Resource() as resource: pass
        assert resource.is_closed
        with pytest.warns(flopspy.FlopspyWarning, match="No FLOPs"), flopspy.flop_budget(1): a + a
    """)


def test_display_prints_the_breakdown(script):
    result = script("""
        with pytest.raises(flopspy.FLOPBudgetExceeded), flopspy.flop_budget("20k", display=True): g(9)
    """)
    assert "120.0% of the budget of 20.0 kFLOP" in result.stdout
    assert "dgemm" in result.stdout


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_spend_the_budget(script, method):
    script(f"""
        import multiprocessing, time
        if __name__ == "__main__":
            with pytest.raises(flopspy.FLOPBudgetExceeded) as stopped, flopspy.flop_budget(100 * G):
                with multiprocessing.get_context("{method}").Pool(2) as pool:
                    pool.map_async(g, [10**9] * 2)
                    for _ in range(60_000): time.sleep(0.001)
                    raise SystemExit("it was not stopped")
            assert stopped.value.current > 100 * G and not multiprocessing.active_children()
    """)


def test_a_thread_that_waits_for_futures_is_stopped_and_no_lock_is_left_held(script):
    script("""
        import concurrent.futures as futures
        with futures.ThreadPoolExecutor(2) as pool:
            for _ in range(30):
                with pytest.raises(flopspy.FLOPBudgetExceeded), flopspy.flop_budget(20 * G):
                    for _ in range(100_000): pool.submit(g).result()
                    raise SystemExit("it was not stopped")
    """)


def test_a_pipe_stays_in_step(script):
    script("""
        import multiprocessing
        def produce(sender):
            for number in range(10**9): g(); sender.send((number, bytes(100_000)))
        receiver, sender = multiprocessing.Pipe()
        multiprocessing.get_context("fork").Process(target=produce, args=(sender,), daemon=True).start()
        numbers = []
        for _ in range(100):
            with pytest.raises(flopspy.FLOPBudgetExceeded), flopspy.flop_budget(2 * G):
                while True: numbers.append(receiver.recv()[0])
        assert numbers == list(range(len(numbers)))
    """)


@pytest.mark.heavy
@pytest.mark.parametrize("jobs", [1, 2])
def test_grid_search(script, jobs):
    script(f"""
        from sklearn.linear_model import Ridge
        from sklearn.model_selection import GridSearchCV
        x = np.random.default_rng(0).normal(size=(600, 80))
        def search(jobs, size): return GridSearchCV(Ridge(), {{"alpha": range(1, size + 1)}}, n_jobs=jobs).fit(x, x[:, 0])
        with flopspy.count() as serial: search(1, 4)
        with flopspy.flop_budget(serial.total_flops) as same: search({jobs}, 4)
        # Each of the 20 fits forms X'X from 480 rows.
        assert same.total_flops == serial.total_flops > 20 * 480 * 80 * 81
        warnings.simplefilter("ignore")
        for budget in (0, serial.total_flops):
            with pytest.raises(flopspy.FLOPBudgetExceeded) as stopped, flopspy.flop_budget(budget):
                search({jobs}, 400 if {jobs} > 1 else 8)
            assert budget < stopped.value.current < 50 * serial.total_flops
        assert search({jobs}, 4).best_params_ == {{"alpha": 1}}
    """)


@pytest.mark.heavy
def test_pytorch_goes_on_afterwards(script):
    source = """
        import torch
        model, x = torch.nn.Linear(30, 20), torch.ones(10, 30)
        with pytest.raises(flopspy.FLOPBudgetExceeded), flopspy.flop_budget(0), torch.no_grad():
            y = x @ x.T
        assert torch.is_grad_enabled()
        with pytest.raises(flopspy.FLOPBudgetExceeded) as stopped, flopspy.flop_budget(5 * G):
            while True: model(x).sum().backward()
        assert (stopped.value.current, stopped.value.operation) == (6 * G, "mm")
        assert model.weight.grad[0, 0] == 30
        hooked = []
        def hook(gradient):
            hooked.append(1)
            hooked.append(2)
        inputs = x.clone().requires_grad_()
        inputs.register_hook(hook)
        loss = model(inputs).sum()
        with pytest.raises(flopspy.FLOPBudgetExceeded), flopspy.flop_budget(0):
            loss.backward()
            hooked.append("after")
        assert hooked == [1, 2] and inputs.grad is not None
    """
    script(source, python=TORCH)
