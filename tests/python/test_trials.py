"""Budgets in real training: soft ones, one thread's, and whom a passed one stops."""

import pytest

from harness import TORCH

# It needs no NumPy, so that each version of Python can run it.
DECLARED = """
        import asyncio, contextlib, threading, time, flopspy
        from concurrent.futures import ThreadPoolExecutor
        def g(times=1):
            for _ in range(times): flopspy.add_flops("kernel", 10)
"""


def test_a_soft_budget_raises_nothing(script):
    script("""
        seen = []
        with flopspy.flop_budget(2 * G, soft=True) as block:
            for _ in range(4): g(), seen.append(block.exceeded)
            assert flopspy.budget_exceeded()
        assert (seen, block.exceeded, block.total_flops) == ([False, False, True, True], True, 4 * G)
        assert block.report().profile["budget"]["exceeded"]
        assert flopspy.flop_budget(1, soft=True)(lambda: g() or 7)() == 7
        with pytest.raises(ValueError, match='"all" or "this"'): flopspy.count(threads="mine")
    """)


def test_parallel_trials_have_their_own_counts_and_budgets(shop, python):
    source = f"""{DECLARED}
        together = threading.Barrier(4, timeout=60)
        def trial(calls):
            try:
                with flopspy.flop_budget(25, threads="this") as block:
                    together.wait()
                    try: g(calls)
                    finally: together.wait()
            except flopspy.FLOPBudgetExceeded: calls = None
            return calls, block.total_flops, block.report().profile["total_flops"]
        with flopspy.count() as everything, ThreadPoolExecutor(4) as pool:
            for _ in range(2):
                found = list(pool.map(trial, (1, 2, 2, 50)))
                assert found == [(1, 10, 10), (2, 20, 20), (2, 20, 20), (None, 30, 30)], found
        assert everything.total_flops == 160
    """
    shop.python(source, python=python)


@pytest.mark.heavy
def test_one_threads_count_has_the_work_done_for_it(script):
    """Checkpoints nested this deep run on another of autograd's threads. KMeans uses OpenMP's."""
    source = """
        import threading, torch
        from sklearn.cluster import KMeans
        from torch.utils.checkpoint import checkpoint
        x, w, threads = np.random.default_rng(0).random((2048, 30)), torch.eye(8), set()
        def nested(y, depth=70):
            threads.add(threading.get_ident())
            return checkpoint(nested, y @ w, depth - 1, use_reentrant=True) if depth else y @ w
        def work():
            KMeans(8, init=x[:8], n_init=1, max_iter=3, tol=0).fit(x)
            nested(torch.ones(4, 8, requires_grad=True)).sum().backward()
        warnings.simplefilter("ignore")
        with flopspy.count() as everything, flopspy.count(threads="this") as own:
            work()
            other = threading.Thread(target=g)
            other.start(), other.join()
        assert len(threads) > 1
        assert own.total_flops == own.report().profile["total_flops"] == everything.total_flops - G
    """
    script(source, python=TORCH, OMP_NUM_THREADS=2)


def test_threads_started_in_the_block_are_stopped_and_older_ones_never(shop, python):
    source = f"""{DECLARED}
        passed, done, ends = threading.Event(), threading.Event(), []
        def older(): passed.wait(), g(5), ends.append("older"), done.set()
        def idle(): done.wait(), ends.append("idle")
        def younger():
            try: g(50)
            except flopspy.FLOPBudgetExceeded: ends.append("stopped")
            passed.set()
        threading.Thread(target=older).start()
        try:
            with flopspy.flop_budget(25) as block:
                with ThreadPoolExecutor(2) as pool: pool.submit(idle), pool.submit(younger)
        except flopspy.FLOPBudgetExceeded: ends.append("opener")
        assert (ends, block.total_flops) == (["stopped", "older", "idle", "opener"], 80), ends
    """
    shop.python(source, python=python)


def test_tasks_started_in_the_block_are_stopped_and_older_ones_never(shop, python):
    source = f"""{DECLARED}
        async def steps(done, count=50):
            for _ in range(count):
                g(), done.append(1)
                await asyncio.sleep(0)
        @contextlib.asynccontextmanager
        async def budget():
            with flopspy.flop_budget(25): yield
        async def main():
            by_older, by_children, passed = [], [], asyncio.Event()
            async def older(): await passed.wait(), await steps(by_older, 5)
            task = asyncio.create_task(older())
            with contextlib.suppress(flopspy.FLOPBudgetExceeded):
                async with budget():
                    try: ends = await asyncio.gather(steps(by_children), steps(by_children), return_exceptions=True)
                    finally: passed.set(), await task
            assert (len(by_older), len(by_children)) == (5, 2)
            own = []
            with contextlib.suppress(flopspy.FLOPBudgetExceeded):
                async with budget(): await steps(own)
            assert len(own) == 2
        asyncio.run(main())
    """
    shop.python(source, python=python)
