"""Tracks a training run by part, and writes run.csv. Needs PyTorch."""

import torch
from torch import nn

import flopspy

model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
optimizer, loss_fn = torch.optim.Adam(model.parameters()), nn.CrossEntropyLoss()
inputs, labels = torch.randn(32, 64), torch.randint(10, (32,))

with flopspy.Tracker("example") as tracker:
    tracker.start(model, optimizer, loss_fn, export_path="run.csv")
    for _ in range(2):
        for _ in range(10):
            optimizer.zero_grad()
            loss_fn(model(inputs), labels).backward()
            optimizer.step()
            tracker.batch()
        tracker.epoch()

print(tracker.report())
