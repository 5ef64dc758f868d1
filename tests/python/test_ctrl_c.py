"""Blocks leave nothing behind, and lose no KeyboardInterrupt, wherever it lands."""

import pytest

from harness import TORCH

# Runs a function once for each of its instructions and of the package's, and interrupts it there.
# The traceback is kept during the check, as a notebook keeps it.
EVERYWHERE = """
import contextlib, itertools, os, sys, warnings, flopspy
warnings.simplefilter("ignore")
home = os.path.dirname(flopspy.__file__)
def spend(): flopspy.add_flops("mine", 10)
def interrupt_everywhere(function, check, stride=1):
    def trace(frame, event, argument):
        nonlocal left
        if frame.f_code is not function.__code__ and not frame.f_code.co_filename.startswith(home):
            return None
        frame.f_trace_opcodes = True
        left -= event == "opcode"
        if left == -1: raise KeyboardInterrupt
        return trace
    function()
    sys._getframe().f_trace_opcodes = True  # Python 3.12 looks at this in settrace()
    for place in itertools.count(0, stride):
        left, caught = place, None
        sys.settrace(trace)
        try: function()
        except KeyboardInterrupt as error: caught = error
        sys.settrace(None)
        if left >= 0: break
        assert caught, f"lost at {place}"
        check()
    assert place > 50
"""


def test_count_budget_and_region(shop, python):
    source = """
blocks = []
def counting():
    blocks.append(flopspy.count())
    with blocks[-1]: spend()
def budgeting():
    blocks.append(flopspy.flop_budget(15))
    with blocks[-1]: spend()
def stopping():
    with contextlib.suppress(flopspy.FLOPBudgetExceeded):
        blocks.append(flopspy.flop_budget(5))
        with blocks[-1]: spend()
def naming():
    with flopspy.region("inner"): spend()
decorated = flopspy.flop_budget(15)(flopspy.region("inner")(spend))
def decorating(): decorated()
def check():
    totals = [block.total_flops for block in blocks]
    with flopspy.count() as later: spend(); spend()
    assert [block.total_flops for block in blocks] == totals and not flopspy.budget_exceeded()
    if any(totals): assert blocks[-1].report().profile["total_flops"] == totals[-1]
    blocks.clear()
with flopspy.count() as everything, flopspy.region("outer"):
    for function in (counting, budgeting, stopping, naming, decorating):
        interrupt_everywhere(function, check)
    with flopspy.count() as last: spend()
regions = [each["name"] for each in everything.report().profile["regions"]]
assert regions == ["outer", "inner"], regions
assert [(each["name"], each["flops"]) for each in last.report().profile["regions"]] == [("outer", 10)]
"""
    assert shop.python(EVERYWHERE + source, python=python).stderr == ""


def test_signals_while_a_budget_stops_are_all_heard(shop, python):
    """Trace functions are not traced, so only a real signal can interrupt those."""
    source = """
import random, signal, time
signal.signal(signal.SIGALRM, signal.default_int_handler)
random.seed(0)
def stopping():
    with flopspy.flop_budget(15), flopspy.region("r"):
        while True: spend()
def stop():
    try: stopping()
    except flopspy.FLOPBudgetExceeded as error: assert error.current == 20
def until_interrupted():
    signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 2e-3))
    while signal.getitimer(signal.ITIMER_REAL)[0]: stop()
    for _ in range(10_000): time.sleep(0.001)
    sys.exit("an interrupt was lost")
stop()
for _ in range(300):
    try: until_interrupted()
    except KeyboardInterrupt:
        spend(); spend()
        assert not flopspy.budget_exceeded()
    stop()
"""
    assert shop.python(EVERYWHERE + source, python=python).stderr == ""


def test_looking_at_a_blocks_exit_does_not_end_it(script):
    script("""
        import inspect
        name, tracker = flopspy.region("r"), flopspy.Tracker().start("model")
        inspect.ismethod(tracker.__exit__)
        with tracker, flopspy.count() as c, name:
            for block in (tracker, c, name): assert callable(block.__exit__)
            g()
        assert tracker.report().overall_flop == c.report().profile["regions"][0]["flops"] == G
    """)


@pytest.mark.heavy
@pytest.mark.parametrize("stride", [29, pytest.param(1, marks=pytest.mark.soak)])
def test_measuring_classes(shop, stride):
    source = f"""
import torch, torch.nn as nn
from torch.nn.modules.module import _global_forward_hooks
model, x = nn.Linear(30, 20), torch.ones(10, 30)
optimizer, loss = torch.optim.SGD(model.parameters()), nn.MSELoss()
measure = flopspy.FlopMeasure(warmup_step=0, display=False)
def measuring():
    with measure: spend()
def check_measure():
    before = measure.get_total_flops()
    spend()
    with measure: model(x)
    assert measure.get_total_flops() == before + 12_000
interrupt_everywhere(measuring, check_measure)
del measure
assert not _global_forward_hooks

tracker = flopspy.Tracker()
def tracking():
    with tracker: tracker.start(model, optimizer, loss)
def check_tracker():
    with tracker.start(model, optimizer, loss): loss(model(x), torch.ones(10, 20))
    report = tracker.report()
    assert (report.model_forward_flop, report.loss_forward_flop) == (12_000, 3 * 200)
interrupt_everywhere(tracking, check_tracker, {stride})
"""
    assert shop.python(EVERYWHERE + source, python=TORCH).stderr == ""
