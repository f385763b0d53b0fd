"""Loads each folder with Transformers, and prints what it found amiss and what it computes, for save.long.test.ts."""

import json
import re
import sys
from pathlib import Path

import torch
import transformers
from safetensors.torch import load_file

results = {}
for folder in sorted(Path(sys.argv[1]).iterdir()):
    [name] = transformers.AutoConfig.from_pretrained(folder).architectures
    model, info = getattr(transformers, name).from_pretrained(folder, output_loading_info=True)
    dtype = str(model.dtype)
    inputs = load_file(folder / "inputs.safetensors")
    with torch.no_grad():
        output = model.float()(**{re.sub("[A-Z]", lambda big: "_" + big[0].lower(), key): value for key, value in inputs.items()})
    has_tokenizer = (folder / "tokenizer_config.json").exists()
    results[folder.name] = {
        "amiss": sorted(str(key) for keys in info.values() for key in keys),
        "dtype": dtype,
        "output": (output.logits if "logits" in output else output.last_hidden_state).flatten().tolist(),
        "tokens": transformers.AutoTokenizer.from_pretrained(folder).encode("the cat") if has_tokenizer else None,
    }
print(json.dumps(results))
