import { ShapeError } from '../../ir/errors.js';
import { apply } from '../../ops/operation.js';
import { REFUSAL } from '../../ops/refusal.js';
import type { DeviceBuffer } from '../buffer.js';
import { map } from '../map.js';
import type { Operand } from '../signatures.js';
import { choose } from './parts.js';

/** A copy of a vector, which is an `IndexError` where that decreases or has NaN beside another value. */
export function checkedOrder(name: string, x: DeviceBuffer): DeviceBuffer {
  const { runtime } = x;
  const ascends = x.slice([1]).ge(x.slice([0, -1]));
  const fails = runtime.use(name, ascends.all().not());
  const failed: DeviceBuffer = runtime.make(name, (context) =>
    apply(context, REFUSAL, [fails], { name, fault: 'order' }),
  );
  return choose(failed, false, x);
}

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
