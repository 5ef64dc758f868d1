"""The quiet mode wakes in the middle of a job, which it must neither end nor disturb."""

import json
import sys

import pytest

from harness import LIBRARY, REFERENCE, G

LOAD = f'void *blas = dlopen("{REFERENCE[0]}", RTLD_NOW); gemm_function *late = dlsym(blas, "dgemm_");'  # fmt: skip


def late(shop, after="", before='puts("begun"); fflush(stdout);'):
    """A program that has begun when it loads a BLAS."""
    return shop.main(f"{before} {LOAD} G_WITH(late); {after}", link=[], name="late")


def test_waking_leaves_the_environment_alone(shop):
    before = "char **array = environ; size_t count = 0; while (environ[count]) count++; char *copy[count + 1]; memcpy(copy, environ, sizeof copy);"  # fmt: skip
    program = late(shop, "CHECK(environ == array && !memcmp(copy, environ, sizeof copy));", before)
    assert shop.same(program, FLOPSPY_QUIET=1).flops == G


def test_perl_owns_its_environment(shop, g):
    script = f"""
        use DynaLoader;
        $ENV{{BEFORE}} = 1;
        DynaLoader::dl_load_file("{REFERENCE[0]}") or die;
        $ENV{{"AFTER_$_"}} = "x" x $_ for 1 .. 200;
        delete $ENV{{$_}} for grep /^AFTER|^FLOPSPY_RUN/, keys %ENV;
        system("{g}"); print `{g} 2`; exec "{g}", 3;
    """
    result = shop.same("perl", "-e", script, FLOPSPY_QUIET=1)
    assert (result.flops, result.reports, result.warnings) == (6 * G, 1, [])


ARGUMENTS = '(char *[]){"echo", "a b", "c", NULL}'
SAVED = '(char *[]){preload, "FLOPSPY_QUIET=1", NULL}'


@pytest.mark.parametrize(
    "replace",
    [
        f'execv("/bin/echo", {ARGUMENTS})',
        f'execvp("echo", {ARGUMENTS})',
        f'execve("/bin/echo", {ARGUMENTS}, {SAVED})',
        f'fexecve(open("/bin/echo", O_RDONLY), {ARGUMENTS}, {SAVED})',
        'execl("/bin/echo", "echo", "1", "2", "3", "4", "5", "6", "7", NULL)',
        'execlp("echo", "echo", "a b", NULL)',
        f'execle("/bin/echo", "echo", "1", "2", "3", "4", "5", NULL, {SAVED})',
    ],
    ids=lambda call: call.split("(")[0],
)
def test_profile_survives_an_exec(shop, replace):
    setup = 'char *preload; asprintf(&preload, "LD_PRELOAD=%s", getenv("LD_PRELOAD") ?: "");'
    result = shop.same(late(shop, f"{setup} {replace};"), FLOPSPY_QUIET=1)
    assert (result.flops, result.reports, result.warnings) == (G, 1, [])


def test_exec_that_fails_keeps_its_error(shop):
    program = late(shop, 'execl("./late.c", "x", NULL); printf("%d", errno); execlp("none", "x", NULL); printf("%d", errno);')  # fmt: skip
    assert shop.same(program, FLOPSPY_QUIET=1).warnings == []


def test_commands_keep_their_text_and_status_and_join_the_run(shop, g):
    command = json.dumps(f"""echo "it's" '$0' $0 "$#" \\\\; {g}; exit 5""")
    after = f'printf("%d\\n", system({command})); fflush(stdout); printf("%d %d", pclose(popen({command}, "w")), !system(NULL));'  # fmt: skip
    result = shop.same(late(shop, after), FLOPSPY_QUIET=1)
    assert (result.flops, result.reports, result.warnings) == (3 * G, 1, [])


def test_relative_preload_reaches_a_child_in_another_folder(shop, g):
    (shop.folder / "libflopspy.so").symlink_to(LIBRARY)
    program = late(shop, f'chdir("/usr"); execl("{g}", "g", NULL);')
    result = shop.spy(program, FLOPSPY_QUIET=1, LD_PRELOAD="./libflopspy.so")
    assert (result.flops, "ld.so" in result.stderr) == (2 * G, False)


