"""Samples and audits, as they are shown, saved, merged, filtered and compared."""

import json
import re

import pytest

from harness import COMMAND, G
from saved import audit, place, sampled, save, site, unseen
from terminal import Terminal

WARNING = {"code": "unseen_arithmetic", "message": "Much is out of sight."}
SCRIPT = {"function": "step", "file": "/src/train.py", "line": 7}
KERNEL = {
    "file": None,
    "module": "/venv/numpy/_multiarray_umath.cpython-311-x86_64-linux-gnu.so",
    "elementwise": True,
    "script": SCRIPT,
}
# Of 10 s, 2 are in calls, 5 in other arithmetic, 1 elsewhere in user space and 2 in the kernel.
RUN = {
    "cpu_seconds": 10,
    "cpu_seconds_in_calls": 1.9,
    "unseen": unseen(
        sampled(3), sampled(0.5, line=41), sampled(1.5, "DOUBLE_add", None, **KERNEL), in_calls=2, idle=1
    ),
}  # fmt: skip
AUDIT = audit(place(executed_flops=30_000), place("norm", 50, executed_flops=5_000), in_calls=15_000)  # fmt: skip


def report(shop, *arguments):
    result = shop.bare(COMMAND, "report", *arguments)
    assert result.status == 0, result
    return result.stdout


def saved(shop, *arguments):
    return json.loads(report(shop, *arguments, "--format=json"))


def rows(text):
    """The cells of the table of other arithmetic."""
    table = re.search(r"  other arithmetic[a-z ]*\n((?: .*\d%.*\n)*)", text)
    return [re.split(r"  +", line.strip()) for line in table[1].splitlines()] if table else []


def percents(text):
    return [int(each) for each in re.findall(r"[#=.] [a-z ]+ ~(\d+)%", text)]


def test_cpu_time_is_split_three_ways_and_places_are_listed(shop):
    path = save(shop, "p.json", site(), **RUN)
    text = report(shop, path)
    assert f"[{'#' * 8}{'=' * 20}{'.' * 12}]  10.0 s of CPU time\n" in text
    assert (percents(text), "lay outside" in text) == ([20, 50, 30], False)
    assert rows(text) == [
        ["~3.50 s", "35.0%", "grid", "grid.c:40 relax (+1 line)"],
        ["~1.50 s", "15.0%", "element-wise", "_multiarray_umath", "train.py:7 step", "DOUBLE_add"],
    ]
    assert "outside the total by convention" in text
    assert not re.search(r"\d G\b|GFLOP\b(?!/s)", text), "the guess of FLOPs is no figure"
    assert [row[0] for row in rows(report(shop, path, "--all"))] == ["~3.00 s", "~1.50 s", "~500 ms"]  # fmt: skip


def test_nothing_is_said_that_samples_cannot_support(shop):
    few = save(shop, "few.json", site(), cpu_seconds=0.05, unseen=unseen(sampled(0.03)))
    text = report(shop, few)
    assert ("lay outside" in text, percents(text), rows(text)) == (True, [], [])

    little = save(shop, "little.json", site(), cpu_seconds=10, unseen=unseen(sampled(0.1), in_calls=9))  # fmt: skip
    text = report(shop, little)
    assert (percents(text), rows(text)) == ([90, 1, 9], [])


@pytest.mark.parametrize(("seconds", "is_said"), [(0.3, False), (2, True)])
def test_a_long_run_that_gave_hardly_any_samples_says_so(shop, seconds, is_said):
    run = {"cpu_seconds": seconds, "cpu_seconds_in_calls": 0.01, "unseen": unseen(sampled(0.01))}
    assert ("Too few samples" in report(shop, save(shop, "p.json", site(), **run))) == is_said


def test_samples_above_the_clocks_time_give_no_share_above_the_whole(shop):
    path = save(shop, "p.json", site(), cpu_seconds=1, unseen=unseen(sampled(1), in_calls=2))
    assert percents(report(shop, path)) == [67, 33, 0]


def test_table_is_short_and_elementwise_kernels_do_not_crowd_out_a_loop(shop):
    kernels = [sampled(1, f"kernel{i}", None, **KERNEL) for i in range(20)]
    path = save(shop, "p.json", site(), unseen=unseen(*kernels, sampled(0.5)))
    listed = rows(report(shop, path))
    assert (len(listed), listed[4][-1]) == (6, "grid.c:40 relax")
    assert listed[5] == ["~16.0 s", "78.0%", "element-wise", "16 more"]
    assert len(rows(report(shop, path, "--limit=10"))) == 11


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("__pyx_f_3pkg_5_fast_update", "update"),
        ("__pyx_pf_3pkg_5_fast_4fast_dot", "fast_dot"),
        ("__pyx_fuse_1__pyx_f_5_fast_5_fast_dot", "dot"),
        ("__pyx_f_3pkg_5other_inlined", "__pyx_f_3pkg_5other_inlined"),
    ],
)
def test_cython_functions_go_by_their_names_in_the_source(shop, symbol, name):
    kernel = sampled(1, symbol, None, file=None, module="/pkg/_fast.abi3.so")
    path = save(shop, "p.json", site(), unseen=unseen(kernel))
    for spelling in (symbol, name):
        assert rows(report(shop, path, f"--filter=function={spelling}"))[0][2:] == ["_fast", name]


