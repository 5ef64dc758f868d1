"""FlopMeasure, measure_flops and the benchmark helpers, on real models."""

import functools

import pytest

from harness import TORCH

pytestmark = pytest.mark.heavy

RESNET = """
        import torch, torch.nn as nn, torchvision
        from torch.utils.flop_counter import FlopCounterMode
        model, x = torchvision.models.resnet18(), torch.ones(1, 3, 224, 224)
        def train(): model(x).sum().backward()
"""
SMALL = """
        import torch, torch.nn as nn
        model, x = nn.Sequential(nn.Linear(30, 20), nn.ReLU(), nn.Linear(20, 30)), torch.ones(10, 30)
        def train(): model(x).sum().backward()
"""


@pytest.fixture
def torch(script):
    return functools.partial(script, python=TORCH)


def test_table_equals_flop_counter_modes_on_resnet18(torch):
    result = torch(f"""{RESNET}
        with FlopCounterMode(display=False) as theirs: train()
        with flopspy.FlopMeasure(model) as ours:
            for step in range(6):
                assert ours.is_done() == (step > 3)
                train(); ours.step()
        assert ours.get_total_flops() == 10_648_412_160 and ours.get_flops_per_sec() > 1e6
        mine, other, aten = ours.get_flop_counts(), theirs.get_flop_counts(), torch.ops.aten
        assert mine.keys() == other.keys()
        # It charges a shortcut with the backward pass of the branch beside it too.
        for name in mine:
            forward = other[name].get(aten.convolution)
            assert mine[name] == ({{aten.convolution: forward, aten.convolution_backward: 2 * forward}} if "downsample" in name else other[name])
        for depth in (1, 2, 3):
            rows = [sorted(map(str.split, each.get_table(depth).splitlines()[2:])) for each in (ours, theirs)]
            assert rows[0] == rows[1]
        assert not nn.modules.module._global_forward_hooks
    """)
    assert result.stdout.count("The measured step did 10,648,412,160 FLOPs") == 1
    assert " ResNet.layer4 " in result.stdout


def test_ways_to_use_it_and_ranks(torch):
    result = torch(f"""{SMALL}
        import contextlib
        def loop(measure, block, step_inside=True):
            for times in range(1, 5):
                with block:
                    for _ in range(times): train()
                    if step_inside: measure.step()
                if not step_inside: measure.step()
            return measure.get_total_flops() // (5 * G)
        for warmup in (0, 2):
            for inside in (True, False):
                measure = flopspy.FlopMeasure(warmup_step=warmup, rank=1)
                assert loop(measure, measure, inside) == warmup + 1
        assert loop(flopspy.FlopMeasure(warmup_step=1, display=False), contextlib.nullcontext()) == 2
        with flopspy.FlopMeasure(warmup_step=0, rank=0) as measure: model(x); g()
        assert measure.get_flop_counts()["Global"] == {{torch.ops.aten.addmm: 2 * G, "dgemm": G}}
        with pytest.warns(flopspy.FlopspyWarning, match="No FLOPs"), flopspy.FlopMeasure(warmup_step=0) as measure:
            x + x; measure.step()
        with pytest.warns(flopspy.FlopspyWarning, match="4 more times"):
            assert flopspy.FlopMeasure().get_flops_per_sec() == 0
        with pytest.warns(flopspy.FlopspyWarning, match="1 more times"), flopspy.FlopMeasure() as measure:
            for _ in range(3): train(); measure.step()
            model(x)
        twin = nn.Sequential(nn.Linear(30, 20))
        with flopspy.FlopMeasure([model, twin], warmup_step=0, display=False) as measure: model(x); twin(x)
        assert measure.get_flop_counts()["Sequential#2"] == {{torch.ops.aten.addmm: G}}
        with pytest.raises(ValueError, match="warmup_step"): flopspy.FlopMeasure(warmup_step=-1)
    """)
    assert result.stdout.count("The measured step") == 1
    assert "\nGlobal " in result.stdout