@pytest.mark.parametrize(
    ("setting", "named", "counts"),
    [
        ({"FLOPSPY_OUTPUT": "late.c/p.json"}, "late.c/p.json", True),
        ({"FLOPSPY_REPORT": "missing/r.txt"}, "missing/r.txt", True),
        ({"FLOPSPY_METRICS": "missing/m.prom"}, "missing/m.prom", True),
        ({"FLOP_BUDGET": "plenty"}, "plenty", False),
        ({"FLOPSPY_STACKS": "some"}, "some", False),
        ({"FLOP_BUDGET": "1T", "FLOP_BUDGET_ACTION": "panic"}, "panic", False),
    ],
)
def test_bad_setting_does_not_end_a_job_that_has_begun(shop, g, setting, named, counts):
    result = shop.spy(late(shop, 'puts("ended");'), FLOPSPY_QUIET=1, **setting)
    assert (result.status, result.stdout, result.reports) == (0, "begun\nended\n", counts)
    assert (result.stderr.count(named), "not started" in result.stderr) == (1, False)
    refused = shop.spy(g, FLOPSPY_QUIET=1, **setting)
    assert (refused.status, refused.stdout) == (2, "")


def test_bad_path_loses_neither_the_budget_nor_the_other_file(shop):
    program = late(shop, "G_WITH(late);")
    settings = {"FLOP_BUDGET": G, "FLOP_BUDGET_ACTION": "exit", "FLOPSPY_REPORT": "missing/r.txt"}
    result = shop.spy(program, FLOPSPY_QUIET=1, **settings)
    assert (result.status, result.flops) == (3, G)


def test_ledger_that_cannot_be_made_does_not_end_the_job(shop):
    before = "#include <sys/resource.h>\nsetrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096});"
    program = shop.main(f'\n{before} {LOAD} G_WITH(late); puts("ended");', link=[])
    result = shop.spy(program, FLOPSPY_QUIET=1, FLOP_BUDGET="1T")
    assert (result.status, result.stdout) == (0, "ended\n")
    assert "no budget is enforced" in result.stderr


def test_store_that_is_away_acts_at_the_first_call_and_not_at_the_load(shop):
    program = shop.main(f'{LOAD} puts("loaded"); G_WITH(late); puts("ended");', link=[])
    settings = {"FLOPSPY_QUIET": 1, "FLOPSPY_STORE": "file:missing/budgets", "FLOP_BUDGET": "1T"}
    stopped = shop.spy(program, FLOP_BUDGET_ACTION="exit", **settings)
    assert (stopped.status, stopped.stdout, stopped.flops) == (3, "loaded\n", 0)
    warned = shop.spy(program, FLOP_BUDGET_ACTION="warn", **settings)
    assert (warned.status, warned.flops, "store_lost" in warned.warnings) == (0, G, True)


LAUNCHER = "import multiprocessing, os, subprocess, sys; lock = multiprocessing.RLock(); "


@pytest.mark.heavy
def test_launcher_with_a_lock_leaves_its_programs_runs_of_their_own(shop, g):
    twice = LAUNCHER + "print([subprocess.call(sys.argv[1]) for _ in range(2)], file=sys.stderr)"
    result = shop.spy(sys.executable, "-c", twice, g, FLOPSPY_QUIET=1, FLOP_BUDGET=G)
    assert (result.flops, result.reports, result.stderr.endswith("[0, 0]\n")) == (G, 2, True)
    killed = LAUNCHER + "subprocess.call(sys.argv[1]); os.kill(os.getpid(), 15)"
    assert shop.spy(sys.executable, "-c", killed, g, FLOPSPY_QUIET=1).flops == G
    unseen = LAUNCHER + "subprocess.call(sys.argv[1], env={})"
    assert shop.spy(sys.executable, "-c", unseen, g, FLOPSPY_QUIET=1).stderr == ""
