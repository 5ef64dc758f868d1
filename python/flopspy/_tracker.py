"""A whole run's FLOPs and BOPs, by part, with snapshots for a training log."""

from __future__ import annotations

import atexit
import collections
import functools
import os
import re
import sys
import threading
from typing import Any, Callable

from . import _library, _tracker_logs, _visibility
from ._block import Block, Steps, Undoing, in_turn
from ._scope import RoutineMeter
from ._tokenizer import CountingTokenizer
from ._tracker_report import (
    ESTIMATED_PARTS,
    OTHER,
    PARTS,
    TrackerReport,
    WandbConfiguration,
    describe_system,
)

_UNTYPED_BITS = 32


def _bits_of(dtype: str | None) -> int:
    """A complex operation is counted as real ones, of half its width."""
    width = re.search(r"\d+", dtype or "")
    return int(width[0]) // (2 if "complex" in str(dtype) else 1) if width else _UNTYPED_BITS


def _is_torch_module(model: Any) -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and isinstance(model, torch.nn.Module))


def _name_of(value: Any) -> str | None:
    function = getattr(value, "func", value)  # of a functools.partial
    return None if value is None else getattr(function, "__name__", type(function).__name__)


class Tracker(Block["Tracker"]):
    """Tracks a PyTorch model or a scikit-learn estimator, from start() to stop().

    All that this process and its workers compute meanwhile is the model's, but for the work of
    other modules, and of the loss and the optimizer, which is estimated.
    """

    def __init__(self, run_name: str | None = None) -> None:
        self.run_name = run_name
        self._lock = threading.RLock()
        self._meter: RoutineMeter | None = None
        self._undo: Steps = []  # the steps that end the counting of a run
        self._model: Any = None
        self._tokenizer: CountingTokenizer | None = None

    def start(
        self,
        model: Any = None,
        optimizer: Any = None,
        loss_fn: Any = None,
        tokenizer: Any = None,
        export_path: str | os.PathLike[str] | None = None,
        wandb_config: WandbConfiguration | None = None,
        *,
        tensorboard: Any = None,
        criterion: Any = None,
    ) -> Tracker:
        """`export_path` is JSON if it ends in .json, and else CSV. `tensorboard` is a folder or a
        SummaryWriter. `criterion` is another name for `loss_fn`."""
        if self._meter and not self._meter.scope.is_open:  # Ctrl-C cut its end short
            self.stop()
        if self._meter:
            raise RuntimeError("This Tracker is already running. Call stop() before start().")
        model = self._model if model is None else model
        if model is None:
            raise ValueError("start() needs a model: an nn.Module or a scikit-learn estimator.")
        if export_path is not None:
            _library.ensure_writable(export_path)
        loss_fn = criterion if loss_fn is None else loss_fn
        self._names = {"loss_type": _name_of(loss_fn), "optimizer_type": _name_of(optimizer)}
        self._undo.clear()
        with Undoing() as unless_started:
            unless_started.append(in_turn(self._undo))
            if _is_torch_module(model) or optimizer is not None:
                from ._tracker_torch import TrainingHooks

                name = self._names["loss_type"] or ""
                TrainingHooks(model, optimizer, loss_fn, name, self._add, self._enter, self._undo)
            self._is_others: Callable[[int], bool] = lambda layer: False
            if _is_torch_module(model):
                from ._tracker_torch import Ownership

                self._is_others = functools.cache(Ownership([model, loss_fn], self._undo).is_others)
            self._open_logs(model, export_path, wandb_config, tensorboard)

            self._counts: collections.Counter[str] = collections.Counter()
            self._inexact: set[str] = set(ESTIMATED_PARTS)
            self._part = "model_forward"
            self._batches = self._epochs = 0
            self._pool = _visibility.unseen_pool()
            self._model, self._pid = model, os.getpid()
            self._meter = RoutineMeter(self._undo, workers=True)
            self._tokenizer = None if tokenizer is None else self.wrap_tokenizer(tokenizer)
            atexit.register(self.stop)
            unless_started.clear()
        return self

    run = start

    def _labels(self, model: Any) -> dict[str, Any]:
        is_torch = _is_torch_module(model)
        parameter = next(model.parameters(), None) if is_torch else None
        return {
            "run_name": self.run_name,
            "backend": "torch" if is_torch else "sklearn" if hasattr(model, "fit") else "other",
            "model_architecture": f"{type(model).__module__}.{type(model).__name__}",
            "model_device": "CPU" if parameter is None else str(parameter.device).upper(),
            **self._names,
        }

    def _open_logs(self, model: Any, path: Any, wandb_config: Any, tensorboard: Any) -> None:
        """The file comes last, so that a failure leaves an earlier export as it was."""
        labels = {**self._labels(model), "estimates": " ".join(ESTIMATED_PARTS)}
        self._logs: list[_tracker_logs.Log] = []
        if tensorboard is not None:
            self._logs.append(_tracker_logs.TensorBoardLog(tensorboard))
        if wandb_config is not None:
            self._logs.append(_tracker_logs.WandbLog(wandb_config, labels))
        if path is not None:
            self._logs.insert(0, _tracker_logs.export_log(path, labels))

    def _add(self, part: str, flops: int, dtype: str | None) -> None:
        with self._lock:
            self._counts[f"{part}_flop"] += flops
            self._counts[f"{part}_bop"] += flops * _bits_of(dtype)

    def _settle(self) -> None:
        with self._lock:
            for routine, flops in (self._meter.take() if self._meter else {}).items():
                part = "model_backward" if routine.is_backward else self._part
                # A teacher may also be run by the loss, or by the optimizer's closure.
                part = OTHER if self._is_others(routine.layer) else part
                self._add(part, flops, routine.type)
                if not routine.is_exact:
                    self._inexact.add(part)

    def _enter(self, part: str) -> None:
        self._settle()
        self._part = part

    def _totals(self) -> dict[str, int]:
        self._settle()
        names = [f"{part}_{unit}" for part in PARTS for unit in ("flop", "bop")]
        totals = {name: self._counts[name] for name in names}
        for unit in ("flop", "bop"):
            totals[f"overall_{unit}"] = sum(totals[f"{part}_{unit}"] for part in PARTS)
        return {**totals, "preproc_ops": self._counts["preproc_ops"]}

    def _require_running(self, method: str) -> None:
        if not self._meter:
            raise RuntimeError(f"{method}() needs a running Tracker. Call start(model) first.")

    def _snapshot(self, kind: str) -> dict[str, int]:
        snapshot = {"epoch_idx": self._epochs, "batch_idx": self._batches, **self._totals()}
        for log in self._logs:
            log.add(kind, snapshot)
        return snapshot

    def batch(self) -> dict[str, int]:
        """Logs and returns the totals so far. Call it after each batch."""
        self._require_running("batch")
        snapshot = self._snapshot("batch")
        self._batches += 1
        return snapshot

    def epoch(self) -> dict[str, int]:
        """Logs and returns the totals so far. Call it after each epoch."""
        self._require_running("epoch")
        snapshot = self._snapshot("epoch")
        self._epochs += 1
        return snapshot

    @property
    def tokenizer(self) -> Any:
        """The one given to start(), counting into preproc_ops."""
        if self._tokenizer is None:
            raise RuntimeError("This Tracker has no tokenizer. Pass one to start().")
        return self._tokenizer

    def wrap_tokenizer(self, base_tokenizer: Any, cost_model: str = "chars+tokens") -> Any:
        self._require_running("wrap_tokenizer")
        if cost_model != "chars+tokens":
            raise ValueError(f"The only cost_model is 'chars+tokens', not {cost_model!r}.")
        return CountingTokenizer(base_tokenizer, self._add_preprocessing)

    def _add_preprocessing(self, operations: int) -> None:
        if self._pid != os.getpid():
            _visibility.warn("A worker's tokenizing is not in preproc_ops. Tokenize beforehand.")
        with self._lock:
            self._counts["preproc_ops"] += operations if self._meter else 0

    def report(self) -> TrackerReport:
        """Of the run so far, or of all of it once it has stopped."""
        if self._model is None:
            raise RuntimeError("There is nothing to report. Call start(model) first.")
        totals: dict[str, Any] = self._totals()
        inexact = [part for part in PARTS if part in self._inexact]
        inexact += ["overall"] if any(totals[f"{part}_flop"] for part in inexact) else []
        if self._meter:
            self._warn(self._meter)
        return TrackerReport(
            **self._labels(self._model),
            **totals,
            estimates=[f"{part}_{unit}" for part in inexact for unit in ("flop", "bop")],
            system=describe_system(),
        )

    def _warn(self, meter: RoutineMeter) -> None:
        if self._pool:
            _visibility.warn(self._pool)
        _visibility.warn_of_blind_spots(meter.scope.warnings(), not meter.scope.read().calls)

    def stop(self, print_summary: bool = False) -> Tracker:
        """Ends the run and its logs. Calling it again does nothing."""
        meter = self._meter
        if not meter or self._pid != os.getpid():
            return self
        in_turn(self._undo)()
        self._settle()
        self._meter = None
        atexit.unregister(self.stop)
        self._snapshot("summary")
        report = self.report()
        for log in self._logs:
            log.close(report)
        if print_summary:
            print(report)
        self._warn(meter)
        return self

    def __deepcopy__(self, memo: object) -> Tracker:
        """A copy of a model that holds it is still in the same run."""
        return self

    def _begin(self, undo: Steps) -> Tracker:
        undo.append(in_turn(self._undo))
        return self

    def _end(self) -> bool:
        self.stop()
        return False


FLOPpyTracker = Tracker
