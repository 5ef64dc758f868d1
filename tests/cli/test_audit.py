"""flopspy audit, under the real Valgrind. Expected FLOPs are those of the programs' own loops."""

import collections
import os
import re
import signal

import pytest

from harness import COMMAND, OPENBLAS, OPENBLAS_OPENMP, SYSTEM, TORCH, G, line_of
from terminal import Terminal

# WORK(name) defines a function of two FLOPs a step.
WORK = """
    #define WORK(name) __attribute__((noinline)) void name(int steps) { \\
        volatile double x = 1; while (steps--) x = x * 0.5 + 1; }
"""
BIG_PRODUCT = """
    static double a[160 * 160], c[160 * 160];
    int main() {
        int n = 160;
        double one = 1;
        dgemm_("N", "N", &n, &n, &n, &one, a, &n, a, &n, &one, c, &n);
    }
"""
TWO_THREADS = {"OPENBLAS_NUM_THREADS": 2, "OMP_NUM_THREADS": 2}


def audit(shop, *command, **variables):
    scratch = shop.folder / "100% scratch"
    scratch.mkdir(exist_ok=True)
    words = (COMMAND, "audit", "-o", shop.output, "--", *command)
    result = shop.bare(*words, TMPDIR=scratch.name, **variables)
    assert not list(scratch.iterdir())
    result.audit = result.profile["audit"]
    result.outside = collections.Counter()
    for place in result.audit["places"]:
        result.outside[place["function"] or place["module"]] += place["executed_flops"]
    whole = result.audit["executed_in_calls"] + sum(result.outside.values())
    assert whole == result.audit["executed_flops"]
    return result


def test_loops_are_found_by_line_and_calls_apart(shop):
    # One function computes for the program, and also far below the BLAS routine.
    steps = "".join(
        f"__attribute__((noinline)) double step{i}(int n, const double *x) {{ return step{i - 1}(n, x); }}\n"
        for i in range(1, 9)
    )
    blas = shop.library(
        "libblas.so.3",
        """
        __attribute__((noinline)) double step0(int n, const double *x) {
            double sum = 0;
            while (n--) sum += x[n] * x[n];
            return sum;
        }"""
        + steps
        + "double ddot_(const int *n, const double *x, const int *i, const double *y, const int *j) { return step8(*n, x); }",
    )
    source = """
        double step0(int n, const double *x), x[100];
        volatile float y = 1;
        int main() {
            int n = 100, one = 1;
            REPEAT(1000) ddot_(&n, x, &one, x, &one);
            REPEAT(600000) y = y * 0.5f + 1; // two
            REPEAT(700) y = y / 3; // one
            REPEAT(30) step0(n, x);
            puts("done");
            return 7;
        }
    """
    result = audit(shop, shop.compile(source, link=[blas]))
    assert (result.status, result.stdout, result.flops) == (7, "done\n", 200_000)
    assert (result.audit["executed_in_calls"], result.audit["undecoded_instructions"]) == (
        200_000,
        0,
    )
    assert result.outside == {"main": 1_200_700, "step0": 6000}
    lines = {
        p["line"]: p["executed_flops"] for p in result.audit["places"] if p["function"] == "main"
    }
    assert lines == {line_of(source, "// two"): 1_200_000, line_of(source, "// one"): 700}
    assert result.warnings == ["unseen_arithmetic"]
    assert f"app.c:{line_of(source, '// two')} main" in result.stderr
    assert "unseen" not in result.profile
    assert not any(site["seconds"] for site in result.sites)
    assert not re.search(r"peak|CPU time|hint|calls, \d", result.stderr)


def test_each_process_and_program_counts_once(shop):
    source = """
        #include <spawn.h>
        WORK(before) WORK(forked) WORK(between) WORK(spawned) WORK(threaded) WORK(replaced) WORK(last)
        void *thread(void *unused) { threaded(50); return 0; }
        int main(int argc, char **argv) {
            if (argc == 2) return spawned(4000), 0;
            before(argc == 1 ? 1000000 : 0);
            if (!fork()) { forked(300); G(); _exit(0); }
            wait(0);
            if (argc == 3) return last(6), 0;
            CHECK(!chdir("/"));
            between(20000);
            pid_t child;
            posix_spawn(&child, argv[0], 0, 0, (char *[]){argv[0], "1", 0}, environ);
            wait(0);
            between(20000);
            if (!vfork()) _exit(0);
            pthread_t id;
            pthread_create(&id, 0, thread, 0);
            pthread_join(id, 0);
            execl("/no/such/program", "", NULL);
            replaced(7);
            execl(argv[0], argv[0], "1", "2", NULL);
        }
    """
    result = audit(shop, shop.compile(WORK + source))
    steps = {"before": 1_000_000, "forked": 2 * 300, "between": 40_000, "spawned": 4000}
    steps |= {"threaded": 50, "replaced": 7, "last": 6}
    assert result.outside == {name: 2 * count for name, count in steps.items()}
    # The reference dgemm also multiplies each element of B by alpha.
    assert (result.flops, result.audit["executed_in_calls"]) == (2 * G, 2 * (G + 20 * 30))
    assert (result.status, result.warnings) == (0, ["unseen_arithmetic"])


