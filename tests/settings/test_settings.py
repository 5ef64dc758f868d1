"""Bad settings, and where profiles and reports go."""

import json
import os
import socket

import pytest

from harness import LIBRARY, G

BAD = [
    ("FLOP_BUDGET", "--budget", "1,500T", "1.5T"),
    ("FLOP_BUDGET", "--budget", "-1", "2T"),
    ("FLOP_BUDGET", "--budget", "2 TFLOP/s", "2 TFLOP"),
    ("FLOP_BUDGET", "--budget", "1e99", "2T"),
    ("FLOP_BUDGET", "--budget", "plenty", "1.5T"),
    ("FLOP_BUDGET_ACTION", "--action", "explode", "abort"),
    ("FLOP_BUDGET_ACTION", "--action", "exit:256", "exit:3"),
    ("FLOP_BUDGET_ACTION", "--action", "signal:NOPE", "signal:TERM"),
    ("FLOP_BUDGET_GRACE", "--grace", "10%", "1.5T"),
    ("FLOPSPY_OUTPUT", "--output", "/no/such/folder/p.json", "folder that exists"),
    ("FLOPSPY_OUTPUT", "--output", ".", "Is a directory"),
    ("FLOPSPY_REPORT", "--report", "/no/such/folder/r.txt", "folder that exists"),
    ("FLOPSPY_STACKS", "--stacks", "some", "all"),
]


@pytest.mark.parametrize(("variable", "flag", "value", "remedy"), BAD)
def test_bad_setting_gets_one_message_before_the_program_starts(
    shop, variable, flag, value, remedy
):
    for result in (
        shop.spy("echo", "ran", **{variable: value}),
        shop.run(flag, value, "echo", "ran"),
    ):
        assert (result.status, result.stdout) == (2, "")
        (message,) = result.stderr.splitlines()
        assert all(part in message for part in (variable, value, remedy))
    assert os.listdir(shop.folder) == []


def test_fields_in_the_output_path(shop, g):
    settings = {"FLOPSPY_OUTPUT": "%p-%h-%j-%r-%%.json", "SLURM_JOB_ID": 77, "SLURM_PROCID": 3}
    process = shop.start(g, LD_PRELOAD=LIBRARY, **settings)
    shop.finish(process)
    assert (shop.folder / f"{process.pid}-{socket.gethostname()}-77-3-%.json").exists()


def test_relative_output_is_fixed_at_the_start(shop):
    assert shop.spy(shop.main('chdir("/"); G();'), FLOPSPY_OUTPUT="profile.json").flops == G


def test_report_to_a_file_or_nowhere(shop, g):
    assert shop.spy(g, FLOPSPY_REPORT="none").stderr == ""
    assert shop.spy(g, FLOPSPY_REPORT="report.txt").stderr == ""
    assert "12.0 kFLOP" in (shop.folder / "report.txt").read_text()


def test_empty_run_under_the_bare_preload_keeps_an_existing_profile(shop, g):
    shop.spy(g, FLOPSPY_OUTPUT="kept.json")
    shop.spy("true", FLOPSPY_OUTPUT="kept.json")
    assert json.loads((shop.folder / "kept.json").read_text())["total_flops"] == G
    shop.run("-o", "kept.json", "true")
    assert json.loads((shop.folder / "kept.json").read_text())["total_flops"] == 0


def test_profile_through_a_link_a_pipe_and_standard_output(shop, g):
    (shop.folder / "link").symlink_to("profile.json")
    assert shop.spy(g, FLOPSPY_OUTPUT="link").flops == G
    assert (shop.folder / "link").is_symlink()

    os.mkfifo(shop.folder / "pipe")
    writer = shop.start(g, LD_PRELOAD=LIBRARY, FLOPSPY_OUTPUT="pipe")
    assert json.loads((shop.folder / "pipe").read_text())["total_flops"] == G
    shop.finish(writer)

    with open(shop.folder / "out", "w") as out:
        shop.spy(g, FLOPSPY_OUTPUT="/dev/stdout", popen={"stdout": out})
    printed, profile = (shop.folder / "out").read_text().split("\n", 1)
    assert (printed, json.loads(profile)["total_flops"]) == ("G", G)


def test_profile_is_written_whole_or_not_at_all(shop):
    old = shop.write("old.json", "old")
    source = """
        #include <sys/resource.h>
        int main(void) { G(); setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, 100}); }
    """
    result = shop.spy(shop.compile(source), FLOPSPY_OUTPUT=old, FLOPSPY_REPORT="none")
    assert (result.status, old.read_text(), result.reports) == (0, "old", 1)
    assert f"cannot write {old}" in result.stderr
    assert sorted(os.listdir(shop.folder)) == ["app", "app.c", "old.json"]


def test_locale_changes_nothing(shop):
    program = shop.main('setlocale(LC_ALL, ""); G();', "-include", "locale.h")
    assert shop.bare("localedef", "-i", "de_DE", "-f", "UTF-8", "./de_DE.UTF-8").status == 0
    result = shop.spy(program, LOCPATH=shop.folder, LC_ALL="de_DE.UTF-8", FLOP_BUDGET="1.5M")
    assert result.profile["budget"]["limit"] == 1_500_000
    assert "12.0 kFLOP (12,000)" in result.stderr
