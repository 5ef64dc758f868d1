"""PyTorch's operators, against the published reference values and sums worked out by hand."""

import signal

import pytest
from torch_prelude import PRELUDE

from harness import DEPS, TORCH, line_of
from lines import run_lines
from versions import NEWEST_TORCHES, TORCHES

pytestmark = pytest.mark.heavy

G = 2 * 10 * 20 * 30
CONV = 2 * 2 * 8 * (6 * 6) * 4 * (3 * 3)

REFERENCE_VALUES = {
    "back(F.scaled_dot_product_attention(*[g(2, 4, 128, 64)] * 3))": (33_554_432, 117_440_512 - 33_554_432),
    "F.scaled_dot_product_attention(*[x(1, 1, 2048, 64)] * 3, is_causal=True)": (1_073_741_824, 0),
    "nn.LSTM(64, 128)(x(20, 4, 64))": (15_728_640, 0),
    "nn.TransformerEncoderLayer(64, 4, 128, batch_first=True).eval()(x(20, 4, 64))": (5_324_800, 0),
    "with torch.no_grad(): nn.TransformerEncoderLayer(64, 4, 128, batch_first=True).eval()(x(20, 4, 64))": (5_324_800, 0),
    "back(F.conv_transpose2d(g(1, 3, 2, 2), g(3, 1, 2, 2), stride=2))": (96, 2 * 96),
}  # fmt: skip

