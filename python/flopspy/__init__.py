"""Counts the FLOPs of NumPy, SciPy, scikit-learn and PyTorch, from inside a program.

with flopspy.count() as c:
    model.fit(x, y)
print(c.total_flops, c.report())
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from _flopspy_command import start_if_named

start_if_named()  # before the library is attached, which would open a run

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


def load_ipython_extension(shell: object) -> None:
    """For `%load_ext flopspy`, which gives `%%flopspy`."""
    importlib.import_module("flopspy._magic").register(shell)


# The modules that are loaded at first use, so that importing the package stays quick.
_LAZY = "devices model_size measure_flops throughput benchmark flop_measure tracker_report tracker"

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home in _LAZY.split() if name in __all__ else ():
            module = importlib.import_module(f"flopspy._{home}")
            if hasattr(module, name):
                return getattr(module, name)
        raise AttributeError(f"module 'flopspy' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
