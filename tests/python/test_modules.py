"""Counting by nn.Module: count(layers=True), `flopspy run --layers`, and those who share that."""

import csv
import functools
import json
import re

import pytest

from harness import COMMAND, ROOT, TORCH
from versions import TORCHES

pytestmark = pytest.mark.heavy

# A Linear(8, 8) on x does L FLOPs.
MODELS = """
        import contextlib, flopspy, torch, torch.nn as nn
        import torch._dynamo  # which computes a little, or the first checkpoint would import it
        from torch.utils.checkpoint import checkpoint
        L, x = 2 * 4 * 8 * 8, torch.ones(4, 8, requires_grad=True)
        def linear(): return nn.Linear(8, 8, bias=False)
        def module(name, forward, **parts):
            made = type(name, (nn.Module,), {"forward": forward})()
            for key, part in parts.items(): setattr(made, key, part)
            return made
        def layers(work):
            with flopspy.count(layers=True) as block: work()
            profile = block.report().profile
            assert not profile["warnings"] and not nn.modules.module._global_forward_hooks
            return {each["name"]: each for each in profile["layers"]}
        def passes(work):
            parts = "forward_flops", "backward_flops", "recomputed_flops"
            return {name: [each[part] / L for part in parts] for name, each in layers(work).items()}
"""


@pytest.mark.parametrize("python", TORCHES)
def test_shared_checkpointed_and_twin_modules(shop, python):
    source = f"""{MODELS}
        for reentrant in (True, False):
            # Its own product lies in the checkpointed function, outside any inner module.
            def forward(self, x): return checkpoint(lambda x: (self.shared(x) @ torch.eye(8)).tanh(), x, use_reentrant=reentrant)
            shared = linear()
            model = nn.Sequential(*(module("Block", forward, shared=shared) for _ in "12"), linear())
            found = passes(lambda: model(x).sum().backward())
            assert found == {{"Sequential": [5, 8, 4], "0": [2, 3, 2], "1": [2, 3, 2], "0.shared": [2, 4, 2], "2": [1, 2, 0]}}, found
            found = passes(lambda: checkpoint(nn.Sequential(linear(), nn.Tanh()), x, use_reentrant=reentrant).sum().backward())
            assert found["0"] == found["Sequential"] == [1, 2, 1], found

        student, teacher = nn.Sequential(linear()), nn.Sequential(linear(), linear())
        found = passes(lambda: (student(x) - teacher(x).detach()).sum().backward())
        assert found == {{"Sequential": [1, 2, 0], "0": [1, 2, 0], "Sequential#2": [2, 0, 0], "Sequential#2.0": [1, 0, 0], "Sequential#2.1": [1, 0, 0]}}, found

        # A container never runs, and a method other than forward() calls the parts.
        stack = module("Stack", None, blocks=nn.ModuleList([linear(), linear()]))
        type(stack).step = lambda self, x: self.blocks[1](self.blocks[0](self.blocks[0](x)))
        found = layers(lambda: stack.step(x))
        rows = {{name: (each["class"], each["parameters"], each["calls"], each["forward_flops"] // L) for name, each in found.items()}}
        assert rows == {{"Stack": ("Stack", 128, 0, 3), "blocks": ("ModuleList", 128, 0, 3), "blocks.0": ("Linear", 64, 2, 2), "blocks.1": ("Linear", 64, 1, 1)}}, rows
        assert found["blocks.0"]["shapes"] == "4x8 -> 4x8"

        # The gradient by x is one product. Differentiating that by its two factors is two more, and
        # the forward product's own gradients another two.
        model = nn.Sequential(linear(), nn.Tanh())
        def penalty(): torch.autograd.grad(model(x).sum(), x, create_graph=True)[0].square().sum().backward()
        assert passes(penalty)["0"] == [1, 5, 0]

        tree = module("Tree", lambda self, x, depth=70: self(self.leaf(x), depth - 1) if depth else x, leaf=linear())
        assert passes(lambda: tree(x)) == {{"Tree": [70, 0, 0], "leaf": [70, 0, 0]}}

        def fail(self, x): raise error
        for error in (ValueError(), KeyboardInterrupt()):
            def work():
                with contextlib.suppress(type(error)): nn.Sequential(module("Broken", fail))(x)
                linear()(x)
            found = passes(work)
            assert found["Linear"] == [1, 0, 0] and found["Sequential"] == [0, 0, 0], found
        assert len(layers(lambda: [nn.MSELoss()(model(x), x) for _ in range(9)])) == 4
    """
    shop.python(source, python=python)


