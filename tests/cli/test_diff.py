"""flopspy diff, and its gate."""

import re

import pytest

from harness import COMMAND, G
from saved import awkward, save, site


def diff(shop, *arguments):
    return shop.bare(COMMAND, "diff", *arguments)


def rows(result):
    table = result.stdout.partition("site\n")[2].partition("\n\n")[0]
    return [re.split(r"  +", line.strip()) for line in table.splitlines()]


def test_sites_are_matched_when_lines_and_folders_move(shop):
    old = "G();\nREPEAT(2) G();\nGEMM(dgemm_, 5, 5, 5, 5);\nBIG();"
    new = "\nGEMM(dgemm_, 1, 2, 3, 1);\nG();\nREPEAT(3) G();\n\nBIG();"
    for name, body in (("old", old), ("new", new)):
        shop.spy(shop.main(body, name=f"{name}/app"), FLOPSPY_OUTPUT=f"{name}.json")
    result = diff(shop, "old.json", "new.json")
    assert rows(result) == [
        ["+12.0 k", "+50.0%", "24.0 k", "36.0 k", "2 to 3", "dgemm", "10x20x30", "app.c:4 main (was line 2)"],
        ["-238", "-95.2%", "250", "12", "1", "dgemm", "5x5x5 to 1x2x3", "app.c:2 main (was line 3)"],
    ]  # fmt: skip
    assert (result.status, "2 of 4 sites changed" in result.stdout) == (0, True)
    assert "from 2,036,250 to 2,048,012 FLOPs" in result.stdout


def test_new_gone_and_renamed(shop):
    old = save(shop, "old.json", site(shape="a"), site(20, 5, routine="ddot"))
    new = save(
        shop, "new.json", site(90, shape="a", function="renamed"), site(20, 7, routine="daxpy")
    )
    assert [row[:2] for row in rows(diff(shop, old, new))] == [["+7", "new"], ["-5", "gone"]]
    assert "The total is the same: 12,005 FLOPs" in diff(shop, old, old).stdout
    assert "\x1b" not in diff(shop, old, awkward(shop)).stdout


@pytest.mark.parametrize("unit", [1, 2**100])
@pytest.mark.parametrize(
    ("total", "options", "status"),
    [
        (102_000, ["--fail-above", "2%"], 0),
        (102_001, ["--fail-above", "2%"], 1),
        (102_001, ["--fail-below", "0"], 0),
        (100_001, ["--fail-above=0%"], 1),
        (100_500, ["--fail-above", " +0,5 %"], 0),
        (90_000, ["--fail-above=2%", "--fail-below=10%"], 0),
        (89_999, ["--fail-above=2%", "--fail-below=-10%"], 1),
        (900_000, [], 0),
    ],
)
def test_gate_is_exact(shop, unit, total, options, status):
    old = save(shop, "old.json", site(flops=100_000 * unit))
    result = diff(shop, old, save(shop, "new.json", site(flops=total * unit)), *options)
    assert (result.status, "more than --fail" in result.stderr) == (status, status == 1)


def warning(code, message):
    return {"warnings": [{"code": code, "message": message}]}


@pytest.mark.parametrize(
    ("sites", "others", "said"),
    [
        ([site()], {"exit_status": 3}, "failed, with exit status 3"),
        ([site()], {"complete": False}, "stopped or killed"),
        ([site()], warning("still_running", "Some outlived it."), "is incomplete"),
        ([], {}, "is empty"),
        ([site()], warning("blind_spot", "An FFT library computes out of sight."), "An FFT"),
        ([site(exact=False, accuracy="lower_bound")], {}, "no formula for dgemm"),
    ],
)
def test_gate_never_passes_on_a_doubtful_profile(shop, sites, others, said):
    good, bad = save(shop, "good.json", site()), save(shop, "bad.json", *sites, **others)
    result = diff(shop, good, bad, "--fail-above=50%")
    assert (result.status, "bad.json" in result.stderr, said in result.stderr) == (2, True, True)
    is_blind_spot = "blind spot" in result.stderr
    assert diff(shop, bad, good, "--fail-above=50%").status == (0 if is_blind_spot else 2)
    assert diff(shop, good, bad).status == 0


def test_an_old_blind_spot_passes_from_another_folder(shop):
    old, new, other = (
        save(shop, f"{i}.json", site(), **warning("hidden_blas", f"{path} has a BLAS of its own."))
        for i, path in enumerate(["/ci/1/libx.so.1", "/ci/job/libx.so.2", "/ci/1/liby.so.1"])
    )
    assert diff(shop, old, new, "--fail-above=0").status == 0
    assert diff(shop, old, other, "--fail-above=0").status == 2


def test_merging_hides_no_failure(shop):
    paths = [save(shop, f"{each}.json", site(), exit_status=each) for each in (None, 3, 0)]
    shop.bare(COMMAND, "report", *paths, "--format=json", "-o", "all.json")
    assert diff(shop, "all.json", "all.json", "--fail-above=1%").status == 2


def test_gate_needs_the_same_filter(shop):
    def filtered(name, rest, condition):
        sites = site(shape="1x1x1"), site(13, shape="2x2x2"), site(14, rest, shape="3x3x3")
        options = "--filter", condition, "--format=json", "-o", name
        shop.bare(COMMAND, "report", save(shop, "whole.json", *sites), *options)
        return name

    old = filtered("old", 10**6, "shape=1x1x1")
    assert diff(shop, old, filtered("same", 10**9, "shape=1x1x1"), "--fail-above=0").status == 0
    assert diff(shop, old, filtered("other", 10**6, "shape=2x2x2"), "--fail-above=0").status == 2


def test_gate_on_real_runs(shop, g):
    for name, options in (("a", []), ("b", []), ("stopped", [f"--budget={G}"])):
        shop.bare(COMMAND, "run", "-o", name, *options, g, 3)
    assert diff(shop, "a", "b", "--fail-above=0", "--fail-below=0").status == 0
    assert diff(shop, "a", "stopped", "--fail-above=0").status == 2


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["p.json"], "two profiles"),
        (["p.json", "none.json"], "none.json"),
        (["p.json", "p.json", "--fail-above=0.02"], "like 2%"),
        (["p.json", "p.json", "--fail-below=lots"], "like 2%"),
        (["p.json", "p.json", "--fail-below="], "like 2%"),
    ],
)
def test_bad_usage(shop, arguments, said):
    save(shop, "p.json", site())
    result = diff(shop, *arguments)
    assert (result.status, said in result.stderr) == (2, True)
