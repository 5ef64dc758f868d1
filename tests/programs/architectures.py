"""Prints what a small model of each architecture counts: architectures.py NAME...

For each, one line: an eager training step, a compiled one, a float forward pass, an int8 one, and the
codes of any warnings.
"""

import sys

import torch
import transformers
from transformers import AutoConfig

import flopspy

DECODER = {"vocab_size": 128, "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 1,
           "num_attention_heads": 4, "num_key_value_heads": 2, "pad_token_id": 0}  # fmt: skip
EXPERTS = {**DECODER, "num_experts_per_tok": 2, "experts_implementation": "batched_mm"}
TRANSLATOR = {"vocab_size": 128, "d_model": 64, "decoder_start_token_id": 0, "pad_token_id": 0}
BART = {f"{side}_{name}": size for side in ("encoder", "decoder")
        for name, size in (("layers", 1), ("attention_heads", 4), ("ffn_dim", 128))}  # fmt: skip
ARCHITECTURES = {
    "llama": ("CausalLM", DECODER),
    "gpt2": ("CausalLM", {"vocab_size": 128, "n_embd": 64, "n_layer": 1, "n_head": 4}),
    "gemma2": ("CausalLM", {**DECODER, "head_dim": 16}),
    "mixtral": ("CausalLM", {**EXPERTS, "num_local_experts": 4}),
    "qwen3_moe": ("CausalLM", {**EXPERTS, "num_experts": 4, "moe_intermediate_size": 32,
                               "experts_implementation": "grouped_mm"}),
    "mamba": ("CausalLM", {"vocab_size": 128, "hidden_size": 64, "num_hidden_layers": 1, "state_size": 8}),
    "bert": ("MaskedLM", DECODER),
    "t5": ("Seq2SeqLM", {**TRANSLATOR, "d_ff": 128, "d_kv": 16, "num_layers": 1, "num_heads": 4}),
    "bart": ("Seq2SeqLM", {**TRANSLATOR, **BART}),
    "vit": ("ImageClassification", {**DECODER, "image_size": 32, "patch_size": 8}),
    "resnet": ("ImageClassification", {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}),
}  # fmt: skip
READ_DIRECTLY = {"mamba": ("dt_proj", "lm_head")}


def measure(name):
    task, settings = ARCHITECTURES[name]
    config = AutoConfig.for_model(name, use_cache=False, **settings)
    model = getattr(transformers, f"AutoModelFor{task}").from_config(config)
    if task == "ImageClassification":
        inputs = {"pixel_values": torch.randn(2, 3, 32, 32), "labels": torch.tensor([0, 1])}
    else:
        inputs = dict.fromkeys(["input_ids", "labels"], torch.arange(1, 17).view(2, 8))
    warnings = set()

    def flops(work):
        with flopspy.count() as block:
            work()
        warnings.update(each["code"] for each in block.report().profile["warnings"])
        return block.total_flops

    compiled = torch.compile(model)
    counts = [flops(lambda step=step: step(**inputs).loss.backward()) for step in (model, compiled)]
    # Some models read these layers' weights themselves, which a quantized layer does not allow.
    layers = {
        path
        for path, layer in model.eval().named_modules()
        if isinstance(layer, torch.nn.Linear) and not path.endswith(READ_DIRECTLY.get(name, ()))
    }
    quantized = torch.ao.quantization.quantize_dynamic(model, layers)
    with torch.no_grad():
        counts += [flops(lambda each=each: each(**inputs)) for each in (model, quantized)]
    print(name, *counts, *sorted(warnings), flush=True)


for name in sys.argv[1:]:
    torch.manual_seed(0)
    torch.compiler.reset()
    measure(name)
