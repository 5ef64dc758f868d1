"""The operators that are caught by name. Each count is worked out by hand from docs/counting.md."""

import math
import re
import signal

import pytest
from torch_prelude import PRELUDE

from harness import TORCH, line_of
from lines import run_lines
from versions import TORCHES

pytestmark = pytest.mark.heavy

HELPERS = f"""{PRELUDE}
    import copy
    import torch.ao.nn.quantized as nq, torch.ao.nn.quantized.dynamic as nd
    def q(*shape): return torch.quantize_per_tensor(x(*shape), 0.1, 64, torch.quint8)
    def dynamic(layer, **options): return torch.ao.quantization.quantize_dynamic(nn.Sequential(layer), **options)[0]
    def reloaded(layer):
        other = copy.deepcopy(layer)
        other.load_state_dict(layer.state_dict())
        return other
    def filled(layer):
        layer.set_weight_bias(torch.quantize_per_tensor(x(*layer.weight().shape), 0.1, 0, torch.qint8), None)
        return layer
    band = torch.ones(50, 40).triu().tril(1)
    def nested(*shapes): return torch.nested.nested_tensor([x(*shape) for shape in shapes])
"""

LINEAR = 2 * 4 * 64 * 32
CONV = 2 * 2 * 16 * 100 * 8 * 9
STEP = 2 * 5 * 3 * 8  # 5 steps, a batch of 3 and 8 hidden units, for each input to a gate

QUANTIZED = {
    "dynamic(nn.Linear(64, 32))(x(4, 64))": LINEAR,
    "dynamic(nn.Linear(64, 32, bias=False))(x(3, 4, 64))": 3 * LINEAR,
    "nq.Linear(64, 32)(q(4, 64))": LINEAR,
    "copy.deepcopy(nq.Linear(64, 32))(q(4, 64))": LINEAR,
    "reloaded(nq.Linear(64, 32))(q(4, 64))": LINEAR,
    # Each takes the address of the last.
    "for n in range(1, 30): nd.Linear(64, n)(x(4, 64))": 2 * 4 * 64 * sum(range(30)),
    "layer = nd.Linear(64, 32); [layer(x(n, 64)) for n in (4, 8)]; layer.weight()": 3 * LINEAR,
    "fails(lambda: nq.Linear(64, 32)(q(4, 60)))": 0,
    "nq.Conv2d(8, 16, 3, padding=1)(q(2, 8, 10, 10))": CONV,
    "nq.Conv2d(8, 16, 3, stride=(2, 1), padding=2, dilation=2, groups=4)(q(2, 8, 20, 10))": CONV // 4,
    "reloaded(nq.Conv2d(8, 16, 3))(q(2, 8, 12, 12))": CONV,
    "nq.Conv1d(8, 16, 5, stride=3)(q(2, 8, 20))": 2 * 2 * 16 * 6 * 8 * 5,
    "nd.Conv2d(8, 16, 3, padding=1)(x(2, 8, 10, 10))": CONV,
    "nq.ConvTranspose2d(8, 16, 3, stride=2)(q(2, 8, 10, 10))": CONV,
    "nq.ConvTranspose1d(8, 16, 5, stride=2)(q(2, 8, 7))": 2 * 2 * 8 * 7 * 16 * 5,
    "dynamic(nn.LSTM(6, 8))(x(5, 3, 6))": 4 * STEP * 14,
    "dynamic(nn.LSTM(6, 8, 2, bidirectional=True, batch_first=True))(x(3, 5, 6))": 8 * STEP * (14 + 24),
    "dynamic(nn.GRU(6, 8, 3))(x(5, 3, 6))": 3 * STEP * (14 + 16 + 16),
    "dynamic(nn.LSTM(6, 8))(nn.utils.rnn.pack_sequence([x(10, 6), x(5, 6)]))": 4 * STEP * 14,
    "dynamic(nn.LSTMCell(6, 8))(x(15, 6))": 4 * STEP * 14,
    "dynamic(nn.GRUCell(6, 8))(x(15, 6))": 3 * STEP * 14,
    "dynamic(nn.RNNCell(6, 8))(x(15, 6))": STEP * 14,
    "dynamic(nn.Linear(64, 32))(x(0, 64))": 0,
    "torch.ops.quantized.matmul(q(1, 4, 64), q(3, 64, 32), 1.0, 0)": 3 * LINEAR,
    "torch.ops.quantized.matmul(q(3, 4, 64), q(3, 64, 32), 1.0, 0)": 3 * LINEAR,
}  # fmt: skip


def fft(points):
    return 5 * points * math.log2(points)


