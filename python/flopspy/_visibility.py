"""Says what a count may be missing."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterable

from ._library import WAS_PRELOADED, printable, warning_effect

_TOTAL_IS_WHOLE = 1  # as in ledger/warnings.h

NOTHING_COUNTED = (
    "No FLOPs were counted. flopspy sees BLAS, LAPACK, convolutions and attention, but not "
    "element-wise work or a program's own loops."
)


class FlopspyWarning(UserWarning):
    """A count may be too low, or is not what its name suggests."""


def warn(message: str) -> None:
    """At the innermost line outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FlopspyWarning, level)


def doubts_in(found: Iterable[tuple[str, str]]) -> list[str]:
    """The messages that bear on a block's count. A misuse of the C interface does not."""
    return [
        printable(message)
        for code, message in found
        if warning_effect(code.encode()) != _TOTAL_IS_WHOLE and code != "misuse"
    ]


def warn_of_blind_spots(found: Iterable[tuple[str, str]], is_empty: bool = False) -> None:
    for doubt in doubts_in(found):
        warn(f"This count may be too low. {doubt}")
    if is_empty:
        warn(NOTHING_COUNTED)


def _start_time(pid: int) -> bytes | None:
    """Tells a process from a later one with its number. None if it has ended."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
    except OSError:
        return None
    return None if fields[0] == b"Z" else fields[19]


def _workers_now() -> dict[int, bytes | None]:
    multiprocessing = sys.modules.get("multiprocessing")
    pids = [child.pid for child in multiprocessing.active_children()] if multiprocessing else []
    server = getattr(sys.modules.get("multiprocessing.forkserver"), "_forkserver", None)
    pids.append(getattr(server, "_forkserver_pid", None))
    return {pid: _start_time(pid) for pid in pids if pid}


_earlier_workers = {} if WAS_PRELOADED else _workers_now()
os.register_at_fork(after_in_child=_earlier_workers.clear)


def unseen_pool() -> str | None:
    """A warning, while workers live that were started before flopspy was imported."""
    for pid, start_time in list(_earlier_workers.items()):
        if start_time is None or _start_time(pid) != start_time:
            _earlier_workers.pop(pid, None)
    if not _earlier_workers:
        return None
    return (
        "A pool of workers was started before flopspy was imported, so what they compute is not "
        "counted. Import flopspy first, or shut the pool down and start another."
    )
