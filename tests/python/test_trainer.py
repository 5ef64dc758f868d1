"""FlopCallback in the Hugging Face Trainer, on two ranks."""

import json

import pytest

from harness import PACKAGE, TORCH

pytestmark = pytest.mark.heavy

JOB = """
    import json, pathlib, torch, transformers as hf
    from flopspy.transformers import FlopCallback

    class Reporter(hf.TrainerCallback):
        def on_log(self, args, state, control, logs, **_): reported.append(dict(logs))

    def train(callback, checkpoints=False, **options):
        sizes = dict(vocab_size=64, n_positions=8, n_embd=16, n_layer=1, n_head=2)
        model = hf.GPT2LMHeadModel(hf.GPT2Config(**sizes, attn_pdrop=0, bos_token_id=0, eos_token_id=0))
        arguments = hf.TrainingArguments(
            "saved", max_steps=5, per_device_train_batch_size=2, gradient_accumulation_steps=2, logging_steps=2, save_steps=1000,
            report_to=[], use_cpu=True, ddp_backend="gloo", disable_tqdm=True, gradient_checkpointing=checkpoints,
            restore_callback_states_from_checkpoint=True,
        )
        rows = [{"input_ids": torch.arange(8), "labels": torch.arange(8)}] * 80
        trainer = hf.Trainer(model, arguments, train_dataset=rows, callbacks=[Reporter(), callback])
        trainer.train(**options)
        return trainer.state.global_step, callback.total_flops

    reported = []
    ends = [train(FlopCallback(budget="4M")), train(FlopCallback(), True, resume_from_checkpoint="saved/checkpoint-3")]
    pathlib.Path(f"{torch.distributed.get_rank()}.json").write_text(json.dumps([ends, reported]))
"""
# For a batch of 2 x 8 tokens.
BLOCK, HEAD, ATTENTION = 2 * 16 * 16 * (48 + 16 + 64 + 64), 2 * 16 * 16 * 64, 2 * 2 * 2 * 8 * 8 * 16
STEP = 2 * 2 * (3 * (BLOCK + HEAD) + 3.5 * ATTENTION)
AGAIN = 2 * 2 * (BLOCK + ATTENTION)


def test_it_logs_stops_saves_and_resumes_alike_in_every_rank(shop):
    launch = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"  # fmt: skip
    variables = {"PYTHONPATH": PACKAGE, "HF_HUB_OFFLINE": 1, "GLOO_SOCKET_IFNAME": "lo"}
    result = shop.bare(TORCH, *launch, shop.write("job.py", JOB), timeout=600, **variables)
    assert result.status == 0, result
    for rank in range(2):
        ends, logs = json.loads((shop.folder / f"{rank}.json").read_text())
        assert ends == [[3, 3 * STEP], [5, 5 * STEP + 2 * AGAIN]]
        steps = [each for each in logs if "loss" in each]
        assert [each["flops"] for each in steps] == [2 * STEP, 3 * STEP, 4 * STEP + AGAIN]
        shares = [each["mfu"] / each["hfu"] for each in steps]
        assert shares == pytest.approx([1, 1, STEP / (STEP + AGAIN)])
        assert all(each["flops_per_sec"] > 0 for each in steps)
