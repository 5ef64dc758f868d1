"""The loader leaves most of the library's pointers to it. None may be used before it is filled in."""

import re
import struct
import subprocess

import pytest

from harness import BUILD, LIBRARY, ROOT, G

RELATIVE = {"x86_64": 8, "aarch64": 1027}  # R_X86_64_RELATIVE and R_AARCH64_RELATIVE, in elf.h
WRITTEN = r"""
    char line[999]; FILE *maps = fopen("/proc/self/smaps", "r"); int is_ours = 0, written = 0;
    while (fgets(line, sizeof line, maps)) {
        is_ours = strstr(line, ": ") ? is_ours : !!strstr(line, "libflopspy.so");
        if (is_ours && !strncmp(line, "Anonymous:", 10)) written += atoi(line + 10);
    }
    printf("%d", written * 1024 / getpagesize());
"""


def readelf(*options):
    return subprocess.check_output(["readelf", "-W", *options, LIBRARY], text=True)


def late_relocations():
    """The address and the type of each."""
    symbols = re.findall(r"(?m)^ *\d+: (\w+) .* late_pointers(?:_end)?$", readelf("-s"))
    start, end = sorted(int(each, 16) for each in symbols)
    return [each[:2] for each in struct.iter_unpack("QQq", LIBRARY.read_bytes()[start:end])]


@pytest.fixture
def laid_out():
    # CI counts a skip as a failure, so its build cannot lose the layout unnoticed.
    if ".late_pointers" not in readelf("-S"):
        pytest.skip("this build goes without layout.ld")


def test_layout_names_files_that_are_built():
    named = re.findall(r"\*\S+\.c\.o", (ROOT / "interpose/layout.ld").read_text())
    assert len(named) > 10
    assert [each for each in named if not any(BUILD.glob(f"lib*.p/{each}"))] == []


def test_every_late_pointer_leads_into_the_library(laid_out):
    processor = "aarch64" if "AArch64" in readelf("-h") else "x86_64"
    assert {kind for _, kind in late_relocations()} == {RELATIVE[processor]}


def test_no_exported_variable_is_late(laid_out):
    exported = re.findall(r"(?m)^ *\d+: (\w+) +(\d+) OBJECT .* \d+ (\w+)$", readelf("--dyn-syms"))
    late = [address for address, _ in late_relocations()]
    assert len(exported) > 10
    for start, size, name in exported:
        assert not any(0 <= address - int(start, 16) < int(size) for address in late), name


@pytest.mark.parametrize("quiet", ["1", " 'Yes' ", "ON"])
def test_quiet_tool_writes_to_few_of_the_librarys_pages(shop, laid_out, quiet):
    tool = shop.main(WRITTEN, "-s", link=[])
    result = shop.bare(tool, LD_PRELOAD=LIBRARY, FLOPSPY_QUIET=quiet)
    assert (result.status, result.stderr) == (0, "")
    assert 1 <= int(result.stdout) <= 4


def test_interface_may_be_called_before_the_library_starts(shop):
    source = """
        #include <flopspy.h>
        static void early(void) {
            flopspy_region_begin("early"), flopspy_region_end(), flopspy_step();
            flopspy_pause(), flopspy_resume(), flopspy_budget_end(flopspy_budget_begin(1, 0, 0));
            flopspy_add_flops("early", 1), flopspy_add_flops("early", -1);
            flopspy_read(FLOPSPY_RUN), flopspy_budget_exceeded(), flopspy_write_profile("early.json");
            flopspy_version();
        }
        __attribute__((used, section(".preinit_array"))) static void (*const first)(void) = early;
        int main() { G(); }
    """
    result = shop.spy(shop.compile(source, f"-I{ROOT}/include"))
    assert (result.status, result.flops, result.warnings) == (0, G, [])
