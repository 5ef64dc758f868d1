"""What a Tracker reports."""

from __future__ import annotations

import dataclasses
import os
import platform
import sys
from typing import Any

from ._library import printable

ESTIMATED_PARTS = ("loss_forward", "loss_backward", "optimizer")
OTHER = "other"
PARTS = ("model_forward", "model_backward", *ESTIMATED_PARTS, OTHER)


@dataclasses.dataclass
class WandbConfiguration:
    """Where to log in Weights & Biases. The key goes only to its client, and is never saved."""

    project_name: str
    group_name: str | None = None
    reporter_key: str | None = dataclasses.field(default=None, repr=False)


@dataclasses.dataclass
class SystemInfo:
    os: str
    os_version: str
    machine: str
    python_version: str
    cpu_name: str | None
    cpu_cores_logical: int | None
    ram_total_gb: float
    gpu_name: str | None
    torch_version: str | None
    sklearn_version: str | None


def _cpu_name() -> str | None:
    try:
        with open("/proc/cpuinfo") as file:
            names = (line.partition(":")[2].strip() for line in file if "model name" in line)
            return next(names, None)
    except OSError:
        return None


def describe_system() -> SystemInfo:
    """Of frameworks and GPUs, only those in use."""
    torch, sklearn = sys.modules.get("torch"), sys.modules.get("sklearn")
    return SystemInfo(
        os=platform.system(),
        os_version=platform.release(),
        machine=platform.machine(),
        python_version=platform.python_version(),
        cpu_name=_cpu_name(),
        cpu_cores_logical=os.cpu_count(),
        ram_total_gb=round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30, 1),
        gpu_name=torch.cuda.get_device_name() if torch and torch.cuda.is_initialized() else None,
        torch_version=str(torch.__version__) if torch else None,
        sklearn_version=sklearn.__version__ if sklearn else None,
    )


@dataclasses.dataclass
class TrackerReport:
    """A run's work. BOPs are FLOPs times the inputs' bits. `estimates` names the inexact fields."""

    run_name: str | None
    backend: str
    model_architecture: str
    model_device: str
    loss_type: str | None
    optimizer_type: str | None
    model_forward_flop: int
    model_forward_bop: int
    model_backward_flop: int
    model_backward_bop: int
    loss_forward_flop: int
    loss_forward_bop: int
    loss_backward_flop: int
    loss_backward_bop: int
    optimizer_flop: int
    optimizer_bop: int
    overall_flop: int
    overall_bop: int
    preproc_ops: int
    estimates: list[str]
    system: SystemInfo
    other_flop: int = 0
    other_bop: int = 0

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def __str__(self) -> str:
        system = self.system
        users = (self.model_architecture, self.loss_type, self.optimizer_type)
        rows = [("", "FLOPs", "BOPs", "")]
        for part in (*PARTS, "overall"):
            if part == OTHER and not self.other_flop:
                continue
            counts = (f"{getattr(self, f'{part}_{unit}'):,}" for unit in ("flop", "bop"))
            note = "estimate" if f"{part}_flop" in self.estimates else ""
            rows.append((part.replace("_", " "), next(counts), next(counts), note))
        width = len(rows[-1][2]) + 4
        lines = [
            f"flopspy: {printable(str(self.run_name or 'tracked run'))}",
            f"  {', '.join(filter(None, users))} on {self.model_device}",
            f"  {system.gpu_name or system.cpu_name}, {system.os}, Python {system.python_version}",
            "",
            *(f"  {a:14} {b:>{width}} {c:>{width}}  {d}".rstrip() for a, b, c, d in rows),
        ]
        if self.preproc_ops:
            lines.append(f"\n  Tokenizing took {self.preproc_ops:,} characters and tokens.")
        return "\n".join(lines)
