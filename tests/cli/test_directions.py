"""A name cannot reorder or break the text around it, and names in any script stay as they are."""

import json
import sys
import unicodedata

import pytest

from harness import COMMAND, ROOT, wait_until
from samples import named
from saved import save, site

EXPLICIT = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
MARKS = "".join(
    each
    for each in map(chr, range(0x80, sys.maxunicode + 1))
    if unicodedata.bidirectional(each) in {*EXPLICIT, "B"}
    or unicodedata.category(each) == "Zl"
    or (unicodedata.category(each) == "Cf" and unicodedata.name(each).endswith(("RIGHT MARK", "LEFT MARK", "LETTER MARK")))
)  # fmt: skip
NAME = f"left{MARKS}right"
ORDINARY = [
    "שָׁלוֹם",
    "مُحَاكَاة",
    "می\u200cشود",
    "👩\u200d🔬",
    "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    "❤\ufe0f",
]


def assert_harmless(result):
    text = result.stdout + result.stderr
    assert ("right" in text, set(text) & set(MARKS)) == (True, set()), result


@pytest.mark.parametrize("form", ["text", "csv", "folded", "trace", "json", "html"])
def test_every_format(shop, form):
    assert len(MARKS) == 15
    path = named(shop, NAME)
    groupings = ["routine", "shape", "function", "file", "library", "region", "process"]
    groupings *= form in ("text", "csv")
    for options in ([], *(["--group-by", each] for each in groupings)):
        result = shop.bare(COMMAND, "report", path, "--format", form, *options)
        assert result.status == 0, result
        assert_harmless(result)


def test_diff_budget_and_errors(shop):
    old = save(shop, f"{NAME}.json", site())
    assert_harmless(shop.bare(COMMAND, "diff", old, named(shop, NAME), "--fail-above=1%"))
    assert_harmless(shop.bare(COMMAND, "report", NAME))
    assert_harmless(shop.bare(COMMAND, "report", old, "--filter", f"routine!={NAME}"))
    store = (f"--store=file:{NAME}", f"--name={NAME}")
    assert_harmless(shop.bare(COMMAND, "budget", "set", "1M", *store))
    assert_harmless(shop.run(*store, "true"))


def test_a_run_shows_them_harmless_and_its_profile_keeps_them(shop):
    source = """
        #include "flopspy.h"
        int main(int argc, char **argv) {
            flopspy_region_begin(argv[1]);
            flopspy_add_flops(argv[1], 50);
            while (access("end", F_OK)) usleep(9000);
        }
    """
    program = shop.compile(source, f"-I{ROOT}/include")
    run = shop.start(
        COMMAND, "run", "-o", shop.output, "--budget=1", "--action=warn", program, NAME
    )
    try:
        assert_harmless(wait_until(lambda: "%  " in (top := shop.bare(COMMAND, "top", "--interval=0.1", run.pid)).stdout and top))  # fmt: skip
    finally:
        shop.write("end", "")
        result = shop.finish(run)
    assert_harmless(result)
    assert (result.by_region, result.by_routine) == ({NAME: 50}, {NAME: 50})
    again = shop.bare(
        COMMAND, "report", shop.write("p", json.dumps(result.profile)), "--format=json"
    )
    assert json.loads(again.stdout)["regions"][0]["name"] == NAME


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_names_are_untouched(shop, name):
    for form in ("text", "csv", "folded", "json", "html"):
        result = shop.bare(COMMAND, "report", named(shop, name), "--format", form)
        assert name in result.stdout


def test_vowel_marks_take_no_column_and_long_names_are_cut_between_characters(shop):
    long = "x" + "ש" * 200
    sites = [site(routine=name, function=long) for name in ("dgemm", *ORDINARY[:3])]
    text = shop.bare(COMMAND, "report", save(shop, "p.json", *sites, command=long)).stdout
    spacing = "".join(each for each in text if unicodedata.category(each) not in ("Mn", "Cf"))
    columns = [line.index("demo.c") for line in spacing.splitlines() if "demo.c" in line]
    assert (columns, "?" in text) == (columns[:1] * 4, False)
