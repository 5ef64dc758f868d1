"""flopspy run, from the build folder and installed."""

import os
import pty
import shutil
import signal
import subprocess

import pytest

from harness import BUILD, COMMAND, LIBRARY, ROOT, G


def test_exit_status_and_streams_are_the_programs(shop, g):
    with open(shop.write("input", "typed\n")) as typed:
        result = shop.run("--", "sh", "-c", f"cat; {g}; exit 7", popen={"stdin": typed})
    assert (result.status, result.stdout, result.flops, result.reports) == (7, "typed\nG\n", G, 1)


def test_reports_after_sigkill(shop):
    result = shop.run(shop.main("G(); raise(SIGKILL);"))
    assert (result.status, result.flops, result.reports) == (137, G, 1)
    assert (result.profile["complete"], result.sites[0]["line"]) == (False, 1)


WAITER = """
    static void leave(int number) { usleep(100000); printf("got %d\\n", number); exit(9); }
    int main(void) {
        REPEAT(16) signal(repeat, leave);
        G();
        write(STDOUT_FILENO, "ready\\n", 6);
        pause();
    }
"""


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_signals_are_passed_on(shop, number):
    process = shop.start(COMMAND, "run", "-o", shop.output, shop.compile(WAITER))
    process.stdout.readline()
    process.send_signal(number)
    result = shop.finish(process)
    assert (result.status, result.stdout, result.flops) == (9, f"got {int(number)}\n", G)


def test_program_reports_by_itself_if_the_command_is_killed(shop):
    program = shop.main(
        "int parent = getppid(); kill(parent, SIGKILL); while (getppid() == parent); G();"
    )
    assert shop.run(program).flops == G


def test_control_c_arrives_once_and_a_terminal_gets_colour(shop):
    source = """
        static volatile int count;
        static void note(int number) { count++; }
        int main(void) {
            signal(SIGINT, note);
            G();
            puts("ready");
            while (!count) usleep(1000);
            usleep(200000);
            printf("count=%d\\n", count);
        }
    """
    program = shop.compile(source)
    terminal, other_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), other_end)
    process = shop.start(
        "setsid", "-cw", COMMAND, "run", program, popen=streams, TERM="xterm", NO_COLOR=""
    )
    screen = b""
    while b"ready" not in screen:
        screen += os.read(terminal, 1000)
    os.write(terminal, b"\x03")
    while b"multiply-add" not in screen:
        screen += os.read(terminal, 1000)
    assert process.wait() == 0
    assert b"count=1" in screen
    assert b"\x1b[1mflopspy: " in screen


@pytest.mark.parametrize(("action", "status"), [("abort", 134), ("exit:5", 5), ("exit:0", 3)])
def test_never_exits_with_zero_after_a_stop(shop, g, action, status):
    result = shop.run("--budget", G, "--action", action, "sh", "-c", f"{g} 2; true")
    assert (result.status, result.flops, result.reports) == (status, G, 1)


def test_flags_win_over_variables(shop, g):
    assert shop.run("--budget", "1T", g, FLOP_BUDGET="nonsense").status == 0


@pytest.mark.parametrize("quiet", [None, 1])
def test_under_an_exported_preload(shop, g, quiet):
    result = shop.run(g, LD_PRELOAD=LIBRARY, FLOPSPY_QUIET=quiet)
    assert (result.flops, result.reports, result.warnings) == (G, 1, [])


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["run"], 2, "no program"),
        (["run", "--budget"], 2, "needs a value"),
        (["run", "--bogus", "true"], 2, "no option --bogus"),
        (["run", "no-such-program"], 127, "cannot run"),
        (["run", "/etc/passwd"], 126, "Permission denied"),
        (["./app"], 2, "flopspy run"),
    ],
)
def test_bad_usage(shop, arguments, status, said):
    result = shop.bare(COMMAND, *arguments)
    (message,) = result.stderr.splitlines()
    assert (result.status, said in message) == (status, True)


