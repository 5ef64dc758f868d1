"""top, --progress, colour, narrow terminals and completion, in a real terminal."""

import re
import time

import pytest

from harness import BUILD, COMMAND, ROOT
from saved import awkward
from terminal import Terminal

# A phase ends when its file appears.
PHASES = """
    void first(void) { G(); }
    void second(void) { GEMM(dgemm_, 2, 2, 2, 2); }
    int main() {
        for (int i = 0; access("next", F_OK); i++) { first(); printf("line %d\\n", i); usleep(20000); }
        while (access("end", F_OK)) { second(); usleep(20000); }
    }
"""
BAR = r"[\d.]+ k?FLOP/s  \[#*-+\] [\d.]+% of 1.00 GFLOP  [\d:]+ left"


def first_site(screen):
    return "".join(screen.partition("site\n")[2].splitlines()[:1])


@pytest.fixture
def running(shop):
    process = shop.start(COMMAND, "run", "--budget=1G", shop.compile(PHASES))
    while (
        not process.stdout.closed
        and shop.bare(COMMAND, "top", "--interval=0.1", process.pid).status
    ):
        time.sleep(0.05)
    yield process
    shop.write("next", "")
    shop.write("end", "")
    assert shop.finish(process).status == 0


def test_top_follows_a_run_to_its_end(shop, running):
    with Terminal(shop.folder) as terminal:
        terminal.type(f"flopspy top --interval 0.2 {running.pid}; echo status $?")
        screen = terminal.wait_for(lambda screen: re.search(BAR, screen))
        assert re.search(r"dgemm +10x20x30 +app.c:2 first", first_site(screen))
        shop.write("next", "")
        terminal.wait_for(lambda screen: "second" in first_site(screen))
        terminal.tmux("send-keys", "s")
        terminal.wait_for(lambda screen: "first" in first_site(screen))
        terminal.tmux("resize-window", "-x", 44, "-y", 12)
        terminal.wait_for(lambda screen: "share" not in screen and "app.c:3 second" in screen)
        shop.write("end", "")
        assert "The run has ended." in terminal.wait_for("status 0")


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_top_gives_the_terminal_back(shop, running, key):
    with Terminal(shop.folder) as terminal:
        terminal.type(
            f"stty -g >before; flopspy top {running.pid}; stty -g | cmp - before; echo same $?"
        )
        terminal.wait_for("FLOP/s now")
        terminal.tmux("send-keys", key)
        assert "FLOP/s now" not in terminal.wait_for("same 0")
    assert running.poll() is None


def test_top_into_a_pipe_and_its_errors(shop, running):
    result = shop.bare(COMMAND, "top", "--interval=0.3", running.pid)
    assert (result.status, "\x1b" in result.stdout, "app.c:2 first" in result.stdout) == (
        0,
        False,
        True,
    )
    bystander = shop.start("sleep", 60)
    for argument, said in (
        (bystander.pid, "is in no run"),
        (2**22 + 1, "no process"),
        ("app", "process id"),
    ):
        result = shop.bare(COMMAND, "top", argument)
        assert (result.status, said in result.stderr) == (2, True)
    bystander.kill()
    bystander.communicate()


def test_progress_keeps_the_last_row(shop):
    program = shop.compile(PHASES)
    with Terminal(shop.folder, rows=10) as terminal:
        terminal.type(f"flopspy run --progress --budget 1G --report none {program}")
        terminal.wait_for(lambda screen: re.search(rf"line \d\d+\n\nflopspy: .*{BAR}\n$", screen))
        terminal.tmux("send-keys", "C-z")
        assert "FLOP/s" not in terminal.wait_for("Stopped")
        terminal.type("fg; echo status $?")
        terminal.wait_for("FLOP/s")
        shop.write("next", "")
        shop.write("end", "")
        terminal.wait_for("status 0")
        history = terminal.screen("-S", "-")
        numbers = [int(number) for number in re.findall(r"line (\d+)", history)]
        assert (numbers, "FLOP/s" in history) == (list(range(len(numbers))), False)
        terminal.type("seq 30")
        terminal.wait_for(lambda screen: screen.endswith("30\n$\n"))
    assert shop.run("--progress", "--report=none", program).stderr == ""


