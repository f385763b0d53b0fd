import { STORAGE_ARRAY } from '@custos/core/backend';
import { describe, expect, test } from 'vitest';
import { CPU } from '../../dist/index.js';
import { INSTRUCTION_SETS, withInstructionSet } from './instruction-sets.ts';
import { randomSource } from './random-kernels.ts';

const SPECIAL = [NaN, -NaN, 0, -0, Infinity, -Infinity];
const PATTERNS = {
  'a few values': (i, random) => random.below(5) - 2,
  'all equal': () => -1,
  rising: (i) => i - 50,
  'a saw': (i) => i % 729,
  'special values': (i, random) => (random.chance(0.3) ? random.pick(SPECIAL) : random.below(99) - 50),
  'any bits': null,
};

function valuesOf(dtype, length, pattern, random) {
  const values = new STORAGE_ARRAY[dtype](length);
  const words = new Uint16Array(values.buffer);
  if (!pattern) words.forEach((_, i) => (words[i] = random.below(2 ** 16)));
  else
    values.forEach((_, i) => (values[i] = /[iu]64/.test(dtype) ? BigInt(pattern(i, random) | 0) : pattern(i, random)));
  return values;
}

describe.each(INSTRUCTION_SETS)('%s', (name) => {
  const open = () => withInstructionSet(name, () => CPU.open({ engine: 'native', threads: 3 }));

  // `argsort` has an algorithm of its own. Bits show the order of zeros and of NaNs.
  test.each(['f32', 'i32', 'u32', 'f64', 'i64', 'u64'])(
    'sort of %s gives the bits that argsort picks',
    async (dtype) => {
      using device = await open();
      const random = randomSource(1);
      for (const [what, pattern] of Object.entries(PATTERNS)) {
        const all = device.from(valuesOf(dtype, 70_001, pattern, random));
        const rows = [8, 9, 16, 31, 33, 64, 100, 128, 129, 257, 5000].map((n) => all.slice([0, 3 * n]).reshape([3, n]));
        for (const x of [all, all.slice([null, null, -2]), ...rows]) {
          for (const descending of [false, true]) {
            const agrees = device.scope(() => {
              const picked = x.takeAlongAxis(x.argsort(-1, { descending }));
              return x.sort(-1, { descending }).bitcast('u32').eq(picked.contiguous().bitcast('u32')).all().item();
            });
            expect(await agrees, `${what}, ${x.shape}, descending ${descending}`).toBe(1);
          }
        }
      }
    },
  );
});
