"""export_models.py NAME FOLDER writes a real model as model.onnx, and feeds with onnxruntime's output as data.npz."""
import sys
from pathlib import Path

import numpy as np
import onnxruntime

name, folder = sys.argv[1], Path(sys.argv[2])
file = folder / "model.onnx"
rng = np.random.default_rng(0)
ids = rng.integers(1000, 20000, (3, 20))
mask = np.ones_like(ids)


def export(auto_class, feeds, free_axes, **config):
    import torch
    import transformers

    class Logits(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = getattr(transformers, auto_class).from_pretrained(name, **config)

        def forward(self, *inputs):
            return self.model(**dict(zip(feeds, inputs))).logits

    # Traced at another batch than it is run at.
    examples = tuple(torch.from_numpy(feed[:2]) for feed in feeds.values())
    axes = {key: free_axes for key in feeds}
    torch.onnx.export(Logits().eval(), examples, file, input_names=list(feeds), dynamic_axes=axes, dynamo=False)


if name == "microsoft/resnet-50":
    feeds = {"pixel_values": rng.standard_normal((3, 3, 224, 224), np.float32)}
    export("AutoModelForImageClassification", feeds, {0: "batch"})
elif name == "openai-community/gpt2":
    mask[1, :5] = 0
    feeds = {"input_ids": ids, "attention_mask": mask}
    export("AutoModelForCausalLM", feeds, {0: "batch", 1: "length"}, use_cache=False)
else:
    from huggingface_hub import hf_hub_download

    mask[1, 15:] = 0
    feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    file.symlink_to(hf_hub_download(name, "onnx/model.onnx"))

np.savez(folder / "data.npz", expected=onnxruntime.InferenceSession(file).run(None, feeds)[0], **feeds)
