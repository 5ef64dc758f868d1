"""A compiled function counts what it counts in eager mode, which is worked out by hand here."""

import signal

import pytest
from torch_prelude import PRELUDE

from harness import DEPS, PACKAGE, PROGRAMS, TORCH, line_of
from lines import run_lines
from versions import IN_CI, IN_SOAK

pytestmark = pytest.mark.heavy

OLDEST = DEPS / "torch-2.8/bin/python"
COMPILERS = [
    pytest.param(TORCH, id="newest", marks=IN_CI),
    pytest.param(OLDEST, id="2.8", marks=IN_SOAK),
]

HELPERS = f"""{PRELUDE}
    from torch import compile
    from torch.nn.attention.flex_attention import flex_attention
    def products(a, v, rows):
        loops = (a @ v).sum() + v @ v + torch.addmv(a[:, 0], a, v, beta=2, alpha=3).sum() + (rows @ rows.mT).sum()
        by_hand = (a * v).sum()
        return loops + by_hand + torch.outer(v, v).sum() + torch.linalg.vecdot(a, a).sum() + (a @ a.T).sum()
    def tuned(layer, *inputs, backends="CPP"):
        with torch.no_grad(), torch._inductor.config.patch(freezing=True):
            layer = compile(layer, options=dict(max_autotune=True, max_autotune_gemm_backends=backends))
            layer(*inputs)
        def run():
            with torch.no_grad(): layer(*inputs)
        return run
"""
PRODUCTS = 600 + 60 + 600 + 7 * 60 + 2 * 30 * 30 + 600 + 2 * 10 * 10 * 30


@pytest.fixture(autouse=True)
def link_sleef(shop, python):
    """The kernels that conda-forge's PyTorch 2.8 generates need a library that it does not link."""
    if python == OLDEST:
        sleef = OLDEST.parent.parent / "lib/libsleef.so.3"
        script = f'#!/bin/sh\ncase "$*" in *-shared*) set -- "$@" {sleef};; esac\nexec g++ "$@"\n'
        shop.inductor["CXX"] = shop.write("bin/g++", script)
        shop.inductor["CXX"].chmod(0o755)


def without_imports(result):
    """PyTorch 2.8 multiplies two pairs of numbers as it imports its compiler."""
    return sum(site["flops"] for site in result.sites if site["shapes"][0]["shape"] != "1x1x1")


def check(shop, python, prelude, cases):
    result, counted = run_lines(shop, python, prelude, cases, FLOPSPY_STACKS="all", **shop.inductor)
    assert counted == cases
    assert result.warnings == []
    assert {site["file"] for site in result.sites} == {str(shop.folder / "cases.py")}


@pytest.mark.parametrize("python", COMPILERS)
def test_products_that_become_loops(shop, python):
    cases = {
        "products(x(10, 30), x(30), x(7, 1, 30))": (PRODUCTS, 0),
        "compile(products)(x(10, 30), x(30), x(7, 1, 30))": (PRODUCTS, 0),
        "f = compile(lambda a, b: a @ b.mT, dynamic=True); back(f(g(7, 1, 30), g(7, 1, 30)))": (420, 840),
        "back(f(g(5, 1, 9), g(5, 1, 9)))": (90, 180),
    }  # fmt: skip
    check(shop, python, HELPERS, cases)


TEMPLATES = """
    template = tuned(nn.Linear(64, 32).eval(), x(16, 64))
    best = tuned(nn.Linear(64, 48).eval(), x(16, 64), backends="ATEN,CPP")
    batched = tuned(torch.bmm, x(3, 16, 64), x(3, 64, 32))
"""


@pytest.mark.soak
@pytest.mark.parametrize("python", COMPILERS)
def test_templates_regions_and_wrappers(shop, python):
    prelude = f"""{HELPERS}
    region = torch.compiler.nested_compile_region(lambda a, v: (a @ v).relu())
    """
    cases = {
        "compile(lambda a, v: torch.linalg.solve(a, a @ v))(x(10, 10), x(10))": (200 + 815, 0),
        "compile(lambda a, v: region(a, region(a, v)))(x(10, 10), x(10))": (400, 0),
        "compile(lambda a, v: a @ v + 1, options={'cpp_wrapper': True})(x(10, 30), x(30))": (600, 0),
        "compile(lambda a, v: a @ v + 2)(x(10, 30).bfloat16(), x(30).bfloat16())": (600, 0),
        "compile(lambda a: torch.fft.rfft(a + 1).abs())(x(4, 64))": (3840, 0),
    }  # fmt: skip
    if python != OLDEST:  # whose templates do not compile with Debian's compiler
        prelude += TEMPLATES
        cases |= {"template()": (65_536, 0), "best()": (98_304, 0), "batched()": (3 * 65_536, 0)}
        cases["with torch.no_grad(): compile(flex_attention)(*[x(1, 4, 64, 32)] * 3)"] = (2**21, 0)
    check(shop, python, prelude, cases)


