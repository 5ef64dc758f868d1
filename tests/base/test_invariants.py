"""Invariants are checked in debug and sanitizer builds, and in no other."""

import json
import subprocess

import pytest

from harness import BUILD, LIBRARY, ROOT, G


def checks_invariants(library):
    return b"__assert_fail" in library.read_bytes()


def test_only_builds_for_developers_check_them():
    listed = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    options = {option["name"]: option["value"] for option in listed}
    is_for_developers = options["buildtype"] == "debug" or options["b_sanitize"] not in ("none", [])
    assert checks_invariants(LIBRARY) == is_for_developers


@pytest.mark.soak
def test_a_debug_build_checks_them_and_counts(shop, g):
    build = shop.folder / "build"
    subprocess.run(["meson", "setup", "--buildtype=debug", build, ROOT], check=True)
    subprocess.run(["ninja", "-C", build, "libflopspy.so"], check=True)
    assert checks_invariants(build / "libflopspy.so")
    result = shop.spy(g, 1000, LD_PRELOAD=build / "libflopspy.so", FLOP_BUDGET=1000 * G)
    assert (result.status, result.flops) == (0, 1000 * G)
