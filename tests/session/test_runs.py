"""One total and one report for a process and all its descendants."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from harness import COMMAND, LIBRARY, WARM, G, wait_until


@pytest.mark.parametrize("fork", ["fork", "_Fork"])
def test_fork_does_not_double_the_parents_counts(shop, fork):
    result = shop.same(shop.main(f"G(); int child = {fork}(); G(); if (child) wait(NULL);"))
    assert (result.flops, result.reports, result.warnings) == (3 * G, 1, [])


def test_parent_and_child_on_the_same_hot_path(shop):
    body = "int child = 0; REPEAT(20000) { if (repeat == WARM) child = fork(); G(); } if (child) wait(NULL);"
    assert shop.same(shop.main(body)).calls == 40000 - WARM


@pytest.mark.parametrize(
    "start",
    [
        "system(argv[1]);",
        'pclose(popen(argv[1], "w"));',
        "if (vfork() == 0) { execl(argv[1], argv[1], NULL); _exit(1); } wait(NULL);",
        'if (fork() == 0) execle(argv[1], "g", "1", "x", "x", "x", "x", "x", NULL, environ); wait(NULL);',
        "pid_t pid; posix_spawn(&pid, argv[1], NULL, NULL, argv + 1, environ); wait(NULL);",
        'execlp("no such program", "x", NULL); fflush(stdout); execv(argv[1], argv + 1);',
    ],
)
def test_ways_to_start_a_child(shop, g, start):
    result = shop.same(shop.main("G();" + start), g)
    assert (result.flops, result.reports, result.warnings) == (2 * G, 1, [])


@pytest.mark.parametrize("shell", ["dash", "bash"])
def test_shell_script_is_one_run(shop, g, shell):
    result = shop.same(shell, "-c", f"{g} | cat; ({g} 2); {g} >/dev/null & wait; exit 0")
    assert (result.flops, result.reports, result.warnings) == (4 * G, 1, [])


def test_scrubbed_environment_still_shares_total_and_budget(shop, g):
    script = f"{g}; env -i LD_PRELOAD={LIBRARY} {g} 5; true"
    result = shop.spy("sh", "-c", script, FLOP_BUDGET=3 * G)
    assert (result.stdout, result.flops, result.reports) == ("G\n" * 3, 3 * G, 1)


def test_child_without_the_preload_is_warned_of(shop, g):
    result = shop.same("sh", "-c", f"{g}; env -i {g}; true")
    assert (result.flops, result.warnings) == (G, ["unseen_program"])


def test_many_short_threads(shop):
    source = """
        static void *compute(void *unused) { G(); return NULL; }
        int main(void) {
            pthread_t thread;
            REPEAT(10000) { pthread_create(&thread, NULL, compute, NULL); pthread_join(thread, NULL); }
        }
    """
    result = shop.same(shop.compile(source), FLOP_BUDGET=10_000 * G)
    assert (result.calls, len(result.sites), result.warnings) == (10_000, 1, [])


def test_more_threads_at_once_than_there_are_seats(shop):
    source = """
        static pthread_barrier_t all;
        static void *compute(void *unused) { G(); pthread_barrier_wait(&all); return NULL; }
        int main(void) {
            static pthread_t threads[4200];
            pthread_attr_t small;
            pthread_attr_init(&small);
            pthread_attr_setstacksize(&small, 1 << 16);
            pthread_barrier_init(&all, NULL, 4200);
            REPEAT(4200) CHECK(pthread_create(&threads[repeat], &small, compute, NULL) == 0);
            REPEAT(4200) pthread_join(threads[repeat], NULL);
        }
    """
    result = shop.same(shop.compile(source), FLOP_BUDGET=4200 * G)
    assert (result.flops, result.warnings) == (4200 * G, ["detail_lost"])


@pytest.mark.parametrize("run", ["spy", "run"])
def test_child_that_outlives_the_run_gets_no_fresh_budget(shop, g, run):
    late = f"until [ -e go ]; do sleep 0.01; done; {g} 5 >late.txt; touch done"
    script = f"echo $FLOPSPY_RUN; {g} 2; sh -c '{late}' >/dev/null 2>&1 &"
    result = getattr(shop, run)("sh", "-c", script, FLOP_BUDGET=3 * G)
    (shop.folder / "go").touch()
    assert (result.flops, result.warnings) == (2 * G, ["still_running"])
    wait_until((shop.folder / "done").exists)
    assert (shop.folder / "late.txt").read_text() == "G\n"
    wait_until(lambda: not os.path.exists(result.stdout.split()[0]))


@pytest.mark.parametrize("run", ["spy", "run"])
def test_child_that_is_still_being_loaded_is_warned_of(shop, g, run):
    """The loader waits for a library that is a pipe."""
    os.mkfifo(shop.folder / "slow.so")
    result = getattr(shop, run)("sh", "-c", f"{g}; LD_PRELOAD=$LD_PRELOAD:./slow.so {g} >/dev/null 2>&1 &")  # fmt: skip
    (shop.folder / "slow.so").write_text("")
    assert (result.flops, result.warnings) == (G, ["still_running"])


@pytest.mark.parametrize("run", ["spy", "run"])
def test_child_that_ends_with_the_run_is_not_warned_of(shop, g, run):
    logged = getattr(shop, run)("bash", "-c", f"exec > >(tee log); {g}; until [ -s log ]; do :; done")  # fmt: skip
    assert (logged.flops, logged.warnings) == (G, [])
    body = "int child = fork(); if (!child) pause(); G(); kill(child, SIGKILL);"
    killed = getattr(shop, run)(shop.main(body))
    assert (killed.flops, killed.profile["complete"], killed.warnings) == (G, True, [])


@pytest.mark.parametrize("run", ["spy", "run"])
@pytest.mark.parametrize(
    ("in_parent", "in_child"),
    [("signal(SIGCHLD, SIG_IGN);", ""), ("", "if (fork()) return 0;"), ("", "")],
    ids=["ignored", "orphan", "awaited"],
)
def test_cpu_time_of_a_child_is_counted_once(shop, run, in_parent, in_child):
    body = f"""
        long clock(void);
        int ends[2];
        pipe(ends);
        {in_parent}
        if (fork() == 0) {{ {in_child} G(); while (clock() < 400000); return 0; }}
        close(ends[1]);
        read(ends[0], ends, 1);
        wait(NULL);
    """
    assert 0.4 <= getattr(shop, run)(shop.main(body)).profile["cpu_seconds"] < 0.7


@pytest.mark.parametrize("run", ["spy", "run"])
@pytest.mark.parametrize("budget", [None, G])
def test_ledger_is_private_and_removed(shop, run, budget):
    body = (
        'puts(getenv("FLOPSPY_RUN")); fflush(stdout); system("stat -c %a $FLOPSPY_RUN"); G(); G();'
    )
    path, mode = getattr(shop, run)(shop.main(body), FLOP_BUDGET=budget).stdout.split()
    assert (mode, os.path.exists(path)) == ("600", False)


def test_ledger_of_a_killed_run_is_removed_by_the_next(shop, g):
    killed = shop.spy("sh", "-c", "echo $FLOPSPY_RUN; kill -9 $$")
    assert (killed.status, killed.reports, killed.profile) == (-signal.SIGKILL, 0, None)
    shop.spy(g)
    assert not Path(killed.stdout.strip()).exists()


def test_lost_ledger_means_no_start_under_a_budget(shop, g):
    script = f"rm $FLOPSPY_RUN; {g}; echo $?"
    assert shop.spy("sh", "-c", script, FLOP_BUDGET="1T").stdout == "2\n"
    assert shop.spy("sh", "-c", script).stdout == "G\n0\n"


def test_ledger_that_cannot_be_made(shop, g):
    script = f"ulimit -f 8; LD_PRELOAD={LIBRARY} exec {g}"
    result = shop.bare("sh", "-c", script)
    assert (result.status, result.stdout) == (0, "G\n")
    assert "cannot create the run's ledger" in result.stderr
    refused = shop.bare("sh", "-c", script, FLOP_BUDGET="1T")
    assert (refused.status, refused.stdout) == (2, "")


def test_ledger_that_fills_up_keeps_the_total(shop):
    source = """
        __attribute__((noinline)) static void descend(int path, int depth) {
            if (!depth) G();
            else if (path & 1) { descend(path / 2, depth - 1); getpid(); }
            else { descend(path / 2, depth - 1); getppid(); }
        }
        int main(void) { REPEAT(2048) descend(repeat, 11); }
    """
    script = f"ulimit -f 400; LD_PRELOAD={LIBRARY} exec {shop.compile(source, '-O0')}"
    result = shop.bare("sh", "-c", script, FLOPSPY_STACKS="all", FLOPSPY_OUTPUT=shop.output)
    assert (result.flops, result.warnings) == (2048 * G, ["detail_lost"])


def test_inner_run_is_charged_to_both(shop, g):
    script = (
        f"{g}; FLOPSPY_OUTPUT=inner.json {g} {WARM}; {COMMAND} run -o third.json -- {g} 2; true"
    )
    result = shop.spy("sh", "-c", script)
    inner = [json.loads((shop.folder / n).read_text()) for n in ("inner.json", "third.json")]
    assert [profile["total_flops"] for profile in inner] == [WARM * G, 2 * G]
    assert (result.flops, result.reports, result.warnings) == ((WARM + 3) * G, 3, [])


def test_inner_budget_stops_only_the_inner_run(shop, g):
    result = shop.run("--budget", 9 * G, "sh", "-c", f"FLOP_BUDGET={2 * G} {g} 5; {g} 3")
    assert (result.status, result.stdout, result.flops) == (0, "G\n" * 5, 5 * G)
    assert (result.profile["complete"], result.profile["budget"]["exceeded"]) == (True, False)


def test_inner_budget_cannot_lift_the_outer(shop, g):
    script = f"{g}; FLOP_BUDGET=1T FLOPSPY_OUTPUT=inner.json {g} 5; true"
    result = shop.spy("sh", "-c", script, FLOP_BUDGET=3 * G)
    inner = json.loads((shop.folder / "inner.json").read_text())
    assert (result.flops, inner["total_flops"], inner["complete"]) == (3 * G, 2 * G, False)


def test_quiet_mode_wakes_only_for_a_math_library(shop, g):
    idle = shop.spy("sh", "-c", "env; ls", FLOPSPY_QUIET=1, FLOP_BUDGET="nonsense")
    assert (idle.status, idle.stderr, idle.profile) == (0, "", None)
    assert "FLOPSPY_RUN" not in idle.stdout
    each = shop.spy("sh", "-c", f"{g} 2; {g} 2; true", FLOPSPY_QUIET=1, FLOP_BUDGET=2 * G)
    assert (each.stdout, each.reports) == ("G\n" * 4, 2)


def test_quiet_mode_with_a_library_loaded_late(shop, g):
    script = f"import numpy, subprocess; subprocess.run(['sh', '-c', '{g}; true'])"
    result = shop.same(sys.executable, "-c", script, FLOPSPY_QUIET=1)
    assert (result.by_routine["dgemm"], result.reports, result.warnings) == (G, 1, [])


@pytest.mark.parametrize(
    "variables",
    [
        {"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 4},
        {"FLOPSPY_RUN": "/dev/shm/flopspy-00000000-1-1-1-0"},
    ],
    ids=["one rank", "another host"],
)
def test_budget_that_covers_part_of_a_job_says_so_first(shop, g, variables):
    result = shop.spy(g, FLOP_BUDGET="1T", **variables)
    assert result.stderr.startswith("flopspy: this budget covers only")
    assert result.flops == G


QUIET_POOL = """
    import multiprocessing, sys
    def work(size):
        if size:
            import numpy
            numpy.ones((size, size)) @ numpy.ones((size, size))
    if __name__ == "__main__":
        with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
            pool.map(work, [int(sys.argv[2])] * 8)
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_quiet_mode_when_only_workers_load_the_library(shop, method):
    command = (sys.executable, shop.write("pool.py", QUIET_POOL), method)
    result = shop.spy(*command, 100, FLOPSPY_QUIET=1)
    assert (result.by_routine["dgemm"], result.reports) == (8 * 2 * 100**3, 1)
    stopped = shop.spy(*command, 100, FLOPSPY_QUIET=1, FLOP_BUDGET="9M", FLOP_BUDGET_ACTION="exit")
    assert (stopped.status, stopped.by_routine["dgemm"]) == (3, 8_000_000)
    idle = shop.spy(*command, 0, FLOPSPY_QUIET=1)
    assert (idle.status, idle.stderr, idle.profile) == (0, "", None)


def test_quiet_fork_that_counts_alone_says_so(shop):
    script = "import os\nif os.fork(): os.wait()\nelse: import numpy"
    assert "detached" in shop.spy(sys.executable, "-c", script, FLOPSPY_QUIET=1).warnings
