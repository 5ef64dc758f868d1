"""Rates over a rolling window, with Lightning's keys."""

from __future__ import annotations

import collections
import math
from typing import NamedTuple

from ._scope import Scope
from ._visibility import warn, warn_of_blind_spots

RECOMPUTATION = (
    "Measured FLOPs include activations that checkpointing computes again. With it, device/mfu is "
    "the hardware's utilisation, which is higher than the model's."
)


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
        self._measured = 0
        if measure:
            warn(RECOMPUTATION)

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
    ) -> None:
        """Takes one device's totals so far, and its FLOPs since the last update."""
        new = _Update(time, batches, samples, lengths)
        self._check(new)
        if flops is not None and not flops >= 0:
            raise ValueError(f"flops must be zero or more, not {flops!r}.")
        if self._scope:
            before, self._measured = self._measured, self._scope.flops
            flops = self._measured - before if flops is None else flops
        self._updates.append(new)
        if flops is not None:
            self._flops.append(flops * self.world_size)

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
                metrics[f"device{self.separator}mfu"] = (
                    rate / self.world_size / self.available_flops
                )
            if self._scope:
                warn_of_blind_spots(self._scope.warnings(), is_empty=not rate)
        return metrics

    def reset(self) -> None:
        self._updates.clear()
        self._flops.clear()
        self._measured = self._scope.flops if self._scope else 0
