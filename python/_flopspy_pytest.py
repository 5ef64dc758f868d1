"""The pytest plugin. It is not in the package, which it imports only when it is asked to count."""

from __future__ import annotations

import collections
import json
import re
from collections.abc import Generator
from fractions import Fraction
from pathlib import Path
from typing import Any

import pytest

FORMAT = "flopspy-baseline"
LINES_SHOWN = 5


def pytest_addoption(parser: Any) -> None:
    add = parser.getgroup("flopspy", "counting FLOPs").addoption
    add("--flop-save", metavar="FILE", help="save each passing test's FLOPs as a baseline")
    add("--flop-baseline", metavar="FILE", help="fail the tests that do more FLOPs than it says")
    add("--flop-fail-above", metavar="N%", help="the growth that a test is allowed (default 0%%)")


def pytest_configure(config: Any) -> None:
    config.addinivalue_line("markers", "flop_budget(amount): fail the test past so many FLOPs")
    config.pluginmanager.register(Counter(config), "flopspy-counter")


def read_baseline(path: Path, option: str) -> dict[str, Any]:
    remedy = f"Write one with: pytest --flop-save {'FILE' if 'save' in option else path.name}"
    try:
        saved = json.loads(path.read_bytes())
        if saved["format"] == FORMAT and saved["version"] == 1:
            for test in saved["tests"].values():
                totals_by_function(test["sites"])
                int(test["flops"])
            return dict(saved["tests"])
    except OSError as error:
        raise pytest.UsageError(f"{option} {path}: {error.strerror}. {remedy}") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise pytest.UsageError(f"{option} {path} is no baseline that this flopspy reads. {remedy}")


def allowed_growth(text: str) -> Fraction:
    match = re.fullmatch(r"\s*\+?(\d+(?:\.\d*)?|\.\d+)\s*%?\s*", text.replace(",", "."))
    if not match:
        raise pytest.UsageError(f"--flop-fail-above {text!r} is no percentage. Write, say, 2%.")
    return Fraction(match[1]) / 100


def totals_by_function(sites: list[dict[str, Any]]) -> collections.Counter[tuple[str, ...]]:
    """Not by line, since an edit above would move that."""
    totals: collections.Counter[tuple[str, ...]] = collections.Counter()
    for site in sites:
        totals[site["file"], site["function"], site["routine"]] += site["flops"]
    return totals


def describe_growth(sites: list[dict[str, Any]], earlier: list[dict[str, Any]]) -> list[str]:
    now, before = totals_by_function(sites), totals_by_function(earlier)
    described = []
    for key, _ in (now - before).most_common(LINES_SHOWN):
        own, old = (
            [each for each in some if key in totals_by_function([each])]
            for some in (sites, earlier)
        )
        # A line that does just what one did before has only moved.
        changed = [each for each in own if each["flops"] not in [site["flops"] for site in old]]
        lines = ",".join(map(str, sorted({each["line"] or 0 for each in changed or own})))
        file, function, routine = key
        described.append(f"  {file}:{lines} {function}, {routine}: {before[key]:,} -> {now[key]:,}")
    return described


