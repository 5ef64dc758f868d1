"""flopspy.h and the Fortran module."""

import json
import signal
import subprocess

import pytest

from harness import BIG, COMMAND, COMPILERS, ROOT, TARGET, WARM, G, line_of

API = (f"-I{ROOT}/include", "-include", "flopspy.h")
SHORT = """
    #define BEGIN flopspy_region_begin
    #define END flopspy_region_end
    #define SHOW(extent) printf("%.0f ", flopspy_read(extent).flops)
"""


def main(shop, body, *flags, before=""):
    return shop.compile(f"{SHORT}\n{before}\nint main() {{ {body} }}", *API, *flags)


EVERYTHING = """
    #include "flopspy.h"
    #include <stdio.h>
    static void note(void *calls) { ++*(int *)calls; }
    int main(void) {
        int calls = 0, budget = flopspy_budget_begin(10, note, &calls), exceeded, ended;
        flopspy_region_begin("a");
        flopspy_add_flops("mine", 12.0);
        flopspy_region_end();
        flopspy_step();
        flopspy_pause();
        flopspy_resume();
        exceeded = flopspy_budget_exceeded();
        ended = flopspy_budget_end(budget);
        printf("%d %.0f %d %d %d %d", flopspy_is_present(), flopspy_read(FLOPSPY_RUN).flops, calls,
               exceeded, ended, flopspy_write_profile("now.json"));
        return 0;
    }
"""


@pytest.mark.parametrize(
    ("suffix", "flags"),
    [
        (".c", "-std=c89 -O0"),
        (".c", "-std=c11 -O3"),
        (".c", "-fno-pie -no-pie"),
        (".c", "-fno-pie -no-pie -masm=intel"),
        (".cpp", "-std=c++11 -Wzero-as-null-pointer-constant"),
    ],
)
def test_header_works_with_and_without_the_library(shop, suffix, flags):
    strict = ("-Wall", "-Wextra", "-pedantic", "-Werror", *flags.split())
    source = shop.write(f"app{suffix}", EVERYTHING)
    compiler = TARGET.prefix + COMPILERS[suffix]
    command = [compiler, f"-I{ROOT}/include", *strict, source, "-o", shop.folder / "app"]
    subprocess.run(command, check=True)
    assert shop.bare("./app").stdout == "0 0 0 0 0 0"
    assert not (shop.folder / "now.json").exists()
    assert shop.spy("./app").stdout == "1 12 1 1 1 0"
    assert shop.spy("./app", FLOPSPY_QUIET=1).stdout == "1 12 1 1 1 0"
    assert json.loads((shop.folder / "now.json").read_text())["total_flops"] == 12


def test_fortran_module(shop):
    source = """
        module calls
            use iso_c_binding
            integer :: count = 0
        contains
            subroutine note(data) bind(c)
                type(c_ptr), value :: data
                count = count + 1
            end subroutine
        end module
        program main
            use flopspy
            use calls
            real(8) :: a(10, 30) = 1, b(30, 20) = 1, c(10, 20)
            character(20) :: name = "solve"
            type(flopspy_totals) :: totals
            integer :: budget
            budget = flopspy_budget_begin(12000d0, note)
            call flopspy_region_begin(name)
            call dgemm("N", "N", 10, 20, 30, 1d0, a, 10, b, 30, 0d0, c, 10)
            call flopspy_region_end()
            call flopspy_step()
            call flopspy_pause()
            call dgemm("N", "N", 10, 20, 30, 1d0, a, 10, b, 30, 0d0, c, 10)
            call flopspy_resume()
            call flopspy_add_flops("stencil", 7) ! here
            totals = flopspy_read(FLOPSPY_PROCESS)
            print *, int(totals%flops), totals%calls, count, flopspy_budget_exceeded()
            print *, flopspy_budget_end(budget), flopspy_write_profile("now.json")
        end program
    """
    module = ROOT / "include/flopspy.f90"
    assert shop.bare("gfortran", "-g", "-std=f2008", "-Wall", "-Werror", "-c", module).status == 0
    program = shop.compile(source, "flopspy.o", suffix=".f90")
    assert shop.bare(program).stdout.split() == ["0", "0", "0", "F", "F", "0"]
    result = shop.spy(program)
    assert result.stdout.split() == ["12007", "2", "1", "T", "T", "0"]
    assert (result.by_region, result.warnings) == ({"solve": G}, ["paused"])
    assert result.sites[1]["line"] == line_of(source, "! here")


