"""Whatever fails, the host is unharmed, the total is exact or marked, and the budget holds."""

import json
import os
import random
import shutil
import signal
import tempfile
import time

import pytest

from harness import BIG, COMMAND, LIBRARY, REFERENCE, ROOT, G
from network import AS_ROOT

# It counts in a file of its own: the calls that it was about to make, and those that returned.
SELF_COUNTING = """
    static _Atomic long *counts;
    static void *compute(void *unused) {
        for (int i = 0;; i++) { counts[0]++; GEMM(dgemm_, 1 + i % 2, 20 - i % 2 * 10, 30, 2); counts[1]++; }
    }
    int main(void) {
        int file = open("counts", O_RDWR | O_CREAT | O_TRUNC, 0666);
        ftruncate(file, 16);
        counts = mmap(NULL, 16, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        int child = fork();
        dprintf(1, "%d\\n", getpid());
        pthread_t thread;
        pthread_create(&thread, NULL, compute, NULL);
        compute(NULL);
    }
"""


def own_counts(shop):
    counts = (shop.folder / "counts").read_bytes()
    return int.from_bytes(counts[:8], "little"), int.from_bytes(counts[8:], "little")


def test_kill_at_any_moment_keeps_the_total(shop):
    program, dice = shop.compile(SELF_COUNTING), random.Random(1)
    for _ in range(40):
        run = shop.start(COMMAND, "run", "--budget=1P", "-o", shop.output, program)
        pids = sorted(int(run.stdout.readline()) for _ in range(2))
        time.sleep(dice.random() ** 4 / 100)
        os.kill(pids[1], signal.SIGKILL)
        time.sleep(0.005)
        os.kill(pids[0], signal.SIGKILL)
        result = shop.finish(run)
        begun, returned = own_counts(shop)
        assert (result.profile["complete"], result.flops) == (False, result.calls * 1200)
        assert returned <= result.calls <= begun


def test_budget_holds_while_workers_are_killed(shop):
    body = """
        long *returned = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        REPEAT(300) {
            int child = fork();
            while (!child) { GEMM(dgemm_, 1, 1, 1, 1); ++*returned; }
            usleep(repeat * 3);
            kill(child, SIGKILL);
            wait(NULL);
        }
        for (;;) { dprintf(1, "%ld\\n", *returned); REPEAT(100000) { GEMM(dgemm_, 1, 1, 1, 1); ++*returned; } }
    """
    result = shop.run("--budget=60M", "--action=exit", shop.main(body))
    assert result.status == 3
    # A worker may die between paying for a call and counting it.
    assert 30_000_000 - 300 <= result.calls <= 30_000_000
    assert result.calls - 100_300 <= int(result.stdout.split()[-1]) <= result.calls


def test_fork_and_dlopen_while_other_threads_are_inside_calls(shop):
    source = """
        static _Atomic long calls, done;
        static void *compute(void *unused) { while (!done) { BIG(); calls++; } return NULL; }
        int main(int argc, char **argv) {
            pthread_t threads[3];
            REPEAT(3) pthread_create(&threads[repeat], NULL, compute, NULL);
            REPEAT(100) {
                void *plugin = dlopen(argv[1], RTLD_NOW);
                int status, child = fork();
                ((void (*)(void))dlsym(plugin, "work"))();
                if (!child) _exit(0);
                CHECK(wait(&status) == child && status == 0 && dlclose(plugin) == 0);
            }
            done = 1;
            REPEAT(3) pthread_join(threads[repeat], NULL);
            printf("%ld", calls);
        }
    """
    plugin = shop.library("plugin.so", "void work(void) { BIG(); }", link=REFERENCE)
    result = shop.spy(shop.compile(source), plugin, FLOP_BUDGET="1P")
    assert (result.status, result.flops, result.warnings) == (0, (int(result.stdout) + 200) * BIG, [])  # fmt: skip


def test_a_thousand_short_processes(shop, g):
    script = f"for i in $(seq 1100); do {g}; done; echo $FLOPSPY_RUN"
    result = shop.spy("sh", "-c", script, FLOP_BUDGET=1100 * G)
    assert (result.flops, len(result.sites), result.warnings) == (1100 * G, 1, [])
    processes = result.profile["processes"]
    assert (len(processes), sum(each["calls"] for each in processes)) == (1025, 1100)
    assert not os.path.exists(result.stdout.split()[-1])