def test_short_children_of_a_shell_leave_nothing_undecoded(shop):
    result = audit(shop, "sh", "-c", "for each in 1 2 3; do (:); /bin/true; done")
    assert (result.audit["executed_flops"], result.audit["undecoded_instructions"]) == (0, 0)


def check_product_is_inside(shop, *flags, link):
    result = audit(shop, shop.compile(BIG_PRODUCT, *flags, link=link), **TWO_THREADS)
    assert (result.flops, result.warnings) == (2 * 160**3, [])
    assert result.flops <= result.audit["executed_in_calls"] < 1.05 * result.flops
    assert sum(result.outside.values()) < 100
    assert result.audit["undecoded_instructions"] == 0


@pytest.mark.parametrize("link", [OPENBLAS, OPENBLAS_OPENMP], ids=["pthreads", "openmp"])
def test_the_threads_of_a_blas_work_inside_its_calls(shop, link):
    check_product_is_inside(shop, link=link)


@pytest.mark.soak
def test_pytorchs_kernels_are_told_apart_by_their_callers(shop):
    source = """
        import torch
        x, w, b = torch.ones(2, 16, 128, 128), torch.ones(16, 16, 3, 3), torch.ones(16)
        torch.conv2d(x, w, b, padding=1)
        # This one adds its bias, inside the counted call, with the same kernel as the loop below.
        x, w, b = x.double(), w.double(), b.double()
        torch.conv_transpose2d(x, w, b, padding=1)
        for _ in range(5):
            x + x
    """
    result = audit(shop, TORCH, shop.write("script.py", source), timeout=1200, **TWO_THREADS)
    elements = 2 * 16 * 128 * 128
    assert (result.flops, result.warnings) == (2 * 2 * elements * 16 * 9, [])
    # Padding is not multiplied.
    assert 0.99 * result.flops < result.audit["executed_in_calls"] < 1.05 * result.flops
    places = result.audit["places"]
    apart = [p for p in places if p["function"] == "add_kernel"]
    # An addition is x + alpha * y.
    assert sum(p["executed_flops"] for p in apart) == 5 * 2 * elements
    assert all(p["elementwise"] for p in apart)
    # oneDNN's generated kernels run millions. A few others may be gone too soon to be read.
    assert result.audit["undecoded_instructions"] < 1000


@pytest.mark.parametrize(
    "archive",
    ["blas/libblas.a", pytest.param("openblas-pthread/libopenblas.a", marks=pytest.mark.soak)],
)
def test_a_blas_inside_the_program(shop, archive):
    check_product_is_inside(shop, SYSTEM / archive, "-lgfortran", "-lm", link=())


def test_generated_code_is_read_unless_it_was_written_over(shop):
    source = """
        __attribute__((noinline, section("adding"))) float add(float x) { return x + x; }
        __attribute__((noinline, section("squaring"))) float square(float x) { return x * x; }
        extern char __start_adding[], __stop_adding[], __start_squaring[], __stop_squaring[];
        void run(char *code, char *start, char *stop, int times) {
            memcpy(code, start, stop - start);
            __builtin___clear_cache(code, code + 64);
            REPEAT(times) ((float (*)(float))code)(1);
        }
        int main() {
            char *code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            run(code, __start_adding, __stop_adding, 5000);
            run(code + 64, __start_adding, __stop_adding, 300);
            REPEAT(40) add(1);
            usleep(700000);
            run(code + 64, __start_squaring, __stop_squaring, 0);
            usleep(700000);
            munmap(code, 4096);
        }
    """
    result = audit(shop, shop.compile(source, "-O2", "-fno-ipa-pure-const", "-fno-ipa-modref"))
    assert result.outside == {"[generated code]": 5000, "add": 40}
    assert (result.audit["undecoded_instructions"], result.warnings) == (300, ["no_calls"])


def test_what_valgrind_cannot_run_or_write_down_is_explained(shop):
    source = """
        WORK(early) WORK(lost)
        int main() {
            early(100);
            pid_t child = fork();
            if (!child) { lost(5); pause(); }
            usleep(200000);
            kill(child, SIGKILL);
            wait(0);
            __asm__("vaddpd %zmm0, %zmm1, %zmm2");
        }
    """
    result = audit(shop, shop.compile(WORK + source))
    assert (result.status, result.outside) == (128 + signal.SIGILL, {"early": 200})
    gaps = " ".join(
        each["message"] for each in result.profile["warnings"] if each["code"] == "audit_gap"
    )
    assert "built for AVX-512" in gaps
    assert "what 1 process executed" in gaps


