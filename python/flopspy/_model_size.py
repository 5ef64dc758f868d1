"""How much memory a model's weights take."""

from __future__ import annotations

from typing import Any, Iterator


def _stored(value: Any) -> Iterator[Any]:
    """The plain tensors that hold a value's data."""
    import torch

    if isinstance(value, torch.ScriptObject):
        # Packed quantized weights.
        parts = (
            torch.utils._pytree.tree_leaves(value.__getstate__())
            if value._has_method("__getstate__")
            else []
        )
    elif not isinstance(value, torch.Tensor):
        parts = []
    elif hasattr(value, "__tensor_flatten__"):
        parts = [getattr(value, name) for name in value.__tensor_flatten__()[0]]
    elif value.layout == torch.sparse_coo:
        parts = [value._indices(), value._values()]
    elif value.layout in (torch.sparse_csr, torch.sparse_bsr):
        parts = [value.crow_indices(), value.col_indices(), value.values()]
    elif value.layout in (torch.sparse_csc, torch.sparse_bsc):
        parts = [value.ccol_indices(), value.row_indices(), value.values()]
    else:
        yield value
        return
    for part in parts:
        yield from _stored(part)


def _bytes_of(tensor: Any) -> int:
    # Some quantized types put several values in a byte.
    if tensor.is_quantized:
        return int(tensor.untyped_storage().nbytes())
    return int(tensor.numel() * tensor.element_size())


def get_model_size_in_bytes(model: Any, ignore_embeddings: bool = False) -> int:
    """Of parameters and buffers. Tied weights count once, and quantized ones as they are stored."""
    import torch

    tensors = {}
    for module in model.modules():
        is_embedding = isinstance(module, torch.nn.Embedding) or (
            type(module).__module__.startswith("torch.ao.") and "Embedding" in type(module).__name__
        )
        if ignore_embeddings and is_embedding:
            continue
        packed = [each for each in vars(module).values() if isinstance(each, torch.ScriptObject)]
        for value in (*module.parameters(recurse=False), *module.buffers(recurse=False), *packed):
            for tensor in _stored(value):
                address = 0 if tensor.is_meta or tensor.is_mkldnn else tensor.data_ptr()
                tensors[tensor.device, address or id(tensor), _bytes_of(tensor)] = tensor
    return sum(size for _, _, size in tensors)
