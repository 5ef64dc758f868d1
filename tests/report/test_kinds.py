"""Dense, FFT and sparse work are shown apart, have hints of their own, and change what diff says."""

import json

import pytest

from harness import COMMAND
from saved import save, site


def transform(shape="n=64", **others):
    return site(**{"routine": "fft", "type": "complex128", "flops": 1920, "shape": shape, "exact": False, **others})  # fmt: skip


def mixed(shop):
    sparse = site(20, 596, routine="spmv", type="float64", shape="100x1x100 nnz=298")
    return save(shop, "p.json", site(), transform(), sparse, site(30, 5, routine="fft"))


def report(shop, *arguments):
    return shop.bare(COMMAND, "report", *arguments).stdout


def unwrapped(text):
    return " ".join(text.split())


def test_summary_groups_and_filter(shop):
    path = mixed(shop)
    assert "  12.0 kFLOP dense, 1.92 kFLOP FFT, 596 FLOP sparse, 5 FLOP other\n" in report(
        shop, path
    )
    groups = json.loads(report(shop, path, "--format=json", "--group-by=kind"))["groups"]
    assert [(group["name"], group["flops"]) for group in groups] == [
        ("dense", 12_000),
        ("FFT", 1920),
        ("sparse", 596),
        ("other", 5),
    ]
    assert (
        json.loads(report(shop, path, "--format=json", "--filter=kind=fft"))["total_flops"] == 1920
    )
    assert "dense" not in report(shop, save(shop, "dense.json", site()))


@pytest.mark.parametrize(
    ("shape", "seconds", "advice"),
    [
        ("n=1009", 1, "the length 1009, "),
        ("n=64x2026 batch=3", 1, "2048 has only small factors"),
        ("n=1009", 0.05, None),
        ("n=1000 batch=1009", 1, None),
        ("n=1001x961", 1, None),
        ("n=0x99999999999999999999999", 1, None),
    ],
)
def test_awkward_lengths(shop, shape, seconds, advice):
    text = report(shop, save(shop, "p.json", transform(shape, seconds=seconds), wall_seconds=1))
    assert ("hint:" in text, (advice or "") in unwrapped(text)) == (bool(advice), True)


def test_a_cosine_transform_has_other_good_lengths(shop):
    chebyshev = transform("n=257", routine="dct", seconds=1)
    assert "hint:" not in report(shop, save(shop, "p.json", chebyshev, wall_seconds=1))


@pytest.mark.heavy
@pytest.mark.parametrize(("plans", "hints"), [(1, []), (200, ["replanning"])])
def test_plans_that_are_made_again(shop, plans, hints):
    body = f"""void *fftw_plan_dft_1d(); static double x[128];
        for (int plans = 0; plans < {plans}; plans++) {{
            void *plan = fftw_plan_dft_1d(64, x, x, -1, 64);
            REPEAT(200 / {plans}) fftw_execute(plan);
            fftw_destroy_plan(plan);
        }}"""
    profile = shop.same(shop.main(body, "-lfftw3", link=[])).profile
    (only,) = profile["sites"]
    assert (only["calls"], only["planning"]["calls"]) == (200, plans)
    assert only["planning"]["seconds"] > 0
    # Whatever the machine's speed, planning is to have taken half of the run.
    only["planning"]["seconds"], profile["wall_seconds"] = 1, 2
    judged = json.loads(report(shop, shop.write("p.json", json.dumps(profile)), "--format=json"))
    assert [hint["code"] for hint in judged["hints"]] == hints
    assert judged["sites"][0]["planning"] == only["planning"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("0.2.0", "0.3.0", "Only the new one has FFTs"),
        ("0.10.1", "0.2.0", "Only the old one has FFTs"),
        ("0.3.0", "0.3.1", None),
        ("0.2.0", "0.2.0", None),
    ],
)
def test_diff_says_when_releases_count_different_things(shop, old, new, said):
    before = save(shop, "old.json", site(), tool_version=old)
    # Being merged or filtered by a later release does not change who counted it.
    before.write_text(report(shop, before, "--format=json"))
    after = save(shop, "new.json", site(), transform(), tool_version=new)
    result = shop.bare(COMMAND, "diff", before, after, "--fail-above=1%")
    assert result.status == 1
    assert (said or "") in unwrapped(result.stdout)
    assert ["count different things" in unwrapped(each) for each in (result.stdout, result.stderr)] == [bool(said)] * 2  # fmt: skip
