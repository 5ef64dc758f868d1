"""Calls every arithmetic routine that a cblas.h declares and a library has.

Usage: every_blas.py HEADER LIBRARY BITS INTERFACE, where INTERFACE is fortran, rows or columns.
Prints, for each routine, the FLOPs that the oracle expects and a digest of all its results.
"""

import ctypes
import hashlib
import json
import random
import re
import struct
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

import headers
import oracle

CALLS = 20  # enough for the last ones to take the hot path
SIZES = {"m": 7, "n": 9, "k": 4, "kl": 2, "ku": 3}
GROUP_SIZES = [2, 3]
LEADING = 16
ENUMS = {"trans": (111, b"N"), "uplo": (121, b"U"), "diag": (132, b"U"), "offset": (173, b"F")}


class Caller:
    def __init__(self, library, bits, interface):
        self.library = ctypes.CDLL(library)
        self.integer = ctypes.c_int64 if bits == "64" else ctypes.c_int32
        self.interface = interface
        self.fortran = interface == "fortran"
        numbers = random.Random(1)
        self.values = [numbers.uniform(0.1, 0.2) for _ in range(8000)]

    def buffer(self, routine):
        code = "d" if re.match("(?!dsdot)[dz]", routine) else "f"
        data = struct.pack(f"{len(self.values)}{code}", *self.values)
        self.buffers.append(ctypes.create_string_buffer(data))
        return self.buffers[-1]

    def integer_values(self, name, left):
        """For each group."""
        if name in SIZES:
            return [SIZES[name], SIZES[name] + 1]
        for pattern, values in {
            "ld.*": [LEADING] * 2,
            "inc.*": [1, 1],
            "stride.*": [LEADING * LEADING],
            "group_count": [len(GROUP_SIZES)],
            "group_size|batch_size": GROUP_SIZES,
            "indx": range(1, LEADING),
            "layout|order": [101 if self.interface == "rows" else 102],
            "side": [141 if left else 142] * 2,
            "[ab]o": [0],
        }.items():
            if re.fullmatch(pattern, name):
                return list(values)
        return next(([code] * 2 for p, (code, _) in ENUMS.items() if name.startswith(p)), None)

    def argument(self, routine, parameter, left):
        name = re.sub("_array$", "", parameter.name)
        by_reference = self.fortran or parameter.is_pointer
        letter = next((c for p, (_, c) in ENUMS.items() if name.startswith(p)), None)
        letter = (b"L" if left else b"r") if name == "side" else letter
        if self.fortran and letter:
            return letter * 2
        values = self.integer_values(name, left)
        if values:
            kind = (
                ctypes.c_int
                if "CBLAS_" in parameter.type and "INT" not in parameter.type
                else self.integer
            )
            return (kind * len(values))(*values) if by_reference else kind(values[0])
        if parameter.type.count("*") == 2:
            pointers = [ctypes.addressof(self.buffer(routine)) for _ in range(sum(GROUP_SIZES))]
            return (ctypes.c_void_p * len(pointers))(*pointers)
        if not parameter.is_pointer:
            kind = ctypes.c_double if "double" in parameter.type else ctypes.c_float
            value = kind(0.5) if parameter.is_floating else ctypes.c_uint16(0x3800)
            return ctypes.byref(value) if by_reference else value
        return self.buffer(routine)

    def call(self, routine, function, prototype, left):
        self.buffers = []
        parameters = [
            p for p in prototype.parameters if not self.fortran or p.name not in ("layout", "order")
        ]
        arguments = [self.argument(routine, parameter, left) for parameter in parameters]
        arguments += [ctypes.c_size_t(1) for argument in arguments if isinstance(argument, bytes)]
        function.restype = {"float": ctypes.c_float, "double": ctypes.c_double}.get(
            prototype.result
        )
        results = [function(*arguments) for _ in range(CALLS)]
        return repr(results).encode() + b"".join(buffer.raw for buffer in self.buffers)


def expected(routine, left):
    first = oracle.flops(routine, left=left, **SIZES)
    if routine.endswith("_batch"):
        second = oracle.flops(
            routine, left=left, **{name: size + 1 for name, size in SIZES.items()}
        )
        return GROUP_SIZES[0] * first + GROUP_SIZES[1] * second
    return first * (GROUP_SIZES[0] if routine.endswith("_strided") else 1)


def with_standard_names(routine, prototype):
    """OpenBLAS calls the order of gemmt M."""
    renamed = {"m": "n"} if "gemmt" in routine else {}
    return prototype._replace(
        parameters=[p._replace(name=renamed.get(p.name, p.name)) for p in prototype.parameters]
    )


def main(header, library, bits, interface):
    caller = Caller(library, bits, interface)
    found = {}
    for declared, prototype in headers.prototypes(Path(header)).items():
        match = re.fullmatch(r"(scipy_)?cblas_(\w+?)(_sub)?", declared)
        routine = match and match[2]
        if not routine or oracle.flops(routine, left=True, **SIZES) is None:
            continue
        # Fortran's complex functions are called from Fortran, and packing has a test of its own.
        if routine.endswith("_compute") or (caller.fortran and re.match("[cz]dot", routine)):
            continue
        symbol = f"{match[1] or ''}{routine}_" if caller.fortran else declared
        if not hasattr(caller.library, symbol):
            continue
        entry = found.setdefault(routine, {"flops": 0, "digest": ""})
        for left in (True, False):
            function = getattr(caller.library, symbol)
            results = caller.call(routine, function, with_standard_names(routine, prototype), left)
            entry["flops"] += CALLS * expected(routine, left)
            entry["digest"] += hashlib.sha256(results).hexdigest()[:8]
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
