"""IPython's %%flopspy."""

from __future__ import annotations

import ast
import html
import json
import linecache
import os
import pathlib
import subprocess
import tempfile
from typing import Any

from _flopspy_command import find_native

from ._budget import flop_budget
from ._count import Report, count

_USAGE = "Usage: %%flopspy [--budget AMOUNT] [--layers]"


class Page:
    """A report that a notebook shows as the HTML page, and a terminal as text."""

    def __init__(self, report: Report, shell: Any) -> None:
        self._report, self._shell = report, shell

    def __repr__(self) -> str:
        return repr(self._report)

    def _name_cells(self, profile: dict[str, Any], folder: pathlib.Path) -> None:
        """A cell's lines are only in memory, so they are put in a file with a name to be read."""
        names: dict[str, str] = {}
        for place in (*profile["sites"], *profile["frames"]):
            file = place["file"]
            if file and file not in names and not os.path.exists(file) and linecache.getlines(file):
                label = self._shell.compile.format_code_name(file)
                names[file] = f"{label[1] if label else f'cell {len(names) + 1}'}.py"
                (folder / names[file]).write_text("".join(linecache.getlines(file)), "utf-8")
                os.utime(folder / names[file], (0, 0))  # or it would seem newer than the run
            place["file"] = names.get(file, file)

    def _repr_html_(self) -> str:
        profile = json.loads(json.dumps(self._report.profile))
        with tempfile.TemporaryDirectory() as folder:
            self._name_cells(profile, pathlib.Path(folder))
            page = subprocess.run(
                [find_native("flopspy"), "report", "--format", "html", "-"],
                input=json.dumps(profile),
                cwd=folder,
                capture_output=True,
                encoding="utf-8",
                check=True,
            ).stdout
        style = "width: 100%; height: 640px; border: 0; resize: vertical"
        return (
            f'<iframe title="flopspy report" sandbox="allow-scripts" style="{style}" '
            f'srcdoc="{html.escape(page)}"></iframe>'
        )


def _block_for(line: str) -> Any:
    from IPython.core.error import UsageError

    words = line.partition("#")[0].replace("--budget=", "--budget ").split()
    layers = "--layers" in words
    option, *amount = [word for word in words if word != "--layers"] or [""]
    if not option:
        return count(layers=layers)
    if option != "--budget" or not amount:
        raise UsageError(f"{line.strip()!r} is not understood. {_USAGE}")
    try:
        return flop_budget(" ".join(amount), layers=layers)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _compile(shell: Any, cell: str) -> tuple[Any, Any]:
    """Its statements, and the expression that it may end in. Line 1 is the magic's."""
    source = "\n" + shell.transform_cell(cell)
    number = shell.execution_count - 1
    name = shell.compile.cache(source, number, raw_code=source)
    tree = shell.transform_ast(shell.compile.ast_parse(source, name))
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    value = last and shell.compile(ast.Expression(last.value), name, "eval")
    return shell.compile(tree, name, "exec"), value


def register(shell: Any) -> None:
    from IPython.display import display

    def flopspy(line: str, cell: str) -> Any:
        """Counts a cell's FLOPs, and shows the report: %%flopspy [--budget AMOUNT] [--layers]"""
        block, (statements, value) = _block_for(line), _compile(shell, cell)
        try:
            with block:
                exec(statements, shell.user_global_ns, shell.user_ns)
                return value and eval(value, shell.user_global_ns, shell.user_ns)
        finally:
            display(Page(block.report(), shell))

    shell.register_magic_function(flopspy, "cell")
