"""The versions of Python and PyTorch. CI has one of each, and the soak installs the others."""

import sys

import pytest

from harness import DEPS, TORCH

IN_CI = [pytest.mark.heavy]
IN_SOAK = [pytest.mark.heavy, pytest.mark.soak]

# Beside the tests' own Python, CI has a free-threaded one, whose frames and locks differ most.
PYTHON_MARKS = {
    version: IN_CI if version == "3.14t" else IN_SOAK
    for version in ("3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15")
}
PYTHON_VERSIONS = [pytest.param(version, marks=marks) for version, marks in PYTHON_MARKS.items()]
PYTHONS = [
    pytest.param(sys.executable, id="own"),
    *(
        pytest.param(DEPS / f"python-{version}/bin/python", id=version, marks=marks)
        for version, marks in PYTHON_MARKS.items()
    ),
]

NEWEST_TORCHES = [
    pytest.param(TORCH, id="wheel", marks=IN_CI),
    pytest.param(DEPS / "torch-conda/bin/python", id="conda", marks=IN_SOAK),
]
TORCHES = [
    *NEWEST_TORCHES,
    pytest.param(DEPS / "torch-2.2/bin/python", id="wheel-2.2", marks=IN_SOAK),
    pytest.param(DEPS / "torch-2.5/bin/python", id="conda-2.5-openblas", marks=IN_SOAK),
    pytest.param(DEPS / "torch-2.8/bin/python", id="conda-2.8", marks=IN_SOAK),
]
