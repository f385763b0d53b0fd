"""The rows of linear algebra, as src/workers/linalg.ts has them, in NumPy, CuPy or PyTorch."""

from functools import partial

# PyTorch's usual forms wait for the card to check their results, which custos does not.
UNCHECKED = {"cholesky": "cholesky_ex", "solve": "solve_ex", "inv": "inv_ex"}

REBUILD = {
    "cholesky": lambda a, low, *_: low @ low.T,
    "solve": lambda a, x, *_: a @ x,
    "qr": lambda a, q, r: q @ r,
    "eigh": lambda a, w, v: (v * w) @ v.T,
    "svd": lambda a, u, s, vh: (u * s) @ vh,
    "inv": lambda a, x, *_: a @ x,
}


def load_linalg(xp, task, a, *others):
    workload, n = task["workload"], a.shape[-1]
    if workload in ("cholesky", "eigh"):
        a = a + a.T
    if workload in ("cholesky", "solve", "inv"):
        a[..., list(range(n)), list(range(n))] += 2 * n**0.5
    if workload == "solve":
        a = a[list(reversed(range(n)))]
    function = getattr(xp.linalg, UNCHECKED.get(workload, workload), None) or getattr(xp.linalg, workload)
    call = partial(function, a, *others)
    results = call()
    rebuilt = REBUILD[workload](a, *(results if isinstance(results, tuple) else [results])).reshape(-1)
    call.values = [float(rebuilt[place]) for place in task["probes"]]
    return call
