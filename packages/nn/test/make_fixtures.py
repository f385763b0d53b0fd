"""Trains each case of cases.ts for 20 steps in PyTorch, and stores where it began and ended. Needs safetensors."""
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import nn, optim
from transformers import get_cosine_schedule_with_warmup
from transformers.models.gptj.modeling_gptj import rotate_every_two
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb
from peft import LoraConfig, inject_adapter_in_model

STEPS = 20
torch.manual_seed(0)
stored = {}


def train(name, model, inputs, loss, make_optimizer=lambda p: optim.SGD(p, lr=0.1), clip=None, schedule=None):
    def store(part, record):
        stored.update({f"{name}/{part}/{key}": value.detach().clone().contiguous() for key, value in record.items()})

    store("start", model.state_dict())
    store("inputs", {key: value.int() if value.dtype == torch.int64 else value for key, value in inputs.items()})
    parameters = [p for p in model.parameters() if p.requires_grad]
    optimizer = make_optimizer(parameters)
    scheduler = schedule and schedule(optimizer)
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        losses.append(loss(model, **inputs))
        losses[-1].backward()
        if clip:
            nn.utils.clip_grad_norm_(parameters, clip)
        optimizer.step()
        if scheduler:
            scheduler.step()
    store("end", model.state_dict())
    store("results", {"losses": torch.stack(losses), "evaluated": loss(model.eval(), **inputs)})


def regress(name, model, shape, forward=lambda m, x: m(x), **options):
    x = torch.randn(shape)
    y = torch.randn(forward(model.eval(), x).shape)
    train(name, model.train(), {"x": x, "y": y}, lambda m, x, y: F.mse_loss(forward(m, x), y), **options)


def mlp():
    return nn.Sequential(nn.Linear(5, 7), nn.Tanh(), nn.Linear(7, 3))


def classify(name, loss_options={}, **options):
    inputs = {"x": torch.randn(2, 4, 5), "y": torch.tensor([[0, 2, 1, 1], [2, loss_options.get("ignore_index", -100), 0, 1]])}
    train(name, mlp(), inputs, lambda m, x, y: F.cross_entropy(m(x).mT, y, **loss_options), **options)


classify("SGD")
classify("SGD with momentum", make_optimizer=lambda p: optim.SGD(p, lr=0.1, momentum=0.9, dampening=0.3, weight_decay=0.01))
classify("Nesterov", make_optimizer=lambda p: optim.SGD(p, lr=0.1, momentum=0.9, nesterov=True))
classify("Adam", make_optimizer=lambda p: optim.Adam(p, weight_decay=0.1))
classify("AdamW", make_optimizer=lambda p: optim.AdamW(p, lr=0.05))
classify(
    "decay of matrices alone",
    make_optimizer=lambda p: optim.AdamW(
        [{"params": p[::2], "weight_decay": 0.5}, {"params": p[1::2], "weight_decay": 0}], lr=0.05, betas=(0.0, 0.95), eps=1e-3
    ),
)
classify("clipping", clip=0.2)
classify("stepDecay", schedule=lambda o: optim.lr_scheduler.StepLR(o, 3, 0.7))
classify("warmupCosine", schedule=lambda o: get_cosine_schedule_with_warmup(o, 4, STEPS))
classify("label smoothing", {"label_smoothing": 0.2, "ignore_index": 1, "reduction": "sum"})
binary = mlp()
nn.init.zeros_(binary[2].weight), nn.init.zeros_(binary[2].bias)
train("binaryCrossEntropy", binary, {"x": torch.randn(6, 5), "y": torch.rand(6, 3)}, lambda m, x, y: F.binary_cross_entropy_with_logits(m(x), y))