def test_backward_goes_to_its_module_with_keywords_sharing_and_checkpoints(torch):
    torch("""
        import torch, torch.nn as nn
        from torch.utils.checkpoint import checkpoint
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.own, self.twice, self.saved = nn.Parameter(torch.ones(8, 8)), nn.Linear(8, 8), nn.Sequential(nn.Linear(8, 8), nn.Tanh())
            def forward(self, x):
                x = self.twice(input=self.twice(x @ self.own))
                return {"y": checkpoint(self.saved, x, use_reentrant=reentrant)}
        for reentrant in (False, True):
            with flopspy.FlopMeasure(warmup_step=0, display=False) as measure:
                Model()(torch.ones(4, 8))["y"].sum().backward()
            products = {name: sum(ops.values()) / (2 * 4 * 8 * 8) for name, ops in measure.get_flop_counts().items()}
            assert products == {"Global": 12, "Model": 12, "Model.twice": 6, "Model.saved": 4, "Model.saved.0": 4}, products
    """)


def test_custom_mapping_replaces_and_adds(torch):
    torch(f"""{SMALL}
        import math
        aten = torch.ops.aten
        mapping = {{aten.relu: lambda shape, out_shape: math.prod(out_shape), aten.addmm.default: lambda *_, **__: 1}}
        with flopspy.count() as c, flopspy.FlopMeasure(custom_mapping=mapping, warmup_step=1, display=False) as measure:
            for _ in range(3): train(); measure.step()
        assert measure.get_flop_counts()["Sequential"] == {{aten.addmm: 2, aten.relu: 200, aten.mm: 3 * G}}
        assert measure.get_flop_counts()["Sequential.1"] == {{aten.relu: 200}} and c.total_flops == 15 * G
        with pytest.raises(TypeError, match="torch.ops.aten.mm"): flopspy.FlopMeasure(custom_mapping={{"mm": len}})
    """)


def test_measuring_compiles_nothing_again(shop, torch):
    source = f"""{SMALL}
        graphs = []
        model = torch.compile(model, backend=lambda graph, _: graphs.append(graph) or graph)
        with flopspy.FlopMeasure(warmup_step=1, display=False) as measure:
            train(); measure.step(); train(); measure.step()
        assert (len(graphs), measure.get_total_flops()) == (1, 5 * G)
    """
    torch(source, **shop.inductor)


def test_measure_flops_is_the_same_on_meta_and_real_tensors(torch):
    torch("""
        import torch, torch.nn as nn, torchvision
        attention = nn.functional.scaled_dot_product_attention
        class Vectors(nn.Module):
            def forward(self, x): return (x @ x[0]) @ x[:, 0] + torch.addr(x, x[:, 0], x[0]).sum() + (x.cfloat() @ x.cfloat().T).abs().sum()
        cases = [
            (torchvision.models.resnet18, (1, 3, 224, 224), (3_628_146_688, 10_648_412_160)),
            (torchvision.models.mobilenet_v2, (1, 3, 224, 224), (601_548_544, 1_782_969_600)),
            (lambda: nn.ConvTranspose2d(3, 1, 2, 2), (1, 3, 2, 2), (96, 192)),
            (lambda: nn.LSTM(64, 128), (20, 4, 64), (15_728_640,)),
            (lambda: nn.TransformerEncoderLayer(64, 4, 128, batch_first=True), (20, 4, 64), (5_324_800,)),
            (Vectors, (5, 7), (70 + 10 + 70 + 4 * 350,)),
        ]
        def both(device, make, shape):
            with torch.device(device): model, x = make(), torch.ones(shape, requires_grad=make is Vectors)
            loss = lambda y: (y[0] if isinstance(y, tuple) else y).sum()
            return tuple(flopspy.measure_flops(model, lambda: model(x), each) for each in (None, loss))
        for make, shape, expected in cases:
            real = both("cpu", make, shape)
            assert real == both("meta", make, shape) and real[:len(expected)] == expected, (make, real, both("meta", make, shape))
        assert torch.backends.mkldnn.enabled
        for device, backward in (("cpu", 2.5), ("meta", 2)):
            q = torch.ones(2, 4, 128, 64, device=device, requires_grad=True)
            assert flopspy.measure_flops(None, lambda: attention(q, q, q), torch.sum) == 33_554_432 * (1 + backward)
        with torch.device("meta"), torch.inference_mode():
            layer = nn.Linear(30, 20)
            assert flopspy.measure_flops(layer, lambda: layer(torch.ones(2, 5, 30))) == G
            with pytest.warns(flopspy.FlopspyWarning, match="linalg_solve"):
                flopspy.measure_flops(None, lambda: torch.linalg.solve(torch.eye(30), layer.weight.T @ layer.weight))
    """)


