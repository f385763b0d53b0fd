"""Writes src/oracle/pytorch.ts: what PyTorch gives for each row of src/cases/operation-table.ts. Build the package first."""

import json
import operator
import subprocess
import warnings
from pathlib import Path

import torch
import torch.nn.functional as F
from array_rows import ARRAY_ROWS
from torch.func import grad, vmap
from torch.utils.checkpoint import checkpoint

from complex_rows import COMPLEX_ROWS

SOURCE = Path(__file__).resolve().parent.parent / "src"
DUMP = """
import { inputsOf } from '../dist/cases/operation-table.js';
import { TABLE } from '../dist/cases/transformations.js';
const rows = Object.entries(TABLE);
console.log(JSON.stringify(rows.map(([name, row]) => [name, inputsOf(row, 0), inputsOf(row, 1)])));
"""
torch.set_default_dtype(torch.float64)
warnings.filterwarnings("ignore", ".*degrees of freedom")  # Said of a variance with no rows.


def take(x, i, axis):
    return x[(slice(None),) * axis + (i.reshape(-1),)].reshape(x.shape[:axis] + i.shape + x.shape[axis + 1 :])


def along(x, i, axis=-1):
    return x.take_along_dim(i % x.shape[axis], axis)


def framed(n):
    return F.pad(F.pad(n, (1, 0)), (0, 1), value=15)


def attend(q, k, v, seen, bias=0, scale=None):
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        return F.scaled_dot_product_attention(q, k, v, torch.where(seen, bias, -torch.inf), scale=scale, enable_gqa=True)


def network(first, second, x, label):
    def loss(first, second):
        return F.cross_entropy(((x @ first).tanh() @ second)[None], label)

    return torch.cat([g.flatten() for g in grad(loss, (0, 1))(first, second)])


def recurrent(weight, h, xs):
    ys = []
    for x in xs.flip(0):
        ys.insert(0, h)
        h = (h @ weight + x).tanh()
    return torch.cat([h, *ys])


def block(x, weight):
    def inner(h):
        return F.gelu(h @ weight).softmax(-1) + h

    return checkpoint(inner, x.exp(), use_reentrant=False) if x.requires_grad else inner(x.exp())


