"""Builds small programs, and runs them with and without flopspy."""

import collections
import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from targets import TARGETS

ROOT = Path(__file__).parent.parent
PROGRAMS = ROOT / "tests/programs"
BUILD = Path(os.environ.get("FLOPSPY_BUILD", ROOT / "build/dev"))
DEPS = Path(os.environ.get("FLOPSPY_DEPS", Path.home() / ".cache/flopspy"))
LIBRARY = BUILD / "libflopspy.so"
COMMAND = BUILD / "flopspy"
PACKAGE = BUILD / "site-packages"
TARGET = TARGETS[os.environ.get("FLOPSPY_TARGET", "native")](DEPS)
SYSTEM = TARGET.libraries

COMPILERS = {".c": "gcc", ".cpp": "g++", ".f90": "gfortran"}

G = 12_000
BIG = 2_000_000
WARM = 40

# Debian's alternatives decide what a bare -lblas means, so each library is named by its file.
REFERENCE = [SYSTEM / "blas/libblas.so.3"]
REFERENCE_64 = [SYSTEM / "blas64/libblas64.so.3"]
LAPACK = TARGET.lapack()
LAPACK_64 = [SYSTEM / "lapack64/liblapack64.so.3", *REFERENCE_64]
OPENBLAS = [TARGET.openblas]
OPENBLAS_OPENMP = [SYSTEM / "openblas-openmp/libopenblas.so.0"]
OPENBLAS_64 = [SYSTEM / "openblas64-pthread/libopenblas64.so.0"]
BLIS = [SYSTEM / "blis-pthread/libblas.so.3"]
CLIENTS = DEPS / "clients"
MKL = [CLIENTS / "lib/libmkl_rt.so"]
SERVERS = DEPS / "servers/usr"
TORCH = DEPS / "torch/bin/python"
TENSORFLOW = DEPS / "tensorflow/bin/python"


class Result:
    def __init__(self, status, stdout, stderr, profile):
        self.status, self.stdout, self.stderr, self.profile = status, stdout, stderr, profile

    def __repr__(self):
        return f"<status {self.status}\n{self.stdout}\n{self.stderr}>"

    @property
    def flops(self):
        return self.profile["total_flops"]

    @property
    def calls(self):
        return self.profile["total_calls"]

    @property
    def sites(self):
        return self.profile["sites"]

    @property
    def warnings(self):
        return [warning["code"] for warning in self.profile["warnings"]]

    @property
    def reports(self):
        return self.stderr.count("FLOP in ") + self.stderr.count(") in ")

    @property
    def by_region(self):
        """The FLOPs of each region with those inside it, by its path."""
        paths = []
        for region in self.profile["regions"]:
            parent = region["parent"]
            paths.append(region["name"] if parent is None else f"{paths[parent]}/{region['name']}")
        return {path: region["flops"] for path, region in zip(paths, self.profile["regions"])}

    @property
    def by_routine(self):
        totals = collections.Counter()
        for site in self.sites:
            totals[site["routine"]] += site["flops"]
        return dict(totals)


def line_of(source, marker):
    """The line that holds `marker`, in a source as Workshop.compile() writes it."""
    lines = textwrap.dedent(source).splitlines()
    return next(number for number, line in enumerate(lines, start=1) if marker in line)


def wait_until(condition, seconds=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.02)
    return value


class Workshop:
    """One test's folder."""

    def __init__(self, folder):
        self.folder = folder
        self.output = folder / "profile.json"
        # Without a cache of its own, torch.compile would skip what an earlier run compiled. With
        # one, it would first try the compiler on each of the processor's instruction sets.
        self.inductor = {
            "TORCHINDUCTOR_CACHE_DIR": folder / "compiled",
            "TORCHINDUCTOR_VEC_ISA_OK": 1,
        }

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def compile(
        self, source, *flags, name="app", link=REFERENCE, suffix=".c", compiler=None, prelude=True
    ):
        compiler = TARGET.prefix + (compiler or COMPILERS[suffix])
        if not isinstance(source, Path):
            source = self.write(name + suffix, source)
        if prelude and suffix != ".f90":
            flags = ("-D_GNU_SOURCE", "-include", PROGRAMS / "g.h", *flags)
        paths = [f"-Wl,-rpath,{library.parent}" for library in link]
        target = self.folder / name
        command = [compiler, "-g", "-O1", "-w", source, "-o", target, "-pthread"]
        command += ["-Wl,--no-as-needed", *link, *paths, *flags, *TARGET.flags()]
        subprocess.run(command, check=True, cwd=self.folder)
        return target

    def main(self, body, *flags, **options):
        return self.compile(f"int main(int argc, char **argv) {{ {body} }}", *flags, **options)

    def library(self, name, source, *flags, link=(), **options):
        return self.compile(source, "-shared", "-fPIC", *flags, name=name, link=link, **options)

    def start(self, *command, popen=None, **variables):
        environment = {
            k: v for k, v in os.environ.items() if not k.startswith(("FLOP_", "FLOPSPY"))
        }
        environment.update({k: str(v) for k, v in variables.items() if v is not None})
        options = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        return subprocess.Popen(
            [str(word) for word in TARGET.command(command)],
            env=environment,
            cwd=self.folder,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            **{**options, **(popen or {})},
        )

    def finish(self, process, timeout=120):
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        profile = None
        if self.output.is_file():
            profile = json.loads(self.output.read_bytes())
            self.output.unlink()
            assert sum(site["flops"] for site in profile["sites"]) == profile["total_flops"]
        return Result(process.returncode, stdout, stderr, profile)

    def bare(self, *command, timeout=120, **variables):
        return self.finish(self.start(*command, **variables), timeout)

    def spy(self, *command, **variables):
        """Under the bare preload, with a profile."""
        defaults = {"LD_PRELOAD": LIBRARY, "FLOPSPY_OUTPUT": self.output}
        return self.bare(*command, **{**defaults, **variables})

    def run(self, *arguments, **variables):
        """Under `flopspy run`, with a profile."""
        return self.bare(COMMAND, "run", "-o", self.output, *arguments, **variables)

    def python(self, source, *arguments, python=sys.executable, **variables):
        """A script that may import the package. It must succeed."""
        script = self.write("script.py", source)
        result = self.bare(python, script, *arguments, **{"PYTHONPATH": PACKAGE, **variables})
        assert result.status == 0, result.stdout + result.stderr
        return result

    def same(self, *command, **variables):
        """Under the preload, having checked that it succeeds and prints as it does without."""
        bare = self.bare(*command, **variables)
        result = self.spy(*command, **variables)
        assert bare.status == 0, bare
        assert (result.status, result.stdout) == (0, bare.stdout), result
        return result
