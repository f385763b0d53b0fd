"""The models' workloads in PyTorch, as its experts write them. On a GPU each is captured in a graph, compiled or not."""

import torch
import torch.nn.functional as F
from model_inputs import forward_inputs, load_model
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torch_peers import captured


def bert(model, input_ids, attention_mask):
    """With one product for queries, keys and values."""
    layers, heads = model.encoder.layer, model.config.num_attention_heads
    parts = [(own.query, own.key, own.value) for own in (layer.attention.self for layer in layers)]
    joined = [(torch.cat([p.weight for p in three]), torch.cat([p.bias for p in three])) for three in parts]
    for layer in layers:
        del layer.attention.self

    def run():
        x = model.embeddings(input_ids=input_ids)
        mask = attention_mask.bool()[:, None, None]
        for layer, (weight, bias) in zip(layers, joined):
            q, k, v = F.linear(x, weight, bias).unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4)
            x = layer.attention.output(F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2), x)
            x = layer.output(layer.intermediate(x), x)
        return x

    return run


def resnet(model, pixel_values):
    """Channels-last, with batch normalisation folded. On a GPU, cuDNN adds the bias and the residual, and applies ReLU."""

    def folded(layer):
        return fuse_conv_bn_eval(layer.convolution, layer.normalization).to(memory_format=torch.channels_last)

    def conv_relu(conv, x, residual=None):
        if not x.is_cuda:
            return conv(x).relu_() if residual is None else conv(x).add_(residual).relu_()
        settings = conv.bias, conv.stride, conv.padding, conv.dilation, 1
        if residual is None:
            return torch.cudnn_convolution_relu(x, conv.weight, *settings)
        return torch.cudnn_convolution_add_relu(x, conv.weight, residual, 1, *settings)

    stem, classifier = folded(model.resnet.embedder.embedder), model.classifier
    blocks = [
        ([folded(layer) for layer in block.layer], folded(block.shortcut) if hasattr(block.shortcut, "convolution") else None)
        for stage in model.resnet.encoder.stages
        for block in stage.layers
    ]
    for layers, shortcut in blocks:
        if shortcut:
            layers[-1].bias += shortcut.bias
            shortcut.bias = None
    pixels = pixel_values.contiguous(memory_format=torch.channels_last)

    def run():
        x = F.max_pool2d(conv_relu(stem, pixels), 3, 2, 1)
        for (first, second, last), shortcut in blocks:
            x = conv_relu(last, conv_relu(second, conv_relu(first, x)), shortcut(x) if shortcut else x)
        return classifier(x.mean((2, 3)))

    return run


def whisper(model, **inputs):
    return lambda: model(**inputs, use_cache=False).logits


def forward(peer, task):
    model = load_model(task, peer.device).requires_grad_(False)
    run = {"bert": bert, "resnet": resnet, "whisper": whisper}[model.config.model_type](model, **forward_inputs(task, model))
    run = torch.compile(run, dynamic=False, fullgraph=True) if peer.name == "torch.compile" else run
    return captured(run, []) if peer.on_gpu else run


# Each gives the function to time. What that returns is probed.
MODEL_WORKLOADS = {
    "forward": forward,
}
