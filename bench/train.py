"""Trains a small MLP: train.py STEPS [counter|budget]. Prints the fastest round's step time."""

from __future__ import annotations

import contextlib
import gc
import sys
import time

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

ROUNDS = 10


def around_training(tool: str) -> contextlib.AbstractContextManager[object]:
    if tool == "budget":
        import flopspy

        return flopspy.flop_budget(1e15)
    return FlopCounterMode(display=False) if tool == "counter" else contextlib.nullcontext()


def main(steps: int, tool: str) -> None:
    torch.manual_seed(0)
    layers = [nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 10)]
    model = nn.Sequential(*layers)
    optimizer = torch.optim.Adam(model.parameters())
    inputs, labels = torch.randn(32, 64), torch.randint(10, (32,))
    gc.freeze()  # or one more full collection would swamp a difference in instructions
    times = []
    with around_training(tool):
        for _ in range(ROUNDS):
            start = time.perf_counter()
            for _ in range(steps // ROUNDS):
                optimizer.zero_grad()
                nn.functional.cross_entropy(model(inputs), labels).backward()
                optimizer.step()
            times.append((time.perf_counter() - start) * ROUNDS / steps)
    print(min(times))


if __name__ == "__main__":
    main(int(sys.argv[1]), "".join(sys.argv[2:]))
