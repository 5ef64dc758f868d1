"""What mirrors the C interface."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from typing import Any, Callable, TypeVar

from . import _library
from ._block import Block, Steps
from ._visibility import warn

_Function = TypeVar("_Function", bound=Callable[..., Any])

# The flags of a code object, which would cost an import of inspect.
COROUTINE = 0x80
_SUSPENDS = 0x20 | COROUTINE | 0x200


def require_plain_function(function: object) -> None:
    if getattr(getattr(function, "__code__", None), "co_flags", 0) & _SUSPENDS:
        raise TypeError(
            "A generator or an async function returns before it works, so a decorator would "
            "cover nothing. Use a `with` block inside it."
        )


class _Open(threading.local):
    def __init__(self) -> None:
        self.regions: dict[int, region] = {}  # by depth


_open = _Open()


class region(Block[None], contextlib.ContextDecorator):
    """Names the work of a block or a function in reports. Regions nest."""

    def __init__(self, name: str) -> None:
        self._name = _library.encode_name(name, "A region's name")

    def __call__(self, function: _Function) -> _Function:
        require_plain_function(function)
        return super().__call__(function)

    def _begin(self, undo: Steps) -> None:
        depth = _library.region_depth() + 1
        _open.regions[depth] = self
        undo.append(functools.partial(_library.region_end, depth))
        _library.region_begin(self._name)

    def _end(self) -> bool:
        depth = _library.region_depth()
        _library.region_end(depth)
        return _open.regions.pop(depth, self) is not self

    def _finish(self, error: BaseException | None) -> None:
        warn(
            "Regions overlapped, so some FLOPs are under the wrong name. A region belongs to "
            "its thread: end it before a `yield` or an `await`."
        )


# A pool outlives the regions that it is forked in. Its workers follow their parent's instead.
os.register_at_fork(after_in_child=_library.regions_forget)


def add_flops(name: str, n: float | str) -> None:
    """Counts one call of a kernel that flopspy cannot see. It spends every open budget."""
    flops = _library.amount_of(n, "The count")
    _library.add_flops(_library.encode_name(name, "A kernel's name"), _library.Wide.of(flops))


def write_profile(path: str | os.PathLike[str]) -> None:
    """Saves what this process and its workers have done so far, for `flopspy report`."""
    _library.raise_if_failed(_library.write_profile(_library.encode_path(path)), path)


def budget_exceeded() -> bool:
    """Whether FLOP_BUDGET, or an open flop_budget() that covers this process, has been passed."""
    return bool(_library.budget_exceeded())
