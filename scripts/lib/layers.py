"""Checks that includes point only downwards, form no cycle, and join no two back ends."""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import graphlib

# From the top. docs/architecture.md says what each is for.
LAYERS = (
    "cli/",
    "report/offline/",
    "interpose/process/",
    "interpose/backends/",
    "interpose/backend/",
    "interpose/join/",
    "interpose/charge/",
    "interpose/site/",
    "interpose/state/",
    "interpose/bind/",
    "report/publish/",
    "report/render/",
    "report/collect/",
    "report/model/",
    "session/",
    "ledger/",
    "settings/",
    "formulas/",
    "base/",
)
BACKENDS = "interpose/backends/"

Graph = dict[str, set[str]]


def module_of(path: str) -> str:
    """A source file and its header are one module."""
    return path.rpartition(".")[0]


def layer_of(module: str) -> int | None:
    return next((i for i, layer in enumerate(LAYERS) if module.startswith(layer)), None)


def backend_of(module: str) -> str | None:
    folder, slash, _ = module.removeprefix(BACKENDS).partition("/")
    return folder if module.startswith(BACKENDS) and slash else None


def read_includes(root: Path) -> Graph:
    """Headers that are named without a folder are the public one, or the processor's own."""
    tops = {layer.split("/")[0] for layer in LAYERS}
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *tops]
    paths = subprocess.check_output(listing, cwd=root, text=True).split("\0")
    graph: Graph = {}
    for path in paths:
        if path.endswith((".c", ".h", ".S", ".inc")) and (root / path).exists():
            named = re.findall(r'^#include "(.*/.*)"', (root / path).read_text(), re.MULTILINE)
            included = {module_of(name) for name in named} - {module_of(path)}
            graph.setdefault(module_of(path), set()).update(included)
    return graph


def faults(graph: Graph) -> Iterator[str]:
    for module, included in sorted(graph.items()):
        own = layer_of(module)
        if own is None:
            yield f"{module} is in no layer. Move it into one."
            continue
        for other in sorted(included):
            if (layer_of(other) or 0) < own:
                yield f"{module} includes {other}, which lies above it."
            elif module.startswith("cli/") and other.startswith("interpose/"):
                yield f"{module} includes {other}, which is the library's alone."
            elif backend_of(module) and backend_of(other) not in (None, backend_of(module)):
                yield f"{module} includes {other}. Put what they share in interpose/backend/."
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as cycle:
        yield "These include each other: " + " <- ".join(cycle.args[1])


if __name__ == "__main__":
    found = list(faults(read_includes(Path(sys.argv[1] if sys.argv[1:] else "."))))
    sys.exit("\n".join(found) or None)
