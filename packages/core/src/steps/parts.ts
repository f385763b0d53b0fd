/** Complex elements as two real operands of stride 2, which is all that a kernel ever sees of them. */
import type { NodeId } from '../ir/builder.js';
import { partOf } from '../ir/dtype.js';
import { formOf, type Form } from '../ir/form.js';
import { MAX_ALIGN } from '../ir/kernel.js';
import type { Argument, Sink, Step } from './sink.js';
import type { StepBuilder } from './step-builder.js';
import { View } from './view.js';

/** 0 is the real part, and 1 the imaginary. */
export type Part = 0 | 1;

const PART_FORMS = new WeakMap<Form, readonly [Form, Form]>();

export function partForm(form: Form, part: Part): Form {
  let forms = PART_FORMS.get(form);
  if (forms === undefined) {
    const strides = form.strides.map((stride) => 2 * stride);
    const aligned = (align: number): Form => formOf(partOf(form.dtype), form.shape, strides, align);
    PART_FORMS.set(form, (forms = [aligned(Math.min(2 * form.align, MAX_ALIGN)), aligned(1)]));
  }
  return forms[part];
}

export function partView(z: View, part: Part): View {
  return new View(partForm(z.form, part), z.block, 2 * z.offset + part, z.dynamic, z.detachment);
}

export function isComplexView(x: Argument): x is View {
  return x instanceof View && x.form.isComplex;
}

/** Among `count` arguments, a real part keeps its argument's place, and the imaginary part is `count` further on. */
export function loadParts(
  b: StepBuilder,
  argument: number,
  count: number,
  form: Form,
): { value: NodeId; imag: NodeId } {
  return { value: b.input(argument, partForm(form, 0)), imag: b.input(argument + count, partForm(form, 1)) };
}

/** Steps that store both parts to the last of `count` arguments. The fuser wants one for each, and joins them itself. */
export function storeParts(
  b: StepBuilder,
  parts: readonly [NodeId, NodeId],
  count: number,
  form: Form,
  apart: boolean,
): Step[] {
  const targets = parts.map((value, part) => ({
    value,
    argument: (part + 1) * count - 1,
    form: partForm(form, part as Part),
  }));
  return (apart ? targets.map((target) => [target]) : [targets]).map((each) => b.storeAll(each, form));
}

/** Runs steps that were lowered on parts. */
export function runOnParts(sink: Sink, steps: readonly Step[], args: readonly Argument[]): void {
  const parts = new Array<Argument>(2 * args.length);
  args.forEach((arg, place) => {
    parts[place] = isComplexView(arg) ? partView(arg, 0) : arg;
    parts[place + args.length] = isComplexView(arg) ? partView(arg, 1) : 0;
  });
  for (const step of steps) sink.run(step, parts);
}
