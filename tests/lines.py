"""Starting a client can take seconds, so many cases run in one program, one on each line."""

import collections
import textwrap


def by_case(result, source, head, cases, frame=-1):
    """For each case its FLOPs, as (forward or plain, backward)."""
    assert result.status == 0, result
    flops = collections.Counter()
    for site in result.sites:
        # A case may call a function of the prelude, so it is found by its stack.
        for stack in site["stacks"]:
            frames = [result.profile["frames"][index] for index in stack["frames"]]
            lines = [frame["line"] for frame in frames if frame["file"] == str(source)]
            flops[lines[frame] if lines else None, site["direction"] == "backward"] += stack[
                "flops"
            ]
    numbered = enumerate(cases, start=len(head) + 1)
    return {case: (flops[line, False], flops[line, True]) for line, case in numbered}


def run_lines(shop, python, prelude, cases, **variables):
    """Returns the result, and by_case()."""
    head = textwrap.dedent(prelude).splitlines()
    script = shop.write("cases.py", "\n".join([*head, *cases]) + "\n")
    result = shop.spy(python, script, timeout=900, **variables)
    return result, by_case(result, script, head, cases)


def check_lines(shop, python, prelude, cases, **variables):
    """Each case must count as many FLOPs as it gives, with no warning."""
    result, counted = run_lines(shop, python, prelude, cases, FLOPSPY_STACKS="all", **variables)
    assert {case: flops for case, (flops, _) in counted.items()} == cases
    assert result.warnings == []
    return result


def check_compiled_lines(shop, start, cases, *flags, variables=None, **options):
    """The same in C or Fortran, where `start` ends inside the main program.

    It also runs as it does without flopspy, and has the same total where small calls take the hot path.
    """
    is_fortran = options.get("suffix") == ".f90"
    head = textwrap.dedent(start).splitlines()
    body = [*cases, "end"] if is_fortran else [*(f"{{ {case}; }}" for case in cases), "}"]
    source = shop.write("cases" + options.get("suffix", ".c"), "\n".join([*head, *body]) + "\n")
    program = shop.compile(source, "-O0", *flags, **options)
    result = shop.spy(program, FLOPSPY_STACKS="all", **(variables or {}))
    counted = by_case(result, source, head, cases, frame=0)
    assert {case: flops for case, (flops, _) in counted.items()} == cases
    assert result.warnings == []
    assert shop.same(program, **(variables or {})).flops == sum(cases.values())
    return result
