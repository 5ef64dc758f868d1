"""Whole models, forward and backward."""

import ast

import pytest

from harness import PROGRAMS, TORCH
from lines import run_lines

pytestmark = pytest.mark.heavy

PRELUDE = f"import sys; sys.path.append({str(PROGRAMS)!r}); from torch_oracle import *"

VISION = [
    "alexnet", "convnext_tiny", "densenet121", "efficientnet_b0", "mnasnet0_5", "mobilenet_v3_small",
    "r2plus1d_18", "regnet_y_400mf", "resnext50_32x4d", "shufflenet_v2_x0_5", "squeezenet1_1", "swin_t",
    "vit_b_32",
]  # fmt: skip
LANGUAGE = ["distilbert/distilgpt2", "distilbert/distilbert-base-uncased"]

# Forward, and forward and backward.
REFERENCE_VALUES = {
    ("resnet18", 1): (3_628_146_688, 10_648_412_160),
    ("resnet18", 2): (7_256_293_376, 21_296_824_320),
    ("mobilenet_v2", 1): (601_548_544, 1_782_969_600),
}


def train(shop, models, **variables):
    cases = [f"build({name!r}, {batch})().backward()" for name, batch in models]
    result, counted = run_lines(shop, TORCH, PRELUDE, cases, FLOPSPY_STACKS="all", **variables)
    assert result.warnings == []
    return dict(zip(models, counted.values()))


@pytest.mark.parametrize("threads", [1, 2])
def test_reference_values(shop, threads):
    counted = train(shop, REFERENCE_VALUES, OMP_NUM_THREADS=threads)
    assert {model: (f, f + b) for model, (f, b) in counted.items()} == REFERENCE_VALUES


@pytest.mark.parametrize("names", [VISION, LANGUAGE], ids=["vision", "language"])
def test_totals_equal_the_oracle(shop, names):
    models = [(name, 2) for name in names]
    oracle = shop.bare(
        TORCH, "-c", f"{PRELUDE}; print({{m: count(build(*m)) for m in {models}}})", timeout=900
    )
    assert oracle.status == 0, oracle
    assert train(shop, models) == ast.literal_eval(oracle.stdout)