LAYER = """
    import threading, torch, torch._inductor.compile_fx
    layer = torch.compile(lambda a, v: (a @ v).relu())
    def work():
        for _ in range(3):
            print(layer(torch.ones(100, 300), torch.ones(300)).sum().item(), flush=True)
    worker = threading.Thread(target=work)  # in which PyTorch's settings are its own
    worker.start()
    worker.join()
"""


@pytest.mark.parametrize("python", COMPILERS)
def test_caches_serve_runs_with_and_without_flopspy(shop, python):
    script = shop.write("layer.py", LAYER)
    hits = "import torch._dynamo.utils as u; print(u.counters['inductor']['fxgraph_cache_hit'])"
    script.write_text(f"{script.read_text()}\n{hits}")
    cache = {**shop.inductor, "TORCHINDUCTOR_CACHE_DIR": shop.folder / "cache"}
    output = "30000.0\n" * 3

    unwatched = shop.spy(python, script, FLOPSPY_TORCH_COMPILE=0, **cache)
    assert (unwatched.stdout, without_imports(unwatched)) == (f"{output}0\n", 0)
    assert "blind_spot" in unwatched.warnings
    stopped = shop.spy(python, script, FLOP_BUDGET=179_999, **cache)
    assert (stopped.status, stopped.stdout) == (-signal.SIGABRT, "30000.0\n" * 2)
    assert f"mv 100x1x300 at layer.py:{line_of(LAYER, 'lambda')}" in stopped.stderr
    warm = shop.run("--", python, script, **cache)
    assert (warm.stdout, without_imports(warm), warm.warnings) == (f"{output}1\n", 180_000, [])
    assert shop.bare(python, script, **cache).stdout == f"{output}1\n"


@pytest.mark.soak
@pytest.mark.parametrize("python", COMPILERS)
def test_what_cannot_be_priced_is_warned_of(shop, python):
    source = f"""{HELPERS}
    a, v = x(10, 30), x(30)
    earlier, harmless = compile(lambda: a @ v), compile(lambda: a + v)
    earlier(), harmless()
    import flopspy
    class Layer(nn.Module):
        def forward(self, a, v): return a @ v
    package = torch._inductor.aoti_compile_and_package(torch.export.export(Layer(), (a, v)))
    torch._dynamo.config.capture_dynamic_output_shape_ops = True
    for work in (
        harmless,
        compile(lambda: (a @ v).sin()),
        earlier,
        compile(lambda: torch.cond(v.sum() > 0, lambda: a @ v, lambda: a.sum(1))),
        compile(lambda: a[a[:, 0] > 0] @ v, fullgraph=True),
        lambda: torch._inductor.aoti_load_package(package)(a, v),
    ):
        with flopspy.count() as block: work()
        print(block.total_flops, *[w["message"][:25] for w in block.report().profile["warnings"] if w["code"] != "no_calls"])
    """
    result = shop.python(source, python=python, timeout=900, **shop.inductor)
    assert result.stdout.splitlines() == [
        "0",
        "600",
        "0 A graph that was compiled",
        "0 A product in a compiled g",
        "0 A product in a compiled g",
        "0 A matrix kernel that torc",
    ]


@pytest.mark.soak
@pytest.mark.parametrize("python", COMPILERS)
def test_an_exception_from_a_signal_handler_reaches_the_program(shop, python):
    """A trace function stands for the handler, since it too may raise between any two lines."""
    source = """
    import sys, flopspy, torch
    layer = torch.compile(lambda a: a + 1)
    layer(torch.ones(3, 4))
    def time_out(frame, event, _):
        if frame.f_code.co_name == "charges_for":
            raise TimeoutError
    sys.settrace(time_out)
    try: layer(torch.ones(3, 4))
    except TimeoutError: print("timed out")
    """
    assert shop.python(source, python=python, **shop.inductor).stdout == "timed out\n"


IN_BOTH = ["mixtral"]
OTHERS = ["llama", "gpt2", "gemma2", "qwen3_moe", "mamba", "bert", "t5", "bart", "vit", "resnet"]


@pytest.mark.parametrize(
    "names", [IN_BOTH, pytest.param(OTHERS, marks=IN_SOAK)], ids=["few", "rest"]
)
@pytest.mark.parametrize("python", COMPILERS)
def test_architectures(shop, python, names):
    script = PROGRAMS / "architectures.py"
    result = shop.bare(python, script, *names, PYTHONPATH=PACKAGE, timeout=1800, **shop.inductor)
    assert result.status == 0, result
    print(result.stdout)
    rows = [line.split() for line in result.stdout.splitlines()]
    assert [row[0] for row in rows] == names
    for name, *counts in rows:
        eager, compiled, plain, quantized = map(int, counts)
        assert eager > 2 * plain > 0, name
        assert (compiled, quantized) == (pytest.approx(eager, rel=0.01), plain), name