@pytest.mark.heavy
@pytest.mark.parametrize("launcher", [[], ["sh", "-c", '"$0"; exit']], ids=["first", "child"])
def test_clangs_debugging_information_is_read_or_the_remedy_works(shop, launcher):
    work = shop.write("work.c", WORK + "WORK(work)")
    main = shop.write("main.c", "void work(int); int main() { work(100); }")
    program = shop.folder / "app"

    def audit_with(flag):
        assert shop.bare("clang", flag, work, main, "-o", program).status == 0
        return audit(shop, *launcher, program)

    result = audit_with("-gdwarf-5")
    if result.status:  # before Valgrind 3.20
        (gap,) = result.profile["warnings"]
        assert f"information of {program}, and" in gap["message"]
        result = audit_with(re.search(r"its parts with (\S+),", gap["message"])[1])
    assert (result.status, result.outside["work"]) == (0, 200)


def test_the_users_own_options_for_valgrind_are_left_out(shop):
    (shop.folder / ".valgrindrc").write_text("--leak-check=full\n")
    program = shop.compile(WORK + "WORK(work) int main() { work(100); }")
    result = audit(shop, "env", program, HOME=shop.folder, VALGRIND_OPTS="--collect-atstart=no")
    assert (result.status, result.outside) == (0, {"work": 200})


def test_each_child_that_valgrind_refuses_is_named_once(shop):
    first, second = shop.compile("int main() {}"), shop.compile("int main() { return 1; }")
    os.chmod(first, 0o4700)
    os.chmod(second, 0o4700)
    result = audit(shop, "sh", "-c", f"env {first}; env {second}; env {first}")
    assert (result.status, set(result.warnings)) == (126, {"audit_gap"})
    for child in first, second:
        assert str(result.profile["warnings"]).count(f"run {child}, which is set-user-ID") == 1


def test_a_program_that_valgrind_refuses_is_not_blamed_for_making_no_calls(shop):
    program = shop.compile("int main() {}")
    os.chmod(program, 0o4700)
    result = audit(shop, program)
    assert result.warnings == ["audit_gap"]
    assert "did not start the program" in str(result.profile["warnings"])


@pytest.mark.soak  # the audit waits ten seconds for it
def test_a_process_that_is_still_running_is_not_said_to_be_killed(shop):
    source = 'int main() { pid_t child = fork(); if (child) printf("%d", child); else { close(1); close(2); sleep(60); } }'
    result = audit(shop, shop.compile(source))
    os.kill(int(result.stdout), signal.SIGKILL)
    warnings = str(result.profile["warnings"])
    assert ("wait for all that it starts" in warnings, "SIGKILL" in warnings) == (True, False)


def test_a_terminal_shows_progress_and_a_signal_ends_with_a_report(shop):
    source = 'WORK(work) int main() { work(21); G(); printf("%d\\n", getppid()); pause(); }'
    program = shop.compile(WORK + source)
    with Terminal(shop.folder, rows=40) as terminal:
        terminal.type(f"TMPDIR=. flopspy audit {program}; echo status $?")
        screen = terminal.wait_for(
            lambda screen: re.search(r"(?ms)^\d+$.*^flopspy: 12.0 kFLOP", screen)
        )
        assert "auditing under Valgrind" in screen
        os.kill(int(re.search(r"(?m)^\d+$", screen)[0]), signal.SIGTERM)
        assert re.search(r" 42 .* work\n", terminal.wait_for("status 143"))
    assert not list(shop.folder.glob("flopspy-*"))


@pytest.mark.parametrize(
    ("words", "variables", "status", "advice"),
    [
        ((), {}, 2, "no program to audit"),
        (("/bin/true",), {"PATH": "/nowhere"}, 2, "Install the package valgrind"),
        (("no-such-program",), {}, 127, "write ./ before its name"),
        (("/etc/passwd",), {}, 126, "Permission denied"),
        (("/etc",), {}, 126, "Valgrind did not start the program"),
        (("true",), {"TMPDIR": "/nowhere"}, 2, "Set TMPDIR"),
        (("-o", "/nowhere/p.json", "true"), {}, 2, "/nowhere/p.json"),
        (("true",), {"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 2}, 2, "-- mpirun"),
    ],
)
def test_what_cannot_be_audited_is_refused(shop, words, variables, status, advice):
    result = shop.bare(COMMAND, "audit", *words, **{"TMPDIR": shop.folder, **variables})
    assert (result.status, advice in result.stderr) == (status, True), result
    assert not list(shop.folder.glob("flopspy-*"))
