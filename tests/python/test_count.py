"""Importing the package, and count()."""

import json
import re
import shutil
import signal
import sys

import pytest

from harness import BUILD, COMMAND, LIBRARY, PACKAGE, ROOT, TORCH, G
from versions import NEWEST_TORCHES

NUMPY = "import numpy as np; a, b = np.ones((10, 30)), np.ones((30, 20)); a @ b\n"


@pytest.mark.parametrize("order", ["import flopspy\n" + NUMPY, NUMPY + "import flopspy\n"])
def test_import_attaches_in_either_order_and_says_nothing(shop, order):
    source = f"import os; before = os.popen('env').read()\n{order}"
    source += "with flopspy.count() as c: a @ b\nassert os.popen('env').read() == before\nprint(c)"
    result = shop.python(source)
    assert (result.stdout, result.stderr) == ("<flopspy: 12,000 FLOPs in 1 calls>\n", "")


def test_import_brings_no_framework_and_has_all_its_names(shop):
    shop.python("""
        import sys, flopspy
        assert not {"numpy", "torch", "sklearn", "multiprocessing"} & set(sys.modules)
        for name in flopspy.__all__: getattr(flopspy, name)
        assert not {"numpy", "torch", "sklearn"} & set(sys.modules)
        assert flopspy.get_compute_capability() == 0.0
    """)


def test_settings_work_from_the_import_on(shop):
    source = f"import flopspy\n{NUMPY}a @ b"
    result = shop.python(source, FLOPSPY_REPORT="stderr", FLOPSPY_OUTPUT=shop.output)
    assert (result.flops, result.reports) == (2 * G, 1)
    stopped = shop.bare(sys.executable, "script.py", PYTHONPATH=PACKAGE, FLOP_BUDGET=G)
    assert stopped.status == -signal.SIGABRT
    assert "budget exceeded: dgemm" in stopped.stderr
    bad = shop.bare(sys.executable, "script.py", PYTHONPATH=PACKAGE, FLOP_BUDGET="lots")
    assert "ImportError: flopspy: FLOP_BUDGET='lots'" in bad.stderr


@pytest.mark.parametrize("quiet", [0, 1])
def test_preloaded_library_is_shared(shop, quiet):
    source = f"import flopspy\n{NUMPY}with flopspy.count() as c, flopspy.region('r'): a @ b\nprint(c.total_flops)"
    result = shop.python(
        source, LD_PRELOAD=LIBRARY, FLOPSPY_OUTPUT=shop.output, FLOPSPY_QUIET=quiet
    )
    assert (result.stdout, result.flops, result.by_region) == (f"{G}\n", 2 * G, {"r": G})
    assert result.reports == 1


def test_another_version_is_refused(shop):
    other = shop.library("other.so", 'const char *flopspy_version() { return "0.1.0"; }')
    result = shop.bare(sys.executable, "-c", "import flopspy", PYTHONPATH=PACKAGE, LD_PRELOAD=other)
    assert "libflopspy.so 0.1.0 is preloaded" in result.stderr


def test_a_preloaded_child_of_an_import_has_its_own_run(shop, g):
    result = shop.python(f"import flopspy, os; os.system('LD_PRELOAD={LIBRARY} {g}')")
    assert result.reports == 1


def test_blocks_are_live_nest_and_do_not_leak(script):
    script("""
        g()
        with flopspy.count() as outer:
            assert outer.total_flops == 0
            g()
            with flopspy.count() as inner:
                g(2)
                assert (outer.total_flops, inner.total_flops) == (3 * G, 2 * G)
                assert inner.report().profile["total_flops"] == 2 * G
            flopspy.add_flops("mine", 2**70)
        with flopspy.count() as later: g(600)
        g()
        for block, flops in ((inner, 2 * G), (outer, 3 * G + 2**70), (later, 600 * G)):
            assert block.total_flops == block.report().profile["total_flops"] == flops
        assert [site["file"] for site in outer.report().profile["sites"]] == [__file__] * 2
    """)


def test_many_blocks_do_not_fill_the_ledger(script):
    script("""
        for _ in range(20_000):
            with flopspy.count() as c: g()
        assert c.report().profile["warnings"] == []
    """)


