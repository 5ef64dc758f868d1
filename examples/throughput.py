"""Logs rates and utilisation, with a step's FLOPs taken from meta tensors. Needs PyTorch."""

import time

import torch
from torch import nn

import flopspy


def build() -> tuple[nn.Module, torch.Tensor]:
    return nn.Sequential(nn.Linear(512, 512), nn.GELU(), nn.Linear(512, 512)), torch.ones(256, 512)


with torch.device("meta"):
    ghost, ghost_inputs = build()
flops = flopspy.measure_flops(ghost, lambda: ghost(ghost_inputs), torch.sum)
print(f"{flops:,} FLOPs a step")

model, inputs = build()
throughput = flopspy.Throughput(flopspy.get_available_flops("cpu", torch.float32), window_size=10)
for step in range(1, 21):
    model(inputs).sum().backward()
    throughput.update(time=time.perf_counter(), batches=step, samples=256 * step, flops=flops)
print(throughput.compute())
