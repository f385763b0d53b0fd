/** The operations with one result that the tape follows, in one table, so that each must have a gradient rule. */
import type { DType } from '../ir/dtype.js';
import type { Shape } from '../ir/shape.js';
import { concat, pad, roll, stack, triangle, type Padding, type Triangle } from './assemble.js';
import { copy } from './copy.js';
import { evaluate } from './elementwise.js';
import type { Formula } from './formula.js';
import type { HostNumber } from '../steps/host-scalar.js';
import { gather, type Indexing } from './indexing.js';
import { matmul } from './matmul.js';
import { cumsum } from './ordered.js';
import { reduce, type Reduction, type ReductionOp } from './reduce.js';
import { scatterAdd } from './scatter-add.js';
import type { Argument, Sink } from '../steps/sink.js';
import { slice, type Cut } from './slice.js';
import type { View } from '../steps/view.js';
import { broadcastTo, permute, reshape } from './views.js';

/** What each operation takes besides its arguments. */
export interface OperationParameters {
  formula: Formula;
  copy: { readonly op: string; readonly dtype: DType };
  reshape: Shape;
  permute: readonly number[];
  broadcastTo: Shape;
  slice: readonly Cut[];
  concat: number;
  stack: number;
  pad: { readonly padding: Padding; readonly value: HostNumber };
  roll: readonly number[] | number;
  triangle: Triangle;
  gather: { readonly op: string; readonly how: Indexing; readonly axis: number };
  scatterAdd: number;
  reduce: Reduction & { readonly op: ReductionOp };
  cumsum: { readonly axis: number; readonly dtype: DType | undefined };
  matmul: null;
}

export type OperationName = keyof OperationParameters;

type Operations = {
  readonly [Name in OperationName]: (
    sink: Sink,
    args: readonly Argument[],
    parameters: OperationParameters[Name],
  ) => View;
};

export const OPERATIONS: Operations = {
  formula: (sink, args, formula) => evaluate(sink, formula, args),
  copy: (sink, [x], { op, dtype }) => copy(sink, op, x as View, dtype),
  reshape: (sink, [x], shape) => reshape(sink, x as View, shape),
  permute: (_, [x], axes) => permute(x as View, axes),
  broadcastTo: (_, [x], shape) => broadcastTo(x as View, shape),
  slice: (_, [x], cuts) => slice(x as View, cuts),
  concat: (sink, parts, axis) => concat(sink, 'concat', parts as View[], axis),
  stack: (sink, parts, axis) => stack(sink, parts as View[], axis),
  pad: (sink, [x], { padding, value }) => pad(sink, x as View, padding, value),
  roll: (sink, [x], shifts) => roll(sink, x as View, shifts),
  triangle: (sink, [x], which) => triangle(sink, x as View, which),
  gather: (sink, [x, indices], { op, how, axis }) => gather(sink, op, how, x as View, indices as View, axis),
  scatterAdd: (sink, [x, indices, values], axis) =>
    scatterAdd(sink, 'scatterAdd', 'take', x as View, indices as View, values!, axis),
  reduce: (sink, [x], reduction) => reduce(sink, reduction.op, x as View, reduction),
  cumsum: (sink, [x], { axis, dtype }) => cumsum(sink, x as View, axis, dtype),
  matmul: (sink, [a, b]) => matmul(sink, a as View, b as View),
};
