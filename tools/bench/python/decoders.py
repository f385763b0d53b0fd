"""Decoding in PyTorch, with the random weights of src/decoding/checkpoint.ts.

`decoders.py SHAPE` writes decoding/SHAPE.json: what Transformers decodes from them in `f32`.
"""

import json
import math
import os
import sys
import zlib
from pathlib import Path

import torch
import torch.nn.functional as F

FOLDER = Path(__file__).resolve().parent.parent / "decoding"
PROMPT_LENGTH, CAPACITY, CHECKED_TOKENS = 256, 512, 12


def config_of(shape):
    return json.loads((FOLDER / "shapes.json").read_text())[shape]


def prompt_of(config, device):
    return (torch.arange(PROMPT_LENGTH, device=device) * 7919 % config["vocab_size"])[None]


def levels(place, seed):
    """`u32` arithmetic in `i32`, which wraps alike."""

    def signed(n):
        return n - (n >> 31 << 32)

    def shr(x, n):
        return (x >> n) & (2 ** (32 - n) - 1)

    hashed = (place + signed(seed)) * signed(0x9E3779B1)
    hashed = (hashed ^ shr(hashed, 15)) * signed(0x85EBCA6B)
    hashed = (hashed ^ shr(hashed, 13)) * signed(0xC2B2AE35)
    turn = (place ^ shr(((place >> 5) + signed(seed)) * signed(0x9E3779B1), 27)) & 31
    return torch.where(turn > 1, shr(hashed, 28), turn * 15).float()


def weight_of(key, shape, dtype, device):
    half = 2.0 ** -round(math.log2(9.5 * math.sqrt(shape[-1])))
    step, offset = (2 * half, -15 * half) if len(shape) == 2 else (1 / 64, -15 / 128) if key.endswith("bias") else (1 / 16, 0.5)
    flat, chunk = torch.empty(math.prod(shape), dtype=dtype, device=device), 2**16 if device == "cpu" else 2**26
    for start in range(0, len(flat), chunk):
        place = torch.arange(start, min(start + chunk, len(flat)), dtype=torch.int32, device=device)
        flat[start : start + chunk] = levels(place, zlib.crc32(key.encode())) * step + offset
    return flat.view(shape)


def attend(q, k, v, cache, positions, mask):
    cache[0].index_copy_(2, positions, k)
    cache[1].index_copy_(2, positions, v)
    if q.shape[2] == 1:
        # The heads that share a key become its queries, so that the cache is read once, by any of the fused kernels.
        grouped = q.reshape(len(q), k.shape[1], -1, q.shape[3])
        return F.scaled_dot_product_attention(grouped, *cache, attn_mask=mask).reshape(len(q), 1, -1)
    attended = F.scaled_dot_product_attention(q, *cache, attn_mask=mask, enable_gqa=q.shape[1] != k.shape[1])
    return attended.transpose(1, 2).flatten(2)


# A block takes and gives the residual apart from its last term, so that their sum fuses with the next norm.
def llama_block(x, term, w, cache, positions, mask, turns):
    x = x + term
    key_heads, size = cache[0].shape[1::2]
    heads = F.linear(F.rms_norm(x, x.shape[-1:], w[0], 1e-6), w[1]).unflatten(2, (-1, size)).transpose(1, 2)
    turned = heads[:, :-key_heads]
    turned = (turned * turns[0] + torch.cat(turned.chunk(2, -1)[::-1], -1) * turns[1]).to(x.dtype)
    x = x + F.linear(attend(turned[:, :-key_heads], turned[:, -key_heads:], heads[:, -key_heads:], cache, positions, mask), w[2])
    gate, up = F.linear(F.rms_norm(x, x.shape[-1:], w[3], 1e-6), w[4]).chunk(2, -1)
    return x, F.linear(F.silu(gate) * up, w[5])


def gpt2_block(x, term, w, cache, positions, mask, _turns):
    x = x + term
    heads = F.linear(F.layer_norm(x, x.shape[-1:], *w[0:2]), *w[2:4]).unflatten(2, (-1, cache[0].shape[3])).transpose(1, 2)
    x = x + F.linear(attend(*heads.chunk(3, 1), cache, positions, mask), *w[4:6])
    return x, F.linear(F.gelu(F.linear(F.layer_norm(x, x.shape[-1:], *w[6:8]), *w[8:10]), approximate="tanh"), *w[10:12])


def begin(tokens, positions, table, places, frequencies):
    x = table[tokens]
    mask = torch.where(torch.arange(CAPACITY, device=x.device) <= positions[:, None], 0, -math.inf).to(x.dtype)[None, None]
    if frequencies is None:
        return x, places[positions].expand_as(x).contiguous(), mask, None
    angles = positions[:, None] * frequencies
    return x, torch.zeros_like(x), mask, torch.stack([angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], 1)])


def end(x, term, norm, head):
    x = (x + term)[:, -1]
    normed = F.layer_norm(x, x.shape[-1:], *norm) if len(norm) == 2 else F.rms_norm(x, x.shape[-1:], *norm, 1e-6)
    return F.linear(normed, head)


