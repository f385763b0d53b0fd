/** Under `mpiexec`, times an all-reduce of `f32` on the CPU. python/all_reduce.py does the same with mpi4py. */
import type { DeviceBuffer } from '@custos/core';
import { CPU } from '@custos/cpu';
import { join } from '@custos/distributed';
import { formatSeconds } from './compare.js';

const SIZES = [
  { bytes: 2 ** 12, calls: 20_000 },
  { bytes: 2 ** 26, calls: 5 },
];
const SAMPLES = 9;

using group = await join(() => CPU.open({ threads: 1 }));
const { device, rank, size } = group;
for (const { bytes, calls } of SIZES) {
  using x = device.full([bytes / 4], rank + 1);
  const samples: number[] = [];
  for (const _ of device.range(SAMPLES)) {
    await group.barrier();
    const start = performance.now();
    let total!: DeviceBuffer;
    for (const call of device.range(calls)) {
      total = group.allReduce(x);
      if (call < calls - 1) continue;
      samples.push((performance.now() - start) / 1000 / calls);
      if (
        !(await total
          .eq((size * (size + 1)) / 2)
          .all()
          .item())
      )
        throw new Error('the sum is wrong');
    }
  }
  const median = samples.sort((a, b) => a - b)[SAMPLES >> 1]!;
  if (rank === 0) console.log(`custos, ${size} ranks, ${bytes} bytes: ${formatSeconds(median)}`);
}