def test_audit_stands_beside_the_total(shop):
    path = save(shop, "p.json", site(), audit={**AUDIT, "undecoded_instructions": 1234})  # fmt: skip
    text = report(shop, path)
    for words in (
        "12.0 kFLOP (12,000) in 1 call\n",
        "50.0 kFLOP (50,000) executed\n",
        f"[{'#' * 12}{'=' * 28}]",
        "in counted calls 30.0%: 15,000, counted as 12,000",
        "outside counted calls 70.0%: 35,000",
        "1,234 executed instructions could not be decoded",
    ):
        assert words in text
    assert rows(text) == [
        ["30.0 k", "60.0%", "grid", "grid.c:40 relax"],
        ["5.00 k", "10.0%", "grid", "grid.c:50 norm"],
    ]
    assert "time" not in text


@pytest.mark.parametrize(("instructions", "is_said"), [(3, False), (4, True)])
def test_undecoded_instructions_are_named_once_they_could_matter(shop, instructions, is_said):
    """Four instructions of 16 FLOPs would be more than a thousandth of 50,000."""
    path = save(shop, "p.json", site(), audit={**AUDIT, "undecoded_instructions": instructions})
    assert ("could not be decoded" in report(shop, path)) == is_said


@pytest.mark.parametrize("columns", [30, 60, 80])
def test_bar_and_table_fit_a_terminal(shop, columns):
    save(shop, "p.json", site(), **RUN)
    with Terminal(shop.folder, columns, 60) as terminal:
        terminal.type("flopspy report p.json")
        screen = terminal.wait_for("multiply-add")
        assert terminal.screen("-J").split() == terminal.screen().split(), (
            "the terminal broke a line"
        )
    assert re.search(r"\[#+=+\.+\]", screen)
    assert percents(screen) == [20, 50, 30]
    assert re.search(r"~3.50 s .* grid.c", screen)
    assert re.search(r"~1.50 s .* elem", screen)


def test_keys_are_absent_unless_measured_and_survive_saving(shop):
    assert not {"unseen", "audit"} & set(saved(shop, save(shop, "plain.json", site())))
    once = saved(shop, save(shop, "p.json", site(), **RUN, audit=AUDIT))
    for key, given in (("unseen", RUN["unseen"]), ("audit", AUDIT)):
        assert all(once[key][name] == given[name] for name in given if name != "places")
        assert "partial" not in once[key]
    assert once["unseen"]["places"][1].items() >= RUN["unseen"]["places"][2].items()
    assert "script" not in once["unseen"]["places"][0]
    assert saved(shop, shop.write("again.json", json.dumps(once))) == once


def test_places_without_lines_are_one_row_for_a_function_or_a_module(shop):
    bare = [
        place(function, None, file=None, offset=offset, executed_flops=offset)
        for function, offset in (("f", 64), ("f", 32), (None, 1), (None, 2), ("g", 16))
    ]
    places = saved(shop, save(shop, "p.json", site(), audit=audit(*bare)))["audit"]["places"]
    assert [(each["function"], each["offset"], each["executed_flops"]) for each in places] == [
        ("f", 32, 96),
        ("g", 16, 16),
        (None, None, 3),
    ]


def test_saved_places_are_bounded_and_keep_their_sums(shop):
    lines = range(1, 3001)
    many = {
        "unseen": unseen(*(sampled(line, line=line) for line in lines)),
        "audit": audit(*(place(line=line, executed_flops=line) for line in lines)),
    }
    once = saved(shop, save(shop, "p.json", site(), **many))
    for key, amount in (("unseen", "arithmetic_seconds"), ("audit", "executed_flops")):
        places = once[key]["places"]
        assert [each["line"] for each in places] == [None, *range(3000, 2000, -1)]
        assert sum(each[amount] for each in places) == sum(lines)
    assert saved(shop, shop.write("again.json", json.dumps(once))) == once


@pytest.mark.parametrize(
    ("key", "value", "field"),
    [
        ("unseen", [], "unseen"),
        ("unseen", {"samples": 1}, "method"),
        ("unseen", {"method": "perf", "seconds": -1}, "seconds"),
        ("unseen", {"method": "perf", "places": [3]}, "places"),
        ("unseen", {"method": "perf", "places": [{"script": "a.py"}]}, "script"),
        ("audit", {}, "executed_flops"),
        ("audit", {"executed_flops": 1, "places": [{"elementwise": 1}]}, "elementwise"),
    ],
)
def test_damage_is_named(shop, key, value, field):
    result = shop.bare(COMMAND, "report", save(shop, "p.json", site(), **{key: value}))
    assert (result.status, f'"{field}"' in result.stderr) == (2, True)