def in_own_mounts(shop, script, **variables):
    """With a /tmp of its own, in which the test's folder and the build are where they were."""
    kept = (shop.folder, LIBRARY.parent)
    setup = "mount -t tmpfs none /mnt; "
    setup += "".join(f"mkdir /mnt/{i}; mount --bind {path} /mnt/{i}; " for i, path in enumerate(kept))  # fmt: skip
    setup += "mount -t tmpfs -o size=1m none /tmp; mount -t tmpfs -o size=1m none /dev/shm; "
    setup += "".join(f"mkdir -p {path}; mount --bind /mnt/{i} {path}; " for i, path in enumerate(kept))  # fmt: skip
    preload = f"env LD_PRELOAD={LIBRARY} FLOPSPY_OUTPUT={shop.output}"
    script = f"set -e; {setup}set +e; {script.replace('SPY ', preload + ' ')}"
    return shop.bare("unshare", *AS_ROOT, "--mount", "sh", "-c", script, **variables)


def fill(folder):
    return f"cat /dev/zero >{folder}/full 2>/dev/null"


@pytest.mark.parametrize(
    "fault",
    [fill("/dev/shm"), "mount -t tmpfs none /dev", "mount -o remount,ro /dev/shm"],
    ids=["full", "missing", "read-only"],
)
def test_without_shared_memory_the_ledger_goes_to_tmp(shop, g, fault):
    script = f"{fault}; SPY sh -c '{g} 2; {g} 2'; ls /tmp /dev/shm | grep -c ^flopspy-"
    result = in_own_mounts(shop, script, FLOP_BUDGET=3 * G)
    assert (result.stdout, result.flops) == ("G\nG\nG\n0\n", 3 * G), result


def test_without_room_anywhere_only_a_budget_stops_the_program(shop, g):
    script = f"{fill('/dev/shm')}; {fill('/tmp')}; SPY {g}; SPY FLOP_BUDGET=1T {g}; echo $?"
    result = in_own_mounts(shop, script)
    assert (result.stdout, result.stderr.count("No space left")) == ("G\n2\n", 2), result


def test_shared_memory_that_fills_up_during_the_run(shop):
    lines = "\n".join(f"GEMM(dgemm_, 1, 1, {k}, 1);" for k in range(1, 301))
    program = shop.main(f'G(); system("{fill("/dev/shm")}"); if (fork()) wait(NULL);\n{lines}')
    flops = G + 2 * 300 * 301
    result = in_own_mounts(shop, f"SPY {program}", FLOP_BUDGET=flops)
    assert (result.status, result.flops, result.warnings) == (0, flops, ["detail_lost"]), result
    stopped = in_own_mounts(shop, f"SPY {program}", FLOP_BUDGET=flops - 1)
    assert (stopped.status != 0, stopped.flops) == (True, flops - 600)


def test_full_disk_keeps_the_old_profile_and_shows_the_report(shop):
    program = shop.main(f'G(); system("{fill("/tmp")}"); return 7;')
    script = f"echo old >/tmp/p; SPY FLOPSPY_OUTPUT=/tmp/p FLOPSPY_REPORT=none {program}; echo $?; cat /tmp/p; ls -A /tmp | grep -c ^.flopspy"
    result = in_own_mounts(shop, script)
    assert (result.stdout, result.reports) == ("7\nold\n0\n", 1), result
    assert "cannot write /tmp/p: No space left" in result.stderr


def test_libraries_replaced_on_disk_during_the_run(shop):
    shop.write("lib/other.so", "not a library")
    copies = f"cp {LIBRARY} {COMMAND} {REFERENCE[0]} lib"
    assert shop.bare("sh", "-c", copies).status == 0
    plugin = shop.library("lib/plugin.so", "void work(void) { BIG(); }", link=[shop.folder / "lib/libblas.so.3"])  # fmt: skip
    body = """
        const char *paths[] = {"lib/plugin.so", "lib/libblas.so.3", "lib/libflopspy.so"};
        work();
        REPEAT(3) CHECK(link("lib/other.so", "new") == 0 && rename("new", paths[repeat]) == 0);
        work();
    """
    program = shop.main(body, "-Wl,--allow-shlib-undefined", link=[plugin])
    result = shop.spy(program, LD_PRELOAD=shop.folder / "lib/libflopspy.so")
    assert (result.status, result.flops) == (0, 2 * BIG), result
    assert {site["line"] for site in result.sites if site["module"].endswith("plugin.so")} == {None}


