"""How much of real programs' arithmetic lies in counted calls, and whether a plain run says so.

Each program is audited once. Then it is sampled by `flopspy run`, and repeats the same work for a
few seconds. This fails unless each program below one half is warned of, and none above 95%.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any, Callable, NamedTuple

WORKLOADS = str(Path(__file__).with_name("share_workloads.py").absolute())
SAMPLED_SECONDS = 3
MUST_WARN_BELOW = 0.5
MUST_NOT_WARN_ABOVE = 0.95
HPCC_ORDER = 1500
SETTINGS = {
    "OMP_NUM_THREADS": "1",
    # Open MPI with no daemon.
    "OMPI_MCA_btl": "self",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_ess_singleton_isolated": "1",
}
OPENBLAS = f"LD_LIBRARY_PATH=/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/openblas-pthread"

SILICON = """\
&control pseudo_dir='/usr/share/espresso/pseudo', disk_io='none' /
&system ibrav=2, celldm(1)=10.2, nat=2, ntyp=1, ecutwfc=25 /
&electrons /
ATOMIC_SPECIES
Si 28.086 Si.pz-vbc.UPF
ATOMIC_POSITIONS alat
Si 0 0 0
Si 0.25 0.25 0.25
K_POINTS automatic
4 4 4 1 1 1
"""
R_DATA = "set.seed(1); x <- matrix(runif(5000 * 40), 5000); y <- rbinom(5000, 1, x[, 1])"

Profile = dict[str, Any]


class Program(NamedTuple):
    title: str
    # Given the environments' folder, and for how many seconds to repeat the work.
    command: Callable[[Path, int], list[str]]


def python(name: str, environment: str = "venv") -> Callable[[Path, int], list[str]]:
    return lambda deps, seconds: [f"{deps}/{environment}/bin/python", WORKLOADS, name, str(seconds)]


def petsc(_: Path, seconds: int) -> list[str]:
    package = next(Path("/usr/lib/petscdir").glob("*/*-real/lib/python3/dist-packages"))
    return ["env", f"PYTHONPATH={package}", "/usr/bin/python3", WORKLOADS, "petsc", str(seconds)]


def espresso(_: Path, seconds: int) -> list[str]:
    Path("silicon.in").write_text(SILICON)
    return ["sh", "-ec", "pw.x -in silicon.in; " * max(seconds, 1)]


def hpcc(_: Path, __: int) -> list[str]:
    lines = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text().splitlines()
    lines[5], lines[10], lines[11] = f"{HPCC_ORDER} Ns", "1 Ps", "1 Qs"
    Path("hpccinf.txt").write_text("\n".join(lines))
    return ["hpcc"]


def r(work: str) -> Callable[[Path, int], list[str]]:
    loop = "end <- proc.time()[1] + {}; repeat {{ {}; if (proc.time()[1] >= end) break }}"
    return lambda _, seconds: [
        *("Rscript", "--default-packages=stats"),
        *("-e", R_DATA, "-e", loop.format(seconds, work)),
    ]


def octave(_: Path, seconds: int) -> list[str]:
    loop = f"a = rand(400); last = cputime + {seconds}; do inv(a) * a; until cputime >= last"
    return ["octave-cli", "--no-history", "--eval", loop]


PROGRAMS = {
    "hpcc": Program("HPC Challenge", hpcc),
    "octave": Program("Octave, an inverse and a product", octave),
    "espresso": Program("Quantum ESPRESSO, silicon's ground state", espresso),
    "petsc": Program("PETSc, conjugate gradients with ILU", petsc),
    "glm": Program("R's `glm`", r("glm(y ~ x, family = binomial)")),
    "loess": Program("R's `loess`", r("loess(y ~ x[, 1] + x[, 2], subset = 1:1500)")),
    "lbfgs": Program("scikit-learn's `LogisticRegression`, `lbfgs`", python("lbfgs")),
    "saga": Program("The same with `saga`", python("saga")),
    "k-means": Program("scikit-learn's `KMeans`", python("k-means")),
    "transformer": Program("A transformer's training step", python("transformer", "torch")),
    "ndimage": Program("`scipy.ndimage.gaussian_filter`", python("ndimage")),
    "fft": Program("`numpy.fft.fft2`", python("fft")),
    "elementwise": Program("NumPy, element by element", python("elementwise")),
}


def profile_of(name: str, subcommand: str, options: argparse.Namespace, kept: Path) -> Profile:
    path = kept / f"{name}.{subcommand}.json"
    if not (subcommand == "audit" and options.reuse and path.exists()):
        seconds = SAMPLED_SECONDS if subcommand == "run" else 0
        command = ["env", OPENBLAS, options.build / "flopspy", subcommand, "-o", path, "--"]
        command += PROGRAMS[name].command(options.deps, seconds)
        done = subprocess.run(command, env={**os.environ, **SETTINGS}, capture_output=True)
        if done.returncode:
            sys.exit(f"flopspy {subcommand} of {name} failed:\n{done.stderr.decode()}")
    profile: Profile = json.loads(path.read_text())
    return profile


def warning_of(profile: Profile, code: str) -> str:
    return next((each["message"] for each in profile["warnings"] if each["code"] == code), "")


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def measure(name: str, options: argparse.Namespace, kept: Path) -> bool:
    audited, sampled = (profile_of(name, each, options, kept) for each in ("audit", "run"))
    if "unseen" not in sampled:
        sys.exit("flopspy run took no samples. Set FLOPSPY_SAMPLE=ptrace, and try again.")
    if gap := warning_of(audited, "audit_gap"):
        print(f"{name}: {gap}", file=sys.stderr)
    audit = audited["audit"]
    executed = audit["executed_flops"]
    apart = sum(place["executed_flops"] for place in audit["places"] if place["elementwise"])
    # Where nearly all is element-wise, the rest is no more than a program's start.
    share = audit["executed_in_calls"] / (executed - apart) if apart < 0.95 * executed else None
    place = re.search(
        r"above all in (.*?)(, from|\. It is)", warning_of(sampled, "unseen_arithmetic")
    )
    must_warn = share is not None and share < MUST_WARN_BELOW
    may_warn = share is not None and share <= MUST_NOT_WARN_ABOVE
    is_right = may_warn if place else not must_warn
    cells = [
        PROGRAMS[name].title,
        f"{executed / 1e6:,.0f}",
        percent(apart / executed),
        percent(share),
    ]
    cells.append((f"`{place[1]}`" if place else "none") + ("" if is_right else " (WRONG)"))
    print(f"| {' | '.join(cells)} |", flush=True)
    return is_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda path: Path(path).absolute())
    parser.add_argument("deps", type=lambda path: Path(path).absolute(), help="the environments")
    parser.add_argument("names", nargs="*", metavar="program", help=", ".join(PROGRAMS))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the profiles there")
    parser.add_argument("--reuse", action="store_true", help="take the audits that are there")
    options = parser.parse_intermixed_args()
    for name in set(options.names) - set(PROGRAMS):
        parser.error(f"there is no program '{name}'. Choose from: {', '.join(PROGRAMS)}.")
    print("| Program | MFLOP executed | Element-wise | Of the rest, in counted calls | Warning |")
    print("|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        kept = (options.keep or Path(folder)).absolute()
        kept.mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        results = [measure(name, options, kept) for name in options.names or PROGRAMS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