def test_folder_with_a_space(shop, g):
    folder = shop.folder / "my tools"
    folder.mkdir()
    for name in ("flopspy", "libflopspy.so"):
        shutil.copy(BUILD / name, folder)
    result = shop.bare(folder / "flopspy", "run", "-o", shop.output, "sh", "-c", f"{g}; true")
    assert (result.flops, result.warnings) == (G, [])


@pytest.mark.parametrize("features", ["enabled", "disabled"])
def test_installed(shop, g, features):
    prefix, build = shop.folder / "prefix", shop.folder / "build"
    options = [
        "--prefix",
        prefix,
        "--libdir",
        "lib",
        f"-Dauto_features={features}",
        "-Doptimization=0",
    ]
    subprocess.run(["meson", "setup", build, ROOT, *options], check=True)
    subprocess.run(["meson", "install", "-C", build], check=True)
    shutil.rmtree(build)
    assert (prefix / "include/flopspy.h").is_file()
    assert "FLOP" in (prefix / "share/man/man1/flopspy.1").read_text()
    flags = shop.bare("pkg-config", "--libs", "flopspy", PKG_CONFIG_PATH=prefix / "lib/pkgconfig")
    assert flags.stdout.split() == [f"-L{prefix}/lib", "-lflopspy"]

    moved = prefix.rename(shop.folder / "moved")
    for result in (
        shop.bare(moved / "bin/flopspy", "run", "-o", shop.output, g, 100),
        shop.spy(g, 100, LD_PRELOAD=moved / "lib/libflopspy.so"),
    ):
        line = 1 if features == "enabled" else None
        assert (result.flops, result.sites[0]["function"], result.sites[0]["line"]) == (
            100 * G,
            "main",
            line,
        )
        assert ("libdw" in result.stderr) == (features == "disabled")


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_signal_arrives_once(shop, send):
    app = shop.compile("""
        volatile sig_atomic_t signals;
        void count(int number) { signals++; }
        int main(void) {
            signal(SIGRTMIN, count);
            usleep(100000);
            puts("ready");
            fflush(stdout);
            while (!signals) usleep(1000);
            usleep(200000);
            return signals;
        }
    """)
    process = shop.start(COMMAND, "run", app)
    process.stdout.readline()
    send(process.pid, signal.SIGRTMIN)
    assert shop.finish(process).status == 1


@pytest.mark.parametrize(
    ("send", "handler", "status"),
    [
        (os.killpg, "SIG_DFL", -signal.SIGINT),
        (os.kill, "SIG_DFL", 128 + signal.SIGINT),
        (os.killpg, "exit", signal.SIGINT),
    ],
)
@pytest.mark.parametrize("depth", [1, 2])
def test_dies_of_control_c_only_if_that_killed_the_program(shop, send, handler, status, depth):
    app = shop.main(f'signal(SIGINT, {handler}); G(); usleep(200000); write(1, "\\n", 1); pause();')
    default = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    inner = [COMMAND, "run"] * (depth - 1)
    process = shop.start(COMMAND, "run", "-o", shop.output, *inner, app, popen=default)
    process.stdout.readline()
    send(process.pid, signal.SIGINT)
    result = shop.finish(process)
    assert (result.status, result.flops, result.reports) == (status, G, depth)


# Its orphan ends at once. A zombie can still be signalled, so this ends only if that is reaped.
ORPHANING = """
    pid_t *orphan = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (fork() == 0) {
        pid_t pid = fork();
        if (pid) *orphan = pid; else G();
        return 9;
    }
    wait(NULL);
    alarm(60);
    while (kill(*orphan, 0) == 0) usleep(1000);
    return 4;
"""


@pytest.mark.parametrize("role", ["first process", "subreaper"])
def test_reaps_the_orphans_that_it_adopts(shop, role):
    subreaper = shop.main("prctl(PR_SET_CHILD_SUBREAPER, 1); execv(argv[1], argv + 1);", "-include", "sys/prctl.h", name="subreaper", link=[])  # fmt: skip
    before = [subreaper] if role == "subreaper" else ["unshare", "-rpf", "--mount-proc"]
    result = shop.bare(*before, COMMAND, "run", "-o", shop.output, shop.main(ORPHANING))
    assert (result.status, result.flops, result.warnings) == (4, G, [])
