"""Writes src/oracle/numpy.ts: calls of the array library, with what NumPy gives for each."""

import json
import warnings
from pathlib import Path

import numpy as np
from numpy import inf, nan
from numpy.lib.stride_tricks import sliding_window_view

warnings.simplefilter("ignore")
random = np.random.default_rng(17)
CALLS = {}
INTEGERS = "i1 u1 i2 i4 u4 i8 u8".split()
FLOATS = "f2 f4 f8".split()


def encode(x):
    """An array is its dtype, its shape and its values, in one string."""
    if isinstance(x, (np.ndarray, np.generic)):
        dtype = "bool" if x.dtype == bool else f"{x.dtype.kind}{8 * x.itemsize}"
        values = np.asarray(x, "u1" if x.dtype == bool else None).ravel()
        values = values.view(values.real.dtype)
        text = " ".join(str(float(v) if x.dtype == "f2" else v).removesuffix(".0") for v in values)
        return f"{dtype}{list(x.shape)} {text}".replace("inf", "Infinity").replace("nan", "NaN").strip()
    if isinstance(x, dict):
        return {key: encode(value) for key, value in x.items()}
    return [encode(value) for value in x] if isinstance(x, (list, tuple)) else x


def call(name, *args, gives, dtype=None):
    """`dtype` is where custos has another rule for the result's."""
    gives = gives if dtype is None else np.asarray(gives).astype(dtype)
    CALLS.setdefault(name, []).append([encode(args), encode(gives)])


def whole(*shape, dtype="f4", low=-4, high=5):
    return random.integers(0 if np.dtype(dtype).kind in "ub" else low, 2 if dtype == "?" else high, shape).astype(dtype)


def real(*shape, dtype="f4"):
    return random.normal(size=shape).round(3).astype(dtype)


