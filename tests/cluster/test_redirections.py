"""A budget in a real Redis Cluster, while its slot moves and its nodes fail."""

import subprocess

import pytest

from harness import COMMAND, G, wait_until
from network import REDIS, VALKEY
from servers import Authority, flopspy_on, left_of, start_cluster

pytestmark = pytest.mark.heavy

CALLS = 4096
# The braces put two budgets in one slot.
NAME, NEIGHBOUR = "{a}job", "{a}other"
KEYS = [f"flopspy:budget:{name}" for name in (NAME, NEIGHBOUR)]
STEPS = """
    for (int count; scanf("%d", &count) == 1; fflush(stdout)) { REPEAT(count) G(); puts("done"); }
"""


class Job:
    def __init__(self, network, **variables):
        options = (
            f"--budget={CALLS * G}",
            "--name",
            NAME,
            "--action=exit",
            "-o",
            network.shop.output,
        )
        command = (*network.head.enter, COMMAND, "run", *options, network.shop.main(STEPS))
        self.shop, self.left = network.shop, CALLS
        self.run = self.shop.start(*command, popen={"stdin": subprocess.PIPE}, **variables)

    def step(self):
        """Spends half of what is left. No lease is so large, so it takes the store."""
        self.left //= 2
        print(self.left, file=self.run.stdin, flush=True)
        assert self.run.stdout.readline() == "done\n", self.shop.finish(self.run)

    def finish(self):
        print(CALLS, file=self.run.stdin, flush=True)
        return self.shop.finish(self.run)


def replicate(replica, primary, witness):
    replica.do("cluster", "replicate", primary.id)
    wait_until(lambda: "master_link_status:up" in replica("info", "replication"))
    # A primary ignores a failover that is asked for before it has heard of its replica.
    for node in witness, primary:
        wait_until(lambda node=node: f"slave {primary.id}" in node("cluster", "nodes"))


def kill_without_loss(primary, replica):
    primary.do("client", "pause", 600_000, "write")
    wait_until(lambda: primary.offset() == replica.offset())
    primary.kill()


@pytest.mark.parametrize(
    ("program", "has_tls"),
    [
        pytest.param(REDIS, False, id="redis"),
        pytest.param(VALKEY, True, id="valkey-tls"),
        pytest.param(REDIS, True, id="redis-tls", marks=pytest.mark.soak),
        pytest.param(VALKEY, False, id="valkey", marks=pytest.mark.soak),
    ],
)
def test_a_job_stays_exact_through_a_migration_and_a_failover(shop, network, program, has_tls):
    authority = Authority(shop)
    tls = authority.issue() if has_tls else None
    slots = [(0, 0), (1, 16383), None]
    first, second, replica = start_cluster(network, program, slots, tls=tls)
    replicate(replica, first, second)
    variables = {"FLOPSPY_STORE": first.address(), "SSL_CERT_FILE": authority.file}

    def budget(*arguments, **others):
        return left_of(flopspy_on(network, "budget", *arguments, **{**variables, **others}))

    assert budget("set", G, "--name", NEIGHBOUR) == G
    job = Job(network, **variables)
    job.step()
    assert second("exists", *KEYS) == "2"

    slot = first("cluster", "keyslot", KEYS[0])
    first.do("cluster", "setslot", slot, "importing", second.id)
    second.do("cluster", "setslot", slot, "migrating", first.id)
    job.step()
    assert budget("reset", 2 * G, "--name", NEIGHBOUR) == 2 * G
    second.do("migrate", "127.0.0.1", first.port, "", 0, 60_000, "keys", *KEYS)
    job.step()
    assert "cmdstat_asking" in first("info", "commandstats")
    assert budget("reset", 3 * G, "--name", NEIGHBOUR) == 3 * G
    for node in (first, second):
        node.do("cluster", "setslot", slot, "node", first.id)
    job.step()

    # It is both the node in the store's address and the one with the budget.
    wait_until(lambda: f"0 {slot}" in replica("cluster", "nodes"))
    kill_without_loss(first, replica)
    replica.do("cluster", "failover", "takeover")
    job.step()
    result = job.finish()
    assert (result.status, result.flops, result.warnings) == (3, CALLS * G, []), result
    assert budget("--name", NAME, FLOPSPY_STORE=second.address()) == 0


@pytest.mark.soak
@pytest.mark.parametrize("program", [REDIS, VALKEY], ids=["redis", "valkey"])
@pytest.mark.parametrize("way", ["planned", "election"])
def test_a_job_waits_for_the_cluster_to_fail_over(network, program, way):
    slots = [(2, 16383), (0, 0), (1, 1), None]
    primary, other, _, replica = start_cluster(
        network, program, slots, "--cluster-node-timeout", 3000
    )
    replicate(replica, primary, other)
    job = Job(network, FLOPSPY_STORE=primary.address())
    job.step()
    if way == "planned":
        replica.do("cluster", "failover")
        wait_until(lambda: "role:slave" in primary("info", "replication"))
    else:
        kill_without_loss(primary, replica)
    job.step()
    result = job.finish()
    assert (result.status, result.flops, result.warnings) == (3, CALLS * G, []), result


@pytest.mark.parametrize(
    "program",
    [pytest.param(REDIS, id="redis"), pytest.param(VALKEY, id="valkey", marks=pytest.mark.soak)],
)
def test_the_node_that_is_pointed_at_must_prove_its_name_too(shop, network, program):
    authority = Authority(shop)
    tls = authority.issue("DNS:localhost")
    empty, full = start_cluster(network, program, [None, (0, 16383)], tls=tls)

    def budget(database=""):
        store = empty.address("localhost") + database
        return flopspy_on(
            network, "budget", "set", G, "--store", store, SSL_CERT_FILE=authority.file
        )

    assert "node 127.0.0.1:7001, its certificate does not name 127.0.0.1" in budget().stderr
    assert full("dbsize") == "0"
    empty.do("config", "set", "cluster-preferred-endpoint-type", "hostname")
    assert "Set cluster-announce-hostname" in budget().stderr
    full.do("config", "set", "cluster-announce-hostname", "localhost")
    wait_until(lambda: "localhost" in empty("cluster", "nodes"))
    assert left_of(budget()) == G
    empty.do("config", "set", "cluster-preferred-endpoint-type", "unknown-endpoint")
    assert left_of(budget()) == G

    if program == REDIS:
        assert "Leave the number out" in budget("/3").stderr
    full.do("cluster", "delslots", 0)
    wait_until(lambda: "its cluster is down" in budget().stderr)
