"""flop_budget()."""

import pytest

from harness import REFERENCE, TORCH


def test_blocks_nest_and_the_program_goes_on(script):
    script("""
        import pickle
        with pytest.raises(flopspy.FLOPBudgetExceeded) as outside, flopspy.flop_budget(5 * G) as outer:
            with pytest.raises(flopspy.FLOPBudgetExceeded) as inside, flopspy.flop_budget(G):
                g(100)
            assert (inside.value.budget, outer.total_flops, flopspy.budget_exceeded()) == (G, 2 * G, False)
            with flopspy.flop_budget(float("inf")): g(100)
        error = pickle.loads(pickle.dumps(outside.value))
        assert (error.budget, error.current, error.operation) == (5 * G, 6 * G, "dgemm")
        assert "72,000 FLOPs used (budget: 60,000)" in str(error)
        g(100)
        limited = flopspy.flop_budget(2 * G)(g)
        limited(2); limited(2)
        with pytest.raises(flopspy.FLOPBudgetExceeded): limited(3)
        with pytest.raises(flopspy.FLOPBudgetExceeded, match="mine"), flopspy.flop_budget(0):
            flopspy.add_flops("mine", 1)
            assert False
    """)


def test_other_errors_pass_unless_the_budget_was_exceeded(script):
    script("""
        with pytest.raises(KeyError), flopspy.flop_budget(G): g(); {}[0]
        for kind, seen in ((KeyError, flopspy.FLOPBudgetExceeded), (KeyboardInterrupt, KeyboardInterrupt)):
            with pytest.raises(seen), flopspy.flop_budget(0):
                try: g()
                except Exception:
                    assert flopspy.budget_exceeded()
                    raise kind
    """)


@pytest.mark.parametrize("budget", [0, 1e15])
def test_ctrl_c_during_a_call_is_kept_and_ends_the_block(shop, budget):
    """The signal comes from within the native call, which is the block's last."""
    library = shop.library(
        "signalling.so", "void work(void) { raise(SIGINT); G(); }", link=REFERENCE
    )
    shop.python(f"""
        import ctypes, signal, flopspy, pytest
        signal.signal(signal.SIGINT, signal.default_int_handler)
        work = type("Work", (), {{"__matmul__": ctypes.CDLL("{library}").work}})()
        with pytest.raises(KeyboardInterrupt):
            with flopspy.flop_budget({budget}) as block: work @ 1
        flopspy.add_flops("later", 1e16)
        assert block.total_flops == 12_000
    """)


def test_only_the_task_that_opened_it_is_stopped(script):
    script("""
        import asyncio
        async def bystander():
            for _ in range(20): await asyncio.sleep(0.002); g()
        async def main():
            other = asyncio.create_task(bystander())
            with pytest.raises(flopspy.FLOPBudgetExceeded), flopspy.flop_budget(0):
                await asyncio.to_thread(g); await other; g()
                raise SystemExit("it was not stopped")
            await other
        asyncio.run(main())
        for decorator in (flopspy.flop_budget(1), flopspy.region("r")):
            with pytest.raises(TypeError, match="inside it"): decorator(main)
    """)


def test_clean_up_is_not_cut_short_and_zero_is_not_silent(script):
    script("""
        import contextlib
        class Resource:
            def __enter__(self): return self
            def __exit__(self, *_): g(); self.is_closed = True
        with pytest.raises(flopspy.FLOPBudgetExceeded), contextlib.ExitStack() as stack:
            stack.enter_context(flopspy.flop_budget(0))
            with Resource() as resource: pass
        assert resource.is_closed
        with pytest.warns(flopspy.FlopspyWarning, match="No FLOPs"), flopspy.flop_budget(1): a + a
    """)


