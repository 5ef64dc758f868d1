"""flop_budget(), and who is told when one is passed."""

from __future__ import annotations

import functools
import math
import os
import sys
import threading
import time
import weakref
from types import FrameType
from typing import Any, Callable, TypeVar, cast

from . import _library
from ._count import Count
from ._interrupt import Interrupter, frames_from
from ._marks import COROUTINE, require_plain_function

_Function = TypeVar("_Function", bound=Callable[..., Any])

_RETRY_SECONDS = 0.005


class FLOPBudgetExceeded(Exception):
    """`operation` took the block's count to `current` FLOPs, or on the way there past `budget`."""

    def __init__(self, budget: int, current: int, operation: str = "") -> None:
        self.budget, self.current, self.operation = budget, current, operation
        at = f" at operation: {operation}" if operation else ""
        super().__init__(f"FLOP budget exceeded: {current:,} FLOPs used (budget: {budget:,}){at}")

    def __reduce__(self) -> tuple[Any, ...]:
        return FLOPBudgetExceeded, (self.budget, self.current, self.operation)


FLOPBudgetExceeded.__module__ = "flopspy"


class _Opener:
    """A thread, with the budgets that it has open."""

    def __init__(self) -> None:
        # Weak, so that a block that is dropped without its end stops raising.
        self.budgets: list[weakref.ref[Budget]] = []
        self.interrupter = Interrupter(FLOPBudgetExceeded, self.overspending)
        calls = self.interrupter.own_calls()
        next(calls)
        self.hook = _library.Hook(calls.__next__)

    def overspending(self, frame: FrameType) -> tuple[int, int, str] | None:
        for reference in reversed(self.budgets):
            budget = reference()
            # While its task waits, the thread runs the event loop and other tasks.
            if budget and (not budget._task or budget._task in frames_from(frame)):
                overspending = budget._overspending()
                if overspending:
                    return overspending
        return None


_openers: dict[int, _Opener] = {}
_watching = threading.Lock()


def _watch() -> None:
    """Hears of the calls that other threads and workers make past a budget."""
    heard, is_due = 0, False
    while True:
        alarms = _library.await_alarm(heard, not is_due)
        is_new, heard = alarms != heard, alarms
        openers = list(_openers.values())
        is_due = sum(each.interrupter.raise_from_outside(is_new) for each in openers) > 0
        time.sleep(_RETRY_SECONDS)


def _forget_parent() -> None:
    global _watching
    _openers.clear()
    _watching = threading.Lock()


os.register_at_fork(after_in_child=_forget_parent)


class Budget(Count):
    """A counted block that raises FLOPBudgetExceeded once it has passed `budget`."""

    def __init__(self, budget: float | str, display: bool = False) -> None:
        super().__init__()
        if not (isinstance(budget, float) and budget == math.inf):
            self._limit = _library.amount_of(budget, "The budget")
        self._given, self._display = budget, display
        self._task: FrameType | None = None
        self._opener: _Opener | None = None

    @property
    def budget(self) -> int:
        return self._limit

    def _overspending(self) -> tuple[int, int, str] | None:
        state = self._scope.read() if self._scope else None
        if not state or int(state.flops) <= self._limit:
            return None
        return self._limit, int(state.flops), (state.crossing or b"").decode(errors="replace")

    def __enter__(self) -> Budget:
        if _watching.acquire(blocking=False):
            threading.Thread(target=_watch, name="flopspy-budget", daemon=True).start()
        super().__enter__()
        frames = frames_from(sys._getframe())
        self._task = next((each for each in frames if each.f_code.co_flags & COROUTINE), None)
        self._thread = threading.get_ident()
        self._opener = _openers[self._thread] = _openers.get(self._thread) or _Opener()
        self._opener.budgets.append(weakref.ref(self))
        _library.set_opener_hook(self._opener.hook)
        return self

    def _close(self) -> bool:
        is_own = super()._close()
        opener, self._opener, self._task = self._opener, None, None
        if opener:
            opener.budgets = [each for each in opener.budgets if each() not in (self, None)]
            opener.interrupter.cancel()
            if not opener.budgets:
                _openers.pop(self._thread, None)
        return is_own

    def _finish(self, error: BaseException | None) -> None:
        if self._display:
            print(self.report())
        overspending = self._overspending()
        if not overspending:
            super()._finish(error)
        # Another error may be only how a library reports the ones that it swallowed.
        elif isinstance(error, Exception) and not isinstance(error, FLOPBudgetExceeded):
            raise FLOPBudgetExceeded(*overspending) from error
        elif error is None:
            raise FLOPBudgetExceeded(*overspending)

    def __call__(self, function: _Function) -> _Function:
        """As a decorator, it gives each call a budget of its own."""
        require_plain_function(function)

        @functools.wraps(function)
        def within_budget(*args: Any, **kwargs: Any) -> Any:
            with Budget(self._given, self._display):
                return function(*args, **kwargs)

        return cast(_Function, within_budget)


def flop_budget(budget: float | str, display: bool = False) -> Budget:
    """Counts a block like count(), and stops it with FLOPBudgetExceeded past `budget` FLOPs.

    The call that crosses the budget finishes and is counted. If the exception is swallowed, it
    comes again after each later call, and at the block's end. `display` prints the report there.
    """
    return Budget(budget, display)
