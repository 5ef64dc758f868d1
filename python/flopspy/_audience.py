"""Who hears of a passed budget: its opener, and the threads and tasks started inside its block."""

from __future__ import annotations

import contextvars
import sys
import threading
import time
import weakref
from types import FrameType
from typing import Any

from ._marks import COROUTINE
from ._scope import FLOPBudgetExceeded, Scope

# A thread that computes on is stopped only while the block is open. So the opener goes on for this
# many seconds, in which it can begin to wait for the next of them.
_GRACE = 0.05

# A task starts with a copy of its maker's context, and so with the blocks that were open there.
_blocks: contextvars.ContextVar[tuple[weakref.ref[Scope], ...]]
_blocks = contextvars.ContextVar("flopspy_blocks", default=())


def _greenlet() -> object:
    return getattr(sys.modules.get("greenlet"), "getcurrent", bool)()


def _task() -> Any:
    asyncio = sys.modules.get("asyncio")
    return asyncio.current_task() if asyncio and asyncio._get_running_loop() else None


def _threads() -> set[threading.Thread]:
    """Those that `threading` only met, such as autograd's, have no code of the user's to stop."""
    return {each for each in threading.enumerate() if type(each).__name__ != "_DummyThread"}


def _coroutines_in(frames: list[FrameType]) -> list[FrameType]:
    return [each for each in frames if each.f_code.co_flags & COROUTINE]


def end_quietly(thread: Any) -> None:
    """The opener gets the same exception, so a traceback from each thread would only bury it."""
    report = thread._invoke_excepthook

    def report_others(thread: threading.Thread) -> None:
        if not isinstance(sys.exc_info()[1], FLOPBudgetExceeded):
            report(thread)

    if report.__name__ != report_others.__name__:
        thread._invoke_excepthook = report_others


class Audience:
    def __init__(self, scope: Scope, frames: list[FrameType]) -> None:
        self._scope, self._greenlet, self._task = weakref.ref(scope), _greenlet(), _task()
        self._coroutines = _coroutines_in(frames)
        self._older_tasks = weakref.WeakSet(
            sys.modules["asyncio"].all_tasks() if self._task else ()
        )
        self._older_threads = weakref.WeakSet(_threads())
        self._grace_ends: float | None = None
        still_open = [each for each in _blocks.get() if getattr(each(), "is_open", False)]
        _blocks.set((*still_open, self._scope))

    def _is_in_context(self) -> bool:
        return any(each is self._scope for each in _blocks.get())

    def has_running_task(self, frames: list[FrameType]) -> bool:
        """Asked in the opener's thread, of code that has made a call past the budget."""
        if self._greenlet not in (False, _greenlet()):
            return False
        if self._is_in_context() or not (self._coroutines or _coroutines_in(frames)):
            return True
        # A notebook may run each cell as a task of its own.
        return bool(self._task and self._task.done() and _task() not in self._older_tasks)

    def openers_frames(self, frames: list[FrameType]) -> list[FrameType]:
        """Those in which the opener may hear of others' calls. None lie outside its coroutines."""
        if not self.has_running_task(frames):
            return []
        if not self._coroutines:
            return frames
        running = _coroutines_in(frames)
        is_own = self._coroutines[-1] in running or (not self._task or self._task.done())
        return frames[: frames.index(running[-1]) + 1] if running and is_own else []

    def running_thread(self) -> threading.Thread | None:
        """Asked in any other thread. threading.current_thread() would make one up."""
        younger = _threads().difference(self._older_threads)
        return next((each for each in younger if each.ident == threading.get_ident()), None)

    def renew_grace(self) -> None:
        self._grace_ends = None

    def is_in_grace(self) -> bool:
        if _threads().issubset(self._older_threads):
            return False
        self._grace_ends = self._grace_ends or time.monotonic() + _GRACE
        return time.monotonic() < self._grace_ends
