"""Counts FLOPs from inside PyTorch's dispatcher, from the shapes that operators really return."""

import math

import torch
from torch.utils._python_dispatch import TorchDispatchMode


def convolution(source, weight, result, transposed):
    positions = math.prod((source if transposed else result).shape[2:])
    return 2 * source.shape[0] * positions * weight.numel()


def attention(q, k, v):
    return 2 * math.prod(q.shape[:-1]) * k.shape[-2] * (q.shape[-1] + v.shape[-1])


FORMULAS = {
    "mm": lambda a, out: 2 * out.numel() * a[0].shape[-1],
    "bmm": lambda a, out: 2 * out.numel() * a[0].shape[-1],
    "addmm": lambda a, out: 2 * out.numel() * a[1].shape[-1],
    "baddbmm": lambda a, out: 2 * out.numel() * a[1].shape[-1],
    "convolution": lambda a, out: convolution(a[0], a[1], out, a[6]),
    "convolution_backward": lambda a, out: convolution(a[1], a[2], a[0], a[7]) * sum(a[10][:2]),
    "_scaled_dot_product_flash_attention_for_cpu": lambda a, out: attention(*a[:3]),
    "_scaled_dot_product_flash_attention_for_cpu_backward": lambda a, out: (
        attention(*a[1:4]) * 5 // 2
    ),
}


class Oracle(TorchDispatchMode):
    flops = 0

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        result = operator(*arguments, **(options or {}))
        formula = FORMULAS.get(operator.overloadpacket.__name__)
        self.flops += formula(arguments, result) if formula else 0
        return result


def build(name, batch):
    """A function that runs the model forward, to a loss."""
    torch.manual_seed(0)
    if "/" in name:
        import transformers

        model = transformers.AutoModel.from_pretrained(name)
        tokens = torch.randint(1000, (batch, 32))
        return lambda: model(tokens).last_hidden_state.sum()
    import torchvision

    model = torchvision.models.get_model(name).eval()
    images = torch.randn(batch, 3, *([8, 56, 56] if name == "r2plus1d_18" else [224, 224]))
    return lambda: model(images).sum()


def count(forward, counter=Oracle):
    with counter() as first:
        loss = forward()
    with counter() as second:
        loss.backward()
    return first.flops, second.flops