class Decoder:
    """A static cache and joined projections. On a GPU, the blocks are compiled, and a token is one captured graph."""

    def __init__(self, task, dtype, device, capture):
        config, rows = config_of(task["decoding"]["shape"]), task["decoding"]["streams"]

        def weight(key, *shape):
            return weight_of(key, shape, dtype, device)

        self.places = self.frequencies = None
        key_heads, size = (self.make_gpt2 if config["model_type"] == "gpt2" else self.make_llama)(config, weight)
        self.caches = [[self.table.new_zeros(rows, key_heads, CAPACITY, size) for _ in "kv"] for _ in self.layers]
        self.parts = [begin, self.block, end]
        self.tokens = self.forward(prompt_of(config, device).repeat(rows, 1), torch.arange(PROMPT_LENGTH, device=device))
        self.position, first = torch.tensor([PROMPT_LENGTH], device=device), self.tokens.clone()
        self.step = self.advance
        if capture:
            self.parts = [torch.compile(part, dynamic=False, fullgraph=True) for part in self.parts]
            self.step = capture(self.advance, [self.tokens, self.position])
        self.count = 0
        self.values = torch.cat([first.cpu(), *(self() for _ in range(CHECKED_TOKENS - 1))], 1).flatten().tolist()

    def make_gpt2(self, config, weight):
        width = config["n_embd"]

        def pair(key, *shape):
            return weight(f"transformer.{key}.weight", *shape).t().contiguous(), weight(f"transformer.{key}.bias", shape[-1])

        shapes = {"ln_1": [width], "attn.c_attn": [width, 3 * width], "attn.c_proj": [width, width]}
        shapes |= {"ln_2": [width], "mlp.c_fc": [width, 4 * width], "mlp.c_proj": [4 * width, width]}
        self.layers = [[w for key, shape in shapes.items() for w in pair(f"h.{i}.{key}", *shape)] for i in range(config["n_layer"])]
        self.table = self.head = weight("transformer.wte.weight", config["vocab_size"], width)
        self.places = weight("transformer.wpe.weight", config["n_positions"], width)
        self.block, self.norm = gpt2_block, pair("ln_f", width)
        return config["n_head"], width // config["n_head"]

    def make_llama(self, config, weight):
        width, inner, key_heads = config["hidden_size"], config["intermediate_size"], config["num_key_value_heads"]
        size = width // config["num_attention_heads"]
        joined = [
            {"input_layernorm": [width]},
            {f"self_attn.{name}_proj": [width if name == "q" else key_heads * size, width] for name in "qkv"},
            {"self_attn.o_proj": [width, width]},
            {"post_attention_layernorm": [width]},
            {"mlp.gate_proj": [inner, width], "mlp.up_proj": [inner, width]},
            {"mlp.down_proj": [width, inner]},
        ]
        self.layers = [
            [torch.cat([weight(f"model.layers.{i}.{key}.weight", *shape) for key, shape in parts.items()]) for parts in joined]
            for i in range(config["num_hidden_layers"])
        ]
        self.table = weight("model.embed_tokens.weight", config["vocab_size"], width)
        self.head = self.table if config["tie_word_embeddings"] else weight("lm_head.weight", *self.table.shape)
        self.frequencies = 10000 ** -(torch.arange(0, size, 2, device=self.table.device) / size)
        self.block, self.norm = llama_block, [weight("model.norm.weight", width)]
        return key_heads, size

    def forward(self, tokens, positions):
        first, block, last = self.parts
        x, term, mask, turns = first(tokens, positions, self.table, self.places, self.frequencies)
        for weights, cache in zip(self.layers, self.caches):
            x, term = block(x, term, weights, cache, positions, mask, turns)
        return last(x, term, self.norm, self.head).argmax(-1, keepdim=True)

    def advance(self):
        self.tokens.copy_(self.forward(self.tokens, self.position))
        self.position.add_(1)

    def __call__(self):
        self.step()
        self.count += 1
        if self.count % (CAPACITY - PROMPT_LENGTH) == 0:
            self.position.fill_(PROMPT_LENGTH)
        return self.tokens.to("cpu", copy=True)


def first_token(task, device):
    """As a user of Transformers gets it, from the files that custos loads."""
    from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

    folder = Path(os.environ["BENCH_NUMBERS"]).parent / task["decoding"]["shape"]
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16).to(device)
    prompt = prompt_of(model.config.to_dict(), device)
    token = model.generate(prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=1, do_sample=False)[0, -1:]

    def call():
        return tokenizer.decode(token)

    call.values = token.tolist()
    return call


@torch.no_grad()
def write_reference(shape):
    import transformers
    from transformers.initialization import no_init_weights

    config, device = config_of(shape), "cuda" if torch.cuda.is_available() else "cpu"
    with no_init_weights(), torch.device(device):
        model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(**config)).eval()
    model.tie_weights()
    for key, weight in model.named_parameters():
        weight.copy_(weight_of(key, weight.shape, weight.dtype, device))
    given, cache, steps = prompt_of(config, device), None, []
    for _ in range(CHECKED_TOKENS):
        output = model(given, past_key_values=cache, use_cache=True, logits_to_keep=1)
        logits, tokens = output.logits[0, -1].topk(8)
        given, cache = tokens[None, :1], output.past_key_values
        steps.append([[token, round(gap, 4)] for token, gap in zip(tokens.tolist(), (logits[0] - logits).tolist()) if gap < 0.5])
    source = f"Transformers {transformers.__version__}, PyTorch {torch.__version__}"
    (FOLDER / f"{shape}.json").write_text(json.dumps({"source": source, "steps": steps}) + "\n")


if __name__ == "__main__":
    write_reference(sys.argv[1])
