"""Open MPI, MPICH, Slurm and torchrun, each for real, in a network of the test's own."""

import json
import re
from pathlib import Path

import pytest

from harness import COMMAND, LIBRARY, OPENBLAS, REFERENCE, SERVERS, SYSTEM, TORCH, G, wait_until
from network import DURABLE, HEAD_ADDRESS, STORE

pytestmark = pytest.mark.heavy

OPEN_MPI = ("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,tcp")
# Rank r does G r + 1 times. They start and end far apart.
RANKED = """
    int rank = atoi(getenv("OMPI_COMM_WORLD_RANK") ?: getenv("PMI_RANK") ?: getenv("SLURM_PROCID"));
    usleep(100000 * rank);
    REPEAT((rank + 1) * (argc > 1 ? atoi(argv[1]) : 1)) { G(); puts("G"); fflush(stdout); }
"""


def by_rank(profile):
    return {each["rank"]: each["flops"] for each in profile["job"]["ranks"]}


@pytest.mark.parametrize("launcher", [OPEN_MPI, ["mpirun.mpich"]], ids=["Open MPI", "MPICH"])
@pytest.mark.parametrize("way", ["around", "inside", "preload"])
def test_ranks_of_one_host_are_one_run(shop, network, launcher, way):
    program = shop.main(RANKED)

    def launch(times, budget):
        run = (COMMAND, "run", "-o", shop.output, f"--budget={budget}", "--action=warn")
        preload = ("env", f"LD_PRELOAD={LIBRARY}", f"FLOPSPY_OUTPUT={shop.output}", f"FLOP_BUDGET={budget}", "FLOP_BUDGET_ACTION=warn")  # fmt: skip
        mpirun = (*launcher, "-np", 3)
        words = {"around": run + mpirun, "inside": mpirun + run, "preload": mpirun + preload}[way]
        return shop.bare(*network.head.enter, *words, program, times)

    result = launch(1, 6 * G)
    assert (result.status, result.reports, result.warnings) == (0, 1, []), result
    assert by_rank(result.profile) == {0: G, 1: 2 * G, 2: 3 * G}
    assert "The total and the budget cover ranks 0-2 of 3" in result.stderr
    assert "rank 2 did 150.0% of the mean FLOPs, and rank 0 did 50.0%" in result.stderr
    assert "exceeded" not in result.stderr
    assert launch(2, 11 * G).stderr.count("flopspy: budget exceeded") == 1
    assert network.head.run("ls", "/dev/shm") == ""


@pytest.mark.parametrize(
    ("script", "totals"),
    [
        ("export RANK=$PMI_RANK WORLD_SIZE=3; RUN -o p.json APP", {"p.json": 6}),
        ("RUN -o 1.json APP; RUN -o 2.json APP 2", {"1.json": 6, "2.json": 12}),
        ("[ $PMI_RANK != 0 ] || sleep 2; RUN -o %r.json APP", {"0.json": 6}),
        ("[ $PMI_RANK != 0 ] || { RUN -o p.json ./none; exit 0; }; RUN -o p.json APP", {"p.json": 5}),
    ],
    ids=["copied rank", "two programs", "late rank", "failed start"],
)  # fmt: skip
def test_ranks_in_a_script(shop, network, script, totals):
    script = script.replace("RUN", f"{COMMAND} run --budget 1M").replace("APP", str(shop.main(RANKED)))  # fmt: skip
    result = shop.bare(*network.head.enter, "mpirun.mpich", "-np", 3, "sh", "-c", script)
    found = {path.name: json.loads(path.read_text())["total_calls"] for path in shop.folder.glob("*.json")}  # fmt: skip
    assert found == totals, result


def test_a_stop_ends_the_job_with_one_profile(shop, network):
    exported = ("-x", f"LD_PRELOAD={LIBRARY}", "-x", f"FLOP_BUDGET={10 * G}", "-x", f"FLOPSPY_OUTPUT={shop.output}")  # fmt: skip
    result = shop.bare(*network.head.enter, *OPEN_MPI, "-np", 3, *exported, shop.main(RANKED), 4)
    assert (result.status != 0, result.stdout.count("G"), result.reports) == (True, 10, 1), result
    assert (result.flops, result.profile["complete"]) == (10 * G, False)


