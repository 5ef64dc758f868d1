"""oneDNN 2 and 3, through programs built against their own headers."""

import math
import re
import signal

import pytest

from harness import CLIENTS, PROGRAMS, SYSTEM

pytestmark = pytest.mark.heavy

SOURCE = PROGRAMS / "onednn.cpp"
VERSIONS = {
    2: (SYSTEM / "libdnnl.so.2", []),
    3: (
        CLIENTS / "lib/libdnnl.so.3",
        [f"-I{CLIENTS}/include", "-Wl,--allow-shlib-undefined"],
    ),
}


def expected():
    for number, line in enumerate(SOURCE.read_text().splitlines(), start=1):
        if match := re.search(r"; // (\w+) ([\d*]+)(.*)", line):
            flops = math.prod(map(int, match[2].split("*")))
            yield (number, match[1], "backward" in match[3]), flops
            if "2 times" in match[3]:
                yield (number, match[1], True), 2 * flops


@pytest.mark.parametrize("version", [pytest.param(2, marks=pytest.mark.soak), 3])
def test_every_primitive_in_every_direction(shop, version):
    library, flags = VERSIONS[version]
    program = shop.compile(SOURCE, *flags, "-O0", suffix=".cpp", link=[library])
    for threads in (1, 3):
        result = shop.same(program, FLOPSPY_STACKS="all", OMP_NUM_THREADS=threads)
        sites = {
            (s["line"], s["routine"], s["direction"] == "backward"): s["flops"]
            for s in result.sites
        }
        assert sites == dict(expected())
        assert (result.warnings, result.stdout) == ([], "refused\n2\n")
    assert "oneDNN: " in result.stderr
    assert shop.spy(program, "recur").warnings == ["blind_spot"]
    stopped = shop.spy(program, FLOP_BUDGET=2 * 41_472)
    assert (stopped.status, stopped.flops) == (-signal.SIGABRT, 2 * 41_472)
    assert "conv2d backward 2x4x8x8->8x6x6 k=3x3" in stopped.stderr
