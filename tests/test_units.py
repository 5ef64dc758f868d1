"""Runs the cmocka programs, so that one command and one count cover all tests."""

import subprocess

import pytest

from harness import BUILD, ROOT

UNITS = [f"{p.parent.name}_{p.stem[:-5]}" for p in sorted(ROOT.glob("tests/*/*_test.c"))]


@pytest.mark.parametrize("unit", UNITS)
def test_unit(unit):
    done = subprocess.run([BUILD / "tests" / unit], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