OTHERS = {
    "torch.fft.fft(x(64, dtype=torch.cfloat))": 1920,
    "torch.fft.rfft(x(4, 64))": 3840,
    "torch.fft.irfft(x(4, 33, dtype=torch.cfloat))": 3840,
    "torch.fft.irfft(x(33, dtype=torch.cfloat), n=65)": round(fft(65) / 2),
    "torch.fft.ifft(x(1000, 3, dtype=torch.cdouble), dim=0)": 3 * round(fft(1000)),
    "torch.fft.fftn(x(3, 4, 5, 7, dtype=torch.cfloat))": round(fft(420)),
    "torch.fft.rfft2(x(3, 8, 16), out=x(3, 8, 9, dtype=torch.cfloat))": 3 * 2240,
    "for shape in (8, 16), (64,): torch.fft.rfftn(x(*shape))": 2240 + 960,
    "torch.fft.fft(x(1, dtype=torch.cfloat))": 0,
    "torch.fft.rfft(x(4, 64, device='meta'))": 0,
    "torch.sparse.mm(band.to_sparse(), x(40, 8))": 2 * 79 * 8,
    "band.to_sparse_csr() @ x(40, 8)": 2 * 79 * 8,
    "x(3, 50) @ band.to_sparse_csc()": 2 * 79 * 3,
    "band.to_sparse() @ x(40)": 2 * 79,
    "band.to_sparse_csr() @ x(40)": 2 * 79,
    "band.cfloat().to_sparse() @ x(40, 8, dtype=torch.cfloat)": 8 * 79 * 8,
    "torch.addmm(x(50, 8), band.to_sparse(), x(40, 8))": 2 * 79 * 8,
    "torch.bmm(band.expand(3, 50, 40).to_sparse(), x(3, 40, 8))": 3 * 2 * 79 * 8,
    "torch.hspmm(band.to_sparse(), x(40, 8))": 2 * 79 * 8,
    "torch.sparse.sampled_addmm(band.to_sparse_csr(), x(50, 8), x(8, 40))": 2 * 79 * 8,
    "torch.outer(x(10), x(20))": 400,
    "torch.ger(x(10), x(20), out=x(10, 20))": 400,
    "torch.outer(x(10, device='meta'), x(20, device='meta'))": 0,
    "with torch._subclasses.FakeTensorMode(): torch.outer(x(10), x(20))": 0,
    "fails(lambda: torch.outer(x(2, 2), x(2))); x(10) * x(10)": 0,
    "torch.linalg.vecdot(x(7, 30), x(30))": 420,
    "torch.linalg.vecdot(x(30), x(30))": 60,
    "torch.tensordot(x(5, 6), x(6, 5).t(), 2)": 60,
    "torch.tensordot(x(4, 5, 6), x(5, 6, 3), 2)": 12 * 60,
    "torch.inner(x(60)[::2], x(30))": 60,
    "(x(7, 30) * x(7, 30)).sum(-1)": 0,
    "nested((2, 3, 8), (2, 5, 8)) @ nested((2, 8, 4), (2, 8, 7))": 2 * 2 * 8 * (12 + 35),
    "F.scaled_dot_product_attention(*[nested((4, 16, 8), (4, 48, 8))] * 3)": 2 * 4 * 16 * (16**2 + 48**2),
    "torch.ops.mkldnn._convolution_transpose_pointwise(x(2, 8, 10, 10), x(8, 16, 3, 3), None, [0, 0], [0, 0], [1, 1], [1, 1], 1, 'none', [], '')": CONV,
}  # fmt: skip


def forward(cases):
    return {case: (flops, 0) for case, flops in cases.items()}


@pytest.mark.parametrize("python", TORCHES)
def test_quantized_sparse_and_the_rest(shop, python):
    cases = forward({**QUANTIZED, **OTHERS})
    if "2.5" in str(python):
        del cases["x(3, 50) @ band.to_sparse_csc()"]  # which needs MKL
    cases["back(torch.fft.fft(g(64, dtype=torch.cfloat)))"] = (1920, 1920)
    result, counted = run_lines(shop, python, HELPERS, cases, FLOPSPY_STACKS="all")
    assert counted == cases
    assert result.warnings == []
    assert {site["exact"] for site in result.sites if "fft" in site["routine"]} == {False}


def with_weights(case):
    """Those of a new static layer are whatever was in memory."""
    return re.sub(r"^(nq.*)\(q\(", r"filled(\1)(q(", case)


