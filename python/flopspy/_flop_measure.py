"""One training step's FLOPs, after a warm-up, by module."""

from __future__ import annotations

import collections
import functools
import os
import sys
import time
from typing import Any

from . import _library
from ._block import Block, Held, Steps
from ._devices import synchronize
from ._layers import follow_modules, modules_at, running_layer
from ._scope import Routine, RoutineMeter
from ._visibility import warn, warn_of_blind_spots

GLOBAL = "Global"
_SUFFIXES = ("", "K", "M", "B", "T")


def _operator_of(routine: Routine) -> Any:
    """PyTorch's own name, if the routine is one of its operators."""
    torch = sys.modules.get("torch")
    if torch and routine.type and routine.name in ("mm", "addmm", "bmm", "baddbmm"):
        return getattr(torch.ops.aten, routine.name)
    if torch and routine.type and routine.name.startswith("conv"):
        aten = torch.ops.aten
        return aten.convolution_backward if routine.is_backward else aten.convolution
    return routine.name


def _own_rank() -> int:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return int(distributed.get_rank())
    rank = os.environ.get("RANK", "")
    return int(rank) if rank.isdigit() else 0


class _Names:
    """As FlopCounterMode names modules. The models that were given have first choice."""

    def __init__(self, roots: Any) -> None:
        self._given: dict[Any, str] = {}
        self._others: dict[str, str] = {}
        self._models: collections.Counter[str] = collections.Counter()
        for root in roots:
            for name, each in root.named_modules(prefix=self._title(type(root).__name__)):
                self._given.setdefault(each, name)

    def _title(self, kind: str) -> str:
        self._models[kind] += 1
        return f"{kind}#{self._models[kind]}" if self._models[kind] > 1 else kind

    def of(self, place: Any) -> str:
        layer = place.layer
        if layer.module() in self._given:
            return self._given[layer.module()]
        root = (*layer.holders, layer)[0]
        if root.name not in self._others:
            self._others[root.name] = self._title(root.key[1])
        title = self._others[root.name]
        return title if layer is root else f"{title}.{layer.name.removeprefix(root.name + '.')}"