WAYS = ["around", "inside", "both", "preload"]
# Each one's launcher, library and MPI_COMM_WORLD.
MPIS = {
    "Open MPI": (OPEN_MPI, "libmpi.so.40", 'dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world")'),
    "MPICH": (("mpirun.mpich",), "libmpich.so.12", "0x44000000"),
}
# Each rank does G, and prints the CPU time that it has used. Then the last does what is asked.
MPI_PROGRAM = """
    #include <time.h>
    int main(int argc, char **argv) {
        int rank, size;
        MPI_Init(NULL, NULL);
        MPI_Comm_rank(WORLD, &rank);
        MPI_Comm_size(WORLD, &size);
        G();
        while (clock() < 0.3 * CLOCKS_PER_SEC) continue;
        dprintf(open("clocks", O_WRONLY | O_CREAT | O_APPEND, 0600), "%ld\\n", (long)clock());
        MPI_Barrier(WORLD);
        if (rank == size - 1) { LAST; }
        OTHERS;
    }
"""


def mpi_program(shop, mpi, last="", others="pause()"):
    _, library, world = MPIS[mpi]
    source = MPI_PROGRAM.replace("WORLD", world).replace("LAST", last).replace("OTHERS", others)
    return shop.compile(source, link=[*REFERENCE, SYSTEM / library])


def nest(shop, way, launcher):
    """The words before a rank's program. The outermost run writes the shop's profile."""
    run = (COMMAND, "run", "-o", shop.output)
    return {
        "around": (*run, *launcher),
        "inside": (*launcher, *run),
        "both": (*run, *launcher, COMMAND, "run", "-o", "inner.json"),
        "preload": (*launcher, "env", f"LD_PRELOAD={LIBRARY}", f"FLOPSPY_OUTPUT={shop.output}"),
    }[way]


def launch(shop, network, mpi, way, program, ranks=2):
    """Returns the profile, and the text. The launcher's number is in $LAUNCHER."""
    launcher = ("sh", "-c", 'LAUNCHER=$$ exec "$@"', "-", *MPIS[mpi][0], "-np", ranks)
    process = shop.start(*network.head.enter, *nest(shop, way, launcher), program)
    process.wait(timeout=120)
    wait_until(lambda: not network.head.processes())
    return shop.finish(process)


def assert_has_cpu_time_of_ranks(shop, profile):
    """Launchers use some too. The clock of a rank that is killed was read a moment before."""
    clocks = [int(line) / 1e6 for line in (shop.folder / "clocks").read_text().split()]
    assert profile["cpu_seconds"] > sum(clocks) - 0.13 * len(clocks)


def cases(*quick):
    """Each MPI in each way. Those that are not named are for the soak."""
    return [
        pytest.param(mpi, way, marks=[] if (mpi, way) in quick else pytest.mark.soak)
        for mpi in MPIS
        for way in WAYS
    ]


@pytest.mark.parametrize(("mpi", "way"), cases(("Open MPI", "both"), ("MPICH", "preload")))
def test_job_that_ends_well(shop, network, mpi, way):
    result = launch(shop, network, mpi, way, mpi_program(shop, mpi, others="MPI_Finalize()"))
    assert (result.status, result.profile["complete"], result.warnings) == (0, True, []), result
    assert by_rank(result.profile) == {0: G, 1: G}
    assert_has_cpu_time_of_ranks(shop, result.profile)


@pytest.mark.parametrize(("mpi", "way"), cases(("Open MPI", "preload"), ("MPICH", "preload")))
def test_mpi_abort(shop, network, mpi, way):
    program = mpi_program(shop, mpi, f"MPI_Abort({MPIS[mpi][2]}, 7)")
    result = launch(shop, network, mpi, way, program)
    assert (result.flops, result.profile["complete"], result.warnings) == (2 * G, False, []), result
    assert result.profile["exit_status"] != 0
    assert_has_cpu_time_of_ranks(shop, result.profile)


