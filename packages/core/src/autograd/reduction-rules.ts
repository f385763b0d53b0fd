import type { NodeId } from '../ir/builder.js';
import { VALUE_TYPE } from '../ir/dtype.js';
import { pick, sizeOf } from '../ir/shape.js';
import { compute, memoFor } from '../ops/elementwise.js';
import type { Reduction, ReductionOp } from '../ops/reduce.js';
import { keptShape, lowerRows, runSteps, type Reduce } from '../ops/rows.js';
import type { Sink } from '../steps/sink.js';
import type { StepBuilder } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';
import { broadcastTo, reshape } from '../ops/views.js';

/** One element `x` of a row, with the result `r` and its cotangent `g`. */
interface At {
  readonly b: StepBuilder;
  readonly reduce: Reduce;
  readonly x: NodeId;
  readonly r: NodeId;
  readonly g: NodeId;
  /** The row's length, less `correction`. */
  readonly count: (correction?: number) => NodeId;
  readonly ddof: number;
}

function deviation({ b, reduce, x, count }: At): NodeId {
  return b.binary('sub', x, b.binary('div', reduce('sum', x), count()));
}

function sharedAmongTies({ b, reduce, x, r, g }: At): NodeId {
  const tied = b.cast(b.compare('eq', x, r), b.typeOf(x));
  return b.binary('mul', tied, b.binary('div', g, reduce('sum', tied)));
}

type Differentiable = Exclude<ReductionOp, 'sum' | 'mean' | 'argmax' | 'argmin' | 'any' | 'all'>;

const ROW_RULES: Readonly<Record<Differentiable, (at: At) => NodeId>> = {
  prod: ({ b, reduce, x, g }) => {
    // Zeros are counted apart, since dividing the product by one of them would lose the others' product.
    const zero = b.like(x, 0);
    const isZero = b.compare('eq', x, zero);
    const factor = b.select(isZero, b.like(x, 1), x);
    const own = b.cast(isZero, b.typeOf(x));
    const noOtherZero = b.compare('eq', reduce('sum', own), own);
    return b.select(noOtherZero, b.binary('mul', g, b.binary('div', reduce('prod', factor), factor)), zero);
  },
  variance: (at) => at.b.binary('mul', deviation(at), at.b.binary('div', at.b.by('mul', at.g, 2), at.count(at.ddof))),
  std: (at) => {
    const { b, r, g } = at;
    const scale = b.binary('div', g, b.binary('mul', r, at.count(at.ddof)));
    return b.binary('mul', deviation(at), b.select(b.compare('eq', r, b.like(r, 0)), r, scale));
  },
  max: sharedAmongTies,
  min: sharedAmongTies,
  logSumExp: ({ b, reduce, x, r, g }) => {
    // The weights would add up to 1 by themselves, but for the rounding of `r`, which grows with its size.
    const weight = b.unary('exp', b.binary('sub', x, r));
    return b.binary('mul', weight, b.binary('div', g, reduce('sum', weight)));
  },
  softmax: ({ b, reduce, r, g }) => b.binary('mul', r, b.binary('sub', g, reduce('sum', b.binary('mul', g, r)))),
  logSoftmax: ({ b, reduce, r, g }) => b.binary('sub', g, b.binary('mul', b.unary('exp', r), reduce('sum', g))),
};

export function reductionGradient(
  sink: Sink,
  x: View,
  result: View,
  cotangent: View,
  { op, axes, ddof }: Reduction & { op: ReductionOp },
): View {
  const { shape, dtype } = x;
  const length = sizeOf(pick(shape, axes));
  const rowShape = op === 'softmax' || op === 'logSoftmax' ? shape : keptShape(shape, axes);
  const g = reshape(sink, cotangent, rowShape);
  if (op === 'sum') return broadcastTo(g, shape);
  if (op === 'mean')
    return broadcastTo(
      compute(sink, 'gradient of mean', [g, length], (b, v, n) => b.binary('div', v!, n!)),
      shape,
    );

  const rule = ROW_RULES[op as Differentiable];
  const args = [x, reshape(sink, result, rowShape), g];
  const steps = memoFor(sink.memo.at(rule).along(axes).at(ddof), args).remember(() =>
    lowerRows(sink, {
      op: `gradient of ${op}`,
      shape,
      axes,
      inputs: args.map((arg) => arg.form),
      dtype,
      perElement: true,
      build: (b, reduce, ...values) => {
        const count = (correction = 0): NodeId => b.fixed(Math.max(0, length - correction), VALUE_TYPE[dtype]);
        const [x, r, g] = values.map((value) => b.cast(value, VALUE_TYPE[dtype]));
        return rule({ b, reduce, x: x!, r: r!, g: g!, count, ddof });
      },
    }),
  );
  return runSteps(sink, steps, args);
}
