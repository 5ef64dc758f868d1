"""Grouping, sorting, filtering and the export formats, each read back by a parser."""

import csv
import io
import json
import subprocess
from xml.etree import ElementTree

import pytest

from harness import BIG, COMMAND, ROOT, G
from saved import awkward, save, site

PROGRAM = """
    #include "flopspy.h"
    void product(int n) { GEMM(dgemm_, n, 20, 30, n); }
    void dots(void) { double x[50] = {0}; REPEAT(7) ddot_(&(int){50}, x, &(int){1}, x, &(int){1}); }
    int main() {
        flopspy_region_begin("outer"); product(10);
        flopspy_region_begin("inner"); product(20); dots(); flopspy_region_end();
        flopspy_region_end();
        if (!fork()) { BIG(); _exit(0); }
        wait(NULL);
    }
"""
DOTS = 7 * 100
TOTAL = BIG + 3 * G + DOTS


@pytest.fixture
def report(shop):
    shop.bare(COMMAND, "run", "--trace", "-o", "p.json", shop.compile(PROGRAM, f"-I{ROOT}/include"))
    return lambda *arguments: shop.bare(COMMAND, "report", "p.json", *arguments)


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


@pytest.mark.parametrize(
    ("grouping", "names", "flops"),
    [
        ("site", None, [BIG, 3 * G, DOTS]),
        ("routine", ["dgemm", "ddot"], [BIG + 3 * G, DOTS]),
        ("shape", ["dgemm 100x100x100", "dgemm 20x20x30", "dgemm 10x20x30", "ddot n=50"], [BIG, 2 * G, G, DOTS]),
        ("function", ["main (app.c)", "product (app.c)", "dots (app.c)"], [BIG, 3 * G, DOTS]),
        ("file", ["app.c"], [TOTAL]),
        ("region", ["(no region)", "outer/inner", "outer"], [BIG, 2 * G + DOTS, G]),
        ("library", None, [TOTAL]),
        ("process", None, [BIG, 3 * G + DOTS]),
    ],
)  # fmt: skip
def test_groups_in_csv_json_and_text(report, grouping, names, flops):
    rows = rows_of(report("--group-by", grouping, "--format", "csv"))
    assert [int(row["flops"]) for row in rows] == flops
    saved = json.loads(report("--group-by", grouping, "--format=json", "--limit=9").stdout)
    assert [group["flops"] for group in saved["groups"]] == flops
    if names:
        assert [row[grouping] for row in rows] == names
        text = report("--group-by", grouping).stdout
        assert all(f"  {name}\n" in text for name in names)


def test_files_and_functions_of_one_name_stay_apart(shop):
    path = save(
        shop,
        "p.json",
        site(1, 600, file="/src/net/train/util.py", function="step"),
        site(2, 50, file="/src/net/train/util.py", function="step", routine="ddot"),
        site(1, 500, file="/src/net/test/util.py", function="step"),
        site(1, 400, file="/src/fit.cpp", function="fit<float>(int)"),
        site(2, 40, file="/src/fit.cpp", function="fit<double>(int)"),
        site(9, 3, file="/src/fit.cpp", function="main"),
        site(None, 20, file=None, function="solve", module="/lib/libx.so", offset=16),
        site(None, 10, file=None, function=None, module="/lib/libx.so", offset=32),
        site(None, 1, file=None, function=None, module=None),
    )

    def groups(grouping):
        rows = rows_of(shop.bare(COMMAND, "report", path, "--format=csv", "--group-by", grouping))
        return {row[grouping]: int(row["flops"]) for row in rows}

    assert groups("file") == {
        "train/util.py": 650,
        "test/util.py": 500,
        "fit.cpp": 443,
        "libx.so (unknown file)": 30,
        "unknown place": 1,
    }
    assert groups("function") == {
        "step (train/util.py)": 650,
        "step (test/util.py)": 500,
        "fit (fit.cpp)": 440,
        "solve (libx.so)": 20,
        "unknown function (libx.so)": 10,
        "main (fit.cpp)": 3,
        "unknown function (unknown place)": 1,
    }


