"""Writes the routines' signatures, and the wrappers for the hot path: generate.py OUT.c OUT.S"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from formulas import table

FORMS = ("FORTRAN", "FORTRAN_RESULT_FIRST", "CBLAS", "CBLAS_SUB", "LAPACKE", "LAPACKE_WORK")
WORKSPACE_SIZES = {"lwork", "liwork", "lrwork", "lcwork", "lzwork"}
WORKSPACE_SIZES |= {"tsize", "ldswork", "lhous2", "ltb", "nzc"}
NO_WORD = 0xFF
QUICK_KEY_SIZE = 3


class Wrapper(NamedTuple):
    words: int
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
    option_words: int
    stride_words: int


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
    return (
        ["result"] * (form == "FORTRAN_RESULT_FIRST") + names + ["result"] * (form == "CBLAS_SUB")
    )


def floating_names(routine: table.Routine) -> list[str]:
    return [argument.name for argument in routine.arguments if argument.mark == "~"]


def signature(routine: table.Routine, form: str) -> Signature | None:
    names = declared_words(routine, form)
    if names is None:
        return None
    formula = routine.formula
    fortran = form.startswith("FORTRAN")
    words = len(names) + fortran * sum(a.mark == "'" for a in routine.arguments)
    position = {name: index for index, name in enumerate(names)}
    if not fortran:
        position |= {name: index for index, name in enumerate(floating_names(routine))}
    key = tuple((position[p.name], p.mark == "'") for p in formula.parameters)
    quick = not formula.lapack and formula.batching == "NONE" and 0 < len(key) <= QUICK_KEY_SIZE
    return Signature(
        words=words,
        declared_words=len(names),
        arguments=tuple(word for word, _ in key),
        batch_size=position.get("batch_size", position.get("group_size", NO_WORD)),
        group_count=position.get("group_count", NO_WORD),
        queries=tuple(position[name] for name in names if name in WORKSPACE_SIZES),
        wrapper=Wrapper(words, fortran, key) if quick else None,
        option_words=sum(1 << position[a.name] for a in routine.arguments if a.mark == "'"),
        stride_words=sum(1 << position[name] for name in names if name.startswith(("inc", "ld"))),
    )


def wrapper_source(wrappers: list[Wrapper]) -> Iterator[str]:
    yield '#include "quick_wrapper.inc"'
    for number, wrapper in enumerate(wrappers):
        option_bytes = 1 if wrapper.by_reference else 4
        for integer_bytes in (4, 8):
            keys = ", ".join(
                f"{word}, {option_bytes if is_option else integer_bytes}"
                for word, is_option in wrapper.key
            )
            name = f"wrapper_{number}_{integer_bytes}"
            yield f"quick_wrapper {name}, {wrapper.words}, {int(wrapper.by_reference)}, {keys}"
    yield '.section .data.rel.ro, "aw"\n.p2align 3\n.globl wrappers\n.hidden wrappers'
    yield "wrappers: .quad 0, 0"
    yield from (f".quad wrapper_{n}_4, wrapper_{n}_8" for n in range(len(wrappers)))


def braced(values: tuple[int, ...], size: int) -> str:
    return "{" + ", ".join(str(v) for v in values + (NO_WORD,) * (size - len(values))) + "}"


def signature_source(rows: list[list[Signature | None]], wrappers: list[Wrapper]) -> Iterator[str]:
    distinct = dict.fromkeys(s for row in rows for s in row if s)
    numbers = {s: number for number, s in enumerate(distinct, start=1)}
    yield '#include "interpose/backends/blas/signature.h"'
    yield "const struct signature signatures[] = {{0},"
    for s in distinct:
        yield (
            f"    {{{s.words}, {s.declared_words}, {braced(s.arguments, 6)}, {s.batch_size}, "
            f"{s.group_count}, {braced(s.queries, 3)}, "
            f"{wrappers.index(s.wrapper) + 1 if s.wrapper else 0}, "
            f"{s.option_words}, {s.stride_words}}},"
        )
    yield "};\nconst uint16_t routine_signatures[][FORM_COUNT] = {"
    yield from (f"    {braced(tuple(numbers[s] if s else 0 for s in row), 0)}," for row in rows)
    yield "};"


def main() -> None:
    rows = [[signature(routine, form) for form in FORMS] for routine in table.load()]
    wrappers = list(dict.fromkeys(s.wrapper for row in rows for s in row if s and s.wrapper))
    sources = (signature_source(rows, wrappers), wrapper_source(wrappers))
    for path, lines in zip(sys.argv[1:], sources):
        Path(path).write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