@pytest.mark.parametrize(("mpi", "way"), cases(("MPICH", "around"), ("Open MPI", "inside")))
def test_rank_that_fails(shop, network, mpi, way):
    result = launch(shop, network, mpi, way, mpi_program(shop, mpi, "exit(5)"))
    assert (result.flops, result.profile["complete"], result.warnings) == (2 * G, False, []), result
    assert result.reports == (2 if way == "both" else 1), result
    if way in ("inside", "preload"):
        assert result.profile["exit_status"] == 5


@pytest.mark.parametrize(
    ("mpi", "way", "ranks", "number"),
    [
        ("Open MPI", "around", 1, "SIGTERM"),
        ("MPICH", "around", 2, "SIGINT"),
        ("MPICH", "both", 2, "SIGTERM"),
        ("MPICH", "inside", 2, "SIGKILL"),
        pytest.param("Open MPI", "around", 2, "SIGTERM", marks=pytest.mark.soak),
        pytest.param("Open MPI", "inside", 2, "SIGTERM", marks=pytest.mark.soak),
        pytest.param("Open MPI", "preload", 2, "SIGKILL", marks=pytest.mark.soak),
        pytest.param("MPICH", "inside", 1, "SIGKILL", marks=pytest.mark.soak),
    ],
)
def test_launcher_that_is_killed(shop, network, mpi, way, ranks, number):
    program = mpi_program(shop, mpi, f'kill(atoi(getenv("LAUNCHER")), {number})')
    result = launch(shop, network, mpi, way, program, ranks)
    assert (result.flops, result.profile["complete"]) == (ranks * G, False), result
    assert_has_cpu_time_of_ranks(shop, result.profile)


@pytest.mark.parametrize("run", ["spy", "run"])
def test_daemon_of_a_program_without_mpirun_is_not_warned_of(shop, network, run):
    program = mpi_program(shop, "Open MPI", others="MPI_Finalize()")
    spied = {"spy": nest(shop, "preload", ()), "run": nest(shop, "around", ())}[run]
    result = shop.bare(*network.head.enter, *spied, program)
    assert (result.flops, result.profile["complete"], result.warnings) == (G, True, []), result


@pytest.mark.parametrize("launcher", [OPEN_MPI, ["mpirun.mpich"]], ids=["Open MPI", "MPICH"])
def test_ranks_are_compared_only_within_a_launch(shop, network, g, launcher):
    mpirun, ranked = " ".join(launcher), shop.main(RANKED)

    def script(text):
        return shop.bare(*network.head.enter, *nest(shop, "around", ("sh", "-c", text)))

    # The launches are alike but for their daemons.
    twice = script(f"{mpirun} -np 2 {ranked}; {mpirun} -np 2 {g} 9")
    assert (twice.flops, twice.profile["job"]["launches"]) == (21 * G, 2), twice
    assert "mbalance" not in twice.stderr
    assert "they are of 2 launches" in twice.stderr

    once = script(f"{mpirun} -np 3 true; {mpirun} -np 1 {g} 7; {mpirun} -np 2 sh -c '{ranked}; ({ranked} &) | cat'")  # fmt: skip
    assert (once.flops, by_rank(once.profile)) == (13 * G, {0: 2 * G, 1: 4 * G}), once
    assert "rank 1 did 133.3% of the mean" in once.stderr


# Counts dgemm's FLOPs by itself, in place of the BLAS's own entry.
WITNESS = """
    void cblas_dgemm(int order, int ta, int tb, int m, int n, int k, double alpha, double *a, int lda,
                     double *b, int ldb, double beta, double *c, int ldc) {
        static void (*next)(int, int, int, int, int, int, double, double *, int, double *, int, double, double *, int);
        next = next ?: dlsym(RTLD_NEXT, "cblas_dgemm");
        dprintf(2, "dgemm %lld\\n", 2LL * m * n * k);
        next(order, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    }
"""


