"""Hosts in network namespaces share a budget on a real server, whatever fails."""

import os
import re
import signal
import sys
import time

import pytest

from harness import COMMAND, G, wait_until
from network import DURABLE, HEAD_ADDRESS, STORE

pytestmark = pytest.mark.heavy

CALLS = 6000
# It keeps its own count, a byte for each call. It is slow until the file "hurry" appears.
WORKER = """
    int log = open(argv[1], O_WRONLY | O_CREAT | O_APPEND, 0666);
    for (;;) { G(); write(log, "G", 1); if (access("hurry", F_OK)) usleep(20000); }
"""


class Job:
    def __init__(self, shop, network):
        self.shop, self.network = shop, network
        self.hosts = [network.add_host() for _ in range(3)]
        self.program = shop.main(WORKER)

    def start(self, wait=2, store=STORE):
        options = (f"--store={store}", f"--budget={CALLS * G + G // 2}", f"--store-wait={wait}")
        run = (COMMAND, "run", *options, "--action=exit", "-o", "%h.json", self.program)
        self.runs = [self.shop.start(*host.enter, *run, host.name) for host in self.hosts]
        wait_until(lambda: all(self.calls(host) > 10 for host in self.hosts))

    def calls(self, *hosts):
        logs = [self.shop.folder / host.name for host in hosts or self.hosts]
        return sum(log.stat().st_size for log in logs if log.exists())

    def finish(self):
        self.shop.write("hurry", "")
        results = [self.shop.finish(run) for run in self.runs]
        assert self.calls() <= CALLS
        return results

    def budget(self, *arguments):
        return self.shop.bare(*self.network.head.enter, COMMAND, "budget", "--store", STORE, *arguments)  # fmt: skip


@pytest.fixture
def job(shop, network):
    network.start_server(*DURABLE)
    return Job(shop, network)


def test_without_faults_every_call_that_fits_is_made(shop, job):
    job.start()
    assert job.budget().stdout.count("running  node") == 3
    assert "--force" in job.budget("reset").stderr
    assert [result.status for result in job.finish()] == [3, 3, 3]
    assert job.calls() == CALLS
    merged = shop.bare(COMMAND, "report", *shop.folder.glob("node*.json")).stdout
    assert f"({CALLS * G:,}) in" in merged
    assert "% of the budget of 72.0 MFLOP" in merged
    wait_until(lambda: not any(host.processes() for host in job.hosts))
    assert [host.run("ls", "/dev/shm") for host in job.hosts] == ["", "", ""]
    assert re.search(rf"{CALLS * G:,} .* spent\n", job.budget().stdout)


def test_server_is_restarted_again_and_again(network, job):
    job.start(wait=30)
    for turn in range(3):
        network.kill_server()
        if turn == 1:
            job.shop.write("hurry", "")
        time.sleep(0.7)
        network.start_server(*DURABLE)
        time.sleep(0.2)
    assert all("budget exceeded" in result.stderr for result in job.finish())
    assert job.calls() == CALLS


def test_cut_off_host_uses_up_its_lease_waits_and_stops(network, job):
    job.start()
    network.set_link(job.hosts[0], "down")
    before, cut_at = job.calls(job.hosts[0]), time.monotonic()
    cut, *others = job.finish()
    assert (cut.status, job.calls(job.hosts[0]) > before + 10) == (3, True)
    assert time.monotonic() - cut_at > 2
    assert re.search(r"budget unavailable: dgemm .* could not be reached for 2", cut.stderr), cut
    assert all("budget exceeded" in result.stderr for result in others)


def test_link_that_comes_back_in_time_loses_nothing(network, job):
    job.start(wait=40)
    network.set_link(job.hosts[0], "down")
    job.shop.write("hurry", "")
    time.sleep(3)
    network.set_link(job.hosts[0], "up")
    assert all("budget exceeded" in result.stderr for result in job.finish())
    assert job.calls() == CALLS


def test_dead_hosts_lease_stays_charged_and_is_shown(job):
    job.start()
    job.hosts[0].kill()
    _, *others = job.finish()
    assert all("unspent leases of hosts that fell silent" in result.stderr for result in others)
    shown = job.budget().stdout
    spent, unspent = re.search(r"([\d,]+) +([\d,]+) +silent +node1", shown).groups()
    lease = sum(int(each.replace(",", "")) for each in (spent, unspent))
    assert lease >= job.calls(job.hosts[0]) * G
    assert CALLS * G - 2 * G < lease + job.calls(*job.hosts[1:]) * G <= CALLS * G + G // 2


@pytest.mark.parametrize("fault", ["flush", "forgetful restart", "old backup", "reset"])
def test_vanished_budget_is_never_a_fresh_one(shop, network, job, fault):
    job.start(wait=4)
    if fault == "flush":
        network.redis("flushall")
    elif fault == "reset":
        job.budget("reset", "--force")
    else:
        if fault == "old backup":
            network.redis("save")
            time.sleep(3)
        network.kill_server()
        network.start_server()
    assert all(re.search("budget unavailable.* is gone", each.stderr) for each in job.finish())
    late = shop.bare(*network.head.enter, COMMAND, "run", "--store", STORE, f"--budget={CALLS * G + G // 2}", "true")  # fmt: skip
    assert (late.status, "it was lost" in late.stderr) == ((0, False) if fault == "reset" else (2, True))  # fmt: skip


def test_killed_companion_stops_the_run(job):
    job.start()
    host = job.hosts[0]
    (companion,) = [pid for pid in host.processes() if host.run("cat", f"/proc/{pid}/comm") == "run-companion\n"]  # fmt: skip
    os.kill(companion, signal.SIGKILL)
    assert "leases from the store is gone" in job.finish()[0].stderr


# Passes requests on, but hangs up in place of every third answer to a write.
LOSSY = """
import itertools, socket, socketserver
writes = itertools.count(1)
class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", 6379)) as server:
            while request := self.request.recv(65536):
                server.sendall(request)
                answer = server.recv(65536)
                if b"HSET" in request and answer == b":1\\r\\n" and next(writes) % 3 == 0:
                    return print("lost", flush=True)
                self.request.sendall(answer)
with socketserver.ThreadingTCPServer(("", 7000), Relay) as relay:
    print("ready", flush=True)
    relay.serve_forever()
"""


def test_request_whose_answer_is_lost_is_not_charged_twice(shop, network, job):
    relay = shop.start(*network.head.enter, sys.executable, "-c", LOSSY)
    assert relay.stdout.readline() == "ready\n"
    job.start(wait=20, store=f"redis://{HEAD_ADDRESS}:7000")
    job.finish()
    wait_until(lambda: not any(host.processes() for host in job.hosts))
    relay.kill()
    assert relay.communicate()[0].count("lost") > 3
    assert job.calls() == CALLS
    assert re.search(rf"{CALLS * G:,} .* spent\n", job.budget().stdout)
