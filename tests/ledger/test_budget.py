"""The budget is exact, and each action does what it says."""

import signal
import sys

import pytest

from harness import LAPACK, WARM, G

ABORTED = -signal.SIGABRT


def test_total_equal_to_the_budget_is_allowed(shop, g):
    result = shop.spy(g, 1000, FLOP_BUDGET=1000 * G)
    assert result.status == 0
    assert (result.profile["budget"]["limit"], result.profile["budget"]["exceeded"]) == (
        1000 * G,
        False,
    )


@pytest.mark.parametrize(("action", "status"), [(None, ABORTED), ("exit", 3), ("EXIT:42", 42)])
def test_refused_call_does_not_run(shop, g, action, status):
    result = shop.spy(g, 5, FLOP_BUDGET=3 * G - 1, FLOP_BUDGET_ACTION=action)
    assert (result.status, result.stdout, result.flops, result.reports) == (
        status,
        "G\nG\n",
        2 * G,
        1,
    )
    assert (result.profile["complete"], result.profile["budget"]["exceeded"]) == (False, True)
    message = (
        "dgemm 10x20x30 at g.c:1 main asks for 12,000 FLOPs, with 24,000 spent of 35,999 allowed"
    )
    assert result.stderr.count(message) == 1


@pytest.mark.parametrize(("budget", "status"), [("0", ABORTED), ("", 0), (" '24 kflop'\r", 0)])
def test_zero_empty_and_untidy_budgets(shop, g, budget, status):
    assert shop.spy(g, 2, FLOP_BUDGET=budget).status == status


def test_abort_cannot_be_caught(shop):
    program = shop.main("signal(SIGABRT, exit); G();")
    assert shop.spy(program, FLOP_BUDGET=0).status == ABORTED


def test_warn_says_one_line_and_goes_on(shop, g):
    result = shop.spy(g, WARM, FLOP_BUDGET=G, FLOP_BUDGET_ACTION="warn", FLOPSPY_REPORT="none")
    assert (result.status, result.flops, len(result.stderr.splitlines())) == (0, WARM * G, 1)
    assert (result.profile["complete"], result.profile["budget"]["exceeded"]) == (True, True)


SAVER = """
    static void save(int number) { printf("signal %d\\n", number); G(); }
    int main(void) {
        signal(SIGUSR1, save);
        signal(SIGTERM, save);
        REPEAT(WARM) G();
    }
"""


@pytest.mark.parametrize(
    ("action", "number"),
    [("signal", signal.SIGUSR1), ("signal:term", 15), ("signal:SIGTERM", 15), ("signal:15", 15)],
)
def test_signal_comes_once_and_counting_goes_on(shop, action, number):
    result = shop.spy(shop.compile(SAVER), FLOP_BUDGET=G, FLOP_BUDGET_ACTION=action)
    assert (result.status, result.stdout) == (0, f"signal {int(number)}\n")
    assert result.flops == (WARM + 1) * G


def test_signal_goes_to_the_first_process_of_each_program_that_computes(shop):
    source = """
        static volatile int signalled;
        static void note(int number) { signalled++; }
        int main(int argc, char **argv) {
            signal(SIGUSR1, note);
            if (fork() == 0) { REPEAT(atoi(argv[1])) G(); _exit(signalled); }
            int status;
            wait(&status);
            close(open(argv[1], O_CREAT, 0600));
            while (!signalled) usleep(1000);
            printf("%d %d\\n", signalled, status);
        }
    """
    app = shop.compile(source)
    script = f"{app} 1 & until [ -e 1 ]; do sleep 0.01; done; {app} 5; wait; {app} 2; echo shell"
    result = shop.spy("sh", "-c", script, FLOP_BUDGET=2 * G, FLOP_BUDGET_ACTION="signal")
    assert (result.stdout, result.flops) == ("1 0\n" * 3 + "shell\n", 8 * G)


@pytest.mark.parametrize("action", ["warn", "signal"])
def test_grace(shop, action):
    settings = {"FLOP_BUDGET": 2 * G, "FLOP_BUDGET_GRACE": 30 * G, "FLOP_BUDGET_ACTION": action}
    result = shop.spy(shop.compile(SAVER), **settings)
    assert (result.status, result.flops, result.profile["complete"]) == (ABORTED, 32 * G, False)


def test_other_programs_stop_at_their_next_call_and_the_shell_goes_on(shop, g):
    tiny = shop.main('int one = 1; double x = 1; ddot_(&one, &x, &one, &x, &one); puts("ran");')
    script = f"{g} 5; echo $?; {tiny}; echo $?"
    result = shop.spy("sh", "-c", script, FLOP_BUDGET=G + 100, FLOP_BUDGET_ACTION="exit")
    assert (result.status, result.stdout, result.flops, result.reports) == (0, "G\n3\n3\n", G, 1)
    assert not result.profile["complete"]


def test_budget_reaches_inside_lapack_without_a_formula(shop):
    body = """
        int n = 10, one = 1, info;
        double a[100] = {1}, b[100] = {1}, c[100] = {0}, scale;
        dtrsyl_("N", "N", &one, &n, &n, a, &n, b, &n, c, &n, &scale, &info, 1L, 1L);
    """
    result = shop.spy(shop.main(body, link=LAPACK), FLOP_BUDGET=500)
    assert result.status == ABORTED
    assert 0 < result.flops <= 500
    assert "app.c:4 main" in result.stderr.splitlines()[0]


