"""The profiles of a job's hosts, merged."""

import json

from harness import COMMAND
from saved import save, site


def host(shop, *ranks, job="7", seconds=2, **about):
    """Rank r does r + 1 TFLOP, which would take its device a tenth as many seconds."""
    listed = [
        {"rank": r, "host": f"node{ranks[0]}", "device": "H100", "calls": 1, "flops": (r + 1) * 10**12, "wall_seconds": seconds, "seconds_at_peak": (r + 1) / 10}
        for r in ranks
    ]  # fmt: skip
    work = site(flops=sum(each["flops"] for each in listed), calls=len(ranks))
    about = {"id": job, "world_size": 4, "ranks": listed, **about}
    return save(
        shop, f"{job}-{about.get('launch')}-{ranks[0]}.json", work, job=about, wall_seconds=seconds
    )


def report(shop, *arguments):
    return shop.bare(COMMAND, "report", *arguments).stdout


def warnings(shop, *paths):
    found = json.loads(report(shop, *paths, "--format=json"))["warnings"]
    return {each["code"]: each["message"] for each in found}


def test_job_has_a_rate_a_utilisation_and_an_imbalance(shop):
    paths = host(shop, 2, 3), host(shop, 0, 1)
    text = report(shop, *paths)
    assert "The total covers ranks 0-3 of 4, in job 7" in text
    assert "5.00 TFLOP/s over the run, 1.25 TFLOP/s for each rank, which is 12.5% of" in text
    assert "rank 3 did 160.0% of the mean FLOPs, and rank 0 did 40.0%" in text
    assert "4.00 T 40.0% 2,000 20.0% 3 H100 node2" in " ".join(text.split())
    assert warnings(shop, *paths) == {}


def test_missing_and_repeated_ranks_are_named(shop):
    first, last = host(shop, 0), host(shop, 3)
    found = warnings(shop, first, last, last)
    assert "lacks ranks 1-2." in found["missing_ranks"]
    assert "counts rank 3 more than once" in found["duplicate_ranks"]

    report(shop, first, last, "--format=json", "-o", "some.json")
    assert shop.bare(COMMAND, "diff", "some.json", "some.json", "--fail-above=1%").status == 2
    assert warnings(shop, "some.json", host(shop, 1, 2)) == {}


def test_jobs_follow_each_other_and_are_not_checked(shop):
    paths = host(shop, 0, 1), host(shop, 0, 1, job="8", seconds=3)
    assert list(warnings(shop, *paths)) == ["several_jobs"]
    assert json.loads(report(shop, *paths, "--format=json"))["wall_seconds"] == 5


def test_ranks_of_different_launches_are_not_compared(shop):
    steps = host(shop, 0, 1, launch="0"), host(shop, 2, 3, launch="1")
    assert list(warnings(shop, *steps)) == ["several_jobs"]
    unnamed = host(shop, 0, 1), host(shop, 1, 2, 3)
    summed = host(shop, 0, 1, job="8", launches=2), host(shop, 2, 3, job="8")
    for paths in (steps, unnamed, summed):
        report(shop, *paths, "--format=json", "-o", "merged.json")
        assert "mbalance" not in report(shop, *paths) + report(shop, "merged.json")
    assert "Imbalance" in report(shop, steps[0], host(shop, 2, 3, launch="0"))


def test_cpu_time_is_unknown_if_one_parts_is(shop):
    known = [save(shop, f"{i}.json", site(), cpu_seconds=i, cpu_seconds_in_calls=1) for i in (2, 3)]
    unknown = save(shop, "unknown.json", site())
    assert json.loads(report(shop, *known, "--format=json"))["cpu_seconds"] == 5
    assert "cpu_seconds" not in json.loads(report(shop, known[0], unknown, known[1], "--format=json"))  # fmt: skip


def totals(shop):
    return {path.name: json.loads(path.read_text())["total_calls"] for path in shop.folder.glob("p*.json")}  # fmt: skip


def place(rank):
    return {"RANK": rank, "WORLD_SIZE": 8, "LOCAL_WORLD_SIZE": 1, "MASTER_PORT": rank + 1}


def test_hosts_never_overwrite_each_others_profiles(shop, g):
    for more in (1, 10):
        runs = [shop.start(COMMAND, "run", "-o", "p.json", g, rank + more, **place(rank)) for rank in range(8)]  # fmt: skip
        assert [shop.finish(run).status for run in runs] == [0] * 8
        assert sorted(totals(shop).values()) == list(range(more, more + 8))


def test_run_around_a_hosts_launcher_is_a_part_too(shop, g):
    for rank in (3, 0):
        launcher = ("env", *(f"{name}={value}" for name, value in place(rank).items()))
        result = shop.bare(COMMAND, "run", "--budget=1M", "-o", "p.json", *launcher, g, rank + 1)
        assert result.stderr.count("covers only the ranks on this host") == 1
    assert totals(shop) == {"p.json": 4, "p.rank0.json": 1}


def test_name_of_a_hosts_own_is_kept(shop, g):
    for calls in (1, 2):
        shop.spy(g, calls, FLOPSPY_OUTPUT="p5.json", **place(5))
        assert totals(shop) == {"p5.json": calls}
