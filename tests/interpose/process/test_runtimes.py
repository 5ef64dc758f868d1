"""Other runtimes, daemons, and a second copy of the library."""

import json
import os
import select
import shutil
import signal
import socket
import subprocess

import pytest

from harness import DEPS, LIBRARY, REFERENCE, ROOT, G, wait_until

HEAVY = pytest.mark.heavy

GO = """
package main

// #cgo CFLAGS: -w -D_GNU_SOURCE -include {root}/tests/programs/g.h
// #cgo LDFLAGS: {blas} -Wl,-rpath,{blas.parent}
// static void product(void) {{ G(); }}
import "C"
import ("fmt"; {imports})

func main() {{
    done := make(chan bool)
    for i := 0; i < 8; i++ {{ go func() {{ C.product(); done <- true }}() }}
    for i := 0; i < 8; i++ {{ <-done }}
    fmt.Println("done")
    {more}
}}
"""


def go_program(shop, *flags, imports="", more=""):
    source = GO.format(root=ROOT, blas=REFERENCE[0], imports=imports, more=more)
    allow = {"CGO_CFLAGS_ALLOW": ".*", "CGO_LDFLAGS_ALLOW": ".*"}
    built = shop.bare("go", "build", *flags, "-o", "app", shop.write("app.go", source), GOCACHE=DEPS / "go-cache", CGO_ENABLED=1, timeout=600, **allow)  # fmt: skip
    assert built.status == 0, built
    return shop.folder / "app"


@HEAVY
def test_go_program_is_counted_and_stopped(shop):
    program = go_program(shop)
    result = shop.run(program)
    assert (result.status, result.stdout, result.flops, result.warnings) == (0, "done\n", 8 * G, [])
    assert "no report" not in result.stderr
    for quiet in (0, 1):
        alone = shop.same(program, FLOPSPY_QUIET=quiet)
        assert (alone.profile, alone.stderr.count("flopspy run -- PROGRAM")) == (None, 1)
    stopped = shop.spy(program, FLOP_BUDGET=3 * G)
    assert (stopped.status, stopped.stdout, stopped.flops) == (-signal.SIGABRT, "", 3 * G)


@HEAVY
def test_go_program_that_can_start_others_is_warned_of(shop, g):
    more = f'exec.Command("{g}").Run()'
    program = go_program(shop, "-ldflags=-s -w", imports='"os/exec"', more=more)
    result = shop.run(program)
    assert (result.flops, result.warnings) == (9 * G, ["unseen_program"])


def musl_program(shop, body):
    source = shop.write(
        "tool.c", f"#include <stdio.h>\n#include <stdlib.h>\nint main() {{ {body} }}"
    )
    subprocess.run(["musl-gcc", "-w", source, "-o", shop.folder / "tool"], check=True)
    return shop.folder / "tool"


@pytest.mark.parametrize("script", [False, True], ids=["program", "interpreter"])
def test_musl_child_runs_and_its_children_are_counted(shop, g, script):
    tool = musl_program(shop, f'system("{g}"); return 7;')
    if script:
        tool = shop.write("script", f"#!{tool} -x\n")
        tool.chmod(0o755)
    result = shop.run("--budget=1T", "sh", "-c", f"{tool}; echo $?")
    assert (result.stdout, result.flops, result.warnings) == ("G\n7\n", G, ["unseen_program"])
    assert "uses musl" in result.profile["warnings"][0]["message"]


def test_musl_program_under_an_exported_preload(shop):
    tool = musl_program(shop, 'puts("ran");')
    assert shop.same(tool, FLOPSPY_QUIET=1, FLOP_BUDGET="1T").stderr == ""
    assert "uses musl" in shop.same(tool).stderr
    for refused in (shop.spy(tool, FLOP_BUDGET="1T"), shop.run("--budget=1T", tool)):
        assert (refused.status, refused.stdout, "uses musl" in refused.stderr) == (2, "", True)


@pytest.fixture
def twin(shop):
    return shutil.copy(LIBRARY, shop.folder / "another-name.so")


@pytest.mark.parametrize("quiet", [0, 1])
def test_two_preloaded_copies_count_once(shop, g, twin, quiet):
    both = {"LD_PRELOAD": f"{twin} {LIBRARY}", "FLOP_BUDGET": 2 * G, "FLOPSPY_QUIET": quiet}
    result = shop.spy(g, 2, **both)
    assert (result.status, result.flops, result.reports, result.warnings) == (0, 2 * G, 1, [])


def test_copy_that_the_program_opens_counts_nothing(shop, twin):
    program = shop.main(f'G(); CHECK(dlopen("{twin}", RTLD_NOW | RTLD_DEEPBIND)); G();')
    result = shop.run(program)
    assert (result.status, result.flops, result.reports) == (0, 2 * G, 1)


def test_later_copy_that_would_not_stand_aside_is_never_started(shop, g):
    source = '__attribute__((constructor)) static void start(void) { puts("started"); }'
    old = shop.library("old.so", source, "-Wl,-soname,libflopspy.so")
    assert shop.spy(g, LD_PRELOAD=f"{LIBRARY}:{old}").stdout == "G\n"
    behind = shop.spy(g, LD_PRELOAD=f"{old}:{LIBRARY}")
    assert (behind.stdout, behind.stderr, behind.profile) == ("started\nG\n", "", None)


