"""Writes operators.tbl as C: generate.py OUT.c"""

from __future__ import annotations

import re
import string
from collections.abc import Iterator
from pathlib import Path

from formulas import table

# By a parameter's name, or else by its mark: the mangled type, and the words that it is passed in.
# Braces enclose each part that the Itanium C++ ABI abbreviates when it comes again.
TYPES = {
    "": ("{R{K{NS_6TensorE}}}", 1),
    "&": ("{R{NS_6TensorE}}", 1),
    "?": ("{R{K{{St8optional}I{NS_6TensorE}E}}}", 1),
    "[]": ("{N{{3c10}8ArrayRef}IlEE}", 2),
    "[]?": ("{N{{3c10}16OptionalArrayRef}IlEE}", 3),
    "transposed": ("b", 1),
    "groups": ("l", 1),
    "gradients": ("St5arrayIb", 1),  # of any length, so nothing can follow
}
BASE_36 = string.digits + string.ascii_uppercase
TENSORS = {"a", "b", "c"}
VALUES = {"stride", "padding", "dilation", "output_padding", "transposed", "groups", "gradients"}


def type_of(parameter: str) -> tuple[str, int]:
    return TYPES.get(parameter) or TYPES[re.sub(r"\w", "", parameter)]


def abbreviate(types: str, scopes: list[str]) -> str:
    """The function's scopes are the first parts. S_ stands for the first, S0_ for the next."""
    parts, text, opened = list(scopes), "", []
    for place, character in enumerate(types):
        if character == "{":
            opened.append((place, len(text)))
        elif character != "}":
            text += character
        else:
            start, length = opened.pop()
            if types[start:place] in parts:
                text = f"{text[:length]}S{BASE_36[parts.index(types[start:place]) - 1]}_"
            else:
                parts.append(types[start:place])
    return text


def reading(parameter: str) -> str:
    name, words = parameter.strip("[]"), f"arch_next_argument(&cursor, {type_of(parameter)[1]})"
    if name in TENSORS:
        return f"if (!tensor_read((void *)*{words}, &o->{name})) return false;"
    return f"memcpy(&o->{name}, {words}, sizeof o->{name});" if name in VALUES else f"{words};"


def source(rows: list[list[str]]) -> Iterator[str]:
    entries = []
    yield '#include "interpose/backends/torch/operators.h"'
    for number, (function, formula, routine, flags, signature) in enumerate(rows):
        path, parameters = function.split("::"), signature.replace("->", "").split()
        yield f"static bool read_{number}(const struct call_frame *frame, struct operands *o) {{"
        yield "struct argument_cursor cursor = {.frame = frame};"
        yield "arch_skip_result(&cursor);" if "->" in signature else ""
        yield from map(reading, ["this", *parameters] if "::" in function else parameters)
        yield "return true;\n}"
        name = "".join(f"{len(part)}{part}" for part in path)
        types = abbreviate("".join(type_of(p)[0] for p in parameters), ["at", "native", *path[:-1]])
        bits = " | ".join(f"IS_{flag.upper()}" for flag in flags.split()) or 0
        entries += [f'"{name}", "{types}", read_{number}, operator_{formula}, "{routine}", {bits}']
    yield "struct operator_row operator_rows[] = {"
    yield from (f"{{{entry}, .is_found = false}}," for entry in entries)
    yield "{0}};"


if __name__ == "__main__":
    rows = table.read_rows(Path(__file__).with_name("operators.tbl"))
    table.write_outputs(source(list(rows.values())))
