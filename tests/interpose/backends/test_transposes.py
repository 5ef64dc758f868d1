"""A shape tells its transposes, and is still found and paired by its sizes alone."""

import collections
import itertools
import json

import pytest

from harness import COMMAND, MKL, OPENBLAS, REFERENCE, REFERENCE_64, WARM
from saved import save, site

CBLAS = {111: "N", 112: "T", 113: "C"}
ARRAYS = "static double a[999], b[999], c[999], one[2] = {1}; a[0] = 1;"


def shapes(profile):
    """The calls of each routine and shape."""
    calls = collections.Counter()
    for each in profile["sites"]:
        for shape in each["shapes"]:
            calls[f"{each['routine']} {shape['shape']}"] += shape["calls"]
    return dict(calls)


def spelled(sizes, letters):
    return sizes if set(letters) == {"N"} else f"{sizes} {letters}"


@pytest.mark.parametrize(
    ("library", "integer"), [(REFERENCE, "int"), (REFERENCE_64, "long")], ids=["32", "64"]
)
def test_one_line_alternates_every_pair_of_letters(shop, library, integer):
    # Each pair has its own number of calls, so that a call in the wrong row shows.
    pairs = list(itertools.product("NTCntc", repeat=2))
    body = f"""
        {ARRAYS} {integer} m = 2, n = 3, k = 4, ld = 4;
        void (*gemm)() = (void (*)())dgemm_;
        const char *letters = "{"".join(map("".join, pairs))}";
        for (int round = 0; round < 1000; round++)
            for (int i = 0; i < {len(pairs)}; i++)
                if (round < 600 + i * i % 397)
                    gemm(letters + 2 * i, letters + 2 * i + 1, &m, &n, &k, one, a, &ld, b, &ld, one, c, &ld, 1L, 1L);
    """
    expected = collections.Counter()
    for i, pair in enumerate(pairs):
        expected[spelled("dgemm 2x3x4", "".join(pair).upper())] += 600 + i * i % 397
    assert shapes(shop.spy(shop.main(body, link=library)).profile) == expected


@pytest.mark.parametrize("layout", [101, 102], ids=["row-major", "column-major"])
def test_cblas_is_shown_as_it_was_called(shop, layout):
    body = f"""
        {ARRAYS} void cblas_zgemm(), cblas_zgemv(), cblas_zsyrk(), cblas_ztrsm();
        for (int round = 0; round < {WARM} * 9; round++)
            for (int ta = 111; ta <= 113; ta++) {{
                for (int tb = 111; tb <= 113; tb++)
                    if (round < {WARM} * (3 * (ta - 111) + tb - 110))
                        cblas_zgemm({layout}, ta, tb, 2, 3, 4, one, a, 4, b, 4, one, c, 4);
                if (round >= {WARM} * (ta - 110)) continue;
                cblas_zgemv({layout}, ta, 2, 3, one, a, 4, b, 1, one, c, 1);
                cblas_ztrsm({layout}, 141, 121, ta, 132, 2, 3, one, a, 4, b, 4);
                if (ta < 113) cblas_zsyrk({layout}, 121, ta, 2, 3, one, a, 4, one, c, 4);
            }}
    """
    expected = {
        spelled("zgemm 2x3x4", first + second): WARM * (i + 1)
        for i, (first, second) in enumerate(itertools.product("NTC", repeat=2))
    }
    for sizes, letters in [
        ("zgemv 2x3", "NTC"),
        ("ztrsm side=L m=2 n=3", "NTC"),
        ("zsyrk n=2 k=3", "NT"),
    ]:
        expected |= {spelled(sizes, each): WARM * (i + 1) for i, each in enumerate(letters)}
    assert shapes(shop.spy(shop.main(body, link=OPENBLAS)).profile) == expected


@pytest.mark.heavy
def test_batches_and_lapack(shop):
    body = f"""
        {ARRAYS} void cblas_dgemm_batch_strided(), cblas_dgemm_batch(), dgetrs_();
        cblas_dgemm_batch_strided(102, 112, 111, 2, 3, 4, 1.0, a, 4, 16, b, 4, 16, 1.0, c, 4, 16, 5);
        int two[] = {{2, 2}}, ones[] = {{1, 1}}, info;
        double scalars[] = {{1, 1}}, *in[] = {{a, b}}, *out[] = {{c, c + 9}};
        cblas_dgemm_batch(102, (int[]){{112, 112}}, (int[]){{111, 112}}, two, two, two, scalars, in, two,
                          in, two, scalars, out, two, 2, ones);
        dgetrs_("t", ones, two, a, ones, ones, b, ones, &info, 1L);
    """
    assert shapes(shop.spy(shop.main(body, link=MKL)).profile) == {
        "dgemm_batch_strided 2x3x4 batch=5 TN": 1,
        "dgemm_batch groups=2 batch=2 T?": 1,
        "dgetrs n=1 nrhs=2 T": 1,
    }


