/** Copies and casts, and what all writes share. */
import { BYTES, partOf, type DType } from '../ir/dtype.js';
import { DTypeError, ShapeError } from '../ir/errors.js';
import { denseForm, Form, hasMadeComplex } from '../ir/form.js';
import { promote } from '../ir/promote.js';
import { showShape, type Shape } from '../ir/shape.js';
import { isComplexView, loadParts, runOnParts, storeParts } from '../steps/parts.js';
import { castComplex, partsAs } from './complex-terms.js';
import { convert } from './convert.js';
import { formAfter } from './layout.js';
import type { Lowered } from './operands.js';
import {
  apply,
  defineOperation,
  argumentKind,
  overLeadingAxes,
  passThrough,
  type Context,
  type Operation,
} from './operation.js';
import type { HostNumber } from '../steps/host-scalar.js';
import type { Argument, Sink } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';
import { mayOverlap, restride, View } from '../steps/view.js';

function storeComplex(sink: Sink, op: string, target: View, source: Argument): View {
  const kind = argumentKind(source);
  const { form } = target;
  // Whole elements move faster than parts, where no fuser has a use for those.
  if (
    source instanceof View &&
    source.dtype === form.dtype &&
    !sink.fuses &&
    BYTES[form.dtype] === 8 &&
    sink.backend.info.dtypes.includes('u64')
  ) {
    const asWords = (z: View): View => restride(z, z.shape, z.form.strides, z.offset, 'u64');
    store(sink, op, asWords(target), asWords(source));
    return target;
  }
  const steps = sink.memo.path('store', op, form, kind).remember(() => {
    const b = new StepBuilder(op, form.shape);
    let term: Lowered = { dtype: null, kind: kind as 'number', argument: 0 };
    if (kind instanceof Form)
      term = { dtype: kind.dtype, ...(kind.isComplex ? loadParts(b, 0, 2, kind) : { value: b.input(0, kind) }) };
    if (!form.isComplex) return [b.store(castComplex(b, term, form.dtype).value, 1, form)];
    return storeParts(b, partsAs(b, term, partOf(form.dtype)), 2, form, sink.fuses);
  });
  runOnParts(sink, steps, [source, target]);
  return target;
}

/** Broadcasts and converts `source` into `target`, which it must not overlap. */
export function store(sink: Sink, op: string, target: View, source: Argument): View {
  const kind = argumentKind(source);
  const { form } = target;
  if (hasMadeComplex && (form.isComplex || isComplexView(source))) return storeComplex(sink, op, target, source);
  const step = sink.memo.path('store', op, form, kind).remember(() => {
    const b = new StepBuilder(op, form.shape);
    const value = kind instanceof Form ? convert(b, b.input(0, kind), kind.dtype, form.dtype) : b.number(0, form.dtype);
    return b.store(value, 1, form);
  });
  sink.run(step, [source, target]);
  return target;
}

/** A contiguous copy. */
export function copy(sink: Sink, op: string, x: View, dtype: DType = x.dtype): View {
  return store(sink, op, sink.allocate(denseForm(sink.requireAnyDType(op, dtype), x.shape)), x);
}

/** `x` itself where it already has the dtype. */
export function castIfNeeded(sink: Sink, op: string, x: View, dtype: DType): View {
  return x.dtype === dtype ? x : copy(sink, op, x, dtype);
}

export function full(sink: Sink, op: string, dtype: DType, shape: Shape, value: HostNumber, kind?: string): View {
  return store(sink, op, sink.allocate(denseForm(dtype, shape), kind), value);
}

export function checkWritable(op: string, target: View): void {
  if (target.form.repeats) {
    throw new ShapeError(
      `${op}: cannot write through a broadcast view or overlapping windows, of shape ${showShape(target.shape)}; clone it`,
    );
  }
}

export function checkNotNarrowed(op: string, target: DType, source: Argument): void {
  if (source instanceof View && promote(source.dtype, target) !== target) {
    throw new DTypeError(`${op}: will not narrow ${source.dtype} to ${target}; cast('${target}') first`);
  }
}

/** `source`, or a copy of it where writing `target` could change it. */
export function apartFrom<A extends Argument>(sink: Sink, op: string, target: View, source: A): A | View {
  return source instanceof View && mayOverlap(source, target) ? copy(sink, op, source) : source;
}

/** Drops leading axes of length 1 that a target of `rank` lacks, as NumPy's assignment does. */
export function trimmedTo(source: Argument, rank: number): Argument {
  if (!(source instanceof View)) return source;
  const extra = source.shape.length - rank;
  if (extra <= 0 || source.shape.slice(0, extra).some((length) => length !== 1)) return source;
  return restride(source, source.shape.slice(extra), source.form.strides.slice(extra));
}

export const COPY: Operation<{ readonly name: string; readonly dtype: DType }> = defineOperation({
  name: 'clone',
  complex: true,
  lower(sink, args, { name, dtype }) {
    const x = args[0] as View;
    if (dtype === x.dtype) return copy(sink, name, x);
    return store(sink, name, sink.allocate(formAfter(sink.requireAnyDType(name, dtype), x.shape, [x.form])), x);
  },
  gradient: passThrough,
  batch: overLeadingAxes,
});

export function cloned(context: Context, name: string, x: View): View {
  return apply(context, COPY, [x], { name, dtype: x.dtype });
}

/** `x` itself where it already has the dtype. */
export function converted(context: Context, name: string, x: View, dtype: DType): View {
  return x.dtype === dtype ? x : apply(context, COPY, [x], { name, dtype });
}

/** Anything that is made from no buffer. The function may be called again, and must then make the same. */
export const CREATE: Operation<(sink: Sink) => View> = defineOperation({
  name: 'create',
  lower: (sink, _, make) => make(sink),
  gradient: null,
  batch: overLeadingAxes,
});

export type ArrayType = Pick<Form, 'dtype' | 'shape'>;

export function filled(context: Context, name: string, { dtype, shape }: ArrayType, value: HostNumber): View {
  return apply(context, CREATE, [], (sink) => full(sink, name, dtype, shape, value));
}
