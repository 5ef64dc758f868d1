"""The HTML report and the trace, in headless Chromium."""

import json
import os
import shutil
from pathlib import Path

import pytest

from harness import COMMAND, OPENBLAS, ROOT, TORCH, G
from samples import MACHINE, named, timed
from saved import AWKWARD, audit, awkward, place, sampled, save, site, unseen

pytestmark = pytest.mark.heavy

TRAINING = """
    import torch, torch.nn as nn, flopspy

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem, self.body = nn.Conv2d(3, 32, 5), nn.Conv2d(32, 64, 3, stride=2)
            self.attend, self.head = nn.MultiheadAttention(64, 4, batch_first=True), nn.Linear(64, 10)

        def forward(self, x):
            x = self.stem(x).relu()
            x = self.body(x).relu().flatten(2).mT
            x, _ = self.attend(x, x, x, need_weights=False)
            return self.head(x.mean(1))

    def train(model, images, labels):
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()

    def evaluate(model, images):
        with torch.no_grad():
            return model(images).argmax(1)

    model, images, labels = Net(), torch.randn(32, 3, 32, 32), torch.randint(10, (32,))
    for epoch in range(3):
        with flopspy.region("train"):
            for _ in range(15):
                train(model, images, labels)
        with flopspy.region("evaluate"):
            evaluate(model, images.repeat(8, 1, 1, 1))
"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(shop, browser):
    """Opens a profile's page. It must log nothing, and fetch nothing."""
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    trouble = []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    page.on(
        "request", lambda request: request.is_navigation_request() or trouble.append(request.url)
    )

    def show(profile, *options):
        made = shop.bare(COMMAND, "report", profile, "--format=html", "-o", "p.html", *options)
        assert made.status == 0, made
        page.goto((shop.folder / "p.html").as_uri())
        return page

    yield show
    page.close()
    assert trouble == []


def column(page, title):
    index = page.locator("#table thead th").all_inner_texts().index(title) + 1
    return page.locator(
        f"#table > tbody > tr:not(.details) > td:nth-child({index})"
    ).all_inner_texts()


def frame(page, text):
    return page.locator(f'#flame button[aria-label*="{text}"]').first


def keep_screenshots(page, name):
    """For a look at them: SCREENSHOTS=folder scripts/test --all tests/cli/test_html.py"""
    backgrounds = set()
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        page.wait_for_function(
            "dark => document.documentElement.matches('.dark') === dark", arg=scheme == "dark"
        )
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        if "SCREENSHOTS" in os.environ:
            page.screenshot(
                path=Path(os.environ["SCREENSHOTS"], f"{name}-{scheme}.png"), full_page=True
            )
    assert len(backgrounds) == 2


def check_drawing_and_sorting(page, profile):
    assert f"{profile['total_flops']:,} FLOPs" in page.inner_text("#summary")
    assert page.locator("#roofline circle").count() >= 3
    assert page.locator("#roofline .roof").count() >= 1
    assert page.locator("#timeline .area").count() == 2
    assert page.locator("#timeline .limit").count() == 1
    assert "NaN" not in page.inner_html("main")
    calls = sorted(each["calls"] for each in profile["sites"])
    for expected in (calls[::-1], calls):
        page.get_by_role("button", name="Calls").first.click()
        assert column(page, "Calls") == [f"{each:,}" for each in expected[:15]]


def test_training_run(shop, show):
    shop.write("train.py", TRAINING)
    variables = {"PYTHONPATH": COMMAND.parent / "site-packages", "PATH": TORCH.parent}
    result = shop.bare(
        COMMAND, "run", "--budget=200G", "-o", "p.json", "python", "train.py", **variables
    )
    assert result.status == 0, result
    page = show("p.json")
    keep_screenshots(page, "training")
    assert "x = self.stem(x).relu()" in column(page, "Source")
    assert "32x3x32x32->32x28x28 k=5x5 (+1)" in column(page, "Shape")
    check_drawing_and_sorting(page, json.loads((shop.folder / "p.json").read_text()))

    whole = frame(page, "all").bounding_box()["width"]
    assert frame(page, " evaluate").bounding_box()["width"] < whole / 2
    frame(page, " evaluate").click()
    assert frame(page, " evaluate").bounding_box()["width"] == whole
    assert frame(page, "backward").count() == 0
    page.keyboard.press("Escape")
    by_flops = frame(page, " evaluate").bounding_box()["width"]
    page.locator("#weight").get_by_text("Time").click()
    assert frame(page, " evaluate").bounding_box()["width"] not in (by_flops, whole)
    page.check("#library-frames")
    assert frame(page, "_call_impl").is_visible()

    page.locator("#grouping").get_by_text("Region").click()
    assert sorted(column(page, "Region")) == ["evaluate", "train"]
    page.locator("#roofline circle").first.press("Enter")
    assert page.locator(".details mark").count() == 1
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_hpc_program(shop, show):
    lines = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text().splitlines()
    lines[5], lines[10], lines[11] = "1500 Ns", "1 Ps", "1 Qs"
    shop.write("hpccinf.txt", "\n".join(lines))
    alone = {"OMPI_MCA_btl": "self", "OMPI_MCA_ess_singleton_isolated": 1, "OMPI_MCA_pml": "ob1"}
    result = shop.bare(
        COMMAND,
        "run",
        "--budget=20G",
        "-o",
        "p.json",
        "hpcc",
        LD_LIBRARY_PATH=OPENBLAS[0].parent,
        **alone,
    )
    assert result.status == 0, result
    page = show("p.json")
    keep_screenshots(page, "hpcc")
    assert column(page, "Routine")[0] == "dgemm"
    check_drawing_and_sorting(page, json.loads((shop.folder / "p.json").read_text()))
    narrow = page.locator("#flame .routine").last
    narrow.press("Enter")
    assert page.locator("#flame .routine").count() == 1


