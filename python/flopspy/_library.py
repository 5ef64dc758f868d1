"""Attaches libflopspy.so, and declares what it exports through interpose/backend/offer.h."""

from __future__ import annotations

import ctypes
import errno
import math
import operator
import os
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_uint32, c_uint64, py_object
from typing import Any

from _flopspy_command import find_native

VERSION = "0.3.0"
NO_LIMIT = 2**128 - 1


class Wide(ctypes.Structure):
    _fields_ = (("low", c_uint64), ("high", c_uint64))

    @classmethod
    def of(cls, value: int) -> Wide:
        return cls(value % 2**64, value >> 64)

    def __int__(self) -> int:
        return int(self.high << 64 | self.low)


class ScopeState(ctypes.Structure):
    _fields_ = (
        ("flops", Wide),
        ("calls", c_uint64),
        ("recomputed_flops", c_uint64),
        ("crossing", c_char_p),
        ("since", c_uint64),
        ("handle", c_int),
        ("strand", c_uint32),
        ("with_workers", c_bool),
    )


class RoutineTotal(ctypes.Structure):
    _fields_ = (
        ("flops", Wide),
        ("name", c_char_p),
        ("type", c_char_p),
        ("direction", c_uint32),
        ("accuracy", c_uint32),
        ("layer", c_uint64),
    )


def _attach() -> tuple[ctypes.CDLL, bool]:
    program = ctypes.CDLL(None)
    if hasattr(program, "flopspy_version"):
        return program, True
    # Tells the library to print no report unless asked, and to leave bad settings to us.
    os.putenv("FLOPSPY_IMPORTING", "1")
    try:
        return ctypes.CDLL(find_native("libflopspy.so"), ctypes.RTLD_GLOBAL), False
    finally:
        os.unsetenv("FLOPSPY_IMPORTING")


_library, WAS_PRELOADED = _attach()
_version = ctypes.CFUNCTYPE(c_char_p)(("flopspy_version", _library))().decode()
if _version != VERSION:
    raise ImportError(
        f"flopspy: this package is version {VERSION}, but libflopspy.so {_version} is preloaded. "
        "Preload the same version, as this environment's `flopspy run` does, or none."
    )


def _declare(name: str, result: Any, *arguments: Any, slow: bool = False) -> Any:
    """Only a slow function lets go of the GIL, since getting it back can take milliseconds."""
    prototype = ctypes.CFUNCTYPE if slow else ctypes.PYFUNCTYPE
    return prototype(result, *arguments).in_dll(_library, f"flopspy_private_{name}")


_problem = _declare("problem", c_char_p)()
if _problem:
    raise ImportError(f"flopspy: {_problem.decode(errors='replace')}")

_Sizes = POINTER(ctypes.c_int64)
_State = POINTER(ScopeState)

_parse_amount = _declare("parse_amount", c_char_p, c_char_p, POINTER(Wide))
region_depth = _declare("region_depth", c_uint32)
region_begin = _declare("region_begin", None, c_char_p)
region_end = _declare("region_end", None, c_uint32)
regions_forget = _declare("regions_forget", None)
add_flops = _declare("add_flops", c_int, c_char_p, Wide)
write_profile = _declare("write_profile", c_int, c_char_p, slow=True)
budget_exceeded = _declare("budget_exceeded", c_int)
scope_begin = _declare("scope_begin", None, _State, Wide, c_int)
scope_read = _declare("scope_read", None, _State)
scope_end = _declare("scope_end", c_bool, _State, py_object, py_object)
snapshot = _declare("snapshot", None, _State, py_object, py_object)
trap_prepare = _declare("trap_prepare", c_bool, py_object, py_object, py_object, c_int, c_int)
trap_set_tracing = _declare("trap_set_tracing", None, c_bool)
trap_is_in_call = _declare("trap_is_in_call", c_bool)
own_thread = _declare("own_thread", c_size_t)
is_users = _declare("is_users", c_bool, c_char_p)
_is_control = _declare("is_control", c_bool, c_uint32)
warning_effect = _declare("warning_effect", c_int, c_char_p)
report = _declare(
    "report", c_bool, c_char_p, c_char_p, Wide, POINTER(c_char_p), c_char_p, py_object
)
_save = _declare("save", c_int, c_char_p, c_char_p, c_size_t, slow=True)
check_path = _declare("check_path", c_int, c_char_p)
warning = _declare("warning", c_char_p, _State, POINTER(c_uint32), POINTER(c_char_p))
routine_totals = _declare("routine_totals", c_size_t, c_char_p, c_bool, POINTER(RoutineTotal))
load_layers = _declare("load_layers", None)
has_formula = _declare("has_formula", c_bool, c_char_p)
price_operator = _declare("price_operator", c_bool, c_char_p, c_char_p, _Sizes, POINTER(Wide))
take_contraction = _declare("take_contraction", c_bool)
peak = _declare("peak", c_uint64, c_char_p, c_int)


def printable(name: str) -> str:
    """Without the controls and direction marks that would disturb the text around it."""
    return "".join("?" if _is_control(ord(each)) else each for each in name)


def encode_name(name: str, what: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"{what} must be a string, not {name!r}.")
    if not name or "\0" in name:
        raise ValueError(f"{what} must be some text with no NUL in it, not {name!r}.")
    return name.encode(errors="replace")


def amount_of(value: Any, what: str) -> int:
    """A number of FLOPs, from a number of any kind or from text as FLOP_BUDGET takes it."""
    if isinstance(value, str):
        parsed = Wide()
        problem = _parse_amount(encode_name(value, what), parsed)
        if problem:
            raise ValueError(f"{what} {value!r} {problem.decode()}.")
        return int(parsed)
    if isinstance(value, bool) or not hasattr(value, "__float__"):
        raise TypeError(f"{what} must be a number of FLOPs, such as 1e9 or '1.5T', not {value!r}.")
    try:
        number: float = operator.index(value)
    except TypeError:
        number = float(value)
    if not 0 <= number < NO_LIMIT:
        raise ValueError(f"{what} must be a number of FLOPs from 0 to 1e38, not {value!r}.")
    return math.floor(number)


def encode_path(path: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(os.path.expanduser(path))
    if not encoded or b"\0" in encoded:
        raise ValueError(f"{path!r} is no path. Name a file.")
    return encoded


def raise_if_failed(error: int, path: str | os.PathLike[str]) -> None:
    if error:
        remedy = " (make its folder first)" if error == errno.ENOENT else ""
        raise OSError(error, f"cannot write: {os.strerror(error)}{remedy}", os.fspath(path))


def ensure_writable(path: str | os.PathLike[str]) -> None:
    raise_if_failed(check_path(encode_path(path).replace(b"%", b"%%")), path)


def save(path: str | os.PathLike[str], data: bytes) -> None:
    """Replaces a file whole or not at all."""
    raise_if_failed(_save(encode_path(path), data, len(data)), path)
