"""What flopspy costs real programs, against bare runs.

Usage: programs.py BUILD_FOLDER PYTHON programs|pytorch|science [ROUNDS]
"""

from __future__ import annotations

import os
import re
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

WORKLOADS = str(Path(__file__).with_name("workloads.py").absolute())
CALLGRIND = ("valgrind", "--tool=callgrind", "--trace-children=yes")
# Without --nest-libcall it sees no call from Python's modules. The filter only spares the disk.
UFTRACE = ("uftrace", "record", "--force", "--nest-libcall", "--time-filter=1s")
HPCC_ORDER = 2000
SETTINGS = {
    "OMP_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    # For hpcc: OpenBLAS, and Open MPI with no daemon.
    "LD_LIBRARY_PATH": f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/openblas-pthread",
    "OMPI_MCA_btl": "self",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_ess_singleton_isolated": "1",
}

Prefix = tuple[str, ...]  # for env, before the command


class Case(NamedTuple):
    name: str
    target: float | None  # in instructions, for what the clock's noise would hide
    command: tuple[str, ...] = ()  # that is measured whole, with its report; or else:
    workload: str = ""
    timed: int = 10  # times
    counted: int = 1
    tool: str = ""  # in place of the preload
    program: str = ""  # in the build folder, in place of workloads.py
    clock_target: float | None = None  # such a case is also set beside an empty preload
    is_traced: bool = False  # and beside uftrace


def cases_of(part: str, python: str) -> list[Case]:
    if part == "science":
        return [
            Case("FFTW, 64 points", 1.1, (), "fftw", 2_000_000, 20_000, program="bench/transforms"),
            Case("SciPy's product, 100 entries", 1.1, (), "sparse", 100_000, 10_000),
            Case("numpy.fft.fft, 64 points", None, (), "fft", 100_000, 10_000),
        ]
    if part == "pytorch":
        return [
            Case("A step of ResNet-18", 1.01, workload="resnet"),
            Case("A step of an MLP", None, (), "mlp", 1000, 300, clock_target=1.02),
            Case("The same in flop_budget", 1.05, (), "mlp", 1000, 300, "budget"),
            Case("The same in FlopCounterMode", None, (), "mlp", 200, 0, "counter"),
            Case("import torch", 1.03, (python, "-c", "import torch")),
        ]
    return [
        Case(
            "import numpy", None, (python, "-c", "import numpy"), clock_target=1.03, is_traced=True
        ),
        Case("hpcc", 1.01, ("hpcc",)),
        Case("LogisticRegression.fit", 1.01, workload="logistic"),
        Case("KMeans.fit", 1.01, workload="k-means"),
        Case("Lasso.fit", None, (), "lasso", 50, 5, clock_target=1.05, is_traced=True),
        Case("NumPy's dot, n=4", None, workload="dot", timed=500_000, counted=50_000),
    ]


def run(*command: str, folder: str) -> str:
    if "hpcc" in command:
        lines = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text().splitlines()
        lines[5], lines[10], lines[11] = f"{HPCC_ORDER} Ns", "1 Ps", "1 Qs"
        Path(folder, "hpccinf.txt").write_text("\n".join(lines))
    environment = {**os.environ, **SETTINGS}
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=True
    ).stdout


def judge(line: str, ratio: float, target: float | None) -> bool:
    is_met = not target or ratio <= target
    verdict = f": at most {target} is {'met' if is_met else 'MISSED'}" if target else ""
    print(f"  {line}{verdict}", flush=True)
    return is_met


class Bench:
    def __init__(self, build: Path, python: str, rounds: int) -> None:
        self.build, self.python, self.rounds = build, python, rounds

    def spy(self, case: Case) -> Prefix:
        if case.tool:
            return (f"PYTHONPATH={self.build}/site-packages",)
        return (f"LD_PRELOAD={self.build}/libflopspy.so", "FLOP_BUDGET=1P")

    def command(self, case: Case, prefix: Prefix, times: int) -> tuple[str, ...]:
        program = (str(self.build / case.program),) if case.program else (self.python, WORKLOADS)
        words = case.command or (*program, case.workload, str(times))
        return ("env", *prefix, *words, *([case.tool] if prefix and case.tool else []))

    def seconds(self, case: Case, prefix: Prefix) -> float:
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            output = run(*self.command(case, prefix, case.timed), folder=folder)
            return time.perf_counter() - start if case.command else float(output)

    def instructions(self, case: Case, prefix: Prefix) -> float:
        with tempfile.TemporaryDirectory() as folder:
            # A child starts with its parent's count, unless that has just been dumped.
            mark = f"--dump-before={'clone' if case.command else 'getsid'}"
            run(*CALLGRIND, mark, *self.command(case, prefix, case.counted), folder=folder)
            dumps = Path(folder).glob("callgrind.out.*" if case.command else "callgrind.out.*.2")
            totals = (re.findall(r"(?m)^totals: (\d+)", dump.read_text()) for dump in dumps)
            return sum(int(each) for found in totals for each in found) / case.counted

    def measure(self, case: Case) -> bool:
        floor = [(f"LD_PRELOAD={self.build}/bench/empty.so",)] if case.clock_target else []
        ways = [(), self.spy(case), *floor]
        rounds = [[self.seconds(case, way) for way in ways] for _ in range(self.rounds)]
        seconds = statistics.median(each[0] for each in rounds)

        def multiple(way: int) -> tuple[str, float]:
            low, ratio, high = statistics.quantiles([each[way] / each[0] for each in rounds], n=4)
            return f"{ratio:.3f} ({low:.3f} to {high:.3f})", ratio

        print(f"\n{case.name}")
        text, ratio = multiple(1)
        is_met = judge(f"{text} times {1e6 * seconds:,.2f} µs", ratio, case.clock_target)
        if floor:
            print(f"  {multiple(2)[0]} with an empty preload")
        if case.is_traced:
            print(f"  {self.seconds(case, UFTRACE) / seconds:.1f} under uftrace, in one run")
        if not case.counted:
            return is_met
        with ThreadPoolExecutor() as pool:
            bare, spied = pool.map(lambda way: self.instructions(case, way), ways[:2])
        line = f"{spied / bare:.4f} times {bare:,.0f} instructions"
        return judge(line, spied / bare, case.target) and is_met


def main() -> int:
    bench = Bench(
        Path(sys.argv[1]).absolute(), sys.argv[2], int(sys.argv[4]) if sys.argv[4:] else 9
    )
    print(f"Times are the median of {bench.rounds} interleaved pairs, and quartiles.")
    results = [bench.measure(case) for case in cases_of(sys.argv[3], bench.python)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
