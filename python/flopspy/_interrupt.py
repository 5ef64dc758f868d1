"""Raises a budget's exception in the thread that opened it, where the program can go on afterwards.

Python's own asynchronous exceptions land anywhere: in the middle of a queue's message, or before
the first line of an `__exit__`. So once a budget is passed the thread is traced, and the exception
is raised right after its own counted call, or else on a line that _landings.py allows.
"""

from __future__ import annotations

import os
import sys
import weakref
from types import FrameType

from . import _landings, _library, _tracing
from ._marks import COROUTINE
from ._scope import FLOPBudgetExceeded, Scope

_CLEANING_UP = {"__exit__", "__del__"}
_UNDISTURBED = {*_CLEANING_UP, "__enter__", "__aenter__", "__aexit__", "_find_and_load"}
_RETURNING = -1

_openers: dict[weakref.ref[Opener], int] = {}  # oldest first, each with its thread
os.register_at_fork(after_in_child=_openers.clear)


def stack(frame: FrameType | None) -> list[FrameType]:
    frames = []
    while frame:
        frames.append(frame)
        frame = frame.f_back
    return frames


def _greenlet() -> object:
    return getattr(sys.modules.get("greenlet"), "getcurrent", bool)()


class Opener:
    """The thread, greenlet or task that hears of a budget, for as long as this is kept."""

    def __init__(self, scope: Scope, frames: list[FrameType]) -> None:
        self.scope, self.raised_at, self.greenlet = scope, scope.limit, _greenlet()
        self.task = [each for each in frames if each.f_code.co_flags & COROUTINE][:1]
        # A whole program may run inside an import, or inside an `except`.
        self.outer = {each for each in frames if each.f_code.co_name in _UNDISTURBED}
        self.handled = sys.exc_info()[1]
        _openers[weakref.ref(self)] = _library.own_thread()
        _tracer.prepare()

    def may_raise(self, frames: list[FrameType], is_after_call: bool) -> bool:
        names, error = _CLEANING_UP if is_after_call else _UNDISTURBED, sys.exc_info()[1]
        is_stopping = isinstance(error, (FLOPBudgetExceeded, KeyboardInterrupt, GeneratorExit))
        return (
            self.greenlet in (False, _greenlet())
            and set(self.task) <= set(frames)
            and {each for each in frames if each.f_code.co_name in names} <= self.outer
            and (is_after_call or not is_stopping or error is self.handled)
        )


def _due(thread: int | None) -> list[Opener]:
    """Those with a call past their budget since they last raised. None is every thread."""
    openers = [each() for each, own in _openers.copy().items() if thread in (None, own)]
    return [o for o in openers if o and o.scope.is_open and o.scope.flops > o.raised_at]


def _raise_if_due(frame: FrameType, is_after_call: bool) -> None:
    try:
        for opener in reversed(_due(_library.own_thread())):
            if opener.may_raise(stack(frame), is_after_call):
                opener.raised_at = opener.scope.flops
                raise opener.scope.overspending()
    finally:
        _library.trap_forget_call()
        _tracer.stop_unless_needed()


def _at_landing(frame: FrameType) -> None:
    is_concerned = not _openers or _library.own_thread() in _openers.copy().values()
    # A call that passed a budget runs to its end, with the Python code that it calls back.
    if is_concerned and _tracing.calls.keys().isdisjoint(stack(frame)):
        _raise_if_due(frame, is_after_call=False)


def _after_call(frame: FrameType, event: int) -> None:
    call = _tracing.calls.get(frame, frame.f_lasti)
    if event in (_tracing.LINE, _tracing.INSTRUCTION) and (
        call == _RETURNING or not _landings.are_handled_alike(frame.f_code, call, frame.f_lasti)
    ):
        # `return f(x)` leaves its `with` or `try` at once, and their clean-up must still run.
        _tracing.calls[frame] = _RETURNING
        return
    _tracer.forget_call(frame)
    if event != _tracing.EXCEPTION:
        _raise_if_due(frame, is_after_call=True)


_tracer = _tracing.Tracer(_after_call, _at_landing, _due)


def forget_ended_blocks() -> None:
    for reference in _openers.copy():
        opener = reference()
        if not opener or not opener.scope.is_open:
            _openers.pop(reference, None)
    # A frame that was not traced, as at a debugger's prompt, has not come back to its call.
    for frame in _tracing.calls.copy():
        if not _openers:
            _tracer.forget_call(frame)
    _tracer.stop_unless_needed()
