"""Fine-tunes distilgpt2 for a few steps. It knows nothing of flopspy:

flopspy run --layers -- python examples/fine_tune.py [STEPS]
"""

import sys
import tempfile

from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments

NAME, TOKENS = "distilbert/distilgpt2", 64
STEPS = int(sys.argv[1]) if sys.argv[1:] else 4

text = " ".join(f"{a} times {b} is {a * b}." for a in range(30) for b in range(4))
tokens = AutoTokenizer.from_pretrained(NAME)(text)["input_ids"]
pieces = [tokens[at : at + TOKENS] for at in range(0, len(tokens) - TOKENS, TOKENS)][:8]
rows = [{"input_ids": piece, "labels": piece} for piece in pieces]

with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder,
        max_steps=STEPS,
        per_device_train_batch_size=2,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    model = AutoModelForCausalLM.from_pretrained(NAME)
    Trainer(model, arguments, train_dataset=rows).train()
