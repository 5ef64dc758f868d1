"""The engine's counters, as the rest of the package reads them."""

from __future__ import annotations

import ctypes
import functools
from typing import Any, NamedTuple

from . import _library
from ._block import Finalized, Steps
from ._library import NO_LIMIT, RoutineTotal, ScopeState, Wide

BACKWARD = 2

# The flags of a scope, as in interpose/process/api/python.c.
WITH_WORKERS, TRACES, HAS_LAYERS, ONE_THREAD, INTERRUPTS = 1, 2, 4, 8, 16


class FLOPBudgetExceeded(Exception):
    """`operation` took the block's count to `current` FLOPs, or on the way there past `budget`."""

    def __init__(self, budget: int, current: int, operation: str = "") -> None:
        self.budget, self.current, self.operation = budget, current, operation
        at = f" at operation: {_library.printable(operation)}" if operation else ""
        super().__init__(f"FLOP budget exceeded: {current:,} FLOPs used (budget: {budget:,}){at}")

    def __reduce__(self) -> tuple[Any, ...]:
        return FLOPBudgetExceeded, (self.budget, self.current, self.operation)


FLOPBudgetExceeded.__module__ = "flopspy"


class Scope(Finalized):
    """Counts this process, and perhaps its workers, until it is closed or dropped.

    close() returns whether it was open, and this process's own. `undo` gets it as a step. With
    `detail`, the scope begins and ends with a snapshot of the counters of each site.
    """

    def __init__(
        self,
        undo: Steps,
        *,
        workers: bool,
        detail: bool = False,
        limit: int = NO_LIMIT,
        flags: int = 0,
    ) -> None:
        self.limit, self.flags = limit, flags
        self.start, self._end, self._state = bytearray(), bytearray(), ScopeState()
        self.close = functools.partial(_library.scope_end, self._state, self.start, self._end)
        self._warnings: list[tuple[str, str]] | None = None
        undo.append(self.close)
        _library.scope_begin(self._state, Wide.of(limit), flags | WITH_WORKERS * workers)
        if not self.is_open:
            raise MemoryError("flopspy has no room left to count in. Free space in /dev/shm.")
        if detail:
            self.start[:] = self.snapshot()

    @property
    def is_open(self) -> bool:
        return bool(self._state.handle)

    def read(self) -> ScopeState:
        _library.scope_read(self._state)
        return self._state

    @property
    def flops(self) -> int:
        return int(self.read().flops)

    @property
    def recomputed_flops(self) -> int:
        """Of those, while checkpoints are followed."""
        return int(self.read().recomputed_flops)

    def overspending(self) -> FLOPBudgetExceeded:
        state = self.read()
        operation = (state.crossing or b"").decode(errors="replace")
        return FLOPBudgetExceeded(self.limit, int(state.flops), operation)

    def warnings(self) -> list[tuple[str, str]]:
        """The code and message of each. Ask as it closes, to leave later ones out."""
        if self._warnings is not None:
            return self._warnings
        found, cursor, code = {}, ctypes.c_uint32(), ctypes.c_char_p()
        while message := _library.warning(self._state, cursor, code):
            found[message.decode(errors="replace")] = (code.value or b"").decode()
        warnings = [(code, message) for message, code in reversed(found.items())]
        self._warnings = None if self.is_open else warnings
        return warnings

    def snapshot(self) -> bytes:
        """Of now, or of the end."""
        taken = self._end or bytearray()
        if not taken:
            _library.snapshot(self._state, self.start, taken)
        return bytes(taken)

    def __reduce__(self) -> str:
        raise TypeError("A flopspy counter cannot be copied or pickled. Pass its total.")


class Routine(NamedTuple):
    name: str
    type: str | None
    is_backward: bool
    is_exact: bool
    layer: int


def _routine_totals(snapshot: bytes, is_start: bool) -> dict[Routine, int]:
    room = (RoutineTotal * (len(snapshot) // ctypes.sizeof(RoutineTotal)))()
    count = _library.routine_totals(snapshot, is_start, room) if snapshot else 0
    totals: dict[Routine, int] = {}
    for each in room[:count]:
        routine = Routine(
            each.name.decode(errors="replace"),
            each.type and each.type.decode(),
            each.direction == BACKWARD,
            not each.accuracy,
            each.layer,
        )
        totals[routine] = totals.get(routine, 0) + int(each.flops)
    return totals


class RoutineMeter:
    """Hands out the FLOPs of each routine in each layer, each of them once."""

    def __init__(self, undo: Steps, *, workers: bool) -> None:
        self.scope = Scope(undo, workers=workers, detail=True)
        self._seen = 0

    def take(self) -> dict[Routine, int]:
        flops = self.scope.flops
        if flops == self._seen:
            return {}
        end = self.scope.snapshot()
        before = _routine_totals(bytes(self.scope.start), is_start=True)
        totals = _routine_totals(end, is_start=False)
        changes = {routine: total - before.get(routine, 0) for routine, total in totals.items()}
        self.scope.start[:], self._seen = end, flops
        return {routine: change for routine, change in changes.items() if change}
