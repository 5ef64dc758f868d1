"""stress.c's mixture in Python, where the lock that callers hold is the GIL.

Usage: stress.py SEED SECONDS PLUGIN. It prints the calls and the FLOPs that it has made.
"""

import _ctypes
import contextlib
import ctypes
import os
import random
import signal
import sys
import threading
import time
import warnings

import numpy as np
from scipy.linalg.blas import dgemm

import flopspy

seed, seconds, plugin = int(sys.argv[1]), float(sys.argv[2]), sys.argv[3]
warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads
libc = ctypes.CDLL(None)
VISITOR = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
SQUARES = {n: np.ones((n, n), order="F") for n in (2, 3, 10, 70)}
tallies = []
handled = []
# Without flopspy too, Python deadlocks if one thread loads a library while another lists them.
loader = threading.Lock()
deadline = time.monotonic() + seconds


def compute(dice, tally):
    """SciPy keeps the GIL during the call, and NumPy lets go of it."""
    n = dice.choice(list(SQUARES))
    product = dice.choice(["dgemm(1.0, a, a)", "a @ a"])
    code = compile("\n" * dice.randrange(40) + product, "generated.py", "exec")
    times = dice.randrange(1, 30)
    for _ in range(times):
        exec(code, {"dgemm": dgemm, "a": SQUARES[n]})
    tally[0] += times
    tally[1] += times * 2 * n**3


def list_objects(dice, tally):
    def visit(info, size, data):
        compute(dice, tally)
        time.sleep(0)
        return dice.randrange(2)

    with loader:
        libc.dl_iterate_phdr(VISITOR(visit), None)


def look_up(dice, tally):
    """With the GIL, as threadpoolctl does between two listings."""
    assert libc[dice.choice(["getpid", "strlen"])]
    compute(dice, tally)


def use_plugin(dice, tally):
    with loader:
        library = ctypes.CDLL(plugin)
        library.work()
        _ctypes.dlclose(library._handle)
    tally[0] += 1
    tally[1] += 2_000_000


def fork(dice, tally):
    times = dice.randrange(1, 5)
    child = os.fork()
    if child == 0:
        for _ in range(times):
            np.dot(SQUARES[70][0], SQUARES[70][0])
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    tally[0] += times
    tally[1] += times * 140


def start_thread(dice, tally):
    thread = threading.Thread(target=compute, args=(dice, tally))
    thread.start()
    thread.join()


def measure(dice, tally):
    before = tally[1]
    block = flopspy.flop_budget("1P") if dice.randrange(2) else flopspy.count()
    with block as counted, flopspy.region("step") if dice.randrange(
        2
    ) else contextlib.nullcontext():
        compute(dice, tally)
    assert counted.total_flops >= tally[1] - before


def work(number):
    dice, tally = random.Random(seed * 100 + number), [0, 0]
    actions = [compute, list_objects, look_up, use_plugin, fork, start_thread, measure]
    while time.monotonic() < deadline:
        dice.choice(actions)(dice, tally)
    tallies.append(tally)


def on_alarm(*_):
    dgemm(1.0, SQUARES[70], SQUARES[70])
    handled.append(None)


signal.signal(signal.SIGALRM, on_alarm)
signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    while thread.is_alive():
        thread.join(0.01)
signal.setitimer(signal.ITIMER_REAL, 0)
signal.signal(signal.SIGALRM, signal.SIG_IGN)
assert len(tallies) == len(threads)
tallies.append([len(handled), len(handled) * 2 * 70**3])
print(*map(sum, zip(*tallies)))
