import { describe, expect, test } from 'vitest';
import { hasLauncher, launch, passes } from './launch.js';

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
