"""Ranks that are started with a launcher's variables, so that the test sets their pace."""

import json
import os
import signal
import sys
import uuid

import pytest

from harness import COMMAND, LIBRARY, G


def slurm(size=2):
    job = uuid.uuid4().int % 10**9
    step = {"SLURM_STEP_NUM_TASKS": size, "SLURM_STEP_TASKS_PER_NODE": size, "SLURM_NODEID": 0}
    return lambda rank: {"SLURM_JOB_ID": job, "SLURM_STEP_ID": 0, "SLURM_PROCID": rank, **step}


def words(variables):
    return " ".join(f"{name}={value}" for name, value in variables.items())


def by_rank(profile):
    return {each["rank"]: each["flops"] for each in profile["job"]["ranks"]}


def start(shop, way, variables, *command):
    if way == "run":
        return shop.start(COMMAND, "run", "-o", shop.output, *command, **variables)
    return shop.start(*command, LD_PRELOAD=LIBRARY, FLOPSPY_OUTPUT=shop.output, **variables)


# Uses 0.3 s of CPU time, says so, and with an argument waits to be killed.
BURNER = """
    long clock(void);
    G();
    while (clock() < 300000) continue;
    write(1, "\\n", 1);
    if (argc > 1) pause();
"""


@pytest.mark.parametrize("way", ["run", "preload"])
def test_cpu_time_is_that_of_all_ranks_and_their_children(shop, way):
    """It is held against what the kernel tells the ranks' parent."""
    program, place = shop.main(BURNER), slurm(3)
    static = shop.main("long clock(void); while (clock() < 300000);", "-static", name="static", link=[])  # fmt: skip
    scripts = [f"{program}", f"{static}; {program}; true", f"exec {program}"]
    ranks = [start(shop, way, place(rank), "sh", "-c", scripts[rank]) for rank in range(3)]
    used = sum(sum(os.wait4(rank.pid, 0)[2][:2]) for rank in ranks)
    profile = json.loads(shop.output.read_text())
    assert 1.19 < profile["cpu_seconds"] < used + 0.01


@pytest.mark.parametrize("way", ["run", "preload"])
def test_rank_that_is_killed_while_the_other_goes_on(shop, way):
    program, place = shop.main(BURNER), slurm()
    victim = start(shop, way, place(0), program, "wait")
    victim.stdout.readline()
    other = start(shop, way, place(1), "sh", "-c", f"{program}; until [ -e go ]; do sleep 0.01; done")  # fmt: skip
    other.stdout.readline()
    os.killpg(victim.pid, signal.SIGKILL)
    victim.communicate()
    (shop.folder / "go").touch()
    result = shop.finish(other)
    assert (by_rank(result.profile), result.profile["complete"]) == ({0: G, 1: G}, False)
    if way == "run":
        assert result.profile["cpu_seconds"] > 0.45
    else:
        assert "cpu_seconds" not in result.profile


@pytest.mark.parametrize("way", ["run", "preload"])
def test_ranks_that_are_bound_have_the_cores_of_them_all(shop, g, way):
    cpus = sorted(os.sched_getaffinity(0))
    cpus, place = (cpus[0], cpus[-1]), slurm()
    both = shop.spy("taskset", "-c", "{},{}".format(*cpus), g).profile["machine"]["cores"]
    spy = {"run": (COMMAND, "run"), "preload": ("env", f"LD_PRELOAD={LIBRARY}")}[way]
    ranks = [shop.start("taskset", "-c", cpu, *spy, g, FLOPSPY_OUTPUT=shop.output, **place(rank)) for rank, cpu in enumerate(cpus)]  # fmt: skip
    for rank in ranks:
        rank.communicate()
    machine = json.loads(shop.output.read_text())["machine"]
    assert (machine["cores"], machine["ranks"]) == (both, 2)


def test_report_outlives_sigkill_for_every_ranks_group(shop):
    program, place = shop.main(BURNER), slurm()
    ranks = [start(shop, "run", place(rank), program, "wait") for rank in range(2)]
    for rank in ranks:
        rank.stdout.readline()
    for rank in ranks:
        os.killpg(rank.pid, signal.SIGKILL)
    said = "".join(rank.communicate()[1] for rank in ranks)
    profile = json.loads(shop.output.read_text())
    assert (profile["total_flops"], profile["complete"], said.count("dgemm")) == (2 * G, False, 1)


KILLS_ITS_OWN = """
    import multiprocessing, subprocess, sys, numpy
    def work(size):
        numpy.ones((size, size)) @ numpy.ones((size, size))
    if __name__ == "__main__":
        for method in ("fork", "spawn"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                pool.map(work, [100])
        helper = subprocess.Popen([sys.argv[1], "wait"], stdout=subprocess.PIPE)
        helper.stdout.readline()
        helper.kill()
"""


def test_rank_that_kills_its_own_workers_and_helper_is_complete(shop):
    place = slurm()
    rank = f"{sys.executable} {shop.write('rank.py', KILLS_ITS_OWN)} {shop.main(BURNER)}"
    result = shop.run("sh", "-c", f"{words(place(0))} {rank} & {words(place(1))} true; wait")
    assert (result.status, result.profile["complete"], result.warnings) == (0, True, []), result
    assert result.by_routine["dgemm"] == G + 2 * 2 * 100**3


