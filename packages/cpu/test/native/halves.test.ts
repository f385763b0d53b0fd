/** Arithmetic that stays in f16 is joined into chains. Each link must round as a cast from f32 does. */
import { describe, expect, test } from 'vitest';
import { CPU } from '../../dist/index.js';
import { INSTRUCTION_SETS, withInstructionSet } from './instruction-sets.ts';

/** `r` follows each operation. */
const FORMULAS = [
  (r, x, y) => r(r(x.mul(1.5)).add(y)),
  (r, x, y) => r(x.sub(r(y.mul(0.375)))),
  (r, x, y) => r(r(r(x.mul(x)).add(r(x.div(y)))).sqrt()),
  (r, x, y) => r(r(y.sub(r(x.add(3)))).mul(r(x.neg().maximum(y)))),
  (r, x, y) => r(r(x.mul(y.slice([0, 1]))).add(y)),
];

describe.each(INSTRUCTION_SETS)('with %s', (name) => {
  test.each([5, 17, 33, 300, 4099, 2 ** 22 + 21])('chains over %i values of f16', async (length) => {
    using device = await withInstructionSet(name, () => CPU.open({ engine: 'native', threads: 3 }));
    const bits = device.rng(length).integers(0, 2 ** 16, [2 * length + 4]);
    const all = bits.cast('u16').bitcast('f16');
    const [x, y] = [all.slice([1, length + 1]), all.slice([length + 4])];
    const throughSingles = (value) => value.cast('f16').cast('f32');
    for (const formula of FORMULAS) {
      const expected = formula(throughSingles, x.cast('f32'), y.cast('f32'));
      const inHalves = (a, b) => formula((value) => value, a, b);
      const inPlace = device.compile((a, b) => a.assign(inHalves(a, b)));
      const shifted = all.clone().slice([1, length + 1]);
      for (const result of [inHalves(x, y), device.compile(inHalves)(x, y), inPlace(shifted, y)]) {
        const actual = result.cast('f32');
        const same = actual.bitcast('u32').eq(expected.bitcast('u32'));
        expect(await same.or(actual.isNaN().and(expected.isNaN())).all().item()).toBeTruthy();
      }
    }
  });
});