def test_each_engine_gives_the_same_counts_and_results(shop):
    cases = {
        f"torch.backends.quantized.engine = '{engine}'; print({with_weights(case)})": (flops, 0)
        for engine in ("fbgemm", "onednn", "qnnpack")
        for case, flops in QUANTIZED.items()
        if case.startswith(("dynamic(nn.L", "nq.Linear", "nq.Conv"))
    }
    for engine in ("fbgemm", "onednn"):
        choice = f"torch.backends.quantized.engine = '{engine}'"
        cases[f"{choice}; print(filled(nq.Conv3d(2, 3, (1, 2, 3)))(q(1, 2, 4, 5, 6)))"] = (4608, 0)
    prelude = f"{HELPERS}    torch.manual_seed(1)"
    result, counted = run_lines(shop, TORCH, prelude, cases, FLOPSPY_STACKS="all")
    assert counted == cases
    assert result.warnings == []
    assert result.stdout == shop.bare(TORCH, "cases.py").stdout


# The kernels of flash-attn and xformers, and PyTorch's own of that kind, need a GPU.
STAND_INS = f"""{HELPERS}
    import torchao, torchvision
    from torchao.quantization import quantize_, Int8WeightOnlyConfig, Int8DynamicActivationInt8WeightConfig
    def ao(config):
        model = nn.Sequential(nn.Linear(64, 32))
        quantize_(model, config)
        return model
    def define(name, arguments):
        torch.library.define(name, f"({{arguments}}) -> Tensor")
        torch.library.impl(name, "CPU", lambda *_, **__: x(3, 3) @ x(3, 3))
    QKV = "Tensor q, Tensor k, Tensor v"
    ENDS = "Tensor cu_seqlens_q, Tensor cu_seqlens_k, SymInt max_seqlen_q, SymInt max_seqlen_k"
    define("flash_attn::_flash_attn_forward", f"{{QKV}}, int[2] window=[1, 2], *, str mode=', )'")
    define("flash_attn::_flash_attn_backward", f"Tensor dout, {{QKV}}, Tensor(a!)? dq")
    define("flash_attn::_flash_attn_varlen_forward", f"{{QKV}}, {{ENDS}}, Tensor? seqused_k=None")
    define("xformers_flash::flash_fwd", "Tensor query, Tensor key, Tensor value, Tensor? cu_seqlens_q")
    flash = torch.ops.flash_attn
    own = torch.library.Library("aten", "IMPL")
    own.impl("_flash_attention_forward", lambda *_, **__: [x(1) for _ in range(5)], "CPU")
    own.impl("_scaled_dot_product_efficient_attention", lambda *_, **__: [x(1) for _ in range(4)], "NestedTensorCPU")
    def ends(*values): return torch.tensor(values, dtype=torch.int32)
    qkv = x(2, 48, 4, 16), x(2, 80, 2, 16), x(2, 80, 2, 8)
    ragged = x(30, 4, 16), x(70, 4, 16), x(70, 4, 16), ends(0, 10, 30), ends(0, 30, 70), 20, 40
    int8 = torch.ones(32, 64, dtype=torch.int8)
    onednn = torch.ops.onednn
    one = torch.ones(1)
"""
ATTENTION = 2 * 2 * 4 * 48 * 80 * (16 + 8)
RAGGED = 2 * 4 * (10 * 30 + 20 * 40) * 32
DEFORMED = 2 * 2 * 16 * 64 * 8 * 9