def test_ranges_compiled_models_and_other_followers(script):
    source = f"""{MODELS}
        from torch.profiler import record_function
        model = nn.Sequential(linear(), linear())
        def regions(**options):
            with flopspy.count(**options) as block, record_function("outer"), record_function("é"): model(x)
            return [(each["name"], each["flops"]) for each in block.report().profile["regions"]]
        assert regions(layers=True) == [("outer", 2 * L), ("é", 2 * L)] and regions() == []

        compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
        assert passes(lambda: compiled(x).sum().backward()) == {{"OptimizedModule": [2, 4, 0]}}

        from torch._dynamo.testing import CompileCounter
        from torch.jit._trace import trace
        counter = CompileCounter()
        counted = torch.compile(nn.Sequential(linear(), nn.Tanh()), backend=counter, fullgraph=True)
        for rows in (1, 2, 3):
            assert layers(lambda: (counted(x), linear()(x[:rows])))["Linear"]["shapes"] == f"{{rows}}x8 -> {{rows}}x8"
        assert counter.frame_count == 1
        assert passes(lambda: (trace(model, x), torch.export.export(model, (x,), strict=True), linear()(x)))["Linear"] == [1, 0, 0]

        from concurrent.futures import ThreadPoolExecutor
        policy = module("Policy", lambda self, x: torch.distributions.Normal(x @ torch.eye(8), 1))
        found = passes(lambda: ThreadPoolExecutor(1).submit(policy, model(x)).result().mean.sum().backward())
        assert (found["Sequential"], found["Policy"]) == ([2, 4, 0], [1, 1, 0]), found

        teacher = nn.Sequential(linear())
        def work():
            with flopspy.FlopMeasure(model, display=False, warmup_step=0) as measure, flopspy.Tracker() as tracker:
                tracker.start(model)
                teacher(x).sum().backward(), model(x).sum().backward(), compiled(x), measure.step()
            rows = {{name: sum(each.values()) // L for name, each in measure.get_flop_counts().items()}}
            assert (rows["Sequential"], rows["Sequential#2"], rows["Global"]) == (6, 3, 11), rows
            report = tracker.report()
            assert [report.model_forward_flop, report.model_backward_flop, report.other_flop, report.overall_flop] == [4 * L, 4 * L, 3 * L, 11 * L]
        assert layers(work)["Sequential"]["calls"] == 1

        formulas = {{torch.ops.aten.mm: lambda *shapes, **named: 7}}
        with torch.inference_mode(), flopspy.FlopMeasure(model, display=False, warmup_step=0, custom_mapping=formulas) as measure:
            model(torch.ones(4, 8)), measure.step()
        assert measure.get_total_flops() == 14 and measure.get_flop_counts()["Sequential.1"] == {{torch.ops.aten.mm: 7}}
    """
    script(source, python=TORCH)


LLAMA = """
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM
    torch.manual_seed(0)
    model = LlamaForCausalLM(LlamaConfig(vocab_size=100, hidden_size=32, intermediate_size=64, num_hidden_layers=3, num_attention_heads=2))
    tokens = torch.arange(8)[None]
"""
# Seven linear layers on one token, and the head.
BLOCK, HEAD = 2 * (4 * 32 * 32 + 3 * 32 * 64), 2 * 32 * 100