# The others of the element-wise functions have the same names in `torch`.
ROWS = {
    "isNaN": torch.isnan,
    "isFinite": torch.isfinite,
    "isInf": torch.isinf,
    "signBit": torch.signbit,
    "copySign": torch.copysign,
    "nextAfter": lambda x, y: x + (torch.nextafter(x.detach(), y.detach()) - x.detach()),
    "logAddExp": torch.logaddexp,
    "acosh": lambda x: torch.acosh(x + 1),
    "not": operator.invert,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": torch.bitwise_left_shift,
    "shr": torch.bitwise_right_shift,
    "floorDiv": lambda x, y: torch.div(x, y, rounding_mode="floor"),
    "mod": torch.remainder,
    "gelu": F.gelu,
    "silu": F.silu,
    "softplus": F.softplus,
    "mul, by a number": lambda x: x * 0.3,
    "div, by a number": lambda x: x / 0.3,
    "maximum, by a number": lambda x: x.clamp(min=0.3),
    **{f"pow, to {n}": lambda x, n=n: x**n for n in range(-1, 5)},
    **{f"mul, {form}": torch.mul for form in ("of no axes", "by integers", "of nothing")},
    "mul, by itself": lambda x: x * x,
    "gelu, tanh": lambda x: F.gelu(x, approximate="tanh"),
    "clip": lambda x, low, high: x.maximum(low).minimum(high),
    "clip, by numbers": lambda x: x.clamp(-0.5, 0.5),
    "map": lambda x, y, test: torch.where(test, (x * y).tanh(), x.exp()) + x * y,
    "sum, in a dtype": lambda x: x.sum(1, dtype=torch.uint8),
    "prod, in a dtype": lambda x: x.prod(1, dtype=torch.uint8),
    "mean, in a dtype": lambda x: x.mean(1),
    "prod, with zeros": lambda x: (x - x.detach().tril(-1)).prod(1),
    "variance, ddof": lambda x: x.var(1),
    "std, ddof": lambda x: x.std(1),
    "any": lambda x: x.any(1),
    "all": lambda x: x.all(1),
    "cumsum, flattened": lambda x: x.flatten().cumsum(0),
    "cumsum, in a dtype": lambda x: x.cumsum(1, dtype=torch.uint8),
    "sort, descending": lambda x: x.sort(1, descending=True).values,
    "topK": lambda x: x.topk(2, 0).values,
    "topK, indices": lambda x: x.topk(2).indices,
    "topK, none": lambda x: x.topk(0).values,
    "T": lambda x: x.permute(2, 1, 0),
    "mT": lambda x: x.mT,
    "permute": lambda x: x.permute(1, 2, 0),
    "reshape": lambda x: x.reshape(3, -1),
    "reshape, by a copy": lambda x: x.T.reshape(6),
    "broadcastTo": lambda x: x.expand(2, 2, 2),
    "broadcastTo, nothing": lambda x: x.expand(2, 0),
    "unsqueeze": lambda x: x[:, None],
    "flip": lambda x: x.flip(0, 1),
    "split": lambda x: torch.mul(*x.chunk(2, 1)),
    "slice": lambda x: x[1:].flip(1)[:, ::2],
    "slice, one element": lambda x: x[1, -1],
    "slice, overlapping": lambda x: x[1:] * x[:-1] * x[2],
    "slice, nothing": lambda x: x[2:2],
    "bitcast": lambda x: x.int().view(torch.uint32),
    "bitcast, to bytes": lambda x: x.int().view(torch.uint8),
    "shallow": torch.clone,
    "detach": lambda x: x * x.detach(),
    "barrier": lambda x: x.exp() * x,
    "contiguous": lambda x: x.T.contiguous(),
    "cast": torch.clone,
    "cast, through integers": lambda x: x * (x * 5).int(),
    "with": lambda x, y: x.slice_scatter(y.expand(2, 2), 1, 1),
    "with, a number": lambda x: x.select_scatter(torch.full([3], 2.0), 0, 1),
    "with, its own part": lambda x: x.slice_scatter(x[:-1], 0, 1),
    "pad": lambda x: F.pad(x, (0, 2, 1, 0), value=2),
    "roll": lambda x: x.roll((1, -1), (0, 1)),
    "roll, flattened": lambda x: x.roll(2),
    "triu": lambda x: x.triu(1),
    "tril, of a vector": lambda x: x.expand(3, 3).tril(),
    "concat": lambda x, y, z: torch.cat([x, y, z, x], 1),
    "concat, flattened": lambda x, y: torch.cat([x.flatten(), y.flatten()]),
    "stack": lambda x, y: torch.stack([x, y, x], -1),
    "take": lambda x, i: take(x, i, 0),
    **{f"take, {form}": lambda x, i: take(x, i, 1) for form in ("a matrix of indices", "one index", "nothing")},
    "take, flattened": lambda x, i: take(x.flatten(), i, 0),
    "take, twice": lambda x, i, j: take(x, i, 0) * take(x, j, 0),
    **{f"takeAlongAxis{form}": along for form in ("", ", one a row", ", a shared row")},
    "takeAlongAxis, shared indices": lambda x, i: along(x, i, 0),
    "scatterAdd": lambda x, i, y: x.index_add(0, i % 2, y),
    "scatterAdd, broadcast": lambda x, i, y: x.index_add(1, i.flatten() % 3, y.repeat(2, 2)),
    "scatterAdd, a number": lambda x, i: x.index_add(0, i % 3, torch.full([4], 2.0)),
    **ARRAY_ROWS,
    "oneHot": lambda n: F.one_hot(n, 4),
    "matmul, left transposed": lambda a, b: a.T @ b,
    "matmul, right transposed": lambda a, b: a @ b.T,
    "matmul, both transposed": lambda a, b: a.mT @ b.mT,
    "matmul, by itself": lambda a: a @ a.T,
    "conv": lambda x, w, bias: F.conv2d(x, w, bias, (2, 1), (1, 0)),
    "conv, groups": lambda x, w, bias: F.conv1d(x, w, bias, dilation=2, groups=2),
    "conv, no images": lambda x, w: x.unfold(2, 2, 1)[:, 0].matmul(w[:, 0].T).mT,
    "convTranspose": lambda x, w, bias: F.conv_transpose1d(x, w, bias, 2, 1, 1, 2),
    "maxPool": lambda x: F.max_pool2d(x, 2, (1, 2), (0, 1)),
    "avgPool": lambda x: F.avg_pool1d(x, 3, 2, 1, True, False),
    "resize": lambda x: F.interpolate(x, (3, 2), mode="bilinear"),
    "resize, nearest": lambda x: F.interpolate(x, 4),
    "matmul, in a dtype": lambda a, b: 40 * a @ b,
    **{f"linear{form}": F.linear for form in ("", ", one row", ", no inputs", ", no rows")},
    "linear, a stack, transposed": lambda x, w: F.linear(x.mT, w.T),
    "linear, quantised": lambda x, n, bias: F.linear(x, framed(n).double(), bias),
    "quantize": lambda n: framed(n).double(),
    "quantize, take": lambda n, i: take(framed(n), i, 0).double(),
    "attention": lambda q, k, v: attend(q, k, v, torch.ones(2, 3).tril(1) > 0),
    "attention, with a float mask": lambda q, k, v, m, n: attend(q, k, v, torch.arange(3) < n.reshape(2, 1, 1, 1), m),
    "attention, in a window": lambda q, k, v, m, p: attend(
        q, k, v, m & (torch.arange(3) > p + torch.arange(3)[:, None] - 2), scale=3
    ),
    "attention, to itself": lambda x: attend(x, x, x, torch.ones(2, 2) > 0),
    "a network's gradients for one example": network,
    "a recurrent network by scan": recurrent,
    "a checkpointed block": block,
    "cond, with NaN in the branch not taken": lambda x, y: torch.where(x > 0, x.abs().sqrt(), x.abs().log()) * y,
}

