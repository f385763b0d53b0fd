"""The workloads in NumPy, in place where that saves a temporary, and in CuPy, with its own fused kernels."""

import math
import platform
from functools import partial

import numpy as np
from inputs import DTYPE_NAMES, MLP_RATE, SEARCH_COUNT, five_slices, host_input, read_period, repeat_into
from linalg_peers import REBUILD, load_linalg


class NumPyPeer:
    xp = np
    version = np.__version__
    device_name = f"CPU ({platform.machine()})"

    def load(self, task):
        xp, workload = self.xp, task["workload"]
        if workload == "upload":
            return partial(xp.asarray, host_input(task["inputs"][0]))
        dtype = DTYPE_NAMES[task["dtype"]]
        inputs = [
            repeat_into(xp.empty(math.prod(spec["shape"]), dtype), xp.asarray(read_period(spec)), spec["shape"])
            for spec in task["inputs"]
        ]
        if workload in REBUILD:
            return load_linalg(xp, task, *inputs)
        if workload == "search":
            inputs[0] /= xp.linalg.norm(inputs[0], axis=1, keepdims=True)
        if workload == "mlp-step":
            rows = xp.arange(len(inputs[0]))
            inputs += [rows, rows % len(inputs[-1])]
        direct = {"tiny-add": xp.add, "matmul": xp.matmul, "sort": xp.sort, "sum": xp.sum, "copy": xp.copy}
        return partial(direct.get(workload) or getattr(self, workload.replace("-", "_")), *inputs)

    def axpy(self, x, y):
        result = 2 * x
        result += y
        return result

    def chain(self, x, y):
        result = x * y
        result += 0.5
        np.tanh(result, out=result)
        other = np.square(x)
        result *= np.exp(np.negative(other, out=other), out=other)
        result += np.sqrt(np.abs(y, out=other), out=other)
        return result

    def small_products(self, a, b):
        return a @ b

    def fft(self, x):
        """SciPy's, which unlike NumPy's has threads."""
        import scipy.fft

        return scipy.fft.fft(x.view("complex64"), workers=-1).view("float32")

    def sum_columns(self, x):
        return x.sum(axis=0)

    def transpose(self, x):
        return self.xp.ascontiguousarray(x.T)

    def softmax(self, x):
        result = x - x.max(axis=-1, keepdims=True)
        self.xp.exp(result, out=result)
        result /= result.sum(axis=-1, keepdims=True)
        return result

    def heat(self, u):
        centre, north, south, east, west = five_slices(u)
        result = north + south
        result += east
        result += west
        result -= 4 * centre
        result *= 0.1
        result += centre
        return result

    def mlp_step(self, x, w1, b1, w2, b2, rows, labels):
        xp = self.xp
        hidden = xp.maximum(x @ w1 + b1, 0)
        step = self.softmax(hidden @ w2 + b2)
        loss = -xp.log(step[rows, labels]).mean()
        step[rows, labels] -= 1
        step *= MLP_RATE / len(x)
        hidden_step = (step @ w2.T) * (hidden > 0)
        w2 -= hidden.T @ step
        b2 -= step.sum(axis=0)
        w1 -= x.T @ hidden_step
        b1 -= hidden_step.sum(axis=0)
        return loss

    def search(self, table, query):
        xp = self.xp
        scores = table @ (query / xp.linalg.norm(query))
        best = xp.argpartition(scores, len(scores) - SEARCH_COUNT)[-SEARCH_COUNT:]
        return best[xp.argsort(-scores[best])]

    def sync(self):
        """NumPy's calls end before they return."""

    def peak_bytes(self):
        """NumPy keeps no count."""

    reset_peak = release = sync


class CuPyPeer(NumPyPeer):
    def __init__(self):
        import cupy

        self.xp = cupy
        self.version = cupy.__version__
        self.device_name = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
        self.pool = cupy.get_default_memory_pool()
        self.axpy = cupy.ElementwiseKernel("T x, T y", "T z", "z = 2.0f * x + y", "axpy")
        self.chain = cupy.ElementwiseKernel(
            "T x, T y",
            "T z",
            # A half is read as a float, and a double stays one.
            "auto a = x * 1.0f; auto b = y * 1.0f; z = tanh(a * b + 0.5f) * exp(-a * a) + sqrt(fabs(b))",
            "chain",
        )
        self.stencil = cupy.ElementwiseKernel(
            "T centre, T north, T south, T east, T west",
            "T z",
            "z = centre + 0.1f * (north + south + east + west - 4.0f * centre)",
            "heat",
        )

    def fft(self, x):
        return self.xp.fft.fft(x.view("complex64")).view("float32")

    def fft2(self, x):
        return self.xp.fft.fft2(x.view("complex64")).view("float32")

    def heat(self, u):
        return self.stencil(*five_slices(u))

    def sync(self):
        self.xp.cuda.runtime.deviceSynchronize()

    def peak_bytes(self):
        return self.pool.total_bytes()

    def release(self):
        self.pool.free_all_blocks()

    reset_peak = release
