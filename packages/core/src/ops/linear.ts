/** `x × wᵀ + bias`, and what it shares with the product of quantised weights. */
import { isFloat, VALUE_TYPE, type DType } from '../ir/dtype.js';
import { DTypeError, ShapeError } from '../ir/errors.js';
import { denseForm, formOf, type Form } from '../ir/form.js';
import { runsKind } from '../ir/kernel.js';
import { promote } from '../ir/promote.js';
import { allAxes, showShape, sizeOf, type Shape } from '../ir/shape.js';
import type { Sink } from '../steps/sink.js';
import { restride, View } from '../steps/view.js';
import { castIfNeeded, converted, copy, store } from './copy.js';
import { cutsAlong, slice } from './cuts.js';
import { ELEMENTWISE } from './elementwise.js';
import { FORMULAS } from './formula.js';
import { asRows, multiplied, transposed } from './matmul.js';
import { apply, defineOperation, type Context, type Lanes, type Operation } from './operation.js';
import { chooseMultiplier } from './product.js';
import { REDUCE } from './reduce.js';
import { reshaped, reshapedStrides } from './views.js';

/** About the most elements of a weight that are converted at once. */
const BLOCK_ELEMENTS = 2 ** 22;

type Lowered = (sink: Sink, x: View, w: View, bias: View | undefined) => View;

/** Gives the result's shape. `weight` is `[out, in]`. */
export function checkLinear(x: Form, weight: Shape, bias: Form | undefined): Shape {
  const shapes = `x is ${showShape(x.shape)} and w is ${showShape(weight)}`;
  if (weight.length !== 2 || x.shape.at(-1) !== weight[1])
    throw new ShapeError(`linear: needs x as [..., in] and w as [out, in], but ${shapes}`);
  if (bias && (bias.shape.length !== 1 || bias.shape[0] !== weight[0]))
    throw new ShapeError(`linear: needs the bias as [out], but it is ${showShape(bias.shape)}, ${shapes}`);
  checkFloat('x', x);
  if (bias) checkFloat('the bias', bias);
  return x.shape.with(-1, weight[0]!);
}

function checkFloat(what: string, { dtype }: Form): void {
  if (!isFloat(dtype)) throw new DTypeError(`linear: ${what} must have a float dtype, not ${dtype}; cast('f32') first`);
}

/** All the rows of `x` as one matrix, or `null` where only a copy is one. */
export function rowsOf(x: Form): Form | null {
  const shape = [sizeOf(x.shape.slice(0, -1)), x.shape.at(-1)!];
  const strides = reshapedStrides(x, shape);
  return strides && formOf(x.dtype, shape, strides, x.align);
}

export function partAlong(x: View, axis: number, start: number, length: number): View {
  return slice(x, cutsAlong(x.shape, axis, start, length));
}

/** A weight that a gemm cannot read as it lies. */
export interface WeightBlocks {
  readonly rows: number;
  /** What the first row of a block is a multiple of. */
  readonly multiple: number;
  convert(start: number, length: number, dtype: DType): View;
}

/** The product, with a few of the weight's rows converted at a time. */
export function linearByBlocks(sink: Sink, x: View, weight: WeightBlocks, bias: View | undefined): View {
  const { rows, multiple } = weight;
  const dtype = runsKind(sink.backend, 'fusedGemm', x.dtype) ? x.dtype : VALUE_TYPE[x.dtype];
  const left = castIfNeeded(sink, 'linear', x, dtype);
  const most = multiple * Math.ceil(BLOCK_ELEMENTS / (x.shape.at(-1)! * multiple));
  if (rows <= most)
    return castIfNeeded(sink, 'linear', linear(sink, left, weight.convert(0, rows, dtype), bias), x.dtype);
  const result = sink.allocate(denseForm(x.dtype, x.shape.with(-1, rows)));
  for (let start = 0; start < rows; start += most) {
    const mark = sink.pending.length;
    const length = Math.min(most, rows - start);
    const part = linear(sink, left, weight.convert(start, length, dtype), bias && partAlong(bias, 0, start, length));
    store(sink, 'linear', partAlong(result, x.shape.length - 1, start, length), part);
    sink.settle(mark);
  }
  return result;
}

