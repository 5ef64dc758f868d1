"""What a whole process costs."""

from __future__ import annotations

import subprocess
import time


def measure(command: list[str]) -> tuple[float, int]:
    """Seconds, and peak KiB. Through time(1), since a child of Python begins with its memory."""
    start = time.perf_counter()
    done = subprocess.run(
        ["time", "-f", "%M", *command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=True,
    )
    return time.perf_counter() - start, int(done.stderr.split()[-1])
