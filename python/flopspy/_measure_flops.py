"""The FLOPs of one pass through a model, on real or meta tensors."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

from ._scope import Scope
from ._visibility import NOTHING_COUNTED, warn, warn_of_blind_spots


@contextlib.contextmanager
def _unfused_recurrence(model: Any) -> Iterator[None]:
    """Fused recurrent layers compute gradients that nobody asked for, and cuDNN's have no price."""
    import torch

    layers = model.modules() if isinstance(model, torch.nn.Module) else ()
    is_recurrent = any(isinstance(layer, torch.nn.RNNBase) for layer in layers)
    backends = [torch.backends.mkldnn, torch.backends.cudnn] if is_recurrent else []
    before = [backend.enabled for backend in backends]
    try:
        for backend in backends:
            backend.enabled = False
        yield
    finally:
        for backend, enabled in zip(backends, before):
            backend.enabled = enabled


def measure_flops(
    model: Any, forward_fn: Callable[[], Any], loss_fn: Callable[[Any], Any] | None = None
) -> int:
    """The FLOPs of forward_fn(), and with `loss_fn` also of the loss and the backward pass."""
    from ._meta import MetaPricer

    pricer, scope = MetaPricer(), Scope(workers=False)
    with contextlib.closing(scope), _unfused_recurrence(model), pricer:
        output = forward_fn()
        if loss_fn is not None:
            loss_fn(output).backward()
    if pricer.unpriced:
        names = ", ".join(sorted(pricer.unpriced))
        warn(f"This count leaves out {names}, which meta tensors give no price. Use real tensors.")
    warn_of_blind_spots()
    if not scope.flops + pricer.flops:
        warn(NOTHING_COUNTED)
    return scope.flops + pricer.flops
