"""A callback for the Hugging Face Trainer, which logs FLOPs and stops at a budget."""

from __future__ import annotations

import math
import sys
import time
from typing import TYPE_CHECKING, Any

import torch

from . import _library
from ._block import Held
from ._devices import peak_of, synchronize
from ._layers import follow_checkpoints
from ._scope import ONE_THREAD, Scope
from ._visibility import warn, warn_of_blind_spots

if TYPE_CHECKING:

    class TrainerCallback: ...

    CallbackHandler: Any
else:
    from transformers.trainer_callback import CallbackHandler, TrainerCallback

__all__ = ["FlopCallback"]

# Under the name of its class, the Trainer might replace the callback with one of the saved budget.
_STATE = "flopspy"


def _sum_over_ranks(counts: list[int], device: Any) -> list[int]:
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return counts
    summed = torch.tensor(counts, device=device)
    torch.distributed.all_reduce(summed)
    return list(summed.tolist())


def _peak_of_job(args: Any, model: Any) -> float:
    """Zero if it is not known."""
    weights = next((each.dtype for each in model.parameters() if each.is_floating_point()), None)
    peak = peak_of(args.device, "float16" if args.bf16 or args.fp16 else weights)
    if args.device.type != "cpu":
        return float(peak * args.world_size * max(args.n_gpu, 1))
    # The ranks of a host share its processor.
    hosts = _sum_over_ranks([int(args.local_process_index == 0)], args.device)[0]
    return float(peak * hosts)


class FlopCallback(TrainerCallback):
    """Counts the training steps of all ranks, and adds their figures to the Trainer's logs.

    After the step that passes `budget`, it saves a checkpoint and stops. `total_flops` is saved in
    each checkpoint, and goes on from there when training resumes.
    """

    def __init__(self, budget: float | str | None = None) -> None:
        is_unlimited = budget is None or budget == math.inf
        self.budget = None if is_unlimited else _library.amount_of(budget, "The budget")
        self.total_flops = 0
        self._must_save = False
        self._step: Held | None = None
        self._scope: Scope | None = None
        self._peak = self._began = self._seconds = 0.0
        self._flops = self._recomputed = 0  # since the last log, as are those seconds

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_step": None, "_scope": None}

    def _go_first(self) -> None:
        """Reporters read the logs in turn, and the Trainer tells a callback of no other."""
        frame: Any = sys._getframe()
        while frame and not isinstance(frame.f_locals.get("self"), CallbackHandler):
            frame = frame.f_back
        if frame:
            handler = frame.f_locals["self"]
            # A new list, since the old one is being walked.
            handler.callbacks = sorted(handler.callbacks, key=lambda each: each is not self)

    def on_train_begin(self, args: Any, state: Any, control: Any, model: Any, **_: Any) -> None:
        self._go_first()
        self.total_flops, self._peak = 0, _peak_of_job(args, model)
        if state.global_step and _STATE in state.stateful_callbacks:
            self.total_flops = state.stateful_callbacks[_STATE]["total_flops"]
        elif state.global_step:
            warn("This checkpoint was saved without FlopCallback, so its total starts from zero.")
        if self._is_spent():
            warn("This checkpoint is past the budget already, so training stops after one step.")

    def _is_spent(self) -> bool:
        return self.budget is not None and self.total_flops > self.budget

    def on_step_begin(self, args: Any, *_: Any, **__: Any) -> None:
        self._step = Held()
        follow_checkpoints(self._step.undo)
        # Other threads may hold other Trainers. But with several GPUs, this one has threads too.
        flags = ONE_THREAD if args.n_gpu <= 1 else 0
        self._scope = Scope(self._step.undo, workers=False, flags=flags)
        self._began = time.perf_counter()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        scope, self._scope, self._step = self._scope, None, None
        if not scope:
            return
        synchronize()
        self._seconds += time.perf_counter() - self._began
        warn_of_blind_spots(scope.warnings(), is_empty=not scope.flops)
        flops, recomputed = _sum_over_ranks([scope.flops, scope.recomputed_flops], args.device)
        self.total_flops += flops
        self._flops += flops
        self._recomputed += recomputed
        state.stateful_callbacks[_STATE] = {"total_flops": self.total_flops}
        self._must_save = self._is_spent()
        if self._must_save:
            control.should_training_stop = control.should_save = control.should_log = True

    def on_save(self, *_: Any, **__: Any) -> None:
        self._must_save = False

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """An evaluation may have called the saving off, if only the best models are kept."""
        control.should_save |= self._must_save

    def on_log(self, args: Any, state: Any, control: Any, logs: Any, **_: Any) -> None:
        if "loss" not in logs and "train_runtime" not in logs:  # an evaluation's
            return
        figures: dict[str, float] = {"flops": self.total_flops}
        if self._seconds:
            figures["flops_per_sec"] = self._flops / self._seconds
        if self._seconds and self._peak:
            figures["mfu"] = (self._flops - self._recomputed) / self._seconds / self._peak
            figures["hfu"] = self._flops / self._seconds / self._peak
        self._flops, self._recomputed, self._seconds = 0, 0, 0.0
        logs.update(figures)
        if state.log_history:
            state.log_history[-1].update(figures)
