"""Timing and tracing one function."""

from __future__ import annotations

import itertools
import os
import time
from typing import Any, Callable, TypeVar

from . import _library
from ._block import Undoing
from ._count import Count
from ._devices import synchronize
from ._scope import TRACES, Scope
from ._visibility import warn_of_blind_spots

_Result = TypeVar("_Result")

_WARM_UP_RUNS = 2
_LONG_ENOUGH_SECONDS = 0.2


class Timing(float):
    """The time of one run, in the unit of the function that returned it."""

    seconds: float
    flops: int
    flops_per_sec: float


def _time(
    function: Callable[[], object], runs: int, units_in_second: float
) -> tuple[Timing, Scope]:
    synchronize()
    with Undoing() as undo:
        scope = Scope(undo, workers=False)
        start = time.perf_counter()
        for _ in range(runs):
            function()
        synchronize()
        seconds = time.perf_counter() - start
    timing = Timing(seconds / runs * units_in_second)
    timing.seconds = seconds / runs
    timing.flops = scope.flops // runs
    timing.flops_per_sec = scope.flops / seconds
    return timing, scope


def _with_warnings(timing: Timing, scope: Scope) -> Timing:
    warn_of_blind_spots(scope.warnings(), is_empty=not timing.flops_per_sec)
    return timing


def _device_type(model: Any, inputs: tuple[Any, ...]) -> str:
    parameters = model.parameters() if hasattr(model, "parameters") else ()
    devices = (getattr(each, "device", None) for each in itertools.chain(parameters, inputs))
    return next((device.type for device in devices if hasattr(device, "type")), "cpu")  # type: ignore[union-attr]


def benchmark_model(
    model: Callable[..., object],
    num_runs: int,
    input_tensor: Any = (),
    kwargs: dict[str, Any] | None = None,
    device_type: str | None = None,
    *,
    args: tuple[Any, ...] | None = None,
) -> Timing:
    """The mean time of model(input_tensor): seconds on the CPU, and milliseconds on CUDA.

    A tuple or `args` gives several inputs.
    """
    if num_runs < 1:
        raise ValueError(f"num_runs must be at least 1, not {num_runs!r}.")
    inputs = input_tensor if args is None else tuple(args)
    inputs = inputs if isinstance(inputs, tuple) else (inputs,)
    keywords = kwargs or {}
    device_type = device_type or _device_type(model, (*inputs, *keywords.values()))
    if device_type not in ("cpu", "cuda"):
        raise ValueError(f"flopspy cannot time work on {device_type!r}. Use the CPU or CUDA.")
    for _ in range(_WARM_UP_RUNS):
        model(*inputs, **keywords)
    units_in_second = 1 if device_type == "cpu" else 1e3
    return _with_warnings(*_time(lambda: model(*inputs, **keywords), num_runs, units_in_second))


def benchmark_torch_function_in_microseconds(
    f: Callable[..., object], /, *args: Any, **kwargs: Any
) -> Timing:
    """The mean time of f(*args, **kwargs), which runs for at least 0.2 s after a warm-up."""
    for _ in range(_WARM_UP_RUNS):
        f(*args, **kwargs)
    runs = 1
    while True:
        timing, scope = _time(lambda: f(*args, **kwargs), runs, 1e6)
        if timing.seconds * runs >= _LONG_ENOUGH_SECONDS:
            return _with_warnings(timing, scope)
        runs = max(2 * runs, min(100 * runs, int(1.2 * _LONG_ENOUGH_SECONDS / timing.seconds)))


class _Trace(Count):
    _flags = TRACES


def profiler_runner(
    path: str | os.PathLike[str], fn: Callable[..., _Result], /, *args: Any, **kwargs: Any
) -> _Result:
    """Returns fn(*args, **kwargs), and writes a Chrome trace of its calls, even if it raises."""
    _library.ensure_writable(path)
    with _Trace() as trace:
        try:
            return fn(*args, **kwargs)
        finally:
            # While the block is open, no other can take the event log over.
            data = trace.report()._format("trace")
            if os.fspath(path).endswith(".gz"):
                import gzip

                data = gzip.compress(data)
            _library.save(path, data)
