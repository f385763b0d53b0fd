"""PyTorch's forms of the rows in src/cases/complex-table.ts, for make_pytorch_values.py."""

import torch
import torch.nn.functional as F

UNARY = "neg positive abs angle square reciprocal sqrt rsqrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"


def row(kinds, fn):
    def of_parts(*parts):
        parts = list(parts)
        result = fn(*[torch.complex(parts.pop(0), parts.pop(0)) if kind == "z" else parts.pop(0) for kind in kinds])
        return torch.view_as_real(result) if result.is_complex() else result

    return of_parts


def conj(z):
    """PyTorch's own is a lazy view, which its vmap cannot take apart."""
    return torch.complex(z.real, -z.imag)


def scanned(z, ws):
    ys = []
    for w in ws:
        ys.append(z)
        z = z * w + 1
    return torch.stack(ys)


ROWS = {
    **{name: ("z", lambda z, name=name: getattr(torch, name)(2 * z)) for name in UNARY.split()},
    **{
        name + form: (kinds, getattr(torch, name))
        for name in ("add", "sub", "mul", "div", "pow")
        for form, kinds in {"": "zz", ", by a real": "zf", ", of a real": "fz"}.items()
    },
    "conj": ("z", lambda z: 2 * conj(z)),
    "sign": ("z", lambda z: z / z.abs()),
    "pow, of a real": ("fz", lambda x, z: (x + 0j) ** z),
    "on the real axis": ("f", lambda x: (x + 0j).sqrt() + (x + 0j).asin().log()),
    "by numbers": ("z", lambda z: (z**2 + z**3 - z**0.3) * (0.1 - 0.7j) / 0.3 + 1),
    "eq": ("z", lambda z: z == z.flip(0)),
    "where": ("bzf", lambda test, z, x: torch.where(test, z, x + 0j)),
    "map": ("zf", lambda z, x: (torch.complex(z.imag, x) * conj(z)).exp() + z.abs() + z.real),
    "cast": ("f", lambda x: (x + 0j).exp()),
    **{name: ("z", lambda z, name=name: getattr(z, name)(0)) for name in ("sum", "mean", "prod", "cumsum", "cumprod")},
    "variance": ("z", lambda z: z.var(0, correction=0)),
    "std": ("z", lambda z: z.std(0, correction=0)),
    "matmul": ("zz", torch.matmul),
    "matmul, by a real": ("zf", lambda z, x: z @ (x + 0j)),
    "matmul, of a real": ("fz", lambda x, z: (x + 0j) @ z),
    "views": ("z", lambda z: z.T.flip(0).reshape(4)[1:3].expand(2, 2) + z[0]),
    "copies": ("zf", lambda z, x: torch.cat([z[:1], z.roll(1)[1:], x + 0j, F.pad(z, (1, 0))])),
    "tril": ("z", torch.tril),
    "take": ("zi", lambda z, i: z[i]),
    "scatterAdd": ("ziz", lambda z, i, w: z.index_add(0, i % 2, w)),
    "fft": ("z", torch.fft.fft),
    "fft, of a real": ("f", lambda x: torch.fft.fft(x + 0j, 3, norm="ortho")),
    "ifft": ("z", lambda z: torch.fft.ifft(z, 2, 0)),
    **{f"rfft, of {n}": ("f", torch.fft.rfft) for n in (1, 2, 4, 5)},
    **{f"irfft, to {n}": ("z", lambda z, n=n: torch.fft.irfft(z, n)) for n in (1, 2, 4, 5)},
    "hfft": ("z", lambda z: torch.fft.irfft(conj(z), norm="forward")),
    "rfft2": ("f", lambda x: torch.fft.rfft2(x, dim=(1, 0))),
    "irfft2": ("z", lambda z: torch.fft.irfft2(z, (2, 3))),
    "stft": ("ff", lambda x, window: torch.stft(x, 4, 2, 3, window, return_complex=True)),
    "cond": ("zb", lambda z, test: torch.where(test, z.exp(), conj(z))),
    "scan": ("zz", scanned),
}

COMPLEX_ROWS = {f"complex {name}": row(*form) for name, form in ROWS.items()}
