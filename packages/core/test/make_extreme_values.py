"""Writes fixtures/extreme-values.json: NumPy's convolutions of vectors that are not finite, and quotients at the ends of f32."""

import itertools
import json
from pathlib import Path

import numpy as np

np.seterr(all="ignore")
rng = np.random.default_rng(0)
VALUES = [1, -2, 3, -1, 2, 1, 2, 3, 0, np.inf, np.inf, -np.inf, np.nan]


def words(x):
    """The parts in turn, as JavaScript's Number reads them."""
    return " ".join(f"{part:.9g}" for part in x.view(np.float32)).replace("inf", "Infinity").replace("nan", "NaN")


def drawn(length, dtype):
    values = VALUES if rng.random() < 0.7 else VALUES[:9]
    return rng.choice(values, length * np.dtype(dtype).itemsize // 4).astype(np.float32).view(dtype)


convolutions = []
for (n, k), mode, dtype in itertools.product(
    [(5, 2), (3, 6), (4, 4), (7, 5), (2, 1)], ["full", "same"], [np.float32] * 4 + [np.complex64]
):
    a, b = drawn(n, dtype), drawn(k, dtype)
    # Sums of Python's objects, since BLAS may make NaN of both parts where one is infinite.
    found = np.convolve(a.astype(object), b.astype(object), mode).astype(dtype)
    convolutions.append(["c64" if dtype is np.complex64 else "f32", mode, words(a), words(b), words(found)])

ends = np.array([3e38 + 3e38j, -3.4e38 + 2e38j, 1e38 - 3e38j, 2 + 2j, 1 - 3j, 3e-44 + 1e-44j, 1e-40 - 7e-41j], np.complex64)
z, w = (x.ravel() for x in np.meshgrid(ends, ends))
quotients = [words(x) for x in (z, w, (z.astype(complex) / w.astype(complex)).astype(np.complex64))]

path = Path(__file__).parent / "fixtures" / "extreme-values.json"
path.write_text(json.dumps({"convolutions": convolutions, "quotients": quotients}) + "\n")
