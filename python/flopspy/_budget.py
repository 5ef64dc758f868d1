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
from ._marks import require_plain_function
from ._scope import FLOPBudgetExceeded, Scope

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Budget(Count):
    """A counted block that raises FLOPBudgetExceeded once it has passed `budget`."""

    def __init__(self, budget: float | str, display: bool = False) -> None:
        super().__init__()
        if not (isinstance(budget, float) and budget == math.inf):
            self._limit = _library.amount_of(budget, "The budget")
        self._given, self._display = budget, display
        self._opener: Opener | None = None

    @property
    def budget(self) -> int:
        return self._limit

    def _begin(self, undo: Steps) -> Budget:
        super()._begin(undo)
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
        if not self._scope or self._scope.flops <= self._limit:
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
            with Budget(self._given, self._display):
                return function(*args, **kwargs)

        return cast(_Function, within_budget)


def flop_budget(budget: float | str, display: bool = False) -> Budget:
    """Counts a block like count(), and stops it with FLOPBudgetExceeded past `budget` FLOPs.

    The call that crosses the budget finishes and is counted. If the exception is swallowed, it
    comes again after each later call, and at the block's end. `display` prints the report there.
    """
    return Budget(budget, display)
