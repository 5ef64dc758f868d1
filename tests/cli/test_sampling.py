"""Sampling for arithmetic outside counted calls. Programs work until their own CPU clock says so,
which makes the expected times the same on a busy machine."""

import os
import signal

import pytest

from harness import COMMAND, OPENBLAS, OPENBLAS_OPENMP, REFERENCE, ROOT, SYSTEM, G, line_of
from network import AS_ROOT

WORK = r"""
    #include <time.h>
    #define NOINLINE __attribute__((noinline))
    static double read_clock(int clock) { struct timespec t; clock_gettime(clock, &t); return t.tv_sec + t.tv_nsec / 1e9; }
    // The CPU clock is a system call, at which a busy machine would mostly take the core away.
    static double now(void) { static __thread double cpu, next; if (read_clock(CLOCK_MONOTONIC) > next) cpu = read_clock(CLOCK_THREAD_CPUTIME_ID), next = read_clock(CLOCK_MONOTONIC) + 0.02; return cpu; }
    #define FOR(seconds) for (double until = read_clock(CLOCK_THREAD_CPUTIME_ID) + (seconds); now() < until;)
    static double u[1 << 20], v[1 << 20];
    volatile unsigned long state;
    NOINLINE void smooth(void) { static __thread double w[512]; for (int k = 0; k < 500; k++) for (int i = 1; i < 511; i++) w[i] = 0.25 * (w[i - 1] + w[i + 1]) + 1; }
    NOINLINE void mix(void) { for (int i = 0; i < 200000; i++) state = state * 33 ^ i; }
    NOINLINE void product(int n) { double one = 1; dgemm_("N", "N", &n, &n, &n, &one, u, &n, u, &n, &one, v, &n); }
    NOINLINE void dots(int n) { int one = 1; REPEAT(2000) ddot_(&n, u, &one, v, &one); }
    void *smoother(void *unused) { FOR(0.3) smooth(); return 0; }
"""
SMOOTH = ("smooth", line_of(WORK, "void smooth"))
UNSEEN = "unseen_arithmetic"
METHODS = ["perf", "ptrace"]
OPEN_MPI = ("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe")


def program(shop, body, *flags, **options):
    return shop.compile(f"{WORK} int main(int argc, char **argv) {{ {body} }}", *flags, **options)


def about(seconds):
    return pytest.approx(seconds, rel=0.4)


def arithmetic_in(result, function):
    places = result.profile["unseen"]["places"]
    return sum(each["arithmetic_seconds"] for each in places if each["function"] == function)


def top(result):
    place = result.profile["unseen"]["places"][0]
    return place["function"], place["line"]


def said(result):
    return " ".join(result.stderr.split())


@pytest.mark.parametrize("method", METHODS)
def test_time_is_split_three_ways(shop, method):
    body = "FOR(0.3) smooth(); FOR(0.3) mix(); FOR(0.3) product(100);"
    result = shop.run("--sample", method, program(shop, body))
    unseen = result.profile["unseen"]
    assert (unseen["method"], top(result)) == (method, SMOOTH)
    assert unseen["arithmetic_seconds"] == about(0.3)
    assert unseen["seconds"] == about(0.6)
    assert unseen["seconds_in_calls"] == about(0.3)
    assert arithmetic_in(result, "mix") == 0
    assert "mix" in [place["function"] for place in unseen["places"]]


@pytest.mark.parametrize("flags", [[], ["-no-pie"], ["-Wl,-z,noseparate-code"], ["-Wl,-Ttext-segment=0x120000"]])  # fmt: skip
def test_warning_leads_and_names_the_line_the_budget_and_the_remedy(shop, flags):
    app = program(shop, "G(); FOR(0.25) smooth();", *flags)
    result = shop.run("--budget", "1M", app)
    assert (result.status, result.flops, result.warnings) == (0, G, [UNSEEN])
    assert result.stderr.splitlines()[1].startswith("  warning: Likely")
    message = result.profile["warnings"][0]["message"]
    for part in (f"app.c:{SMOOTH[1]} smooth", "budget did not cover", "flopspy audit", "add_flops"):
        assert part in message


