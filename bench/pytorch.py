"""What flopspy costs PyTorch and NumPy, against bare runs: pytorch.py BUILD PYTHON [ROUNDS]"""

from __future__ import annotations

import os
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable

TARGET = 1.03
BUDGET_TARGET = 1.05
TRAIN = str(Path(__file__).with_name("train.py"))
IMPORT = ("-c", "import torch")
TINY_DOT = (
    "-c",
    "import numpy, timeit; dot = numpy.ones(4).dot; x = numpy.ones(4)\n"
    "print(min(timeit.repeat(lambda: dot(x), number=50_000, repeat=10)) / 50_000)",
)
CALLGRIND = (
    "valgrind",
    "--tool=callgrind",
    "--trace-children=yes",
    f"--callgrind-out-file={os.devnull}",
)


class Bench:
    def __init__(self, build: str, python: str, rounds: int) -> None:
        self.bare = ("env", python)
        self.flopspy = ("env", f"LD_PRELOAD={build}/libflopspy.so", "FLOP_BUDGET=1P", python)
        self.package = ("env", f"PYTHONPATH={build}/site-packages", python)
        self.rounds = rounds

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        environment = {**os.environ, "OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)

    def instructions(self, *commands: tuple[str, ...]) -> list[int]:
        """Of each, with the report and whatever process that starts."""

        def count(command: tuple[str, ...]) -> int:
            log = self.run(*CALLGRIND, *command).stderr
            return sum(map(int, re.findall(r"Collected : (\d+)", log)))

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(count, commands))

    def step_seconds(self, tool: tuple[str, ...], *arguments: str) -> float:
        return float(self.run(*tool, TRAIN, *arguments).stdout)

    def import_seconds(self, tool: tuple[str, ...]) -> float:
        start = time.perf_counter()
        self.run(*tool, *IMPORT)
        return time.perf_counter() - start

    def show(self, name: str, bare: Callable[[], float], other: Callable[[], float]) -> None:
        pairs = [(bare(), other()) for _ in range(self.rounds)]
        low, ratio, high = statistics.quantiles([b / a for a, b in pairs], n=4)
        microseconds = 1e6 * statistics.median(a for a, _ in pairs)
        print(f"  {name:16} {ratio:.3f} ({low:.3f} to {high:.3f}) times {microseconds:,.2f} µs")

    def judge(self, name: str, bare: float, spied: float, target: float = TARGET) -> bool:
        met = spied <= target * bare
        figures = f"{spied / bare:.4f} times {bare:,.0f} instructions"
        print(f"  {name:16} {figures}: at most {target} is {'met' if met else 'MISSED'}")
        return met

    def training(self) -> bool:
        print("\nOne step of an MLP (64-128-128-10, batch 32, Adam)", flush=True)

        def bare() -> float:
            return self.step_seconds(self.bare, "1000")

        self.show("flopspy", bare, lambda: self.step_seconds(self.flopspy, "1000"))
        self.show("flop_budget", bare, lambda: self.step_seconds(self.package, "1000", "budget"))
        self.show("FlopCounterMode", bare, lambda: self.step_seconds(self.bare, "200", "counter"))
        tools = ((self.bare, ""), (self.flopspy, ""), (self.package, "budget"))
        counts = self.instructions(
            *((*start, TRAIN, steps, tool) for start, tool in tools for steps in ("50", "550"))
        )
        step, spied, budgeted = ((b - a) / 500 for a, b in zip(counts[::2], counts[1::2]))
        is_met = self.judge("flopspy", step, spied)
        return self.judge("flop_budget", step, budgeted, BUDGET_TARGET) and is_met

    def tiny_call(self) -> None:
        print("\nNumPy's dot, n=4", flush=True)
        self.show(
            "flopspy",
            lambda: float(self.run(*self.bare, *TINY_DOT).stdout),
            lambda: float(self.run(*self.flopspy, *TINY_DOT).stdout),
        )

    def importing(self) -> bool:
        print("\nimport torch", flush=True)
        self.show(
            "flopspy",
            lambda: self.import_seconds(self.bare),
            lambda: self.import_seconds(self.flopspy),
        )
        bare, spied = self.instructions((*self.bare, *IMPORT), (*self.flopspy, *IMPORT))
        return self.judge("flopspy", bare, spied)


def main() -> int:
    bench = Bench(sys.argv[1], sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else 15)
    print(f"Times are the median of {bench.rounds} interleaved pairs, and quartiles.")
    bench.tiny_call()
    return 0 if all([bench.training(), bench.importing()]) else 1


if __name__ == "__main__":
    sys.exit(main())
