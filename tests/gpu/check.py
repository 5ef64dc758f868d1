"""Checks flopspy on a real GPU, with only Python's standard library: check.py BUILD_FOLDER

Without a GPU it runs what it can, and says what it could not.
"""

import collections
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

BUILD = Path(sys.argv[1])
PROGRAM = BUILD / "gpu-program"
MODELS = Path(__file__).resolve().with_name("models.py")
G = 12_000


def bare(*command, **variables):
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    return subprocess.run(
        list(map(str, command)), env=environment, capture_output=True, text=True, timeout=240
    )


def spy(*command, **variables):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "profile.json")
        done = bare(
            *command, LD_PRELOAD=BUILD / "libflopspy.so", FLOPSPY_OUTPUT=output, **variables
        )
        assert output.exists(), done.stderr
        print(done.stderr)
        return done, json.loads(output.read_text())


def expect(found, wanted):
    assert found == wanted, f"found {found}, not {wanted}"


def same_as_without_flopspy():
    without, (under, _) = bare(PROGRAM), spy(PROGRAM)
    expect((under.returncode, under.stdout), (without.returncode, without.stdout))


def cuda_c_counts():
    done, profile = spy(PROGRAM)
    expect(done.stdout, "launched\n" * 10)
    expect(
        (profile["total_flops"], profile["total_calls"], profile["warnings"]),
        (11 * G + 385, 12, []),
    )
    assert all(site["gpu"]["device"] != "GPU" for site in profile["sites"]), (
        "the device has no name"
    )


def budget_stops_a_launch():
    done, profile = spy(PROGRAM, FLOP_BUDGET=4 * G + 385)
    expect(
        (done.returncode, done.stdout, profile["total_flops"]),
        (-signal.SIGABRT, "launched\n" * 3, 4 * G + 385),
    )


def device_time_agrees_with_events():
    done, profile = spy(PROGRAM, "time", FLOPSPY_GPU_TIME=1)
    timed = profile["sites"][0]["gpu"]
    expect(timed["calls"], 21)
    ratio = timed["seconds"] / 21 / (float(done.stdout) / 20)
    assert 0.9 < ratio < 1.1, f"CUPTI's time is {ratio:.3f} times that of the events"


def overhead():
    pairs = [
        (bare(PROGRAM, "overhead"), spy(PROGRAM, "overhead", FLOPSPY_REPORT="none")[0])
        for _ in range(3)
    ]
    without, under = (min(float(pair[i].stdout) for pair in pairs) for i in (0, 1))
    print(
        f"The host spends {without * 1e6:.2f} µs on a tiny product, and {under / without:.3f} times that under flopspy."
    )


def pytorch(device="cuda"):
    done, profile = spy(sys.executable, MODELS, device)
    expect((done.returncode, profile["warnings"]), (0, []))
    counted = collections.Counter()
    for site in profile["sites"]:
        counted[site["line"] if site["file"] == str(MODELS) else site["function"]] += site["flops"]
        expect("gpu" in site, device == "cuda")
    pattern = r"# (?:on a GPU )?([\d_]+)$" if device == "cuda" else r"# ([\d_]+)$"
    lines = enumerate(MODELS.read_text().splitlines(), start=1)
    expect(dict(counted), {n: int(m[1]) for n, line in lines if (m := re.search(pattern, line))})


def pytorch_on_the_cpu():
    pytorch("cpu")


def cupy():
    work = "import cupy as c; c.ones((10, 30)) @ c.ones((30, 20)); c.linalg.cholesky(c.eye(10))"
    done, profile = spy(sys.executable, "-c", work)
    expect((done.returncode, profile["total_flops"]), (0, G + 385))


def main():
    probe = bare(PROGRAM, "probe")
    has_gpu = probe.returncode == 0
    print(f"Looking for a GPU: {probe.stdout}")
    on_gpu = [
        cuda_c_counts,
        budget_stops_a_launch,
        device_time_agrees_with_events,
        overhead,
        pytorch,
        cupy,
    ]
    outcomes = {}
    for check in [same_as_without_flopspy, pytorch_on_the_cpu, *on_gpu]:
        try:
            outcomes[check] = (
                "not run: no GPU" if check in on_gpu and not has_gpu else check() or "passed"
            )
        except (
            AssertionError,
            KeyError,
            IndexError,
            ValueError,
            subprocess.TimeoutExpired,
        ) as error:
            outcomes[check] = f"FAILED: {error!r}"
    for check, outcome in outcomes.items():
        print(f"{check.__name__}: {outcome}")
    return any(outcome.startswith("FAILED") for outcome in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
