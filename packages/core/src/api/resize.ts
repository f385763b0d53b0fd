import type { DType } from '../ir/dtype.js';
import { CustosError, ShapeError, showValue } from '../ir/errors.js';
import { MAX_I32 } from '../ir/kinds/rules.js';
import { checkShape, showShape, type Shape } from '../ir/shape.js';
import { liesChannelsLast } from '../ops/layout.js';
import { RESIZE } from '../ops/resize.js';
import { checkNoMore, optionsOf } from '../runtime/options.js';
import type { DeviceBuffer } from './buffer.js';
import type { FloatOf } from './types.js';
import { flag, runtimeFor } from './window-options.js';

export interface ResizeOptions {
  /** `'linear'` by default. */
  readonly mode?: 'nearest' | 'linear' | 'cubic' | undefined;
  /** Lines up the centres of the first and last elements, and not their outer edges. */
  readonly alignCorners?: boolean | undefined;
  /** Widens the filter when shrinking, as PIL does, so that every element counts. */
  readonly antialias?: boolean | undefined;
}

const OPTIONS = ['mode', 'alignCorners', 'antialias'];

/** Gives the last axes the lengths `sizes`, as PyTorch's `interpolate` does. Integers become floats, unless the mode is `'nearest'`. */
export function resize<T extends DType>(
  x: DeviceBuffer<T>,
  sizes: Shape,
  options: ResizeOptions & { readonly mode: 'nearest' },
): DeviceBuffer<T>;
export function resize<T extends DType>(
  x: DeviceBuffer<T>,
  sizes: Shape,
  options?: ResizeOptions,
): DeviceBuffer<FloatOf<T>>;
export function resize(input: DeviceBuffer, sizes: Shape, given?: ResizeOptions, ...extra: []): DeviceBuffer {
  checkNoMore('resize', 3, extra);
  const runtime = runtimeFor('resize', input);
  const x = runtime.use('resize', input);
  const options = optionsOf('resize', given, OPTIONS);
  const mode = options.mode ?? 'linear';
  const alignCorners = flag('resize', 'alignCorners', options.alignCorners ?? false);
  const antialias = flag('resize', 'antialias', options.antialias ?? false);
  if (mode !== 'nearest' && mode !== 'linear' && mode !== 'cubic')
    throw new CustosError(`resize: the mode is 'nearest', 'linear' or 'cubic', not ${showValue(mode)}`);
  if (mode === 'nearest' && (alignCorners || antialias))
    throw new CustosError(`resize: alignCorners and antialias are for the modes 'linear' and 'cubic', not 'nearest'`);
  const outputs = [...checkShape('resize', sizes)];
  const refuse = (rule: string): never => {
    throw new ShapeError(`resize: ${rule}: x is ${showShape(x.shape)} and the sizes are ${showShape(outputs)}`);
  };
  if (outputs.length > x.shape.length) refuse('there must be an axis for each size');
  const inputs = x.shape.slice(x.shape.length - outputs.length);
  if (inputs.some((length, axis) => length === 0 && outputs[axis]! > 0)) refuse('an empty axis cannot grow');
  if (Math.max(...inputs, ...outputs) > MAX_I32) refuse('a length must be less than 2^31');
  const channelsLast = liesChannelsLast(x.form);
  return runtime.apply(RESIZE, [x], {
    mode,
    alignCorners,
    antialias,
    inputs,
    outputs,
    transposed: false,
    channelsLast,
  });
}
