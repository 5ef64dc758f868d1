"""What --layers costs a run of the Hugging Face Trainer: layers.py BUILD_FOLDER PYTHON [ROUNDS]"""

from __future__ import annotations

import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from bench.programs import run

MOST_RATIO = 1.05
SCRIPT = str(Path(__file__).parent.parent.absolute() / "examples/fine_tune.py")


def measure(*command: str) -> tuple[float, float]:
    """The seconds of the whole command, and of its training alone."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        output = run(*command, folder=folder)
    return time.perf_counter() - start, float(re.findall(r"'train_runtime': '?([\d.]+)", output)[0])


def main(build: Path, python: str, rounds: int) -> bool:
    measure(python, SCRIPT, "1")  # fetches the model
    offline, flopspy = ("env", "HF_HUB_OFFLINE=1"), (str(build / "flopspy"), "run")
    ways = {"bare": (), "flopspy run": flopspy, "With --layers": (*flopspy, "--layers")}
    times: dict[str, list[tuple[float, float]]] = {way: [] for way in ways}
    for index in range(rounds):
        for way in list(ways)[:: -1 if index % 2 else 1]:
            times[way].append(measure(*offline, *ways[way], python, SCRIPT))
    print(f"Times are the median of {rounds} interleaved rounds, and quartiles.")
    ratios = []
    for way in list(ways)[1:]:
        print(f"\n{way}")
        for part, name in enumerate(("the whole command", "its training")):
            bare = [each[part] for each in times["bare"]]
            pairs = zip(times[way], bare)
            low, ratio, high = statistics.quantiles([a[part] / b for a, b in pairs], n=4)
            seconds = statistics.median(bare)
            print(f"  {ratio:.3f} ({low:.3f} to {high:.3f}) times {seconds:.1f} s, {name}")
            ratios.append(ratio)
    print(f"\nAt most {MOST_RATIO} is {'met' if max(ratios) <= MOST_RATIO else 'MISSED'}")
    return max(ratios) <= MOST_RATIO


if __name__ == "__main__":
    rounds = int(sys.argv[3]) if sys.argv[3:] else 9
    sys.exit(not main(Path(sys.argv[1]).absolute(), sys.argv[2], rounds))