@pytest.mark.parametrize("start", [0, 8, 12, 64, 192, 320, 1024, 4096])
def test_damaged_ledger_is_refused(shop, g, start):
    run = shop.start(COMMAND, "run", "--budget=1T", "sh", "-c", "cp $FLOPSPY_RUN new; mv new ledger")  # fmt: skip
    shop.finish(run)
    ledger = shop.folder / "ledger"
    with ledger.open("r+b") as file:
        file.seek(start)
        file.write(b"\x7f" * 3000)
    result = shop.spy(g, FLOPSPY_RUN=ledger.rename(shop.folder / ledger_name(shop)), FLOP_BUDGET="1T")  # fmt: skip
    assert (result.status, result.stdout, "cannot open the ledger" in result.stderr) == (2, "", True), result  # fmt: skip


def ledger_name(shop):
    """One of this host's."""
    return os.path.basename(shop.spy("sh", "-c", "echo $FLOPSPY_RUN").stdout.strip())


def test_ledger_is_private_whatever_the_umask(shop):
    script = f"umask 0; LD_PRELOAD={LIBRARY} sh -c 'stat -c %a $FLOPSPY_RUN'"
    assert shop.bare("sh", "-c", script).stdout == "600\n"


@pytest.mark.heavy
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_child_that_changes_user(shop, g):
    with tempfile.TemporaryDirectory(dir="/tmp") as public:
        os.chmod(public, 0o755)
        _, command, program = (shutil.copy(each, public) for each in (LIBRARY, COMMAND, g))
        child = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", program)
        result = shop.bare(command, "run", "-o", shop.output, *child)
        assert (result.status, result.stdout, result.warnings) == (0, "G\n", ["unseen_program", "no_calls"])  # fmt: skip
        assert "12.0 kFLOP" in result.stderr
        refused = shop.bare(command, "run", "--budget=1T", *child)
        assert (refused.status, refused.stdout) == (2, "")


def test_killed_runs_leave_no_pile_of_files(shop, g):
    script = f"for i in $(seq 30); do SPY sh -c '{g} >/dev/null; kill -9 $$'; done; ls /dev/shm | wc -l; SPY {g}; ls /dev/shm | wc -l"
    assert in_own_mounts(shop, script).stdout == "1\nG\n0\n"


def test_more_sites_than_fit_fold_into_one_row(shop):
    body = 'char name[20]; REPEAT(300000) { sprintf(name, "k%d", repeat); flopspy_add_flops(name, 3); }'
    result = shop.spy(shop.main(body, "-include", ROOT / "include/flopspy.h"))
    assert (result.flops, result.warnings) == (900_000, ["detail_lost"])
    assert len(result.sites) > 100_000
    assert [site["routine"] for site in result.sites].count("other") == 1


def test_stack_deeper_than_the_limit_keeps_its_innermost_frames(shop):
    source = "void descend(int depth) { if (depth) descend(depth - 1); else BIG(); }\nint main() { descend(500); }"
    (site,) = shop.same(shop.compile(source, "-O0")).sites
    assert (site["flops"], site["function"], len(site["stacks"][0]["frames"])) == (BIG, "descend", 64)  # fmt: skip


@pytest.mark.parametrize("path", ["huge.json", "/dev/zero"])
def test_oversized_file_is_refused_unread(shop, path):
    with shop.write("huge.json", json.dumps({})).open("ab") as file:
        file.truncate(2**40)
    result = shop.bare("sh", "-c", f"ulimit -v 100000; {COMMAND} report {path}")
    assert (result.status, "larger than" in result.stderr or "not a flopspy" in result.stderr) == (2, True), result  # fmt: skip
