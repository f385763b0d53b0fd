"""Writes a GPT-2 of random weights and a batch to a folder. Then trains it in PyTorch, and adds the losses and the time."""

import argparse
import json
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--device", default="cuda")
for name, default in dict(layers=12, width=768, vocabulary=50257, batch=16, length=1024).items():
    parser.add_argument(f"--{name}", type=int, default=default)
parser.add_argument("--eager", action="store_true", help="without torch.compile and a captured graph")
parser.add_argument("--write-only", action="store_true")
args = parser.parse_args()
CHECKED_STEPS, ROUNDS, STEPS_PER_ROUND, HEAD_SIZE = 5, 3, 8, 64
width = args.width

torch.manual_seed(0)
weights = {"wte.weight": 0.02 * torch.randn(args.vocabulary, width), "wpe.weight": 0.02 * torch.randn(args.length, width)}
MATRICES = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
for name in [f"h.{layer}.ln_{place}" for layer in range(args.layers) for place in (1, 2)] + ["ln_f"]:
    weights |= {f"{name}.weight": torch.ones(width), f"{name}.bias": torch.zeros(width)}
for layer in range(args.layers):
    for name, (inputs, outputs) in MATRICES.items():
        weights[f"h.{layer}.{name}.weight"] = 0.02 * torch.randn(inputs * width, outputs * width)
        weights[f"h.{layer}.{name}.bias"] = torch.zeros(outputs * width)
# Low tokens are common, as in text, so the embedding's gradient has rows that many tokens meet in.
tokens = (args.vocabulary ** torch.rand(args.batch, args.length + 1)).long() - 1
tokens[:, ::7] = args.vocabulary - 1

config = dict(model_type="gpt2", architectures=["GPT2LMHeadModel"], attn_pdrop=0, embd_pdrop=0, resid_pdrop=0)
config |= dict(n_layer=args.layers, n_embd=width, n_head=width // HEAD_SIZE, vocab_size=args.vocabulary, n_positions=args.length)
args.folder.mkdir(parents=True, exist_ok=True)
(args.folder / "config.json").write_text(json.dumps(config))
(args.folder / "tokens.json").write_text(json.dumps(tokens.tolist()))
save_file(weights, args.folder / "model.safetensors")
if args.write_only:
    raise SystemExit

weights = {key: value.to(args.device).requires_grad_() for key, value in weights.items()}
inputs, labels = tokens[:, :-1].contiguous().to(args.device), tokens[:, 1:].contiguous().to(args.device)
on_gpu = args.device == "cuda"
captures = on_gpu and not args.eager
optimizer = torch.optim.AdamW(weights.values(), lr=1e-4, fused=True, capturable=captures)


def compiled(function):
    return function if args.eager else torch.compile(function, dynamic=False)


def dense(x, own, name):
    return F.linear(x, own[f"{name}.weight"].T, own[f"{name}.bias"])


def norm(x, own, name):
    return F.layer_norm(x, (width,), own[f"{name}.weight"], own[f"{name}.bias"])


@compiled
def embedded(inputs, tokens, positions):
    return F.embedding(inputs, tokens).bfloat16(), positions.bfloat16().repeat(len(inputs), 1, 1)


# Compiled once for all layers. It leaves its last addition to the next, where that fuses with the norm.
@compiled
def block(x, change, own):
    x = x + change
    q, k, v = dense(norm(x, own, "ln_1"), own, "attn.c_attn").unflatten(-1, (3, -1, HEAD_SIZE)).unbind(2)
    attended = F.scaled_dot_product_attention(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), is_causal=True)
    x = x + dense(attended.transpose(1, 2).flatten(2), own, "attn.c_proj")
    return x, dense(F.gelu(dense(norm(x, own, "ln_2"), own, "mlp.c_fc"), approximate="tanh"), own, "mlp.c_proj")


@compiled
def loss_of(x, change, own, labels):
    # Rows of padding put an odd vocabulary on the tensor cores.
    table = F.pad(own["wte.weight"].bfloat16(), (0, 0, 0, -args.vocabulary % 64))
    logits = F.linear(norm(x + change, own, "ln_f"), table).flatten(0, 1)
    is_padding = torch.arange(len(table), device=x.device) >= args.vocabulary
    return F.cross_entropy(logits.masked_fill(is_padding, -torch.inf), labels.flatten())


def forward(inputs, labels):
    x, change = embedded(inputs, weights["wte.weight"], weights["wpe.weight"])
    for prefix in (f"h.{layer}." for layer in range(args.layers)):
        x, change = block(x, change, {key.removeprefix(prefix): own for key, own in weights.items() if key.startswith(prefix)})
    return loss_of(x, change, weights, labels)


backends = torch.nn.attention.SDPBackend


def step():
    optimizer.zero_grad()
    with torch.nn.attention.sdpa_kernel([backends.CUDNN_ATTENTION, backends.FLASH_ATTENTION], set_priority=True):
        with torch.autocast(args.device, torch.bfloat16, cache_enabled=False):
            loss = forward(inputs, labels)
    loss.backward()
    optimizer.step()
    return loss.detach()


with torch.cuda.stream(torch.cuda.Stream() if on_gpu else None):
    start = time.perf_counter()
    losses = [step().item()]
    first = time.perf_counter() - start
    losses += [step().item() for _ in range(CHECKED_STEPS - 1)]
peak = torch.cuda.max_memory_allocated() if on_gpu else None
if captures:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step()

    def step():
        graph.replay()
        return loss


samples = []
for _ in range(ROUNDS):
    start = time.perf_counter()
    [step() for _ in range(STEPS_PER_ROUND)][-1].item()
    samples.append((time.perf_counter() - start) / STEPS_PER_ROUND)
result = dict(losses=losses, seconds=sorted(samples)[ROUNDS // 2], firstSeconds=first, peakBytes=peak)
(args.folder / "pytorch.json").write_text(json.dumps(result))
print(result)