def test_display_prints_the_breakdown(script):
    result = script("""
        with pytest.raises(flopspy.FLOPBudgetExceeded), flopspy.flop_budget("20k", display=True): g(9)
    """)
    assert "120.0% of the budget of 20.0 kFLOP" in result.stdout
    assert "dgemm" in result.stdout


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_spend_the_budget(script, method):
    script(f"""
        import multiprocessing, time
        if __name__ == "__main__":
            with pytest.raises(flopspy.FLOPBudgetExceeded) as stopped, flopspy.flop_budget(100 * G):
                with multiprocessing.get_context("{method}").Pool(2) as pool:
                    pool.map_async(g, [10**9] * 2)
                    for _ in range(60_000): time.sleep(0.001)
                    raise SystemExit("it was not stopped")
            assert stopped.value.current > 100 * G and not multiprocessing.active_children()
    """)


def test_a_thread_that_waits_for_futures_is_stopped_and_no_lock_is_left_held(script):
    script("""
        import concurrent.futures as futures
        with futures.ThreadPoolExecutor(2) as pool:
            for _ in range(30):
                with pytest.raises(flopspy.FLOPBudgetExceeded), flopspy.flop_budget(20 * G):
                    for _ in range(100_000): pool.submit(g).result()
                    raise SystemExit("it was not stopped")
    """)


def test_a_pipe_stays_in_step(script):
    script("""
        import multiprocessing
        def produce(sender):
            for number in range(10**9): g(); sender.send((number, bytes(100_000)))
        receiver, sender = multiprocessing.Pipe()
        multiprocessing.get_context("fork").Process(target=produce, args=(sender,), daemon=True).start()
        numbers = []
        for _ in range(100):
            with pytest.raises(flopspy.FLOPBudgetExceeded), flopspy.flop_budget(2 * G):
                while True: numbers.append(receiver.recv()[0])
        assert numbers == list(range(len(numbers)))
    """)


@pytest.mark.heavy
@pytest.mark.parametrize("jobs", [1, 2])
def test_grid_search(script, jobs):
    script(f"""
        from sklearn.linear_model import Ridge
        from sklearn.model_selection import GridSearchCV
        x = np.random.default_rng(0).normal(size=(600, 80))
        def search(jobs, size): return GridSearchCV(Ridge(), {{"alpha": range(1, size + 1)}}, n_jobs=jobs).fit(x, x[:, 0])
        with flopspy.count() as serial: search(1, 4)
        with flopspy.flop_budget(serial.total_flops) as same: search({jobs}, 4)
        # Each of the 20 fits forms X'X from 480 rows.
        assert same.total_flops == serial.total_flops > 20 * 480 * 80 * 81
        warnings.simplefilter("ignore")
        for budget in (0, serial.total_flops):
            with pytest.raises(flopspy.FLOPBudgetExceeded) as stopped, flopspy.flop_budget(budget):
                search({jobs}, 400 if {jobs} > 1 else 8)
            assert budget < stopped.value.current < 50 * serial.total_flops
        assert search({jobs}, 4).best_params_ == {{"alpha": 1}}
    """)


@pytest.mark.heavy
def test_pytorch_goes_on_afterwards(script):
    source = """
        import torch
        model, x = torch.nn.Linear(30, 20), torch.ones(10, 30)
        with pytest.raises(flopspy.FLOPBudgetExceeded), flopspy.flop_budget(0), torch.no_grad():
            y = x @ x.T
        assert torch.is_grad_enabled()
        with pytest.raises(flopspy.FLOPBudgetExceeded) as stopped, flopspy.flop_budget(5 * G):
            while True: model(x).sum().backward()
        assert (stopped.value.current, stopped.value.operation) == (6 * G, "mm")
        assert model.weight.grad[0, 0] == 30
        hooked = []
        def hook(gradient):
            hooked.append(1)
            hooked.append(2)
        inputs = x.clone().requires_grad_()
        inputs.register_hook(hook)
        loss = model(inputs).sum()
        with pytest.raises(flopspy.FLOPBudgetExceeded), flopspy.flop_budget(0):
            loss.backward()
            hooked.append("after")
        assert hooked == [1, 2] and inputs.grad is not None
    """
    script(source, python=TORCH)
