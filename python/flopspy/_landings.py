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

_own_packages: set[str] = set()


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def note_own(module: object) -> None:
    """A package that opens a budget is the user's, even if it is installed."""
    if _package(module) != _package(__name__):
        _own_packages.add(_package(module))


def note_opener(frames: list[FrameType]) -> None:
    for frame in frames:
        if frame.f_globals.get("__name__") != "contextlib":
            return note_own(frame.f_globals.get("__name__"))


@functools.lru_cache(maxsize=4096)
def _is_users(file: str) -> bool:
    """Libraries make code up under names like <string>."""
    return not file.startswith("<") and bool(_library.is_users(file.encode(errors="replace")))


def is_landing(frame: FrameType, offset: int) -> bool:
    code = frame.f_code
    is_own = _is_users(code.co_filename) or (
        _package(frame.f_globals.get("__name__")) in _own_packages
    )
    return (is_own or "sleep" in code.co_names) and offset in _landings(code, is_own)


@functools.lru_cache(maxsize=256)
def _handlers(code: CodeType) -> dict[int, int]:
    """Empty before Python 3.11, where instructions enter and leave each `try`."""
    entries = getattr(dis.Bytecode(code), "exception_entries", ())
    return {at: entry.target for entry in entries for at in range(entry.start, entry.end, 2)}


def are_handled_alike(code: CodeType, offset: int, other: int) -> bool:
    handlers = _handlers(code)
    return handlers.get(offset) == handlers.get(other)


@functools.lru_cache(maxsize=256)
def _landings(code: CodeType, is_own: bool) -> set[int]:
    """The offsets at which a line begins to compute, or a loop goes round.

    That leaves out a bare `try:`, which may follow a lock's acquire(). It also leaves out the end
    of a `with` and the body of a `finally`, which are known by being compiled more than once.
    """
    steps = list(dis.get_instructions(code))
    starts, line, texts = dict(dis.findlinestarts(code)), None, {}
    for step, following in zip(steps, steps[1:] + steps[:1]):
        line = starts.get(step.offset, line)
        texts[step.offset] = (line, step.opname, step.argrepr, following.argrepr)
    copies = collections.Counter(texts.values())
    found = set()
    for step in steps:
        at, name = step.offset, step.opname
        if name.startswith(("LOAD_", "PUSH_NULL")) and step.argrepr != "None":
            if copies[texts[at]] == 1:
                found.add(at)
        elif "JUMP" in name and "NO_INTERRUPT" not in name and step.argval <= at:
            head = step.argval
            if copies[texts[head]] == 1 and are_handled_alike(code, at, head):
                # A jump within one line is no new line to sys.monitoring.
                found |= {head, at} if texts[head][0] == texts[at][0] else {head}
    sleeps = {texts[step.offset][0] for step in steps if step.argval == "sleep"}
    return {at for at in found if is_own or texts[at][0] in sleeps}