@pytest.mark.parametrize(
    ("variables", "is_complete"),
    [(slurm()(0), False), ({"RANK": 0, "WORLD_SIZE": 2}, True), ({}, True)],
    ids=["by a launcher", "by the program", "no rank"],
)
def test_only_a_launchers_rank_makes_the_run_incomplete(shop, variables, is_complete):
    program = shop.main("G(); raise(SIGTERM);")
    result = shop.run("sh", "-c", f"{words(variables)} {program}; true")
    assert (result.flops, result.profile["complete"]) == (G, is_complete)


def test_work_of_the_batch_script_is_not_rank_zeros(shop, g):
    place = slurm()
    step = f"{words(place(0))} {g} 2; {words(place(1))} {g} 2"
    result = shop.run("sh", "-c", f"{g} 9; {step}; true", SLURM_PROCID=0)
    assert (result.flops, by_rank(result.profile)) == (13 * G, {0: 2 * G, 1: 2 * G})
    assert "No imbalance" in result.stderr


def test_child_that_is_kept_from_the_launchers_variables_works_for_its_rank(shop, g):
    place = slurm()
    scrubbed = f"sh -c 'env -u SLURM_PROCID {g} 2; true'"
    result = shop.run("sh", "-c", f"{words(place(0))} {g} 2; {words(place(1))} {scrubbed}; true")
    assert (by_rank(result.profile), result.profile["complete"]) == ({0: 2 * G, 1: 2 * G}, True)
    assert "No imbalance" in result.stderr


def test_ranks_are_those_of_the_inner_launcher(shop, g):
    torchrun = "TORCHELASTIC_RUN_ID=none WORLD_SIZE=4 LOCAL_WORLD_SIZE=2"
    script = f"{g} 9; {torchrun} RANK=0 {g} 2; {torchrun} RANK=1 {g} 2; true"
    result = shop.run("sh", "-c", script, **{**slurm()(0), "SLURM_STEP_TASKS_PER_NODE": "1(x2)"})
    assert (by_rank(result.profile), result.profile["job"]["launches"]) == ({0: 2 * G, 1: 2 * G}, 1)


@pytest.mark.parametrize(
    ("more", "world_size"),
    [
        ("PALS_LOCAL_SIZE=2", None),
        ("PALS_LOCAL_SIZE=2 RANK=$PALS_RANKID WORLD_SIZE=2", None),
        ("PMI_RANK=$PALS_RANKID PMI_SIZE=2 PMI_LOCAL_SIZE=2", 2),
    ],
)
def test_pals(shop, g, more, world_size):
    launch = {"PALS_APID": uuid.uuid4(), "FLOP_BUDGET": 5 * G, "FLOP_BUDGET_ACTION": "exit"}
    script = f"{more} LD_PRELOAD={LIBRARY} FLOPSPY_OUTPUT={shop.output} timeout 60 {g} 3"
    first, second = (shop.bare("sh", "-c", script, PALS_RANKID=r, **launch) for r in (1, 0))
    assert (first.stdout, second.stdout, second.status) == ("G\n" * 3, "G\n" * 2, 3)
    assert ("covers only the ranks on this host." in first.stderr) == (world_size is None)
    assert first.profile["job"]["world_size"] == world_size
    assert first.profile["job"]["id"] == str(launch["PALS_APID"])
    assert (by_rank(second.profile), second.profile["complete"]) == ({0: 2 * G, 1: 3 * G}, False)


def test_pals_hosts_merge_without_a_world_size(shop, g):
    launch = {"PALS_APID": uuid.uuid4(), "PALS_LOCAL_SIZE": 1}
    for rank in range(2):
        # A budget of its own makes each a run, as another host would.
        shop.bare(COMMAND, "run", f"--budget={rank + 1}M", "-o", "p.json", g, 1 + 2 * rank, PALS_RANKID=rank, **launch)  # fmt: skip
    text = shop.bare(COMMAND, "report", "p.json", "p.rank1.json").stdout
    assert ("ranks 0-1, in job" in text, "rank 1 did 150.0%" in text, "warning" in text) == (True, True, False)  # fmt: skip


SLEEPLESS = """
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    int main(void) {
        struct sock_filter rules[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
            BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_nanosleep, 1, 0),
            BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clock_nanosleep, 0, 1),
            BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
            BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
        };
        G();
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){5, rules}) == 0);
    }
"""


def test_quiet_rank_waits_for_nobody_and_a_late_one_is_added(shop):
    """The kernel kills this program if it sleeps."""
    program, place = shop.compile(SLEEPLESS), slurm(3)
    quiet = {"LD_PRELOAD": LIBRARY, "FLOPSPY_QUIET": 1, "FLOPSPY_OUTPUT": "p-%p.json"}
    assert shop.bare("true", **quiet, **place(2)).status == 0
    for rank in (1, 1, 1, 0, 0):
        assert shop.bare(program, **quiet, **place(rank)).status == 0
    found = [by_rank(json.loads(path.read_text())) for path in shop.folder.glob("p-*")]
    assert sorted(found, key=len) == [{1: G}, {0: G, 1: G}, {0: G, 1: G}]


def test_quiet_ranks_that_come_and_go_at_once_lose_no_work(shop, g):
    quiet = {"LD_PRELOAD": LIBRARY, "FLOPSPY_QUIET": 1, "FLOPSPY_REPORT": "none"}
    for turn in range(10):
        place = slurm(7)
        ranks = [shop.start(g, FLOPSPY_OUTPUT=f"{turn}-%r.json", **quiet, **place(r)) for r in range(6)]  # fmt: skip
        assert [shop.finish(rank).status for rank in ranks] == [0] * 6
        found = [json.loads(path.read_text()) for path in shop.folder.glob(f"{turn}-*")]
        assert [(each["total_flops"], each["complete"]) for each in found] == [(6 * G, True)]
