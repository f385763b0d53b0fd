import { ShapeError } from '../../ir/errors.js';
import type { DeviceBuffer } from '../buffer.js';
import { map } from '../map.js';
import type { Operand } from '../signatures.js';

/** Where each value would go in a sorted vector. The steps depend on the length alone, so that all values take them together. */
export function placesIn(sorted: DeviceBuffer, values: Operand, side: 'left' | 'right'): DeviceBuffer {
  const { device, size } = sorted;
  if (size >= 2 ** 31) throw new ShapeError(`searchSorted: i32 cannot index ${size} elements`);
  const shape = typeof values === 'object' && 'shape' in values ? values.view.shape : [];
  const stepAt = (length: number): number => (length > 1 ? (length >> 1) - 1 : 0);
  let probe: DeviceBuffer = device.full(shape, stepAt(size), { dtype: 'i32' });
  for (let length = size; length > 0;) {
    const step = Math.max(1, length >> 1);
    const back = stepAt(length - step) - stepAt(length);
    const found = sorted.take(probe);
    const next = map([probe, found, values], (place, element, value) => {
      // In the order of `sort`, which has NaN last.
      const isPast =
        side === 'left' ? element.ge(value).or(element.isNaN()).not() : element.le(value).or(value.isNaN());
      return place.add(back).add(isPast.cast('i32').mul(step));
    });
    for (const spent of [probe, found]) spent.dispose();
    [probe, length] = [next, length - step];
  }
  return probe;
}
