import { quantize } from '@custos/core';
import { CPU } from '@custos/cpu';
import { expect, test } from 'vitest';
import { join } from '../dist/index.js';
import { findLauncher } from '../dist/launcher.js';
import { launch, passes } from './launch.js';

test('without a launcher, the group has one member', async () => passes(await launch(null, 1, ['collectives.js']), 1));

test('misuse says what to write', async () => {
  await expect(join(3)).rejects.toThrow(/join: needs a function that opens a device/);
  using group = await join(() => CPU.open());
  using other = await CPU.open();
  const x = group.device.ones([2]);
  expect(() => group.allReduce(x, { op: 'avg' })).toThrow("op is 'sum', 'mean', 'max' or 'min', not 'avg'");
  expect(() => group.allReduce([1, 2])).toThrow('needs a buffer, or a tree that holds some');
  expect(() => group.allReduce({ x, counts: [5] })).toThrow('tree.counts.0 is a JS number');
  expect(() => group.broadcast({ x, step: 5 })).toThrow('tree.step is a JS number');
  const layer = new (class {
    weight = quantize(group.device.ones([1, 64]), { bits: 8 });
    inputs = 64;
  })();
  expect(() => group.allReduce(layer)).toThrow('tree.weight is quantised');
  expect(group.broadcast(layer).inputs).toBe(64);
  expect(() => group.allGather(other.ones([2]))).toThrow('allGather: needs a buffer on group.device');
  expect(() => group.broadcast(x, { root: 1 })).toThrow('root is a rank, from 0 to 0, not 1');
  expect(() => group.exchange(x, { to: 0 })).toThrow('from is a rank');
  expect(() => group.reduceScatter(x.sum())).toThrow('axis 0 must divide among the 1 ranks');
});

test('a launcher is told from a batch script, and from one that MPI cannot serve', () => {
  expect(findLauncher({ SLURM_PROCID: '0', SLURM_NTASKS: '4' })).toBeUndefined();
  expect(findLauncher({ SLURM_PROCID: '2', SLURM_STEP_NUM_TASKS: '4' })).toMatchObject({ rank: 2, size: 4 });
  expect(() => findLauncher({ RANK: '0', WORLD_SIZE: '2' })).toThrow(/no MPI launcher started it/);
});
