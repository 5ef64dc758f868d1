"""Raises a budget's exception in its audience, where the program can go on afterwards.

Python's own asynchronous exceptions land anywhere: in the middle of a queue's message, or before
the first line of an `__exit__`. So once a budget is passed, interpose/process/api/trap.c has the
thread traced. _trace() raises right after the thread's own call, or where _landings.py allows.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import weakref
from types import CodeType, FrameType
from typing import Any

from . import _library
from ._audience import Audience, end_quietly
from ._landings import handlers, is_landing, is_own
from ._scope import ONE_THREAD, FLOPBudgetExceeded, Scope

_CLEANING_UP = {"__exit__", "__del__"}
_UNDISTURBED = {*_CLEANING_UP, "__enter__", "__aenter__", "__aexit__", "_find_and_load"}
_STOPPING = (FLOPBudgetExceeded, KeyboardInterrupt, GeneratorExit)
_EXCEPTION, _LINE, _RETURN, _STEP = 1, 2, 3, 7  # as in PyEval_SetTrace()
_RETURNING = -1

_monitoring: Any = getattr(sys, "monitoring", None)

_calls: dict[FrameType, int] = {}  # trap.c adds each frame whose call passed a budget, and where
_openers: dict[weakref.ref[Opener], int] = {}  # oldest first, each with its thread
os.register_at_fork(after_in_child=_calls.clear)
os.register_at_fork(after_in_child=_openers.clear)


def stack(frame: FrameType | None) -> list[FrameType]:
    frames = []
    while frame:
        frames.append(frame)
        frame = frame.f_back
    return frames


class Opener:
    """An open budget, which raises for as long as this is kept."""

    def __init__(self, scope: Scope, frames: list[FrameType]) -> None:
        self.scope, self.raised_at, self.audience = scope, scope.limit, Audience(scope, frames)
        # A whole program may run inside an import, or inside an `except`.
        self.outer = {each for each in frames if each.f_code.co_name in _UNDISTURBED}
        self.handled = sys.exc_info()[1]
        _openers[weakref.ref(self)] = _library.own_thread()
        _prepare(os.getpid())

    def is_inside(self, frames: list[FrameType], functions: set[str]) -> bool:
        return not {each for each in frames if each.f_code.co_name in functions} <= self.outer

    def stops_caller(self, frames: list[FrameType], is_own_thread: bool) -> bool:
        """Whether to raise in code that has just made a call."""
        if not self.scope.is_open or self.scope.flops <= self.scope.limit:
            return False
        if is_own_thread:
            is_meant = self.audience.has_running_task(frames)
        else:
            is_meant = not self.scope.flags & ONE_THREAD and bool(self.audience.running_thread())
        return is_meant and not self.is_inside(frames, _CLEANING_UP)

    def may_interrupt(self, frames: list[FrameType]) -> bool:
        """Whether to raise in the opener's thread, of a call that another has made."""
        error = sys.exc_info()[1]
        is_stopping = isinstance(error, _STOPPING) and error is not self.handled
        # A call that passed a budget runs to its end, with the Python code that it calls back.
        is_in_call = _library.trap_is_in_call() or not _calls.keys().isdisjoint(frames)
        if is_stopping or is_in_call or self.is_inside(frames, _UNDISTURBED):
            return False
        # Between cells a notebook sleeps too, with no code of the user's that could catch it.
        is_users = any(map(is_own, self.audience.openers_frames(frames)))
        return is_users and not self.audience.is_in_grace()


def _due(thread: int | None) -> list[Opener]:
    """Those with a call past their budget since they last raised. None is every thread."""
    openers = [each() for each, own in _openers.copy().items() if thread in (None, own)]
    return [o for o in openers if o and o.scope.is_open and o.scope.flops > o.raised_at]


def _raise_after_call(frame: FrameType) -> None:
    frames, own_thread = stack(frame), _library.own_thread()
    for reference, thread in reversed(_openers.copy().items()):
        opener = reference()
        if opener and opener.stops_caller(frames, thread == own_thread):
            opener.audience.renew_grace()
            if thread != own_thread:
                end_quietly(opener.audience.running_thread())
            elif opener.audience.openers_frames(frames):
                opener.raised_at = opener.scope.flops
            raise opener.scope.overspending()


def _interrupt_if_due(frame: FrameType) -> None:
    for opener in reversed(_due(_library.own_thread())):
        if opener.may_interrupt(stack(frame)):
            opener.raised_at = opener.scope.flops
            raise opener.scope.overspending()


def _stop_tracing_unless_needed() -> None:
    thread = None if _monitoring else _library.own_thread()
    if not _calls and not _due(thread):
        _library.trap_set_tracing(False)
        # Another thread may have turned it on just before.
        if _calls or _due(thread):
            _library.trap_set_tracing(True)


def _after_call(frame: FrameType, event: int) -> None:
    call, handler = _calls.get(frame, _RETURNING), handlers(frame.f_code).get
    if event in (_RETURN, _EXCEPTION) or (
        call != _RETURNING and handler(call) == handler(frame.f_lasti)
    ):
        _calls.pop(frame, None)
        if event != _EXCEPTION:
            _raise_after_call(frame)
    else:
        # `return f(x)` leaves its `with` or `try` at once, and their clean-up must still run.
        _calls[frame] = _RETURNING


def _trace(frame: FrameType, event: int) -> None:
    if event == _LINE and frame not in _calls and not is_landing(frame):
        return  # most are a library's, and the rest of this is slow
    try:
        if frame in _calls:
            _after_call(frame, event)
        elif event in (_LINE, _STEP) and is_landing(frame):
            _interrupt_if_due(frame)
    finally:
        if not _monitoring:
            frame.f_trace_opcodes = frame in _calls
        _stop_tracing_unless_needed()


def _monitor(event: int, code: CodeType, *_: object) -> object:
    frame = sys._getframe(1)
    _trace(frame, event)
    is_wanted = is_landing(frame) or code in [each.f_code for each in _calls.copy()]
    return _monitoring.DISABLE if event == _STEP and not is_wanted else None


def _register_monitor() -> tuple[object, int]:
    """Takes the place of trap.c's trace function, which Python 3.13 lets no other thread set."""
    # The other numbers are by custom a debugger's, coverage's and the like.
    free = [n for n in (4, 3, 5, 2, 1, 0) if _monitoring.get_tool(n) in (None, "flopspy")]
    if not free:
        raise RuntimeError("flop_budget() needs one of sys.monitoring's tool numbers. Free one.")
    with contextlib.suppress(ValueError):
        _monitoring.use_tool_id(free[0], "flopspy")
    kinds = _monitoring.events
    events = {kinds.INSTRUCTION: _STEP, kinds.PY_RETURN: _RETURN, kinds.RAISE: _EXCEPTION}
    for kind, event in events.items():
        _monitoring.register_callback(free[0], kind, functools.partial(_monitor, event))
    return functools.partial(_monitoring.set_events, free[0]), sum(events)


@functools.cache
def _prepare(pid: int) -> None:
    """Once in each process."""
    set_events, events = _register_monitor() if _monitoring else (None, 0)
    if not _library.trap_prepare(_calls, _trace, set_events, events, sys.version_info.minor):
        raise RuntimeError("flop_budget() cannot start its thread. Raise the limit on threads.")


def forget_ended_blocks() -> None:
    for reference in _openers.copy():
        opener = reference()
        if not opener or not opener.scope.is_open:
            _openers.pop(reference, None)
    # A frame that was not traced, as at a debugger's prompt, has not come back to its call.
    if not _openers:
        _calls.clear()
    _stop_tracing_unless_needed()
