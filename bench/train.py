"""Trains a small MLP: train.py STEPS [counter]. Prints one step's seconds in the fastest round."""

import contextlib
import gc
import sys
import time

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

ROUNDS = 10


def main(steps: int, with_counter: bool) -> None:
    torch.manual_seed(0)
    layers = [nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 10)]
    model = nn.Sequential(*layers)
    optimizer = torch.optim.Adam(model.parameters())
    inputs, labels = torch.randn(32, 64), torch.randint(10, (32,))
    gc.freeze()  # or one more full collection would swamp a difference in instructions
    times = []
    with FlopCounterMode(display=False) if with_counter else contextlib.nullcontext():
        for _ in range(ROUNDS):
            start = time.perf_counter()
            for _ in range(steps // ROUNDS):
                optimizer.zero_grad()
                nn.functional.cross_entropy(model(inputs), labels).backward()
                optimizer.step()
            times.append((time.perf_counter() - start) * ROUNDS / steps)
    print(min(times))


if __name__ == "__main__":
    main(int(sys.argv[1]), "counter" in sys.argv[2:])
