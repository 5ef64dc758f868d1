"""NumPy's and PyTorch's aarch64 wheels, under qemu-user."""

import pytest

from harness import BUILD, DEPS, G, line_of

ARM = DEPS / "arm64-python"
SOURCE = """
    import numpy, torch
    from torch.nn import functional
    a, b, v = numpy.ones((10, 30)), numpy.ones((30, 20)), numpy.ones(4, complex)
    for _ in range(100): a @ b  # dgemm
    for _ in range(100): dot = v.dot(v)  # zdotu
    x, w = torch.ones(2, 3, 16, 16), torch.ones(8, 3, 3, 3, requires_grad=True)
    y = functional.conv2d(x, w)  # forward
    y.sum().backward()  # backward
    z = functional.linear(torch.ones(64, 128), torch.ones(32, 128), torch.ones(32))  # linear
    q = torch.ones(2, 4, 16, 8)
    o = functional.scaled_dot_product_attention(q, q, q)  # attention
    print(dot, *(each.sum().item() for each in (y, w.grad, z, o)))
"""
CONVOLUTION = 2 * (2 * 8 * 14 * 14) * 27
EXPECTED = {
    "# dgemm": 100 * G,
    "# zdotu": 100 * 8 * 4,
    "# forward": CONVOLUTION,
    "# backward": CONVOLUTION,
    "# linear": 2 * 64 * 32 * 128,
    "# attention": 2 * 2 * (2 * 4) * 16 * 16 * 8,
}


@pytest.mark.soak
@pytest.mark.parametrize("processor", ["neoverse-n1", "max"])
def test_counts_and_lines(shop, processor):
    emulator = (DEPS / "qemu/usr/bin/qemu-aarch64-static", "-L", ARM, "-cpu", processor)
    program = (ARM / "usr/bin/python3", shop.write("script.py", SOURCE))
    variables = {"PYTHONPATH": ARM / "site-packages", "OMP_NUM_THREADS": 1, "timeout": 900}
    preload = ("-E", f"LD_PRELOAD={BUILD}-aarch64/libflopspy.so")
    bare = shop.bare(*emulator, *program, **variables)
    result = shop.bare(*emulator, *preload, *program, FLOPSPY_OUTPUT=shop.output, **variables)
    assert (result.status, result.stdout, result.warnings) == (0, bare.stdout, []), result
    counts = {site["line"]: site["flops"] for site in result.sites}
    assert counts == {line_of(SOURCE, marker): flops for marker, flops in EXPECTED.items()}
