"""Writes llama/SHAPE.json, what Transformers decodes in `f32` with the weights of src/llama/weights.ts: `llama_reference.py SHAPE`."""

import json
import math
import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from transformers.initialization import no_init_weights

FIELDS = ["layers", "width", "hidden", "heads", "keyHeads", "vocabulary"]
SHAPES = {"tiny": [2, 64, 96, 4, 2, 101], "135m": [30, 576, 1536, 9, 3, 49152], "1b": [16, 2048, 8192, 32, 8, 128256]}
STEPS, PROBES, CHUNK = 12, 8, 2**16


def levels(start, stop, seed):
    place = np.arange(start, stop, dtype=np.uint32)
    hashed = (place + seed) * np.uint32(0x9E3779B1)
    hashed = (hashed ^ (hashed >> 15)) * np.uint32(0x85EBCA6B)
    hashed = (hashed ^ (hashed >> 13)) * np.uint32(0xC2B2AE35)
    turn = (place ^ (((place >> 5) + seed) * np.uint32(0x9E3779B1) >> 27)) & 31
    return np.where(turn > 1, hashed >> 28, turn * 15).astype(np.float32)


def fill(weight, count):
    flat, seed = weight.data.numpy().reshape(-1), np.uint32(count * 0x3C6EF373 % 2**32)
    step = 2.0 ** -round(math.log2(9.5 * math.sqrt(weight.shape[-1])))
    for start in range(0, len(flat), CHUNK):
        part = levels(start, min(start + CHUNK, len(flat)), seed)
        flat[start : start + CHUNK] = (2 * part - 15) * step if weight.dim() == 2 else part / 16 + 0.5


shape = sys.argv[1]
layers, width, hidden, heads, key_heads, vocabulary = SHAPES[shape]
config = transformers.LlamaConfig(
    num_hidden_layers=layers,
    hidden_size=width,
    intermediate_size=hidden,
    num_attention_heads=heads,
    num_key_value_heads=key_heads,
    vocab_size=vocabulary,
    rms_norm_eps=1e-5,
    rope_theta=500_000.0,
    tie_word_embeddings=True,
)
with no_init_weights():
    model = transformers.LlamaForCausalLM(config).eval()
model.tie_weights()
for count, weight in enumerate(model.parameters(), 1):
    fill(weight, count)

prompt = [i * 7919 % vocabulary for i in range(19 if shape == "tiny" else 256)]
given, cache, steps = prompt, None, []
with torch.no_grad():
    for step in range(STEPS):
        output = model(torch.tensor([given]), cache=cache, use_cache=True, logits_to_keep=1)
        logits, cache = output.logits[0, -1], output.past_key_values
        given = [int(logits.argmax())]
        tokens = given + [(step * PROBES + i) * 104729 % vocabulary for i in range(PROBES)]
        steps.append({"token": given[0], "tokens": tokens, "logits": [round(float(logits[t]), 5) for t in tokens]})

reference = {
    "source": f"Transformers {transformers.__version__}, PyTorch {torch.__version__}",
    "config": dict(zip(FIELDS, SHAPES[shape])),
    "prompt": prompt,
    "steps": steps,
}
Path(__file__).resolve().parent.parent.joinpath("llama", f"{shape}.json").write_text(json.dumps(reference) + "\n")
