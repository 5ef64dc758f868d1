"""What the scripts of PyTorch's tests begin with."""

PRELUDE = """
    import torch, torch._dynamo, torch.nn as nn, torch.nn.functional as F
    def x(*shape, **options): return torch.randn(*shape, **options)
    def g(*shape, **options): return torch.randn(*shape, requires_grad=True, **options)
    def back(y): (y[0] if isinstance(y, tuple) else y).abs().sum().backward()
    def fails(work):
        try: work()
        except RuntimeError: return
        assert False
"""
