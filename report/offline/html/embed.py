"""Joins the page's parts, and writes them as two C strings: embed.py OUT.c PAGE PART..."""

from __future__ import annotations

import sys
from pathlib import Path


def as_array(name: str, text: str) -> str:
    escaped = "".join(f"\\{byte:o}" for byte in text.encode())
    return f'const char {name}[] = "{escaped}";\n'


def main(output: Path, page: Path, *parts: Path) -> None:
    text = page.read_text(encoding="ascii")
    for suffix, marker in ((".css", "/* STYLE */"), (".js", "/* SCRIPT */")):
        contents = (part.read_text(encoding="utf-8") for part in parts if part.suffix == suffix)
        text = text.replace(marker, "\n".join(contents))
    before, after = text.split("/* DATA */")
    output.write_text(as_array("html_before", before) + as_array("html_after", after))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