CONVOLUTIONS = {
    "back(F.conv2d(g(2, 4, 8, 8), g(8, 4, 3, 3), g(8)))": (CONV, 2 * CONV),
    "back(F.conv2d(x(2, 4, 8, 8), g(8, 4, 3, 3)))": (CONV, CONV),
    "back(F.conv2d(g(2, 4, 8, 8), x(8, 4, 3, 3)))": (CONV, CONV),
    "back(F.conv2d(x(2, 4, 8, 8), x(8, 4, 3, 3), g(8)))": (CONV, 0),
    "back(F.conv2d(g(2, 4, 8, 8), g(8, 1, 3, 3), groups=4))": (CONV // 4, CONV // 2),
    "F.conv2d(x(2, 4, 10, 10), x(8, 4, 3, 3), dilation=2)": (CONV, 0),
    "F.conv2d(x(2, 4, 12, 6), x(8, 4, 3, 3), stride=(2, 1), padding=1)": (CONV, 0),
    "F.conv2d(x(2, 4, 6, 6), x(8, 4, 3, 3), padding='same')": (CONV, 0),
    "F.conv2d(x(4, 8, 8), x(8, 4, 3, 3))": (CONV // 2, 0),
    "F.conv2d(x(32, 4, 8, 8).to(memory_format=torch.channels_last), x(8, 4, 3, 3))": (16 * CONV, 0),
    "back(F.conv2d(g(2, 4, 8, 8).double(), g(8, 4, 3, 3).double()))": (CONV, 2 * CONV),
    "back(F.conv2d(g(2, 4, 8, 8).bfloat16(), g(8, 4, 3, 3).bfloat16()))": (CONV, 2 * CONV),
    "back(F.conv1d(g(2, 4, 20), g(8, 2, 5), stride=3, groups=2))": (2 * 2 * 8 * 6 * 2 * 5, 2 * 1920),
    "back(F.conv3d(g(1, 2, 4, 5, 6), g(3, 2, 1, 2, 3)))": (2 * 3 * (4 * 4 * 4) * 2 * 6, 2 * 4608),
    "back(F.conv_transpose1d(g(2, 4, 7), g(4, 3, 5), stride=2, groups=2))": (2 * 2 * 4 * 7 * 3 * 5, 2 * 1680),
    "back(F.conv_transpose3d(g(1, 2, 3, 3, 3), g(2, 5, 2, 2, 2), stride=2, output_padding=1, dilation=2))": (2 * 2 * 27 * 5 * 8, 2 * 4320),
    "torch.mkldnn_convolution(x(2, 4, 8, 8), x(8, 4, 3, 3), None, [0, 0], [1, 1], [1, 1], 1)": (CONV, 0),
    "F.conv2d(x(0, 4, 8, 8), x(8, 4, 3, 3))": (0, 0),
    "F.conv2d(x(2, 4, 8, 8, device='meta'), x(8, 4, 3, 3, device='meta'))": (0, 0),
    "fails(lambda: F.conv2d(x(2, 4, 8, 8), x(8, 4, 3, 3), stride=0))": (0, 0),
    "fails(lambda: F.conv2d(x(2, 4, 8, 8), x(8, 2, 3, 3)))": (0, 0),
    "fails(lambda: F.conv2d(x(2, 4, 2, 2), x(8, 4, 3, 3)))": (0, 0),
    "fails(lambda: F.conv2d(x(2, 4, 8, 8), x(8, 4, 3, 3).double()))": (0, 0),
}  # fmt: skip

PRODUCTS = {
    **{f"back(g(10, 30, dtype=torch.{type}) @ g(30, 20, dtype=torch.{type}))": (G, 2 * G)
       for type in ("float16", "bfloat16", "float32", "float64")},
    "back(g(10, 30, dtype=torch.cfloat) @ g(30, 20, dtype=torch.cfloat))": (4 * G, 8 * G),
    "x(10, 30).long() @ x(30, 20).long()": (G, 0),
    "back(nn.Linear(30, 20)(x(2, 5, 30)))": (G, G),
    "x(3, 2, 2) @ x(3, 2, 2)": (3 * 16, 0),
    "back(g(7, 10, 30) @ g(7, 30, 20))": (7 * G, 14 * G),
    "torch.baddbmm(x(20), x(7, 10, 30), x(7, 30, 20))": (7 * G, 0),
    "torch.addbmm(x(20), x(7, 10, 30), x(7, 30, 20))": (7 * G, 0),
    "x(10, 20).addbmm_(x(7, 10, 30), x(7, 30, 20))": (7 * G, 0),
    "torch.einsum('bij,jk->bik', x(7, 10, 30), x(30, 20))": (7 * G, 0),
    "x(10, 30).bfloat16() @ x(30).bfloat16()": (600, 0),
    "x(30) @ x(30)": (60, 0),
    "torch.vdot(x(30, dtype=torch.cdouble), x(30, dtype=torch.cdouble))": (240, 0),
    "torch.addr(x(10, 20), x(10), x(20))": (400, 0),
    "with torch.autocast('cpu'): back(nn.Linear(30, 20)(g(10, 30)))": (G, 2 * G),
    "torch.vmap(lambda a: a @ x(30, 20), randomness='same')(x(7, 10, 30))": (7 * G, 0),
    "back(F.linear(x(10, 30).to_mkldnn().requires_grad_(), g(20, 30)).to_dense())": (G, 2 * G),
    "fails(lambda: x(10, 30) @ x(30, 20).double())": (0, 0),
    "x(10, 0) @ x(0, 20)": (0, 0),
    "import torch.utils.checkpoint as c; w = g(30, 20); back(c.checkpoint(lambda a: a @ w, g(10, 30), use_reentrant=True))": (G, 3 * G),
}  # fmt: skip

STEP = 2 * 5 * 3 * 8  # 5 steps, a batch of 3 and 8 hidden units, for each input to a gate
LAYERS = {
    "back(nn.LSTM(6, 8)(g(5, 3, 6)))": (4 * STEP * 14, 8 * STEP * 14),
    "nn.LSTM(6, 8, 2, bidirectional=True, batch_first=True)(x(3, 5, 6))": (8 * STEP * (14 + 24), 0),
    "nn.LSTM(6, 8).double()(x(5, 3, 6).double())": (4 * STEP * 14, 0),
    "back(nn.GRU(6, 8)(g(5, 3, 6), g(1, 3, 8)))": (3 * STEP * 14, 6 * STEP * 14),
    "nn.RNN(6, 8)(x(5, 3, 6))": (STEP * 14, 0),
    "F.scaled_dot_product_attention(x(2, 3, 5, 8), x(2, 3, 7, 8), x(2, 3, 7, 8))": (2 * 6 * 35 * 16, 0),
    "F.scaled_dot_product_attention(x(2, 3, 5, 8), x(2, 3, 7, 8), x(2, 3, 7, 4))": (2 * 6 * 35 * 12, 0),
    # Working Note 41, at n = 10.
    "torch.linalg.lu_factor(x(10, 10))": (625, 0),
    "torch.linalg.lu_factor(x(500, 10, 10))": (500 * 625, 0),
    "torch.linalg.cholesky(torch.eye(10))": (385, 0),
    "torch.linalg.solve(x(10, 10), x(10))": (815, 0),
    "torch.geqrf(x(10, 10))": (1580, 0),
    "torch.linalg.eigh(torch.eye(10))": (9000, 0),
    "back(torch.linalg.solve_triangular(torch.eye(10), g(10, 20), upper=True))": (2000, 2000),
}  # fmt: skip


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("python", TORCHES)
def test_operators(shop, python, threads):
    cases = {**REFERENCE_VALUES, **CONVOLUTIONS, **PRODUCTS, **LAYERS}
    prelude = f"{PRELUDE}    torch.set_num_threads({threads})"
    result, counted = run_lines(shop, python, prelude, cases, FLOPSPY_STACKS="all")
    assert counted == cases
    assert result.warnings == []


def test_newer_operators(shop):
    eight = "x(16, 32).to(torch.float8_e4m3fn), x(48, 32).to(torch.float8_e4m3fn).t()"
    flops = 2 * 16 * 32 * 48
    cases = {
        f"torch.mm({eight})": (flops, 0),
        f"torch._scaled_mm({eight}, x(1), x(1), out_dtype=torch.float32)": (flops, 0),
        "torch._int_mm(x(16, 32).char(), x(32, 48).char())": (flops, 0),
        "F.scaled_dot_product_attention(x(1, 4, 5, 8), *[x(1, 2, 7, 8)] * 2, enable_gqa=True)": (2 * 4 * 35 * 16, 0),
    }  # fmt: skip
    result, counted = run_lines(shop, TORCH, PRELUDE, cases)
    assert counted == cases
    assert {site["type"] for site in result.sites} == {"float8_e4m3", "int8", "float32"}


COMPILED = f"""{PRELUDE}
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.one, self.two = nn.Conv2d(4, 8, 3), nn.Conv2d(8, 8, 3, padding=1, groups=2)
            self.out = nn.Linear(288, 20)
        def forward(self, a):
            a = self.one(a).relu()
            return self.out((self.two(a) + a).relu().flatten(1))
    a = x(2, 4, 8, 8)
    from torch.jit._script import script
    from torch.jit._freeze import optimize_for_inference
    def warm(model):
        with torch.no_grad():
            for _ in range(3): model(a)
        return model
"""
NET = 2 * CONV + 2 * 2 * 288 * 20


@pytest.mark.parametrize("python", NEWEST_TORCHES)
def test_torchscript_and_compile(shop, python):
    training = (NET, 2 * NET - CONV)
    cases = {
        "back(Net()(a))": training,
        "back(script(Net())(a))": training,
        "warm(optimize_for_inference(script(Net().eval())))": (3 * NET, 0),
        "back(torch.compile(Net())(a))": training,
        "with torch._inductor.config.patch(freezing=True): warm(torch.compile(Net().eval()))": (3 * NET, 0),
    }  # fmt: skip
    result, counted = run_lines(
        shop, python, COMPILED, cases, FLOPSPY_STACKS="all", **shop.inductor
    )
    assert counted == cases
    assert result.warnings == []
    assert {site["file"] for site in result.sites} == {str(shop.folder / "cases.py")}


TRAINING = """
    import sys, torch, torch.nn as nn
    class Data(torch.utils.data.Dataset):
        def __len__(self): return 24
        def __getitem__(self, index):
            return (torch.randn(8, 30) @ torch.randn(30, 8)).expand(4, 8, 8), index % 5  # augment
    if __name__ == "__main__":
        torch.manual_seed(1)
        model = nn.Sequential(nn.Conv2d(4, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(288, 5))
        optimizer = torch.optim.Adam(model.parameters())
        loader = torch.utils.data.DataLoader(Data(), 2, num_workers=2, multiprocessing_context=sys.argv[1])
        for images, labels in loader:
            loss = nn.functional.cross_entropy(model(images), labels)  # predict
            loss.backward()  # learn
            optimizer.step()
            print(loss.item().hex(), flush=True)
"""
LINEAR = 2 * 2 * 288 * 5


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.soak)])
def test_training_with_workers(shop, method):
    script = shop.write("train.py", TRAINING)
    result = shop.same(TORCH, script, method)
    assert (result.reports, result.warnings) == (1, [])
    predict, learn, augment = (line_of(TRAINING, m) for m in ("# predict", "# learn", "# augment"))
    assert {
        (s["file"], s["line"], s["routine"], s["direction"]): s["flops"] for s in result.sites
    } == {
        (str(script), predict, "conv2d", "forward"): 12 * CONV,
        (str(script), predict, "addmm", "forward"): 12 * LINEAR,
        (str(script), learn, "conv2d", "backward"): 12 * CONV,
        (str(script), learn, "mm", "backward"): 24 * LINEAR,
        (str(script), augment, "mm", "forward"): 24 * 2 * 8 * 8 * 30,
    }
    assert "2x4x8x8->8x6x6 k=3x3" in result.stderr
    assert "kFLOP forward, 636 kFLOP backward" in result.stderr