def test_warning_comes_before_the_others(shop):
    result = shop.run(program(shop, "FOR(0.25) smooth();"))
    assert result.warnings == [UNSEEN, "no_calls"]
    assert "budget" not in result.profile["warnings"][0]["message"]


@pytest.mark.parametrize(
    "body",
    [
        "G(); FOR(0.3) mix();",
        "G(); REPEAT(10) smooth();",
        # Over a third of the time, but scalar: under a tenth of what a vector kernel does meanwhile.
        "FOR(0.15) smooth(); for (int i = 0; i < 5; i++) product(1000);",
        'FOR(0.25) { smooth(); flopspy_add_flops("smooth", 3 * 500 * 510); }',
    ],
    ids=["integers", "a moment", "narrow beside wide", "declared"],
)
def test_no_warning(shop, body):
    api = (f"-I{ROOT}/include", "-include", "flopspy.h")
    result = shop.run(program(shop, body, *api, link=OPENBLAS), OPENBLAS_NUM_THREADS=1)
    assert (result.status, result.warnings) == (0, [])


def blas(name):
    if name == "static":
        return [SYSTEM / "openblas-pthread/libopenblas.a", "-lgfortran", "-lm"], ()
    return [], {"pool": OPENBLAS, "OpenMP": OPENBLAS_OPENMP, "reference": REFERENCE}[name]


@pytest.mark.parametrize("library", ["pool", "OpenMP", "reference", "static"])
def test_kernels_and_workers_of_large_and_small_calls_are_inside(shop, library):
    flags, link = blas(library)
    body = "FOR(0.15) product(300); FOR(0.15) REPEAT(100) product(20); FOR(0.15) dots(2000);"
    result = shop.run(program(shop, body, *flags, link=link), OMP_NUM_THREADS=2)
    unseen = result.profile["unseen"]
    assert result.warnings == []
    assert unseen["arithmetic_seconds"] < 0.1 * unseen["seconds_in_calls"]


@pytest.mark.parametrize("library", ["pool", "static"])
def test_loop_beside_another_threads_call_is_outside(shop, library):
    flags, link = blas(library)
    body = "pthread_t t; dots(10); pthread_create(&t, 0, smoother, 0); while (pthread_tryjoin_np(t, 0)) product(200);"
    result = shop.run(program(shop, body, *flags, link=link), OPENBLAS_NUM_THREADS=1)
    assert arithmetic_in(result, "smooth") == about(0.3)


def test_call_that_is_left_by_a_jump_has_ended(shop):
    source = f"""{WORK}
        static jmp_buf back;
        void xerbla_(void) {{ longjmp(back, 1); }}
        int main(void) {{ if (!setjmp(back)) GEMM(dgemm_, 100, 100, 100, 1); FOR(0.25) smooth(); }}
    """
    assert arithmetic_in(shop.run(shop.compile(source)), "smooth") == about(0.25)


@pytest.mark.parametrize("method", METHODS)
def test_threads_forks_and_other_programs(shop, method):
    body = """
        pthread_t t;
        if (argc > 1) return !!smoother(0);
        G();
        if (!fork()) _exit(!!smoother(0));
        if (!fork()) { FOR(0.05) mix(); execl("other", "other", "again", NULL); }
        while (wait(0) > 0);
        pthread_create(&t, 0, smoother, 0);
        pthread_exit(0);
    """
    other = program(shop, body, "-no-pie", name="other")
    result = shop.run("--sample", method, program(shop, body, "-no-pie"))
    assert arithmetic_in(result, "smooth") == about(0.9)
    places = result.profile["unseen"]["places"]
    assert sum(each["arithmetic_seconds"] for each in places if each["module"] == str(other)) == about(0.3)  # fmt: skip