def test_orders_and_limit(shop):
    sites = [site(10, 900, 1, seconds=1), site(9, 500, 2, seconds=5), site(100, 100, 3, seconds=2), site(11, 50)]  # fmt: skip
    path = save(shop, "p.json", *sites)

    def lines(*options):
        return [
            row["line"]
            for row in rows_of(shop.bare(COMMAND, "report", path, "--format=csv", *options))
        ]

    assert lines() == ["10", "9", "100", "11"]
    assert lines("--sort=time") == ["9", "100", "10", "11"]
    assert lines("--sort=calls", "--limit=2") == ["100", "9"]
    assert lines("--sort=rate") == ["100", "9", "10", "11"]
    assert lines("--sort=NAME") == ["9", "10", "11", "100"]
    assert "3 more sites" in shop.bare(COMMAND, "report", path, "--limit", 1).stdout


@pytest.mark.parametrize(
    ("conditions", "flops"),
    [
        (["routine=?gemm"], BIG + 3 * G),
        (["routine != dgemm"], DOTS),
        (["function=product"], 3 * G),
        (["prod"], 3 * G),
        (["file=app.c", "type=float64", "device=cpu", "library=reference*"], TOTAL),
        (["shape=10x*"], G),
        (["region=outer"], 3 * G + DOTS),
        (["region=inner", "routine=dgemm"], 2 * G),
        (["region!=outer/inner"], BIG + G),
    ],
)
def test_filtered_profile_adds_up_and_says_so(shop, report, conditions, flops):
    filters = [f"--filter={each}" for each in conditions]
    assert report(*filters, "--format=json", "-o", "part.json").status == 0
    part = json.loads(shop.bare(COMMAND, "report", "part.json", "--format=json").stdout)
    assert (part["total_flops"], part["warnings"][0]["code"]) == (flops, "filtered")
    for key in ("shapes", "stacks", "parts"):
        assert sum(each["flops"] for site in part["sites"] for each in site[key]) == flops
    assert sum(event["flops"] for event in part["events"]) == flops
    assert "Only the calls that match" in report(*filters, "--format=csv").stderr


def test_filter_says_what_it_cannot_know(shop, report):
    rows = rows_of(report("--filter=shape=10x*", "--group-by=region", "--format=csv"))
    assert [(row["region"], row["flops"]) for row in rows] == [("(unknown)", str(G))]

    shapes = [{"shape": name, "calls": 1, "flops": G} for name in ("10x20x30", None)]
    path = save(shop, "pooled.json", site(flops=2 * G, calls=2, shapes=shapes))
    for condition, status in (("shape=10x*", 0), ("shape!=5x5x5", 0), ("shape=5x5x5", 2)):
        result = shop.bare(COMMAND, "report", path, "--format=csv", "--filter", condition)
        assert (result.status, "12,000 FLOPs are in calls whose" in result.stderr) == (status, True)


def test_filtered_report_gives_no_share_of_the_budget(shop):
    path = save(shop, "p.json", site(), site(13, routine="ddot"), budget={"limit": 4 * G, "exceeded": False})  # fmt: skip
    assert "50.0% of the budget" in shop.bare(COMMAND, "report", path).stdout
    assert "budget" not in shop.bare(COMMAND, "report", path, "--filter=ddot").stdout