def special(dtype, count=12):
    if dtype == "?":
        return whole(count, dtype="?")
    if dtype in FLOATS:
        most = np.finfo(dtype).max
        values = [0.0, -0.0, 1, -1.5, inf, -inf, nan, nan, most, -most, 1, 1 + np.finfo(dtype).eps]
    else:
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = [0, 1, 1, most, most, most - 1, least, least + 1, most // 2, most // 2 + 1, 7, 100]
    return random.permutation(np.resize(np.array(values, dtype), count))


def f4(values):
    return np.array(values, "f4")


def i4(values):
    return np.array(values, "i4")


def filled_up(x, size):
    return np.concatenate([x, np.zeros((size, *x.shape[1:]), x.dtype)])[:size]


CUBE, EMPTY, ONE = np.arange(24, dtype="i4").reshape(2, 3, 4), np.zeros((2, 0), "f4"), f4(3)
KEEP = {"keepDims": True}

for x in (CUBE, EMPTY, ONE):
    call("zerosLike", x, gives=np.zeros_like(x))
    call("onesLike", x, {"dtype": "u8"}, gives=np.ones_like(x, "u1"))
    call("fullLike", x, 7, gives=np.full_like(x, 7))
    call("flatten", x, gives=x.flatten())
    call("repeat", x, 2, gives=x.repeat(2))
    call("slice", x, "...", gives=x[...])
    for counts in (2, [], [1, 0], [2, 1, 1, 2]):
        call("tile", x, counts, gives=np.tile(x, counts))
for vectors in ([whole(2)], [whole(2), i4([1, 2, 3])], [whole(2), whole(3), whole(1)], [whole(0), whole(2)]):
    call("meshgrid", *vectors, gives=np.meshgrid(*vectors))
    call("meshgrid", *vectors, {"indexing": "ij"}, gives=np.meshgrid(*vectors, indexing="ij"))
for rows, columns, k in ((2, 4, 1), (3, 2, -1), (2, 2, 5), (0, 3, 0), (1, 3, 2)):
    call("eye", rows, {"columns": columns, "diagonal": k}, gives=np.eye(rows, columns, k, "f4"))
for count in (0, 1, 4):
    call("linspace", 1, 2, count, {"endpoint": False}, gives=np.linspace(1, 2, count, False, dtype="f4"))
call("broadcastArrays", *(parts := (whole(2, 1), i4([1, 2, 3]), ONE)), gives=np.broadcast_arrays(*parts))
call("slice", CUBE, "...", -1, gives=CUBE[..., -1])
call("slice", CUBE, 1, "...", [None, None, 2], gives=CUBE[1, ..., ::2])
call("slice", CUBE, 1, 2, "...", 3, gives=CUBE[1, 2, ..., 3])
for a, b in ((0, -1), (1, 1), ([0, 1], [-1, 0]), ([2, 0, 1], [0, 2, 1])):
    call("moveAxis", CUBE, a, b, gives=np.moveaxis(CUBE, a, b))
call("swapAxes", CUBE, -3, 1, gives=CUBE.swapaxes(-3, 1))
for x, axis in ((CUBE, -2), (CUBE[0, 0], 0), (EMPTY, 1), (EMPTY, 0)):
    call("unstack", x, axis, gives=np.unstack(x, axis=axis))
for counts, axis in ((0, 1), ([2], -1), ([1, 0, 2], 1), ([0, 0], 0)):
    call("repeat", CUBE, counts, axis, gives=CUBE.repeat(counts, axis))
for x in (CUBE[0], CUBE[0].T, f4([inf, nan, 2]), whole(2, dtype="?"), EMPTY, whole(0), i4([5])):
    for k in (0, 1, -2, 5):
        call("diag", x, k, gives=np.diag(x, k))
for size, axis, step in ((2, -1, 1), (3, 1, 5), (1, 0, 1), (2, 2, 2), (0, 1, 2)):
    windows = sliding_window_view(CUBE, size, axis)
    call("windows", CUBE, size, {"axis": axis, "step": step}, gives=windows.take(range(0, windows.shape[axis % 3], step), axis % 3))
for mode in ("edge", "reflect", "wrap"):
    for x, widths in ((CUBE[0], [[1, 2], [3, 0]]), (CUBE[0, 0, :3], [7, 11]), (CUBE[0, :1, :2], 3), (EMPTY, [[1, 1], [0, 0]])):
        call("pad", x, widths, {"mode": mode}, gives=np.pad(x, widths, mode))

for subscripts, *shapes in (
    ("ij,jk->ik", (2, 3), (3, 4)),
    ("ji,kj", (3, 2), (4, 3)),
    ("ii", (3, 3)),
    ("iii->i", (2, 2, 2)),
    ("Ba", (2, 3)),
    ("ba", (2, 3)),
    ("ij->", (2, 3)),
    (",i->i", (), (3,)),
    ("i,j", (2,), (3,)),
    ("ij,ij->ij", (2, 1), (1, 3)),
    ("ij,jk", (2, 1), (3, 2)),
    ("...ij, ...jk -> ...ik", (2, 1, 2, 3), (3, 3, 2)),
    ("i...,i...", (3, 2), (3,)),
    ("a...a->...a", (2, 3, 2)),
    ("ij,jk->ik", (2, 0), (0, 3)),
    ("ij,jk->ik", (2, 1), (0, 3)),
    ("bhqd,bhkd->bqhk", (2, 2, 3, 2), (2, 2, 2, 2)),
    ("ij,ij,ij->j", (2, 3), (2, 3), (2, 3)),
    ("ab,bc,cd,de,ef,fg,gh,ha", *[(2, 2)] * 8),
    ("ijk,l,jk->li", (2, 3, 2), (2,), (3, 2)),
):
    operands = [whole(*shape) for shape in shapes]
    call("einsum", subscripts, *operands, gives=np.einsum(subscripts, *operands))
for dtype in ("i1", "u4", "i8", "?", "f2", "f8"):
    a, b = whole(2, 3, dtype=dtype, high=30), whole(3, 2, dtype=dtype, high=30)
    call("einsum", "ij,jk->i", a, b, gives=np.einsum("ij,jk->i", a, b) if dtype != "f2" else (a @ b.sum(1)))
    call("vecdot", a, b.T, gives=np.vecdot(a, b.T))
    call("outer", a, b[0], gives=np.outer(a, b[0]))
call("vecdot", *(parts := (whole(3, 2), whole(2, 3, 1))), -2, gives=np.vecdot(*parts, axis=-2))
call("vecdot", EMPTY, EMPTY, gives=np.vecdot(EMPTY, EMPTY))
for other, axes in (((3, 4), 2), ((4, 2), 1), ((2,), 0), ((4, 2, 2), [[0, -1], [2, 0]]), ((2, 3), [1, 1])):
    call("tensordot", CUBE, b := whole(*other, dtype="i4"), axes, gives=np.tensordot(CUBE, b, axes))
for mode in ("full", "same", "valid"):
    for n, k, dtype in ((6, 3, "f4"), (6, 4, "i4"), (2, 5, "f4"), (4, 4, "f8"), (1, 1, "i8"), (3, 6, "f4")):
        call("convolve", *(parts := (whole(n, dtype=dtype), whole(k, dtype=dtype))), {"mode": mode}, gives=np.convolve(*parts, mode))
call("cov", x := real(3, 6), gives=np.cov(x), dtype="f4")
call("cov", x := real(6, 2, dtype="f8") + 1e6, {"rowVar": False, "ddof": 0}, gives=np.cov(x, rowvar=False, ddof=0))
call("cov", x := whole(7, dtype="i4") + 2_000_000_000, gives=np.cov(x), dtype="f4")
call("cov", x := real(2, 1), gives=np.cov(x), dtype="f4")
for x, xp, fp in (
    (f4([[-9, 0, 0.25, 1], [2.5, 4, nan, inf]]), f4([0, 1, 2, 4]), f4([3, -1, 2, 8])),
    (f4([0, 1, 2]), f4([1]), f4([5])),
    (f4([0, 0.5, 1, 1.5, 2, 3]), f4([0, 0, 1, 1, 2, 2]), f4([1, 2, 3, 4, 5, 6])),
    (f4([0, 0.5, 1, 1.5, 2.5, 3, 3.5]), f4([0, 1, 2, 3, 4]), f4([1, inf, inf, 2, nan])),
    (i4([1_700_000_001, 1_700_000_007]), i4([1_700_000_000, 1_700_000_004, 1_700_000_008]), f4([0, 4, 2])),
    (np.int8([-100, 100]), np.int8([-128, 127]), np.int8([0, 51])),
):
    call("interp", x, xp, fp, gives=np.interp(x, xp, fp), dtype="f4")
    call("interp", x, xp, fp, {"left": -7, "right": 7}, gives=np.interp(x, xp, fp, -7, 7), dtype="f4")
for a, b in ((1, 1.000001), (1, 1.0001), (inf, inf), (inf, -inf), (1, inf), (inf, 1), (nan, nan), (0, 1e-9), ([], [])):
    call("allClose", f4(a), f4(b), gives=np.bool(np.allclose(f4(a), f4(b))))
call("allClose", f4([nan, 1]), f4([nan, 1.5]), {"equalNaN": True, "atol": 0.5}, gives=np.True_)
for a, b in ((2**31 - 1, 2**31 - 2), (2**31 - 1, -(2**31)), (5, 5)):
    call("allClose", i4(a), i4(b), {"rtol": 0, "atol": 0.5}, gives=np.bool(np.allclose(a, b, 0, 0.5)))

for dtype in ["?", *INTEGERS, *FLOATS]:
    x, other, at = special(dtype), special(dtype), whole(12, dtype="i4", low=-5, high=5)
    call("cummax", x, gives=np.maximum.accumulate(x))
    call("countNonzero", x.reshape(3, 4), -1, gives=np.count_nonzero(x.reshape(3, 4), -1), dtype="i4")
    call("diff", x, gives=np.diff(x))
    call("isIn", x, other[:5], gives=np.isin(x, other[:5]))
    call("nanMax", x.reshape(4, 3), 1, gives=np.nanmax(x.reshape(4, 3), 1))
    call("nanMin", x.reshape(4, 3), 0, KEEP, gives=np.nanmin(x.reshape(4, 3), 0, keepdims=True))
    call("nonzero", x.reshape(2, 3, 2), gives=[places.astype("i4") for places in x.reshape(2, 3, 2).nonzero()])
    call("filter", x, mask := whole(12, dtype="?"), gives=x[mask])
    for side in ("left", "right"):
        call("searchSorted", np.sort(x), other, {"side": side}, gives=np.sort(x).searchsorted(other, side), dtype="i4")
    for combine, ufunc in (("max", np.maximum), ("min", np.minimum)):
        ufunc.at(result := x[:7].copy(), at, other)
        call("scatter", x[:7], at, other, 0, {"combine": combine}, gives=result)
    (result := x[:7].copy())[at] = other
    call("scatter", x[:7], at, other, gives=result)
    found = np.unique_all(x.reshape(3, 4))
    parts = {"counts": found.counts, "indices": found.indices, "inverse": found.inverse_indices}
    call("unique", x.reshape(3, 4), gives={"values": found.values, **{key: i4(part) for key, part in parts.items()}})
    total = dtype if dtype in FLOATS or dtype[-1] in "48" else "u4" if dtype[0] == "u" else "i4"
    call("cumprod", small := whole(2, 5, dtype=dtype, low=-3, high=4), gives=small.cumprod(-1), dtype=total)
    if dtype in INTEGERS:
        call("cumprod", x, 0, {"dtype": encode(x).split("[")[0]}, gives=x.cumprod(dtype=dtype))
for x in (f4([2, inf, -1, 0, 5]), f4([-0.0, 3, nan]), whole(0)):
    call("cumprod", x, gives=x.cumprod())
call("cumprod", ONE, None, gives=ONE.cumprod())
call("cummax", x := whole(3, 4), -2, gives=np.maximum.accumulate(x, 0))
for x in (whole(2, 3), EMPTY):
    call("cumsum", x, 1, {"includeInitial": True}, gives=np.cumulative_sum(x, axis=1, include_initial=True))
    call("cumprod", x, 0, {"includeInitial": True}, gives=np.cumulative_prod(x, axis=0, include_initial=True))
    for n in (0, 2, 9):
        call("diff", x, -1, {"n": n}, gives=np.diff(x, n))
call("diff", CUBE, 0, {"prepend": 5, "append": CUBE[:1]}, gives=np.diff(CUBE, axis=0, prepend=5, append=CUBE[:1]), dtype="i4")
np.add.at(result := CUBE[0].copy(), (slice(None), [1, -1, 1]), 2)
call("scatter", CUBE[0], [1, -1, 1], 2, -1, {"combine": "add"}, gives=result)
call("scatter", CUBE[0], i4([]), 2, 0, {"combine": "min"}, gives=CUBE[0])

for length in (0, 1, 2, 3, 7, 16, 33):
    x, values = np.sort(whole(length, low=-9, high=9)), np.arange(-10, 10, 1.5, dtype="f4").reshape(2, -1)
    call("searchSorted", x, values, gives=x.searchsorted(values), dtype="i4")
    call("searchSorted", x, 2, {"side": "right"}, gives=x.searchsorted(2, "right"), dtype="i4")
    call("isIn", values, x, gives=np.isin(values, x))
call("searchSorted", x := i4([2**24, 2**24 + 1, 2**24 + 2]), f4([2**24, 2**24 + 2]), gives=i4([0, 2]))
call("searchSorted", x := np.uint8([1, 2, 255]), 1.5, gives=x.searchsorted(1.5), dtype="i4")
call("searchSorted", x := whole(9), [0, 3], {"sorter": (order := i4(x.argsort()))}, gives=x.searchsorted([0, 3], sorter=order), dtype="i4")
for dtype in ("?", "u1", "i4", "i8"):
    x = whole(20, dtype=dtype, low=0)
    call("bincount", x, 7, gives=np.bincount(x, minlength=7), dtype="i4")
    call("bincount", x, 5, {"weights": (weights := whole(20))}, gives=np.bincount(x, weights, 5), dtype="f4")
call("bincount", i4([]), 0, gives=i4([]))
for x, bins, options in (
    (real(40), 5, {}),
    (real(4, 10, dtype="f8"), 7, {}),
    (np.arange(0, 101, dtype="f8") / 100, 10, {}),
    (np.arange(0, 31, dtype="f8") / 10, 30, {"range": [0, 3]}),
    (whole(30, dtype="i4"), 4, {"range": [-2, 2]}),
    (whole(30, dtype="i8"), 3, {}),
    (times := whole(60, dtype="i4", high=200) + 1_700_000_000, 7, {}),
    (times, 5, {"range": [1_700_000_001, 1_700_000_151]}),
    (times, [-1e12, 1_700_000_050.5, 1_700_000_100, 1e11, 1e12], {}),
    (times, i4([1_700_000_001, 1_700_000_033, 1_700_000_034, 1_700_000_190]), {}),
    *((special(dtype), 5, {}) for dtype in ("i1", "i4", "u4")),
    *((i4([3, 3]), bins, {}) for bins in (1, 3, 4)),
    (f4([nan, inf, -inf, 0, 1, 1]), 2, {"range": [0, 1]}),
    (f4([2, 2]), 3, {}),
    (whole(0), 2, {}),
    (whole(30), [-3, 0, 0, 1, 4], {}),
    (whole(30), f4([-inf, 0, inf]), {"weights": whole(30)}),
):
    counts, edges = np.histogram(x, bins, **options)
    edges = np.asarray(edges, "f8" if x.itemsize == 8 else "f4")
    call("histogram", x, bins, options, gives={"counts": counts if "weights" in options else i4(counts), "edges": edges})

GAPPY = f4([[1, nan, 3, -2], [nan, nan, nan, nan], [inf, 2, nan, 0.5]])
for x, axis in ((GAPPY, 1), (GAPPY, 0), (GAPPY, None), (EMPTY, 1), (ONE, None), (CUBE, [0, -1]), (GAPPY.astype("f2"), 1)):
    axes = tuple(axis) if isinstance(axis, list) else axis
    float_dtype = "f4" if x.dtype == "i4" else x.dtype
    call("nanSum", x, axis, gives=np.nansum(x, axes), dtype=x.dtype)
    call("nanMean", x, axis, KEEP, gives=np.nanmean(x, axes, keepdims=True), dtype=float_dtype)
    call("median", x, axis, gives=np.median(x, axes), dtype=float_dtype)
    call("countNonzero", x, axis, gives=np.count_nonzero(x, axes), dtype="i4")
call("nanMax", GAPPY, 1, gives=np.nanmax(GAPPY, 1))
call("nanMean", x := f4([3e38, nan, 3e38]), gives=np.nanmean(x.astype("f8")), dtype="f4")
for x in (f4([1, inf, inf]), f4([-inf, 1]), f4([-inf, inf]), f4([3e38, 3e38]), f4([-3e38, 3e38]), real(10, dtype="f8")):
    call("median", x, gives=np.median(x.astype("f8")), dtype=x.dtype)
for x in (real(3, 7, dtype="f8"), real(4, 2), whole(3, 5, dtype="u1", high=255), whole(2, 9, dtype="i8", high=2**40), GAPPY[:2]):
    dtype = "f8" if x.itemsize == 8 else "f4"
    for q in (0.37, [0, 0.25, 0.5, 0.9, 1]):
        call("quantile", x, q, gives=np.quantile(x, q), dtype=dtype)
        call("quantile", x, q, -1, KEEP, gives=np.quantile(x, q, -1, keepdims=True), dtype=dtype)
call("quantile", x := f4([-3e38, 3e38]), 0.25, gives=np.quantile(x.astype("f8"), 0.25), dtype="f4")
ROWS = f4([[3, -4, 12], [0, 0, 0], [3e30, 4e30, 0], [3e-30, 4e-30, 1e-30], [inf, 1, 2], [nan, inf, 1], [nan, 0, 1]])
for order in (2, 1, 0, 3, 0.5, -1):
    call("norm", ROWS, 1, {"ord": order}, gives=np.linalg.vector_norm(ROWS.astype("f8"), ord=order, axis=1), dtype="f4")
for order, text in ((inf, "Infinity"), (-inf, "-Infinity")):
    call("norm", ROWS, 1, {"ord": text}, gives=np.linalg.vector_norm(ROWS, ord=order, axis=1))
for x in (CUBE, EMPTY, ONE, np.int32([-(2**31), 0]), np.float16([300, 400])):
    call("norm", x, gives=np.linalg.vector_norm(x.astype("f8")), dtype="f2" if x.dtype == "f2" else "f4")

for x, mask in ((CUBE, CUBE[:, :, 0] % 8 == 0), (CUBE, np.array([False, False])), (ONE, np.True_), (EMPTY, EMPTY > 0), (GAPPY, GAPPY > 0)):
    call("filter", x, mask, gives=x[mask])
    for size in (0, 2, 7):
        call("filterPadded", x, mask, size, gives={"values": filled_up(x[mask], size), "total": i4(mask.sum())})
for x in (whole(3, 4, low=-1, high=2), EMPTY, GAPPY):
    call("nonzero", x, gives=[i4(places) for places in x.nonzero()])
    found = np.unique_all(x)
    for size in (0, 2, 13):
        call("nonzeroPadded", x, size, gives={"indices": [i4(filled_up(p, size)) for p in x.nonzero()], "total": i4(np.count_nonzero(x))})
        parts = {"values": found.values, "counts": i4(found.counts), "indices": i4(found.indices)}
        parts = {key: filled_up(part, size) for key, part in parts.items()}
        call("uniquePadded", x, size, gives={**parts, "inverse": i4(found.inverse_indices), "total": i4(len(found.values))})
call("unique", ONE, gives={"values": f4([3]), "counts": i4([1]), "indices": i4([0]), "inverse": i4(0)})

for dtype in ("c8", "c16"):
    z, w = ((whole(3, 4, low=-1, high=2) + 1j * whole(3, 4, low=-1, high=2)).astype(dtype) for _ in "zw")
    call("vecdot", z, w, gives=np.vecdot(z, w))
    call("einsum", "ij,kj,k", z, w, b := whole(3), gives=np.einsum("ij,kj,k", z, w, b))
    call("outer", z[0], w[1], gives=np.outer(z[0], w[1]))
    call("convolve", z[0], w[0, :2], gives=np.convolve(z[0], w[0, :2]))
    call("cov", z, gives=np.cov(z), dtype=dtype)
    call("norm", z, 1, gives=np.linalg.vector_norm(z, axis=1))
    call("diff", z, 0, {"prepend": 1}, gives=np.diff(z, axis=0, prepend=1), dtype=dtype)
    call("diag", z[0], 1, gives=np.diag(z[0], 1))
    call("diag", z, 1, gives=np.diag(z, 1))
    call("tile", z[0], 2, gives=np.tile(z[0], 2))
    call("windows", z, 2, gives=sliding_window_view(z, 2, -1))
    call("pad", z, 1, {"mode": "reflect"}, gives=np.pad(z, 1, "reflect"))
    call("onesLike", z, gives=np.ones_like(z))
    call("countNonzero", z, 0, gives=i4(np.count_nonzero(z, 0)))
    call("nonzero", z, gives=[i4(places) for places in z.nonzero()])
    call("filterPadded", z, mask := w.real > 0, 9, gives={"values": filled_up(z[mask], 9), "total": i4(mask.sum())})
    values, *parts = np.unique(z, True, True, True)
    call("unique", z, gives={"values": values, **dict(zip(("indices", "inverse", "counts"), map(i4, parts)))})
    for step in (1e-9j, 1e-3j):
        call("allClose", z, z + step, gives=np.bool(np.allclose(z, z + step)))

lines = [f"  {name}: [\n" + "".join(f"    {json.dumps(one)},\n" for one in calls) + "  ]," for name, calls in CALLS.items()]
(Path(__file__).resolve().parent.parent / "src" / "oracle" / "numpy.ts").write_text(
    f"/** Written by test/{Path(__file__).name} with NumPy {np.__version__}. An array is its dtype, shape and values in one string. */\n"
    "// prettier-ignore\n"
    "export const NUMPY: Readonly<Record<string, readonly (readonly [args: readonly unknown[], result: unknown])[]>> = {\n"
    + "\n".join(lines)
    + "\n};\n"
)
