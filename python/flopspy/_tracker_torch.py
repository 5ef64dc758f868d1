"""A Tracker's hooks. docs/training-logs.md has the estimates for losses and optimizers."""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable

import torch

from ._block import Steps
from ._devices import type_name
from ._layers import follow_modules, modules_at, tensors_in
from ._visibility import warn

# Forward and backward FLOPs for each element of the prediction.
_LOSSES = {"crossentropy": (4, 3), "bce": (8, 4), "binarycrossentropy": (8, 4), "nll": (1, 1)}
_OTHER_LOSS = (3, 2)

# FLOPs for each element that has a gradient, before momentum and weight decay.
_OPTIMIZERS = {"SGD": 2, "Adagrad": 7, "RMSprop": 9}
_OTHER_OPTIMIZER = 13  # Adam's

is_compiling = getattr(torch.compiler, "is_compiling", None) or torch._utils.is_compiling

Add = Callable[[str, int, str], None]
Enter = Callable[[str], None]


class _Hook:
    """A copy of a module, or a saved one, gets a hook that does nothing and needs no flopspy."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *args: Any) -> Any:
        return None if is_compiling() else self._function(*args)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial, (sys.audit, "flopspy.hook")


def removal_of(handle: Any) -> Steps:
    """What a hook's handle.remove() does."""
    tables = [reference() for reference in (handle.hooks_dict_ref, *handle.extra_dict_ref)]
    return [functools.partial(each.pop, handle.id, None) for each in tables if each is not None]


def _ignore(*_: object) -> None:
    pass


def _first_tensor(value: Any) -> Any:
    return next(
        (each for each in tensors_in(value) if each.dim() and each.is_floating_point()), None
    )


class TrainingHooks:
    """Adds its estimates through `add`, and tells `enter` whose the counted calls now are.

    `undo` gets the steps that end that.
    """

    def __init__(
        self,
        model: Any,
        optimizer: Any,
        loss_fn: Any,
        loss_name: str,
        add: Add,
        enter: Enter,
        undo: Steps,
    ) -> None:
        self._add, self._enter = add, enter
        # Hooks on tensors cannot be removed.
        undo.append(functools.partial(vars(self).update, _add=_ignore, _enter=_ignore))
        self._loss_name = loss_name.lower().replace("_", "")
        if optimizer is not None:
            # Wrappers, such as Accelerate's and Lightning's, pass step() on.
            inner = getattr(optimizer, "optimizer", optimizer)
            if not isinstance(inner, torch.optim.Optimizer):
                raise TypeError(f"optimizer must be a torch.optim.Optimizer, not {optimizer!r}.")
            undo += removal_of(inner.register_step_pre_hook(_Hook(self._before_step)))
            undo += removal_of(inner.register_step_post_hook(_Hook(self._after_step)))
        if _takes_hooks(loss_fn):
            undo += removal_of(loss_fn.register_forward_pre_hook(_Hook(self._before_loss)))
            undo += removal_of(
                loss_fn.register_forward_hook(
                    _Hook(self._after_loss), with_kwargs=True, always_call=True
                )
            )
        elif loss_fn is not None and _takes_hooks(model):
            undo += removal_of(model.register_forward_hook(_Hook(self._after_model)))
        elif loss_fn is not None:
            warn("The loss is left out, since neither it nor the model is a plain nn.Module.")

    def _loss_adder(self, prediction: Any, *parts: str) -> Callable[..., None]:
        rates = next((r for n, r in _LOSSES.items() if self._loss_name.startswith(n)), _OTHER_LOSS)
        size, dtype = prediction.numel(), type_name(prediction.dtype)

        def add(*_: object) -> None:
            for part in parts:
                self._add(part, size * rates[part == "loss_backward"], dtype)

        return add

    def _before_loss(self, *_: object) -> None:
        self._enter("loss_forward")

    def _after_loss(self, module: Any, args: Any, kwargs: Any, loss: Any = None) -> None:
        self._enter("model_forward")
        prediction = _first_tensor((args, kwargs))
        if prediction is not None and loss is not None:
            self._loss_adder(prediction, "loss_forward")()
            if isinstance(loss, torch.Tensor) and loss.requires_grad:
                loss.register_hook(self._loss_adder(prediction, "loss_backward"))

    def _after_model(self, module: Any, args: Any, output: Any) -> None:
        """A plain function takes no hook. A gradient that reaches the output shows that it ran."""
        prediction = _first_tensor(output)
        if prediction is not None and prediction.requires_grad:
            prediction.register_hook(self._loss_adder(prediction, "loss_forward", "loss_backward"))

    def _run_closure(self, closure: Callable[[], Any]) -> Any:
        self._enter("model_forward")
        try:
            return closure()
        finally:
            self._enter("optimizer")

    def _before_step(self, optimizer: Any, args: Any, kwargs: Any) -> Any:
        self._enter("optimizer")
        if callable(kwargs.get("closure")):
            kwargs = {**kwargs, "closure": functools.partial(self._run_closure, kwargs["closure"])}
        elif len(args) > 1 and callable(args[1]):
            args = (args[0], functools.partial(self._run_closure, args[1]), *args[2:])
        return args, kwargs

    def _after_step(self, optimizer: Any, *_: object) -> None:
        self._enter("model_forward")
        names = (kind.__name__ for kind in type(optimizer).__mro__)
        base = next((_OPTIMIZERS[name] for name in names if name in _OPTIMIZERS), _OTHER_OPTIMIZER)
        for group in optimizer.param_groups:
            extras = sum(bool(group.get(each)) for each in ("momentum", "nesterov", "weight_decay"))
            sizes: dict[Any, int] = {}
            for parameter in group["params"]:
                gradient = parameter.grad
                if gradient is not None:
                    size = (gradient._values() if gradient.is_sparse else gradient).numel()
                    sizes[parameter.dtype] = sizes.get(parameter.dtype, 0) + size
            for dtype, size in sizes.items():
                self._add("optimizer", size * (base + 2 * extras), type_name(dtype))


class Ownership:
    """Tells the work of other modules, such as a teacher, from that of the given ones."""

    def __init__(self, own: list[Any], undo: Steps) -> None:
        self._own = [each for each in own if isinstance(each, torch.nn.Module)]
        self._catalogue = follow_modules(undo)

    def is_others(self, layer: int) -> bool:
        running = [place.layer.module() for place in modules_at(self._catalogue, layer)]
        if not running or any(getattr(each, "_is_replica", False) for each in running):
            return False
        own = {id(each) for root in self._own for each in root.modules()}
        # A wrapper holds the model, and runs it with no hooks if it has compiled it.
        held = running[-1].modules() if running[-1] is not None else ()
        return own.isdisjoint(map(id, running)) and not any(each is self._own[0] for each in held)


def _takes_hooks(module: Any) -> bool:
    return isinstance(module, torch.nn.Module) and not isinstance(module, torch.jit.ScriptModule)
