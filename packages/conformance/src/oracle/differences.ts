import { Reference } from './reference.js';
import { zeroTable } from './table.js';

const STEP = 2 ** -17;

/**
 * The gradient of a scalar `fn` for each input, by central differences in `f64`. A device may be off by `tolerance`
 * times the gradient's size plus one.
 */
export function finiteDifferences(
  fn: (...inputs: Reference[]) => Reference,
  inputs: readonly Reference[],
  tolerance: number,
): Reference[] {
  const wide = inputs.map((input) => input.widened());
  return wide.map((input, which) => {
    const gradient = zeroTable(inputs[which]!.dtype, input.shape);
    const { values } = input.table;
    for (let i = 0; i < input.size; i++) {
      const centre = Number(values[i]);
      const [above, below] = [STEP, -STEP].map((step) => {
        values[i] = centre + step;
        return Number(fn(...wide).table.values[0]);
      }) as [number, number];
      values[i] = centre;
      const slope = (above - below) / (2 * STEP);
      gradient.values[i] = slope;
      gradient.errors[i] = tolerance * (Math.abs(slope) + 1);
    }
    return new Reference(gradient);
  });
}
