/** Products over chosen axes. */
import type { AnyDType } from '../../ir/dtype.js';
import { ShapeError, showValue } from '../../ir/errors.js';
import { allAxes, broadcastShapes, checkAxes, checkAxis, pick, sameNumbers, showShape } from '../../ir/shape.js';
import { checkNoMore } from '../../runtime/options.js';
import type { DeviceBuffer } from '../buffer.js';
import type { CommonDType } from '../signatures.js';
import type { AnyBuffer } from '../types.js';
import { contract, type Factor, type Labels } from './contraction.js';
import { checkCount, composed, conjugate, flat } from './parts.js';

const TERM = /^([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)$/;

/** The labels of the last `count` axes that an ellipsis stands for. */
const ellipsis = (count: number): string[] => allAxes(count).map((axis) => `...${count - axis}`);

function parseSubscripts(subscripts: string, operands: readonly DeviceBuffer[]): Parameters<typeof contract> {
  const refuse = (why: string): never => {
    const shapes = operands.map(({ shape }) => showShape(shape)).join(', ');
    throw new ShapeError(`einsum: ${why}: ${showValue(subscripts)} on shapes ${shapes}`);
  };
  const labelsOf = (term: string, hidden: (named: number) => number): Labels => {
    const [, before, dots, after] = TERM.exec(term) ?? refuse('a term is letters, with at most one ellipsis');
    return [...before!, ...(dots ? ellipsis(hidden(before!.length + after!.length)) : []), ...after!];
  };
  const [inputs, output, ...rest] = subscripts.replaceAll(/\s/g, '').split('->');
  const terms = inputs!.split(',');
  if (rest.length > 0) refuse('there may be only one ->');
  if (terms.length !== operands.length) refuse(`there are ${terms.length} terms for ${operands.length} buffers`);

  const lengths = new Map<string, number>();
  const factors = operands.map((x, place): Factor => {
    const labels = labelsOf(terms[place]!, (named) => x.ndim - named);
    if (labels.length !== x.ndim) refuse(`the term '${terms[place]}' must name the ${x.ndim} axes of its buffer`);
    labels.forEach((label, axis) => {
      const [length, known] = [x.shape[axis]!, lengths.get(label) ?? 1];
      if (length !== x.shape[labels.indexOf(label)] || (length !== known && length !== 1 && known !== 1))
        refuse(`the axes of '${label.replace(/\d+/, '')}' have the lengths ${known} and ${length}`);
      if (known === 1) lengths.set(label, length);
    });
    return { x, labels };
  });

  const letters = [...inputs!.replaceAll(/[.,]/g, '')];
  const once = letters.filter((letter) => letters.indexOf(letter) === letters.lastIndexOf(letter));
  const hidden = lengths.size - new Set(letters).size;
  const result = labelsOf(output ?? `...${once.sort().join('')}`, () => hidden);
  if (hidden > 0 && !result.includes('...1')) refuse('the result needs the ellipsis too');
  if (new Set(result).size < result.length || !result.every((label) => lengths.has(label)))
    refuse("the result's letters must differ, and each must be in a term");
  return [factors, result, lengths];
}

/**
 * Sums of products in Einstein's notation, as NumPy's: `einsum('bij,bjk->bik', a, b)`. The operands are multiplied two at
 * a time, by `matmul`, in an order that takes little work. Integers wrap, as there.
 */
export function einsum<T extends AnyDType>(
  subscripts: string,
  ...operands: readonly DeviceBuffer<T>[]
): DeviceBuffer<T>;
export function einsum(subscripts: string, ...operands: readonly DeviceBuffer[]): DeviceBuffer;
export function einsum(subscripts: string, ...operands: readonly AnyBuffer[]): AnyBuffer;
export function einsum(subscripts: string, ...operands: readonly AnyBuffer[]): AnyBuffer {
  if (typeof subscripts !== 'string')
    throw new ShapeError(`einsum: the subscripts come first, as in 'ij,jk->ik', not ${showValue(subscripts)}`);
  return composed('einsum', operands, () => contract(...parseSubscripts(subscripts, operands as DeviceBuffer[])));
}

/** How many of the last axes of `a` meet the first of `b`; or which axes of each. */
export type ContractedAxes = number | readonly [number | readonly number[], number | readonly number[]];

function pairedAxes(a: DeviceBuffer, b: DeviceBuffer, axes: ContractedAxes): [number[], number[]] {
  const op = 'tensordot';
  if (Array.isArray(axes) && axes.length === 2)
    return [checkAxes(op, axes[0], a.shape), checkAxes(op, axes[1], b.shape)];
  const count = checkCount(op, 'axes that are no pair of lists', axes);
  if (count > Math.min(a.ndim, b.ndim))
    throw new ShapeError(`${op}: ${showShape(a.shape)} and ${showShape(b.shape)} do not both have ${count} axes`);
  return [allAxes(a.ndim).slice(a.ndim - count), allAxes(count)];
}

/** Sums products over pairs of axes, two by default. The result has the other axes of `a`, and then those of `b`. */
export function tensordot<T extends AnyDType, B extends AnyBuffer>(
  a: DeviceBuffer<T>,
  b: B,
  axes?: ContractedAxes,
  ...extra: []
): DeviceBuffer<CommonDType<T, B>>;
export function tensordot(a: DeviceBuffer, b: DeviceBuffer, axes: ContractedAxes = 2, ...extra: []): AnyBuffer {
  checkNoMore('tensordot', 3, extra);
  return composed('tensordot', [a, b], () => {
    const [ofA, ofB] = pairedAxes(a, b, axes);
    if (!sameNumbers(pick(a.view.shape, ofA), pick(b.view.shape, ofB))) {
      throw new ShapeError(
        `tensordot: axes ${showShape(ofA)} of ${showShape(a.view.shape)} and ${showShape(ofB)} of ${showShape(b.view.shape)} differ in length`,
      );
    }
    const left = allAxes(a.ndim).map((axis) => `a${axis}`);
    const right = allAxes(b.ndim).map((axis) => left[ofA[ofB.indexOf(axis)] ?? -1] ?? `b${axis}`);
    const all = [...left, ...right];
    const lengths = new Map([...a.view.shape, ...b.view.shape].map((length, place) => [all[place]!, length]));
    const result = all.filter((label) => left.includes(label) !== right.includes(label));
    const factors = [
      { x: a, labels: left },
      { x: b, labels: right },
    ];
    return contract(factors, result, lengths);
  });
}

/** The matrix of each element of `a` times each of `b`. Both are flattened. */
export function outer<T extends AnyDType, B extends AnyBuffer>(
  a: DeviceBuffer<T>,
  b: B,
  ...extra: []
): DeviceBuffer<CommonDType<T, B>>;
export function outer(a: DeviceBuffer, b: DeviceBuffer, ...extra: []): AnyBuffer {
  checkNoMore('outer', 2, extra);
  return composed('outer', [a, b], () => flat(a).unsqueeze(1).mul(flat(b)));
}

/** Dot products along one axis of each, by default the last. The other axes broadcast, and a complex `a` is conjugated. */
export function vecdot<T extends AnyDType, B extends AnyBuffer>(
  a: DeviceBuffer<T>,
  b: B,
  axis?: number,
  ...extra: []
): DeviceBuffer<CommonDType<T, B>>;
export function vecdot(a: DeviceBuffer, b: DeviceBuffer, axis: number = -1, ...extra: []): AnyBuffer {
  checkNoMore('vecdot', 3, extra);
  return composed('vecdot', [a, b], () => {
    const [left, right] = [conjugate(a), b].map((x) => x.moveAxis(checkAxis('vecdot', axis, x.view.shape), -1)) as [
      DeviceBuffer,
      DeviceBuffer,
    ];
    if (left.shape.at(-1) !== right.shape.at(-1))
      throw new ShapeError(`vecdot: axis ${axis} differs in ${showShape(a.view.shape)} and ${showShape(b.view.shape)}`);
    broadcastShapes('vecdot', [left.shape, right.shape]);
    return left.unsqueeze(-2).matmul(right.unsqueeze(-1)).squeeze([-2, -1]);
  });
}
