import { isBigInteger, isComplex, isFloat, isHalf, partOf, type DType, type HostValue } from '../ir/dtype.js';
import { DTypeError, ShapeError, showValue } from '../ir/errors.js';
import { denseForm } from '../ir/form.js';
import { toHostValue } from '../ir/host-value.js';
import { checkShape, type Shape } from '../ir/shape.js';
import { bytesOf, isTypedArray } from '../ir/typed-array.js';
import { convert } from './convert.js';
import { CREATE, store } from './copy.js';
import { encode, hostArray, type Surveyed } from './host-data.js';
import { apply, type Context } from './operation.js';
import { reshaped } from './views.js';
import type { Sink } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';
import { restride, View } from '../steps/view.js';

/** What a new buffer holds, and in which kind of memory. */
export interface Placement {
  readonly dtype: DType;
  readonly kind: string | undefined;
}

/** A device rounds to 16 bits many times faster than JS. It does so for this many values or more, a slab at a time. */
const [LEAST_CAST, SLAB] = [2 ** 16, 2 ** 21];

export function fromHost(sink: Sink, op: string, data: Surveyed, shape: Shape, { dtype, kind }: Placement): View {
  const form = denseForm(dtype, shape);
  // As one real array, which a trace can read where it is kept.
  if (form.isComplex) {
    const parts = sink.upload(denseForm(partOf(dtype), [2 * form.size]), encode(op, data, dtype, form.size), kind);
    return new View(form, parts.block);
  }
  const [row] = data.rows;
  if (
    !isHalf(dtype) ||
    sink.fuses ||
    form.size < LEAST_CAST ||
    data.rows.length > 1 ||
    data.dtype !== 'f32' ||
    !isTypedArray(row)
  )
    return sink.upload(form, encode(op, data, dtype), kind);
  const result = sink.allocate(form, kind);
  for (let start = 0; start < form.size; start += SLAB) {
    const mark = sink.pending.length;
    const slab = row.subarray(start, start + SLAB);
    store(
      sink,
      op,
      restride(result, [slab.length], [1], start),
      sink.upload(denseForm('f32', [slab.length]), bytesOf(slab)),
    );
    sink.settle(mark);
  }
  return result;
}

/** What `make` gives, which for a complex dtype is the real part. */
export function fromReal(sink: Sink, op: string, placement: Placement, make: (real: Placement) => View): View {
  const { dtype, kind } = placement;
  if (!isComplex(dtype)) return make(placement);
  const real = make({ dtype: partOf(dtype), kind: undefined });
  return store(sink, op, sink.allocate(denseForm(dtype, real.shape), kind), real);
}

/** Fractional sequences are computed on the host, in `f64`, so that each value is rounded once on every device. */
function tabulate(sink: Sink, op: string, count: number, placement: Placement, at: (index: number) => number): View {
  const values = hostArray(op, 'f64', count);
  for (let index = 0; index < count; index++) values[index] = at(index);
  return fromHost(sink, op, { shape: [count], dtype: 'f64', rows: [values] }, [count], placement);
}

function checkFinite(op: string, numbers: readonly number[]): void {
  if (!numbers.every(Number.isFinite)) throw new ShapeError(`${op}: needs finite numbers, not ${showValue(numbers)}`);
}

export function arange(sink: Sink, start: number, stop: number, step: number, placement: Placement): View {
  const { dtype, kind } = placement;
  checkFinite('arange', [start, stop, step]);
  if (step === 0) throw new ShapeError('arange: the step must not be 0');
  const count = checkShape('arange', [Math.max(0, Math.ceil((stop - start) / step))])[0]!;
  const whole = Number.isInteger(start) && Number.isInteger(step);
  if (!isFloat(dtype)) {
    if (!whole) {
      throw new DTypeError(
        `arange: ${dtype} cannot hold ${start} to ${stop} in steps of ${step}; pass { dtype: 'f32' }`,
      );
    }
    for (const index of count > 0 ? [0, count - 1] : [])
      toHostValue('arange', BigInt(start) + BigInt(index) * BigInt(step), dtype);
  } else if (!whole || Math.max(Math.abs(start), Math.abs(stop)) >= 2 ** 31) {
    return tabulate(sink, 'arange', count, placement, (index) => start + index * step);
  }
  // The values fit the dtype, so it does no harm that the steps to them wrap.
  const type = isBigInteger(dtype) ? 'i64' : 'i32';
  const wrapped = (value: number): HostValue => (type === 'i64' ? BigInt.asIntN(64, BigInt(value)) : value | 0);
  const form = denseForm(dtype, [count]);
  const lowered = sink.memo
    .at('arange')
    .at(form)
    .remember(() => {
      const b = new StepBuilder('arange', form.shape);
      const value = b.binary('add', b.number(0, type), b.binary('mul', b.position(type, [1]), b.number(1, type)));
      return b.store(convert(b, value, type, dtype), 2, form);
    });
  const result = sink.allocate(form, kind);
  sink.run(lowered, [wrapped(start), wrapped(step), result]);
  return result;
}

/** The `i32` coordinates along one axis, in a shape that broadcasts against `shape`. */
export function coordinatesAlong(context: Context, shape: Shape, axis: number): View {
  const count = (sink: Sink): View => arange(sink, 0, shape[axis]!, 1, { dtype: 'i32', kind: undefined });
  const alone = shape.map((length, other) => (other === axis ? length : 1));
  return reshaped(context, apply(context, CREATE, [], count), alone);
}

/** The value after each number of `steps` equal ones. Both ends are exact. */
export function evenSteps(start: number, stop: number, steps: number): (index: number) => number {
  // The distance between two finite numbers may overflow, and that between their halves cannot.
  const scale = Number.isFinite(stop - start) ? 1 : 2;
  const step = (stop / scale - start / scale) / steps;
  return (index) => (index === 0 ? start : index === steps ? stop : scale * (start / scale + index * step));
}

export function linspace(
  sink: Sink,
  start: number,
  stop: number,
  count: number,
  endpoint: boolean,
  placement: Placement,
): View {
  checkFinite('linspace', [start, stop]);
  checkShape('linspace', [count]);
  const at = evenSteps(start, stop, endpoint ? count - 1 : count);
  return tabulate(sink, 'linspace', count, placement, isFloat(placement.dtype) ? at : (index) => Math.floor(at(index)));
}

export function eye(sink: Sink, shape: Shape, diagonal: number, { dtype, kind }: Placement): View {
  const form = denseForm(dtype, checkShape('eye', shape));
  if (!Number.isInteger(diagonal))
    throw new ShapeError(`eye: the diagonal must be a whole number, not ${showValue(diagonal)}`);
  const step = sink.memo
    .at('eye')
    .at(form)
    .remember(() => {
      const b = new StepBuilder('eye', form.shape);
      const type = Math.max(...shape) < 2 ** 31 ? 'i32' : 'i64';
      return b.store(convert(b, b.compare('eq', b.position(type, [-1, 1]), b.number(0, type)), 'bool', dtype), 1, form);
    });
  const result = sink.allocate(form, kind);
  sink.run(step, [Math.min(Math.max(diagonal, -shape[0]!), shape[1]!), result]);
  return result;
}
