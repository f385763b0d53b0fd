/** Runs attention that a file spells out, where that means exactly what core's `attention` computes. */
import { attention, where, type DeviceBuffer } from '@custos/core';
import { isFloat } from '@custos/core/backend';
import type { Call, Tensor } from './call.js';
import { dtypeOfCode, widened } from './dtypes.js';
import type { Node } from './graph.js';
import { Known } from './known.js';

/** Added to a score, a mask this far below zero leaves none of its digits. */
const ABSORBING = -1e9;
/** Whatever the score, adding this gives what putting it in the score's place does. */
const REPLACING = -1e30;

/** Places among the inputs of the node that stands for the spelling. `K` is transposed. */
export const [Q, K, V] = [0, 1, 2];

/** `softmax(fill(q kᵀ × factors) + mask) v`. The numbers are places too. */
export interface Spelling {
  readonly softmax: Node;
  readonly casts: readonly Node[];
  readonly factors: readonly { readonly place: number; readonly divides: boolean }[];
  /** Scores are replaced by `value` where `test` is `when`. */
  readonly fill: { readonly test: number; readonly value: number; readonly when: boolean } | undefined;
  readonly mask: number | undefined;
  /** What takes the place of a weight that is NaN, as in PyTorch's export. */
  readonly forNaN: number | undefined;
}

/** NaN unless the input is one known float, which adds no axis. */
function constant(call: Call, place: number): number {
  const tensor = call.tensor(place);
  return (tensor instanceof Known && tensor.ndim <= call.tensor(Q).ndim ? tensor.float : undefined) ?? NaN;
}

function fits(call: Call, { softmax, casts, fill, mask, forNaN }: Spelling): boolean {
  const { dtype, ndim, shape } = call.tensor(Q);
  const isAlike = (x: Tensor): boolean =>
    x.dtype === dtype &&
    x.ndim === ndim &&
    x.size > 0 &&
    shape.slice(0, -2).every((length, axis) => length === x.shape[axis]);
  const scores = [...shape.slice(0, -1), call.tensor(K).shape.at(-1)];
  const broadcasts = (x: Tensor): boolean =>
    x.ndim > 0 &&
    x.ndim <= ndim &&
    x.shape.every((length, axis) => length === 1 || length === scores.at(axis - x.ndim));
  const axis = softmax.attributes.get('axis') ?? (softmax.opset < 13 ? 1 : -1);
  return (
    isFloat(dtype) &&
    (ndim === 3 || ndim === 4) &&
    [K, V].every((place) => isAlike(call.tensor(place))) &&
    (axis === -1 || axis === ndim - 1) &&
    casts.every(({ attributes }) => [dtype, widened(dtype)].includes(dtypeOfCode(Number(attributes.get('to')))!)) &&
    (!fill ||
      (broadcasts(call.tensor(fill.test)) &&
        constant(call, fill.value) <= REPLACING &&
        call.tensor(fill.value).dtype === dtype)) &&
    (mask === undefined || (broadcasts(call.tensor(mask)) && call.tensor(mask).dtype === dtype)) &&
    (forNaN === undefined || constant(call, forNaN) === 0)
  );
}

function maskOf(call: Call, { fill, mask }: Spelling): DeviceBuffer | undefined {
  const added = mask === undefined ? undefined : call.x(mask);
  if (!fill) return added;
  const filled = where(fill.when ? call.x(fill.test) : call.x(fill.test).not(), call.x(fill.value), 0);
  return added ? filled.add(added) : filled;
}

/** `undefined` where the operands give the spelling another meaning. */
export function attend(call: Call, spelling: Spelling): DeviceBuffer | undefined {
  const scale = spelling.factors.reduce(
    (product, { place, divides }) => product * constant(call, place) ** (divides ? -1 : 1),
    1,
  );
  if (!(scale > 0 && scale < Infinity) || !fits(call, spelling)) return undefined;

  let [q, mask] = [call.x(Q), maskOf(call, spelling)];
  const greatest = mask?.detach().max(-1, { keepDims: true });
  if (mask && greatest && !call.execution.waits) {
    // Such a row does not depend on its scores. Saying so outright gives the same values, and the right gradient.
    const absorbs = greatest.le(ABSORBING).and(greatest.isFinite());
    [q, mask] = [where(absorbs, 0, q), mask.sub(where(absorbs, greatest, 0))];
  }
  const hasHeads = q.ndim === 4;
  const headed = (x: DeviceBuffer): DeviceBuffer => (!hasHeads && x.ndim === 3 ? x.unsqueeze(1) : x);
  const attended = attention(headed(q), headed(call.x(K).mT), headed(call.x(V)), { scale, mask: mask && headed(mask) });
  const y = hasHeads ? attended : attended.squeeze(1);
  // A softmax of nothing but -Infinity is NaN, where `attention` gives zeros.
  return greatest && spelling.forNaN === undefined ? where(greatest.eq(-Infinity), NaN, y) : y;
}