def test_one_line_of_python_alternates(shop):
    source = """
        import json, numpy, flopspy
        a, b = numpy.ones((4, 4)), numpy.ones((4, 4))
        with flopspy.count() as c:
            for x, y in [(a, b), (a.T, b), (a.T, b), (a, b.T), (a, b.T), (a, b.T)] * 100:
                x @ y
        print(json.dumps(c.report().profile))
    """
    assert shapes(json.loads(shop.python(source).stdout)) == {
        "dgemm 4x4x4": 100,
        "dgemm 4x4x4 TN": 200,
        "dgemm 4x4x4 NT": 300,
    }


def saved(shop, name, calls, seconds=0, **more):
    """One line's products, with that many calls of each shape, of 128 FLOPs and `seconds` each."""
    rows = [
        {"shape": shape, "calls": n, "flops": 128 * n, "seconds": seconds * n}
        for shape, n in calls.items()
    ]
    count = sum(calls.values())
    whole = site(12, 128 * count, count, "", seconds * count, type="float64")
    return save(shop, name, {**whole, "shapes": rows}, **more)


def report(shop, *arguments):
    result = shop.bare(COMMAND, "report", "--format=json", *arguments)
    assert result.status == 0, result
    return json.loads(result.stdout)


NEW = {"4x4x4": 1, "4x4x4 TN": 2, "4x4x4 NT": 4, "2x4x8": 5}
OLD = {"4x4x4": 7, "2x4x8": 5}


@pytest.mark.parametrize(
    ("condition", "calls"),
    [
        ("shape=4x4x4", 7),
        ("shape=*x4", 7),
        ("shape!=4x4x4", 5),
        ("shape=4x4x4 TN", 2),
        ("shape=4x4x4 NN", 1),
        ("shape=* NT", 4),
    ],
)
def test_filters(shop, condition, calls):
    path = saved(shop, "new.json", NEW, transposes=True)
    assert report(shop, path, "--filter", condition)["total_calls"] == calls


def test_merging_keeps_transposes_only_where_all_tell_them(shop):
    new, old = saved(shop, "new.json", NEW, transposes=True), saved(shop, "old.json", OLD)
    plain = saved(shop, "plain.json", {"4x4x4": 1}, transposes=True)
    assert shapes(report(shop, new, plain))["dgemm 4x4x4 TN"] == 2
    for paths in (old, new), (new, old):
        assert shapes(report(shop, *paths)) == {"dgemm 4x4x4": 14, "dgemm 2x4x8": 10}
    again = shop.write("again.json", json.dumps(report(shop, old)))
    assert shapes(report(shop, again, new)) == {"dgemm 4x4x4": 14, "dgemm 2x4x8": 10}


def test_diff_shows_new_transposes_only_against_known_ones(shop):
    new = saved(shop, "new.json", {"4x4x4 TN": 8}, transposes=True)
    for told in False, True:
        old = saved(shop, "old.json", {"4x4x4": 7}, transposes=told)
        assert ("4x4x4 to 4x4x4 TN" in shop.bare(COMMAND, "diff", old, new).stdout) == told
    old, new = saved(shop, "old.json", OLD), saved(shop, "new.json", NEW, transposes=True)
    result = shop.bare(COMMAND, "diff", old, new, "--fail-above=0%", "--fail-below=0%")
    assert (result.status, "0 of 1 site changed" in result.stdout) == (0, True), result


def test_a_hint_adds_transposes_up(shop):
    calls = {"4x4x4 TN": 600, "4x4x4 NT": 600}
    path = saved(shop, "p.json", calls, seconds=0.001, transposes=True, wall_seconds=2)
    (hint,) = report(shop, path)["hints"]
    assert hint["message"].startswith("dgemm 4x4x4 at ")
    assert "1,200 times" in hint["message"]
