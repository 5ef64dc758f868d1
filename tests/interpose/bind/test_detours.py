"""A routine linked into the program is counted or warned of, however its code starts."""

import pytest

from harness import TARGET

# A wrong move ends at the trap.
MOVABLE = {
    "x86_64": [
        "endbr64; push %rbp; pop %rbp",
        "cmpl $7, seven(%rip); jne 9f",
        "lea 1f(%rip), %rax; jmp *%rax; ud2; 1:",
        "test %rdi, %rdi; jne 1f; ud2; 1:",
        "test %rdi, %rdi; je 9f",
    ],
    "aarch64": [
        "hint 34",  # BTI
        "hint 25; hint 29",  # a signed return address
        "adrp x9, seven; ldr w9, [x9, :lo12:seven]; cmp w9, 7; b.ne 9f",
        "adr x9, 1f; br x9; brk 0; 1:",
        "cbnz x0, 1f; brk 0; 1:",
        "cbz x0, 9f",
        "tbz x0, 0, 1f; brk 0; 1:",
        "b 1f; brk 0; 1:",
    ],
}
IMMOVABLE = {
    "x86_64": ["0: test %rdi, %rdi; je 0b"],
    "aarch64": ["0: cbz x0, 0b", "ldr w9, 1f; cmp w9, 7; b.ne 9f; b 2f; 1: .word 7; 2:"],
}
END = {"x86_64": "{disp32} jmp sum; 9: ud2", "aarch64": "b sum; 9: brk 0"}


def run(shop, start):
    source = f"""
        int seven = 7;
        double sum(const int *n, const double *x) {{ return *n * x[0]; }}
        __asm__(".text; .p2align 4; .globl ddot_; .type ddot_, %function; ddot_:"
                "{start}; {END[TARGET.processor]}; .size ddot_, . - ddot_");
        int main(void) {{
            int n = 2, one = 1;
            double x[] = {{3, 4}};
            REPEAT(100) CHECK(ddot_(&n, x, &one, x, &one) == 6);
        }}
    """
    return shop.same(shop.compile(source, link=()))


@pytest.mark.parametrize("start", MOVABLE[TARGET.processor])
def test_start_that_can_move(shop, start):
    result = run(shop, start)
    assert (result.flops, result.warnings) == (400, [])


@pytest.mark.parametrize("start", IMMOVABLE[TARGET.processor])
def test_start_that_must_stay(shop, start):
    assert run(shop, start).warnings == ["unbound", "no_calls"]
