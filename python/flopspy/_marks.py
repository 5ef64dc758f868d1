"""What mirrors the C interface."""

from __future__ import annotations

import contextlib
import os

from . import _library


class region(contextlib.ContextDecorator):
    """Names the work of a block or a function in reports. Regions nest."""

    def __init__(self, name: str) -> None:
        self._name = _library.encode_name(name, "A region's name")

    def __enter__(self) -> None:
        _library.region_begin(self._name)

    def __exit__(self, *exception: object) -> None:
        _library.region_end()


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
