/** Attention in other operations, a block of queries at a time. */
import { VALUE_TYPE } from '../ir/dtype.js';
import { MAX_ATTENTION_LENGTH } from '../ir/kinds/attention.js';
import { allAxes, sameNumbers, withRank } from '../ir/shape.js';
import { axesInMemory, type Attending, type Axes } from '../ops/attention-kernels.js';
import { cloned, converted, CREATE } from '../ops/copy.js';
import { arange } from '../ops/create.js';
import type { ElementOp } from '../ops/elements.js';
import { ELEMENTWISE } from '../ops/elementwise.js';
import { FORMULAS } from '../ops/formula.js';
import { chosen } from '../ops/guard.js';
import { MATMUL } from '../ops/matmul.js';
import { apply, type Context } from '../ops/operation.js';
import { REDUCE } from '../ops/reduce.js';
import { PERMUTE, reshaped, unpermuted } from '../ops/views.js';
import type { Argument } from '../steps/sink.js';
import { View } from '../steps/view.js';
import { inBlocks } from './blockwise.js';

const NAME = 'attention';
/** A block has about this many scores, unless that leaves it too few rows for a fast product. */
const [BLOCK_SCORES, LEAST_ROWS] = [2 ** 21, 32];

function computed(context: Context, op: ElementOp, ...args: Argument[]): View {
  return apply(context, ELEMENTWISE, args, FORMULAS[op]);
}

function counting(context: Context, length: number): View {
  return apply(context, CREATE, [], (sink) => arange(sink, 0, length, 1, { dtype: 'i32', kind: undefined }));
}

/** A softmax whose rows of −∞ give zeros, in the gradient too. */
function weightsOf(context: Context, scores: View): View {
  const row = { axes: [3], keepDims: true, ddof: 0 };
  const isEmpty = apply(context, REDUCE, [computed(context, 'eq', scores, -Infinity)], { name: 'all', ...row });
  const weights = apply(context, REDUCE, [chosen(context, isEmpty, 0, scores)], { name: 'softmax', ...row });
  return chosen(context, isEmpty, 0, weights);
}

/** A query attends to the keys from `first` up to `end`. Its weights are multiplied by `kept`. Any of those may be `false`. */
function attendRows(context: Context, args: readonly Argument[], scale: number): View {
  const [q, k, v] = args as [View, View, View];
  const [, , , mask, first, end, kept] = args;
  const [[batch, heads, rows], [, keyHeads, keys]] = [q.shape as Axes, k.shape as Axes];
  // The heads of a group are more rows of one product.
  const product = (a: View, b: View): View => {
    const grouped = reshaped(context, a, [batch, keyHeads, heads && (heads / keyHeads) * rows, a.shape[3]!]);
    return reshaped(context, apply(context, MATMUL, [grouped, b], null), [batch, heads, rows, b.shape[3]!]);
  };
  const products = product(converted(context, NAME, q, k.dtype), apply(context, PERMUTE, [k], [0, 1, 3, 2]));
  let scores = computed(context, 'mul', products, scale);
  const keep = (isAllowed: View): View => (scores = chosen(context, isAllowed, scores, -Infinity));
  if (mask instanceof View && mask.dtype === 'bool') keep(mask);
  else if (mask instanceof View) scores = computed(context, 'add', scores, converted(context, NAME, mask, k.dtype));
  if (first !== false) keep(computed(context, 'ge', counting(context, keys), first!));
  if (end !== false) keep(computed(context, 'lt', counting(context, keys), end!));
  const weights = weightsOf(context, scores);
  return converted(context, NAME, product(kept ? computed(context, 'mul', weights, kept) : weights, v), q.dtype);
}

/** `kept` has a factor for each weight. */
export function attendInBlocks(
  context: Context,
  args: readonly Argument[],
  { scale, causal, window }: Attending,
  kept: View | false = false,
): View {
  const [q, k, v] = args as [View, View, View];
  const [[batch, heads, queries], keys] = [q.shape as Axes, k.shape[2]!];
  const column = (x: View): View => reshaped(context, x, [x.form.size, 1]);
  const [mask, length, offset] = args.slice(3, 6).map((x, place) => {
    if (!(x instanceof View)) return x;
    return reshaped(context, x, place === 0 ? withRank(x.shape, 4) : [x.form.size, 1, 1, 1]);
  }) as [Argument, Argument, Argument];

  let [first, end]: [Argument, Argument] = [false, length];
  if (causal || window !== undefined) {
    const start =
      offset instanceof View ? computed(context, 'clip', offset, -MAX_ATTENTION_LENGTH, MAX_ATTENTION_LENGTH) : offset;
    const place = computed(
      context,
      'add',
      column(counting(context, queries)),
      start === false ? keys - queries : start,
    );
    if (window !== undefined) first = computed(context, 'sub', place, window - 1);
    if (causal) end = computed(context, 'add', place, 1);
    if (causal && length !== false) end = computed(context, 'minimum', end, length);
  }
  // A weight of 0 would not silence a NaN.
  const isReal = length !== false && computed(context, 'lt', column(counting(context, keys)), length);
  const wide = [k, v].map((x) =>
    converted(context, NAME, isReal ? chosen(context, isReal, x, 0) : x, VALUE_TYPE[q.dtype]),
  );

  const parts = [q, ...wide, mask, first, end, kept];
  const result = inBlocks(context, parts, {
    name: NAME,
    body: (inner, block) => [attendRows(inner, block, scale)],
    rows: queries,
    blockRows: Math.max(LEAST_ROWS, Math.floor(BLOCK_SCORES / (batch * heads * keys))),
    cut: parts.map((x, place) => place !== 1 && place !== 2 && x instanceof View && x.shape.at(-2) === queries),
    results: [{ dtype: q.dtype, shape: q.shape.with(3, v.shape[3]!), cut: true }],
  })[0]!;
  const order = axesInMemory(q.form);
  if (sameNumbers(order, allAxes(4))) return result;
  return unpermuted(context, cloned(context, NAME, apply(context, PERMUTE, [result], order)), order);
}
