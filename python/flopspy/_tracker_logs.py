"""Where a Tracker's snapshots go."""

from __future__ import annotations

import csv
import json
import os
from typing import Any, Protocol

from . import _library
from ._tracker_report import TrackerReport, WandbConfiguration

_INDICES = ("epoch_idx", "batch_idx")


class Log(Protocol):
    def add(self, kind: str, snapshot: dict[str, int]) -> None:
        """`kind` is batch, epoch or summary."""

    def close(self, report: TrackerReport) -> None: ...


def _as_text(value: Any) -> Any:
    """A spreadsheet would run a cell that begins like a formula."""
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r"))
    return f"'{value}" if is_formula else value


class CsvLog:
    """Each row is written as it comes, so that a crash loses none."""

    def __init__(self, path: str, labels: dict[str, Any]) -> None:
        self._labels = {name: _as_text(value) for name, value in labels.items()}
        self._file = open(path, "w", newline="", encoding="utf-8", errors="replace")  # noqa: SIM115
        self._has_header = False

    def add(self, kind: str, snapshot: dict[str, int]) -> None:
        row = {"kind": kind, **snapshot, **self._labels}
        # Readers may know the older columns by their places.
        row.update({name: row.pop(name) for name in ("other_flop", "other_bop")})
        csv.writer(self._file).writerows(
            [row.values()] if self._has_header else [row, row.values()]
        )
        self._has_header = True
        self._file.flush()

    def close(self, report: TrackerReport) -> None:
        self._file.close()


class JsonLog:
    def __init__(self, path: str) -> None:
        self._path = path
        self._snapshots: list[dict[str, Any]] = []

    def add(self, kind: str, snapshot: dict[str, int]) -> None:
        if kind != "summary":
            self._snapshots.append({"kind": kind, **snapshot})

    def close(self, report: TrackerReport) -> None:
        whole = {**report.to_dict(), "snapshots": self._snapshots}
        _library.save(self._path, json.dumps(whole, indent=1).encode() + b"\n")


def export_log(path: str | os.PathLike[str], labels: dict[str, Any]) -> Log:
    absolute = os.path.abspath(os.path.expanduser(path))
    return JsonLog(absolute) if absolute.lower().endswith(".json") else CsvLog(absolute, labels)


class WandbLog:
    """A run of its own, so that the program's run keeps its steps."""

    def __init__(self, configuration: WandbConfiguration, labels: dict[str, Any]) -> None:
        try:
            import wandb
        except ImportError as error:
            raise ImportError("wandb_config needs the W&B client: pip install wandb") from error
        # wandb.login() would save the key in ~/.netrc.
        key = {"api_key": configuration.reporter_key} if configuration.reporter_key else {}
        self._run = wandb.init(
            project=configuration.project_name,
            group=configuration.group_name,
            name=labels["run_name"],
            config=labels,
            reinit="create_new",
            settings=wandb.Settings(console="off", **key),
        )

    def add(self, kind: str, snapshot: dict[str, int]) -> None:
        # Its client takes no integer past 64 bits.
        values = {
            name: value if value < 2**63 else float(value) for name, value in snapshot.items()
        }
        if kind == "summary":
            self._run.summary.update(values)
        else:
            self._run.log({f"{kind}/{name}": value for name, value in values.items()})

    def close(self, report: TrackerReport) -> None:
        self._run.finish()


class TensorBoardLog:
    def __init__(self, target: Any) -> None:
        self._is_own = not hasattr(target, "add_scalar")
        if self._is_own:
            try:
                from tensorboard.summary import Writer
            except ImportError as error:
                raise ImportError("This needs TensorBoard: pip install tensorboard") from error
            target = Writer(os.path.expanduser(target))
        self._writer = target

    def add(self, kind: str, snapshot: dict[str, int]) -> None:
        step = snapshot["epoch_idx" if kind == "epoch" else "batch_idx"]
        for name, value in snapshot.items():
            if name not in _INDICES:
                self._writer.add_scalar(f"{kind}/{name}", float(value), step)

    def close(self, report: TrackerReport) -> None:
        self._writer.flush()
        if self._is_own:
            self._writer.close()