def test_hpcc_has_one_total(shop, network):
    lines = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text().splitlines()
    lines[5], lines[10], lines[11] = "500 Ns", "1 Ps", "2 Qs"
    shop.write("hpccinf.txt", "\n".join(lines))
    mpirun = (*network.head.enter, *OPEN_MPI[:-1], "self,vader", "-np", 2)
    variables = {"LD_LIBRARY_PATH": OPENBLAS[0].parent, "OMP_NUM_THREADS": 1}
    witness = shop.library("witness.so", WITNESS)
    bare = shop.bare(*mpirun, "-x", f"LD_PRELOAD={witness}", "hpcc", **variables)
    expected = sum(map(int, re.findall(r"dgemm (\d+)", bare.stderr)))
    assert expected > 500**3 // 2, bare

    result = shop.bare(*mpirun, "-x", f"LD_PRELOAD={LIBRARY}", "-x", f"FLOPSPY_OUTPUT={shop.output}", "hpcc", **variables)  # fmt: skip
    assert (result.status, result.reports, result.by_routine["dgemm"]) == (0, 1, expected), result
    assert (sum(by_rank(result.profile).values()), len(by_rank(result.profile))) == (result.flops, 2)  # fmt: skip
    assert (shop.folder / "hpccoutf.txt").read_text().count("Success=1") == 2


DDP = """
import signal, sys, torch, torch.distributed as dist
asked = []
signal.signal(signal.SIGUSR1, lambda *_: asked.append(1))
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(30, 20, bias=False))
for step in range(int(sys.argv[1])):
    model(torch.ones(10, 30)).sum().backward()
    votes = torch.tensor(len(asked))
    dist.all_reduce(votes)
    if votes == 2:
        torch.save(model.state_dict(), f"checkpoint{dist.get_rank()}")
        break
dist.destroy_process_group()
"""