def test_budget_stops_an_operator_before_it_runs(shop):
    source = """
        import torch
        out = torch.from_file("out", shared=True, size=200).view(10, 20)
        try: torch.conv2d(torch.ones(64, 3, 64, 64), torch.ones(64, 4, 3, 3))
        except RuntimeError: pass
        torch.conv2d(torch.ones(2, 4, 8, 8), torch.ones(8, 4, 3, 3))
        torch.mm(torch.ones(10, 30), torch.ones(30, 20), out=out)  # refused
    """
    script = shop.write("over.py", source)
    result = shop.spy(TORCH, script, FLOP_BUDGET=CONV + G - 1)
    assert (result.status, result.flops) == (-signal.SIGABRT, CONV)
    assert f"mm 10x20x30 at over.py:{line_of(source, '# refused')}" in result.stderr
    assert not any((shop.folder / "out").read_bytes())
    assert shop.spy(TORCH, script, FLOP_BUDGET=CONV + G).status == 0
    assert any((shop.folder / "out").read_bytes())


def test_budget_ends_training_with_its_workers(shop):
    script = shop.write("train.py", TRAINING)
    result = shop.spy(TORCH, script, "fork", FLOP_BUDGET="500K", FLOP_BUDGET_ACTION="exit")
    assert (result.status, result.reports) == (3, 1)
    assert 500_000 - CONV < result.flops <= 500_000


