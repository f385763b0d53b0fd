/** What several of a buffer's methods share, and the methods that are made from tables. */
import type { MemoryLocation } from '../backend/contract.js';
import { isInteger } from '../ir/dtype.js';
import { CustosError, showValue } from '../ir/errors.js';
import { holds, isComplexValue, type IntegerType } from '../ir/host-value.js';
import { checkAxes, checkAxis } from '../ir/shape.js';
import { PART } from '../ops/complex.js';
import { filled } from '../ops/copy.js';
import { ELEMENT_RULES, type ElementOp } from '../ops/elements.js';
import { FORMULAS } from '../ops/formula.js';
import { GATHER } from '../ops/gather.js';
import type { Indexing } from '../ops/indexing.js';
import { apply, type Context } from '../ops/operation.js';
import { SORT, type Ordering } from '../ops/ordered.js';
import { REDUCE, REDUCTIONS, type ReductionOp } from '../ops/reduce.js';
import { TRIANGLE, type Triangle } from '../ops/triangle.js';
import { BROADCAST, RESHAPE, reshaped } from '../ops/views.js';
import { Handle } from '../runtime/handle.js';
import { indicesView } from '../runtime/indices.js';
import { optionsOf, REDUCTION_OPTIONS } from '../runtime/options.js';
import { runtimeOf, type Runtime } from '../runtime/runtime.js';
import type { View } from '../steps/view.js';
import { withComplexValue } from './complex.js';
import { checkOperands } from './element-methods.js';
import type { Axes, SortOptions, TotalOptions, VarianceOptions } from './signatures.js';

export function locate(op: string, buffer: Handle): MemoryLocation {
  const runtime = runtimeOf(buffer);
  const { backend } = runtime;
  const { block, form, byteOffset } = runtime.useMemory(op, buffer);
  if (!backend.locate) throw new CustosError(`${op}: ${backend.info.name} does not tell where its memory lies`);
  return backend.locate(block.ptr!, form.size > 0 ? byteOffset : 0);
}

export function made<B extends Handle>(buffer: Handle, op: string, run: (context: Context, x: View) => View): B {
  const runtime = runtimeOf(buffer);
  return runtime.make(op, (context) => run(context, runtime.use(op, buffer)));
}

/** The last axis by default; `null` flattens. */
export function alongAxis(context: Context, op: string, x: View, axis: number | null = -1): [x: View, axis: number] {
  return axis === null ? [reshaped(context, x, [x.form.size]), 0] : [x, checkAxis(op, axis, x.shape)];
}

export function gathered<B extends Handle>(
  buffer: Handle,
  name: string,
  how: Indexing,
  indices: unknown,
  given?: number | null,
): B {
  return made(buffer, name, (context, view) => {
    const [x, axis] = alongAxis(context, name, view, given);
    return apply(context, GATHER, [x, indicesView(runtimeOf(buffer), name, indices)], { name, how, axis });
  });
}

/** A view of a part. The imaginary part of a real buffer is a zero, broadcast. */
export function partOfBuffer<B extends Handle>(buffer: Handle, op: 'real' | 'imag'): B {
  const [runtime, { dtype, shape, isComplex }] = [runtimeOf(buffer), buffer.view.form];
  if (isComplex) return runtime.derive(op, PART, buffer, op === 'real' ? 0 : 1);
  if (op === 'real') return runtime.derive(op, RESHAPE, buffer, shape);
  return made(buffer, op, (context) =>
    apply(context, BROADCAST, [filled(context, op, { dtype, shape: [] }, 0)], shape),
  );
}

export function triangular<B extends Handle>(buffer: Handle, name: Triangle['name'], diagonal: number = 0): B {
  return made(buffer, name, (context, x) => {
    const matrix = x.shape.length === 1 ? apply(context, BROADCAST, [x], [x.form.size, x.form.size]) : x;
    return apply(context, TRIANGLE, [matrix], { name, diagonal });
  });
}

export function sorted<B extends Handle>(
  buffer: Handle,
  name: string,
  outputs: Ordering['outputs'],
  given?: number | null,
  options?: SortOptions,
  k?: number,
): B[] {
  const runtime = runtimeOf(buffer);
  const descending = Boolean(optionsOf(name, options, ['descending']).descending);
  return runtime.settling((context) => {
    const [x, axis] = alongAxis(context, name, runtime.use(name, buffer), given);
    const results = apply(context, SORT, [x], { name, axis, outputs, descending, count: k ?? x.shape[axis]! });
    return results.map((result) => runtime.own<B>(result));
  });
}

type ReductionMethod = (this: Handle, axis?: Axes, options?: VarianceOptions & TotalOptions) => Handle;

function reduction(name: ReductionOp): ReductionMethod {
  return function (axis, options) {
    const { keepDims = false, ddof = 0, dtype } = optionsOf(name, options, REDUCTION_OPTIONS);
    const runtime = runtimeOf(this);
    const x = runtime.use(name, this);
    if (!Number.isFinite(ddof)) throw new CustosError(`${name}: ddof must be a number, not ${showValue(ddof)}`);
    const axes = checkAxes(name, axis, x.shape);
    if (axes.length > 1) axes.sort((a, b) => a - b);
    return runtime.apply(REDUCE, [x], { name, axes, keepDims, ddof, dtype });
  };
}

function normalization(name: ReductionOp): (this: Handle, axis?: number) => Handle {
  const reduce = reduction(name);
  return function (axis) {
    return reduce.call(this, checkAxis(name, axis === undefined ? -1 : axis, this.view.shape));
  };
}

function isElementOf({ dtype }: View, value: unknown): value is number {
  return typeof value === 'number' && isInteger(dtype) && holds(dtype as IntegerType, value);
}

export function elementMethod(op: ElementOp, arity: number): (this: Handle, y?: unknown, z?: unknown) => Handle {
  const formula = FORMULAS[op];
  const { name } = formula;
  // The same answer with one step less. A compiled function does without, so that no value makes it trace again.
  const shortcut = arity === 2 && ELEMENT_RULES[op].typing === 'test' ? { ...formula, numberFits: true } : null;
  return function (y, z) {
    checkOperands(name, arity, y, z);
    const runtime = this.runtime as Runtime;
    const x = runtime.use(name, this);
    if (arity === 1) return runtime.evaluate(formula, [x]);
    if (shortcut !== null && !runtime.isDeferring && isElementOf(x, y)) return runtime.evaluate(shortcut, [x, y]);
    if (arity === 2) {
      if (y instanceof Handle) return runtime.evaluate(formula, [x, runtime.use(name, y)]);
      return isComplexValue(y)
        ? withComplexValue(runtime, op, x, y)
        : runtime.evaluate(formula, [x, runtime.number(name, y)]);
    }
    return runtime.evaluate(formula, [x, runtime.argument(name, y), runtime.argument(name, z)]);
  };
}

export const REDUCTION_METHODS = {
  ...Object.fromEntries(REDUCTIONS.map((name) => [name, reduction(name)])),
  softmax: normalization('softmax'),
  logSoftmax: normalization('logSoftmax'),
};
