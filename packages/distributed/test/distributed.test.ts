import { quantize } from '@custos/core';
import { CPU } from '@custos/cpu';
import { describe, expect, test } from 'vitest';
import { join } from '../dist/index.js';
import { findLauncher } from '../dist/launcher.js';
import { hasLauncher, launch } from './launch.js';

const passes = ({ failed, output }, ranks) => {
  expect(output.match(/rank \d of \d passed/g), output).toHaveLength(ranks);
  expect(failed, output).toBe(false);
};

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

const FAILURES = {
  kind: /rank 0 is at allReduce \(sum\) of f32 \[2, 3\]; rank 1 is at allGather of f32 \[2, 3\]/,
  shape: /rank 0 is at .* f32 \[2, 3\]; rank 1 is at .* f32 \[3, 2\]/,
  size: /rank 0 is at .* f32 \[2, 3\]; rank 1 is at .* f32 \[100000\]/,
  dtype: /rank 0 is at .* with "b": f32 \[2, 3\]; rank 1 is at .* with "b": i32 \[2, 3\]/,
  root: /broadcast from rank 0 .*; rank 1 is at broadcast from rank 1/,
  route: /rank 0 is at exchange .* to rank 1 .*; rank 1 is at exchange .* from rank 1/,
  barrier: /allReduce.*; rank 1 is at barrier/,
  ends: /allReduce.*; rank 1 is at the end of its program/,
  groups: /rank 0 is at allReduce \(sum\) of f32 \[2, 3\]; rank 1 is at .* in group 2/,
  early: /rank 1 has no file/,
  throws: /rank 1 has no data/,
  killed: /signal 9|Killed/,
};

for (const kind of ['mpich', 'openmpi']) {
  describe.runIf(hasLauncher(kind))(kind, () => {
    test.each([1, 2, 3])('collectives on %i ranks', async (ranks) =>
      passes(await launch(kind, ranks, ['collectives.js']), ranks),
    );

    const failures = Object.entries(FAILURES).filter(
      ([name]) => kind === 'mpich' || /size|ends|throws|killed/.test(name),
    );
    test.each(failures)('a failure ends the job with its cause: %s', async (FAILURE, cause) => {
      const { failed, hung, output } = await launch(kind, 3, ['failures.js'], { FAILURE });
      expect(output).toMatch(cause);
      expect(output).not.toMatch(/^got/m);
      expect([failed, hung]).toEqual([true, false]);
    });

    test.each([
      ['libmpi-missing.so', /MPI did not load \(libmpi-missing.so.*Install/],
      [kind === 'mpich' ? 'libmpi.so.40' : 'libmpich.so.12', /MPI takes it for rank 0 of 1/],
    ])('it never runs as groups of one, with %s', async (CUSTOS_MPI_LIBRARY, cause) => {
      const { failed, output } = await launch(kind, 2, ['collectives.js'], { CUSTOS_MPI_LIBRARY });
      expect(output).toMatch(cause);
      expect(output).not.toMatch(/passed/);
      expect(failed).toBe(true);
    });
  });
}

test.runIf(hasLauncher('mpich')).each([
  ['{"background":true}', ''],
  ['{}', '1'],
])('a fault in what a rank has sent ends the job: %s', async (options, COMPILED) => {
  const { failed, hung, output } = await launch('mpich', 2, ['spoiled.js', 'cpu', options], { COMPILED });
  expect(output).toMatch(/sent wrong values to the others, since an index was out of range/);
  expect([failed, hung]).toEqual([true, false]);
});
