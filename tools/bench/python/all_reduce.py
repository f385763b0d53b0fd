"""Under mpiexec, times what src/all-reduce.ts does, into an array that is made once."""

import statistics
import time

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
for size, calls in [(2**12, 20_000), (2**26, 5)]:
    x = np.full(size // 4, world.rank + 1, np.float32)
    total = np.empty_like(x)
    samples = []
    for _ in range(9):
        world.Barrier()
        start = time.perf_counter()
        for _ in range(calls):
            world.Allreduce(x, total)
        samples.append((time.perf_counter() - start) / calls)
        assert (total == world.size * (world.size + 1) / 2).all()
    if world.rank == 0:
        print(f"mpi4py, {world.size} ranks, {size} bytes: {statistics.median(samples) * 1e6:.3f} µs")