def test_progress_loses_no_line_when_the_terminal_is_resized(shop):
    script = shop.write("lines", "for i in $(seq 150); do echo L$i; sleep .02; done")
    with Terminal(shop.folder, rows=20) as terminal:
        terminal.type(f"flopspy run --progress --report none sh {script.name}; echo status $?")
        for line, rows in ((30, 12), (70, 25), (110, 20)):
            terminal.wait_for(lambda _, line=line: f"L{line}" in terminal.screen("-S", "-"))
            terminal.tmux("resize-window", "-y", rows)
        terminal.wait_for("status 0")
        numbers = re.findall(r"^L(\d+)", terminal.screen("-S", "-"), re.MULTILINE)
    assert list(map(int, numbers)) == list(range(1, 151))


@pytest.mark.parametrize("columns", [40, 60, 80])
def test_report_fits_a_narrow_terminal_and_colour_is_optional(shop, columns):
    shop.spy(shop.main("BIG();\nG();", name="a_program_with_a_long_name"), FLOPSPY_OUTPUT="p.json")
    with Terminal(shop.folder, columns, 90) as terminal:
        terminal.type(f"clear; flopspy report p.json {awkward(shop).name}; flopspy diff p.json awkward.json; echo done $?")  # fmt: skip
        terminal.wait_for("done 0")
        joined = terminal.screen("-J").splitlines()
        too_long = [
            line for line in joined if len(line.rstrip()) > columns and len(line.split()) > 1
        ]
        assert (too_long, sum("dgemm" in line for line in joined)) == ([], 4)
        assert "\x1b[1m" in terminal.screen("-e")
        terminal.type("clear; NO_COLOR=1 flopspy report p.json; echo plain $?")
        terminal.wait_for("plain 0")
        assert "\x1b" not in terminal.screen("-e")


COMMANDS = ["run", "audit", "report", "diff", "top", "peak", "budget"]
COMPLETION = ROOT / "cli/completion"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_manual_and_completions_have_the_same_options(shop, command):
    usage = shop.bare(COMMAND, command, "--help").stdout
    assert (usage, "\nExample" in usage) == (shop.bare(COMMAND, "help", command).stdout, True)
    options = {"--help", *re.findall(r"^  (?:-\w, )?(--[a-z-]+)", usage, re.MULTILINE)}
    manual = shop.bare("groff", "-ww", "-man", "-Tascii", "-P-cbou", BUILD / "docs/flopspy.1")
    assert (manual.stderr, {each for each in options if each not in manual.stdout}) == ("", set())
    bash = f"source {COMPLETION}/flopspy.bash; COMP_WORDS=(flopspy {command} --); COMP_CWORD=2; _flopspy; echo ${{COMPREPLY[@]}}"
    assert set(shop.bare("bash", "-c", bash).stdout.split()) == options
    fish = f"source {COMPLETION}/flopspy.fish; complete -C 'flopspy {command} --'"
    assert (
        set(re.findall(r"--[a-z-]+", shop.bare("fish", "-Nc", fish, HOME=shop.folder).stdout))
        == options
    )
    zsh = (COMPLETION / "flopspy.zsh").read_text().partition(f"\n{command})")[2].partition(";;")[0]
    assert set(re.findall(r"--[a-z-]+", zsh)) == options


@pytest.mark.parametrize(
    ("shell", "setup"),
    [
        ("bash --norc", f"source {COMPLETION}/flopspy.bash"),
        (
            "zsh -f",
            f"cp {COMPLETION}/flopspy.zsh _flopspy; fpath+=$PWD; autoload compinit; compinit -uD",
        ),
    ],
    ids=["bash", "zsh"],
)
def test_tab_completes(shop, shell, setup):
    shop.write("profile.json", "")
    with Terminal(shop.folder, shell=shell) as terminal:
        terminal.type(f"{setup}; clear; echo ready $?")
        terminal.wait_for("ready 0")
        for typed in ("flopspy rep", "--form", "ht", "prof"):
            terminal.type(typed, "Tab")
        terminal.wait_for(
            lambda screen: re.search("flopspy report --format.html profile.json", screen)
        )