class Counter:
    """A test's count travels with its report, which is how it leaves a worker of xdist."""

    def __init__(self, config: Any) -> None:
        self.config, self.root = config, Path(config.rootpath)
        self.save, baseline, growth = map(
            config.getoption, ("flop_save", "flop_baseline", "flop_fail_above")
        )
        if growth is not None and not baseline:
            raise pytest.UsageError("--flop-fail-above needs --flop-baseline FILE.")
        folder = Path(config.invocation_params.dir)
        self.growth = allowed_growth("0" if growth is None else growth)
        self.baseline = None
        if baseline:
            self.baseline = read_baseline(folder / Path(baseline).expanduser(), "--flop-baseline")
        # Tests that are not run this time keep their figures.
        self.saved: dict[str, Any] = {}
        if self.save:
            self.save = folder / Path(self.save).expanduser()
            if self.save.is_file() and self.save.stat().st_size:
                self.saved = read_baseline(self.save, "--flop-save")
        self.counts_all = bool(self.save or baseline)
        if self.counts_all:
            from flopspy import _library

            try:
                if self.save:
                    _library.ensure_writable(self.save)
            except OSError as error:
                raise pytest.UsageError(f"--flop-save {self.save}: {error.strerror}") from None
        self.results: dict[str, dict[str, Any]] = {}
        self.counted = 0
        self.new: list[str] = []
        self.doubts: dict[str, list[str]] = {}

    def result_of(self, block: Any) -> dict[str, Any]:
        profile, sites = block.report().profile, []
        for site in profile["sites"]:
            file = Path(site["file"] or site["module"] or "unknown")
            # Installed code lies elsewhere on another machine.
            name = str(file.relative_to(self.root)) if file.is_relative_to(self.root) else file.name
            kept = {key: site[key] for key in ("line", "function", "routine", "flops")}
            sites.append({"file": name, **kept})
        return {"flops": block.total_flops, "sites": sites, "doubts": block.doubts()}

    @pytest.hookimpl(hookwrapper=True)  # type: ignore[misc, untyped-decorator, unused-ignore]
    def pytest_runtest_call(self, item: Any) -> Generator[None, Any, None]:
        marker = item.get_closest_marker("flop_budget")
        if not marker and not self.counts_all:
            yield
            return
        from flopspy._budget import QuietBudget

        amounts = [*marker.args, *marker.kwargs.values()] if marker else [float("inf")]
        amount: Any = amounts[0] if len(amounts) == 1 else tuple(amounts)
        try:
            block = QuietBudget(amount, soft=not marker)
        except (TypeError, ValueError) as error:
            self.results[item.nodeid] = {"problem": f"flop_budget: {error}"}
            yield
            return
        with block:
            yield
        result = self.results[item.nodeid] = self.result_of(block)
        if block.exceeded:
            spent = f"{block.total_flops:,} FLOPs, over its budget of {block.budget:,}"
            lines = describe_growth(result["sites"], [])
            result["problem"] = "\n".join([f"{item.nodeid} did {spent}.", *lines])

    def growth_of(self, name: str, result: dict[str, Any]) -> str | None:
        earlier = (self.baseline or {}).get(name)
        if not earlier or result["flops"] <= earlier["flops"] * (1 + self.growth):
            return None
        before, now = earlier["flops"], result["flops"]
        share = f"{100 * (now - before) / before:.3g}% more" if before else "more"
        head = (
            f"{name} did {now:,} FLOPs, {share} than its baseline of {before:,}. "
            f"{float(100 * self.growth):g}% is allowed."
        )
        return "\n".join([head, *describe_growth(result["sites"], earlier["sites"])])

    @pytest.hookimpl(hookwrapper=True, trylast=True)  # type: ignore[misc, untyped-decorator, unused-ignore]
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        outcome = yield
        result = self.results.pop(item.nodeid, None)
        if not result:
            return
        report = outcome.get_result()
        problem = result.pop("problem", None) or self.growth_of(item.nodeid, result)
        if problem and report.passed:
            report.outcome, report.longrepr = "failed", problem
        elif problem and report.failed:
            report.sections.append(("FLOPs", problem))
        report.flopspy = result

    def pytest_runtest_logreport(self, report: Any) -> None:
        result = dict(getattr(report, "flopspy", {}))
        for doubt in result.pop("doubts", ()):
            self.doubts.setdefault(doubt, []).append(report.nodeid)
        if result and report.passed:
            self.counted += 1
            self.saved[report.nodeid] = result
            if self.baseline is not None and report.nodeid not in self.baseline:
                self.new.append(report.nodeid)

    def pytest_sessionfinish(self) -> None:
        if self.save and self.counted and not hasattr(self.config, "workerinput"):
            from flopspy import _library

            whole = {"format": FORMAT, "version": 1, "tests": dict(sorted(self.saved.items()))}
            _library.save(self.save, json.dumps(whole, indent=1).encode() + b"\n")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        def some(names: list[str]) -> str:
            return min(names) + (f" and {len(names) - 1} more" if len(names) > 1 else "")

        lines = [
            f"The count of {some(names)} may be too low. {doubt}"
            for doubt, names in self.doubts.items()
        ]
        if self.new:
            lines.append(f"The baseline lacks {some(self.new)}. Add to it with --flop-save.")
        if self.save and self.counted:
            lines.append(f"Saved the FLOPs of {self.counted} passing tests in {self.save}")
        for line in lines:
            terminalreporter.write_line(f"flopspy: {line}")