def test_workers_that_have_ended_cost_a_block_nothing(script):
    """A block copies the counters that it looks at, so its memory tells how many those are."""
    script("""
        import os, tracemalloc
        def in_worker():
            if os.fork() == 0:
                with flopspy.region("r"): g(); a @ b; a @ b
                os._exit(0)
        def memory_of(block):
            tracemalloc.start()
            with block(): g()
            return tracemalloc.get_traced_memory()[1], tracemalloc.stop()
        blocks = (flopspy.count, lambda: flopspy.Tracker().start("model"))
        for _ in range(2): before = [memory_of(block)[0] for block in blocks]
        with flopspy.count() as everything:
            for _ in range(4):
                for _ in range(50): in_worker()
                for _ in range(50): os.wait()
        assert everything.report().profile["total_flops"] == 600 * G
        for _ in range(2): after = [memory_of(block)[0] for block in blocks]
        assert all(late < early + 2000 for early, late in zip(before, after)), (before, after)
    """)


def test_a_block_has_just_its_part_of_workers_that_come_and_go(script):
    script("""
        import multiprocessing, os
        context = multiprocessing.get_context("fork")
        def serve(pipe):
            flopspy.region("r").__enter__()
            while times := pipe.recv(): g(times); pipe.send(None)
            os._exit(0)
        class Worker:
            def __init__(self):
                self.pipe, theirs = context.Pipe()
                self.process = context.Process(target=serve, args=(theirs,)); self.process.start()
            def do(self, times): self.pipe.send(times); self.pipe.recv(); return self
            def end(self): self.pipe.send(0); self.process.join()
        Worker().do(100).end()
        leaving, staying, idle = Worker().do(200), Worker().do(300), Worker()
        with flopspy.count() as c, flopspy.Tracker().start("model") as tracker:
            leaving.do(1).end()
            assert tracker.batch()["overall_flop"] == G
            with flopspy.count() as inner: Worker().do(2).end(); staying.do(4)
            assert tracker.batch()["overall_flop"] == 7 * G
            idle.do(8); late = Worker().do(16)
        for each in (staying, idle, late): each.do(400).end()
        assert inner.report().profile["total_flops"] == 6 * G
        assert c.report().profile["total_flops"] == tracker.report().overall_flop == 31 * G
        with flopspy.count() as last: g()
        assert not last.report().profile.get("regions")
    """)


def test_report_prints_displays_and_saves(shop, script):
    result = script("""
        with flopspy.count() as c, flopspy.region("<b>é"): g()
        print(c.report())
        assert "&lt;b&gt;é" in c.report()._repr_html_() and "<b>" not in c._repr_html_()
        c.report().save("block.json")
        g()
        flopspy.write_profile("all-%r.json")
    """)
    assert re.search(r"dgemm +10x20x30 +script.py:6 g", result.stdout)
    assert shop.bare(COMMAND, "report", "block.json").stdout == result.stdout
    assert json.loads((shop.folder / "all-0.json").read_text())["total_flops"] == 2 * G


POOLS = {
    **{
        method: f"multiprocessing.get_context('{method}').Pool(2).map"
        for method in ("fork", "spawn", "forkserver")
    },
    "threads": "concurrent.futures.ThreadPoolExecutor(2).map",
    "joblib": "lambda f, items: joblib.Parallel(2)(map(joblib.delayed(f), items))",
}


@pytest.mark.parametrize("preload", [None, LIBRARY])
@pytest.mark.parametrize("pool", POOLS)
def test_workers_are_covered_and_follow_regions(shop, pool, preload):
    source = f"""
        import concurrent.futures, multiprocessing, joblib, work
        if __name__ == "__main__":
            import flopspy
            with flopspy.region("start"):
                run = {POOLS[pool]}
                list(run(work.work, range(50)))
            with flopspy.count() as c, flopspy.region("r"):
                list(run(work.work, range(7)))
            profile = c.report().profile
            print(c.total_flops, profile["warnings"], [(r["name"], r["flops"]) for r in profile["regions"]])
    """
    shop.write("work.py", NUMPY.replace("; a @ b", "") + "def work(_): a @ b")
    assert shop.python(source, LD_PRELOAD=preload).stdout == f"{7 * G} [] [('r', {7 * G})]\n"


