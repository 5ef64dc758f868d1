"""What holds for any program, on programs made up from seeds."""

import collections
import json
import random

import pytest

from harness import COMMAND, ROOT

SEEDS = range(6)


def make_up(dice):
    """A program's lines, and the FLOPs of each line that computes."""
    lines, flops, open_regions = ['#include "flopspy.h"', "int main() {"], {}, 0
    for _ in range(dice.randint(1, 25)):
        if open_regions and dice.random() < 0.3:
            lines.append("flopspy_region_end();")
            open_regions -= 1
        elif dice.random() < 0.3:
            lines.append(f'flopspy_region_begin("{dice.choice("abc")}");')
            open_regions += 1
        m, n, k = (dice.choice([1, 2, 7, 30, 90]) for _ in range(3))
        times, growth = dice.choice([1, 3, 40, 150]), dice.randint(0, 1)
        work = f"REPEAT({times}) GEMM(dgemm_, {m}, {n}, {k} + {growth} * repeat, {m});"
        copies = dice.randint(1, 2)
        both = f"{{ int child = fork(); {work} if (!child) _exit(0); wait(NULL); }}"
        lines.append(work if copies == 1 else both)
        flops[len(lines)] = copies * sum(2 * m * n * (k + growth * i) for i in range(times))
    return "\n".join([*lines, "}"]), flops


def record(shop, dice, name):
    source, flops = make_up(dice)
    program = shop.compile(source, f"-I{ROOT}/include", "-O0")
    options = dice.sample(["--trace", "--stacks=all", "--budget=1P"], dice.randint(0, 3))
    assert shop.bare(COMMAND, "run", *options, "-o", name, program).status == 0
    return flops


def report(shop, *paths):
    return shop.bare(COMMAND, "report", "--format=json", *paths).stdout


def counts(profile):
    """Of each site and shape, region and process. Indices and order may differ."""
    found = collections.Counter()
    for site in profile["sites"]:
        for shape in site["shapes"]:
            found[site["line"], shape["shape"]] += shape["flops"]
    for each in profile["regions"] + profile["processes"]:
        found[each.get("name") or each["pid"]] += each["flops"]
    return found


@pytest.mark.parametrize("seed", SEEDS)
def test_sites_sum_to_the_total_and_survive_a_round_trip(shop, seed):
    expected = record(shop, random.Random(seed), "p.json")
    saved = (shop.folder / "p.json").read_text()
    profile = json.loads(saved)
    assert {site["line"]: site["flops"] for site in profile["sites"]} == expected
    assert profile["total_flops"] == sum(expected.values())
    for key in ("shapes", "stacks", "parts"):
        assert {s["line"]: sum(each["flops"] for each in s[key]) for s in profile["sites"]} == expected  # fmt: skip
    assert report(shop, "p.json") == saved


@pytest.mark.parametrize("seed", SEEDS)
def test_order_and_grouping_of_a_merge_do_not_matter(shop, seed):
    dice = random.Random(seed)
    names = ["a", "b", "c"]
    total = sum(sum(record(shop, dice, name).values()) for name in names)
    first = json.loads(report(shop, *names))
    dice.shuffle(names)
    shop.write("pair", report(shop, *names[1:]))
    for paths in (names, names[::-1], [names[0], "pair"]):
        merged = json.loads(report(shop, *paths))
        assert (merged["total_flops"], counts(merged)) == (total, counts(first))
        for key in ("total_calls", "wall_seconds", "complete", "exit_status"):
            assert merged[key] == first[key]
