"""Writes fixtures.json: values from SciPy or NumPy, and first and second derivatives from PyTorch, in float64."""
import json
from pathlib import Path

import numpy as np
import scipy.linalg as sl
import torch

tl = torch.linalg
rng = np.random.default_rng(0)
normal = lambda *shape: rng.normal(size=shape).round(3)
low_rank = lambda m, n: rng.integers(-3, 4, (m, 2)) @ rng.integers(-3, 4, (2, n)) * 1.0


def definite(*shape):
    a = normal(*shape)
    a = (a @ a.swapaxes(-1, -2) + np.eye(shape[-1])).round(3)
    return (a + a.swapaxes(-1, -2)) / 2


def signs(columns):
    """Those that make each column's largest entry positive."""
    return columns.gather(-2, columns.abs().argmax(-2, keepdim=True)).sign().detach()


def eigh(a, f=tl.eigh):
    w, v = map(torch.as_tensor, f(a))
    return w, v * signs(v)


def svd(a, f=tl.svd):
    u, s, vh = map(torch.as_tensor, f(a, full_matrices=False))
    sign = signs(vh.mT if a.shape[-2] >= a.shape[-1] else u)
    return u * sign, s, vh * sign.mT


def complement(a):
    """The projection on what the columns do not span."""
    return torch.eye(a.shape[0]) - a @ tl.pinv(a)


same = lambda name, **options: (lambda *x: getattr(tl, name)(*x, **options), lambda *x: getattr(np.linalg, name)(*x, **options))
triangular = lambda upper, unit: (
    lambda a, b: tl.solve_triangular(a, b, upper=upper, unitriangular=unit),
    lambda a, b: sl.solve_triangular(a, b, lower=not upper, unit_diagonal=unit),
)
around = lambda a: sl.null_space(a.T) @ sl.null_space(a.T).T
rectangles = lambda: [[normal(5, 3)], [normal(3, 5)], [normal(2, 4, 4)], [normal(11, 9)]]
squares = lambda make=normal: [[make(2, 3, 3)], [make(9, 9)]]
singular = [[np.array([[1.0, 2, 3], [2, 4, 6], [1, 0, 1]])]]

# For each call: its PyTorch form, its SciPy form, and its inputs.
CALLS = {
    'cholesky': (tl.cholesky, lambda a: sl.cholesky(a, lower=True), squares(definite)),
    'cholesky upper': (lambda a: tl.cholesky(a, upper=True), sl.cholesky, [[definite(4, 4)]]),
    'lu': (tl.lu, sl.lu, rectangles()),
    'qr': (tl.qr, lambda a: sl.qr(a, mode='economic'), rectangles()),
    'qr complement': (complement, around, [[normal(5, 3)]]),
    'eigh': (eigh, lambda a: eigh(a, sl.eigh), squares(definite)),
    'eigvalsh': (tl.eigvalsh, sl.eigvalsh, squares(definite)),
    'svd': (svd, lambda a: svd(a, sl.svd), rectangles()),
    'svd complement': (complement, around, [[normal(5, 3)]]),
    'svdvals': (tl.svdvals, sl.svdvals, rectangles()[:3]),
    'solve': (*same('solve'), [[normal(2, 1, 3, 3), normal(4, 3, 2)], [normal(2, 3, 3), normal(3)], [normal(9, 9), normal(2, 9, 2)]]),
    'solveTriangular lower': (*triangular(False, False), [[definite(4, 4), normal(4, 2)]]),
    'solveTriangular upper unit': (*triangular(True, True), [[normal(4, 4), normal(4, 2)]]),
    'inv': (tl.inv, sl.inv, squares()),
    'det': (tl.det, sl.det, squares() + singular),
    'slogdet': (*same('slogdet'), squares()),
    'pinv': (tl.pinv, sl.pinv, rectangles()[:3] + [[low_rank(5, 4)], [np.eye(3)]]),
    'lstsq': (
        lambda a, b: tl.pinv(a) @ b,
        lambda a, b: sl.lstsq(a, b, cond=1e-12)[0],
        [[normal(6, 3), normal(6)], [normal(3, 5), normal(3, 2)], [low_rank(5, 4), normal(5, 2)]],
    ),
    'matrixPower': (lambda a: tl.matrix_power(a, -3), lambda a: np.linalg.matrix_power(a, -3), [[definite(2, 3, 3)]]),
    'cross': (lambda a, b: tl.cross(a, b[None], dim=-2), lambda a, b: np.linalg.cross(a, b, axis=-2), [[normal(2, 3, 4), normal(3, 1)]]),
    'diagonal': (lambda a: tl.diagonal(a, offset=-1), lambda a: np.linalg.diagonal(a, offset=-1), rectangles()[:3]),
    'trace': (lambda a: tl.diagonal(a, offset=1).sum(-1), lambda a: np.linalg.trace(a, offset=1), rectangles()[:3]),
    'vectorNorm': (lambda a: tl.vector_norm(a, 3, (0, 2)), lambda a: np.linalg.vector_norm(a, ord=3, axis=(0, 2)), [[normal(2, 3, 4)]]),
}
for order in ['fro', 'nuc', 1, -1, 2, -2, np.inf, -np.inf]:
    CALLS[f'matrixNorm {order}'] = (*same('matrix_norm', ord=order), [[normal(2, 4, 3)]])

listed = lambda results: list(results) if isinstance(results, tuple) else [results]
weighted = lambda tensors: sum((x.flatten() * torch.arange(x.numel(), dtype=x.dtype).cos()).sum() for x in tensors)
stored = lambda tensors: [{'shape': list(x.shape), 'values': [float(f'{v:.12g}') for v in x.flatten().tolist()]} for x in tensors]


def slopes(total, inputs):
    return torch.autograd.grad(total + sum((x * x).sum() for x in inputs) * 0, inputs, create_graph=True)


cases = []
for name, (in_torch, in_scipy, choices) in CALLS.items():
    for arrays in choices:
        inputs = [torch.tensor(x, requires_grad=True) for x in arrays]
        results = listed(in_torch(*inputs))
        values = [np.asarray(x) for x in listed(in_scipy(*arrays))]
        for ours, theirs in zip(results, values):
            np.testing.assert_allclose(ours.detach(), theirs, atol=1e-9, err_msg=name)
        first = slopes(weighted(results), inputs)
        case = {'name': name, 'inputs': stored(arrays), 'values': stored(values), 'first': stored(first)}
        if arrays is not singular[0]:
            case['second'] = stored(slopes(weighted(first), inputs))
        cases.append(case)
lines = ',\n'.join(json.dumps(case, separators=(',', ':')) for case in cases)
Path(__file__).with_name('fixtures.json').write_text(f'[\n{lines}\n]\n')
