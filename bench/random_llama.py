"""Writes a Llama with random weights.

Usage: random_llama.py FILE LAYERS WIDTH HEADS KV_HEADS HIDDEN WORDS
"""

from __future__ import annotations

import sys

import gguf
import numpy as np


def main(path: str, sizes: list[int]) -> None:
    layers, width, heads, key_heads, hidden, words = sizes
    keys = width // heads * key_heads
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(256)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(hidden)
    writer.add_head_count(heads)
    writer.add_head_count_kv(key_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(words)
    writer.add_tokenizer_model("none")
    layer = {
        "attn_norm": [width],
        "attn_q": [width, width],
        "attn_k": [keys, width],
        "attn_v": [keys, width],
        "attn_output": [width, width],
        "ffn_norm": [width],
        "ffn_gate": [hidden, width],
        "ffn_up": [hidden, width],
        "ffn_down": [width, hidden],
    }
    shapes = {"token_embd": [words, width], "output_norm": [width], "output": [words, width]}
    shapes |= {f"blk.{i}.{name}": shape for i in range(layers) for name, shape in layer.items()}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        values = random.standard_normal(shape, "f4") / 20
        writer.add_tensor(f"{name}.weight", values.astype("f2" if len(shape) == 2 else "f4"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(sys.argv[1], [int(each) for each in sys.argv[2:]])
