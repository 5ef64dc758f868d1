"""The follower of nn.Modules. It lives in the library, which also runs it without this package."""

from __future__ import annotations

import sys
from typing import Any

from . import _library

_library.load_layers()
_follower: Any = sys.modules["_flopspy_layers"]

# interpose/backends/torch/layers.py describes these.
follow_checkpoints = _follower.follow_checkpoints
follow_modules = _follower.follow_modules
running_layer = _follower.running_layer
tensors_in = _follower.tensors_in


def modules_at(catalogue: Any, layer: int) -> list[Any]:
    """The places whose modules were running, outermost first, for a Routine's `layer`."""
    place = catalogue.places.get(layer) if catalogue else None
    return [each for each in place.outwards() if not each.is_implied][::-1] if place else []
