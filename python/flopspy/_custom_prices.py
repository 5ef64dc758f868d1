"""FlopMeasure's custom_mapping."""

from __future__ import annotations

import weakref
from typing import Any, Callable

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode
from torch.utils._pytree import tree_map


def _weak(method: Any) -> Callable[..., None]:
    """Does nothing once its object is gone. weakref.WeakMethod would run Python code then."""
    reference, function = weakref.ref(method.__self__), method.__func__

    def call(*arguments: Any) -> None:
        owner = reference()
        if owner is not None:
            function(owner, *arguments)

    return call


def _shape_of(value: Any) -> Any:
    return value.shape if isinstance(value, torch.Tensor) else value


def _packet_of(operator: Any) -> Any:
    overload = getattr(operator, "_opoverload", operator)
    if isinstance(overload, torch._ops.OpOverload):
        return overload.overloadpacket
    if not isinstance(overload, torch._ops.OpOverloadPacket):
        raise TypeError(f"custom_mapping takes operators like torch.ops.aten.mm, not {operator!r}.")
    return overload


class CustomPricer(TorchDispatchMode):  # type: ignore[misc]
    """Prices operators by the user's formulas, which take what FlopCounterMode's take.

    `replace` is called before such an operator with None, and after it with its FLOPs.
    """

    def __init__(self, formulas: dict[Any, Any], replace: Callable[[Any, Any], None]) -> None:
        super().__init__()
        self._formulas = {_packet_of(operator): formula for operator, formula in formulas.items()}
        self._replace = _weak(replace)

    def stop(self) -> None:
        """An interrupt may have come before it was entered."""
        if _get_current_dispatch_mode() is self:
            self.__exit__(None, None, None)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        packet = func.overloadpacket
        formula = self._formulas.get(packet)
        if not formula:
            # In inference mode, composite operators such as linear arrive whole.
            with self:
                result = (
                    func.decompose(*args, **kwargs) if func.namespace == "aten" else NotImplemented
                )
            return func(*args, **kwargs) if result is NotImplemented else result
        self._replace(packet, None)
        result = func(*args, **kwargs)
        if getattr(formula, "_get_raw", False):
            flops = formula(*args, **kwargs, out_val=result)
        else:
            shapes, keywords, out_shape = tree_map(_shape_of, (args, kwargs, result))
            flops = formula(*shapes, **keywords, out_shape=out_shape)
        self._replace(packet, flops)
        return result
