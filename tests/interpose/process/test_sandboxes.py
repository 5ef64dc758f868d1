"""Seccomp filters, locked memory and tight limits: the program runs as it does without flopspy."""

import os

import pytest

from harness import BIG, LIBRARY, REFERENCE, ROOT, G
from network import AS_ROOT

# confine() installs a filter through libseccomp, with a default action and the RULES.
CONFINE = """
    #include <seccomp.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    #define RULE(action, call, ...) seccomp_rule_add(filter, action, SCMP_SYS(call), __VA_ARGS__);
    #define WRITING(action) RULE(action, openat, 1, SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE, O_RDWR)) \\
        RULE(action, openat, 1, SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE, O_WRONLY))
    #define KILL SCMP_ACT_KILL_PROCESS
    #define ALLOW SCMP_ACT_ALLOW
    static void confine(void) {
        scmp_filter_ctx filter = seccomp_init(DEFAULT);
        RULES
        CHECK(seccomp_load(filter) == 0);
    }
"""
LEAST = "RULE(ALLOW, write, 0) RULE(ALLOW, exit_group, 0) RULE(ALLOW, brk, 0)"


def confined(shop, body, rules, default="ALLOW", **options):
    source = CONFINE.replace("DEFAULT", default).replace("RULES", rules)
    return shop.compile(f"{source} int main(int argc, char **argv) {{ {body} }}", "-lseccomp", **options)  # fmt: skip


COMPUTES = 'G(); confine(); REPEAT(WARM) G(); BIG(); write(1, "done", 4);'


@pytest.mark.parametrize("run", ["spy", "run"])
@pytest.mark.parametrize(
    ("default", "rules"),
    [("KILL", LEAST), ("SCMP_ACT_TRAP", LEAST), ("ALLOW", "WRITING(KILL)"), ("ALLOW", "RULE(SCMP_ACT_KILL, madvise, 0)"), ("ALLOW", "RULE(KILL, close, 1, SCMP_A0(SCMP_CMP_GT, 2))")],
    ids=["kills for all", "traps all", "kills for writing", "kills a thread", "kills for other files"],
)  # fmt: skip
def test_filter_that_would_kill_for_flopspys_calls(shop, run, default, rules):
    result = getattr(shop, run)(confined(shop, COMPUTES, rules, default))
    assert (result.status, result.stdout, result.reports) == (0, "done", 1)
    assert (result.flops, result.warnings) == (G, ["sandboxed"])


@pytest.mark.heavy
def test_no_system_call_of_flopspys_is_overlooked(shop):
    rules = 'seccomp_rule_add(filter, KILL, atoi(getenv("CALL")), 0);'
    program = confined(shop, COMPUTES + "if (!fork()) { BIG(); _exit(0); } int s; wait(&s); return s != 0;", rules)  # fmt: skip
    settings = {"FLOP_BUDGET": G, "FLOP_BUDGET_ACTION": "warn"}
    killed = [call for call in range(335) if shop.spy(program, CALL=call, **settings).status]
    assert 0 < len(killed) < 20
    assert [call for call in killed if not shop.bare(program, CALL=call).status] == []


LOADS = f'G_WITH(((gemm_function *)dlsym(dlopen("{REFERENCE[0]}", RTLD_NOW), "dgemm_")));'


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("then", "quiet"), [(LOADS, 1), ("execv(argv[1], argv + 1);", 0)], ids=["wakes", "starts"]
)
def test_no_system_call_of_a_later_start_is_overlooked(shop, g, then, quiet):
    rules = 'seccomp_rule_add(filter, KILL, atoi(getenv("CALL")), 0);'
    program = confined(shop, f"confine(); {then}", rules, link=[])
    killed = [n for n in range(335) if shop.spy(program, g, CALL=n, FLOPSPY_QUIET=quiet).status]
    assert 0 < len(killed) < 30
    assert [call for call in killed if not shop.bare(program, g, CALL=call).status] == []


def test_program_that_may_load_a_library_after_flopspy_has_left_it(shop, g):
    rules = "RULE(KILL, execve, 0) RULE(KILL, membarrier, 0)"
    result = shop.run("sh", "-c", f"{g}; {confined(shop, 'confine();' + LOADS, rules, link=[])}")
    assert (result.status, result.flops, result.warnings) == (0, G, ["sandboxed"])


@pytest.mark.parametrize("call", ["prctl(", "syscall(SYS_prctl, "])
def test_strict_mode(shop, call):
    body = f'G(); {call}PR_SET_SECCOMP, 1L); BIG(); write(1, "done", 4); syscall(SYS_exit, 0);'
    result = shop.same(confined(shop, body, ""), FLOP_BUDGET="1T")
    assert (result.flops, result.warnings) == (G, ["sandboxed"])


@pytest.mark.parametrize("quiet", [0, 1])
def test_confined_tool_that_computes_nothing_is_not_warned_of(shop, g, quiet):
    body = 'confine(); close(2); write(1, "done", 4);'
    tool = confined(shop, body, LEAST + "RULE(ALLOW, close, 0)", "KILL", link=[])
    result = shop.same("sh", "-c", f"{tool} && {g}", FLOPSPY_QUIET=quiet)
    assert (result.flops, result.warnings) == (G, [])


