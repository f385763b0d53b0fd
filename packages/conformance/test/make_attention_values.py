"""Writes src/oracle/pytorch-attention.ts: samples of what PyTorch gives for PROBLEMS of src/cases/attention-problems.ts. Build the package first."""

import json
import subprocess
from pathlib import Path

import torch
import torch.nn.functional as F

SOURCE = Path(__file__).resolve().parent.parent / "src"
SAMPLES = 24
DUMP = """
import { arraysOf, nameOf, PROBLEMS } from '../dist/cases/attention-problems.js';
const plain = (x) => x && { shape: x.shape, dtype: x.dtype, values: Array.from(x.table.values, String) };
const arrays = (problem) => Object.fromEntries(Object.entries(arraysOf(problem)).map(([key, x]) => [key, plain(x)]));
console.log(JSON.stringify(PROBLEMS.map((problem) => [nameOf(problem), problem, arrays(problem)])));
"""


def tensor(array):
    return torch.tensor([float(value) for value in array["values"]], dtype=torch.float64).reshape(array["shape"])


def solve(problem, arrays):
    # PyTorch lets the NaNs past keyLength through.
    q, k, v = (tensor(arrays[name]).nan_to_num().requires_grad_() for name in "qkv")
    queries, keys = problem["queries"], problem["keys"]
    per_sequence = lambda name, default: torch.tensor(problem.get(name, default)).reshape(-1, 1, 1, 1)
    j, p = torch.arange(keys), per_sequence("queryOffset", keys - queries) + torch.arange(queries)[:, None]
    seen = (j < per_sequence("keyLength", keys)) & (j > p - problem.get("window", 2**40))
    if problem.get("causal"):
        seen = seen & (j <= p)
    bias = seen.double().log()
    if mask := arrays.get("mask"):
        bias = bias + (tensor(mask).log() if mask["dtype"] == "bool" else tensor(mask))
    result = F.scaled_dot_product_attention(q, k, v, bias, scale=problem.get("scale"), enable_gqa=True)
    return dict(zip(("result", "dq", "dk", "dv"), (result, *torch.autograd.grad(result, (q, k, v), tensor(arrays["g"])))))


def samples(x):
    """Each is the sum of every SAMPLES-th element, so that all of them count."""
    flat = x.detach().flatten()
    return [float(f"{flat[start::SAMPLES].sum():.10g}") for start in range(SAMPLES)]


lines = []
for name, problem, arrays in json.loads(subprocess.check_output(["node", "--input-type=module", "-e", DUMP], cwd=SOURCE)):
    found = {key: samples(x) for key, x in solve(problem, arrays).items()}
    lines.append(f"  {json.dumps(name, ensure_ascii=False)}: {json.dumps(found, separators=(',', ':'), allow_nan=False)},")

(SOURCE / "oracle" / "pytorch-attention.ts").write_text(
    f"/** Written by test/{Path(__file__).name} with PyTorch {torch.__version__}: sums of every {SAMPLES}th element, in `f64`. */\n"
    "// prettier-ignore\n"
    "export const PYTORCH_ATTENTION: Readonly<Record<string, Readonly<Record<string, readonly number[]>>>> = {\n"
    + "\n".join(lines)
    + "\n};\n"
)
