"""The textfile, through a real node exporter and promtool."""

import re
import subprocess
import sys

import pytest

from harness import COMMAND, SERVERS, G, wait_until

FETCH = "import urllib.request as r; print(r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:9100/metrics').read().decode(), end='')"


def values(text):
    found = re.findall(r"^flopspy_(\w+)\{.*\} (\S+)$", text, re.MULTILINE)
    return {name: float(value) for name, value in found}


@pytest.mark.heavy
def test_node_exporter_serves_a_running_job(shop, network):
    enter = network.head.enter
    program = shop.main('REPEAT(5) G(); while (access("end", F_OK)) usleep(10000); G();', name='a"b\\c')  # fmt: skip
    options = ("--collector.disable-defaults", "--collector.textfile", "--web.disable-exporter-metrics")  # fmt: skip
    shop.start(*enter, SERVERS / "bin/prometheus-node-exporter", *options, f"--collector.textfile.directory={shop.folder}")  # fmt: skip
    run = shop.start(COMMAND, "run", "--budget=1M", "--metrics=job-%p.prom", program)

    def served_once(name, value):
        def scrape():
            text = shop.bare(*enter, sys.executable, "-c", FETCH).stdout
            return values(text).get(name) == value and text

        text = wait_until(scrape)
        assert "node_textfile_scrape_error 0" in text
        subprocess.run([SERVERS / "bin/promtool", "check", "metrics"], input=text.encode(), check=True)  # fmt: skip
        return values(text)

    live = served_once("calls_total", 5)
    assert live.pop("flops_per_second") > 0
    assert live == {"running": 1, "flops_total": 5 * G, "calls_total": 5, "budget_flops": 10**6, "budget_left_flops": 10**6 - 5 * G}  # fmt: skip
    shop.write("end", "")
    assert shop.finish(run).status == 0
    assert served_once("running", 0)["flops_total"] == 6 * G


def test_last_figures_are_there_when_the_program_ends(shop, g):
    result = shop.spy(g, 3, FLOPSPY_METRICS="m.prom")
    assert (result.status, result.warnings) == (0, [])
    last = values((shop.folder / "m.prom").read_text())
    assert last == {"running": 0, "flops_total": 3 * G, "calls_total": 3, "flops_per_second": 0}