def test_program_that_cannot_be_preloaded_is_sampled(shop):
    app = program(shop, "smoother(0);", "-static", SYSTEM / "blas/libblas.a", "-lgfortran", "-lquadmath", "-lm", link=())  # fmt: skip
    result = shop.run(app)
    assert (result.warnings[0], top(result)) == (UNSEEN, SMOOTH)


def test_generated_code(shop):
    body = """
        extern char __start_kernel[], __stop_kernel[];
        char *copy = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memcpy(copy, __start_kernel, __stop_kernel - __start_kernel);
        __builtin___clear_cache(copy, copy + 4096);
        G(); FOR(0.25) ((double (*)(double))copy)(1);
    """
    kernel = '__attribute__((section("kernel"))) double f(double x) { double y = x; for (int i = 0; i < 100000; i++) y = y * x + x; return y; }'
    result = shop.run(shop.compile(f"{WORK} {kernel} int main() {{ {body} }}"))
    assert result.warnings == [UNSEEN]
    assert result.profile["unseen"]["places"][0]["module"] == "[generated code]"


def test_calls_in_a_container_of_their_own_are_inside(shop):
    app = program(shop, "FOR(0.25) product(100);")
    result = shop.run("unshare", *AS_ROOT, "--pid", "--fork", "--mount-proc", app)
    assert result.warnings == []
    assert result.profile["unseen"]["seconds_in_calls"] == about(0.25)


def test_run_inside_a_run_is_in_both(shop):
    app = program(shop, "FOR(0.25) product(100); smoother(0);")
    outer = shop.run(COMMAND, "run", "-o", "inner.json", app)
    (shop.folder / "inner.json").rename(shop.output)
    for result in (outer, shop.bare("true")):
        assert arithmetic_in(result, "smooth") == about(0.3)
        assert result.profile["unseen"]["seconds_in_calls"] == about(0.25)


@pytest.mark.heavy
def test_ranks_with_a_command_each_add_up(shop):
    app = program(shop, "G(); smoother(0);")
    result = shop.bare(*OPEN_MPI, "-np", 2, COMMAND, "run", "-o", shop.output, app)
    assert (result.reports, result.warnings) == (1, [UNSEEN])
    assert arithmetic_in(result, "smooth") == about(0.6)


def test_killed_program_keeps_its_samples(shop):
    result = shop.run(program(shop, "G(); smoother(0); raise(SIGKILL);"))
    assert (result.status, top(result)) == (128 + signal.SIGKILL, SMOOTH)


def confiner(shop, call, action):
    body = f"""
        scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
        seccomp_rule_add(filter, {action}, SCMP_SYS({call}), 0);
        CHECK(seccomp_load(filter) == 0);
        execv(argv[1], argv + 1);
    """
    return shop.main(body, "-include", "seccomp.h", "-lseccomp", name="confine", link=())


@pytest.mark.parametrize("action", ["SCMP_ACT_ERRNO(EPERM)", "SCMP_ACT_ERRNO(EACCES)", "SCMP_ACT_KILL_PROCESS", "SCMP_ACT_TRAP"])  # fmt: skip
def test_where_perf_is_denied_one_line_says_what_to_do(shop, g, action):
    result = shop.bare(confiner(shop, "perf_event_open", action), COMMAND, "run", "-o", shop.output, g)  # fmt: skip
    assert (result.status, result.stdout, result.flops, result.warnings) == (0, "G\n", G, [])
    assert "unseen" not in result.profile
    assert said(result).count("--sample ptrace") == 1


def test_ptrace_works_where_perf_is_denied(shop):
    confine = confiner(shop, "perf_event_open", "SCMP_ACT_ERRNO(EPERM)")
    app = program(shop, "G(); smoother(0);")
    result = shop.bare(confine, COMMAND, "run", "-o", shop.output, app, FLOPSPY_SAMPLE="PTRACE")
    assert (result.warnings, top(result)) == ([UNSEEN], SMOOTH)


