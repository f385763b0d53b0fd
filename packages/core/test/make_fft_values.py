"""Writes fixtures/fft.json: what NumPy's transforms, and PyTorch's stft, give for each option."""

import json
from pathlib import Path

import numpy as np
import torch

ONE = [{}, {"n": 4, "norm": "ortho"}, {"n": 7, "axis": 0, "norm": "forward"}, {"n": 1, "axis": -2}]
MANY = [{}, {"s": [3, 4], "axes": [2, 0], "norm": "ortho"}, {"s": [-1, 7], "norm": "forward"}]
FRAMES = [{"n": 8}, {"n": 5, "hop": 3, "window": 5, "padMode": "constant"}, {"n": 6, "hop": 7, "window": 3, "center": False, "norm": "ortho"}]


def given(shape, is_complex):
    """As in fft.test.ts."""
    values = np.sin(np.arange(np.prod(shape) * (1 + is_complex), dtype=float) ** 2)
    return (values.view(complex) if is_complex else values).reshape(shape)


def case(name, shape, is_complex, options, result):
    parts = np.ascontiguousarray(result).view(float).flat
    return [name, shape, is_complex, options, result.shape, [float(f"{value:.12g}") for value in parts]]


def transform(name, x, options):
    if "s" in options:
        axes = options.get("axes", [-2, -1])
        # -1 keeps the default, which NumPy does not work out for the axis that it halves.
        options = {**options, "axes": axes, "s": [x.shape[axis] if n == -1 else n for n, axis in zip(options["s"], axes)]}
    return getattr(np.fft, name)(x, **options)


def stft(x, n, hop=None, window=None, center=True, padMode="reflect", norm=None):
    weights = torch.from_numpy(given([window], False)) if window else torch.ones(n, dtype=torch.float64)
    return torch.stft(torch.from_numpy(x), n, hop, window, weights, center, padMode, norm == "ortho", return_complex=True).numpy()


cases = []
for names, choices in {"fft ifft rfft irfft hfft ihfft": ONE, "fftn ifftn rfftn irfftn fft2 ifft2 rfft2 irfft2": MANY}.items():
    for name in names.split():
        is_complex = not name.startswith(("r", "ih"))
        cases += [case(name, [2, 2, 5], is_complex, each, transform(name, given([2, 2, 5], is_complex), each)) for each in choices]
cases.append(case("fft", [37], False, {}, np.fft.fft(given([37], False))))
for name in ("fftShift", "ifftShift"):
    cases += [case(name, [3, 4], False, each, getattr(np.fft, name.lower())(given([3, 4], False), **each)) for each in ({}, {"axes": 0})]
cases += [case("stft", [2, 13], kind, each, stft(given([2, 13], kind), **each)) for each in FRAMES for kind in (False, True)]

lines = ",\n".join(json.dumps(each, separators=(",", ":")) for each in cases)
(Path(__file__).parent / "fixtures" / "fft.json").write_text(f"[\n{lines}\n]\n")
