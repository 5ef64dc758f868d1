"""rediss://, against real servers with good and bad certificates."""

import sys

import pytest

from harness import COMMAND, DEPS, LIBRARY, ROOT, G
from network import REDIS, VALKEY
from servers import Authority, Server, flopspy_on, left_of

pytestmark = pytest.mark.heavy
each_server = pytest.mark.parametrize("program", [REDIS, VALKEY], ids=["redis", "valkey"])


def refusal(network, g, store, **variables):
    """What a run says, having checked that its program did not start."""
    result = flopspy_on(network, "run", "--store", store, "--budget=1M", g, **variables)
    assert (result.status, result.stdout, result.stderr.count("\n")) == (2, "", 1), result
    return result.stderr


def check_authorities(shop, network, g, program, command):
    authority = Authority(shop)
    server = Server(network, program, tls=authority.issue())
    authority.openssl("rehash", ".")

    def run(host="localhost", **variables):
        options = ("--store", server.address(host), f"--budget={9 * G}")
        return flopspy_on(network, "run", *options, g, command=command, **variables)

    assert "is not trusted" in run().stderr
    for host in ("localhost", "127.0.0.1", "[::1]"):
        assert run(host, SSL_CERT_FILE=authority.file).status == 0
    assert run(SSL_CERT_DIR=f"/none:{authority.folder}").status == 0
    network.head.run("mount", "--bind", authority.file, "/etc/ssl/certs/ca-certificates.crt")
    assert run().status == 0
    assert left_of(flopspy_on(network, "budget", "--store", server.address())) == 4 * G


@each_server
def test_the_authority_is_the_systems_or_is_named(shop, network, g, program):
    check_authorities(shop, network, g, program, COMMAND)


@each_server
def test_bare_preload_with_a_password_and_a_database(shop, network, g, program):
    authority = Authority(shop)
    Server(network, program, "--requirepass", "s3cret", tls=authority.issue())
    variables = {
        "FLOPSPY_STORE": "valkeys://default@localhost/2",
        "FLOPSPY_STORE_PASSWORD": "s3cret",
        "SSL_CERT_FILE": "ours/authority.pem",
    }
    preloaded = ("env", f"LD_PRELOAD={LIBRARY}", f"FLOP_BUDGET={3 * G}", "FLOP_BUDGET_ACTION=exit")
    result = shop.bare(*network.head.enter, *preloaded, g, 5, **variables)
    assert (result.status, result.stdout) == (3, "G\n" * 3)
    assert "rediss://localhost/2" in result.stderr
    assert left_of(flopspy_on(network, "budget", **variables)) == 0


@each_server
def test_a_bad_certificate_is_refused_before_anything_is_sent(shop, network, g, program):
    ours, other = Authority(shop), Authority(shop, "other")
    cases = [
        (other.issue(), "localhost", "is not trusted"),
        (ours.issue("DNS:elsewhere,IP:127.0.0.1"), "localhost", "does not name localhost."),
        (ours.issue("DNS:localhost,IP:127.0.0.2"), "127.0.0.1", "does not name 127.0.0.1."),
        (ours.issue("DNS:127.0.0.1"), "127.0.0.1", "does not name 127.0.0.1."),
        (ours.issue("IP:127.0.0.1"), "[::1]", "does not name ::1."),
        (ours.issue(years=(2020, 2021)), "localhost", "certificate has expired"),
        (ours.issue(years=(2119, 2120)), "localhost", "certificate is not yet valid"),
    ]
    variables = {"SSL_CERT_FILE": ours.file, "FLOPSPY_STORE_PASSWORD": "s3cret"}
    for number, (tls, host, said) in enumerate(cases):
        server = Server(network, program, port=7000 + number, tls=tls)
        assert said in refusal(network, g, server.address(host), **variables)
        seen = server("info", "commandstats")
        assert ("cmdstat_auth" in seen, "cmdstat_eval" in seen) == (False, False)


@each_server
def test_a_mistaken_setup_is_named(shop, network, g, program):
    authority = Authority(shop)
    trust = {"SSL_CERT_FILE": authority.file}
    Server(network, program, port=7000)
    secure = Server(network, program, port=7001, tls=authority.issue())
    assert "write redis://" in refusal(network, g, "rediss://localhost:7000", **trust)
    assert "write rediss://" in refusal(network, g, "redis://localhost:7001", **trust)
    for path in ("missing.pem", "g.c"):
        said = refusal(network, g, secure.address(), SSL_CERT_FILE=path)
        assert "the file in SSL_CERT_FILE" in said
    for number, version in enumerate(("TLSv1.2", "TLSv1.3")):
        tls = {**secure.tls, "tls-auth-clients": "yes", "tls-protocols": version}
        server = Server(network, program, port=7002 + number, tls=tls)
        assert "asks for a client certificate" in refusal(network, g, server.address(), **trust)
    secure.do("config", "set", "tls-auth-clients", "optional")
    result = flopspy_on(network, "budget", "set", G, "--store", secure.address(), **trust)
    assert left_of(result) == G


def test_a_reply_of_many_records_arrives_whole(shop, network):
    authority = Authority(shop)
    server = Server(network, REDIS, tls=authority.issue())
    variables = {"SSL_CERT_FILE": authority.file, "FLOPSPY_STORE": server.address()}
    flopspy_on(network, "budget", "set", "1M", **variables)
    records = [word for i in range(2000) for word in (f"holder{i}", f"4 3 1 0 host-{i}")]
    server("hset", "flopspy:budget:default", *records)
    assert flopspy_on(network, "budget", **variables).stdout.count("silent  host-") == 2000


@pytest.mark.soak
def test_the_wheel_finds_the_same_authorities(shop, network, g):
    built = shop.bare(ROOT / "scripts/wheel", shop.folder, FLOPSPY_DEPS=DEPS, timeout=1800)
    assert built.status == 0, built
    shop.bare(sys.executable, "-m", "venv", "clean")
    shop.bare("clean/bin/pip", "install", *shop.folder.glob("*.whl"))
    check_authorities(shop, network, g, REDIS, "clean/bin/flopspy")


@pytest.mark.soak
def test_a_build_without_tls_says_so(shop, network):
    shop.bare("meson", "setup", "build", ROOT, "-Dopenssl=disabled", "-Doptimization=0")
    assert shop.bare("ninja", "-C", "build", "flopspy", timeout=900).status == 0
    Server(network, REDIS)

    def set_in(store):
        return flopspy_on(network, "budget", "set", G, "--store", store, command="build/flopspy")

    result = set_in("rediss://localhost")
    assert (result.status, "built without TLS" in result.stderr) == (2, True)
    assert left_of(set_in("redis://localhost")) == G
