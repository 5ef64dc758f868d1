"""`with` blocks that leave nothing behind, wherever Ctrl-C lands.

KeyboardInterrupt may come between any two instructions, even before the first of `__exit__`, and
Python drops one that comes in a finalizer. So before a block changes anything, it notes a step that
undoes the change. A step is a built-in or native function, which no interrupt can split.
"""

from __future__ import annotations

import functools
import operator
import threading
from typing import TYPE_CHECKING, Any, Callable, Generic, List, TypeVar

Steps = List[Callable[[], object]]
_Entered = TypeVar("_Entered")

_call = operator.methodcaller("__call__")


def in_turn(steps: Steps) -> Callable[[], object]:
    """One step that takes, once, those that the list holds by then."""
    return functools.partial(list, map(_call, steps))


class Finalized:
    """Takes its step `close` when it is dropped, without running any Python code."""

    close: Callable[[], object] = int
    if not TYPE_CHECKING:
        __del__ = property(operator.attrgetter("close"))


class Held(Finalized):
    """Takes the steps that `undo` gets, when it is closed or dropped."""

    def __init__(self) -> None:
        self.undo: Steps = []
        self.close = in_turn(self.undo)


class _Guard(functools.partial, Finalized):  # type: ignore[type-arg]
    """An `__exit__`, which `with` looks up just before `__enter__` and holds to the block's end."""


def _exit(
    steps: Steps, block: Block[Any], kind: object = None, error: Any = None, *_: object
) -> None:
    has_more = block._end()
    steps.clear()
    if has_more:
        block._finish(error)


_latest = threading.local()


class _Exit:
    def __get__(self, block: Block[Any] | None, kind: object) -> Callable[..., None]:
        if block is None:
            return lambda *arguments: _exit([], *arguments)
        steps: Steps = []
        guard = _Guard(_exit, steps, block)
        guard.close = in_turn(steps)
        _latest.guarded = id(block), steps
        return guard


class Block(Generic[_Entered]):
    def _begin(self, undo: Steps) -> _Entered:
        """The steps in `undo` are taken if this or `_end` is cut short, or `_end` never runs."""
        raise NotImplementedError

    def _end(self) -> bool:
        """Returns whether `_finish` is to follow."""
        raise NotImplementedError

    def _finish(self, error: BaseException | None) -> None:
        """Warns or raises, once the block has ended."""

    def __enter__(self) -> _Entered:
        guarded, steps = vars(_latest).pop("guarded", (None, None))
        undo: Steps = steps if guarded == id(self) else []
        try:
            return self._begin(undo)
        except BaseException:
            in_turn(undo)()
            undo.clear()
            raise

    if TYPE_CHECKING:

        def __exit__(self, kind: object, error: object, traceback: object) -> None: ...

    else:
        __exit__ = _Exit()


class Undoing(Block[Steps]):
    """`with Undoing() as undo:` takes the steps that its body adds, however it ends."""

    def _begin(self, undo: Steps) -> Steps:
        self._undo = undo
        return undo

    def _end(self) -> bool:
        in_turn(self._undo)()
        return False
