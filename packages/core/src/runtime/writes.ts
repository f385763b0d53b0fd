/** The writes and copies of buffers' methods. */
import type { DType } from '../ir/dtype.js';
import { CustosError, DTypeError, ShapeError } from '../ir/errors.js';
import { sameNumbers, showShape } from '../ir/shape.js';
import { encode, type HostData } from '../ops/host-data.js';
import { apply } from '../ops/operation.js';
import { reshaped } from '../ops/views.js';
import { ASSIGN, WRITE_BYTES } from '../ops/writes.js';
import { sameElements } from '../steps/view.js';
import { Handle } from './handle.js';
import { surveyed } from './indices.js';
import { runtimeOf } from './runtime.js';

export function checkCopy(
  op: string,
  { view }: Handle,
  dtype: DType,
  size: number,
  expected: DType = view.dtype,
): void {
  if (dtype !== expected)
    throw new DTypeError(`${op}: dtypes differ: the buffer has ${view.dtype}, the other side ${dtype}`);
  // A complex element is two of a typed array.
  if (size !== (view.form.isComplex && expected !== view.dtype ? 2 : 1) * view.form.size)
    throw new ShapeError(`${op}: sizes differ: the buffer has ${view.form.size} elements, the other side ${size}`);
}

export function isPartner(value: unknown): boolean {
  return typeof value === 'object' && value !== null && !(value instanceof Handle) && 'copyTo' in value;
}

export function assignTo<B extends Handle>(buffer: B, name: string, operand: unknown): B {
  const runtime = runtimeOf(buffer);
  const source = runtime.argument(name, operand);
  runtime.write(ASSIGN, [runtime.use(name, buffer), source], { name });
  return buffer;
}

export function writeData<B extends Handle>(buffer: B, name: string, given: HostData): B {
  const runtime = runtimeOf(buffer);
  const data = surveyed(runtime, name, given);
  const target = runtime.use(name, buffer);
  if (data.shape.length > 1 && !sameNumbers(data.shape, target.shape))
    throw new ShapeError(
      `${name}: data of shape ${showShape(data.shape)} for a buffer of shape ${showShape(target.shape)}`,
    );
  runtime.write(WRITE_BYTES, [target], { name, bytes: encode(name, data, target.dtype, target.form.size) });
  return buffer;
}

export function copyBetween(name: string, own: Handle, source: unknown, target: unknown): void {
  const runtime = runtimeOf(own);
  const [from, to] = [runtime.use(name, source), runtime.use(name, target)];
  const other = own === source ? to : from;
  checkCopy(name, own, other.dtype, other.form.size);
  if (sameElements(from, to) && from.batch === to.batch)
    throw new CustosError(`${name}: the source is the target itself`);
  runtime.settling((context) => apply(context, ASSIGN, [to, reshaped(context, from, to.shape)], { name }));
}
