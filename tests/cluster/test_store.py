"""One budget for successive jobs, and the command that keeps it."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import COMMAND, LIBRARY, G, wait_until
from network import DURABLE, REDIS, STORE, VALKEY
from servers import Server, flopspy_on

FILE = "--store=file:budgets"
SECRET = "s3cret word"


def amounts(result):
    assert result.status == 0, result
    rows = re.findall(r"^ +([\d,]+) +\S+%  (.+)$", result.stdout, re.MULTILINE)
    return {label: int(number.replace(",", "")) for number, label in rows}


@pytest.fixture(
    params=[
        "file",
        pytest.param(REDIS, id="redis", marks=pytest.mark.heavy),
        pytest.param(VALKEY, id="valkey", marks=pytest.mark.heavy),
    ]
)
def flopspy(request, shop):
    store, enter = "file:budgets", []
    if request.param != "file":
        network = request.getfixturevalue("network")
        network.start_server(*DURABLE, program=request.param)
        store, enter = STORE, network.head.enter
    return lambda *arguments: shop.bare(*enter, COMMAND, *arguments, FLOPSPY_STORE=store)


def test_successive_jobs_share_a_budget_exactly(shop, g, flopspy):
    run = ("run", "--name=study", "--action=exit", "-o", shop.output)
    first = flopspy(*run, f"--budget={10 * G}", g, 4)
    assert (first.status, first.flops, first.warnings) == (0, 4 * G, [])
    assert amounts(flopspy("budget", "--name=study"))["left"] == 6 * G
    second = flopspy(*run, g, 9)
    assert (second.status, second.stdout) == (3, "G\n" * 6)
    assert "with 120,000 spent of 120,000 allowed" in second.stderr
    assert second.profile["budget"]["elsewhere"] == 4 * G
    assert flopspy(*run, g).stdout == ""
    assert flopspy("run", "--name=other", f"--budget={G}", g).status == 0

    assert amounts(flopspy("budget", "set", 12 * G, "--name=study"))["left"] == 2 * G
    assert flopspy(*run, g, 9).stdout == "G\n" * 2
    assert amounts(flopspy("budget", "reset", "--name=study"))["left"] == 12 * G
    assert amounts(flopspy("budget", "show", "--name=other"))["spent"] == G


def test_amounts_stay_exact_above_64_bits(g, flopspy):
    assert flopspy("run", f"--budget={10**30 + 1}", g).status == 0
    assert amounts(flopspy("budget"))["left"] == 10**30 + 1 - G


def test_work_past_a_warning_is_charged(g, flopspy):
    result = flopspy("run", f"--budget={2 * G}", "--action=warn", g, 5)
    assert (result.stdout, amounts(flopspy("budget"))["spent"]) == ("G\n" * 5, 5 * G)


def test_child_that_outlives_the_run_is_charged_too(shop):
    program = shop.main('G(); if (fork()) return 0; while (access("go", F_OK)) usleep(9000); REPEAT(99) { G(); puts("G"); }')  # fmt: skip
    run = shop.start(COMMAND, "run", FILE, f"--budget={50 * G}", "--action=exit", program)
    run.wait()
    assert amounts(shop.bare(COMMAND, "budget", FILE))["left"] == 49 * G
    shop.write("go", "")
    assert shop.finish(run).stdout == "G\n" * 49
    wait_until(lambda: amounts(shop.bare(COMMAND, "budget", FILE))["spent"] == 50 * G)


@pytest.mark.parametrize("calls", [1000, 10**26])
def test_runs_at_once_share_it_exactly(g, flopspy, calls):
    run = ("run", f"--budget={calls * G}", "--action=exit", g, 900)
    with ThreadPoolExecutor(12) as pool:
        made = sum(each.stdout.count("G") for each in pool.map(lambda _: flopspy(*run), range(12)))
    assert made == min(calls, 12 * 900)
    wait_until(lambda: amounts(flopspy("budget"))["left"] == (calls - made) * G)


def test_bare_preload_opens_no_socket_and_descendants_pay_once(shop, g):
    program = shop.main(f'G(); return system("{g} 2") || wait(NULL) != -1;')
    result = shop.spy(program, FLOPSPY_STORE="file:budgets", FLOP_BUDGET="1M")
    assert (result.status, result.flops) == (0, 3 * G)
    assert amounts(shop.bare(COMMAND, "budget", FILE))["spent"] == 3 * G
    imports = shop.bare("nm", "--dynamic", "--undefined-only", LIBRARY).stdout
    assert not re.search(r" (socket|connect|getaddrinfo)@", imports)


def test_inner_run_pays_its_own_store_once(shop, g):
    script = f"""{COMMAND} run -o /dev/null {COMMAND} run --store file:./budgets {g}
                 mkdir other; cd other; {g}; {COMMAND} run {FILE} --budget 1M {g}"""
    assert shop.run(FILE, "--budget=1M", "sh", "-c", script).flops == 3 * G
    assert amounts(shop.bare(COMMAND, "budget", FILE))["spent"] == 3 * G
    assert amounts(shop.bare(COMMAND, "budget", "--store=file:other/budgets"))["spent"] == G


def test_budget_that_is_created_anew_during_a_job_is_refused(shop, g):
    run = (COMMAND, "run", FILE, "--budget=1G")
    first = shop.start(*run, "sh", "-c", f"{g}; read line", popen={"stdin": subprocess.PIPE})
    assert first.stdout.readline() == "G\n"
    (shop.folder / "budgets").unlink()
    shop.bare(*run, g)
    wait_until(lambda: "it was lost" in shop.bare(*run, g).stderr)
    assert "was not in file:budgets, so it begins now" in shop.finish(first).stderr


def test_program_that_would_adopt_the_companion_is_not_started(shop, g):
    reaper = shop.main("prctl(36, 1); execv(argv[1], argv + 1);")
    result = shop.bare(reaper, "/usr/bin/env", f"LD_PRELOAD={LIBRARY}", "FLOPSPY_METRICS=m", g)
    assert (result.status, result.stdout, "flopspy run --" in result.stderr) == (2, "", True)


def test_password_on_the_command_line_is_hidden(shop, g):
    result = shop.run("env", f"FLOPSPY_STORE_PASSWORD={SECRET}", "A=redis://me:s3cret@head", g)
    assert "s3cret" not in result.stderr + json.dumps(result.profile)
    assert result.profile["command"].endswith(f"@head {g}")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["run", FILE, "--name=new", "true"], "flopspy budget set AMOUNT"),
        (["run", FILE, "--budget=2M", "true"], "it is 1,000,000 FLOPs, not 2,000,000"),
        (["run", "--store=file:g.c", "--budget=1", "true"], "not a file of budgets"),
        (["run", "--store=file:/none/x", "--budget=1", "true"], "No such file"),
        (["run", "--store=head:6379", "true"], "redis://HOST:PORT"),
        (["run", "--store=redis://head:99999", "true"], "redis://HOST:PORT"),
        (["run", "--store=rediss://me:s3cret@head", "true"], "FLOPSPY_STORE_PASSWORD"),
        (["run", f"--store=redis://{'u' * 64}@head", "true"], "too long a user"),
        (["run", "--store=redis://:s3cret@head", "true"], "FLOPSPY_STORE_PASSWORD"),
        (["run", "--name=study", "true"], "Add --store"),
        (["run", FILE, "--store-wait=0", "true"], "like 60"),
        (["budget"], "there is no store"),
        (["budget", FILE, "set"], "set AMOUNT"),
        (["budget", FILE, "reset", "1G", "--name=typo"], "no such budget"),
        (["budget", "--stroe=redis://:s3cret@head"], "no option"),
        (["budget", FILE, "set", "lots"], "lots"),
        (["budget", FILE, "--name=new"], "no such budget"),
    ],
)
def test_bad_usage_changes_nothing(shop, g, arguments, said):
    shop.bare(COMMAND, "budget", FILE, "set", "1M")
    before = [(shop.folder / name).read_text() for name in ("budgets", "g.c")]
    result = shop.bare(COMMAND, *arguments)
    assert (result.status, result.stderr.count("\n"), said in result.stderr) == (2, 1, True), result
    assert "s3cret" not in result.stderr
    assert [(shop.folder / name).read_text() for name in ("budgets", "g.c")] == before


@pytest.mark.heavy
def test_passwords_are_used_and_never_shown(shop, g, network):
    network.start_server(*DURABLE, "--requirepass", SECRET)

    def run(**variables):
        options = ("--store", STORE, "--budget=1M", "-o", shop.output, "--metrics=m.prom")
        result = shop.bare(*network.head.enter, COMMAND, "run", *options, g, **variables)
        assert "s3cret" not in result.stdout + result.stderr + json.dumps(result.profile)
        return result

    assert run(FLOPSPY_STORE_PASSWORD=SECRET).flops == G
    assert run(FLOPSPY_STORE_PASSWORD_FILE=shop.write("password", SECRET + "\r\n")).flops == G
    assert "s3cret" not in (shop.folder / "m.prom").read_text()
    assert "it needs a password" in run().stderr
    assert "it refuses the password" in run(FLOPSPY_STORE_PASSWORD="s3cret too").stderr


@pytest.mark.heavy
def test_server_that_is_full_is_not_said_to_refuse_the_login(g, network):
    server = Server(network, REDIS)
    server.do("acl", "setuser", "open", "on", "nopass", "~*", "+@all")
    holder = network.shop.start(*network.head.enter, "redis-cli", popen={"stdin": subprocess.PIPE})
    print("config set maxclients 1", file=holder.stdin, flush=True)
    assert holder.stdout.readline() == "OK\n"
    result = flopspy_on(network, "run", "--store", server.address("open@localhost"), "--budget=1M", g)  # fmt: skip
    holder.communicate()
    assert (result.status, "max number of clients" in result.stderr) == (2, True), result


@pytest.mark.heavy
@pytest.mark.parametrize("program", [REDIS, VALKEY], ids=["redis", "valkey"])
def test_the_user_in_the_address_is_the_one_who_logs_in(g, network, program):
    server = Server(network, program)
    server.do("acl", "setuser", "open", "on", "nopass", "~flopspy:*", "+@all", "-cluster")
    server.do("acl", "setuser", "locked", "on", f">{SECRET}", "~*", "+@all")
    server.do("acl", "setuser", "default", "resetkeys")

    def run(user, **variables):
        store = server.address(f"{user}@localhost")
        return flopspy_on(network, "run", "--store", store, "--budget=1M", g, **variables)

    assert run("open").stdout == run("locked", FLOPSPY_STORE_PASSWORD=SECRET).stdout == "G\n"
    assert "NOPERM" in run("default").stderr
    for user in ("locked", "s3cret"):
        said = run(user).stderr
        assert ("no such user, or it needs a password" in said, user in said) == (True, False)


@pytest.mark.heavy
def test_a_budget_that_release_0_2_saved_is_found(g, network):
    server = Server(network, REDIS)
    server("hset", "flopspy:budget:study", "head", f"1 77 {5 * G} {3 * G} 0 0 0 ")
    options = ("--store", server.address(), "--name=study", "--action=exit")
    assert flopspy_on(network, "run", *options, g, 9).stdout == "G\n" * 2


@pytest.mark.heavy
def test_absent_server_is_an_error_and_a_forgetful_one_is_warned_of(shop, g, network):
    run = (*network.head.enter, COMMAND, "run", "--store", STORE, "--budget=1M", g)
    result = shop.bare(*run)
    assert (result.status, result.stdout, "Connection refused" in result.stderr) == (2, "", True)
    network.start_server("--appendonly", "yes")
    result = shop.bare(*run)
    assert (result.status, "is not set to persist every write" in result.stderr) == (0, True)
    network.redis("config", "set", "appendfsync", "always")
    assert "persist" not in shop.bare(*run).stderr
