"""Transformers' side of perplexity.js: perplexity.py MODEL TEXT_FILE"""
import sys
from pathlib import Path

import torch
import transformers

SKIP, WINDOWS, LENGTH = 1000, 4, 512

name, path = sys.argv[1:]
ids = transformers.AutoTokenizer.from_pretrained(name).encode(' '.join(Path(path).read_text()[:40_000].split()))
windows = torch.tensor(ids[SKIP : SKIP + WINDOWS * LENGTH]).view(WINDOWS, 1, LENGTH)
model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
with torch.no_grad():
    print(f'{torch.stack([model(window, labels=window).loss for window in windows]).mean().exp():.2f}')
