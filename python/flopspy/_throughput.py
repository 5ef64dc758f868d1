"""Rates over a rolling window, with Lightning's keys."""

from __future__ import annotations

import collections
import math
from typing import NamedTuple

from ._block import Held
from ._layers import follow_checkpoints
from ._scope import Scope
from ._visibility import warn_of_blind_spots


class _Update(NamedTuple):
    time: float
    batches: int
    samples: int
    lengths: int | None


class Throughput:
    """Samples, FLOPs and utilisation a second, once `window_size` updates have come.

    With `measure`, an update's FLOPs are those that this process has done since the one before.
    """

    def __init__(
        self,
        available_flops: float | None = None,
        world_size: int = 1,
        window_size: int = 100,
        separator: str = "/",
        *,
        measure: bool = False,
    ) -> None:
        if world_size < 1:
            raise ValueError(f"world_size must be at least 1, not {world_size!r}.")
        if window_size < 2:
            raise ValueError(f"A rate needs a window_size of at least 2, not {window_size!r}.")
        if available_flops is not None and not available_flops >= 0:
            raise ValueError(f"available_flops must be a peak or None, not {available_flops!r}.")
        self.available_flops = available_flops
        self.world_size = world_size
        self.separator = separator
        self._updates: collections.deque[_Update] = collections.deque(maxlen=window_size)
        self._flops: collections.deque[float] = collections.deque(maxlen=window_size)
        self._scope = Scope([], workers=False) if measure else None
        self._recomputed: collections.deque[float | None] = collections.deque(maxlen=window_size)
        self._measured = 0, 0
        if measure:
            self._following = Held()
            follow_checkpoints(self._following.undo)

    def _measure(self) -> tuple[int, int]:
        """The FLOPs since the last time, and those of them that were recomputed."""
        before = self._measured
        self._measured = (
            (self._scope.flops, self._scope.recomputed_flops) if self._scope else before
        )
        return self._measured[0] - before[0], self._measured[1] - before[1]

    def _check(self, new: _Update) -> None:
        last = self._updates[-1] if self._updates else None
        if new.samples < new.batches:
            raise ValueError(
                f"Expected samples ({new.samples}) to be greater or equal than batches "
                f"({new.batches}). Pass the totals so far."
            )
        if new.lengths is not None and new.lengths < new.samples:
            raise ValueError(
                f"Expected lengths ({new.lengths}) to be greater or equal than samples "
                f"({new.samples}). Pass the totals so far."
            )
        if last and (last.lengths is None) != (new.lengths is None):
            raise RuntimeError("Pass lengths in every update, or in none.")
        for name, before, now in zip(new._fields, last or (-math.inf,) * len(new), new):
            if now is not None and before is not None and not now > before:
                raise ValueError(
                    f"Expected the value to increase: {name} was {before} and is now {now}. "
                    "Pass the total so far, or call reset() first."
                )

    def update(
        self,
        *,
        time: float,
        batches: int,
        samples: int,
        lengths: int | None = None,
        flops: float | None = None,
        recomputed_flops: float | None = None,
    ) -> None:
        """Takes one device's totals so far, and its FLOPs since the last update.

        `recomputed_flops` is the part of those that checkpointing has done again.
        """
        new = _Update(time, batches, samples, lengths)
        self._check(new)
        if flops is not None and not flops >= 0:
            raise ValueError(f"flops must be zero or more, not {flops!r}.")
        if recomputed_flops is not None and not 0 <= recomputed_flops <= (flops or 0):
            raise ValueError(f"recomputed_flops must be a part of flops, not {recomputed_flops!r}.")
        measured = self._measure()
        if self._scope and flops is None:
            flops, recomputed_flops = measured
        self._updates.append(new)
        if flops is not None:
            self._flops.append(flops * self.world_size)
            self._recomputed.append(recomputed_flops)

    def compute(self) -> dict[str, float]:
        if not self._updates:
            raise RuntimeError("There is nothing to compute yet. Call update() first.")
        first, last = self._updates[0], self._updates[-1]
        metrics = {name: value for name, value in last._asdict().items() if value is not None}
        if len(self._updates) != self._updates.maxlen:
            return metrics

        def put(name: str, on_device: float, in_all: float) -> None:
            metrics[f"device{self.separator}{name}_per_sec"] = on_device
            if self.world_size > 1:
                metrics[f"{name}_per_sec"] = in_all

        seconds = last.time - first.time
        for name, before, now in zip(("batches", "samples", "items"), first[1:], last[1:]):
            if before is not None and now is not None:
                put(name, (now - before) / seconds, (now - before) / seconds * self.world_size)
        if len(self._flops) == self._flops.maxlen:
            # The first update's FLOPs were done before the window began.
            rate = (sum(self._flops) - self._flops[0]) / seconds
            put("flops", rate / self.world_size, rate)
            if self.available_flops:
                again = sum(each or 0 for each in list(self._recomputed)[1:]) / seconds
                on_device, name = rate / self.world_size, f"device{self.separator}"
                metrics[f"{name}mfu"] = (on_device - again) / self.available_flops
                if self._recomputed[-1] is not None:
                    metrics[f"{name}hfu"] = on_device / self.available_flops
            if self._scope:
                warn_of_blind_spots(self._scope.warnings(), is_empty=not rate)
        return metrics

    def reset(self) -> None:
        self._updates.clear()
        self._flops.clear()
        self._recomputed.clear()
        self._measure()