def test_regions_nest_and_do_not_leak_even_on_the_hot_path(shop):
    before = "void work(int count) { REPEAT(count) G(); }"
    body = """
        REPEAT(3) {
            BEGIN("first"); work(WARM); BEGIN("inner"); work(2 * WARM); END(); END();
            BEGIN("second"); work(1); BEGIN("inner"); END(); END();
            work(WARM);
        }
    """
    result = shop.same(main(shop, body, before=before))
    assert result.by_region == {
        "first": 9 * WARM * G,
        "first/inner": 6 * WARM * G,
        "second": 3 * G,
        "second/inner": 0,
    }
    assert (result.flops, len(result.sites)) == ((12 * WARM + 3) * G, 1)
    assert [region["entries"] for region in result.profile["regions"]] == [3] * 4
    tree = result.stderr.partition("entries  region\n")[2].splitlines()[:4]
    assert [line.split(" 3  ")[-1] for line in tree] == ["first", "  inner", "second", "  inner"]


def test_more_regions_than_hot_paths(shop):
    body = "REPEAT(3) for (char c = 'a'; c <= 'z'; c++) { BEGIN((char[]){c, 0}); REPEAT(WARM) G(); END(); }"
    assert list(shop.spy(main(shop, body)).by_region.values()) == [3 * WARM * G] * 26


def test_region_has_its_wall_time_even_if_left_open(shop):
    result = shop.spy(
        main(shop, 'BEGIN("a"); usleep(50000); END(); BEGIN("b"); G(); usleep(50000);')
    )
    walls = [region["wall_seconds"] for region in result.profile["regions"]]
    assert min(walls) >= 0.05
    assert sum(walls) <= result.profile["wall_seconds"]


FOLLOWER = """
    int go[2], done[2];
    void *follow(void *unused) { for (char c; read(go[0], &c, 1) && c; write(done[1], "", 1)) REPEAT(WARM) G(); }
    void turn(void) { char c; write(go[1], "x", 1); read(done[0], &c, 1); }
"""


@pytest.mark.parametrize(
    "start",
    [
        "pthread_create(&(pthread_t){0}, NULL, follow, NULL);",
        "if (!fork()) { follow(0); _exit(0); }",
    ],
)
def test_threads_and_forks_follow_the_main_thread(shop, start):
    body = f"""
        pipe(go); pipe(done); {start}
        turn(); BEGIN("a"); turn(); BEGIN("b"); turn(); END(); END(); turn();
        int budget = flopspy_budget_begin(WARM * 12000 - 1, NULL, NULL); turn();
        printf("%d ", flopspy_budget_end(budget)); SHOW(FLOPSPY_PROCESS); fflush(stdout);
        write(go[1], "", 1); wait(NULL);
    """
    result = shop.spy(main(shop, body, before=FOLLOWER))
    assert result.by_region == {"a": 2 * WARM * G, "a/b": WARM * G}
    assert result.stdout == f"1 {5 * WARM * G} "


def test_threads_keep_their_own_regions(shop):
    before = """
        pthread_barrier_t all;
        void *work(void *name) { BEGIN(name); pthread_barrier_wait(&all); REPEAT(1000) G(); END(); }
    """
    body = """
        pthread_t a; pthread_barrier_init(&all, NULL, 2); pthread_create(&a, NULL, work, "a");
        work("main"); pthread_join(a, NULL);
    """
    assert shop.spy(main(shop, body, before=before)).by_region == {"a": 1000 * G, "main": 1000 * G}


def test_openmp_team_is_in_its_openers_region(shop):
    before = """
        void *work(void *name) {
            BEGIN(name);
            #pragma omp parallel num_threads(3)
            REPEAT(WARM) { G(); BEGIN("tile"); G(); END(); }
            END();
        }
    """
    body = 'pthread_t a; work("x"); pthread_create(&a, NULL, work, "y"); pthread_join(a, NULL);'
    half = 3 * WARM * G
    assert shop.spy(main(shop, body, "-fopenmp", before=before)).by_region == {
        "x": 2 * half,
        "x/tile": half,
        "y": 2 * half,
        "y/tile": half,
    }


