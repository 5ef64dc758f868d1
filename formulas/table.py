"""Reads the routine tables. Each row has five columns:

name       The operation. `?` stands for each letter of the next column.
types      Letters out of `sdcz`, or the name of one data type.
forms      Which interfaces have it: `f` Fortran, `c` CBLAS, `l` LAPACKE.
formula    A function of formulas.h without `count_`, applied to arguments by name. `~` before it
           marks an estimate. `inner(...)` has no formula, and only names the sizes to show.
arguments  All of them in order, then `-> real` or `-> complex` for a function.

In C, `layout` is present and `info` is not. A mark before an argument says how else C differs:

'  an option: a character with a hidden length in Fortran, an enum or a character in C
=  a scalar of the routine's type: by value in C if that is real
~  a real scalar: by value in C
-  workspace: absent from the LAPACKE form that allocates its own
+  present only in that form

`batch_size` makes a strided batch, `group_count` and `group_size` a grouped one, and -1 for
`lwork` or its like a workspace query.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

TABLES = ("blas.tbl", "lapack.tbl", "lapack_inner.tbl")
TYPE_OF_LETTER = {"s": "float32", "d": "float64", "c": "complex64", "z": "complex128"}
BAND_WIDTHS = {"kl", "ku", "kd", "l"}
EIGENVALUE_INDICES = {"il", "iu"}


class Argument(NamedTuple):
    mark: str
    name: str


class Formula(NamedTuple):
    function: str | None
    parameters: tuple[Argument, ...]
    accuracy: str
    batching: str
    lapack: bool


class Routine(NamedTuple):
    name: str
    type: str
    forms: str
    formula: Formula
    arguments: tuple[Argument, ...]
    result: str | None

    @property
    def is_complex(self) -> bool:
        return self.type.startswith("complex")


def kind(argument: Argument) -> str:
    if argument.mark == "'":
        return "OPTION"
    if argument.name in EIGENVALUE_INDICES:
        return "INDEX"
    return "WIDTH" if argument.name in BAND_WIDTHS else "SIZE"


def parse_formula(text: str, arguments: tuple[Argument, ...], lapack: bool) -> Formula:
    match = re.fullmatch(r"(~?)(\w+)\((.*)\)", text)
    if not match:
        raise ValueError(f"'{text}' is not a formula such as gemm(m,n,k)")
    by_name = {argument.name: argument for argument in arguments}
    names = re.findall(r"\w+", match[3])
    for name in names:
        if name not in by_name:
            raise ValueError(f"the formula uses '{name}', which is not an argument")
    inner = match[2] == "inner"
    batching = "STRIDED" if "batch_size" in by_name else "NONE"
    return Formula(
        function=None if inner else match[2],
        parameters=tuple(by_name[name] for name in names),
        accuracy="LOWER_BOUND" if inner else "ESTIMATE" if match[1] else "EXACT",
        batching="GROUPED" if "group_count" in by_name else batching,
        lapack=lapack,
    )


def parse_row(row: str, lapack: bool) -> list[Routine]:
    name, types, forms, formula_text, signature = (column.strip() for column in row.split("|"))
    words, _, result = signature.partition(" -> ")
    arguments = tuple(Argument(*pair) for pair in re.findall(r"(['=~+-]?)(\w+)", words))
    formula = parse_formula(formula_text, arguments, lapack)
    typed = [(name, types)]
    if "?" in name:
        typed = [(name.replace("?", letter), TYPE_OF_LETTER[letter]) for letter in types]
    return [Routine(n, t, forms, formula, arguments, result or None) for n, t in typed]


def load() -> list[Routine]:
    routines: dict[str, Routine] = {}
    for table in TABLES:
        text = (Path(__file__).parent / table).read_text(encoding="utf-8")
        for number, row in enumerate(text.splitlines(), start=1):
            if not row or row.startswith("#"):
                continue
            try:
                for routine in parse_row(row, lapack=table.startswith("lapack")):
                    if routines.setdefault(routine.name, routine) is not routine:
                        raise ValueError(f"{routine.name} has a row already")
            except (ValueError, KeyError) as error:
                raise SystemExit(f"{table}:{number}: {error}") from error
    return list(routines.values())
