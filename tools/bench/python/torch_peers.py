"""The workloads in PyTorch: eager, under torch.compile, and as a hand-captured CUDA graph."""

import math
from functools import partial

import torch
import torch.nn.functional as F
from decoders import Decoder, first_token
from inputs import DTYPE_NAMES, MLP_RATE, SEARCH_COUNT, five_slices, heat, host_input, read_period, repeat_into
from linalg_peers import REBUILD, load_linalg
from torch.nn.attention import SDPBackend, sdpa_kernel

ATTENTION_ORDER = [
    SDPBackend.CUDNN_ATTENTION,
    SDPBackend.FLASH_ATTENTION,
    SDPBackend.EFFICIENT_ATTENTION,
    SDPBackend.MATH,
]


def cross_entropy(weights, x, labels):
    w1, b1, w2, b2 = weights
    return F.cross_entropy(torch.addmm(b2, torch.addmm(b1, x, w1).relu(), w2), labels)


def descend(loss, weights, rate=MLP_RATE):
    grads = torch.autograd.grad(loss, weights)
    with torch.no_grad():
        torch._foreach_add_(weights, grads, alpha=-rate)
    return loss.detach()


def eager_step(x, weights, labels):
    return descend(cross_entropy(weights, x, labels), weights)


def functional_step(x, weights, labels):
    """The form that torch.compile takes whole: both passes and the update in one graph."""
    grads, loss = torch.func.grad_and_value(cross_entropy)(weights, x, labels)
    for weight, grad in zip(weights, grads):
        weight.sub_(grad * MLP_RATE)
    return loss


def captured(step, weights):
    """Captures `step` after the warm-up on a side stream that capture needs, then undoes that warm-up's updates."""
    initial = [weight.detach().clone() for weight in weights]
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step()
    with torch.no_grad():
        for weight, value in zip(weights, initial):
            weight.copy_(value)

    # The graph holds only addresses; `step` holds the tensors that are there.
    def replay(_alive=step):
        graph.replay()
        return loss

    return replay


def attention(q, k, v):
    # PyTorch puts the first query at the first key. A single one at the last needs no mask.
    return F.scaled_dot_product_attention(q, k, v, is_causal=q.shape[2] > 1)


def attention_gradients(q, k, v, g):
    inputs = [x.detach().requires_grad_() for x in (q, k, v)]
    return torch.autograd.grad(attention(*inputs), inputs, g)


FORMULAS = {
    "copy": torch.clone,
    "tiny-add": torch.add,
    "axpy": lambda x, y: torch.add(y, x, alpha=2),
    "chain": lambda x, y: (x * y).add_(0.5).tanh_().mul_((x * x).neg_().exp_()).add_(y.abs().sqrt_()),
    "sum": lambda x: x.sum(),
    "sum-columns": lambda x: x.sum(0),
    "transpose": lambda x: x.t().contiguous(),
    "softmax": lambda x: torch.softmax(x, -1),
    "heat": lambda u: heat(*five_slices(u)),
    "matmul": lambda a, b: a @ b,
    "small-products": lambda a, b: a @ b,
    "search": lambda table, query: torch.topk(table @ (query / torch.linalg.vector_norm(query)), SEARCH_COUNT)[1],
    "fft": lambda x: torch.view_as_real(torch.fft.fft(x.view(torch.complex64))),
    "fft2": lambda x: torch.view_as_real(torch.fft.fft2(x.view(torch.complex64))),
    "sort": lambda x: torch.sort(x)[0],
    "attention": attention,
    "attention-gradients": attention_gradients,
    "conv": lambda x, w: F.conv2d(x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2), padding=1),
    "item": lambda a, b: (a + b).item(),
}


class TorchPeer:
    version = str(torch.__version__)

    def __init__(self, name, device):
        self.name = name
        self.device = device
        self.on_gpu = device == "cuda"
        self.default_threads = torch.get_num_threads()
        self.device_name = torch.cuda.get_device_name() if self.on_gpu else f"CPU, {self.default_threads} threads"
        self.compiled = {}
        self.counts_reserved = False
        torch.set_float32_matmul_precision("highest")
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True
        # For the rest of the process. By default, cuDNN's attention need not come first.
        self.order = sdpa_kernel(ATTENTION_ORDER, set_priority=True)
        self.order.__enter__()
        if name != "torch":
            from torch._dynamo import config

            # Past this many shapes and dtypes for one function, it would run eagerly without a word.
            config.cache_size_limit = 64

    def prepared(self, formula):
        if self.name != "torch.compile":
            return formula
        if formula not in self.compiled:
            self.compiled[formula] = torch.compile(formula, dynamic=False, fullgraph=True)
        return self.compiled[formula]

    def upload(self, spec, dtype):
        empty = torch.empty(math.prod(spec["shape"]), dtype=getattr(torch, DTYPE_NAMES[dtype]), device=self.device)
        # A copy, so that the input is no view: torch.compile treats writes to views with extra care.
        return repeat_into(empty, torch.from_numpy(read_period(spec)).to(self.device), spec["shape"]).clone()

    def load(self, task):
        workload = task["workload"]
        torch.set_num_threads(task["threads"] or self.default_threads)
        self.counts_reserved = "model" in task
        if "model" in task:
            from model_peers import MODEL_WORKLOADS

            return MODEL_WORKLOADS[workload](self, task)
        if workload == "first-token":
            return first_token(task, self.device)
        if workload == "decode":
            dtype = getattr(torch, DTYPE_NAMES[task["dtype"]])
            return Decoder(task, dtype, self.device, captured if self.name == "torch-graph" else None)
        if workload == "upload":
            return partial(torch.from_numpy(host_input(task["inputs"][0])).to, self.device)
        inputs = [self.upload(spec, task["dtype"]) for spec in task["inputs"]]
        if workload in REBUILD:
            return load_linalg(torch, task, *inputs)
        if workload == "search":
            inputs[0] = F.normalize(inputs[0], dim=1)
        if workload != "mlp-step":
            call = partial(self.prepared(FORMULAS[workload]), *inputs)
            return captured(call, []) if self.name == "torch-graph" else call

        x, *weights = inputs
        labels = torch.arange(len(x), device=self.device) % len(weights[-1])
        if self.name == "torch.compile":
            return partial(self.prepared(functional_step), x, weights, labels)
        step = partial(eager_step, x, [weight.requires_grad_() for weight in weights], labels)
        return captured(step, weights) if self.name == "torch-graph" else step

    def sync(self):
        if self.on_gpu:
            torch.cuda.synchronize()

    def reset_peak(self):
        if self.on_gpu:
            if self.counts_reserved:
                torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()

    def peak_bytes(self):
        """A captured model's activations count as reserved, and not as allocated."""
        if not self.on_gpu:
            return None
        return torch.cuda.max_memory_reserved() if self.counts_reserved else torch.cuda.max_memory_allocated()

    def release(self):
        if self.on_gpu:
            torch.cuda.empty_cache()
