"""What sampling adds to `flopspy run`, in time and in memory.

Usage: python3 -m bench.sampling BUILD_FOLDER TORCH_PYTHON [ROUNDS]
"""

from __future__ import annotations

import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from bench.programs import WORKLOADS, run

MOST_TIME = 1.01
MOST_GROWTH = 1.1

# The program's last act is to print what its parent, the supervisor, has taken so far.
REPORTING = ("sh", "-c", '"$@" >/dev/null && cat /proc/$PPID/schedstat /proc/$PPID/status', "sh")


def measure(build: Path, method: str, command: tuple[str, ...]) -> tuple[float, float, int]:
    """Seconds on the wall, with the report; and the supervisor's CPU seconds and peak KiB."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        flopspy = (str(build / "flopspy"), "run", "--sample", method, "-o", "profile.json")
        output = run(*flopspy, *REPORTING, *command, folder=folder)
        seconds = time.perf_counter() - start
    return seconds, int(output.split()[0]) / 1e9, int(re.findall(r"VmHWM:\s*(\d+)", output)[0])


def compare(build: Path, name: str, command: tuple[str, ...], rounds: int) -> bool:
    ratios, bare, shares = [], [], []
    for index in range(rounds):
        # Each goes first in turn, so that a drift of the machine's speed favours neither.
        order = ("off", "perf") if index % 2 else ("perf", "off")
        runs = {method: measure(build, method, command) for method in order}
        ratios.append(runs["perf"][0] / runs["off"][0])
        bare.append(runs["off"][0])
        shares.append((runs["perf"][1] - runs["off"][1]) / runs["off"][0])
    low, ratio, high = statistics.quantiles(ratios, n=4)
    print(
        f"\n{name}\n  {ratio:.3f} ({low:.3f} to {high:.3f}) times {statistics.median(bare):.2f} s"
    )
    print(f"  The sampler took {statistics.median(shares):.2%} of a core.", flush=True)
    return ratio <= MOST_TIME


def compare_memory(build: Path, resnet: tuple[str, ...]) -> bool:
    steps = (150, 1500)
    short, long = (measure(build, "perf", (*resnet, str(count)))[2] for count in steps)
    print(f"\nThe supervisor's memory, with the ledger: {short:,} KiB after {steps[0]} steps,")
    print(f"  and {long:,} KiB after {steps[1]:,}.")
    return long <= MOST_GROWTH * short


def main() -> int:
    build = Path(sys.argv[1]).absolute()
    rounds = int(sys.argv[3]) if sys.argv[3:] else 21
    resnet = (sys.argv[2], WORKLOADS, "resnet")
    print(f"Times are the median of {rounds} interleaved pairs, and quartiles.")
    results = [
        compare(build, "hpcc", ("hpcc",), rounds),
        compare(build, "Training ResNet-18", (*resnet, "50"), rounds),
        compare_memory(build, resnet),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
