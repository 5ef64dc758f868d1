"""The wheel and `pip install`, in clean environments outside the checkout, and the examples."""

import os
import shutil
import subprocess

import pytest

from harness import COMMAND, DEPS, ROOT, TORCH, G

EXAMPLES = ROOT / "examples"
PINNED = {"PIP_CONSTRAINT": ROOT / "pins/pypi/wheel-tools.txt", "PIP_NO_CACHE_DIR": 1}
# Worked out from the sizes in each script.
EXPECTED = {
    "benchmark.py": f"{2 * 2 * 128 * 256 * 1024:,} FLOPs",
    "budget.py": f"Stopped by dgemv at {10**8 + 2 * 500 * 500:,} FLOPs",
    "count.py": "validate",
    "measure_step.py": f"{2 * (2 * 32 * 16 * 900 * 27) + 3 * (2 * 32 * 14400 * 10):,} FLOPs",
    "throughput.py": f"{5 * 2 * 256 * 512 * 512:,} FLOPs a step",
    "tracker.py": f" {20 * 2 * 32 * (64 * 128 + 128 * 10):,} ",
}


def test_c_example(shop):
    program = shop.compile(EXAMPLES / "regions.c", f"-I{ROOT}/include", prelude=False)
    assert shop.bare(program).stdout == "100 steps, 0 FLOPs\n"
    assert shop.run(program).stdout == f"63 steps, {63 * (80_000 + 600)} FLOPs\n"


def commit_working_tree(folder):
    """pip builds only what is committed."""
    listed = subprocess.check_output(["git", "ls-files", "-coz", "--exclude-standard"], cwd=ROOT)
    for name in filter(None, listed.decode().split("\0")):
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test"]):
        subprocess.run([*git, *arguments], check=True)


@pytest.mark.heavy
@pytest.mark.long
@pytest.mark.parametrize(
    ("way", "versions"),
    [
        pytest.param("wheel", ["3.14t"], id="wheel"),
        pytest.param("wheel", ["3.10", "3.15"], id="wheel-other-pythons", marks=pytest.mark.soak),
        pytest.param("git", [], id="git", marks=pytest.mark.soak),
    ],
)
def test_installed_package_runs_the_command_and_the_examples(shop, g, way, versions):
    def succeed(*command, **variables):
        result = shop.bare(*command, timeout=900, **variables)
        assert result.status == 0, result.stdout + result.stderr
        return result

    commit_working_tree(shop.folder / "source")
    target = f"git+file://{shop.folder}/source"
    if way == "wheel":
        succeed("source/scripts/wheel", shop.folder, FLOPSPY_DEPS=DEPS)
        (target,) = shop.folder.glob("flopspy-*-py3-none-manylinux_2_28_*.whl")
        for version in versions:
            succeed(DEPS / f"python-{version}/bin/python", "-m", "venv", version)
            succeed(f"{version}/bin/pip", "install", "-q", target)
            source = (
                "import flopspy\nwith flopspy.count() as c: flopspy.add_flops('a', 7)\nprint(c)"
            )
            assert "7 FLOPs" in succeed(f"{version}/bin/python", "-c", source).stdout
    succeed(TORCH, "-m", "venv", "clean place")
    succeed("clean place/bin/python", "-m", "pip", "install", "-q", target, **PINNED)
    shutil.rmtree(shop.folder / "source")

    command = "clean place/bin/flopspy"
    result = succeed(command, "run", "-o", shop.output, g, 2)
    assert (result.flops, result.sites[0]["line"]) == (2 * G, 1)
    state = ("sh", "-c", "echo $LC_CTYPE; grep SigIgn /proc/self/status")
    assert succeed(command, "run", *state, LANG="C").stdout == succeed(*state, LANG="C").stdout

    (packages,) = shop.folder.glob("clean place/lib/*/site-packages")
    if way == "wheel":
        old = DEPS / "glibc-2.28/x86_64-conda-linux-gnu/sysroot/lib64"
        loader = (old / "ld-linux-x86-64.so.2", "--library-path", old)
        native = packages / ".flopspy.mesonpy.libs/flopspy"
        sample = ROOT / "tests/profiles/version-1-release-0.2.json"
        expected = succeed(COMMAND, "report", sample).stdout
        assert succeed(*loader, native, "report", sample).stdout == expected

    # The frameworks are too large to install again.
    (frameworks,) = TORCH.parent.parent.glob("lib/*/site-packages")
    (packages / "frameworks.pth").write_text(f"{frameworks}\n")
    assert (packages / "flopspy/py.typed").exists()
    scripts = {name for name in os.listdir(EXAMPLES) if name.endswith(".py")}
    assert scripts == {*EXPECTED, "fine_tune.py"}  # test_modules.py runs that one
    for name, expected in EXPECTED.items():
        result = succeed("clean place/bin/python", shutil.copy(EXAMPLES / name, shop.folder))
        assert (expected in result.stdout, result.stderr) == (True, ""), result.stdout
    assert succeed(command, "run", "clean place/bin/python", "budget.py").reports == 1
    assert "flop_budget(" in succeed("clean place/bin/python", "-m", "pytest", "--markers").stdout