# Each call that really runs adds one to its thread's cell of a shared file.
CROWD = """
    static double *cells;
    static void *compute(void *cell) {
        int m = 1, k = DEPTH;
        static double row[DEPTH] = {1};
        for (double one = 1;;)
            dgemm_("N", "N", &m, &m, &k, &one, row, &m, row, &k, &one, cell, &m);
    }
    int main(void) {
        int file = open("cells", O_RDWR | O_CREAT | O_TRUNC, 0600);
        ftruncate(file, 32 * 64);
        cells = mmap(NULL, 32 * 64, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        int process = (fork() == 0) + 2 * (fork() == 0);
        pthread_t thread;
        REPEAT(8) pthread_create(&thread, NULL, compute, cells + 8 * (8 * process + repeat));
        pthread_join(thread, NULL);
    }
"""


def check_crowd(shop, program, depth, calls, action, status):
    result = shop.spy(program, FLOP_BUDGET=2 * depth * calls + depth, FLOP_BUDGET_ACTION=action)
    ran = sum(memoryview((shop.folder / "cells").read_bytes()).cast("d"))
    assert (ran, result.calls, result.status, result.reports) == (calls, calls, status, 1), result


@pytest.mark.parametrize(("action", "status"), [("abort", ABORTED), ("exit", 3)])
@pytest.mark.parametrize(("depth", "calls"), [(4, 37), (4, 20_000_003), (300_000, 501)])
def test_8_threads_in_each_of_4_processes(shop, depth, calls, action, status):
    check_crowd(shop, shop.compile(CROWD, f"-DDEPTH={depth}"), depth, calls, action, status)


@pytest.mark.heavy
@pytest.mark.soak
@pytest.mark.parametrize(("action", "status"), [("abort", ABORTED), ("exit", 3)])
def test_the_same_a_hundred_times(shop, action, status):
    program = shop.compile(CROWD, "-DDEPTH=4")
    for attempt in range(100):
        check_crowd(shop, program, 4, 1 + attempt**2 * 997, action, status)


def test_first_process_that_never_waits_is_ended_too(shop):
    program = shop.main("if (fork() == 0) G(); pause();")
    assert shop.spy(program, FLOP_BUDGET=0, FLOP_BUDGET_ACTION="exit").status == -signal.SIGKILL
    assert shop.run("--budget", 0, "--action", "exit", program).status == 3


POOL = """
    import multiprocessing, sys
    import numpy

    def work(_):
        return (numpy.ones((10, 30)) @ numpy.ones((30, 20))).sum()

    if __name__ == "__main__":
        with multiprocessing.get_context(sys.argv[1]).Pool(int(sys.argv[2])) as pool:
            print(sum(pool.map(work, range(100), chunksize=1)))
"""
METHODS = ["fork", "spawn", "forkserver"]


@pytest.mark.parametrize("method", METHODS)
def test_pool_is_one_run(shop, method):
    result = shop.same(sys.executable, shop.write("pool.py", POOL), method, 3)
    assert (result.by_routine["dgemm"], result.reports, result.warnings) == (100 * G, 1, [])


def check_pool_stops(shop, method, workers, action, status):
    command = [sys.executable, shop.write("pool.py", POOL), method, workers]
    result = shop.spy(*command, FLOP_BUDGET=50 * G + 1000, FLOP_BUDGET_ACTION=action, timeout=60)
    assert (result.status, result.stdout, result.reports) == (status, "", 1), result
    assert result.by_routine["dgemm"] == 50 * G


@pytest.mark.parametrize(("action", "status"), [("abort", ABORTED), ("exit", 3)])
@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("method", METHODS)
def test_budget_crossed_in_a_pool_worker_ends_the_run(shop, method, workers, action, status):
    check_pool_stops(shop, method, workers, action, status)


@pytest.mark.heavy
@pytest.mark.soak
@pytest.mark.parametrize(("action", "status"), [("abort", ABORTED), ("exit", 3)])
@pytest.mark.parametrize("method", METHODS)
def test_pools_stop_every_time(shop, method, action, status):
    for attempt in range(20):
        check_pool_stops(shop, method, 1 + attempt % 4, action, status)


@pytest.mark.heavy
@pytest.mark.parametrize(("action", "status"), [("abort", ABORTED), ("exit", 3)])
def test_budget_crossed_in_a_joblib_worker(shop, action, status):
    script = """
        import joblib, numpy
        a, b = numpy.ones((10, 30)), numpy.ones((30, 20))
        joblib.Parallel(2)(joblib.delayed(numpy.matmul)(a, b) for _ in range(100))
        print("finished")
    """
    command = [sys.executable, shop.write("jobs.py", script)]
    result = shop.spy(*command, FLOP_BUDGET=50 * G + 1000, FLOP_BUDGET_ACTION=action)
    assert (result.status, result.stdout, result.reports) == (status, "", 1)


def test_signal_arrives_after_the_main_thread_has_left(shop):
    app = shop.compile("""
        volatile sig_atomic_t signals;
        void count(int number) { signals++; }
        void *work(void *first) {
            pthread_join((pthread_t)first, NULL);
            REPEAT(3) G();
            printf("%d", signals);
            exit(0);
        }
        int main(void) {
            pthread_t thread;
            signal(SIGUSR1, count);
            pthread_create(&thread, NULL, work, (void *)pthread_self());
            pthread_exit(NULL);
        }
    """)
    assert shop.spy(app, FLOP_BUDGET=G, FLOP_BUDGET_ACTION="signal").stdout == "1"


def test_first_process_keeps_its_output_when_a_worker_is_refused(shop):
    app = shop.main('if (!fork()) { G(); _exit(0); } puts("kept"); wait(NULL);')
    result = shop.spy(app, FLOP_BUDGET=1, FLOP_BUDGET_ACTION="exit")
    assert (result.status, result.stdout) == (3, "kept\n")