def test_ranks_add_up_under_one_warning(shop):
    paths = [
        save(shop, f"{rank}.json", site(), **RUN, warnings=[{**WARNING, "message": f"Rank {rank}."}])
        for rank in range(64)
    ]  # fmt: skip
    merged = saved(shop, *paths)
    (warning,) = merged["warnings"]
    assert (warning["code"], "grid.c:40" in warning["message"]) == ("unseen_arithmetic", True)
    assert (merged["unseen"]["samples"], merged["unseen"]["places"][0]["seconds"]) == (64 * 1200, 192)  # fmt: skip
    assert percents(report(shop, *paths)) == [20, 50, 30]


@pytest.mark.parametrize("order", [1, -1])
def test_merge_with_other_runs_keeps_shares_true(shop, order):
    by_ptrace = {**RUN, "unseen": {**RUN["unseen"], "method": "ptrace"}}
    paths = [
        save(shop, "perf.json", site(), **RUN),
        save(shop, "plain.json", site(flops=5 * G, seconds=1), cpu_seconds=980),
        save(shop, "ptrace.json", site(), **by_ptrace),
        save(shop, "audit.json", site(), cpu_seconds=500, audit=AUDIT),
    ][::order]
    report(shop, *paths, "--format=json", "-o", "merged.json")
    merged = saved(shop, "merged.json")
    assert (merged["unseen"]["method"], merged["total_flops"]) == ("mixed", 8 * G)
    # The audit found little, which says nothing of the other runs.
    assert [each["code"] for each in merged["warnings"]] == ["unseen_arithmetic"]
    for text in (report(shop, *paths), report(shop, "merged.json")):
        assert percents(text) == [20, 50, 30]
        assert "20.0 s of CPU time in the runs that were sampled" in text
        assert "(50,000) executed in the runs that were audited" in text
        assert "15,000, counted as 12,000\n" in text
        assert "FLOP/s" not in text, "the audited FLOPs have no time"


@pytest.mark.parametrize(
    ("condition", "flops", "lines", "audited_lines"),
    [
        ("routine=ddot", 100, [40, None, 41], [40, 50]),
        ("file=demo.c", G + 100, [], []),
        ("function=relax", 0, [40, 41], [40]),
        ("norm", 0, [], [50]),
        ("module!=grid", G + 100, [None], []),
        ("file=train.py", 0, [None], []),
        ("function!=step", G + 100, [40, 41], [40, 50]),
    ],
)
def test_filter_narrows_places_and_leaves_the_whole_true(shop, condition, flops, lines, audited_lines):  # fmt: skip
    path = save(shop, "p.json", site(), site(13, 100, routine="ddot"), **RUN, audit=AUDIT)
    report(shop, path, "--filter", condition, "--format=json", "-o", "part.json")
    part = saved(shop, "part.json")
    assert part["total_flops"] == flops
    assert [each["line"] for each in part["unseen"]["places"]] == lines
    assert [each["line"] for each in part["audit"]["places"]] == audited_lines
    for text in (report(shop, path, "--filter", condition), report(shop, "part.json")):
        assert percents(text) == [20, 50, 30]
        assert "10.0 s of CPU time in the whole run" in text
        assert "15,000, counted as 12,100\n" in text


def test_filter_that_matches_nothing_is_still_refused(shop):
    path = save(shop, "p.json", site(), **RUN)
    for conditions in (["function=none"], ["routine=none"], ["routine=dgemm", "function=relax"]):
        result = shop.bare(COMMAND, "report", path, *(f"--filter={each}" for each in conditions))
        assert (result.status, "no call matches" in result.stderr) == (2, True)


def test_merge_of_filtered_profiles_raises_no_false_alarm(shop):
    path = save(shop, "p.json", site(flops=10**12), site(13, 100, routine="ddot"), **RUN)
    report(shop, path, "--filter=routine=ddot", "--format=json", "-o", "part.json")
    assert [each["code"] for each in saved(shop, "part.json", "part.json")["warnings"]] == ["filtered"]  # fmt: skip


def test_gate_tells_of_unseen_arithmetic_but_does_not_judge_it(shop):
    plain = save(shop, "plain.json", site())
    quiet = save(shop, "quiet.json", site(), unseen=unseen(sampled(1), in_calls=9), audit=audit())
    loud = save(shop, "loud.json", site(), **RUN, audit=AUDIT, warnings=[WARNING])
    moved = save(shop, "moved.json", site(), **RUN, warnings=[{**WARNING, "message": "Elsewhere."}])
    for old, new in ((plain, loud), (loud, plain), (loud, moved), (quiet, loud)):
        result = shop.bare(COMMAND, "diff", old, new, "--fail-above=0", "--fail-below=0")
        assert (result.status, WARNING["message"] in result.stdout) == (0, True), result
    assert "from ~1.00 s to ~5.00 s of CPU time" in result.stdout
    assert "from 0 to 35,000 FLOPs" in result.stdout
    grown = save(shop, "grown.json", site(flops=2 * G), **RUN, warnings=[WARNING])
    assert shop.bare(COMMAND, "diff", plain, grown, "--fail-above=1%").status == 1
