"""The PyTorch forms of src/cases/array-table.ts."""

import torch
import torch.nn.functional as F


def with_nan(x, value=torch.nan):
    return torch.where(torch.eye(2, 3) > 0, value, x)


def scatter(x, i, y, axis):
    """One index after another, so that the last wins."""
    for place, index in enumerate(i.flatten() % x.shape[axis]):
        hit = (torch.arange(x.shape[axis]) == index).reshape([-1] + [1] * (x.dim() - axis - 1))
        x = torch.where(hit, y.narrow(axis, place, 1), x)
    return x


def interp(x, xp, fp):
    shares = ((x[:, None] - xp[:-1]) / xp.diff()).clamp(0, 1)
    return fp[0] + shares @ fp.diff()


def histogram(x, weights):
    edges = torch.linspace(-0.7, 0.8, 4)[:, None]
    return ((x >= edges[:-1]) & (x < edges[1:])).double() @ weights


def chooser(mask, size):
    """The matrix that moves the rows where `mask` is true to the front."""
    return (mask & (mask.cumsum(0) - 1 == torch.arange(size)[:, None])).double()


def nonzero(test):
    coordinates = torch.cartesian_prod(torch.arange(2.0), torch.arange(3.0))
    return (chooser(test.flatten(), 4) @ coordinates).T.flatten().int()


def unique_counts(n):
    counts = (n == torch.arange(4)[:, None]).sum(1)
    return (chooser(counts > 0, 4) @ counts.double()).int()


def padder(mode):
    return lambda x: F.pad(x[None], (1, 2, 1, 0), mode)[0]


ARRAY_ROWS = {
    "zerosLike": lambda x: torch.zeros_like(x) + x,
    "onesLike": lambda x: torch.ones_like(x) + x,
    "fullLike": lambda x: torch.full_like(x, 3) * x,
    "broadcastArrays": lambda x, y: torch.mul(*torch.broadcast_tensors(x, y)),
    "meshgrid": lambda x, y: torch.mul(*torch.meshgrid(x, y, indexing="xy")),
    "flatten": lambda x: x.flatten(1),
    "swapAxes": lambda x: x.swapaxes(0, -1),
    "moveAxis": lambda x: x.movedim(0, -1),
    "unstack": lambda x: x.prod(1),
    "tile": lambda x: x.tile(2, 1, 2),
    "repeat": lambda x: x.repeat_interleave(2, 0),
    "repeat, each its own count": lambda x: x.repeat_interleave(torch.tensor([2, 0, 1, 3])),
    "diag": lambda x: x.diag(1),
    "diag, of a tall matrix": torch.diag,
    "diag, of a vector": lambda x: x.diag(-1),
    "slice, an ellipsis": lambda x: x[..., 1],
    "windows": lambda x: x.unfold(0, 3, 1),
    "windows, few and long": lambda x: x.unfold(0, 5, 2),
    "windows, with gaps": lambda x: x.unfold(0, 2, 3),
    "windows, one": lambda x: x.unfold(0, 3, 9),
    "pad, edge": padder("replicate"),
    "pad, reflect": padder("reflect"),
    "pad, wrap": padder("circular"),
    "einsum": lambda a, b, c: torch.einsum("bij,jk,b->ki", a, b, c),
    "einsum, a diagonal": lambda a, b: torch.einsum("iji,j->i", a, b),
    "tensordot": lambda a, b: torch.tensordot(a, b, [[0, 2], [1, 0]]),
    "vecdot": torch.linalg.vecdot,
    "convolve": lambda a, b: F.conv1d(a[None], b.flip(0)[None, None], padding=1)[0],
    "interp": lambda x, gaps, heights: interp(x, gaps.cumsum(0) - 0.9, heights),
    "allClose": lambda x: (0.3 <= (x + 0.3).abs()).all(),
    "cumprod": lambda x: x.cumprod(1),
    "cumprod, first axis": lambda x: x.cumprod(0),
    # The second derivatives of `cumprod` itself are not to be had at a zero.
    "cumprod, with zeros": lambda x: torch.stack([(x - x.detach().tril(-1))[:, :n].prod(1) for n in (1, 2, 3)], 1),
    "cumprod, of integers": lambda x: x.cumprod(1),
    "cumsum, from zero": lambda x: F.pad(x.cumsum(1), (1, 0)),
    "cummax": lambda x: x.cummax(1).values,
    "cummax, first axis": lambda x: x.cummax(0).values,
    "diff": lambda x, first: x.diff(2, prepend=first.expand(2, 1)),
    "countNonzero": lambda n: n.count_nonzero(1),
    "norm": lambda x: torch.linalg.vector_norm(x, dim=1),
    "norm, of order 3": lambda x: torch.linalg.vector_norm(x, 3),
    "norm, the greatest": lambda x: torch.linalg.vector_norm(x, torch.inf, 0),
    "median": lambda x: x.quantile(0.5, 1),
    "quantile": lambda x: x.quantile(torch.tensor([0.3, 1]), 0),
    "nanSum": lambda x: with_nan(x).nansum(1),
    "nanMean": lambda x: with_nan(x).nanmean(1),
    "nanMax": lambda x: with_nan(x, -torch.inf).amax(1),
    "nanMin": lambda x: with_nan(x, torch.inf).amin(1),
    "scatter": lambda x, i, y: scatter(x, i, y, 0),
    "scatter, broadcast": lambda x, i, y: scatter(x, i, y.repeat(2, 2), 1),
    "scatter, a number": lambda x, i: scatter(x, i, torch.full([2], 2.0), 0),
    "scatter, max": lambda x, i, y: x.scatter_reduce(0, (i % 2)[:, None].expand(3, 2), y, "amax"),
    "scatter, min": lambda x, i, y: x.scatter_reduce(1, (i.flatten() % 3).expand(2, 4), y.repeat(2, 2), "amin"),
    "searchSorted": lambda x, values: torch.searchsorted(x.sort().values, values),
    "isIn": lambda n, values: (n[..., None] == values).any(-1),
    "bincount": lambda n, weights: torch.zeros(4).index_add(0, n, weights),
    "histogram": histogram,
    "filterPadded": lambda x, test: chooser(test, 3) @ x,
    "nonzeroPadded": nonzero,
    "uniquePadded": lambda x: F.pad(x.sort().values, (0, 1)),
    "uniquePadded, counts": unique_counts,
}
