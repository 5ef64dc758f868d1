"""Prices the operators on tensors that hold no data, which the engine never sees run.

The engine's own table says which operators have a formula, and what that reads. An operator that
is made of others is taken apart, as it would be on real tensors.
"""

from __future__ import annotations

import contextlib
import ctypes
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from . import _library

_NONE, _TENSOR, _OTHER, _INTEGER, _LIST = 0, 1, 2, 5, 6  # tags, as the engine's boxed.c reads them
_COMPOSITE = torch._C.DispatchKey.CompositeExplicitAutograd

# Only their kernels for real tensors call products, and with no formula that shapes could tell.
_UNPRICED = (
    "linalg_",
    "_linalg_",
    "cholesky",
    "_cholesky",
    "triangular_solve",
    "geqrf",
    "ormqr",
    "_cdist_",
    "mkldnn_",
    "_cudnn_rnn",
    "_native_multi_head_attention",
    "_transformer_encoder_layer_fwd",
)
_FREE = ("linalg_vector_norm", "linalg_cross", "_linalg_check_errors")
# These are made of others too, though PyTorch does not register them as such.
_MADE_OF_OTHERS = {"_trilinear": torch._C.DispatchKey.CompositeExplicitAutogradNonFunctional}


def _boxed(values: Any, kept: list[Any]) -> tuple[int, int]:
    """Where they begin and end as c10::IValues, in memory that `kept` holds."""
    words = [word for value in values for word in _words_of(value, kept)]
    kept.append((ctypes.c_int64 * len(words))(*words))
    return ctypes.addressof(kept[-1]), ctypes.addressof(kept[-1]) + ctypes.sizeof(kept[-1])


def _words_of(value: Any, kept: list[Any]) -> tuple[int, int]:
    if isinstance(value, torch.Tensor):
        return (0, _OTHER) if value._has_symbolic_sizes_strides else (value._cdata, _TENSOR)
    if isinstance(value, int):
        return int(value), _INTEGER
    if isinstance(value, (list, tuple)):
        kept.append((ctypes.c_int64 * 4)(0, 0, *_boxed(value, kept)))
        return ctypes.addressof(kept[-1]), _LIST
    return 0, _NONE if value is None else _OTHER


def _price(operator: Any, *args: Any, **kwargs: Any) -> int | None:
    schema, kept, flops = operator._schema, list[Any](), _library.Wide()
    later = [kwargs.get(each.name, each.default_value) for each in schema.arguments[len(args) :]]
    stack = (ctypes.c_int64 * 2)(*_boxed([*args, *later], kept))
    arguments = "(" + str(schema).partition("(")[2]
    is_priced = _library.price_operator(schema.name.encode(), arguments.encode(), stack, flops)
    return int(flops) if is_priced else None


def _holds_no_data(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and (value.is_meta or isinstance(value, FakeTensor))


def _as_meta(tensor: Any) -> Any:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


class MetaPricer(TorchDispatchMode):  # type: ignore[misc]
    """Prices what is done to meta and fake tensors. The engine counts the real ones."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        self.flops = 0
        self.unpriced: set[str] = set()

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def _add(self, name: object, flops: int | None) -> None:
        if flops is None:
            self.unpriced.add(str(name))
        self.flops += flops or 0

    def _price_parts(self, operator: Any, key: Any, args: Any, kwargs: Any) -> None:
        """On copies, since the result is to come from the operator itself."""
        with _disable_current_modes(), contextlib.suppress(IndexError, RuntimeError, TypeError):
            args, kwargs = tree_map_only(torch.Tensor, _as_meta, (args, kwargs))
            if "device" not in kwargs:
                with self:
                    operator._op_dk(key, *args, **kwargs)

    def _price_higher_order(self, operator: Any, args: Any) -> None:
        is_attention = operator.name() == "flex_attention"
        attention = torch.ops.aten._scaled_dot_product_flash_attention.default
        self._add(operator.name(), _price(attention, *args[:3]) if is_attention else None)

    def _price_operator(self, operator: Any, args: Any, kwargs: Any, result: Any) -> None:
        packet, name = operator.overloadpacket, operator.overloadpacket.__name__
        if _library.has_formula(operator._schema.name.encode()):
            self._add(packet, _price(operator, *args, **kwargs))
        elif name == "mul" and _library.take_contraction():
            elements = result.reshape(-1)
            self._add(packet, _price(torch.ops.aten.dot.default, elements, elements))
        elif operator.namespace not in ("aten", "prim", "prims", "profiler") or (
            name.startswith(_UNPRICED) and name not in _FREE
        ):
            self._add(packet, None)
        elif name in _MADE_OF_OTHERS or (
            operator.namespace == "aten"
            and not operator.is_view
            and not operator._schema.is_mutable
            and operator.has_kernel_for_dispatch_key(_COMPOSITE)
        ):
            self._price_parts(operator, _MADE_OF_OTHERS.get(name, _COMPOSITE), args, kwargs)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not any(map(_holds_no_data, tree_leaves(args))):
            return func(*args, **kwargs)
        if not isinstance(func, torch._ops.OpOverload):
            self._price_higher_order(func, args)
            return func(*args, **kwargs)
        # In inference mode, composite operators such as linear arrive whole.
        if func.namespace == "aten":
            with self:
                result = func.decompose(*args, **kwargs)
            if result is not NotImplemented:
                return result
        result = func(*args, **kwargs)
        self._price_operator(func, args, kwargs, result)
        return result