def test_keyboard_alone(shop, show):
    page = show(ROOT / "tests/profiles/version-1.json")

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        raise AssertionError(selector)

    tab_to("#theme")
    page.keyboard.press("Enter")
    assert page.locator("html.dark").count() == 1
    tab_to("#grouping input")
    page.keyboard.press("ArrowRight")
    assert len(set(column(page, "Routine"))) == len(column(page, "Routine"))
    page.keyboard.press("ArrowLeft")
    tab_to("#search")
    page.keyboard.type("dsygst")
    assert column(page, "Routine") == ["dsygst"]
    tab_to("#table td button")
    page.keyboard.press("Space")
    assert "FLOPs a byte" in page.inner_text(".details")
    tab_to("#flame button")
    before = page.locator("#flame button").count()
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert (
        page.locator("#flame .above").count(),
        page.locator("#flame button").count() < before,
    ) == (1, True)


def test_names_stay_text_and_an_empty_profile_draws(shop, show):
    page = show(awkward(shop))
    assert page.locator("img").count() == 0
    assert page.locator("#command").text_content() == AWKWARD.replace("\x1b", "?").replace(
        "\n", " "
    )
    for grouping in page.locator("#grouping span").all():
        grouping.click()
        # The kinds of work are flopspy's own words.
        assert ("script><img" in page.inner_text("#table")) == (grouping.inner_text() != "Kind")
    assert all("script><img" in page.inner_text(f"{each} table") for each in ("#samples", "#audit"))
    shop.bare(COMMAND, "run", "-o", "empty.json", "true")
    assert "No call was counted" in show("empty.json").inner_text("#warnings")
    assert page.locator(".outside:visible").count() == 0


def test_arithmetic_outside_counted_calls(shop, show):
    script = {"function": "step", "file": str(shop.write("train.py", "\nx = a + b\n")), "line": 2}
    kernel = sampled(1, "add", None, file=None, module="libadd.so", elementwise=True, script=script)
    lines = [sampled(0.2, line=line) for line in range(1, 21)]
    path = save(
        shop,
        "p.json",
        site(seconds=2),
        cpu_seconds=10,
        unseen=unseen(kernel, *lines, in_calls=2),
        audit=audit(place(executed_flops=45_000), in_calls=15_000, undecoded=1234),
    )
    page = show(path)

    def shares(section):
        widths = [
            each.bounding_box()["width"] for each in page.locator(f"{section} .split span").all()
        ]
        return [round(100 * width / sum(widths)) for width in widths]

    def rows(section):
        return [row.split("\t") for row in page.locator(f"{section} tbody tr").all_inner_texts()]

    assert (shares("#samples"), shares("#audit")) == ([20, 50, 30], [25, 75])
    assert "Other arithmetic ~50%" in page.inner_text("#samples .legend")
    assert rows("#samples")[0] == ["~1.00 s", "10.0%", "add", "element-wise", "libadd.so", "train.py:2 step", "x = a + b"]  # fmt: skip
    assert rows("#audit") == [["45.0 k", "75.0%", "grid.c:40 relax", "grid"]]
    assert "60,000 FLOPs were executed, and 12,000 counted" in page.inner_text("#audit")
    assert "1,234 executed instructions" in page.inner_text("#warnings")
    keep_screenshots(page, "outside")
    assert len(rows("#samples")) == 8
    page.locator("#samples button").press("Enter")
    assert len(rows("#samples")) == 21
    page.locator("#samples-grouping").get_by_text("Function").click()
    assert rows("#samples")[0] == ["~4.00 s", "40.0%", "grid.c relax", "", "grid"]
    page.locator("#samples-grouping").get_by_text("Library").click()
    assert [row[-1] for row in rows("#samples")] == ["grid", "libadd.so"]

    page.set_viewport_size({"width": 360, "height": 700})
    assert "x = a + b" not in show(path, "--no-source").content()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    keep_screenshots(page, "outside-narrow")


# Whether the first piece of an element's text is drawn to the left of the second.
IS_LEFT_OF = """(element, pieces) => {
    const text = element.firstChild;
    const [first, second] = pieces.map(piece => {
        const range = new Range(), start = text.data.indexOf(piece);
        range.setStart(text, start);
        range.setEnd(text, start + piece.length);
        return range.getBoundingClientRect();
    });
    return first.right <= second.left;
}"""


