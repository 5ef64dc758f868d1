"""The transformer of examples/ has one total, which its README works out, in five frameworks."""

import sys

import pytest

from harness import CLIENTS, ROOT, TENSORFLOW, TORCH

pytestmark = pytest.mark.heavy

FOLDER = ROOT / "examples/transformer"
TOTAL = 2 * (4 * 2 * 16 * 64 * 64 + 2 * 2 * 4 * 16**3 + 2 * 2 * 16 * 64 * 256) + 2 * 16 * 64 * 100
PYTHONS = {"numpy": sys.executable, "torch": TORCH, "jax": sys.executable, "tensorflow": TENSORFLOW}


@pytest.mark.parametrize("name", [*PYTHONS, "ggml"])
def test_one_total(shop, name):
    if name == "ggml":
        link = [CLIENTS / f"lib/libggml-{part}.so" for part in ("cpu", "base")]
        source = FOLDER / "with_ggml.c"
        command = [shop.compile(source, f"-I{CLIENTS}/include", link=link, prelude=False)]
    else:
        source = FOLDER / f"with_{name}.py"
        command = [PYTHONS[name], source]
    result = shop.run("--", *command)
    assert (result.stdout, result.flops, result.warnings) == ("(16, 100)\n", TOTAL, [])
    assert {site["file"] for site in result.sites} == {str(source)}
    assert f"**{TOTAL:,} FLOPs**" in (FOLDER / "README.md").read_text()