def test_extensions_and_newer_operators(shop):
    cases = forward({
        "flash._flash_attn_forward(*qkv)": ATTENTION,
        "torch.ops.xformers_flash.flash_fwd(*qkv, None)": ATTENTION,
        "flash._flash_attn_varlen_forward(*ragged)": RAGGED,
        "flash._flash_attn_varlen_forward(*ragged, ends(5, 0, 7, 0)[::2])": 2 * 4 * (10 * 5 + 20 * 7) * 32,
        "torch.ops.aten._flash_attention_forward(*ragged, 0.0, False, False)": RAGGED,
        "torch.ops.aten._flash_attention_forward(*qkv, None, None, 48, 80, 0.0, False, False)": ATTENTION,
        "torch.ops.aten._scaled_dot_product_efficient_attention(nested((4, 10, 16), (4, 20, 16)), *[nested((4, 30, 16), (4, 40, 16))] * 2, None, False)": RAGGED,
        "F.scaled_dot_product_attention(*[torch.nested.nested_tensor([x(16, 4, 8), x(48, 4, 8)], layout=torch.jagged).transpose(1, 2)] * 3)": 2 * 4 * 16 * (16**2 + 48**2),
        "torch._weight_int8pack_mm(x(4, 64).bfloat16(), int8, x(32).bfloat16())": LINEAR,
        "torch._weight_int4pack_mm_for_cpu(x(4, 64).bfloat16(), torch._convert_weight_to_int4pack_for_cpu(int8.int(), 1), 32, x(2, 32, 2).bfloat16())": LINEAR,
        "torch.vmap(torch.outer)(x(3, 10), x(3, 20))": 1200,
        "torch._grouped_mm(x(48, 32), x(3, 32, 16), ends(8, 24, 40))": 2 * 40 * 32 * 16,
        "dynamic(nn.Linear(64, 32), dtype=torch.float16)(x(4, 64))": LINEAR,
        "ao(Int8WeightOnlyConfig())(x(4, 64))": LINEAR,
        "ao(Int8DynamicActivationInt8WeightConfig())(x(4, 64))": LINEAR,
        "onednn.qlinear_pointwise(x(4, 64).byte(), 1.0, 0, onednn.qlinear_prepack(int8, None), one, one.long() * 0, None, 1.0, 0, None, 'none', [], '')": LINEAR,
        "w = onednn.qconv_prepack(x(16, 8, 3, 3).char(), one, 1.0, 0, [1, 1], [1, 1], [1, 1], 1, None); onednn.qconv_pointwise(x(2, 8, 10, 10).byte(), 1.0, 0, w, one, one.long() * 0, None, [1, 1], [1, 1], [1, 1], 1, 1.0, 0, None, 'none', [], '')": CONV,
    })  # fmt: skip
    cases["flash._flash_attn_backward(qkv[0], *qkv, None)"] = (0, ATTENTION * 5 // 2)
    deform = "torchvision.ops.deform_conv2d(g(2, 8, 10, 10), x(2, 18, 8, 8), g(16, 8, 3, 3))"
    cases[f"back({deform})"] = (DEFORMED, 2 * DEFORMED)
    result, counted = run_lines(shop, TORCH, STAND_INS, cases, FLOPSPY_STACKS="all")
    assert counted == cases
    assert result.warnings == []


def test_what_has_no_price_is_warned_of(shop):
    """Lengths on the meta device can no more be read than those on a GPU."""
    source = f"""{STAND_INS}
    import flopspy
    define("flash_attn_3::_flash_attn_forward", "Tensor packed")
    torch.library.impl("flash_attn::_flash_attn_varlen_forward", "Meta", lambda *a: flash._flash_attn_varlen_forward.default.redispatch(torch.DispatchKeySet(torch.DispatchKey.CPU), *a))
    for work in (
        lambda: flash._flash_attn_varlen_forward(*ragged[:4], ragged[4].to("meta"), 20, 40),
        lambda: torch.ops.flash_attn_3._flash_attn_forward(x(3)),
        lambda: band.to_sparse() @ band.t().to_sparse(),
        lambda: torch.ops.mkldnn_prepacked.conv2d_run(x(1, 2, 5, 5), torch.ops.mkldnn_prepacked.conv2d_prepack(x(2, 2, 3, 3), None, [1, 1], [0, 0], [1, 1], 1, [1, 2, 5, 5], "none")),
    ):
        with flopspy.count() as block: work()
        print(block.total_flops, *[w["message"][:36] for w in block.report().profile["warnings"] if w["code"] != "no_calls"])
    """
    result = shop.python(source, python=TORCH)
    assert result.stdout.splitlines() == [
        f"{2 * 4 * 30 * 40 * 32} Attention or a grouped product has l",
        "54 A PyTorch operator whose arguments f",
        "0 A sparse matrix library computes out",
        "0 A PyTorch operator that flopspy has ",
    ], result


@pytest.mark.parametrize("python", TORCHES)
def test_flopspy_may_be_imported_after_the_operators_are_registered(shop, python):
    source = f"""{HELPERS}
    layer, conv = dynamic(nn.Linear(64, 32)), nq.Conv2d(8, 16, 3, padding=1)
    layer(x(4, 64))
    import flopspy
    for work in "layer(x(4, 64))", "conv(q(2, 8, 10, 10))", "torch.fft.rfft(x(4, 64))", "band.to_sparse() @ x(40)", "x(10).outer(x(20))":
        with flopspy.count() as block: eval(work)
        print(block.total_flops, *block.report().profile["warnings"])
    """
    result = shop.python(source, python=python)
    assert result.stdout.split() == [str(n) for n in (LINEAR, CONV, 3840, 158, 400)], result


def test_budget_stops_a_packed_layer_at_its_first_call(shop):
    source = """
        import torch
        layer = torch.ao.nn.quantized.dynamic.Linear(64, 32)
        print(layer(torch.ones(4, 64)))  # refused
    """
    result = shop.spy(TORCH, shop.write("over.py", source), FLOP_BUDGET=LINEAR - 1)
    assert (result.status, result.stdout) == (-signal.SIGABRT, "")
    assert f"linear 4x32x64 at over.py:{line_of(source, '# refused')}" in result.stderr
