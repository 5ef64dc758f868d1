"""Repeats one piece of work: workloads.py NAME TIMES [counter|budget]. Prints its best seconds."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
import time
import warnings
from typing import Any, Callable

ROUNDS = 10


def training_step(name: str) -> Callable[[], object]:
    import torch
    from torch import nn

    torch.manual_seed(0)
    if name == "resnet":
        import torchvision

        model, inputs = torchvision.models.resnet18(num_classes=10), torch.randn(4, 3, 32, 32)
    else:
        hidden = [nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()]
        model, inputs = nn.Sequential(*hidden, nn.Linear(128, 10)), torch.randn(32, 64)
    optimizer = torch.optim.Adam(model.parameters())
    labels = torch.randint(10, (len(inputs),))

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()

    return step


def jax_step() -> Callable[[], object]:
    import jax
    import numpy

    random = numpy.random.default_rng(0)
    inputs, labels = (jax.numpy.asarray(random.normal(size=(128, n))) for n in (256, 10))
    sizes = [(256, 512), (512, 512), (512, 10)]
    weights = [jax.numpy.asarray(random.normal(0, 0.05, size)) for size in sizes]

    def loss(w: Any, x: Any, y: Any) -> Any:
        return ((jax.nn.relu(jax.nn.relu(x @ w[0]) @ w[1]) @ w[2] - y) ** 2).mean()

    def descend(w: Any, x: Any, y: Any) -> Any:
        value, gradients = jax.value_and_grad(loss)(w, x, y)
        return value, [each - 0.001 * gradient for each, gradient in zip(w, gradients)]

    compiled = jax.jit(descend)

    def step() -> float:
        value, weights[:] = compiled(weights, inputs, labels)
        return float(value)

    return step


def keras_step() -> Callable[[], object]:
    import tensorflow as tf

    tf.keras.utils.set_random_seed(0)
    hidden = [tf.keras.layers.Dense(512, activation="relu") for _ in range(2)]
    model = tf.keras.Sequential([tf.keras.Input([256]), *hidden, tf.keras.layers.Dense(10)])
    model.compile("sgd", "mse", jit_compile=False)
    inputs, labels = tf.random.normal((128, 256)), tf.random.normal((128, 10))
    return lambda: float(model.train_on_batch(inputs, labels))


def fit(name: str) -> Callable[[], object]:
    from sklearn import cluster, datasets, linear_model

    warnings.simplefilter("ignore")
    features, labels = datasets.load_digits(return_X_y=True)
    model = {
        "logistic": linear_model.LogisticRegression(),
        "k-means": cluster.KMeans(20, n_init=3, random_state=0),
        "lasso": linear_model.Lasso(0.001),
    }[name]
    return lambda: model.fit(features, labels)


def tiny_call(name: str) -> Callable[[], object]:
    import numpy

    if name == "sparse":
        import scipy.sparse

        matrix, dense = scipy.sparse.eye_array(100, format="csr"), numpy.ones(100)
        return lambda: matrix @ dense
    if name == "fft":
        signal = numpy.ones(64, complex)
        return lambda: numpy.fft.fft(signal)
    vector = numpy.ones(4)
    return lambda: vector.dot(vector)


def work_named(name: str) -> Callable[[], object]:
    if name in ("jax", "keras"):
        return jax_step() if name == "jax" else keras_step()
    if name in ("mlp", "resnet"):
        return training_step(name)
    return tiny_call(name) if name in ("dot", "sparse", "fft") else fit(name)


def around(tool: str) -> contextlib.AbstractContextManager[object]:
    if tool == "budget":
        import flopspy

        return flopspy.flop_budget(1e15)
    if tool == "counter":
        from torch.utils.flop_counter import FlopCounterMode

        return FlopCounterMode(display=False)  # type: ignore[no-any-return]
    return contextlib.nullcontext()


def main(name: str, times: int, tool: str) -> None:
    work = work_named(name)
    rounds = min(times, ROUNDS)
    seconds = []
    with around(tool):
        for _ in range(times // rounds):
            work()
        gc.freeze()  # or one more full collection would swamp a difference in instructions
        os.getsid(0)  # callgrind counts from here to the next
        for _ in range(rounds):
            start = time.perf_counter()
            for _ in range(times // rounds):
                work()
            seconds.append((time.perf_counter() - start) * rounds / times)
        os.getsid(0)
    if name in ("jax", "keras"):
        print(work())  # the loss
    print(min(seconds))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), "".join(sys.argv[3:]))