@pytest.mark.parametrize("key", ["shapes", "stacks"])
def test_details_must_add_up(shop, key):
    half = {"shape": "10x20x15", "frames": [], "calls": 1, "flops": G // 2}
    result = shop.bare(COMMAND, "report", save(shop, "p.json", site(**{key: [half]})))
    assert (result.status, f'"{key}"' in result.stderr) == (2, True)


@pytest.mark.parametrize("key", ["shapes", "stacks"])
def test_merge_with_a_profile_that_lacks_details_opens_again(shop, key):
    whole = {"shape": "10x20x30", "frames": [], "calls": 1, "flops": G}
    paths = [save(shop, f"{len(each)}.json", site(**{key: each})) for each in ([whole], [])]
    merged = shop.write("merged.json", shop.bare(COMMAND, "report", *paths, "--format=json").stdout)
    again = shop.bare(COMMAND, "report", merged, "--format=json")
    assert again.status == 0, again
    assert sum(each["flops"] for each in json.loads(again.stdout)["sites"][0][key]) == 2 * G


def test_failed_run_and_repeated_file_are_named(shop):
    path = save(shop, "p.json", site(), exit_status=3)
    assert "exit status 3" in shop.bare(COMMAND, "report", path).stdout
    said = shop.bare(COMMAND, "report", path, "p.json", "--format=csv").stderr
    assert ("exit status 3" in said, "more than once" in said) == (True, True)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--format=pdf"], "text, json, csv, html, folded or trace"),
        (["--group-by=colour"], "process or kind"),
        (["--sort=size"], "rate or name"),
        (["--limit=0"], "number of rows"),
        (["--filter=colour=red"], "routine, function"),
        (["--filter=routine=gemm"], "add *"),
        (["--filter=shape=n=50", "--filter=region=inner"], "one or the other"),
        (["--format=folded", "--group-by=region"], "Leave it out"),
        (["--format=folded", "--limit=3"], "has no rows"),
    ],
)
def test_bad_options_get_one_message(report, options, said):
    result = report(*options)
    assert (result.status, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert said in result.stderr


def test_folded_stacks_draw_with_flamegraph_pl(report):
    def titles(*options):
        command = ["perl", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl", "--minwidth=0"]
        folded = report("--format=folded", *options).stdout.encode()
        drawn = subprocess.run(command, input=folded, capture_output=True, check=True)
        assert drawn.stderr == b""
        return [each.text for each in ElementTree.fromstring(drawn.stdout).iterfind(".//{*}title")]

    assert f"all ({TOTAL:,} samples, 100%)" in titles()
    assert any(title.startswith(f"app.c:3 product ({3 * G:,} ") for title in titles())
    nanoseconds = sum(round(1e9 * float(row["seconds"])) for row in rows_of(report("--format=csv")))
    assert f"all ({nanoseconds:,} samples, 100%)" in titles("--sort=time")


def test_trace_has_each_call_and_needs_recording(shop, report):
    events = json.loads(report("--format=trace").stdout)["traceEvents"]
    calls = [(e["args"]["shape"], e["args"].get("region")) for e in events if e["ph"] == "X"]
    assert calls == [("10x20x30", "outer"), ("20x20x30", "outer/inner"), *[("n=50", "outer/inner")] * 7, ("100x100x100", None)]  # fmt: skip
    result = shop.bare(COMMAND, "report", "--format=trace", save(shop, "plain.json", site()))
    assert (result.status, "flopspy run --trace" in result.stderr) == (2, True)


def test_event_log_is_bounded(shop, g):
    result = shop.run("--trace", "--report=none", g, 100_050)
    assert (len(result.profile["events"]), result.profile["events_dropped"]) == (100_000, 50)
    assert (result.flops, result.warnings) == (100_050 * G, [])


def test_names_stay_text(shop):
    path = awkward(shop)

    def output(*options):
        result = shop.bare(COMMAND, "report", path, *options)
        assert (result.status, "\x1b" in result.stdout + result.stderr) == (0, False)
        return result

    (row,) = rows_of(output("--format=csv"))
    assert row["function"] == '\'=1+1,"x";</script><img src=x onerror=alert(1)>?[31m 漢'
    for grouping in ("routine", "shape", "library", "region", "process"):
        (row,) = rows_of(output("--format=csv", "--group-by", grouping))
        assert (row[grouping][0] != "=", row["flops"]) == (True, str(G))
        output("--group-by", grouping)
    (line,) = output("--format=folded").stdout.splitlines()
    assert (line.count(";"), line.split()[-1]) == (1, str(G))
    assert len(json.loads(output("--format=trace").stdout)["traceEvents"]) == 3


def test_timeline_shows_when_the_work_was_done(shop):
    result = shop.run(shop.main("BIG(); usleep(300000); REPEAT(3000) { G(); if (repeat % 5 == 0) usleep(900); } usleep(2000); BIG();"))  # fmt: skip
    points = [(each["seconds"], each["flops"]) for each in result.profile["timeline"]]
    assert points == sorted(points)
    assert (points[0], points[-1]) == ((0, 0), (result.profile["wall_seconds"], result.flops))
    assert {flops for seconds, flops in points if seconds < 0.3} <= {0, BIG}
    assert len({flops for _, flops in points}) > 6


def test_timeline_is_bounded(shop):
    result = shop.run(shop.main("REPEAT(700) { BIG(); usleep(1000); }"))
    assert 128 <= len(result.profile["timeline"]) <= 258
