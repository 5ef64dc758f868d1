"""The FLOPs that reference LAPACK and BLAS execute on x86-64.

Callgrind says how often each instruction ran, and objdump what it is. An add, subtract, multiply,
divide or square root is 1, or 2 if it is packed: Debian's reference libraries have no vector loops,
so a register holds one complex number at most. They have no fused multiply-add either.
"""

import functools
import re
import subprocess

CALLGRIND = [
    *("valgrind", "-q", "--tool=callgrind", "--dump-instr=yes", "--dump-line=no"),
    *("--compress-pos=no", "--compress-strings=no", "--combine-dumps=yes"),
]
ARITHMETIC = re.compile(r"^ *(\w+):\t(?:add|sub|mul|div|sqrt)([sp])[sd] ", re.MULTILINE)


@functools.cache
def flops_by_address(binary):
    command = ["objdump", "-d", "--no-show-raw-insn", binary]
    code = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return {"0x" + address: 1 + (packing == "p") for address, packing in ARITHMETIC.findall(code)}


def flops_of_part(part):
    total, flops, is_inclusive = 0, {}, False
    for line in part.splitlines():
        if line.startswith("0x") and not is_inclusive:
            address, _, times = line.partition(" ")
            if address in flops:
                total += flops[address] * int(times)
        elif line.startswith("ob="):
            is_math = re.search(r"/lib(lapack|blas)\.so", line)
            flops = flops_by_address(line[3:]) if is_math else {}
        is_inclusive = line.startswith("calls=")
    return total


def flops_of_parts(output):
    """Of each part of callgrind's output that the program asked for."""
    parts = output.read_text().split("\npart: ")
    return [flops_of_part(part) for part in parts if "Trigger: Client Request" in part]
