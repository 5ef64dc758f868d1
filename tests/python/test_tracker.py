"""Tracker, with real models, tokenizers and logging clients."""

import csv
import functools
import json

import pytest

from harness import TORCH, G

pytestmark = pytest.mark.heavy

MODEL = """
        import torch, torch.nn as nn
        model, x, labels = nn.Linear(30, 20), torch.ones(10, 30), torch.zeros(10, dtype=int)
        optimizer, loss_fn = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9), nn.CrossEntropyLoss()
        def train():
            optimizer.zero_grad(); loss_fn(model(x), labels).backward(); optimizer.step()
        def parts(report): return [getattr(report, f"{part}_flop") for part in "model_forward model_backward loss_forward loss_backward optimizer".split()]
"""
# As the manual's table has it: 200 logits, and 620 parameters with momentum.
STEP = [G, G, 4 * 200, 3 * 200, 4 * 620]


@pytest.fixture
def torch(script):
    return functools.partial(script, python=TORCH)


def test_parts_of_a_training_run(shop, torch):
    result = torch(f"""{MODEL}
        import copy, pickle
        with flopspy.FLOPpyTracker("=cmd()") as tracker:
            tracker.start(model, optimizer, loss_fn, export_path="run.csv")
            for _ in range(2):
                for _ in range(3): train(); snapshot = tracker.batch()
                tracker.epoch()
            copy.deepcopy(loss_fn)(x, labels)
            assert b"_Hook" not in pickle.dumps(loss_fn) and copy.deepcopy(tracker) is tracker
        train()
        report = tracker.report()
        assert parts(report) == [6 * n for n in {STEP}], parts(report)
        assert report.overall_flop == sum(parts(report)) == snapshot["overall_flop"]
        assert (report.overall_bop, report.optimizer_bop) == (32 * report.overall_flop, 32 * report.optimizer_flop)
        assert (report.model_architecture, report.model_device, report.loss_type) == ("torch.nn.modules.linear.Linear", "CPU", "CrossEntropyLoss")
        assert report.system.torch_version == torch.__version__
        assert "optimizer_flop" in report.estimates and "model_forward_flop" not in report.estimates
        assert not loss_fn._forward_hooks and not optimizer._optimizer_step_post_hooks
        print(report)
    """)
    marked = [line.split()[0] for line in result.stdout.splitlines() if line.endswith("estimate")]
    assert marked == ["loss", "loss", "optimizer", "overall"]
    with (shop.folder / "run.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["kind"] for row in rows] == (["batch"] * 3 + ["epoch"]) * 2 + ["summary"]
    assert [int(row["overall_flop"]) // sum(STEP) for row in rows] == [1, 2, 3, 3, 4, 5, 6, 6, 6]
    assert rows[0]["run_name"] == "'=cmd()"


def test_function_losses_closures_and_narrow_types(torch):
    torch(f"""{MODEL}
        def track(work, loss=None):
            tracker = flopspy.Tracker().run(model=model, optimizer=optimizer, loss_fn=loss); work()
            return tracker.stop().report()
        loss_fn = nn.functional.cross_entropy
        assert parts(track(train, loss_fn)) == {STEP}
        assert parts(track(lambda: optimizer.step(lambda: model(x).sum().backward()))) == [G, G, 0, 0, {STEP[-1]}]
        optimizer.register_step_post_hook(lambda *_: g())
        assert parts(track(lambda: optimizer.step(closure=lambda: model(x)))) == [G, 0, 0, 0, {STEP[-1]} + G]
        class Contrast(nn.Module):
            def forward(self, y): return (y @ y.T).sum()
        loss_fn = Contrast()
        assert parts(track(lambda: loss_fn(model(x)), loss_fn)) == [G, 0, 2 * 10 * 10 * 20 + 3 * 200, 0, 0]
        with torch.autocast("cpu"): assert track(lambda: model(x)).model_forward_bop == 16 * G
    """)


def test_scikit_learn_with_an_export_at_exit(shop, script):
    script("""
        from sklearn.linear_model import Ridge
        from sklearn.tree import DecisionTreeRegressor
        x = np.random.default_rng(0).normal(size=(200, 30))
        with pytest.warns(flopspy.FlopspyWarning, match="No FLOPs"), flopspy.Tracker().run(tree := DecisionTreeRegressor()):
            tree.fit(x, x[:, 0])
        model = Ridge().fit(x, x[:, :20])
        tracker = flopspy.Tracker("ridge").run(model, export_path="run.JSON")
        model.predict(x[:10]); tracker.batch(); model.predict(x[:10])
    """)
    saved = json.loads((shop.folder / "run.JSON").read_text())
    assert (saved["overall_flop"], saved["overall_bop"]) == (2 * G, 64 * 2 * G)
    assert (saved["backend"], saved["snapshots"][0]["overall_flop"]) == ("sklearn", G)


def test_tokenizer(torch):
    torch("""
        import pickle, transformers
        plain = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
        tracker = flopspy.Tracker().run(object(), tokenizer=plain)
        tokenizer, texts = tracker.tokenizer, ["Hello world", "Hi"]
        tokenizer.pad_token = tokenizer.eos_token
        assert tokenizer(texts, padding=True, return_tensors="pt")["input_ids"].shape == (2, 2)
        assert tracker.batch()["preproc_ops"] == 13 + 4
        tokenizer(text=texts), tokenizer.decode(tokenizer.encode("Hi")), tracker.wrap_tokenizer(str.split)("a b")
        g(); report = tracker.stop().report()
        assert (report.preproc_ops, report.overall_flop) == (17 + (13 + 3) + (2 + 1) + (3 + 2), G)
        tracker.start(tokenizer=plain); plain.chat_template = "{{ messages[0].content }}"
        tracker.tokenizer.apply_chat_template([{"role": "user", "content": "Hello world"}])
        assert tracker.batch()["preproc_ops"] == 11 + 2; g()
        assert len(tokenizer) == len(plain) and type(pickle.loads(pickle.dumps(tokenizer))) is type(plain)
    """)


def test_wandb_offline_and_tensorboard(shop, torch):
    key = "0123456789abcdef" * 2 + "feedc0de"
    source = f"""{MODEL}
        import glob, json, os, struct
        from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
        from wandb.proto.wandb_internal_pb2 import Record
        config = flopspy.WandbConfiguration("project", "group", os.environ["KEY"][::-1])
        with flopspy.Tracker("name").run(model, optimizer, loss_fn, None, "run.json", config, tensorboard="board") as tracker:
            for _ in range(3): train(); tracker.batch()
        print(config, tracker.report(), repr(tracker.report()))

        # A LevelDB log: after its header, blocks of 32 KiB with framed fragments.
        data, at, whole, records = open(*glob.glob("wandb/offline-*/*.wandb"), "rb").read(), 7, b"", []
        while at + 7 <= len(data):
            if -at % 32768 in range(1, 7): at += -at % 32768
            size, kind = struct.unpack_from("<HB", data, at + 4)
            whole, at = whole + data[at + 7:at + 7 + size], at + 7 + size
            if kind in (1, 4): records.append(Record.FromString(whole)); whole = b""
        logged = [json.loads(item.value_json) for record in records for item in record.history.item if "batch/overall_flop" in (item.key, *item.nested_key)]
        run = next(record.run for record in records if record.HasField("run"))
        assert (run.project, run.run_group, run.display_name) == ("project", "group", "name")
        import tensorboard.util.tensor_util as tensors
        shown = [float(tensors.make_ndarray(e.tensor_proto)) for e in EventAccumulator("board", {{"tensors": 0}}).Reload().Tensors("batch/overall_flop")]
        assert logged == shown == [n * {sum(STEP)} for n in (1, 2, 3)], (logged, shown)
    """
    variables = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HOME": shop.folder}
    result = torch(source, KEY=key[::-1], **variables)
    assert key not in result.stdout + result.stderr
    files = [path for path in shop.folder.rglob("*") if path.is_file()]
    assert [path for path in files if key.encode() in path.read_bytes()] == []


def test_misuse_is_clear_and_loses_nothing(torch):
    torch(f"""{MODEL}
        tracker = flopspy.Tracker()
        for misuse in (tracker.batch, tracker.epoch, tracker.report, tracker.start, lambda: tracker.wrap_tokenizer(str), lambda: tracker.tokenizer):
            with pytest.raises((RuntimeError, ValueError), match="start"): misuse()
        with pytest.raises(FileNotFoundError): tracker.start(model, export_path="no/run.csv")
        with pytest.raises(TypeError, match="Optimizer"): tracker.start(model, loss_fn)
        tracker.start(model); model(x)
        with pytest.raises(RuntimeError, match="already running"): tracker.start(model)
        assert tracker.stop().stop().report().overall_flop == G
    """)