def test_workers_are_covered_from_a_folder_with_spaces(shop):
    package = shop.folder / "my: projects"
    shutil.copytree(ROOT / "python", package)
    (package / ".flopspy.mesonpy.libs").mkdir()
    shutil.copy(BUILD / "libflopspy.so", package / ".flopspy.mesonpy.libs")
    result = shop.python(f"""
        import sys; sys.path.insert(0, {str(package)!r})
        import flopspy, joblib, numpy as np
        with flopspy.count() as c:
            joblib.Parallel(2)([joblib.delayed(np.dot)(np.ones((10, 30)), np.ones((30, 20)))] * 3)
        print(c.total_flops)
    """)
    assert (result.stdout, result.stderr) == (f"{3 * G}\n", "")


def test_a_workers_block_covers_neither_its_parent_nor_its_siblings(script):
    script("""
        import multiprocessing
        barrier = multiprocessing.Barrier(3)
        def work(times):
            with flopspy.count() as c:
                barrier.wait(); g(times); barrier.wait()
            assert c.total_flops == times * G
        workers = [multiprocessing.Process(target=work, args=(n,)) for n in (1, 2)]
        with flopspy.count() as whole:
            for each in workers: each.start()
            barrier.wait(); g(4); barrier.wait()
            for each in workers: each.join()
        assert (whole.total_flops, [each.exitcode for each in workers]) == (7 * G, [0, 0])
    """)


@pytest.mark.parametrize("pool", ["fork", "forkserver", "joblib"])
def test_an_earlier_pool_is_warned_of(shop, pool):
    shop.python(f"""
        import multiprocessing, joblib, pytest
        if __name__ == "__main__":
            run = {POOLS[pool]}
            run(abs, range(4))
            import flopspy
            with pytest.warns(flopspy.FlopspyWarning, match="Import flopspy first") as told:
                with flopspy.count() as c: flopspy.add_flops("mine", 1)
            assert told[0].filename == __file__
            assert [each["code"] for each in c.report().profile["warnings"]] == ["unseen_pool"]
    """)


@pytest.mark.parametrize(
    ("work", "said"),
    [
        ("a + a", "No FLOPs were counted"),
        ("g(); np.einsum('i,i', [1], [1])", "An einsum of operands"),
        (
            "g(); __import__('subprocess').run([__import__('sys').executable, '-c', 'import numpy; numpy.eye(9) @ numpy.eye(9)'])",
            "computed meanwhile",
        ),
        ("g(); __import__('os').system('env -i /bin/true')", "started without LD_PRELOAD"),
    ],
)
def test_an_undercount_is_never_silent(script, work, said):
    script(f"""
        with pytest.warns(flopspy.FlopspyWarning, match={said!r}), flopspy.count() as c:
            {work}
        assert c.report().profile["warnings"]
    """)


def test_overlapping_regions_are_warned_of(script):
    script("""
        def batches():
            with flopspy.region("load"): yield
        loader = batches()
        with pytest.warns(flopspy.FlopspyWarning, match="overlapped"), flopspy.region("train"): next(loader)
        with pytest.warns(flopspy.FlopspyWarning, match="overlapped"): list(loader)
    """)


def test_misuse_is_clear_and_loses_nothing(script):
    script("""
        import pickle
        with flopspy.count() as c:
            g()
            for error, said, misuse in [
                (RuntimeError, "Make a new one", c.__enter__),
                (RuntimeError, "with flopspy.count", flopspy.count().report),
                (TypeError, "Pass its total", lambda: pickle.dumps(c)),
                (TypeError, "must be a string", lambda: flopspy.region(3)),
                (ValueError, "some text", lambda: flopspy.region("")),
                (ValueError, "from 0 to", lambda: flopspy.add_flops("a", -1)),
                (ValueError, "from 0 to", lambda: flopspy.flop_budget(float("nan"))),
                (ValueError, "from 0 to", lambda: flopspy.flop_budget(-1)),
                (ValueError, "'2 TFLOP/s' is a rate", lambda: flopspy.flop_budget("2 TFLOP/s")),
                (TypeError, "such as 1e9", lambda: flopspy.flop_budget(None)),
                (FileNotFoundError, "make its folder", lambda: flopspy.write_profile("no/p.json")),
            ]:
                with pytest.raises(error, match=said): misuse()
            g()
        assert c.total_flops == 2 * G
        assert [flopspy.flop_budget(n).budget for n in ("1,5k", 1500.7, np.int8(3), np.float32(2))] == [1500, 1500, 3, 2]
    """)


