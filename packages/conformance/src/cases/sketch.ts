/** A few weighted sums stand for each array that PyTorch gave, so that the stored values stay few. */
import type { DType } from '@custos/core';
import { Mismatch, show } from '../assert.js';
import { generated } from '../data.js';
import type { Reference } from '../oracle/reference.js';
import type { Shape } from '../oracle/table.js';

const PERIODS = [7, 101, 65_537];

/** From -3 to 3, by a rule that `test/make_pytorch_images.py` has too. */
const weightAt = (place: number, period: number): number => ((((place % period) ** 2 * 31 + place) % 1009) % 7) - 3;

export const cotangentFor = (dtype: DType, shape: Shape): Reference =>
  generated(dtype, shape, (place) => weightAt(place, 997));

/** The sums may be off by `tolerance` times the root of the sum of their terms' squares. */
export function holdsSketch(
  values: ArrayLike<number>,
  expected: readonly number[],
  tolerance: number,
  what: string,
): void {
  PERIODS.forEach((period, which) => {
    let [sum, squares] = [0, 0];
    for (let place = 0; place < values.length; place++) {
      const term = values[place]! * weightAt(place, period);
      sum += term;
      squares += term ** 2;
    }
    if (!(Math.abs(sum - expected[which]!) <= tolerance * Math.sqrt(squares)))
      throw new Mismatch(`${what}: weighted sum ${which} is ${sum}, and PyTorch's are ${show(expected)}`);
  });
}
