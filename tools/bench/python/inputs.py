"""The inputs that every contender shares. src/numbers.ts writes the file."""

import math
import os

import numpy as np

MLP_RATE = 0.1
SEARCH_COUNT = 10
DTYPE_NAMES = {"bf16": "bfloat16", "f16": "float16", "f32": "float32", "f64": "float64"}


def read_period(spec):
    """The input's first values: all of them, or one whole round of the file."""
    numbers = np.memmap(os.environ["BENCH_NUMBERS"], np.float32, "r")
    length, offset = min(math.prod(spec["shape"]), len(numbers)), spec["offset"]
    tail = np.asarray(numbers[offset : offset + length])
    return np.concatenate([tail, np.asarray(numbers[: length - len(tail)])]) * np.float32(spec["scale"])


def repeat_into(empty, period, shape):
    """Fills a flat array of any library with rounds of `period`."""
    for start in range(0, len(empty), len(period)):
        count = min(len(period), len(empty) - start)
        empty[start : start + count] = period[:count]
    return empty.reshape(shape)


def host_input(spec):
    return repeat_into(np.empty(math.prod(spec["shape"]), np.float32), read_period(spec), spec["shape"])


def five_slices(u):
    """Centre, north, south, east and west."""
    return u[1:-1, 1:-1], u[:-2, 1:-1], u[2:, 1:-1], u[1:-1, 2:], u[1:-1, :-2]


def heat(centre, north, south, east, west):
    return centre + 0.1 * (north + south + east + west - 4 * centre)
