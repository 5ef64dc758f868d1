"""Throughput, its Lightning callback, and peaks."""

import csv
import os
import re
from pathlib import Path

import pytest

from harness import TORCH, G


@pytest.mark.heavy
def test_equals_lightnings_on_the_same_updates(script):
    source = """
        import random
        from lightning.fabric.utilities import Throughput
        for seed in range(200):
            dice = random.Random(seed)
            options = dict(available_flops=dice.choice([None, 1e12]), world_size=dice.choice([1, 3]), window_size=dice.randint(2, 6), separator=dice.choice("/|"))
            both = Throughput(**options), flopspy.Throughput(**options)
            has_lengths, share = dice.random() < 0.5, dice.choice([0, 0.7, 1])
            time = samples = 0
            for batches in range(1, 20):
                time, samples = time + dice.random(), samples + dice.randint(1, 9)
                update = dict(time=time, batches=batches, samples=samples, lengths=7 * samples if has_lengths else None, flops=dice.randrange(10**12) if dice.random() < share else None)
                for each in both:
                    if batches == 10: each.reset()
                    each.update(**update)
                assert both[0].compute() == both[1].compute()
        for bad in ({"time": 1}, {"time": 0.5}, {"batches": 1}, {"samples": 2}, {"batches": 9}, {"lengths": 3}, {"lengths": 9}):
            errors = []
            for kind in (Throughput, flopspy.Throughput):
                each = kind(); each.update(time=1, batches=1, samples=2)
                with pytest.raises((ValueError, RuntimeError)) as error: each.update(**{"time": 2, "batches": 2, "samples": 4, **bad})
                errors.append(error.type)
            assert errors[0] is errors[1], bad
    """
    script(source, python=TORCH)


def test_measures_and_loses_nothing_to_a_bad_update(script):
    script("""
        throughput = flopspy.Throughput(available_flops=10 * G, window_size=2, measure=True)
        with pytest.raises(RuntimeError, match="update"): throughput.compute()
        g(9); throughput.update(time=1, batches=1, samples=1)
        g(4)
        for bad in (0.5, float("nan")):
            with pytest.raises(ValueError, match="time was 1"): throughput.update(time=bad, batches=2, samples=2)
        throughput.update(time=3, batches=2, samples=2)
        assert [throughput.compute()[f"device/{key}"] for key in ("flops_per_sec", "mfu")] == [2 * G, 0.2]
        for options in ({"window_size": 1}, {"world_size": 0}, {"available_flops": -1}):
            with pytest.raises(ValueError, match=next(iter(options))): flopspy.Throughput(**options)
    """)


def test_peaks(script):
    result = script("""
        peak = flopspy.get_available_flops
        assert peak("NVIDIA H100 80GB HBM3", "torch.bfloat16") == 989.4e12
        assert peak("NVIDIA A100-SXM4-40GB", "tfloat32") == 156e12
        assert [peak(name, "bfloat16") for name in ("TPU v4", "tpu-v4", "v5litepod-8", "TPU v5 lite")] == [275e12] * 2 + [197e12] * 2
        for unknown in (("NVIDIA H100", "float16"), ("Tesla T4", "float8_e4m3fn"), ("cpu", "bool")):
            with pytest.warns(flopspy.FlopspyWarning, match="not known"): assert peak(*unknown) is None
        assert peak("cpu", np.float32) == 2 * peak("cpu", np.dtype("float64"))
        import os; one = [min(os.sched_getaffinity(0))]
        for thread in os.listdir("/proc/self/task"): os.sched_setaffinity(int(thread), one)
        print(peak("cpu", "float64"))
    """)
    limit = Path(
        f"/sys/devices/system/cpu/cpu{min(os.sched_getaffinity(0))}/cpufreq/cpuinfo_max_freq"
    )
    megahertz = re.search(r"cpu MHz\s*: (\d+)", Path("/proc/cpuinfo").read_text())[1]
    hertz = int(limit.read_text()) * 1e3 if limit.exists() else int(megahertz) * 1e6
    assert round(int(result.stdout) / hertz) in (4, 8, 16, 32)


@pytest.mark.heavy
@pytest.mark.parametrize("strategy", ["ddp", pytest.param("ddp_spawn", marks=pytest.mark.soak)])
def test_callback_in_a_fit_of_two_ranks(shop, strategy):
    source = f"""
        import collections, lightning, torch
        from lightning.pytorch.loggers import CSVLogger
        from flopspy.lightning import ThroughputMonitor
        class Model(lightning.LightningModule):
            def __init__(self):
                super().__init__(); self.layer = torch.nn.Linear(30, 20)
            def training_step(self, batch): return self.layer(batch["x"]).sum()
            def validation_step(self, batch): self.layer(batch["x"])
            def configure_optimizers(self): return torch.optim.SGD(self.parameters(), 0.1)
        if __name__ == "__main__":
            data = torch.utils.data.DataLoader([collections.UserDict(x=torch.ones(30))] * 100, 10)
            trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="{strategy}", max_epochs=2, log_every_n_steps=1, enable_progress_bar=False,
                logger=CSVLogger(".", "", ""), callbacks=ThroughputMonitor(window_size=4))
            trainer.fit(Model(), data, data)
    """
    shop.python(source, python=TORCH, GLOO_SOCKET_IFNAME="lo", MASTER_ADDR="127.0.0.1")
    with (shop.folder / "metrics.csv").open() as file:
        rows = [{k: float(v) for k, v in row.items() if v} for row in csv.DictReader(file)]
    for stage, flops in (("train", 2 * G), ("validate", G)):
        full = [row for row in rows if f"{stage}/device/mfu" in row]
        assert [row[f"{stage}/samples"] for row in full] == list(range(40, 101, 10))
        for row in full:
            rate = row[f"{stage}/device/flops_per_sec"]
            assert rate / row[f"{stage}/device/batches_per_sec"] == pytest.approx(flops)
            assert row[f"{stage}/flops_per_sec"] == pytest.approx(2 * rate)


@pytest.mark.heavy
def test_callback_logs_each_optimizer_step_and_tells_mfu_from_hfu(script):
    source = """
        import lightning, torch
        from flopspy.lightning import ThroughputMonitor
        from torch.utils.checkpoint import checkpoint
        entries = []
        class Logger(lightning.pytorch.loggers.CSVLogger):
            def log_metrics(self, metrics, step=None): entries.append((step, metrics))
        class Model(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(8, 8)
            def training_step(self, x): return checkpoint(lambda x: self.layer(x).tanh(), x, use_reentrant=False).sum()
            def configure_optimizers(self): return torch.optim.SGD(self.parameters(), lr=0.01)
        lightning.Trainer(
            accelerator="cpu", max_epochs=1, accumulate_grad_batches=4, log_every_n_steps=1, logger=Logger("."),
            callbacks=[ThroughputMonitor(window_size=2, available_flops=512)], enable_checkpointing=False, enable_progress_bar=False,
        ).fit(Model(), torch.utils.data.DataLoader(torch.ones(48, 8), batch_size=4))
        assert [(step, each["train/batches"]) for step, each in entries] == [(0, 4), (1, 8), (2, 12)], entries
        # A batch is three products of 512: forward, forward again, and the weights' gradient.
        last = entries[-1][1]
        shares = [last[f"train/device/{key}"] / last["train/device/batches_per_sec"] for key in ("mfu", "hfu")]
        assert shares == pytest.approx([2, 3])
    """
    script(source, python=TORCH)