tied = nn.Sequential(nn.Embedding(6, 4, padding_idx=1), nn.Linear(4, 6, bias=False))
tied[1].weight = tied[0].weight
tokens = {"x": torch.tensor([[0, 1, 5, 5], [2, 1, 3, 0]]), "y": torch.tensor([[1, 5, 5, 2], [1, 3, 0, 4]])}
train("tied Embedding", tied, tokens, lambda m, x, y: F.cross_entropy(m(x).mT, y))

regress("Conv1d", nn.Conv1d(4, 6, 3, stride=2, padding=1, groups=2), (2, 4, 9))
regress("Conv2d", nn.Conv2d(2, 3, (3, 2), padding="same", dilation=2, bias=False), (2, 2, 5, 6))
regress("ConvTranspose2d", nn.ConvTranspose2d(4, 2, 3, stride=2, padding=1, output_padding=1, groups=2), (2, 4, 3, 3))
regress("LayerNorm", nn.Sequential(nn.Linear(5, 6), nn.LayerNorm(6), nn.Tanh(), nn.LayerNorm((3, 6), eps=0.1, bias=False)), (2, 3, 5))
regress("RMSNorm", nn.Sequential(nn.Linear(5, 6), nn.RMSNorm(6)), (2, 3, 5))
regress("GroupNorm", nn.Sequential(nn.Conv2d(2, 6, 1), nn.GroupNorm(2, 6)), (2, 2, 3, 4))
regress("BatchNorm", nn.Sequential(nn.Conv2d(2, 3, 2), nn.BatchNorm2d(3), nn.Flatten(), nn.BatchNorm1d(12, momentum=0.3)), (4, 2, 3, 3))

later = torch.ones(4, 4).triu(1).bool()
regress("self-attention", nn.MultiheadAttention(6, 2, batch_first=True), (2, 4, 6), lambda m, x: m(x, x, x, attn_mask=later)[0])
padding = torch.tensor([[False, False, True], [False, False, False]])
regress(
    "cross-attention",
    nn.MultiheadAttention(6, 3, bias=False, batch_first=True),
    (2, 4, 6),
    lambda m, x: m(x, x[:, 1:].sin(), x[:, 1:].cos(), key_padding_mask=padding)[0],
)


def joined(*parts):
    return torch.cat([part.flatten() for part in parts])


def lstm(m, x):
    output, state = m(x, (torch.full((4, 2, 3), 0.5), torch.full((4, 2, 3), -1.0)))
    return joined(output, *state)


def padded_gru(m, x):
    output, hidden = m(nn.utils.rnn.pack_padded_sequence(x, [2, 5], batch_first=True, enforce_sorted=False))
    return joined(nn.utils.rnn.pad_packed_sequence(output, batch_first=True)[0], hidden)


regress("LSTM", nn.LSTM(4, 3, num_layers=2, bidirectional=True, batch_first=True), (2, 5, 4), lstm)
regress("GRU", nn.GRU(4, 3, bidirectional=True, batch_first=True), (2, 5, 4), padded_gru)


def angles(offsets):
    return (torch.tensor(offsets)[:, None] + torch.arange(3))[..., None] * 100 ** (-torch.arange(0, 8, 2) / 8)


def halves(m, x):
    turn = angles([2, 7]).repeat(1, 1, 2)
    return apply_rotary_pos_emb(m(x), m(x), turn.cos(), turn.sin())[0]


def neighbours(m, x):
    turn = angles([5]).repeat_interleave(2, -1)
    return m(x) * turn.cos() + rotate_every_two(m(x)) * turn.sin()


regress("rope", nn.Linear(4, 8), (2, 2, 3, 4), halves)
regress("interleaved rope", nn.Linear(4, 8), (2, 2, 3, 4), neighbours)
regress("LoRA", inject_adapter_in_model(LoraConfig(r=2, lora_alpha=6, target_modules=["0"]), mlp()), (4, 5))

# PEFT leaves the adapter's name out of the keys that it saves.
save_file({key.replace(".default", ""): value for key, value in stored.items()}, Path(__file__).with_name("pytorch.safetensors"))