def test_benchmarks_keep_torchaos_units(torch):
    torch(f"""{SMALL}
        import time, torchao.utils
        model.register_forward_hook(lambda *_: time.sleep(0.01))
        timing = flopspy.benchmark_model(model, 3, x)
        assert isinstance(timing, float) and timing == timing.seconds >= 0.01 <= torchao.utils.benchmark_model(model, 1, (x,)) < 10
        assert (timing.flops, timing.flops_per_sec) == (2 * G, pytest.approx(2 * G / timing))
        assert flopspy.benchmark_model(model, 1, (x,)).flops == flopspy.benchmark_model(model, 1, args=[x]).flops == 2 * G
        timing = flopspy.benchmark_torch_function_in_microseconds(model, input=x)
        assert (timing, timing.flops) == (pytest.approx(timing.seconds * 1e6), 2 * G) and timing >= 10_000
        with pytest.raises(ValueError, match="num_runs"): flopspy.benchmark_model(model, 0, x)
        assert flopspy.get_compute_capability() == torchao.utils.get_compute_capability()
    """)


def test_profiler_runner_writes_each_call(torch):
    torch(f"""{SMALL}
        import json
        def calls(): return [e for e in json.load(open("trace.json"))["traceEvents"] if e["ph"] == "X"]
        for _ in range(2):
            assert flopspy.profiler_runner("trace.json", model, input=x).shape == (10, 30)
            assert [(e["name"], e["args"]["shape"], e["args"]["flops"]) for e in calls()] == [("addmm", "10x20x30", G), ("addmm", "10x30x20", G)], calls()
            assert 0 < calls()[0]["ts"] + calls()[0]["dur"] <= calls()[1]["ts"]
        with pytest.raises(ZeroDivisionError): flopspy.profiler_runner("trace.json", lambda: (g(3), 1 / 0))
        assert len(calls()) == 3
        flopspy.profiler_runner("trace.json", g, 100_007)
        assert len(calls()) == 100_000 and "7 later calls are not shown" in open("trace.json").read()
        with pytest.raises(FileNotFoundError): flopspy.profiler_runner("no/trace.json", lambda: 1 / 0)
    """)


def test_model_size(torch):
    torch("""
        import torch, torch.nn as nn, torchao.quantization as ao, torchao.utils, torchvision
        size = flopspy.get_model_size_in_bytes
        resnet = torchvision.models.resnet18()
        assert size(resnet) == torchao.utils.get_model_size_in_bytes(resnet) == size(resnet.to("meta"))
        model = nn.Sequential(nn.Embedding(100, 64), nn.Linear(64, 100, bias=False))
        assert (size(model), size(model, ignore_embeddings=True), size(model[1])) == (51_200, 25_600, 25_600)
        model[1].weight = model[0].weight
        assert size(model) == 25_600
        packed = torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(64, 100)))
        assert size(packed) == 6400 + 400
        model = nn.Sequential(nn.Linear(64, 100, bias=False))
        ao.quantize_(model, ao.Int8WeightOnlyConfig())
        assert 6400 < size(model) == torchao.utils.get_model_size_in_bytes(model) < 8000
    """)
