"""The checkpoint and the inputs of a model's row. src/models/inputs.ts makes the same."""

import os
from pathlib import Path

import numpy as np
import torch
import transformers
from inputs import DTYPE_NAMES, host_input

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def checkpoint_of(task):
    return Path(os.environ["BENCH_CHECKPOINTS"]) / task["model"]["folder"]


def class_of(task):
    return getattr(transformers, task["model"]["config"]["architectures"][0])


def load_model(task, device, dtype=None):
    dtype = dtype or getattr(torch, DTYPE_NAMES[task["dtype"]])
    return class_of(task).from_pretrained(checkpoint_of(task), dtype=dtype).to(device).eval()


def token_ids(task, model):
    ids = (host_input(task["inputs"][0]).astype(np.float64) + 1) / 2 * model.config.vocab_size
    return torch.from_numpy(ids.astype(np.int32)).to(model.device)


def forward_inputs(task, model):
    shape = task["inputs"][0]["shape"]
    if len(shape) == 4:
        return {"pixel_values": torch.from_numpy(host_input(task["inputs"][0])).to(model.device, model.dtype)}
    if len(shape) == 3:
        features = torch.from_numpy(host_input(task["inputs"][0])).to(model.device, model.dtype)
        return {"input_features": features, "decoder_input_ids": 701 * torch.arange(64, dtype=torch.int32, device=model.device)[None]}
    rows, length = shape
    mask = torch.arange(length) < (length - torch.arange(rows) % 8 * length // 32).unsqueeze(1)
    return {"input_ids": token_ids(task, model), "attention_mask": mask.to(model.device, torch.int32)}
