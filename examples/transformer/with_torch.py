"""A transformer's forward pass in PyTorch."""

import torch
from torch import nn

LAYERS, TOKENS, WIDTH, HEADS, HIDDEN, WORDS = 2, 16, 64, 4, 256, 100

layers = [nn.TransformerEncoderLayer(WIDTH, HEADS, HIDDEN, batch_first=True) for _ in range(LAYERS)]
model = nn.Sequential(*layers, nn.Linear(WIDTH, WORDS)).eval()
with torch.no_grad():
    print(tuple(model(torch.randn(1, TOKENS, WIDTH))[0].shape))
