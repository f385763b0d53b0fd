"""Writes fixtures/special-values.json: what NumPy's element-wise functions give at zeros, infinities and the ends of each range."""

import json
from pathlib import Path

import numpy as np

UNARY = {"sinh": "sinh", "cosh": "cosh", "asinh": "arcsinh", "acosh": "arccosh", "atanh": "arctanh", "log2": "log2", "log10": "log10"}
UNARY |= {"square": "square", "reciprocal": "reciprocal", "positive": "positive", "isInf": "isinf", "signBit": "signbit"}
BINARY = {"hypot": "hypot", "logAddExp": "logaddexp", "copySign": "copysign", "nextAfter": "nextafter"}


def text(values):
    return " ".join(str(value + 0 if value.dtype == bool else value).removesuffix(".0") for value in values.flat).replace("inf", "Infinity").replace("nan", "NaN")


np.seterr(all="ignore")
found = {}
for name, dtype in {"f16": np.float16, "f32": np.float32, "f64": np.float64}.items():
    ends = np.finfo(dtype)
    sizes = [0, ends.smallest_subnormal, ends.smallest_normal, 1, 1000, ends.max, np.inf]
    x = np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)
    found[name] = {"x": text(x)}
    found[name] |= {ours: text(getattr(np, theirs)(x)) for ours, theirs in UNARY.items()}
    found[name] |= {ours: text(getattr(np, theirs)(x[:, None], x)) for ours, theirs in BINARY.items()}

COMPLEX = {name: name for name in "sqrt exp log log1p sin cos tan sinh cosh tanh".split()} | {"abs": "abs", "angle": "angle"}
COMPLEX |= {f"a{name}": f"arc{name}" for name in "sin cos tan sinh cosh tanh".split()}
for name, dtype in {"c64": np.complex64, "c128": np.complex128}.items():
    real = np.finfo(dtype)
    sizes = [0, float(real.smallest_normal) * 8, 0.5, 1, 2, float(real.max) / 2, np.inf]
    parts = [*sizes, *(-float(size) for size in sizes), np.nan]
    z = np.array([complex(re, im) for re in parts for im in parts], dtype)
    found[name] = {"x": text(z.view(real.dtype))}
    found[name] |= {ours: text(getattr(np, theirs)(z).view(real.dtype)) for ours, theirs in COMPLEX.items()}

(Path(__file__).parent / "fixtures" / "special-values.json").write_text(json.dumps(found, indent=2) + "\n")
