"""Writes each routine's signatures, and the wrappers for the hot path: generate.py OUT.c"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from formulas import table

FORMS = ("FORTRAN", "FORTRAN_RESULT_FIRST", "CBLAS", "CBLAS_SUB", "LAPACKE", "LAPACKE_WORK")
WORKSPACE_SIZES = {"lwork", "liwork", "lrwork", "tsize", "ldswork"}
NO_WORD = 0xFF
QUICK_KEY_SIZE = 3


class Wrapper(NamedTuple):
    words: int
    result: str
    by_reference: bool
    key: tuple[tuple[int, bool], ...]  # each value's word, and whether it is an option


class Signature(NamedTuple):
    words: int
    declared_words: int
    arguments: tuple[int, ...]
    batch_size: int
    group_count: int
    queries: tuple[int, ...]
    wrapper: Wrapper | None


def is_word(routine: table.Routine, argument: table.Argument, form: str) -> bool:
    if form.startswith("FORTRAN"):
        return argument.name != "layout" and argument.mark != "+"
    if argument.name == "info" or argument.mark == "~":
        return False
    if argument.mark == "=":
        return routine.is_complex
    return argument.mark != ("-" if form == "LAPACKE" else "+")


def declared_words(routine: table.Routine, form: str) -> list[str] | None:
    """The names of the integer and pointer arguments, or None if there is no such form."""
    letter = {"F": "f", "C": "c", "L": "l"}[form[0]]
    needs_complex = form in ("FORTRAN_RESULT_FIRST", "CBLAS_SUB")
    if letter not in routine.forms or (needs_complex and routine.result != "complex"):
        return None
    names = [a.name for a in routine.arguments if is_word(routine, a, form)]
    return ["result"] * (form == "FORTRAN_RESULT_FIRST") + names + ["result"] * (form == "CBLAS_SUB")


def signature(routine: table.Routine, form: str) -> Signature | None:
    names = declared_words(routine, form)
    if names is None:
        return None
    formula = routine.formula
    fortran = form.startswith("FORTRAN")
    words = len(names) + fortran * sum(a.mark == "'" for a in routine.arguments)
    position = {name: index for index, name in enumerate(names)}
    key = tuple((position[p.name], p.mark == "'") for p in formula.parameters)
    quick = not formula.lapack and formula.batching == "NONE" and 0 < len(key) <= QUICK_KEY_SIZE
    result = "word" if form == "FORTRAN_RESULT_FIRST" else "floats"
    return Signature(
        words=words,
        declared_words=len(names),
        arguments=tuple(word for word, _ in key),
        batch_size=position.get("batch_size", position.get("group_size", NO_WORD)),
        group_count=position.get("group_count", NO_WORD),
        queries=tuple(position[name] for name in names if name in WORKSPACE_SIZES),
        wrapper=Wrapper(words, result, fortran, key) if quick else None,
    )


def wrapper_source(name: str, wrapper: Wrapper, bits: int) -> str:
    def read(word: int, is_option: bool) -> str:
        if wrapper.by_reference:
            return f"*(const {'uint8_t' if is_option else f'int{bits}_t'} *)a{word}"
        return f"(int{32 if is_option else bits}_t)a{word}"

    parameters = ", ".join(f"word a{i}" for i in range(wrapper.words))
    arguments = ", ".join(f"a{i}" for i in range(wrapper.words))
    key = ", ".join(read(*value) for value in wrapper.key)
    return f"WRAPPER({name}, {wrapper.result}, ({parameters}), ({arguments}), {key})"


def braced(values: tuple[int, ...], size: int) -> str:
    return "{" + ", ".join(str(v) for v in values + (NO_WORD,) * (size - len(values))) + "}"


def source(routines: list[table.Routine]) -> Iterator[str]:
    rows = [[signature(routine, form) for form in FORMS] for routine in routines]
    distinct = list(dict.fromkeys(s for row in rows for s in row if s))
    signatures = {s: number for number, s in enumerate(distinct, start=1)}
    wrappers = list(dict.fromkeys(s.wrapper for s in distinct if s.wrapper))

    yield '#include "interpose/blas/wrapper.h"'
    for number, wrapper in enumerate(wrappers):
        yield from (wrapper_source(f"wrapper_{number}_{bits}", wrapper, bits) for bits in (32, 64))
    yield "void (*const wrappers[][2])(void) = {{0},"
    yield from (f"    {{(void *)wrapper_{n}_32, (void *)wrapper_{n}_64}}," for n in range(len(wrappers)))
    yield "};\nconst struct signature signatures[] = {{0},"
    for s in distinct:
        yield (
            f"    {{{s.words}, {s.declared_words}, {braced(s.arguments, 6)}, {s.batch_size}, "
            f"{s.group_count}, {braced(s.queries, 3)}, "
            f"{wrappers.index(s.wrapper) + 1 if s.wrapper else 0}}},"
        )
    yield "};\nconst uint16_t routine_signatures[][FORM_COUNT] = {"
    yield from (f"    {braced(tuple(signatures[s] if s else 0 for s in row), 0)}," for row in rows)
    yield "};"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text("\n".join(source(table.load())) + "\n", encoding="utf-8")
