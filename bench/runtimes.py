"""What flopspy costs llama.cpp, JAX and Keras: runtimes.py BUILD_FOLDER ENVIRONMENTS [ROUNDS]"""

from __future__ import annotations

import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable

from bench.programs import WORKLOADS, run

MOST_RATIO = 1.02
MOST_DELAY = 0.1
# 30 layers of width 576, as SmolLM has, in float16 and with few words.
LLAMA = "30", "576", "9", "3", "1536", "8000"

# Given what goes before the command, returns the seconds and the output.
Measure = Callable[[tuple[str, ...]], tuple[float, str]]


def compare(
    name: str, measure: Measure, preload: tuple[str, ...], rounds: int
) -> tuple[float, float]:
    """Returns the ratio and the difference of the times, or infinity if the outputs differ."""
    pairs = [(measure(("env",)), measure(preload)) for _ in range(rounds)]
    low, ratio, high = statistics.quantiles([b[0] / a[0] for a, b in pairs], n=4)
    delay = statistics.median(b[0] - a[0] for a, b in pairs)
    bare = statistics.median(a[0] for a, _ in pairs)
    print(f"\n{name}\n  {ratio:.3f} ({low:.3f} to {high:.3f}) times {1e3 * bare:,.2f} ms")
    print(f"  which is {1e3 * delay:+,.2f} ms", flush=True)
    if any(a[1] != b[1] for a, b in pairs):
        print("  MISSED: the outputs differ")
        return float("inf"), float("inf")
    return ratio, delay


def main(build: Path, deps: Path, rounds: int, folder: str) -> bool:
    # On one core, since how their threads fall on several differs from run to run by a tenth.
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    preload = "env", f"LD_PRELOAD={build}/libflopspy.so", "FLOP_BUDGET=1P"
    jax, keras = f"{deps}/venv/bin/python", f"{deps}/tensorflow/bin/python"
    run(keras, str(Path(__file__).with_name("random_llama.py")), "m.gguf", *LLAMA, folder=folder)

    def token(prefix: tuple[str, ...]) -> tuple[float, str]:
        options = "-m", "m.gguf", "-p", "0", "-n", "8", "-r", "8", "-t", "1", "-o", "json"
        output = run(*prefix, f"{deps}/clients/bin/llama-bench", *options, folder=folder)
        return min(json.loads(output)[0]["samples_ns"]) / 8e9, ""

    def step(python: str, name: str) -> Measure:
        def measure(prefix: tuple[str, ...]) -> tuple[float, str]:
            *output, seconds = run(*prefix, python, WORKLOADS, name, "300", folder=folder).split()
            return float(seconds), " ".join(output)

        return measure

    def start(prefix: tuple[str, ...]) -> tuple[float, str]:
        began = time.perf_counter()
        run(*prefix, "FLOPSPY_REPORT=none", jax, "-c", "import jax", folder=folder)
        return time.perf_counter() - began, ""

    print(f"Times are the median of {rounds} interleaved pairs, and quartiles.")
    ratios = [
        compare("A token of llama.cpp", token, preload, rounds)[0],
        compare("A step of JAX", step(jax, "jax"), preload, rounds)[0],
        compare("A step of Keras", step(keras, "keras"), preload, rounds)[0],
    ]
    delay = compare("import jax", start, preload, rounds)[1]
    is_met = max(ratios) <= MOST_RATIO and delay <= MOST_DELAY
    print(f"\nAt most {MOST_RATIO} and {MOST_DELAY} s is {'met' if is_met else 'MISSED'}")
    return is_met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        count = int(sys.argv[3]) if sys.argv[3:] else 9
        sys.exit(not main(Path(sys.argv[1]).absolute(), Path(sys.argv[2]), count, scratch))
