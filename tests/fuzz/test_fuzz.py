"""Each parser under libFuzzer, for FUZZ_SECONDS."""

import json
import os
import re
import shutil

import pytest

from harness import BUILD, ROOT

TARGETS = re.findall(r"void fuzz_(\w+)\(", (ROOT / "tests/fuzz/targets.c").read_text())
TENSORS = [{"name": name, "dim": [2, 3, 4, 4], "dataType": "CUDNN_DATA_HALF"} for name in "xwy"]
NODES = [
    {"operation": "CONVOLUTION_FORWARD", "X": "x", "W": "w", "Y": "y"},
    {"operation": "OPERATION_MATMUL", "matA": "x", "matB": "w", "matC": "y"},
    {"operation": "SDPA_BWD", "Q": "x", "K": "w", "O": "y", "seqLenQ": "x"},
]
SETTINGS = ["\x001,5T", "\x01signal:USR2", "\x0816-bit=989T,fp32=67T", "\nredis://me@[::1]:7/2"]
SEEDS = {
    "addresses": ["/lib/a.so\x00ab\x001\x001\x0016\x00"],
    "amount": ["1,000,000", "2.5E15", "3 gflops"],
    "json": ['{"a": [1.5e3, "\\ud83d\\ude00", null, true]}'],
    "launcher": ["3 7 1 2(x3),1"],
    "plan": [json.dumps({"operationGraph": {"tensors": TENSORS, "nodes": NODES}})],
    "profile": [path.read_text() for path in ROOT.glob("tests/profiles/*.json")],
    "redirection": ["MOVED 3999 ::1:6381", "ASK 1 :7000"],
    "settings": SETTINGS,
    "spelling": ["scipy_cblas_zdotc_sub64_", "LAPACKE_dgesv_work"],
    "store": ["flopspy-store 1\ndefault\thead\t1 2 30 4 1 0 0 \ndefault\ta\t4 3 2 1 node\n"],
}


@pytest.mark.heavy
@pytest.mark.parametrize("target", TARGETS)
def test_parser_survives(shop, target):
    for number, seed in enumerate(SEEDS.get(target, ["seed"])):
        shop.write(f"corpus/{number}", seed)
    if target == "elf":
        small = shop.library("small.so", "void f(void) {}", "-g0", "-Wl,-z,noseparate-code")
        shutil.copy(small, shop.folder / "corpus")
    seconds = int(os.environ.get("FUZZ_SECONDS", "2"))
    options = (f"-max_total_time={seconds}", "-seed=1", "-timeout=20", "corpus")
    result = shop.bare(f"{BUILD}-fuzz/tests/fuzz/fuzz", *options, FUZZ_TARGET=target, timeout=seconds + 100)  # fmt: skip
    assert (result.status, "\nDone " in result.stderr) == (0, True), result.stderr[-3000:]
