/** The gradients of reductions. Most are one formula with totals along the row, and so one kernel. */
import { VALUE_TYPE } from '../ir/dtype.js';
import type { Form } from '../ir/form.js';
import { allAxes, pick, sameNumbers, sizeOf, type Shape } from '../ir/shape.js';
import type { Sink } from '../steps/sink.js';
import type { View } from '../steps/view.js';
import { padded, SLICE } from './assemble.js';
import { converted } from './copy.js';
import { cutsAlong, flipCuts, type Cut } from './cuts.js';
import { writeFormula } from './derive.js';
import { applyDerived, ELEMENTWISE } from './elementwise.js';
import { FORMULAS } from './formula.js';
import { apply, type Backward, type Context } from './operation.js';
import { keptShape } from './rows.js';
import type { Symbolic } from './symbolic.js';
import { BROADCAST, PERMUTE, reshaped, unpermuted } from './views.js';

interface Reduced {
  readonly name: string;
  readonly axes: readonly number[];
  readonly ddof: number;
}

export type RowGradient = (sink: Sink, x: Form, reduced: Reduced) => Backward;

/** One element `x` of a row, with the result `r` and its cotangent `g`. */
interface RowElement extends Readonly<Record<'x' | 'r' | 'g', Symbolic>> {
  readonly length: number;
  readonly ddof: number;
}

/** A reduction's result, such that it broadcasts along its rows. One value does as it is. */
function aligned(context: Context, x: View, rowShape: Shape): View {
  return x.shape.length === 0 ? x : reshaped(context, x, rowShape);
}

function byFormula(build: (element: RowElement) => Symbolic, perElement: boolean = false): RowGradient {
  return (sink, { aligned: x }, { name, axes, ddof }) => {
    const known = sink.memo.path(build, name, x, ddof).along(axes);
    return known.remember(() => {
      const { dtype, shape } = x;
      const length = sizeOf(pick(shape, axes));
      const fromEnd = axes.map((axis) => axis - shape.length);
      const derived = writeFormula(`gradient of ${name}`, dtype, fromEnd, (argument) =>
        build({ x: argument(0), r: argument(1), g: argument(2), length, ddof }),
      );
      const rowShape = perElement ? shape : keptShape(shape, axes);
      return {
        reads: derived.sources.filter((source) => source < 2),
        pull(context, g, [input, result]) {
          const r = result && aligned(context, result as View, rowShape);
          const found = applyDerived(context, derived, [input!, r!], aligned(context, g, rowShape));
          return [sameNumbers(found.shape, shape) ? found : apply(context, BROADCAST, [found], shape)];
        },
      };
    });
  };
}

export const sum: RowGradient = (sink, x, { axes }) => {
  const known = sink.memo.path(sum, x).along(axes);
  return known.remember((): Backward => {
    const rowShape = keptShape(x.shape, axes);
    return { pull: (context, g) => [apply(context, BROADCAST, [aligned(context, g, rowShape)], x.shape)] };
  });
};

export const mean = byFormula(({ g, length }) => g.div(g.count(length)));

/** For each element of a matrix, `seed` times the others of its row. Pair by pair, so that no zero or infinity is divided by. */
function timesOthers(context: Context, x: View, seed: View): View {
  const [rows, length] = x.shape as [number, number];
  if (length <= 1) return apply(context, BROADCAST, [seed], x.shape);
  const half = Math.ceil(length / 2);
  const padding = [0, 1].map((after) => [0, after]);
  const pairs = reshaped(context, length % 2 === 0 ? x : padded(context, x, padding, 1), [rows, 2, half]);
  const part = (of: View, cuts: Cut[]): View => apply(context, SLICE, [of], cuts);
  const sides = [0, 1].map((side) => part(pairs, cutsAlong(pairs.shape, 1, side, null)));
  const outer = timesOthers(context, apply(context, ELEMENTWISE, sides, FORMULAS.mul), seed);
  const factors = [reshaped(context, outer, [rows, 1, half]), part(pairs, flipCuts(pairs.shape, [1]))];
  const all = reshaped(context, apply(context, ELEMENTWISE, factors, FORMULAS.times), [rows, 2 * half]);
  return part(all, cutsAlong(all.shape, 1, 0, length));
}

export const prod: RowGradient = (_, { dtype, shape }, { axes }) => ({
  reads: [0],
  pull(context, g, [x]) {
    const order = [...allAxes(shape.length).filter((axis) => !axes.includes(axis)), ...axes];
    const wide = (view: View, length: number): View =>
      reshaped(context, converted(context, 'gradient of prod', view, VALUE_TYPE[dtype]), [g.form.size, length]);
    const rows = wide(apply(context, PERMUTE, [x!], order), sizeOf(pick(shape, axes)));
    const found = reshaped(context, timesOthers(context, rows, wide(g, 1)), pick(shape, order));
    return [unpermuted(context, found, order)];
  },
});

/** The distance from the mean, in a unit in which no total overflows; and that unit over the count. Equal values give exactly 0. */
function centred({ x, length, ddof }: RowElement): [distance: Symbolic, scale: Symbolic] {
  const unit = 2 ** Math.ceil(Math.log2(2 * length || 1));
  const lessMean = (value: Symbolic): Symbolic => value.sub(value.total().div(x.count(length)));
  return [lessMean(lessMean(x.mul(x.count(1 / unit)))), x.count(unit / Math.max(0, length - ddof))];
}

export const variance = byFormula((element) => {
  const [distance, scale] = centred(element);
  return element.g.times(distance.mul(scale.mul(2)));
});

export const deviation = byFormula((element) => {
  const { r, g } = element;
  const [distance, scale] = centred(element);
  return g.times(r.eq(0).where(0, distance.div(r).mul(scale)));
});

export const maxOrMin = byFormula(({ x, r, g }) => {
  const tied = x.eq(r).or(x.isNaN());
  return tied.where(g.div(tied.where(1, 0).total()), 0);
});

export const logSumExp = byFormula(({ x, r, g }) => {
  // The weights would add up to 1 by themselves, but for the rounding of `r`, which grows with its size.
  const weight = r.abs().eq(Infinity).where(x.eq(Infinity).where(1, 0), x.sub(r).exp());
  return x.eq(-Infinity).where(0, g.times(weight.over(weight.total())));
});

export const softmax = byFormula(({ r, g }) => {
  const weight = r.isNaN().and(g.eq(0)).where(0, r);
  const lessMean = (value: Symbolic): Symbolic => value.sub(value.mul(weight).total());
  // The second time takes out what rounding left of the mean, which is all that a saturated row has.
  return lessMean(lessMean(r.eq(0).where(0, g))).mul(weight);
}, true);

export const logSoftmax = byFormula(({ r, g }) => {
  const total = g.total();
  // A probability near 1 has its digits only in its distance from 1.
  const isLikely = r.like(-0.5).lt(r);
  return isLikely.where(g.sub(total), g).sub(total.times(isLikely.where(r.expm1(), r.exp())));
}, true);