@pytest.mark.parametrize("quiet", [0, 1])
def test_daemon_reports_when_it_ends(shop, quiet):
    program = shop.main("G(); CHECK(daemon(0, 0) == 0); usleep(100000); G();")
    process = shop.start(
        program, LD_PRELOAD=LIBRARY, FLOPSPY_OUTPUT=shop.output, FLOPSPY_QUIET=quiet
    )
    assert process.communicate(timeout=60) == ("", "")
    wait_until(shop.output.exists)
    profile = json.loads(shop.output.read_bytes())
    assert (profile["total_flops"], profile["complete"], profile["warnings"]) == (2 * G, True, [])


ORPHAN = """
    int ends[2];
    pipe(ends);
    char *preload;
    asprintf(&preload, "LD_PRELOAD=%s", getenv("LD_PRELOAD"));
    char *arguments[] = {"g", "5", NULL}, *scrubbed[] = {preload, NULL};
    if (!fork()) {
        pid_t parent = getpid();
        if (fork()) _exit(0);
        while (getppid() == parent) usleep(1000);
        START;
        _exit(0);
    }
    close(ends[1]);
    return read(ends[0], ends, 1);
"""


@pytest.mark.parametrize(
    "start",
    [
        "execve(argv[1], arguments, scrubbed)",
        "posix_spawn(&parent, argv[1], NULL, NULL, arguments, scrubbed)",
        "clearenv(); putenv(preload); execvp(argv[1], arguments)",
    ],
    ids=["execve", "posix_spawn", "clearenv"],
)
def test_orphan_with_a_scrubbed_environment_stays_in_the_run(shop, g, start):
    result = shop.run(f"--budget={3 * G}", "--action=exit", shop.main(ORPHAN.replace("START", start)), g)  # fmt: skip
    assert (result.status, result.stdout, result.flops) == (3, "G\n" * 3, 3 * G)


LETTING_GO = {
    "dup2": 'int null = open("/dev/null", O_WRONLY); dup2(null, 1); dup2(null, 2);',
    "dup3": 'int null = open("/dev/null", O_WRONLY); dup3(null, 2, 0); dup3(null, 1, 0);',
    "close": "close(1); close(2);",
    "close, the other way round": 'close(2); open("/dev/null", O_WRONLY); close(1);',
    "freopen": 'freopen("log", "w", stdout); freopen("log", "a", stderr);',
}


@pytest.mark.parametrize("kind", ["pipe", "socket"])
@pytest.mark.parametrize("way", LETTING_GO)
def test_reader_sees_the_end_when_the_program_lets_go_of_its_output(shop, way, kind):
    program = shop.main(f"G(); {LETTING_GO[way]} getchar();")
    ours, theirs = os.pipe() if kind == "pipe" else (end.detach() for end in socket.socketpair())
    streams = {"stdin": subprocess.PIPE, "stdout": theirs, "stderr": theirs}
    process = shop.start(program, popen=streams, LD_PRELOAD=LIBRARY, FLOPSPY_OUTPUT=shop.output)
    os.close(theirs)
    assert select.select([ours], [], [], 30)[0]
    assert (os.read(ours, 100), process.poll()) == (b"", None)
    os.close(ours)
    result = shop.finish(process)
    assert (result.status, result.flops) == (0, G)


@pytest.mark.parametrize(
    "script",
    [
        "true 2>/dev/null; exec cat /dev/null",  # cat closes standard error as it exits
        "true 2>/dev/null; exec 2>&-",
        "sleep 60 >/dev/null & exec 2>log; echo $! >pid",  # sleep keeps the pipe's reader waiting
    ],
)
def test_report_reaches_the_first_standard_error_while_it_can(shop, g, script):
    process = shop.start("bash", "-c", f"{g}; {script}", LD_PRELOAD=LIBRARY)
    assert process.wait(60) == 0
    if (shop.folder / "pid").exists():
        os.kill(int((shop.folder / "pid").read_text()), signal.SIGKILL)
    result = shop.finish(process)
    assert (result.stdout, result.reports) == ("G\n", 1)


def test_report_reaches_a_socket_that_the_output_still_holds(shop):
    program = shop.main('G(); dup2(open("/dev/null", O_WRONLY), 2);')
    ours, theirs = socket.socketpair()
    with ours, theirs:
        process = shop.start(program, popen={"stdout": theirs, "stderr": theirs}, LD_PRELOAD=LIBRARY)  # fmt: skip
        assert process.wait(60) == 0
        assert b"12.0 kFLOP" in ours.recv(10000, socket.MSG_DONTWAIT)


def test_report_stays_out_of_a_file_that_took_the_number_of_standard_error(shop):
    body = 'G(); freopen("log", "w", stderr); fclose(stderr); CHECK(creat("data", 0600) == 2); getchar();'  # fmt: skip
    ours, theirs = os.pipe()
    process = shop.start(shop.main(body), popen={"stdin": subprocess.PIPE, "stderr": theirs}, LD_PRELOAD=LIBRARY)  # fmt: skip
    os.close(theirs)
    assert os.read(ours, 100) == b""
    os.close(ours)
    assert (shop.finish(process).status, (shop.folder / "data").read_text()) == (0, "")


def test_report_follows_a_standard_error_that_was_replaced_for_good(shop, g):
    ours, theirs = os.pipe()
    process = shop.start("sh", "-c", f"exec 2>log; read line; {g}; true", popen={"stdin": subprocess.PIPE, "stderr": theirs}, LD_PRELOAD=LIBRARY)  # fmt: skip
    os.close(theirs)
    assert os.read(ours, 100) == b""
    os.close(ours)
    assert shop.finish(process).stdout == "G\n"
    assert "12.0 kFLOP" in (shop.folder / "log").read_text()