@pytest.mark.parametrize(
    ("rules", "has_line"),
    [("RULE(KILL, ptrace, 0) RULE(KILL, socket, 0)", True), ("RULE(KILL, execve, 0)", False), ("RULE(SCMP_ACT_ERRNO(EPERM), clone, 0) RULE(SCMP_ACT_ERRNO(EPERM), madvise, 0)", False)],
)  # fmt: skip
def test_filter_that_leaves_room_to_count(shop, rules, has_line):
    result = shop.same(confined(shop, COMPUTES, rules), FLOP_BUDGET="1T")
    assert (result.flops, result.warnings) == (41 * G + BIG, [])
    assert (result.sites[0]["function"], bool(result.sites[0]["line"])) == ("main", has_line)


STARTS = "confine(); execvp(argv[1], argv + 1);"


def test_child_under_a_deadly_filter_is_started_without_the_preload(shop, g):
    jailer = confined(shop, STARTS, "WRITING(KILL)", link=[])
    result = shop.run("sh", "-c", f"{jailer} {g}; echo $?")
    assert (result.stdout, result.warnings[0]) == ("G\n0\n", "sandboxed")


def test_child_that_cannot_open_the_ledger(shop, g):
    jailer = confined(shop, STARTS, "WRITING(SCMP_ACT_ERRNO(ENOSYS))", link=[])
    idle = shop.run("--budget=1T", "--report=none", "sh", "-c", f"{g}; {jailer} sh -c 'echo a | tr a b'")  # fmt: skip
    assert (idle.status, idle.stdout, idle.stderr, idle.warnings) == (0, "G\nb\n", "", [])
    linked = shop.run("--budget=1T", jailer, g)
    assert (linked.status, linked.stdout, linked.warnings[0]) == (2, "", "unseen_program")
    body = LOADS + 'puts("ended");'
    late = shop.run("--budget=1T", jailer, shop.main(body, link=[], name="late"))
    assert (late.status, late.stdout, late.warnings[0]) == (0, "ended\n", "unseen_program")
    assert "no budget is enforced" in late.stderr


def test_man_formats_its_page(shop, g):
    shop.write("page.1", ".TH PAGE 1\n.SH NAME\npage \\- says little\n")
    script = f"{g}; man -l page.1"
    result = shop.run("--budget=1T", "--report=none", "sh", "-c", script)
    assert "says little" in result.stdout
    assert (result.stdout, result.stderr) == (shop.bare("sh", "-c", script).stdout, "")
    assert (result.status, result.warnings) == (0, [])


LOCKS = """
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    G();
    char status[4000] = "";
    read(open("/proc/self/status", O_RDONLY), status, sizeof status - 1);
    printf("%d %d", atoi(strstr(status, "VmRSS:") + 6), atoi(strstr(status, "VmLck:") + 6));
"""


@pytest.mark.heavy
def test_locked_memory_does_not_fill_the_ledger(shop):
    program = shop.main(LOCKS)
    bare, result = shop.bare(program), shop.spy(program)
    more_kib = [int(a) - int(b) for a, b in zip(result.stdout.split(), bare.stdout.split(), strict=True)]  # fmt: skip
    assert (result.flops, max(more_kib) < 12 << 10) == (G, True)


def test_program_that_may_lock_only_its_own_memory(shop):
    limit = ["prlimit", f"--memlock={8 << 20}"]
    if os.geteuid() == 0:
        limit = [*limit, "setpriv", "--bounding-set=-ipc_lock"]
    program = shop.main(LOCKS)
    bare, result = shop.bare(*limit, program), shop.spy(*limit, program)
    assert (bare.status, result.status, result.flops, result.warnings) == (0, 0, G, []), result
    assert int(result.stdout.split()[1]) >= int(bare.stdout.split()[1]) - 200
    too_large = shop.main('malloc(9 << 20); mlockall(MCL_CURRENT); printf("%d", errno);', "-O0")
    assert shop.same(*limit, too_large).stdout == "12"


def test_ledger_leaves_most_of_a_small_shared_memory_to_the_program(shop):
    body = """
        char name[20];
        REPEAT(60000) { sprintf(name, "k%d", repeat); flopspy_add_flops(name, 3); }
        printf("%d", posix_fallocate(shm_open("/own", O_RDWR | O_CREAT, 0600), 0, 12 << 20));
    """
    program = shop.main(body, "-include", ROOT / "include/flopspy.h")
    script = f"mount -t tmpfs -o size=16m none /dev/shm; LD_PRELOAD={LIBRARY} FLOPSPY_OUTPUT={shop.output} {program}"  # fmt: skip
    result = shop.bare("unshare", *AS_ROOT, "--mount", "sh", "-c", script)
    assert (result.stdout, result.flops, result.warnings) == ("0", 180_000, ["detail_lost"])


TAKE_ALL = "for (size_t size = 1 << 24; size >= 4096; size /= 2) while (mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);"  # fmt: skip


@pytest.mark.parametrize("limit", [50_000, 400_000])
def test_program_that_takes_all_its_address_space(shop, limit):
    program = shop.main(f"BIG(); {TAKE_ALL} G(); G();")
    command = ("sh", "-c", f"ulimit -v {limit}; LD_PRELOAD={LIBRARY} FLOPSPY_OUTPUT={shop.output} exec {program}")  # fmt: skip
    result = shop.bare(*command)
    assert (result.status, result.flops, result.reports, result.warnings) == (0, BIG + 2 * G, 1, [])
    stopped = shop.bare(*command, FLOP_BUDGET=BIG + G, FLOP_BUDGET_ACTION="exit")
    assert (stopped.status, stopped.flops, "budget exceeded" in stopped.stderr) == (
        3,
        BIG + G,
        True,
    )
