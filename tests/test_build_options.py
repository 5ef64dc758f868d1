"""The library works however packagers and developers build it."""

import pytest

from harness import ROOT, G

BUILDS = {
    "link-time optimisation": ["-Db_lto=true"],
    "coverage": ["-Db_coverage=true"],
    "coverage by flags": ["-Dc_args=--coverage", "-Dc_link_args=--coverage"],
    "gold": ["-Dc_link_args=-fuse-ld=gold"],
}


@pytest.mark.soak
@pytest.mark.parametrize("options", BUILDS.values(), ids=BUILDS)
def test_it_counts_and_leaves_tools_alone(shop, g, options):
    folder = shop.folder / "build"
    setup = ("meson", "setup", folder, ROOT, "-Dauto_features=disabled", "-Doptimization=1")
    for command in (*setup, "-Ddebug=false", *options), ("ninja", "-C", folder, "libflopspy.so"):
        built = shop.bare(*command, timeout=600)
        assert built.status == 0, built.stdout + built.stderr
    library = folder / "libflopspy.so"
    assert shop.spy(g, LD_PRELOAD=library).flops == G
    assert shop.bare("true", LD_PRELOAD=library, FLOPSPY_QUIET=1).status == 0
