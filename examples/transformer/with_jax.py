"""A transformer's forward pass in JAX, as one compiled scan over its layers."""

from typing import Any

import jax
import numpy as np

LAYERS, TOKENS, WIDTH, HEADS, HIDDEN, WORDS = 2, 16, 64, 4, 256, 100
random = np.random.default_rng(0)


def layer(x: Any, weights: Any) -> tuple[Any, None]:
    *projections, output, up, down = weights
    q, k, v = ((x @ each).reshape(TOKENS, HEADS, -1) for each in projections)
    x = x + jax.nn.dot_product_attention(q, k, v).reshape(TOKENS, WIDTH) @ output
    return x + jax.nn.relu(x @ up) @ down, None


def forward(x: Any, layers: Any, words: Any) -> Any:
    return jax.lax.scan(layer, x, layers)[0] @ words


shapes = [(WIDTH, WIDTH)] * 4 + [(WIDTH, HIDDEN), (HIDDEN, WIDTH)]
layers = [random.normal(0, 0.1, (LAYERS, *shape)) for shape in shapes]
x, words = random.normal(0, 1, (TOKENS, WIDTH)), random.normal(0, 0.1, (WIDTH, WORDS))
print(jax.jit(forward)(x, layers, words).shape)
