"""A transformer's forward pass in NumPy."""

from typing import Any

import numpy as np

LAYERS, TOKENS, WIDTH, HEADS, HIDDEN, WORDS = 2, 16, 64, 4, 256, 100
random = np.random.default_rng(0)


def linear(x: Any, outputs: int) -> Any:
    return x @ random.normal(0, 0.1, (x.shape[-1], outputs))


def heads(x: Any) -> Any:
    return linear(x, WIDTH).reshape(TOKENS, HEADS, -1).swapaxes(0, 1)


x = random.normal(0, 1, (TOKENS, WIDTH))
for _ in range(LAYERS):
    q, k, v = heads(x), heads(x), heads(x)
    weights = np.exp(q @ k.swapaxes(1, 2) / np.sqrt(WIDTH / HEADS))
    attended = weights / weights.sum(-1, keepdims=True) @ v
    x = x + linear(attended.swapaxes(0, 1).reshape(TOKENS, WIDTH), WIDTH)
    x = x + linear(np.maximum(linear(x, HIDDEN), 0), WIDTH)
print(linear(x, WORDS).shape)
