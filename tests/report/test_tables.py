"""The tables of warnings and of formats agree with the code that uses them, and with the docs."""

import re

import pytest

from harness import COMMAND, ROOT

SOURCES = ("cli", "interpose", "ledger", "report", "session")


def read(path):
    return (ROOT / path).read_text()


def first_column(path, heading):
    section = read(path).split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\|(.*?)\|", section, re.MULTILINE)[2:]
    return [name for row in rows for name in re.findall(r"`(.*?)`", row)]


WARNINGS = re.findall(r'\{"(\w+)", TOTAL_', read("ledger/warnings.c"))
FORMATS = re.findall(r"^ +ROW\((\w+),", read("report/render/formats.h"), re.MULTILINE)


def test_the_docs_list_the_warnings_of_the_table():
    assert sorted(first_column("docs/limits.md", "Warnings")) == sorted(WARNINGS)


def test_the_warnings_that_are_given_are_those_of_the_table():
    source = "".join(path.read_text() for top in SOURCES for path in (ROOT / top).rglob("*.c"))
    given = set(re.findall(r'warn\w*\(\s*(?:[&\w>-]+,\s*)?"([a-z_]+)",', source))
    given |= set(re.findall(r'UNSEEN_ARITHMETIC "(\w+)"', read("report/model/verdict.h")))
    package = "".join(path.read_text() for path in (ROOT / "python/flopspy").glob("*.py"))
    assert given <= set(WARNINGS)
    assert not [code for code in WARNINGS if code not in given and f'"{code}"' not in package]


def test_each_format_is_a_file_and_a_row():
    files = [path.stem.removeprefix("format_") for path in ROOT.glob("report/*/format_*.c")]
    assert sorted(files) == sorted(FORMATS)
    assert sorted(first_column("docs/reports.md", "Formats")) == sorted(FORMATS)


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("docs/flopspy.1.scd", r"^\*--format\* (.*)"),
        ("cli/completion/flopspy.bash", r'--format:.*choices="(.*)"'),
        ("cli/completion/flopspy.fish", r"-l format .*-a '(.*?)'"),
        ("cli/completion/flopspy.zsh", r":format:\((.*)\)"),
    ],
)
def test_the_manual_and_the_completions_list_the_formats(path, pattern):
    assert re.findall(r"\w+", re.search(pattern, read(path), re.MULTILINE)[1]) == FORMATS


def test_the_command_lists_the_formats(shop):
    usage = re.search(r"--format FORMAT(.*)", shop.bare(COMMAND, "report", "--help").stdout)[1]
    advice = shop.bare(COMMAND, "report", "--format", "pdf").stderr.split(" Use ")[1]
    for text in usage, advice:
        assert [w for w in re.findall(r"\w+", text) if w not in ("or", "default")] == FORMATS
