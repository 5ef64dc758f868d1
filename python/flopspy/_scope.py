"""The engine's counters, as the rest of the package reads them."""

from __future__ import annotations

import ctypes
from typing import NamedTuple

from . import _library
from ._library import NO_LIMIT, RoutineTotal, ScopeState, Wide

BACKWARD = 2


class Scope:
    """Counts this process, and perhaps its workers, until it is closed or dropped."""

    def __init__(self, *, workers: bool, limit: int = NO_LIMIT, traces: bool = False) -> None:
        self._state = ScopeState()
        self._handle = _library.scope_begin(Wide.of(limit), workers, traces)
        if not self._handle:
            raise MemoryError("flopspy has no room left to count in. Free space in /dev/shm.")

    def read(self) -> ScopeState:
        if self._handle:
            _library.scope_read(self._handle, self._state, False)
        return self._state

    @property
    def flops(self) -> int:
        return int(self.read().flops)

    def close(self) -> None:
        handle, self._handle = self._handle, 0
        if handle:
            _library.scope_read(handle, self._state, True)

    def __del__(self) -> None:
        if _library is not None:
            self.close()

    def __reduce__(self) -> str:
        raise TypeError("A flopspy counter cannot be copied or pickled. Pass its total.")


def take_snapshot(workers: bool) -> bytes:
    size = 4096
    while True:
        room = ctypes.create_string_buffer(size)
        needed = _library.snapshot(workers, room, size)
        if needed <= size:
            return ctypes.string_at(room, needed)
        size = 2 * needed


class Routine(NamedTuple):
    name: str
    type: str | None
    is_backward: bool
    is_exact: bool


def _routine_totals(workers: bool) -> dict[Routine, int]:
    size = 32
    while True:
        room = (RoutineTotal * size)()
        count = _library.routine_totals(workers, room, size)
        if count <= size:
            break
        size *= 4
    totals: dict[Routine, int] = {}
    for each in room[:count]:
        routine = Routine(
            each.name.decode(errors="replace"),
            each.type and each.type.decode(),
            each.direction == BACKWARD,
            not each.accuracy,
        )
        totals[routine] = totals.get(routine, 0) + int(each.flops)
    return totals


class RoutineMeter:
    """Hands out the FLOPs of each routine, each of them once."""

    def __init__(self, *, workers: bool) -> None:
        self._workers = workers
        self._totals = _routine_totals(workers)
        self._seen = 0
        self.scope = Scope(workers=workers)

    def take(self) -> dict[Routine, int]:
        flops = self.scope.flops
        if flops == self._seen:
            return {}
        before, self._totals = self._totals, _routine_totals(self._workers)
        changes = {
            routine: total - before.get(routine, 0) for routine, total in self._totals.items()
        }
        self._seen = flops
        return {routine: change for routine, change in changes.items() if change}

    def close(self) -> dict[Routine, int]:
        """Returns the rest."""
        self.scope.close()
        return self.take()
