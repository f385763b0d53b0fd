"""Writes src/oracle/pytorch-images.ts: PyTorch's convolutions, pools and resizes, with gradients. Build the package first."""

import json
import subprocess
from pathlib import Path

import torch
import torch.nn.functional as F

SOURCE = Path(__file__).resolve().parent.parent / "src"
DUMP = """
import { convInputs, CONVOLUTIONS } from '../dist/cases/conv-table.js';
import { IMAGE_ROWS, imageInput } from '../dist/cases/image-table.js';
const listed = (inputs) => inputs.map(({ shape, table }) => ({ shape, values: Array.from(table.values) }));
const rows = Object.entries(CONVOLUTIONS).map(([name, row]) => [name, 'conv', row, listed(convInputs(row, 'f64'))]);
for (const [name, row] of Object.entries(IMAGE_ROWS)) rows.push([name, row.kind, row, listed([imageInput(row, 'f64')])]);
console.log(JSON.stringify(rows));
"""
torch.set_default_dtype(torch.float64)


def weights(like, period):
    """As `weightAt` in src/cases/sketch.ts."""
    place = torch.arange(like.numel()).reshape(like.shape)
    return (((place % period) ** 2 * 31 + place) % 1009 % 7 - 3).double()


def each(option, rank):
    return option if isinstance(option, list) else [option] * rank


def pairs(padding, rank, same):
    if padding == "same":
        return [[max(total, 0) // 2, total - max(total, 0) // 2] for total in same]
    return [each(own, 2) for own in each(padding, rank)]


def padded(x, padding, value=0.0):
    return F.pad(x, [width for pair in reversed(padding) for width in pair], value=value)


def conv(row, x, w, bias=None):
    rank = x.ndim - 2
    stride, dilation = each(row.get("stride", 1), rank), each(row.get("dilation", 1), rank)
    options = {"stride": stride, "dilation": dilation, "groups": row.get("groups", 1)}
    reaches = [(size - 1) * step + 1 for size, step in zip(w.shape[2:], dilation)]
    padding = row.get("padding", 0)
    if not row.get("transposed"):
        run = getattr(F, f"conv{rank}d")
        if isinstance(padding, int) or (padding == "same" and max(stride) == 1):
            return run(x, w, bias, padding=padding, **options)
        same = [max((-(-n // s) - 1) * s + reach - n, 0) for n, s, reach in zip(x.shape[2:], stride, reaches)]
        return run(padded(x, pairs(padding, rank, same)), w, bias, **options)
    run = getattr(F, f"conv_transpose{rank}d")
    extra = row.get("outputPadding", 0)
    if isinstance(padding, int):
        return run(x, w, bias, padding=padding, output_padding=extra, **options)
    cuts = pairs(padding, rank, [reach - s for reach, s in zip(reaches, stride)])
    y = padded(run(x, w, output_padding=extra, **options), [[-before, -after] for before, after in cuts])
    return y if bias is None else y + bias.reshape(-1, *[1] * rank)


def maxPool(row, x):
    rank, padding = x.ndim - 2, row.get("padding", 0)
    size, stride = each(row["size"], rank), each(row.get("stride", row["size"]), rank)
    if padding == "same":
        same = [max((-(-n // s) - 1) * s + reach - n, 0) for n, s, reach in zip(x.shape[2:], stride, size)]
        x, padding = padded(x, pairs(padding, rank, same), -torch.inf), 0
    return getattr(F, f"max_pool{rank}d")(x, size, stride, padding, row.get("dilation", 1), row.get("ceil", False))


def avgPool(row, x):
    run = getattr(F, f"avg_pool{x.ndim - 2}d")
    size = row["size"]
    return run(x, size, row.get("stride", size), row.get("padding", 0), row.get("ceil", False), row.get("includePadding", True))


def resize(row, x):
    if row["mode"] == "nearest":
        return F.interpolate(x.float(), row["size"]).double()
    mode = ["", "bi", "tri"][x.ndim - 3] + row["mode"]
    return F.interpolate(x, row["size"], None, mode, row.get("alignCorners", False), antialias=row.get("antialias", False))


OPERATIONS = {run.__name__: run for run in (conv, maxPool, avgPool, resize)}
lines = []
for name, kind, row, inputs in json.loads(subprocess.check_output(["node", "--input-type=module", "-e", DUMP], cwd=SOURCE)):
    inputs = [torch.tensor(x["values"], dtype=torch.float64).reshape(x["shape"]).requires_grad_() for x in inputs]
    y = OPERATIONS[kind](row, *inputs)
    arrays = [y.detach(), *torch.autograd.grad(y, inputs[:2], weights(y, 997))]
    sketches = [[float(f"{(x * weights(x, period)).sum():.12g}") for period in (7, 101, 65537)] for x in arrays]
    found = json.dumps({"shape": list(y.shape), "sketches": sketches}, separators=(",", ":"), allow_nan=False)
    lines.append(f"  {json.dumps(name, ensure_ascii=False)}: {found},".replace(".0,", ",").replace(".0]", "]"))

(SOURCE / "oracle" / "pytorch-images.ts").write_text(
    f"/** Written by test/{Path(__file__).name} with PyTorch {torch.__version__}, in `f64`. The sketches are of the result, then of the gradients. */\n"
    "// prettier-ignore\n"
    "export const PYTORCH_IMAGES: Readonly<Record<string, { readonly shape: number[]; readonly sketches: number[][] }>> = {\n"
    + "\n".join(lines)
    + "\n};\n"
)
