"""The demo's training in PyTorch, with the data held on the device: `train.py MACHINE MNIST_FOLDER`."""

import math
import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch_peers import cross_entropy, descend

EPOCHS, BATCH, RATE = 5, 128, 0.3
device = "cuda" if sys.argv[1] == "gpu" else "cpu"


def digits(part):
    def read(name, header):
        return torch.from_numpy(np.fromfile(Path(sys.argv[2], f"{part}-{name}-ubyte"), np.uint8, offset=header))

    return read("images-idx3", 16).to(device).reshape(-1, 784) / 255, read("labels-idx1", 8).to(device).long()


def layer(inputs, outputs):
    return [torch.randn(inputs, outputs, device=device) * math.sqrt(2 / inputs), torch.zeros(outputs, device=device)]


torch.manual_seed(1)
images, labels = digits("train")
weights = [weight.requires_grad_() for weight in layer(784, 256) + layer(256, 10)]

start = time.perf_counter()
for _ in range(EPOCHS):
    order = torch.randperm(len(labels), device=device)[: len(labels) // BATCH * BATCH]
    for picks in order.reshape(-1, BATCH):
        loss = descend(cross_entropy(weights, images.index_select(0, picks), labels[picks]), weights, RATE)
    loss.item()
print(f"training: {time.perf_counter() - start:.2f} seconds")

images, labels = digits("t10k")
w1, b1, w2, b2 = weights
right = (((images @ w1 + b1).relu() @ w2 + b2).argmax(1) == labels).float().mean().item()
print(f"test accuracy: {100 * right:.1f}%")
