"""What the README and docs/ say of the tree is true."""

import re

import pytest

from harness import OPENBLAS, ROOT
from scripts.lib.layers import LAYERS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TOPS = {layer.split("/")[0] for layer in LAYERS}
TOPS |= {"bench", "docs", "examples", "include", "python", "scripts", "tests"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_paths_and_links_lead_somewhere(page):
    text = page.read_text()
    paths = re.findall(rf"`((?:{'|'.join(TOPS)})/[\w./-]*)[` ]", text)
    links = re.findall(r"\]\(([\w./-]+)[#)]", text)
    named = [ROOT / path for path in paths] + [page.parent / link for link in links]
    assert [path for path in named if not path.exists()] == []


def test_architecture_lists_the_layers_in_order():
    text = (ROOT / "docs/architecture.md").read_text()
    assert tuple(re.findall(r"^\| `([\w/]+/)` \|", text, re.MULTILINE)) == LAYERS


def test_readme_shows_the_real_report(shop):
    def without_times(report):
        total = re.search(r"\S+ MFLOP .* calls", report)[0]
        rows = [re.split(r"  +", line.strip()) for line in report.splitlines() if ".c:" in line]
        return total, sorted(row[:3] + row[-3:] for row in rows if row[0][0].isdigit())

    program = shop.compile(ROOT / "examples/solve.c", "-O2", link=OPENBLAS, prelude=False)
    total, rows = without_times((ROOT / "README.md").read_text())
    assert len(rows) == 7
    assert without_times(shop.run("--", program).stderr) == (total, rows)
