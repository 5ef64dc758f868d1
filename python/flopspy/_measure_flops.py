"""The FLOPs of one pass through a model, on real or meta tensors."""

from __future__ import annotations

import functools
from typing import Any, Callable

from ._block import Steps, Undoing
from ._scope import Scope
from ._visibility import warn, warn_of_blind_spots


def _unfuse_recurrence(model: Any, undo: Steps) -> None:
    """Fused recurrent layers compute gradients that nobody asked for, and cuDNN's have no price."""
    import torch

    layers = model.modules() if isinstance(model, torch.nn.Module) else ()
    if [layer for layer in layers if isinstance(layer, torch.nn.RNNBase)]:
        for backend, set_enabled in (
            (torch.backends.mkldnn, torch._C._set_mkldnn_enabled),
            (torch.backends.cudnn, torch._C._set_cudnn_enabled),
        ):
            undo.append(functools.partial(set_enabled, backend.enabled))
            set_enabled(False)


def _unfuse_attention(undo: Steps) -> None:
    """Fake tensors take the fast path of PyTorch's transformer layers, which hides its parts."""
    import torch

    switch = getattr(torch.backends, "mha", None)
    if switch and torch._guards.detect_fake_mode():
        undo.append(functools.partial(switch.set_fastpath_enabled, switch.get_fastpath_enabled()))
        switch.set_fastpath_enabled(False)


def measure_flops(
    model: Any, forward_fn: Callable[[], Any], loss_fn: Callable[[Any], Any] | None = None
) -> int:
    """The FLOPs of forward_fn(), and with `loss_fn` also of the loss and the backward pass."""
    from ._meta import MetaPricer

    pricer = MetaPricer()
    with Undoing() as undo, pricer:
        scope = Scope(undo, workers=False)
        _unfuse_recurrence(model, undo)
        _unfuse_attention(undo)
        output = forward_fn()
        if loss_fn is not None:
            loss_fn(output).backward()
    if pricer.unpriced:
        names = ", ".join(sorted(pricer.unpriced))
        warn(f"This count leaves out {names}, which meta tensors give no price. Use real tensors.")
    warn_of_blind_spots(scope.warnings(), is_empty=not scope.flops + pricer.flops)
    return scope.flops + pricer.flops
