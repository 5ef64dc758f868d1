"""Hears of what a thread does once interpose/process/api/trap.c has turned tracing on, on every Python.

From 3.12 that is sys.monitoring, which serves all threads at once. Before, it is a trace function
of that thread's. Neither takes a debugger's or coverage's events away.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from types import CodeType, FrameType
from typing import Any, Callable

from . import _library
from ._landings import is_landing

EXCEPTION, LINE, RETURN, INSTRUCTION = 1, 2, 3, 7  # as in PyEval_SetTrace()

# The frames whose latest call passed a budget, with its offset. trap.c adds them.
calls: dict[FrameType, int] = {}
os.register_at_fork(after_in_child=calls.clear)

_monitoring: Any = getattr(sys, "monitoring", None)


class Tracer:
    """`after_call` gets each event of a frame in `calls`, and `at_landing` the other frames where
    is_landing() holds. `is_needed` is asked of a thread, or with None of all."""

    def __init__(
        self,
        after_call: Callable[[FrameType, int], None],
        at_landing: Callable[[FrameType], None],
        is_needed: Callable[[int | None], object],
    ) -> None:
        self._after_call, self._at_landing, self._is_needed = after_call, at_landing, is_needed
        self._tool = self._pid = self._stepping = 0

    def prepare(self) -> None:
        if self._pid == os.getpid():
            return
        switches = self._register() if _monitoring else (None, None)
        if not _library.trap_prepare(calls.__setitem__, self._trace, *switches, self._stepping):
            raise RuntimeError("flop_budget() cannot start its thread. Raise the limit on threads.")
        self._pid = os.getpid()

    def _register(self) -> tuple[object, object]:
        # The other numbers are by custom a debugger's, coverage's and the like.
        free = [n for n in (4, 3, 5, 2, 1, 0) if _monitoring.get_tool(n) in (None, "flopspy")]
        if not free:
            raise RuntimeError(
                "flop_budget() needs one of sys.monitoring's tool numbers. Free one."
            )
        tool = free[0]
        with contextlib.suppress(ValueError):
            _monitoring.use_tool_id(tool, "flopspy")
        events, register = _monitoring.events, _monitoring.register_callback
        register(tool, events.LINE, self._on_line)
        register(tool, events.JUMP, self._on_jump)
        register(tool, events.RAISE, functools.partial(self._on_step, EXCEPTION))
        register(tool, events.PY_RETURN, functools.partial(self._on_step, RETURN))
        register(tool, events.INSTRUCTION, functools.partial(self._on_step, INSTRUCTION))
        self._tool, self._stepping = tool, events.INSTRUCTION | events.PY_RETURN
        return (
            functools.partial(
                _monitoring.set_events, tool, events.LINE | events.JUMP | events.RAISE
            ),
            functools.partial(_monitoring.set_local_events, tool),
        )

    def _trace(self, frame: FrameType, event: int) -> None:
        if frame in calls:
            _library.trap_forget_call()
            self._after_call(frame, event)
        elif event in (LINE, INSTRUCTION) and is_landing(frame, frame.f_lasti):
            self._at_landing(frame)

    def _on_line(self, code: CodeType, line: int) -> object:
        frame = sys._getframe(1)
        if not is_landing(frame, frame.f_lasti):
            return _monitoring.DISABLE
        self._trace(frame, LINE)
        return None

    def _on_jump(self, code: CodeType, source: int, target: int) -> object:
        """For a loop on one line. Python 3.12 takes an exception from here past its handler."""
        if not is_landing(sys._getframe(1), source):
            return _monitoring.DISABLE
        if self._is_needed(_library.own_thread()):
            _monitoring.set_local_events(self._tool, code, self._stepping)
        return None

    def _on_step(self, event: int, code: CodeType, *_: object) -> None:
        if event == INSTRUCTION and not calls:
            _monitoring.set_local_events(self._tool, code, 0)
        self._trace(sys._getframe(1), event)

    def forget_call(self, frame: FrameType) -> None:
        _library.trap_forget_call()
        if not _monitoring:
            frame.f_trace_opcodes = False
        calls.pop(frame, None)
        if _monitoring and not calls:
            _monitoring.set_local_events(self._tool, frame.f_code, 0)

    def stop_unless_needed(self) -> None:
        thread = None if _monitoring else _library.own_thread()
        if calls or self._is_needed(thread):
            return
        if _monitoring:
            _monitoring.set_events(self._tool, 0)
        else:
            _library.trap_stop_tracing()
        # Another thread may have turned it on just before.
        if calls or self._is_needed(thread):
            _library.trap_set()