class FlopMeasure(Block["FlopMeasure"]):
    """Skips `warmup_step` calls of step(), and measures from there to the next one.

        with flopspy.FlopMeasure(model) as measure:
            for batch in loader:
                train(batch)
                measure.step()

    The block may also be entered once for each step. It counts this process, never other ranks.
    """

    def __init__(
        self,
        mods: Any = None,
        depth: int | None = 2,
        display: bool = True,
        custom_mapping: dict[Any, Any] | None = None,
        rank: int | None = None,
        warmup_step: int = 3,
    ) -> None:
        if warmup_step < 0 or warmup_step != int(warmup_step):
            raise ValueError(f"warmup_step must be a whole number from 0 up, not {warmup_step!r}.")
        self.depth, self.display, self.rank, self.warmup_step = depth, display, rank, warmup_step
        roots = [] if mods is None else mods if isinstance(mods, (list, tuple)) else [mods]
        self._names = _Names(roots)
        self._counts: dict[str, collections.Counter[Any]] = {}
        self._meter: RoutineMeter | None = None
        self._catalogue: Any = None
        self._hooks = Held()
        self._undo: Steps = []
        self._pricer: Any = None
        self._seconds = self._started = 0.0
        self._is_inside: bool | None = None  # None if it is used without a block
        self._steps_left_at_entry: int | None = None
        self._has_spoken = False
        self._warnings: dict[tuple[str, str], None] = {}
        if custom_mapping:
            from ._custom_prices import CustomPricer

            self._pricer = CustomPricer(custom_mapping, self._replace)

    def _charge(self, operator: Any, layer: int, flops: int) -> None:
        for name in (GLOBAL, *map(self._names.of, modules_at(self._catalogue, layer))):
            self._counts.setdefault(name, collections.Counter())[operator] += flops

    def _settle(self) -> None:
        for routine, flops in (self._meter.take() if self._meter else {}).items():
            self._charge(_operator_of(routine), routine.layer, flops)

    def _replace(self, operator: Any, flops: Any) -> None:
        if flops is None:
            self._settle()
        elif self._meter and self._meter.scope.is_open:
            self._meter.take()
            amount = _library.amount_of(flops, f"The formula of {operator}")
            self._charge(operator, running_layer(), amount)

    def _follow_modules(self) -> None:
        """From the warm-up on, so that torch.compile does not compile again for the hooks."""
        if not self._catalogue and not self.is_done():
            hooks = Held()
            self._hooks, self._catalogue = hooks, follow_modules(hooks.undo)

    def _start_if_due(self) -> None:
        self._follow_modules()
        if self._meter and not self._meter.scope.is_open:  # Ctrl-C cut its block short
            self._stop()
        if self.warmup_step != 0 or self._meter or self._is_inside is False:
            return
        synchronize()
        self._meter = RoutineMeter(self._undo, workers=False)
        if self._pricer:
            self._pricer.__enter__()
        self._started = time.perf_counter()

    def _stop(self) -> None:
        if not self._meter:
            return
        synchronize()
        ended = time.perf_counter()
        if self._meter.scope.close():
            self._seconds += ended - self._started
            self._warnings.update(dict.fromkeys(self._meter.scope.warnings()))
        if self._pricer:
            self._pricer.stop()
        self._settle()
        self._meter = None

    def _speak(self) -> None:
        if self._has_spoken:
            return
        self._has_spoken = True
        warn_of_blind_spots(self._warnings, is_empty=not self._counts)
        if self._counts and self.display and (_own_rank() if self.rank is None else self.rank) == 0:
            rate = self.get_flops_per_sec() / 1e12
            print(
                f"The measured step did {self.get_total_flops():,} FLOPs in {self._seconds:.4g} s: "
                f"{rate:.4g} TFLOP/s\n{self.get_table(self.depth)}"
            )

    def _begin(self, undo: Steps) -> FlopMeasure:
        if self._is_inside:
            raise RuntimeError("This FlopMeasure is already in use. Make another to nest them.")
        undo.append(functools.partial(setattr, self, "_is_inside", False))
        self._undo, self._is_inside = undo, True
        self._steps_left_at_entry = self.warmup_step
        self._start_if_due()
        return self

    def _end(self) -> bool:
        self._is_inside = False
        self._stop()
        return not self.is_done()

    def _finish(self, error: BaseException | None) -> None:
        if error:
            return
        # A block that begins when the warm-up is over is itself the step.
        if self._steps_left_at_entry == 0:
            self._speak()
        elif (self._steps_left_at_entry or 0) - self.warmup_step > 1:
            self._warn_of_missing_steps()

    def _warn_of_missing_steps(self) -> None:
        warn(
            f"No step has been measured: step() must be called {self.warmup_step + 1} more times. "
            "Run more steps, or lower warmup_step."
        )

    def step(self) -> None:
        """Call it at the end of every step."""
        if self.is_done():
            return
        self.warmup_step -= 1
        self._start_if_due()
        if self.is_done():
            self._stop()
            self._hooks.close()
            self._speak()

    def is_done(self) -> bool:
        return self.warmup_step < 0

    def get_flop_counts(self) -> dict[str, dict[Any, int]]:
        """For "Global" and each module, the FLOPs of each operator."""
        self._settle()
        if not self.is_done() and not self._has_spoken and self._steps_left_at_entry != 0:
            self._warn_of_missing_steps()
        return {name: dict(counts) for name, counts in self._counts.items()}

    def get_total_flops(self) -> int:
        return sum(self.get_flop_counts().get(GLOBAL, {}).values())

    def get_flops_per_sec(self) -> float:
        is_running = self._meter and self._meter.scope.is_open
        seconds = self._seconds + (time.perf_counter() - self._started if is_running else 0)
        flops = self.get_total_flops()
        return flops / seconds if seconds else 0.0

    def get_table(self, depth: int | None = 2) -> str:
        """Modules down to `depth`, or all for None, laid out as FlopCounterMode's table is."""
        counts = self.get_flop_counts()
        everything = counts.pop(GLOBAL, {})
        total = sum(everything.values())
        shown = [
            (name.count("."), name, counts[name])
            for name in sorted(counts)
            if depth is None or name.count(".") < depth
        ]
        if all(sum(each.values()) < total for _, _, each in shown):
            shown = [(0, GLOBAL, everything)] + [(level + 1, *rest) for level, *rest in shown]  # type: ignore[misc]
        step = min(max(len(str(total)) - 2, 0) // 3, len(_SUFFIXES) - 1)

        def row(label: str, flops: int) -> tuple[str, str, str]:
            return (
                label,
                f"{flops / 1000**step:.3f}{_SUFFIXES[step]}",
                f"{flops / (total or 1):.2%}",
            )

        rows = [("Module", "FLOP", "% Total")]
        for level, name, operators in shown:
            rows.append(row(" " * level + _library.printable(name), sum(operators.values())))
            rows += [row(f"{' ' * level} - {each}", flops) for each, flops in operators.items()]
        widths = [max(len(cells[i]) + 2 * (cells is rows[0]) for cells in rows) for i in range(3)]
        rows.insert(1, ("-" * widths[0], "-" * widths[1], "-" * widths[2]))
        return "\n".join(
            f"{a:<{widths[0]}}  {b:>{widths[1]}}  {c:>{widths[2]}}" for a, b, c in rows
        )
