"""How reports scale from 10,000 sites to 100,000: reports.py BUILD [ROUNDS]"""

from __future__ import annotations

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from bench.process import measure

SIZES = (10_000, 100_000)
TARGET = 12
# What a person feels as a pause, and as a wait.
SLOWEST_ACTION_SECONDS = 1
SLOWEST_LOAD_SECONDS = 5

COMMANDS = {
    "text": "report OLD",
    "grouped": "report OLD --group-by shape --sort time",
    "merged JSON": "report OLD NEW --format json",
    "CSV": "report OLD --format csv",
    "folded": "report OLD --format folded",
    "HTML": "report OLD --format html",
    "diff": "diff OLD NEW",
}
ACTIONS = {
    "sort by time": "#table th:nth-child(4) button",
    "sort by site": "#table th:nth-child(9) button",
    "more rows": "#more",
    "zoom": "#flame .own",
    "library frames": "#library-frames",
    "group by shape": "#grouping [value=shape]",
}


def write_profile(path: Path, count: int, is_edited: bool) -> None:
    """An edit moves every line, and changes one site in ten."""
    dice = random.Random(count)
    frames = [{"function": f"phase_{i}", "file": "/src/main.c", "line": i + 1} for i in range(50)]
    sites = []
    for i in range(count):
        n, calls = dice.randint(8, 400), dice.randint(1, 500) + (is_edited and i % 10 == 0)
        tally = {"calls": calls, "flops": 2 * n**3 * calls, "seconds": n**3 * calls / 1e10}
        place = {
            "function": f"solve_{i // 5}",
            "file": f"/src/part_{i // 100}.c",
            "line": 10 * (i % 100) + 1 + 3 * is_edited,
        }
        frames.append(place)
        details = {
            "shapes": [{"shape": f"{n}x{n}x{n}", **tally}],
            "stacks": [{"frames": [len(frames) - 1, i % 50], **tally}],
        }
        sites.append(
            {"routine": "dgemm", "type": "float64", "exact": True, **place, **tally, **details}
        )
    totals = {f"total_{key}": sum(site[key] for site in sites) for key in ("flops", "calls")}  # type: ignore[misc]
    head = {"format": "flopspy-profile", "version": 1, "complete": True, "warnings": []}
    path.write_text(
        json.dumps(
            {**head, **totals, "budget": {"exceeded": False}, "sites": sites, "frames": frames}
        )
    )


def scaling(command: str, rounds: int) -> bool:
    print(f"\n{SIZES[1]:,} sites against {SIZES[0]:,}: the median of {rounds} interleaved pairs")
    is_met = True
    for name, words in COMMANDS.items():
        small, large = (
            [command, *words.replace("OLD", f"{n}-old").replace("NEW", f"{n}-new").split()]
            for n in SIZES
        )
        pairs = [(measure(small), measure(large)) for _ in range(rounds)]
        low, ratio, high = statistics.quantiles([b[0] / a[0] for a, b in pairs], n=4)
        seconds, (before, after) = statistics.median(b[0] for _, b in pairs), pairs[0]
        memory = after[1] / before[1]
        is_met &= max(ratio, memory) <= TARGET
        print(
            f"  {name:12} time {ratio:4.1f} ({low:.1f} to {high:.1f}) times, {seconds:.2f} s;",
            f"memory {memory:4.1f} times, {after[1] // 1024} MiB",
            flush=True,
        )
    print(f"  at most {TARGET} times is {'met' if is_met else 'MISSED'}")
    return is_met


def responsiveness(command: str) -> bool:
    subprocess.run(
        [command, "report", f"{SIZES[1]}-old", "--format=html", "-o", "p.html"], check=True
    )
    print(f"\nThe page of {SIZES[1]:,} sites, {os.path.getsize('p.html') >> 20} MiB, until drawn")
    drawn = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        steps = {
            "load": "",
            "filter": "search.value = 'solve_77'; search.dispatchEvent(new Event('input'))",
            "unfilter": "search.value = ''; search.dispatchEvent(new Event('input'))",
            **{
                name: f"document.querySelector('{target}').click()"
                for name, target in ACTIONS.items()
            },
        }
        is_met = True
        for name, script in steps.items():
            start = time.perf_counter()
            if not script:
                page.goto(Path("p.html").absolute().as_uri())
            page.evaluate(f"() => {{ {script}; return {drawn}; }}")
            seconds = time.perf_counter() - start
            is_met &= seconds <= (SLOWEST_ACTION_SECONDS if script else SLOWEST_LOAD_SECONDS)
            print(f"  {name:16} {seconds:.2f} s")
    limits = f"{SLOWEST_LOAD_SECONDS} s to load and {SLOWEST_ACTION_SECONDS} s for each action"
    print(f"  at most {limits} is {'met' if is_met else 'MISSED'}")
    return is_met


def main() -> int:
    command = str(Path(sys.argv[1], "flopspy").absolute())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for count in SIZES:
            for age in ("old", "new"):
                write_profile(Path(f"{count}-{age}"), count, age == "new")
        rounds = int(sys.argv[2]) if sys.argv[2:] else 9
        return 0 if all([scaling(command, rounds), responsiveness(command)]) else 1


if __name__ == "__main__":
    sys.exit(main())
