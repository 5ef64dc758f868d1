"""Starting PyTorch takes seconds, so many cases run in one script, one on each line."""

import collections
import textwrap


def run_lines(shop, python, prelude, cases, **variables):
    """Returns the result, and for each case its FLOPs as (forward or plain, backward)."""
    head = textwrap.dedent(prelude).splitlines()
    script = shop.write("cases.py", "\n".join([*head, *cases]) + "\n")
    result = shop.spy(python, script, timeout=900, **variables)
    assert result.status == 0, result
    flops = collections.Counter()
    for site in result.sites:
        # A case may call a function of the prelude, so it is found by its stack.
        for stack in site["stacks"]:
            frames = [result.profile["frames"][index] for index in stack["frames"]]
            lines = [frame["line"] for frame in frames if frame["file"] == str(script)]
            flops[lines[-1] if lines else None, site["direction"] == "backward"] += stack["flops"]
    numbered = enumerate(cases, start=len(head) + 1)
    return result, {case: (flops[line, False], flops[line, True]) for line, case in numbered}
