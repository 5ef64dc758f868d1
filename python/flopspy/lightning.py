"""A Lightning callback that logs throughput and utilisation."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING, Any, Callable

from ._block import Held
from ._devices import get_available_flops, synchronize
from ._layers import follow_checkpoints, tensors_in
from ._scope import Scope
from ._throughput import Throughput
from ._visibility import NOTHING_COUNTED, warn, warn_of_blind_spots

# Lightning has two names, and a Trainer takes only its own kind of callback.
if TYPE_CHECKING:
    Callback = object
elif "pytorch_lightning" in sys.modules and "lightning.pytorch" not in sys.modules:
    from pytorch_lightning import Callback
else:
    try:
        from lightning.pytorch import Callback
    except ImportError:
        from pytorch_lightning import Callback

__all__ = ["ThroughputMonitor"]


def _first_dimension(batch: Any) -> int:
    for tensor in tensors_in(batch):
        if tensor.dim():
            return len(tensor)
    raise ValueError("The batch holds no tensor. Give ThroughputMonitor a batch_size_fn.")


def _dtype_of(precision: str) -> str:
    known = (("64", "float64"), ("16", "float16"), ("transformer-engine", "float8"))
    return next((dtype for part, dtype in known if part in precision), "float32")


class _Stage:
    def __init__(self, throughput: Throughput) -> None:
        self.throughput = throughput
        self.seconds = 0.0
        self.steps = self.batches = self.samples = self.lengths = 0


class ThroughputMonitor(Callback):
    """Logs Throughput's keys under train/, validate/, test/ and predict/, from rank 0.

    FLOPs are measured, unless the module has `flops_per_batch`. `options` go to Throughput.
    """

    def __init__(
        self,
        batch_size_fn: Callable[[Any], int] = _first_dimension,
        length_fn: Callable[[Any], int] | None = None,
        **options: Any,
    ) -> None:
        options.pop("measure", None)
        Throughput(**options)  # bad options fail here, not in the middle of a fit
        self.batch_size_fn, self.length_fn, self._options = batch_size_fn, length_fn, options
        self._stages: dict[str, _Stage] = {}
        self._scope: Scope | None = None
        self._batch: Held | None = None
        self._clock, self._global_step = 0.0, 0

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_scope": None, "_batch": None}

    def _resume(self, *_: Any, **__: Any) -> None:
        """Time in another stage, or between epochs, is not this one's."""
        synchronize()
        self._clock = time.perf_counter()

    def _begin_batch(self, trainer: Any, *_: Any, **__: Any) -> None:
        if trainer.is_global_zero:
            self._batch, self._global_step = Held(), trainer.global_step
            follow_checkpoints(self._batch.undo)
            self._scope = Scope(self._batch.undo, workers=False)

    def _new_stage(self, trainer: Any) -> _Stage:
        options = {"world_size": trainer.world_size, **self._options}
        if "available_flops" not in options:
            device = trainer.strategy.root_device
            peak = get_available_flops(device, _dtype_of(str(trainer.precision)))
            # The ranks of a host share its processor.
            shares = trainer.num_devices if device.type == "cpu" else 1
            options["available_flops"] = peak and peak / shares
        return _Stage(Throughput(**options))

    def _end_batch(
        self, trainer: Any, module: Any, outputs: Any, batch: Any, *_: Any, **__: Any
    ) -> None:
        scope, self._scope, self._batch = self._scope, None, None
        if not scope or trainer.sanity_checking:
            return
        warn_of_blind_spots(scope.warnings())
        name = trainer.state.stage.value
        flops = getattr(module, "flops_per_batch", None)
        if name not in self._stages:
            self._stages[name] = self._new_stage(trainer)
            if flops is None and not scope.flops:
                warn(NOTHING_COUNTED)
        stage, since = self._stages[name], self._clock
        self._resume()
        stage.seconds += self._clock - since
        stage.batches += 1
        stage.samples += self.batch_size_fn(batch)
        stage.lengths += self.length_fn(batch) if self.length_fn else 0
        stage.throughput.update(
            time=stage.seconds,
            batches=stage.batches,
            samples=stage.samples,
            lengths=stage.lengths if self.length_fn else None,
            flops=scope.flops if flops is None else flops,
            recomputed_flops=scope.recomputed_flops if flops is None else None,
        )
        if name == "train" and trainer.global_step == self._global_step:
            return  # its gradients are being accumulated
        stage.steps += 1
        if trainer.log_every_n_steps and stage.steps % trainer.log_every_n_steps == 0:
            self._log(trainer, name, stage)

    def _log(self, trainer: Any, name: str, stage: _Stage) -> None:
        prefix = name + stage.throughput.separator
        metrics = {prefix + key: value for key, value in stage.throughput.compute().items()}
        # As Lightning numbers its own logs: by the last step that was taken.
        for logger in trainer.loggers:
            logger.log_metrics(metrics, step=max(trainer.global_step - 1, 0))

    on_train_epoch_start = on_validation_start = on_validation_end = _resume
    on_test_start = on_predict_start = _resume
    on_train_batch_start = on_validation_batch_start = _begin_batch
    on_test_batch_start = on_predict_batch_start = _begin_batch
    on_train_batch_end = on_validation_batch_end = _end_batch
    on_test_batch_end = on_predict_batch_end = _end_batch