@pytest.mark.heavy
def test_notebook(shop):
    result = shop.python(
        f"""
        import nbclient, nbformat.v4 as format
        cells = [{NUMPY!r}, "import flopspy", "with flopspy.count() as c: a @ b", "c.report()",
                 "with flopspy.flop_budget(1e4):\\n    while True: a @ b", "print(c.total_flops)"]
        notebook = format.new_notebook(cells=[format.new_code_cell(cell) for cell in cells])
        nbclient.NotebookClient(notebook, allow_errors=True, extra_arguments=["--HistoryManager.enabled=0"]).execute()
        shown, stopped, after = (cell.outputs[0] for cell in notebook.cells[3:])
        print(shown.data["text/html"], stopped.ename, after.text)
        """,
        python=TORCH,
    )
    assert re.search(rf"(?s)^<pre.*dgemm.*</pre> FLOPBudgetExceeded {G}", result.stdout)


@pytest.mark.heavy
@pytest.mark.parametrize("first", ["flopspy", "torch"])
@pytest.mark.parametrize("python", NEWEST_TORCHES)
def test_pytorch_in_either_order(shop, first, python):
    source = f"""
        import {first}, torch, torch.nn as nn, warnings
        def work():
            nn.Conv2d(4, 8, 3)(torch.ones(2, 4, 8, 8)).sum().backward()
            nn.LSTM(64, 128)(torch.ones(20, 4, 64))
            nn.functional.scaled_dot_product_attention(*[torch.ones(2, 4, 128, 64)] * 3)
            torch.linalg.solve(torch.eye(10), torch.ones(10)), torch.ones(10, 30) @ torch.ones(30, 20)
        work()
        import flopspy
        with flopspy.count() as c: work()
        print(c.total_flops, c.report().profile["warnings"])
        with warnings.catch_warnings(record=True) as told, flopspy.count() as c:
            torch.ao.nn.quantized.Conv2d(4, 8, 3)(torch.quantize_per_tensor(torch.ones(1, 4, 8, 8), 1, 0, torch.quint8))
        print(c.total_flops, any(each.category is flopspy.FlopspyWarning for each in told))
    """
    flops = 2 * (2 * 2 * 8 * 36 * 4 * 9) + 15_728_640 + 33_554_432 + 815 + G
    assert shop.python(source, python=python).stdout == f"{flops} []\n{2 * 8 * 36 * 4 * 9} False\n"


@pytest.mark.heavy
@pytest.mark.parametrize(("start", "warns"), [("", False), ("driver.cuInit(0)", True)])
def test_cuda_that_started_first_is_warned_of(shop, start, warns):
    source = "int state = 3; void cuInit() { state = 0; } int cuCtxGetDevice() { return state; } void cuGraphLaunch() {}"
    driver = shop.library("libcuda.so.1", source)
    result = shop.python(f"""
        import ctypes; driver = ctypes.CDLL("{driver}"); {start}
        import flopspy
        with flopspy.count(): flopspy.add_flops("mine", 1)
    """)
    assert ("CUDA was started before" in result.stderr) == warns


@pytest.mark.parametrize("start", [["-m", "flopspy"], ["-Bmflopspy"]])
def test_python_m_flopspy_is_the_command(shop, start):
    def run(*words):
        return shop.bare(sys.executable, *start, *words, PYTHONPATH=PACKAGE)

    result = run("run", "-o", shop.output, sys.executable, "-c", f"{NUMPY}exit(7)")
    assert (result.status, result.flops, result.reports) == (7, G, 1)
    assert run("--version").stdout == shop.bare(COMMAND, "--version").stdout
    assert run("no-such-command").status == 2
