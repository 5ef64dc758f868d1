"""Prices the operators on tensors that hold no data, which the engine never sees run."""

from __future__ import annotations

import ctypes
import math
from typing import Any

from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from . import _library


def _sizes(*sizes: int) -> ctypes.Array[ctypes.c_int64]:
    return (ctypes.c_int64 * len(sizes))(*sizes)


def _product(a: Tensor, b: Tensor) -> int:
    """A vector is one row on the left, and one column on the right."""
    rows, columns = a.shape[-2] if a.dim() > 1 else 1, b.shape[-1] if b.dim() > 1 else 1
    return int(_library.price_product(_sizes(math.prod(a.shape[:-2]), rows, columns, a.shape[-1])))


def _convolution(x: Tensor, weight: Tensor, y: Tensor, transposed: bool, groups: int) -> int:
    sizes = _sizes(*x.shape[:2], y.shape[1], groups, *x.shape[2:], *y.shape[2:], *weight.shape[2:])
    return int(_library.price_convolution(sizes, x.dim() - 2, transposed))


def _attention(query: Tensor, key: Tensor, value: Tensor, backward: bool) -> int:
    heads, (queries, width) = math.prod(query.shape[:-2]), query.shape[-2:]
    sizes = _sizes(1, heads, queries, key.shape[-2], width, value.shape[-1])
    return int(_library.price_attention(sizes, backward))


def _price(name: str, args: Any, result: Any) -> int | None:
    """Finds an operator's sizes. The formulas are the engine's."""
    if name in ("mm", "bmm", "mv", "dot", "vdot", "_int_mm", "_scaled_mm"):
        return _product(args[0], args[1])
    if name in ("addmm", "baddbmm", "addbmm", "addmv", "_addmm_activation"):
        return _product(args[1], args[2])
    if name == "addr":
        return int(_library.price_product(_sizes(1, len(args[1]), len(args[2]), 1)))
    if name == "mul" and _library.take_contraction():
        return int(_library.price_product(_sizes(1, 1, 1, result.numel())))
    if name in ("convolution", "_convolution"):
        return _convolution(args[0], args[1], result, args[6], args[8])
    if name == "convolution_backward":
        return sum(args[10][:2]) * _convolution(args[1], args[2], args[0], args[7], args[9])
    if name.startswith("_scaled_dot_product_") and "math" not in name:
        backward = "backward" in name
        return _attention(args[backward], args[backward + 1], args[backward + 2], backward)
    return None


# On real tensors, these reach counted calls from within.
_UNPRICED = (
    "linalg_",
    "_linalg_",
    "cholesky",
    "triangular_solve",
    "geqrf",
    "ormqr",
    "_trilinear",
    "_euclidean_dist",
    "_cdist_",
    "_grouped_mm",
    "mkldnn_rnn",
    "_cudnn_rnn",
)
_FREE = ("linalg_vector_norm", "linalg_cross", "_linalg_check_errors")


class MetaPricer(TorchDispatchMode):  # type: ignore[misc]
    """Prices what is done to meta and fake tensors. The engine counts the real ones."""

    def __init__(self) -> None:
        super().__init__()
        self.flops = 0
        self.unpriced: set[str] = set()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves(args) if isinstance(leaf, Tensor)]
        if not any(each.is_meta or isinstance(each, FakeTensor) for each in tensors):
            return func(*args, **kwargs)
        # In inference mode, composite operators such as linear arrive whole.
        if func.namespace == "aten":
            with self:
                result = func.decompose(*args, **kwargs)
            if result is not NotImplemented:
                return result
        result = func(*args, **kwargs)
        name = func.overloadpacket.__name__.rstrip("_")
        flops = _price(name, args, result) if func.namespace == "aten" else None
        if flops is not None:
            self.flops += flops * (4 if tensors[0].is_complex() else 1)
        elif func.namespace not in ("aten", "prim", "prims") or (
            name.startswith(_UNPRICED) and name not in _FREE
        ):
            self.unpriced.add(str(func.overloadpacket))
        return result