def test_endless_names_and_depth_fold(shop):
    body = """
        for (int i = 0; i < 5000; i++) { char name[20]; sprintf(name, "step %d", i); BEGIN(name); G(); END(); }
        REPEAT(100) BEGIN("deep"); G(); REPEAT(100) CHECK(END() == 0); G();
    """
    result = shop.spy(main(shop, body))
    assert (result.flops, result.warnings) == (5002 * G, [])
    assert result.by_region["other"] == (5000 - 4096 + 1) * G
    assert len(result.stderr.splitlines()) < 100


def test_totals_of_the_process_and_of_the_run(shop, g):
    body = f'G(); if (!fork()) {{ G(); SHOW(FLOPSPY_PROCESS); exit(0); }} wait(NULL); system("{g} 3 >/dev/null"); SHOW(FLOPSPY_PROCESS); SHOW(FLOPSPY_RUN);'
    result = shop.spy(main(shop, body))
    assert result.stdout.split() == [str(G), str(2 * G), str(5 * G)]
    assert [process["flops"] for process in result.profile["processes"]] == [3 * G, G, G]


def test_steps_leave_out_the_first(shop):
    result = shop.spy(main(shop, "BIG(); REPEAT(5) { G(); G(); flopspy_step(); } BIG();"))
    steps = result.profile["steps"]
    assert (steps["count"], steps["later_count"], steps["later_flops"]) == (5, 4, 8 * G)
    assert "5 steps: after the first, 24.0 kFLOP and" in result.stderr


def test_pause_leaves_the_total_but_not_the_budget(shop):
    before = "void work(void) { REPEAT(WARM) G(); }"
    body = "work(); flopspy_pause(); flopspy_pause(); work(); flopspy_resume(); work(); flopspy_resume(); work(); SHOW(FLOPSPY_RUN);"
    program = main(shop, body, before=before)
    result = shop.spy(program)
    assert (result.flops, result.profile["paused_flops"]) == (2 * WARM * G, 2 * WARM * G)
    assert (result.warnings, result.stdout) == (["paused"], f"{2 * WARM * G} ")
    assert shop.spy(program, FLOP_BUDGET=2 * WARM * G).status == -signal.SIGABRT


def test_budget_calls_back_once_after_the_crossing_call(shop):
    before = 'void tell(void *name) { printf("%s ", name); SHOW(FLOPSPY_PROCESS); errno = 5; }'
    body = """
        REPEAT(2) {
            int outer = repeat ? flopspy_budget_begin(36000, tell, "outer") : 0;
            int inner = repeat ? flopspy_budget_begin(12000, tell, "inner") : 0;
            errno = 0; REPEAT(WARM) G(); CHECK(errno == 0);
            printf("%d ", flopspy_budget_end(inner)); printf("%d ", flopspy_budget_end(outer));
        }
        int exact = flopspy_budget_begin(12000, tell, "never"); G();
        printf("%d ", flopspy_budget_exceeded()); printf("%d", flopspy_budget_end(exact));
    """
    assert shop.spy(main(shop, body, before=before)).stdout == (
        f"0 0 inner {(WARM + 2) * G} outer {(WARM + 4) * G} 1 1 0 0"
    )


def test_callback_may_jump_out_and_rejected_calls_cost_nothing(shop):
    before = "jmp_buf out; void leave(void *unused) { longjmp(out, 1); } void xerbla_() {}"
    body = """
        flopspy_budget_begin(12000, leave, NULL); GEMM(dgemm_, 100, 100, 100, 1); G();
        if (!setjmp(out)) for (;;) G();
        G();
    """
    assert shop.spy(main(shop, body, before=before)).flops == 3 * G


def test_a_scoped_budget_cannot_lift_the_runs(shop):
    program = main(shop, 'flopspy_budget_begin(1e30, NULL, NULL); G(); printf("%d", flopspy_budget_exceeded()); flopspy_add_flops("mine", 1); printf("%d", flopspy_budget_exceeded());')  # fmt: skip
    result = shop.spy(program, FLOP_BUDGET=G)
    assert (result.status, result.flops) == (-signal.SIGABRT, G)
    assert "mine declared at app.c" in result.stderr
    assert shop.spy(program, FLOP_BUDGET=G, FLOP_BUDGET_ACTION="warn").stdout == "01"