def test_an_unmodified_script_and_the_views_of_its_profile(shop):
    source = (
        LLAMA
        + "    model(tokens, labels=tokens).loss.backward(); torch.ones(5, 5) @ torch.ones(5, 5)"
    )
    result = shop.run("--layers", TORCH, shop.write("train.py", source))
    attention = 2 * 2 * 8 * 8 * 32
    layers = {each["name"]: each for each in result.profile["layers"]}
    block = layers["model.layers.1"]
    assert (block["class"], block["parameters"], block["calls"]) == ("LlamaDecoderLayer", BLOCK // 2 + 64, 1)  # fmt: skip
    assert (block["forward_flops"], block["backward_flops"]) == (8 * BLOCK + attention, 16 * BLOCK + 2.5 * attention)  # fmt: skip
    model = layers["LlamaForCausalLM"]
    assert model["forward_flops"] + model["backward_flops"] == result.flops - 250
    assert re.search(r"\n +0\.\.2 \(3\) .*\n +self_attn .*\n +q_proj ", result.stderr)
    assert re.search(r"\(no layer\) +250 ", result.stderr)

    shop.write("p.json", json.dumps(result.profile))
    report = functools.partial(shop.bare, COMMAND, "report", "p.json")
    rows = csv.DictReader(report("--group-by", "layer", "--format", "csv").stdout.splitlines())
    groups = {row["layer"]: int(row["flops"]) for row in rows}
    assert (sum(groups.values()), groups["lm_head"], groups["(no layer)"]) == (result.flops, 24 * HEAD, 250)  # fmt: skip
    merged = json.loads(report("p.json", "--format", "json").stdout)["layers"]
    assert [(each["name"], each["calls"], each["backward_flops"], each["parameters"]) for each in merged] == [
        (name, 2 * each["calls"], 2 * each["backward_flops"], each["parameters"]) for name, each in layers.items()
    ]  # fmt: skip
    filtered = json.loads(report("--filter", "layer=LlamaMLP", "--format", "json").stdout)
    assert filtered["total_flops"] == 3 * 3 * 8 * 3 * 2 * 32 * 64


def test_generation_tells_prefill_from_decoding(shop):
    source = LLAMA + "    print(model.generate(tokens, min_new_tokens=101, max_new_tokens=101))"
    result = shop.run("--layers", TORCH, shop.write("write.py", source))
    decoding = sum(2 * 2 * keys * 32 for keys in range(9, 109))
    regions = {each["name"]: (each["entries"], each["flops"]) for each in result.profile["regions"]}
    assert regions == {
        "prefill": (1, 3 * (8 * BLOCK + 2 * 2 * 8 * 8 * 32) + HEAD),
        "decoding": (100, 100 * (3 * BLOCK + HEAD) + 3 * decoding),
    }
    [attention] = [site for site in result.sites if site["routine"] == "attention"]
    shapes = {each["shape"]: each["calls"] for each in attention["shapes"]}
    assert shapes == {"1x2x1x16 decoding": 300, "1x2x8x16 keys=8": 3}


def test_ddp_and_fsdp(shop):
    source = """
        import torch, torch.nn as nn, torch.distributed as dist
        from torch.distributed.fsdp import fully_shard
        dist.init_process_group("gloo")
        def named(name): return type(name, (nn.Sequential,), {})
        sharded = named("Sharded")(nn.Linear(8, 16), nn.Linear(16, 8))
        for each in (*sharded, sharded): fully_shard(each)
        replicated = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(8, 4)))
        for model in (sharded, replicated): model(torch.ones(4, 8)).sum().backward()
        dist.destroy_process_group()
    """
    launch = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"  # fmt: skip
    result = shop.run("--layers", TORCH, *launch, shop.write("job.py", source), GLOO_SOCKET_IFNAME="lo")  # fmt: skip
    assert (result.status, result.warnings) == (0, []), result
    keys = "parameters", "calls", "forward_flops", "backward_flops"
    layers = {each["name"]: [each[key] for key in keys] for each in result.profile["layers"]}
    assert layers["0"] == [144, 2, 2 * 1024, 2 * 1024]
    assert layers["1"] == [136, 2, 2 * 1024, 4 * 1024]
    assert layers["module.0"] == layers["DistributedDataParallel"] == [36, 2, 2 * 256, 2 * 256]


@pytest.mark.soak
def test_fine_tuning_distilgpt2(shop):
    """Two steps on 2 x 64 tokens. With its dropout, attention on the CPU is plain products."""
    result = shop.run("--layers", TORCH, ROOT / "examples/fine_tune.py", 2, timeout=900)
    tokens, width = 2 * 2 * 64, 768
    block, head = 24 * tokens * width**2 + 4 * tokens * 64 * width, 2 * tokens * width * 50_257
    layers = {each["name"]: [each["forward_flops"], each["backward_flops"]] for each in result.profile["layers"]}  # fmt: skip
    assert [layers[f"transformer.h.{i}"] for i in range(6)] == [[block, 2 * block]] * 6
    assert layers["lm_head"] == [head, 2 * head]
    assert sum(layers["GPT2LMHeadModel"]) == result.flops == 3 * (6 * block + head)
    assert result.warnings == []
