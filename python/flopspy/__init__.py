"""Counts the FLOPs of NumPy, SciPy, scikit-learn and PyTorch, from inside a program.

with flopspy.count() as c:
    model.fit(x, y)
print(c.total_flops, c.report())
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from ._budget import Budget, flop_budget
from ._count import Count, Report, count
from ._library import VERSION as __version__
from ._marks import add_flops, budget_exceeded, region, write_profile
from ._scope import FLOPBudgetExceeded
from ._visibility import FlopspyWarning

if TYPE_CHECKING:
    from ._benchmark import (
        Timing,
        benchmark_model,
        benchmark_torch_function_in_microseconds,
        profiler_runner,
    )
    from ._devices import get_available_flops, get_compute_capability
    from ._flop_measure import FlopMeasure
    from ._measure_flops import measure_flops
    from ._model_size import get_model_size_in_bytes
    from ._throughput import Throughput
    from ._tracker import FLOPpyTracker, Tracker
    from ._tracker_report import SystemInfo, TrackerReport, WandbConfiguration

__all__ = [
    "Budget",
    "Count",
    "FLOPBudgetExceeded",
    "FLOPpyTracker",
    "FlopMeasure",
    "FlopspyWarning",
    "Report",
    "SystemInfo",
    "Throughput",
    "Timing",
    "Tracker",
    "TrackerReport",
    "WandbConfiguration",
    "__version__",
    "add_flops",
    "benchmark_model",
    "benchmark_torch_function_in_microseconds",
    "budget_exceeded",
    "count",
    "flop_budget",
    "get_available_flops",
    "get_compute_capability",
    "get_model_size_in_bytes",
    "measure_flops",
    "profiler_runner",
    "region",
    "write_profile",
]

# Loaded at first use, so that importing the package stays quick.
_HOMES = {
    "FLOPpyTracker": "_tracker",
    "FlopMeasure": "_flop_measure",
    "SystemInfo": "_tracker_report",
    "Throughput": "_throughput",
    "Timing": "_benchmark",
    "Tracker": "_tracker",
    "TrackerReport": "_tracker_report",
    "WandbConfiguration": "_tracker_report",
    "benchmark_model": "_benchmark",
    "benchmark_torch_function_in_microseconds": "_benchmark",
    "get_available_flops": "_devices",
    "get_compute_capability": "_devices",
    "get_model_size_in_bytes": "_model_size",
    "measure_flops": "_measure_flops",
    "profiler_runner": "_benchmark",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'flopspy' has no attribute {name!r}")
        return getattr(importlib.import_module(f"flopspy.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
