/** Running totals along one axis: by default the last, or with `null` the flattened elements. */
import type { AnyDType, ComplexDType, DType } from '../../ir/dtype.js';
import { padded } from '../../ops/assemble.js';
import { apply } from '../../ops/operation.js';
import { CUMMAX, CUMPROD, CUMSUM } from '../../ops/running.js';
import { optionsOf, REDUCTION_OPTIONS } from '../../runtime/options.js';
import type { DeviceBuffer } from '../buffer.js';
import { alongAxis, made } from '../method-parts.js';
import type { TotalOptions } from '../signatures.js';
import type { Alike, Float, ShapeOf, SumOf } from '../types.js';

export interface RunningOptions<T extends AnyDType = DType> extends Pick<TotalOptions<T>, 'dtype'> {
  /** Begins with the total of no elements, so that the axis is one longer. */
  readonly includeInitial?: boolean | undefined;
}

export interface RunningTotal {
  <B extends DeviceBuffer<Float | ComplexDType>>(this: B, axis?: number): Alike<B>;
  <B extends DeviceBuffer, U extends DType = SumOf<B['dtype']>>(
    this: B,
    axis?: number,
    options?: RunningOptions<U> & { readonly includeInitial?: false },
  ): DeviceBuffer<NoInfer<U>, ShapeOf<B>>;
  <T extends AnyDType, U extends AnyDType = SumOf<T>>(
    this: DeviceBuffer<T>,
    axis: number | null | undefined,
    options?: RunningOptions<U>,
  ): DeviceBuffer<NoInfer<U>>;
}

const OPTIONS = [...REDUCTION_OPTIONS, 'includeInitial'];

function runningTotal(operation: typeof CUMSUM, initial: number): RunningTotal {
  const { name } = operation;
  return function (this: DeviceBuffer, axis?: number | null, options?: RunningOptions): never {
    const { dtype, includeInitial } = optionsOf(name, options, OPTIONS);
    return made(this, name, (context, given) => {
      const [x, along] = alongAxis(context, name, given, axis);
      const totals = apply(context, operation, [x], { axis: along, dtype });
      if (!includeInitial) return totals;
      const widths = x.shape.map((_, other) => [Number(other === along), 0]);
      return padded(context, totals, widths, initial);
    });
  };
}

export class RunningMethods {
  /** Along one axis: by default the last, or with `null` the flattened elements. The dtypes are those of `sum`. */
  declare cumsum: RunningTotal;
  /** As `cumsum`, for products. */
  declare cumprod: RunningTotal;

  /** The greatest value so far. NaN propagates. */
  cummax<B extends DeviceBuffer>(this: B, axis?: number): Alike<B>;
  cummax<T extends DType>(this: DeviceBuffer<T>, axis: number | null): DeviceBuffer<T>;
  cummax(this: DeviceBuffer, axis?: number | null): DeviceBuffer {
    return made(this, 'cummax', (context, given) => {
      const [x, along] = alongAxis(context, 'cummax', given, axis);
      return apply(context, CUMMAX, [x], along);
    });
  }
}

Object.assign(RunningMethods.prototype, { cumsum: runningTotal(CUMSUM, 0), cumprod: runningTotal(CUMPROD, 1) });
