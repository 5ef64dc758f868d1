"""Starts the native command. It is not in the package, because importing that opens a run."""

from __future__ import annotations

import os
import signal
import sys


def find_native(name: str) -> str:
    here = os.path.dirname(os.path.abspath(__file__))
    # Some systems keep a wheel's native files under lib64.
    for folder in (here, "/lib64/".join(here.rsplit("/lib/", 1))):
        path = os.path.join(folder, ".flopspy.mesonpy.libs", name)
        if os.path.exists(path):
            return path
    raise ImportError(f"flopspy: {name} is missing from {here}. Install flopspy again with pip.")


def environment_at_start() -> dict[bytes, bytes]:
    """Python may have added LC_CTYPE, which the program must not see."""
    try:
        with open("/proc/self/environ", "rb") as file:
            had_locale = b"\0LC_CTYPE=" in b"\0" + file.read()
    except OSError:
        had_locale = True
    return {name: value for name, value in os.environb.items() if had_locale or name != b"LC_CTYPE"}


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(find_native("flopspy"), ["flopspy", *sys.argv[1:]], environment_at_start())


def start_if_named() -> None:
    """While Python imports the package of `python -m NAME`, that name is missing from sys.argv."""
    if sys.argv[:1] == ["-m"] and len(sys.orig_argv) > len(sys.argv):
        word = sys.orig_argv[-len(sys.argv)]
        if (word.partition("m")[2] if word.startswith("-") else word) == "flopspy":
            main()
