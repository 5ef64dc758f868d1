"""A cluster in namespaces. Nothing that is started in it can be reached from outside."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from harness import CLIENTS, DEPS, wait_until

REDIS = DEPS / "redis/usr/bin/redis-server"
VALKEY = CLIENTS / "bin/valkey-server"
DURABLE = ("--appendonly", "yes", "--appendfsync", "always")
HEAD_ADDRESS = "10.0.0.1"
STORE = f"redis://{HEAD_ADDRESS}:6379"
AS_ROOT = [] if os.geteuid() == 0 else ["--map-root-user"]


class Host:
    """Has its own name, network and /dev/shm. `enter` goes before a command."""

    def __init__(self, name, unshare):
        setup = f"hostname {name}; mount -t tmpfs shm /dev/shm; ip link set lo up; echo; read line"
        self.name = name
        self.holder = subprocess.Popen(
            [*unshare, "--net", "--uts", "--mount", "sh", "-ec", setup],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": os.environ["PATH"] + ":/usr/sbin"},
        )
        assert self.holder.stdout.readline() == b"\n"
        user = ["--user", "--preserve-credentials"] if AS_ROOT else []
        self.enter = ["nsenter", f"--target={self.holder.pid}", *user, "-n", "-u", "-m", "--wd=."]
        self._namespace = os.readlink(f"/proc/{self.holder.pid}/ns/net")

    def run(self, *command):
        return subprocess.check_output([*self.enter, *map(str, command)], encoding="utf-8")

    def processes(self):
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(process / "ns/net") == self._namespace:
                    found.append(int(process.name))
        return [pid for pid in found if pid != self.holder.pid]

    def kill(self):
        """As a power cut would: nothing gets to say goodbye."""
        while processes := self.processes():
            for number in (signal.SIGSTOP, signal.SIGKILL):
                for pid in processes:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, number)


class Network:
    def __init__(self, shop):
        self.shop = shop
        self.head = Host("head", ["unshare", *AS_ROOT])
        self.hosts = [self.head]
        names = "".join(f"10.0.0.{i + 1} node{i}\n" for i in range(1, 9))
        names = shop.write("hosts", f"127.0.0.1 localhost\n{HEAD_ADDRESS} head\n{names}")
        self.head.run("mount", "--bind", names, "/etc/hosts")
        self.server = None
        self.head.run("sh", "-ec", f"ip link add switch type bridge; ip link set switch up; ip address add {HEAD_ADDRESS}/24 dev switch")  # fmt: skip

    def add_host(self):
        host = Host(f"node{len(self.hosts)}", [*self.head.enter, "unshare"])
        self.hosts.append(host)
        self.head.run("sh", "-ec", f"ip link add {host.name} type veth peer name eth0 netns {host.holder.pid}; ip link set {host.name} master switch up")  # fmt: skip
        host.run("sh", "-ec", f"ip address add 10.0.0.{len(self.hosts)}/24 dev eth0; ip link set eth0 up")  # fmt: skip
        return host

    def set_link(self, host, state):
        self.head.run("ip", "link", "set", host.name, state)

    def start_server(self, *options, program=REDIS):
        log = self.shop.write("server.log", "")
        settings = ("--protected-mode", "no", "--save", "", "--logfile", log, "--dir", log.parent)
        self.server = self.shop.start(*self.head.enter, program, *settings, *options)
        wait_until(lambda: "Ready to accept" in log.read_text())

    def kill_server(self):
        self.server.kill()
        self.server.communicate()

    def redis(self, *command):
        return self.head.run("redis-cli", *command)

    def close(self):
        for host in self.hosts:
            host.kill()
            host.holder.communicate()