def test_torchrun_has_one_total_and_both_ranks_save(shop, network):
    torchrun = (TORCH, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", shop.write("ddp.py", DDP))  # fmt: skip
    run = (*network.head.enter, COMMAND, "run", "-o", shop.output)
    # A step is the product, and the one for the weight's gradient.
    result = shop.bare(*run, *torchrun, 5, GLOO_SOCKET_IFNAME="lo")
    assert (result.status, result.reports, result.warnings) == (0, 1, []), result
    assert by_rank(result.profile) == {0: 10 * G, 1: 10 * G}

    result = shop.bare(*run, f"--budget={40 * G}", "--action=signal", *torchrun, 1000, GLOO_SOCKET_IFNAME="lo")  # fmt: skip
    assert (result.status, len(list(shop.folder.glob("checkpoint?")))) == (0, 2), result
    assert 40 * G < result.flops <= 52 * G


@pytest.mark.soak
@pytest.mark.parametrize("way", ["around", "inside"])
def test_torchrun_kills_the_rest_when_one_rank_fails(shop, network, way):
    torchrun = (TORCH, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", "--no-python")  # fmt: skip
    program = shop.main("""
        G();
        if (atoi(getenv("RANK"))) { creat("ready", 0600); pause(); }
        while (access("ready", F_OK)) usleep(1000);
        return 1;
    """)
    result = shop.bare(*network.head.enter, *nest(shop, way, torchrun), program)
    assert (by_rank(result.profile), result.profile["complete"]) == ({0: G, 1: G}, False), result


SLURM_CONF = f"""
    ClusterName=test
    SlurmctldHost=head({HEAD_ADDRESS})
    AuthType=auth/none
    CredType=cred/none
    ProctrackType=proctrack/linuxproc
    SlurmdParameters=config_overrides
    MailProg=/bin/true
    StateSaveLocation=HERE
    SlurmctldPidFile=HERE/control.pid
    SlurmdSpoolDir=/dev/shm/spool
    SlurmdPidFile=/dev/shm/node.pid
    NodeName=node1 NodeAddr=10.0.0.2 CPUs=2
    NodeName=node2 NodeAddr=10.0.0.3 CPUs=2
    PartitionName=all Nodes=ALL Default=YES
"""


@pytest.fixture
def slurm(shop, network):
    conf = shop.write("slurm.conf", SLURM_CONF.replace("HERE", str(shop.folder)))
    quiet = {"stdout": None, "stderr": None}
    shop.start(
        *network.head.enter, SERVERS / "sbin/slurmctld-wlm", "-D", popen=quiet, SLURM_CONF=conf
    )
    for host in (network.add_host(), network.add_host()):
        daemon = (SERVERS / "sbin/slurmd-wlm", "-D", "-d", SERVERS / "sbin/slurmstepd-wlm")
        shop.start(*host.enter, *daemon, popen=quiet, SLURM_CONF=conf)

    def client(name, *arguments):
        return shop.bare(*network.head.enter, SERVERS / "bin" / name, *arguments, SLURM_CONF=conf)

    wait_until(lambda: client("sinfo", "-ho", "%D %t").stdout == "2 idle\n")
    return lambda *arguments: client("srun", "-N2", "-n3", *arguments)


def test_slurm_job_on_two_hosts(shop, network, slurm):
    program = shop.main(RANKED)
    result = slurm(COMMAND, "run", "--budget=1M", "-o", "p.json", program)
    assert (result.status, result.reports) == (0, 2), result
    assert result.stderr.count("covers only the ranks on this host, of the job's 3") == 2
    assert "cover ranks 0-1 of 3, in job 1" in result.stderr
    assert "cover rank 2 of 3, in job 1" in result.stderr
    merged = json.loads(shop.bare(COMMAND, "report", *shop.folder.glob("p.*json"), "--format=json").stdout)  # fmt: skip
    assert (by_rank(merged), merged["warnings"]) == ({0: G, 1: 2 * G, 2: 3 * G}, [])
    assert [each["host"] for each in merged["job"]["ranks"]] == ["node1", "node1", "node2"]

    network.start_server(*DURABLE)
    exported = f"--export=ALL,LD_PRELOAD={LIBRARY},FLOPSPY_STORE={STORE},FLOP_BUDGET={100 * G},FLOP_BUDGET_ACTION=exit,FLOPSPY_OUTPUT=%j-%r.json"
    assert slurm(exported, program, 10).stdout.count("G") == 60
    result = slurm(exported, program, 30)
    assert (result.status, result.stdout.count("G")) == (3, 40), result
    names = sorted(path.name for path in shop.folder.glob("?-?.json"))
    assert names == ["2-0.json", "2-2.json", "3-0.json", "3-2.json"]


@pytest.mark.soak
@pytest.mark.usefixtures("slurm")
@pytest.mark.parametrize("way", ["around", "inside", "both"])
@pytest.mark.parametrize("is_cancelled", [False, True])
def test_slurm_step_on_the_runs_own_host(shop, network, way, is_cancelled):
    """The tasks are children of Slurm's daemon, and not of srun."""
    cancel = (
        f'if (atoi(getenv("SLURM_PROCID"))) system("{SERVERS}/bin/scancel $SLURM_JOB_ID"); pause();'
    )
    program = shop.main(f"""
        long clock(void);
        G();
        while (clock() < 400000) continue;
        dprintf(open("clocks", O_WRONLY | O_CREAT | O_APPEND, 0600), "%ld\\n", clock());
        while (system("[ $(wc -l <clocks) = 2 ]")) usleep(10000);
        {cancel if is_cancelled else ""}
    """)
    srun = (SERVERS / "bin/srun", "--nodelist=node1", "-N1", "-n2")
    words = (*network.hosts[1].enter, *nest(shop, way, srun), program)
    result = shop.bare(*words, SLURM_CONF=shop.folder / "slurm.conf")
    assert (by_rank(result.profile), result.warnings) == ({0: G, 1: G}, []), result
    assert result.profile["complete"] != is_cancelled
    assert_has_cpu_time_of_ranks(shop, result.profile)
