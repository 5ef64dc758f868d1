"""The places where an exception may be raised out of the blue, and the program can go on.

They are the user's own lines, since a library may be halfway through anything. The one exception
is a line on which a library sleeps, as joblib does while it waits for its workers.
"""

from __future__ import annotations

import collections
import dis
import functools
from types import CodeType, FrameType

from . import _library

_LOADING = ("LOAD_", "PUSH_NULL")
_RESUMING = "JUMP_BACKWARD_NO_INTERRUPT"  # in an `await`, or after an `except`

_own_packages: set[str] = set()


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def note_own(module: object) -> None:
    """A package that opens a budget is the user's, even if it is installed."""
    if _package(module) not in (_package(__name__), "_flopspy_pytest"):
        _own_packages.add(_package(module))


def note_opener(frames: list[FrameType]) -> None:
    for frame in frames:
        if frame.f_globals.get("__name__") != "contextlib":
            return note_own(frame.f_globals.get("__name__"))


@functools.lru_cache(maxsize=4096)
def _is_users(file: str) -> bool:
    """Libraries make code up under names like <string>."""
    return not file.startswith("<") and bool(_library.is_users(file.encode(errors="replace")))


def is_own(frame: FrameType) -> bool:
    package = _package(frame.f_globals.get("__name__"))
    return _is_users(frame.f_code.co_filename) or package in _own_packages


def is_landing(frame: FrameType) -> bool:
    code, is_users = frame.f_code, is_own(frame)
    return (is_users or "sleep" in code.co_names) and frame.f_lasti in _landings(code, is_users)


@functools.lru_cache(maxsize=256)
def handlers(code: CodeType) -> dict[int, int]:
    """By offset. Empty before Python 3.11, where instructions enter and leave each `try`."""
    entries = getattr(dis.Bytecode(code), "exception_entries", ())
    return {at: entry.target for entry in entries for at in range(entry.start, entry.end, 2)}


@functools.lru_cache(maxsize=256)
def _landings(code: CodeType, is_own: bool) -> set[int]:
    """The offsets at which a line begins to compute, or a loop goes round.

    Not every line will do. The first after a wait is often a `try:` that follows a lock's
    acquire(), the end of a `with`, or the body of a `finally`. Only the bytecode tells them apart:
    the first two load nothing but None, and the last is compiled more than once.
    """
    steps, handler = list(dis.get_instructions(code)), handlers(code).get
    line_at = {at: line for start, end, line in code.co_lines() for at in range(start, end)}
    loads = [s.offset for s in steps if s.opname.startswith(_LOADING) and s.argrepr != "None"]
    catches = [s.argval for s in steps if s.opname == "SETUP_FINALLY"]  # in Python 3.10
    beginnings = [at for at in loads if line_at[at] != line_at.get(at - 1) or at in catches]
    jumps = [(s.offset, s.argval) for s in steps if "JUMP" in s.opname and s.opname != _RESUMING]
    loops = [to for at, to in jumps if to <= at and handler(to) == handler(at)]
    copies = collections.Counter(line_at[at] for at in beginnings)
    lines = (
        line_at.values() if is_own else [line_at[s.offset] for s in steps if s.argval == "sleep"]
    )
    allowed = {line for line in lines if copies[line] <= 1}
    return {at for at in beginnings + loops if line_at[at] in allowed}