@pytest.mark.soak
def test_unknown_version_falls_back_to_blas(shop):
    work = "print((torch.ones(100, 300) @ torch.ones(300, 200)).sum(), torch.conv2d(*[torch.ones(2, 4, 8, 8)] * 2))"
    result = shop.same(DEPS / "torch-2.1/bin/python", "-c", f"import torch; {work}")
    assert (result.warnings, result.by_routine["sgemm"]) == (["unknown_abi"], 1000 * G)
    assert "conv2d" not in result.by_routine


def test_program_on_libtorch(shop):
    source = """
        #include <torch/nn/modules/conv.h>
        int main() {
            torch::nn::Conv2d layer(4, 8, 3);
            try { at::mm(at::ones({2, 2}), at::ones({2, 2}, at::kDouble)); } catch (const c10::Error &) { puts("caught"); }
            auto y = layer(torch::ones({2, 4, 8, 8}));  // predict
            y.sum().backward();  // learn
            at::linalg_cholesky(at::eye(10));  // factor
        }
    """
    torch = next((DEPS / "torch").glob("lib/python3*/site-packages/torch"))
    flags = ["-std=c++20", "-O0", f"-I{torch}/include", f"-I{torch}/include/torch/csrc/api/include"]
    link = [torch / "lib/libtorch_cpu.so", torch / "lib/libc10.so"]
    result = shop.same(shop.compile(source, *flags, suffix=".cpp", link=link, prelude=False))
    assert {(s["line"], s["routine"], s["direction"]): s["flops"] for s in result.sites} == {
        (line_of(source, "// predict"), "conv2d", "forward"): CONV,
        (line_of(source, "// learn"), "conv2d", "backward"): CONV,
        (line_of(source, "// factor"), "spotrf", "forward"): 385,
    }
