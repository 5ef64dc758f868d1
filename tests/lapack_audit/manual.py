"""What LAPACK itself says of each routine's arguments.

That is its manual, from Debian's liblapack-doc, and lapack.h for the routines that have no page.
"""

import functools
import html
import re
import sysconfig
from pathlib import Path
from typing import NamedTuple

import headers
from harness import DEPS

PAGES = DEPS / "lapack-doc/usr/share/doc/liblapack-dev/explore-html"
NEWEST_HEADER = Path(sysconfig.get_path("purelib")) / "scipy_openblas32/include/lapack.h"

# NumPy's name for a type, by the first of these that its declaration in Fortran or C matches.
TYPES = {
    r"complex\*16|double _Complex": "complex128",
    "complex|float _Complex": "complex64",
    "double": "float64",
    "real|float": "float32",
    "char": "S1",
    "int|logical": "int32",
}


class Parameter(NamedTuple):
    name: str
    declaration: str
    direction: str  # in, out or in,out
    text: str

    @property
    def type(self):
        return next(name for words, name in TYPES.items() if re.match(words, self.declaration))

    @property
    def is_option(self):
        return self.declaration.startswith("char")

    @property
    def is_array(self):
        if self.text:
            return "dimension" in self.declaration
        return self.type != "int32" or self.name == "ipiv"  # a header does not tell

    @property
    def asks_for_workspace(self):
        """Whether -1 in it makes the call a query."""
        is_special = re.search(rf"{self.name}\s*(=|\.EQ\.)\s*-1", self.text, re.IGNORECASE)
        return bool(is_special) and "quer" in self.text and self.type == "int32"

    @property
    def letters(self):
        """The values of an option. Of those that are said to mean the same, the first."""
        return list(dict.fromkeys(re.findall(r"^\s*(?:\w+ )?= ?'(\w)'", self.text, re.MULTILINE)))


def parameters_in(page):
    declared = re.findall(r'"paramtype">(.*?)&#160;</td>\s*<td class="paramname"><em>(\w+)', page)
    row = r'"paramdir">\[(.*?)\]</td><td class="paramname">(\w+)</td><td>(.*?)</td></tr>'
    described = {
        name.lower(): (direction, html.unescape(re.sub("<.*?>", "", text)))
        for direction, name, text in re.findall(row, page, re.DOTALL)
    }
    return [
        Parameter(name.lower(), type_, *described.get(name.lower(), ("", "")))
        for type_, name in declared
    ]


def parameters_of(prototype):
    return [
        Parameter(p.name, p.type.replace("const ", ""), "in" if "const" in p.type else "in,out", "")
        for p in prototype.parameters
        if p.is_pointer
    ]


@functools.cache
def manual():
    """Each routine's parameters, in order."""
    routines = {}
    for path in sorted(PAGES.glob("*/*/*.html")):
        page = path.read_text(encoding="utf-8")
        name = re.search(r'"memname">(?:recursive )?subroutine (\w+)', page)
        if name:
            routines[name[1]] = parameters_in(page)
    assert routines, f"no pages in {PAGES}: scripts/test --all puts them there"
    for symbol, prototype in headers.prototypes(NEWEST_HEADER).items():
        routines.setdefault(symbol.removeprefix("scipy_").rstrip("_"), parameters_of(prototype))
    return routines
