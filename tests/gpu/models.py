"""PyTorch's part of scripts/check-gpu: models.py DEVICE. A line's comment is what it must count."""

import sys

import torch
import torchvision
from torch.nn import TransformerEncoderLayer
from torch.nn.functional import scaled_dot_product_attention as attention

torch.set_default_device(sys.argv[1])
image = torch.randn(1, 3, 224, 224)

loss = torchvision.models.resnet18()(image).sum()  # 3_628_146_688
loss.backward()  # 7_020_265_472
loss = torchvision.models.mobilenet_v2()(image).sum()  # 601_548_544
loss.backward()  # 1_181_421_056

for dtype in (torch.float32, torch.bfloat16):
    q = torch.randn(2, 4, 128, 64, dtype=dtype, requires_grad=True)
    loss = attention(q, q, q).sum()  # 67_108_864
    loss.backward()  # 167_772_160

layer = TransformerEncoderLayer(64, 4, 128, batch_first=True).eval()
tokens = torch.randn(20, 4, 64)
with torch.no_grad():
    layer(tokens)  # 5_324_800
    if sys.argv[1] == "cuda":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            layer(tokens)  # on a GPU 53_248_000
        for _ in range(10):
            graph.replay()
        torch.cuda.synchronize()