for name, reduce in {
    "sum": torch.sum,
    "prod": torch.prod,
    "mean": torch.mean,
    "variance": lambda x, axis: x.var(axis, correction=0),
    "std": lambda x, axis: x.std(axis, correction=0) if x.shape[axis] > 1 else x.sum(axis) * 0,
    "logSumExp": torch.logsumexp,
    "max": torch.amax,
    "min": torch.amin,
    "argmax": torch.argmax,
    "argmin": torch.argmin,
}.items():
    ROWS[name] = lambda x, f=reduce: f(x.flatten(), 0)
    ROWS[f"{name}, first axis"] = lambda x, f=reduce: f(x, 0)
    ROWS[f"{name}, outer axes kept"] = lambda x, f=reduce: f(x.transpose(0, 1).flatten(1), 1)[None, :, None]
    for form in ("rows of one", "no rows", "empty rows"):
        ROWS[f"{name}, {form}"] = lambda x, f=reduce: f(x, 1)

for name, change in {
    "softmax": torch.softmax,
    "logSoftmax": torch.log_softmax,
    "cumsum": torch.cumsum,
    "sort": lambda x, axis: x.sort(axis).values,
    "argsort": torch.argsort,
}.items():
    for form, axis in {"": 1, ", first axis": 0, ", rows of one": 1, ", empty rows": 1}.items():
        ROWS[name + form] = lambda x, f=change, axis=axis: f(x, axis)


def tensors(inputs):
    dtypes = {"float": torch.float64, "i32": torch.int64, "bool": torch.bool}
    return [torch.tensor(x["values"], dtype=dtypes[x["kind"]]).reshape(x["shape"]) for x in inputs]


def flat(parts):
    return [float(f"{value:.10g}") for part in parts for value in part.detach().flatten().double().tolist()]


def measure(fn, inputs, others):
    """As `measured` in src/cases/transformations.ts."""
    batch = vmap(fn)(*map(torch.stack, zip(inputs, others)))
    found = {"shape": list(batch.shape[1:]), "vmap": flat([batch])}
    places = [i for i, x in enumerate(inputs) if x.is_floating_point()]
    if not places or not batch.is_floating_point():
        return found

    def of_floats(*floats):
        return fn(*(floats[places.index(i)] if i in places else x for i, x in enumerate(inputs)))

    def loss(*floats):
        y = of_floats(*floats).flatten()
        return (torch.arange(1, len(y) + 1) * y * y).sum()

    at, direction = (tuple(lane[i] for i in places) for lane in (inputs, others))
    found["gradient"] = flat(torch.autograd.functional.vjp(loss, at)[1])
    found["hessianTimes"] = flat(torch.autograd.functional.vhp(loss, at, direction)[1])
    found["jvp"] = flat([torch.autograd.functional.jvp(of_floats, at, direction)[1]])
    return found


lines = []
for name, *lanes in json.loads(subprocess.check_output(["node", "--input-type=module", "-e", DUMP], cwd=SOURCE)):
    fn = (ROWS | COMPLEX_ROWS).get(name) or getattr(torch, "matmul" if name.startswith("matmul, f") else name)
    found = json.dumps(measure(fn, *map(tensors, lanes)), separators=(",", ":"), allow_nan=False)
    lines.append(f"  {json.dumps(name)}: {found},".replace(".0,", ",").replace(".0]", "]"))

(SOURCE / "oracle" / "pytorch.ts").write_text(
    f"/** Written by test/{Path(__file__).name} with PyTorch {torch.__version__}, in `f64`, to 10 digits. */\n"
    "// prettier-ignore\n"
    "export const PYTORCH: Readonly<Record<string, Readonly<Record<string, readonly number[]>>>> = {\n"
    + "\n".join(lines)
    + "\n};\n"
)