@pytest.mark.parametrize("action", ["SCMP_ACT_ERRNO(EPERM)", "SCMP_ACT_KILL_PROCESS"])
def test_where_ptrace_is_denied_the_program_runs(shop, g, action):
    result = shop.bare(confiner(shop, "ptrace", action), COMMAND, "run", "--sample", "ptrace", g)
    assert (result.status, result.stdout) == (0, "G\n")
    assert "ptrace failed" in said(result)


@pytest.mark.parametrize("method", METHODS)
def test_program_notices_nothing(shop, method):
    """No wait is interrupted, no signal is lost, and no child's end goes astray."""
    source = f"""{WORK}
        #include <sys/epoll.h>
        static volatile int signals;
        static void count(int number) {{ signals++; }}
        int main(void) {{
            int poller = epoll_create1(0), sent = 0, status;
            struct epoll_event event;
            signal(SIGRTMIN, count);
            printf("%d\\n", poller);
            FOR(0.4) {{
                mix();
                CHECK(epoll_wait(poller, &event, 1, 1) == 0);
                REPEAT(20) {{ raise(SIGRTMIN); CHECK(signals == ++sent); }}
            }}
            REPEAT(10) {{
                pid_t child = fork();
                if (!child) {{ REPEAT(50) mix(); _exit(7); }}
                CHECK(waitpid(child, &status, WUNTRACED) == child && status == 7 << 8);
            }}
            return 5;
        }}
    """
    result = shop.run("--sample", method, shop.compile(source))
    assert (result.status, result.stdout) == (5, "3\n"), result
    assert result.profile["unseen"]["samples"] > 0


@pytest.mark.parametrize("value", ["off", "0"])
def test_off(shop, g, value):
    result = shop.run("--sample", value, g)
    assert "unseen" not in result.profile
    assert "sample" not in result.stderr.replace(str(shop.folder), "")


def test_bad_method(shop, g):
    result = shop.run("--sample", "often", g)
    assert (result.status, result.stdout) == (2, "")
    assert "'often'" in result.stderr
    assert "auto, perf, ptrace or off" in result.stderr


@pytest.mark.parametrize(("body", "is_advised"), [("G(); FOR(0.6) mix();", True), ("FOR(0.6) product(100);", False), ("G();", False)])  # fmt: skip
def test_bare_preload_points_to_the_command(shop, body, is_advised):
    result = shop.spy(program(shop, body))
    assert ("flopspy run --" in said(result), result.warnings) == (is_advised, [])
    assert "unseen" not in result.profile


def test_block_points_to_the_command(shop):
    source = """
        import time, flopspy
        with flopspy.count() as block:
            flopspy.add_flops("step", 10)
            while time.thread_time() < 0.7: pass
        print(block.report())
    """
    assert "flopspy run --" in " ".join(shop.python(source).stdout.split())


@pytest.mark.soak
def test_very_many_places_keep_the_sum_and_a_late_loop(shop):
    """Straight code of 100,000 instructions gives nearly every sample a place of its own."""
    source = f"""{WORK}
        NOINLINE double wide(double x) {{ __asm__ volatile(".rept 100000\\n" INSTRUCTION "\\n.endr"); return x; }}
        int main(void) {{ G(); FOR(8) wide(0); smoother(0); }}
    """
    instruction = "addsd %xmm1, %xmm0" if os.uname().machine == "x86_64" else "fadd d0, d0, d1"
    result = shop.run(shop.compile(source, f'-DINSTRUCTION="{instruction}"'))
    places = result.profile["unseen"]["places"]
    assert sum(place["arithmetic_seconds"] for place in places) == about(8.3)
    assert arithmetic_in(result, "wide") < 6.5
    assert arithmetic_in(result, "smooth") > 0.1
