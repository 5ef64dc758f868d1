"""Writes the signatures of cuBLAS's and cuSOLVER's routines: generate.py OUT.c"""

from __future__ import annotations

from collections.abc import Iterator

from formulas import table


def declared_words(routine: table.Routine) -> list[str]:
    return ["handle", *(a.name for a in routine.arguments if a.mark != "~")]


def has_legacy_form(routine: table.Routine) -> bool:
    return routine.forms == "g" or routine.name in ("cublasCsyr2", "cublasZsyr2")


def is_wide(routine: table.Routine) -> bool:
    return routine.name.startswith(("cublasXt", "cusolverDnX"))


def source(routines: list[table.Routine]) -> Iterator[str]:
    yield '#include "interpose/backends/cuda/signature.h"'
    yield "const struct gpu_signature gpu_signatures[] = {"
    for number, routine in ((n, r) for n, r in enumerate(routines) if r.is_on_gpu):
        words = {name: index for index, name in enumerate(declared_words(routine))}
        arguments = ", ".join(str(words[p.name]) for p in routine.formula.parameters) or "0"
        transposes = ", ".join(str(words[name]) for name in routine.formula.transposes) or "0"
        words.setdefault("batch_size", words.get("group_size", 0))
        rest = [words.get(n, 0) for n in ("side", "batch_size", "group_count", "type", "compute")]
        rest += [int(has_legacy_form(routine)), int(is_wide(routine))]
        count = len(declared_words(routine))
        places = f"{{{arguments}}}, {{{transposes}}}"
        yield f"    [{number}] = {{{count}, {places}, {', '.join(map(str, rest))}}},"
    yield "};"


if __name__ == "__main__":
    table.write_outputs(source(table.load()))
