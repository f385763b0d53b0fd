/** One gradient rule for each operation. The tape sums a rule's result over broadcast axes and casts it. */
import { denseForm } from '../ir/form.js';
import { sameNumbers } from '../ir/shape.js';
import { paddedCuts, roll, triangle } from '../ops/assemble.js';
import { full, store } from '../ops/copy.js';
import { gather, isIndexed } from '../ops/indexing.js';
import { matmul } from '../ops/matmul.js';
import type { OperationName, OperationParameters } from '../ops/operations.js';
import { cumsum } from '../ops/ordered.js';
import { scatterAdd } from '../ops/scatter-add.js';
import type { Argument, Sink } from '../steps/sink.js';
import { cutsAlong, flipCuts, slice } from '../ops/slice.js';
import { StepBuilder } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';
import { lastTwoSwapped, permute, reshape } from '../ops/views.js';
import { formulaGradient } from './derivatives.js';
import { reductionGradient } from './reduction-rules.js';

/** What a rule is asked: the cotangent of `x`, which is argument `place`, given `g`, the result's. */
export interface Pullback {
  readonly sink: Sink;
  readonly args: readonly Argument[];
  readonly result: View;
  readonly place: number;
  readonly x: View;
  readonly g: View;
}

type Rules = {
  readonly [Name in OperationName]: (pullback: Pullback, parameters: OperationParameters[Name]) => View | null;
};

function zerosLike(sink: Sink, x: View): View {
  return full(sink, 'gradient', x.dtype, x.shape, 0);
}

/** With one index a row, the gradient is a plain map, which fuses: no zeros to write first, and no atomics. */
function spreadOneIndex(sink: Sink, x: View, indices: View, g: View, axis: number): View {
  const step = sink.memo
    .at('spread')
    .at(x.form)
    .at(indices.form)
    .at(g.form)
    .at(axis)
    .remember(() => {
      const b = new StepBuilder('gradient of takeAlongAxis', x.shape);
      const value = b.input(1, g.form);
      const chosen = isIndexed(b, 0, indices.form, indices.form.strides, axis);
      return b.store(b.select(chosen, value, b.like(value, 0)), 2, denseForm(x.dtype, x.shape));
    });
  return sink.produce(step, [indices, g]);
}

const STARTS = new WeakMap<readonly Argument[], number[]>();

/** Where each part of a `concat` begins, found once for all the parts. */
function startsOf(parts: readonly Argument[], axis: number): number[] {
  let starts = STARTS.get(parts);
  if (!starts) {
    STARTS.set(parts, (starts = [0]));
    for (const part of parts as readonly View[]) starts.push(starts.at(-1)! + part.shape[axis]!);
  }
  return starts;
}

function transposed(matrix: View): View {
  return permute(matrix, lastTwoSwapped(matrix.shape));
}

/** The gradient of a transposed view is laid out like it, so that the gradient of what it views is contiguous. */
function productLike(sink: Sink, { shape, form }: View, first: View, second: View): View {
  return shape.length > 1 && form.strides[shape.length - 2] === 1
    ? transposed(matmul(sink, transposed(second), transposed(first)))
    : matmul(sink, first, second);
}

function matmulGradient({ sink, args, place, x, g }: Pullback): View {
  const left = args[0] as View;
  const right = args[1] as View;
  if (left.shape.length === 2 && right.shape.length === 2)
    return place === 0 ? productLike(sink, x, g, transposed(right)) : productLike(sink, x, transposed(left), g);
  let a = left.shape.length === 1 ? reshape(sink, left, [1, ...left.shape]) : left;
  const b = right.shape.length === 1 ? reshape(sink, right, [...right.shape, 1]) : right;
  const batch = g.shape.slice(0, Math.max(a.shape.length, b.shape.length) - 2);
  let c = reshape(sink, g, [...batch, a.shape.at(-2)!, b.shape.at(-1)!]);
  if (place === 1 && b.shape.length === 2 && batch.length > 0) {
    // One product over all the rows of the stack, in place of many and their sum.
    const rows = a.shape.slice(0, -1).reduce((count, length) => count * length);
    [a, c] = [reshape(sink, a, [rows, b.shape[0]!]), reshape(sink, c, [rows, b.shape[1]!])];
  }
  const product = place === 0 ? productLike(sink, x, c, transposed(b)) : productLike(sink, x, transposed(a), c);
  return x.shape.length === 1 ? reshape(sink, product, [...product.shape.slice(0, -2), ...x.shape]) : product;
}

export const RULES: Rules = {
  formula: ({ sink, args, result, place, g }, formula) => {
    const gradient = formulaGradient(sink, formula, [...args, result], g.form, place);
    return gradient === 'zero' ? null : gradient === 'cotangent' ? g : sink.produce(gradient, [...args, result, g]);
  },
  copy: ({ g }) => g,
  broadcastTo: ({ g }) => g,
  reshape: ({ sink, x, g }) => reshape(sink, g, x.shape),
  permute: ({ g }, axes) =>
    permute(
      g,
      axes.map((_, axis) => axes.indexOf(axis)),
    ),
  slice: ({ sink, x, g }, cuts) => {
    const whole = g.form.size === x.form.size ? sink.allocate(denseForm(x.dtype, x.shape)) : zerosLike(sink, x);
    store(sink, 'gradient of slice', slice(whole, cuts), g);
    return whole;
  },
  concat: ({ args, place, x, g }, axis) =>
    slice(g, cutsAlong(g.shape, axis, startsOf(args, axis)[place]!, x.shape[axis]!)),
  stack: ({ place, g }, axis) =>
    slice(g, cutsAlong(g.shape, axis, place, 1).with(axis, { start: place, step: 1, length: null })),
  pad: ({ x, g }, { padding }) => slice(g, paddedCuts(x.shape, padding)),
  roll: ({ sink, g }, shifts) => roll(sink, g, typeof shifts === 'number' ? -shifts : shifts.map((shift) => -shift)),
  triangle: ({ sink, g }, which) => triangle(sink, g, which),
  gather: ({ sink, args, x, g }, { op, how, axis }) => {
    const indices = args[1] as View;
    if (how === 'along' && sameNumbers(g.shape, x.shape.with(axis, 1)))
      return spreadOneIndex(sink, x, indices, g, axis);
    return scatterAdd(sink, `gradient of ${op}`, how, zerosLike(sink, x), indices, g, axis);
  },
  scatterAdd: ({ sink, args, place, g }, axis) =>
    place === 0 ? g : gather(sink, 'gradient of scatterAdd', 'take', g, args[1] as View, axis),
  reduce: ({ sink, x, result, g }, reduction) => reductionGradient(sink, x, result, g, reduction),
  cumsum: ({ sink, g }, { axis }) => {
    const flipped = (view: View): View => slice(view, flipCuts(view.shape, [axis]));
    return flipped(cumsum(sink, flipped(g), axis));
  },
  matmul: matmulGradient,
};
