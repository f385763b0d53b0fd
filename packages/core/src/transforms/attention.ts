/** Attention and its gradient, as kernels. What those cannot do goes through the blockwise decomposition, which needs a tape. */
import { allAxes, withRank } from '../ir/shape.js';
import { ARGUMENTS, lowerAttention, MASK, runsAttention, type Attending } from '../ops/attention-kernels.js';
import { apply, argumentKind, defineOperation, memoFor, type Lanes, type Operation } from '../ops/operation.js';
import { BROADCAST, reshaped } from '../ops/views.js';
import { View } from '../steps/view.js';
import { attendInBlocks } from './attention-blocks.js';
import { pulledThrough, type Body } from './blockwise.js';

type Attention = Operation<Attending, readonly View[]>;

function decomposed(attending: Attending): Body {
  return (context, args) => [attendInBlocks(context, args, attending)];
}

/** The lanes become more sequences of the batch. */
function foldLanes(lanes: Lanes<Attending, readonly View[]>, attending: Attending): readonly View[] {
  const { context, size, forms, batched } = lanes;
  const batch = forms[0]!.shape[0]!;
  const args = lanes.args.map((arg, place) => {
    if (!(arg instanceof View)) return arg;
    const isOptional = place >= MASK && place < ARGUMENTS;
    const shape = isOptional ? withRank(forms[place]!.shape, place === MASK ? 4 : 1) : forms[place]!.shape;
    if (isOptional && !batched[place] && shape[0] === 1) return arg;
    const rest = shape.slice(1);
    const all = apply(context, BROADCAST, [lanes.aligned(place, shape.length)], [size, batch, ...rest]);
    return reshaped(context, all, [size * batch, ...rest]);
  });
  return lanes.again(attending, args);
}

const ATTENTION_GRAD: Attention = defineOperation({
  name: 'gradient of attention',
  lower: lowerAttention,
  // The result and the log-sum-exp get no share, since the decomposition finds them again from the other arguments.
  gradient: ({ wanted }, attending) => ({
    reads: [...allAxes(ARGUMENTS), wanted.length - 1],
    pull(context, _, values, cotangents) {
      const firstDerivatives: Body = (inner, args) =>
        pulledThrough(
          inner,
          decomposed(attending),
          args.slice(0, ARGUMENTS),
          [true, true, true],
          [args.at(-1) as View],
        );
      const args = wanted.map((_, place) => values[place] ?? false);
      const own = [...wanted].fill(false, ARGUMENTS, -1);
      return pulledThrough(context, firstDerivatives, args, own, cotangents);
    },
  }),
  batch: foldLanes,
});

export const ATTENTION: Attention = defineOperation({
  name: 'attention',
  lower: lowerAttention,

  decompose(context, args, attending) {
    const { sink } = context;
    const known = memoFor(sink.memo.at(ATTENTION), args);
    const runs = known.remember(() => runsAttention(sink, 'attention', args.map(argumentKind)));
    return runs ? undefined : [attendInBlocks(context, args, attending)];
  },

  residuals({ sink }, args, attending, wanted) {
    const adds = !attending.logSumExp && !wanted[MASK] && runsAttention(sink, 'attentionGrad', args.map(argumentKind));
    return { parameters: adds ? { ...attending, logSumExp: true } : attending, count: Number(adds) };
  },

  gradient({ wanted }, attending) {
    const isKernel = attending.logSumExp && !wanted[MASK];
    return {
      reads: allAxes(isKernel ? ARGUMENTS + 2 : ARGUMENTS),
      pull: (context, g, values) =>
        isKernel
          ? apply(context, ATTENTION_GRAD, [...values, g], attending)
          : pulledThrough(context, decomposed(attending), values.slice(0, ARGUMENTS), wanted, [g]),
    };
  },

  batch: foldLanes,
});
