"""flop_budget()."""

from __future__ import annotations

import functools
import math
import sys
from typing import Any, Callable, TypeVar, cast

from . import _landings, _library
from ._block import Steps
from ._count import Count
from ._interrupt import Opener, forget_ended_blocks, stack
from ._library import NO_LIMIT
from ._marks import require_plain_function
from ._scope import INTERRUPTS, FLOPBudgetExceeded, Scope
from ._visibility import doubts_in

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Budget(Count):
    """A counted block that raises FLOPBudgetExceeded once it has passed `budget`."""

    def __init__(
        self,
        budget: float | str,
        display: bool = False,
        *,
        soft: bool = False,
        layers: bool = False,
        threads: str = "all",
    ) -> None:
        super().__init__(layers=layers, threads=threads)
        if not (isinstance(budget, float) and budget == math.inf):
            self._limit = _library.amount_of(budget, "The budget")
        self._display, self._is_soft = display, soft
        self._flags |= 0 if soft or self._limit == NO_LIMIT else INTERRUPTS
        self._another = functools.partial(
            Budget, budget, display, soft=soft, layers=layers, threads=threads
        )
        self._opener: Opener | None = None

    @property
    def budget(self) -> int:
        return self._limit

    @property
    def exceeded(self) -> bool:
        """Whether the block has done more than its budget."""
        return self.total_flops > self._limit

    def _begin(self, undo: Steps) -> Budget:
        super()._begin(undo)
        if not self._flags & INTERRUPTS:
            return self
        frames = stack(sys._getframe(1).f_back)
        _landings.note_opener(frames)
        undo.append(functools.partial(setattr, self, "_opener", None))
        self._opener = Opener(cast(Scope, self._scope), frames)
        return self

    def _end(self) -> bool:
        is_own = super()._end()
        if self._opener:
            self._opener = None
            forget_ended_blocks()
        return is_own

    def _finish(self, error: BaseException | None) -> None:
        if self._display:
            print(self.report())
        if not self._scope or self._is_soft or not self.exceeded:
            super()._finish(error)
        # Another error may be only how a library reports the ones that it swallowed.
        elif isinstance(error, Exception) and not isinstance(error, FLOPBudgetExceeded):
            raise self._scope.overspending() from error
        elif error is None:
            raise self._scope.overspending()

    def __call__(self, function: _Function) -> _Function:
        """As a decorator, it gives each call a budget of its own."""
        require_plain_function(function)
        _landings.note_own(getattr(function, "__module__", None))

        @functools.wraps(function)
        def within_budget(*args: Any, **kwargs: Any) -> Any:
            with self._another():
                return function(*args, **kwargs)

        return cast(_Function, within_budget)


class QuietBudget(Budget):
    """For a caller that judges the result itself: nothing is raised or said at the block's end."""

    def _finish(self, error: BaseException | None) -> None:
        pass

    def doubts(self) -> list[str]:
        pool = [self._pool] if self._pool else []
        return pool + doubts_in(self._scope.warnings() if self._scope else ())


def flop_budget(
    budget: float | str,
    display: bool = False,
    *,
    soft: bool = False,
    layers: bool = False,
    threads: str = "all",
) -> Budget:
    """Counts a block like count(), and stops it with FLOPBudgetExceeded past `budget` FLOPs.

    The call that crosses the budget finishes and is counted. If the exception is swallowed, it
    comes again after each later call, and at the block's end. `display` prints the report there.
    With `soft` nothing is raised: look at the block's `exceeded`, and stop where you choose.
    """
    return Budget(budget, display, soft=soft, layers=layers, threads=threads)