def test_own_kernels(shop):
    source = """
        int kernel(const char *name, double flops) { return flopspy_add_flops(name, flops); } // here
        int main() {
            char name[] = "a";
            kernel(name, 10.9); name[0] = 'b'; kernel(name, 0x1p70); kernel(name, 1); kernel(name, 0);
            struct flopspy_totals totals = flopspy_read(FLOPSPY_PROCESS);
            printf("%lu %lu %lu", totals.flops_high, totals.flops_low, totals.calls);
        }
    """
    result = shop.spy(shop.compile(source, *API, "-O2", link=()))
    assert (result.stdout, result.by_routine) == ("64 11 3", {"b": 2**70 + 1, "a": 10})
    assert {site["line"] for site in result.sites} == {line_of(source, "// here")}


@pytest.mark.parametrize(
    "misuse",
    [
        "END() == EINVAL",
        "flopspy_resume() == EINVAL",
        "!flopspy_budget_end(7)",
        'flopspy_add_flops("a", -1) == EINVAL',
        'flopspy_add_flops("a", 0.0 / 0.0) == EINVAL',
        'flopspy_add_flops("a", 1e39) == EINVAL',
        "flopspy_add_flops(NULL, 1) == EINVAL",
        "flopspy_budget_begin(-1, NULL, NULL) == -EINVAL",
    ],
)
def test_misuse_is_told_and_loses_nothing(shop, misuse):
    result = shop.spy(main(shop, f"G(); CHECK({misuse}); G();"))
    assert (result.status, result.flops, result.warnings) == (0, 2 * G, ["misuse"])


def test_profile_now(shop):
    body = """
        BEGIN("a"); BIG(); CHECK(flopspy_write_profile("at-%r.json") == 0); G();
        CHECK(flopspy_write_profile("no/such/folder.json") == ENOENT);
    """
    result = shop.spy(main(shop, body), RANK=3)
    early = json.loads((shop.folder / "at-3.json").read_text())
    assert (result.status, result.flops, early["total_flops"]) == (0, BIG + G, BIG)
    assert (early["exit_status"], early["warnings"], early["regions"][0]["flops"]) == (
        None,
        [],
        BIG,
    )
    assert "app.c" in shop.bare(COMMAND, "report", "at-3.json").stdout


def test_regions_steps_and_events_survive_saving_and_merge(shop):
    body = 'REPEAT(2) { BEGIN("a\\033[1m\\n"); G(); flopspy_step(); END(); } flopspy_pause(); G();'
    live = shop.spy(main(shop, body), FLOPSPY_OUTPUT="p.json", FLOPSPY_TRACE=1)
    saved = (shop.folder / "p.json").read_text()
    assert shop.bare(COMMAND, "report", "p.json").stdout == live.stderr
    assert shop.bare(COMMAND, "report", "--format=json", "p.json").stdout == saved
    assert "\033" not in live.stderr
    both = json.loads(shop.bare(COMMAND, "report", "--format=json", "p.json", "p.json").stdout)
    assert [(region["flops"], region["entries"]) for region in both["regions"]] == [(4 * G, 4)]
    assert (both["steps"]["count"], both["paused_flops"], len(both["events"])) == (4, 2 * G, 4)


def test_inner_run_has_its_own_regions(shop):
    program = main(shop, 'BEGIN("a"); BEGIN("b"); G(); END(); G(); END();')
    result = shop.spy("sh", "-c", f"{program}; FLOPSPY_OUTPUT=inner.json {program}; true")
    assert result.by_region == {"a": 4 * G, "a/b": 2 * G}
    inner = json.loads((shop.folder / "inner.json").read_text())
    assert [region["flops"] for region in inner["regions"]] == [2 * G, G]


def test_a_stale_handle_ends_no_other_budget(shop):
    body = """
        int first = flopspy_budget_begin(0, NULL, NULL); flopspy_budget_end(first);
        int second = flopspy_budget_begin(0, NULL, NULL); flopspy_budget_end(first);
        G(); printf("%d", flopspy_budget_end(second));
    """
    result = shop.spy(main(shop, body))
    assert (result.stdout, result.warnings) == ("1", ["misuse"])


def test_totals_go_on_when_the_ledger_is_full(shop):
    body = 'for (int i = 0; i < 2000; i++) { char name[9]; sprintf(name, "%d", i); flopspy_add_flops(name, 1); } SHOW(FLOPSPY_PROCESS);'
    result = shop.spy(
        "sh", "-c", f"ulimit -f 256; FLOP_BUDGET=1G FLOPSPY_REPORT=report.txt {main(shop, body)}"
    )
    assert result.stdout == "2000 "
    assert "ledger filled up" in (shop.folder / "report.txt").read_text()
