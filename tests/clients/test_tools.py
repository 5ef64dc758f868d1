"""Compilers, debuggers and sanitizers work as they do without the preload."""

import pytest

from harness import BIG, WARM, G

THREADS = """
    static sigjmp_buf back;
    void xerbla_(void) { siglongjmp(back, 1); }
    static void *compute(void *path) {
        REPEAT(20) { void *library = dlopen(path, RTLD_NOW); G(); G(); BIG(); dlclose(library); }
        return NULL;
    }
    int main(void) {
        pthread_t threads[2];
        if (!sigsetjmp(back, 1)) GEMM(dgemm_, 10, 20, 30, 1);
        G();
        pthread_create(&threads[0], NULL, compute, "./one.so");
        pthread_create(&threads[1], NULL, compute, "./two.so");
        REPEAT(2) pthread_join(threads[repeat], NULL);
        _exit(0);
    }
"""


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=pytest.mark.heavy)])
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_program_with_a_sanitizer(shop, compiler, sanitizer):
    for name in ("one.so", "two.so"):
        shop.library(name, "void sgemm_(void) {}")
    program = shop.compile(THREADS, f"-fsanitize={sanitizer}", compiler=compiler)
    result = shop.same(program, FLOP_BUDGET="1T")
    assert (result.flops, result.warnings, "Sanitizer" in result.stderr) == (81 * G + 40 * BIG, [], False), result  # fmt: skip


def test_sanitizer_still_finds_the_programs_fault(shop):
    result = shop.spy(shop.main("G(); char *volatile p = malloc(1); return p[1];", "-fsanitize=address"))  # fmt: skip
    assert (result.status, "heap-buffer-overflow" in result.stderr) == (1, True)


def test_compiler_makes_the_same_program(shop, g):
    source = shop.write("p.cpp", '#include <iostream>\nint main() { std::cout << "made"; }')
    result = shop.same("bash", "-c", f"g++ -O2 {source} -o p && ./p && cksum p && {g}; true")
    assert (result.stdout[:4], result.flops, result.reports) == ("made", G, 1)


@pytest.mark.heavy
def test_gdb_stops_in_a_routine_and_sees_its_caller(shop):
    program = shop.main("REPEAT(WARM) G();", "-O0")
    steps = ["set breakpoint pending on", "break dgemm_", "ignore 1 30", "run", "backtrace", "delete", "continue"]  # fmt: skip
    result = shop.spy("gdb", "-nx", "-batch", *(f"-ex={step}" for step in steps), program, DEBUGINFOD_URLS="")  # fmt: skip
    assert " in main (argc=1" in result.stdout, result
    assert ("exited normally" in result.stdout, result.flops) == (True, WARM * G)


@pytest.mark.heavy
def test_valgrind_finds_no_fault(shop):
    program = shop.main("REPEAT(WARM) G(); BIG(); if (!fork()) { G(); exit(0); } wait(NULL);", "-gdwarf-4")  # fmt: skip
    result = shop.same("valgrind", "-q", "--error-exitcode=9", "--leak-check=full", program)
    assert (result.flops, result.warnings, "==" in result.stderr) == ((WARM + 1) * G + BIG, [], False), result  # fmt: skip
