"""count(), and its report."""

from __future__ import annotations

import ctypes
import functools
import os
from typing import TYPE_CHECKING, Any, TypeVar

from . import _library, _visibility
from ._block import Block, Steps, in_turn
from ._library import NO_LIMIT, Wide
from ._scope import HAS_LAYERS, ONE_THREAD, Scope

_Count = TypeVar("_Count", bound="Count")


class Report:
    """What a block did, site by site. Print it, or leave it last in a notebook's cell."""

    def __init__(
        self, start: bytes, end: bytes, limit: int, warnings: list[tuple[str, str]]
    ) -> None:
        self._span = (start, end, Wide.of(limit))
        self._warnings = [text.encode() for warning in warnings for text in warning]

    def _format(self, name: str) -> bytes:
        text = bytearray()
        warnings = (ctypes.c_char_p * (len(self._warnings) + 1))(*self._warnings)
        if not _library.report(*self._span, warnings, name.encode(), text):
            raise MemoryError("There is no memory left for flopspy's report.")
        return bytes(text)

    @functools.cached_property
    def profile(self) -> dict[str, Any]:
        """As it is saved: total_flops, sites, regions, warnings and the rest."""
        import json

        return dict(json.loads(self._format("json")))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the profile, for `flopspy report`."""
        _library.save(path, self._format("json"))

    def __repr__(self) -> str:
        return self._format("text").decode().rstrip("\n")

    def _repr_html_(self) -> str:
        import html

        return f'<pre style="white-space: pre; overflow-x: auto">{html.escape(repr(self))}</pre>'

    def __reduce__(self) -> str:
        raise TypeError("A flopspy report cannot leave its process. Pass its .profile instead.")


class Count(Block[Any]):
    """A block in which the FLOPs of this process and its workers are counted."""

    _limit = NO_LIMIT
    _flags = 0

    def __init__(self, *, layers: bool = False, threads: str = "all") -> None:
        if threads not in ("all", "this"):
            raise ValueError(f'threads must be "all" or "this", not {threads!r}.')
        self._flags |= HAS_LAYERS * bool(layers) | ONE_THREAD * (threads == "this")
        self._scope: Scope | None = None
        self._pool: str | None = None
        self._following: Steps = []

    @property
    def total_flops(self) -> int:
        """So far, or in all once the block has ended."""
        return self._scope.flops if self._scope else 0

    @property
    def total_calls(self) -> int:
        return int(self._scope.read().calls) if self._scope else 0

    def report(self) -> Report:
        """Of the block so far, or of all of it once it has ended."""
        if not self._scope:
            raise RuntimeError("Nothing has been counted yet. Write: with flopspy.count() as c:")
        start, end = bytes(self._scope.start), self._scope.snapshot()
        pool = [("unseen_pool", self._pool)] if self._pool else []
        return Report(start, end, self._limit, pool + self._scope.warnings())

    def _begin(self, undo: Steps) -> Count:
        if self._scope:
            raise RuntimeError("This counter has been used. Make a new one for each block.")
        workers = not self._flags & ONE_THREAD
        self._pool = _visibility.unseen_pool() if workers else None
        if self._flags & HAS_LAYERS:
            from ._layers import follow_modules

            undo.append(in_turn(self._following))
            follow_modules(self._following)
        self._scope = Scope(
            undo, workers=workers, detail=True, limit=self._limit, flags=self._flags
        )
        return self

    def _end(self) -> bool:
        """False in a fork, where the block is still the parent's, and if it is not open."""
        in_turn(self._following)()
        if not self._scope or not self._scope.close():
            return False
        self._scope.warnings()
        return True

    def _finish(self, error: BaseException | None) -> None:
        if self._pool:
            _visibility.warn(self._pool)
        found = self._scope.warnings() if self._scope else ()
        _visibility.warn_of_blind_spots(found, is_empty=not self.total_calls and not error)

    if TYPE_CHECKING:

        def __enter__(self: _Count) -> _Count: ...

    def __repr__(self) -> str:
        return f"<flopspy: {self.total_flops:,} FLOPs in {self.total_calls:,} calls>"

    def _repr_html_(self) -> str | None:
        return self.report()._repr_html_() if self._scope else None


def count(*, layers: bool = False, threads: str = "all") -> Count:
    """Counts a block: `with flopspy.count() as c:`, then `c.total_flops` or `c.report()`.

    `layers` adds a tree of PyTorch's modules to the report. With threads="this", only the work that
    is done by and for the calling thread counts.
    """
    return Count(layers=layers, threads=threads)