const byBlocks: Lowered = (sink, x, w, bias) => {
  const convert: WeightBlocks['convert'] = (start, length, dtype) =>
    copy(sink, 'linear', partAlong(w, 0, start, length), dtype);
  return linearByBlocks(sink, x, { rows: w.shape[0]!, multiple: 1, convert }, bias);
};

function lowerLinear(sink: Sink, x: Form, w: Form, bias: Form | undefined): Lowered {
  const { dtype } = x;
  const result = denseForm(dtype, checkLinear(x, w.shape, bias));
  checkFloat('w', w);
  if (w.size === 0) return (into, _, __, addend) => store(into, 'linear', into.allocate(result), addend ?? 0);
  const a = rowsOf(x);
  if (!a) return (into, rows, weight, addend) => linear(into, copy(into, 'linear', rows), weight, addend);
  const b = formOf(w.dtype, w.shape.toReversed(), w.strides.toReversed(), w.align);
  const common = w.dtype === dtype ? dtype : VALUE_TYPE[dtype];
  const product = { name: 'linear', a, b, batch: [], bias, common, dtype, isWeight: true };
  const { multiply, copiesB } = chooseMultiplier(sink, product);
  if (copiesB) return byBlocks;
  return (into, rows, weight, addend) => new View(result, multiply(into, rows, weight, addend).block);
}

function linear(sink: Sink, x: View, w: View, bias: View | undefined): View {
  const node = sink.memo.path(LINEAR, x.form, w.form, bias?.form);
  return node.remember(() => lowerLinear(sink, x.form, w.form, bias?.form))(sink, x, w, bias);
}

export function swappedAxes(x: View): View {
  return restride(x, x.shape.toReversed(), x.form.strides.toReversed());
}

/** The sum over the rows, which keeps the digits of a bias that is wider than they are. */
export function biasCotangent(context: Context, g: View, bias: Form): View {
  const [axes, dtype] = [allAxes(g.shape.length - 1), promote(g.dtype, bias.dtype)];
  return axes.length === 0 ? g : apply(context, REDUCE, [g], { name: 'sum', axes, keepDims: false, ddof: 0, dtype });
}

/** Laid out like the weight, so that the gradient of what a transposed weight views is contiguous. */
function weightCotangent(context: Context, g: View, x: View, w: Form): View {
  const [outputs, inputs] = [asRows(context, g), asRows(context, x)];
  if (w.strides[0] !== 1) return multiplied(context, transposed(context, outputs), inputs, w.dtype);
  return transposed(context, multiplied(context, transposed(context, inputs), outputs, w.dtype));
}

/** The batch rule where the lanes have weights or biases of their own. `w` has an axis for them, or is shared. */
export function linearOfLanes<P>(lanes: Lanes<P, View>, w: View, biasPlace: number): View {
  const { context, args, batched, forms, size } = lanes;
  const { dtype, shape } = forms[0]!;
  const rows = [...(batched[0] ? [size] : []), sizeOf(shape.slice(0, -1)), shape.at(-1)!];
  const sums = multiplied(context, reshaped(context, args[0] as View, rows), transposed(context, w), VALUE_TYPE[dtype]);
  const total =
    biasPlace < args.length ? apply(context, ELEMENTWISE, [sums, lanes.aligned(biasPlace, 2)], FORMULAS.add) : sums;
  return converted(context, 'linear', total, dtype);
}

/** Of `x`, `w`, and perhaps a bias. */
export const LINEAR: Operation = defineOperation({
  name: 'linear',
  lower: (sink, args) =>
    linear(sink, args[0] as View, args[1] as View, args.length > 2 ? (args[2] as View) : undefined),
  gradient: ({ kinds, wanted }) => ({
    reads: [...(wanted[1] ? [0] : []), ...(wanted[0] ? [1] : [])],
    pull(context, g, [x, w]) {
      // First, so that it can share a kernel with what computes `g`.
      const bias = wanted[2] ? biasCotangent(context, g, kinds[2] as Form) : null;
      return [
        wanted[0] ? apply(context, LINEAR, [g, transposed(context, w as View)], null) : null,
        wanted[1] ? weightCotangent(context, g, x as View, kinds[1] as Form) : null,
        bias,
      ];
    },
  }),
  batch: (lanes) =>
    lanes.batched.includes(true, 1) ? linearOfLanes(lanes, lanes.args[1] as View, 2) : lanes.again(null),
});
