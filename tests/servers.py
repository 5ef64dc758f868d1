"""Servers of Redis or Valkey on the loopback of a network's head, and certificates for them."""

import re
import subprocess

from harness import COMMAND, wait_until
from network import DURABLE

SIGNING = """
    [ca]
    default_ca = own
    [own]
    database = index
    serial = serial
    new_certs_dir = .
    default_md = sha256
    policy = any
    unique_subject = no
    copy_extensions = copy
    [any]
    commonName = supplied
"""
NEW_KEY = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
LOOPBACK = "DNS:localhost,IP:127.0.0.1,IP:::1"


class Authority:
    def __init__(self, shop, name="ours"):
        self.folder = shop.write(f"{name}/signing", SIGNING).parent
        shop.write(f"{name}/index", "")
        shop.write(f"{name}/serial", "01\n")
        self.file = self.folder / "authority.pem"
        self.issued = 0
        self.openssl("req", "-x509", *NEW_KEY, "-subj", f"/CN={name}", "-keyout", "key", "-out", self.file)  # fmt: skip

    def openssl(self, *arguments):
        subprocess.run(["openssl", *arguments], cwd=self.folder, check=True, capture_output=True)

    def issue(self, names=LOOPBACK, years=(2020, 2120)):
        """A server's settings."""
        self.issued += 1
        key, certificate = (self.folder / f"{self.issued}.{each}" for each in ("key", "crt"))
        self.openssl("req", *NEW_KEY, "-subj", "/CN=server", "-addext", f"subjectAltName={names}", "-keyout", key, "-out", "request")  # fmt: skip
        dates = ("-startdate", f"{years[0]}0101000000Z", "-enddate", f"{years[1]}0101000000Z")
        self.openssl("ca", "-batch", "-config", "signing", "-cert", self.file, "-keyfile", "key", *dates, "-in", "request", "-out", certificate)  # fmt: skip
        return {"tls-cert-file": certificate, "tls-key-file": key, "tls-ca-cert-file": self.file}


class Server:
    def __init__(self, network, program, *options, port=6379, tls=None):
        self.network, self.port, self.tls = network, port, tls
        log = network.shop.write(f"{port}/log", "")
        settings = {"port": port, "save": "", "logfile": log, "dir": log.parent}
        if tls:
            settings.update({"port": 0, "tls-port": port, "tls-auth-clients": "no", **tls})
        words = [word for name, value in settings.items() for word in (f"--{name}", value)]
        command = (program, "--bind", "127.0.0.1", "-::1", *words, *DURABLE, *options)
        self.process = network.shop.start(*network.head.enter, *command)
        wait_until(lambda: "Ready to accept" in log.read_text() or self.process.poll())
        assert self.process.poll() is None, self.process.communicate()

    def __call__(self, *command):
        tls = ("--tls", "--insecure") if self.tls else ()
        return self.network.redis(*tls, "-p", self.port, *command).strip()

    def do(self, *command):
        assert self(*command) == "OK"

    def address(self, host="127.0.0.1"):
        return f"{'rediss' if self.tls else 'redis'}://{host}:{self.port}"

    def offset(self):
        return re.search(r"master_repl_offset:(\d+)", self("info", "replication"))[1]

    def kill(self):
        self.process.kill()
        self.process.communicate()


def start_cluster(network, program, slots, *options, tls=None):
    """A node for each range of slots, or for None one without."""
    settings = ["--cluster-enabled", "yes", "--repl-diskless-sync-delay", 0, *options]
    settings += ["--cluster-allow-replica-migration", "no"]
    if tls:
        settings += ["--tls-cluster", "yes", "--tls-replication", "yes"]
    nodes = [Server(network, program, *settings, port=7000 + i, tls=tls) for i in range(len(slots))]
    for number, (node, own) in enumerate(zip(nodes, slots)):
        node.id = node("cluster", "myid")
        node.do("cluster", "set-config-epoch", number + 1)
        if own:
            node.do("cluster", "addslotsrange", *own)
    for number, node in enumerate(nodes):
        for other in nodes[:number]:
            node.do("cluster", "meet", "127.0.0.1", other.port)
    for node in nodes:
        wait_until(lambda node=node: all(each.id in node("cluster", "nodes") for each in nodes))
        wait_until(lambda node=node: "cluster_state:ok" in node("cluster", "info"))
    return nodes


def flopspy_on(network, *arguments, command=COMMAND, **variables):
    return network.shop.bare(*network.head.enter, command, *arguments, **variables)


def left_of(result):
    """From what flopspy budget shows."""
    assert result.status == 0, result
    return int(re.search(r"([\d,]+) +\S+%  left", result.stdout)[1].replace(",", ""))