@pytest.mark.parametrize("name", ["ab\u202ecd", "ab\u2067cd\u2029", "חישוב", "حساب"])
def test_a_name_does_not_move_the_figures_beside_it(shop, show, name):
    page = show(named(shop, name))
    page.locator("#flame .routine").hover()
    note = page.locator("#flame-note")
    assert note.evaluate(IS_LEFT_OF, [name[:2], "12.0"])
    assert note.evaluate(IS_LEFT_OF, ["12.0", "kFLOP"])
    assert (name in column(page, "Routine")) == name.isalpha()


def test_rates_above_the_peak_are_left_out_everywhere(shop, show):
    real = timed(1, ("1000x1000x1000", 2, 0.1))
    mixed = timed(2, ("1000x1000x1000", 2, 0.5), ("2000x2000x2000", 16, 0.001))
    timeline = [{"seconds": a, "flops": b * 10**9} for a, b in ((0, 0), (0.4, 4), (0.401, 20), (0.8, 20))]  # fmt: skip
    page = show(save(shop, "p.json", real, mixed, machine=MACHINE, wall_seconds=0.8, timeline=timeline))  # fmt: skip
    assert (column(page, "GFLOP/s"), column(page, "Of peak")) == (["*", "20.0"], ["–", "20.0%"])  # noqa: RUF001
    assert "above the peak" in page.inner_text("#table-note")
    assert "FLOP/s" not in page.inner_text("#summary")
    assert page.locator("#roofline circle").count() == 1
    assert "At most 10.0 GFLOP/s" in page.inner_text("#timeline-note")
    page.locator("#table td button").first.click()
    assert page.locator(".details td:nth-child(5)").all_inner_texts() == ["*", "4.00"]
    page.locator("#grouping").get_by_text("Routine").click()
    assert column(page, "GFLOP/s") == ["*"]

    page = show(save(shop, "p.json", real, machine=MACHINE))
    assert ("20.0 GFLOP/s" in page.inner_text("#summary"), page.inner_text("#table-note")) == (True, "")  # fmt: skip


def test_source_is_shown_only_if_it_is_source_and_wanted(shop, show):
    files = [shop.write(name, "int secret;\r\n") for name in ("a.c", "a.key")]
    sites = [site(1, G - i, file=str(file)) for i, file in enumerate(files)]
    path = save(shop, "p.json", *sites, started_at=2**32)
    assert column(show(path), "Source") == ["int secret;", ""]
    assert "secret" not in show(path, "--no-source").content()
    assert (
        column(show(save(shop, "p.json", *sites, started_at=1)), "Source")[0]
        == "(changed since) int secret;"
    )


def test_trace_opens_in_chromiums_performance_panel(shop, browser, g):
    shop.bare(COMMAND, "run", "--trace", "-o", "p.json", "sh", "-c", f"{g} 2; {g} 3")
    trace = shop.bare(COMMAND, "report", "p.json", "--format=trace").stdout
    page = browser.new_page()
    page.goto("devtools://devtools/bundled/devtools_app.html")
    threads = page.evaluate(
        """async trace => {
            const model = (await import("./models/trace/trace.js")).TraceModel.Model.createWithAllHandlers();
            await model.parse(JSON.parse(trace).traceEvents);
            return [...model.parsedTrace().data.Renderer.processes.values()].flatMap(process => [...process.threads.values()])
                .map(thread => thread.entries.map(event => [event.name, event.args.shape, event.args.flops]));
        }""",
        trace,
    )
    call = ["dgemm", "10x20x30", G]
    assert sorted(threads) == [[call] * 2, [call] * 3]


def test_layers_open_as_a_tree_and_stack_as_a_flame_graph(shop, show):
    source = """
        import torch, torch.nn as nn
        model = nn.Sequential(nn.Sequential(nn.Linear(30, 20)), nn.Linear(20, 10))
        model.add_module("<img>", nn.Linear(10, 10))
        model(torch.ones(10, 30)).sum().backward()
    """
    page = show(shop.write("p.json", json.dumps(shop.run("--layers", TORCH, shop.write("a.py", source)).profile)))  # fmt: skip
    names = page.locator("#layer-table tbody td:first-child")
    assert names.all_inner_texts() == ["Sequential", "0", "1", "<img>"]
    names.nth(1).locator("button").click()
    cells = page.locator("#layer-table tbody tr").nth(2).locator("td").all_inner_texts()
    assert cells[:7] == ["0", "Linear", "24.0 k", "57.1%", "12.0 k", "12.0 k", ""]
    names.first.locator("button").press("Enter")
    assert names.count() == 1
    frames = page.locator("#flame button")
    assert sorted(frames.all_inner_texts()) == ["0", "0", "1", "<img>", "Sequential", "all"]
    page.locator("#stacking span", has_text="Code").click()
    assert "addmm" in frames.all_inner_texts()
    assert page.locator("img").count() == 0
