"""Reads prototypes from vendors' headers, as a source of truth apart from the routine table."""

import re
import subprocess
from typing import NamedTuple


class Parameter(NamedTuple):
    name: str
    type: str

    @property
    def is_pointer(self):
        return "*" in self.type or "[" in self.type

    @property
    def is_floating(self):
        return not self.is_pointer and bool(
            re.search(r"\b(float|double|MKL_Complex\d+|cu\w*Complex)\b", self.type)
        )


class Prototype(NamedTuple):
    result: str
    parameters: list


def prototypes(header, *flags):
    command = ["gcc", "-E", "-P", "-x", "c", f"-I{header.parent}", *flags, header]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = {}
    for result, name, inside in re.findall(r"(\w+)\s+(\w+)\s*\(([^()]*)\)\s*;", text):
        parts = [" ".join(part.split()) for part in inside.split(",")]
        names = [(re.findall(r"[A-Za-z_]\w*", part) or [""])[-1].lower() for part in parts]
        found[name] = Prototype(result, [Parameter(*pair) for pair in zip(names, parts)])
    return found
