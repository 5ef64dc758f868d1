"""Times a model, and writes trace.json for Perfetto. Needs PyTorch."""

import torch
from torch import nn

import flopspy

model = nn.Sequential(nn.Linear(256, 1024), nn.GELU(), nn.Linear(1024, 256))
inputs = torch.randn(128, 256)

timing = flopspy.benchmark_model(model, 20, inputs)
print(f"{timing.flops:,} FLOPs in {timing:.5f} s: {timing.flops_per_sec / 1e9:.1f} GFLOP/s")
print(f"{flopspy.benchmark_torch_function_in_microseconds(torch.mm, inputs, inputs.T):.0f} µs")
print(f"{flopspy.get_model_size_in_bytes(model):,} bytes of weights")
flopspy.profiler_runner("trace.json", model, inputs)
