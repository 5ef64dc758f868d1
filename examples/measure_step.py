"""Measures one training step after a warm-up, by module. Needs PyTorch."""

import torch
from torch import nn

import flopspy

model = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 30 * 30, 10))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
images, labels = torch.randn(32, 3, 32, 32), torch.randint(10, (32,))

with flopspy.FlopMeasure(model, warmup_step=3) as measure:
    while not measure.is_done():
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        measure.step()
