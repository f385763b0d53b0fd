/** Sums of products over labelled axes: the order of the products, and each as one `matmul`. */
import { isHalf, type DType } from '../../ir/dtype.js';
import { allAxes, sizeOf } from '../../ir/shape.js';
import { overflowsIn } from '../../ops/operands.js';
import type { DeviceBuffer } from '../buffer.js';
import { asDType, commonDType } from './parts.js';
import { diagonalOf } from './shape-methods.js';

/** One for each axis. Axes with one label move together. */
export type Labels = readonly string[];

export interface Factor {
  readonly x: DeviceBuffer;
  readonly labels: Labels;
}

type Lengths = ReadonlyMap<string, number>;
type Pair = readonly [number, number];

const lengthsOf = (labels: Labels, lengths: Lengths): number[] => labels.map((label) => lengths.get(label)!);
const without = <T>(items: readonly T[], [i, j]: Pair): T[] => items.filter((_, place) => place !== i && place !== j);

/** What a step before the last gives: 16 bits could overflow where the result does not. */
const midway = (dtype: DType): DType => (isHalf(dtype) ? 'f32' : dtype);

/** Up to this many factors, every order is priced. Of more, the pair that shrinks the most goes first. */
const SEARCHED_FACTORS = 6;

/** Which two factors to multiply at each turn, and the multiplications in all. Each product joins the end of the list. */
function bestOrder(factors: readonly Labels[], result: Labels, lengths: Lengths): { pairs: Pair[]; work: number } {
  if (factors.length < 2) return { pairs: [], work: 0 };
  const size = (labels: Labels): number => sizeOf(lengthsOf(labels, lengths));
  const uses = new Map<string, number>();
  for (const label of [...factors.flat(), ...result]) uses.set(label, (uses.get(label) ?? 0) + 1);
  const choices = factors.flatMap((b, j) =>
    factors.slice(0, j).map((a, i) => {
      const all = [...new Set([...a, ...b])];
      const kept = all.filter((label) => uses.get(label)! > Number(a.includes(label)) + Number(b.includes(label)));
      return { pair: [i, j] as const, kept, work: size(all), growth: size(kept) - size(a) - size(b) };
    }),
  );
  choices.sort((a, b) => a.growth - b.growth || a.work - b.work);
  const orders = choices.slice(0, factors.length > SEARCHED_FACTORS ? 1 : undefined).map(({ pair, kept, work }) => {
    const rest = bestOrder([...without(factors, pair), kept], result, lengths);
    return { pairs: [pair, ...rest.pairs], work: work + rest.work };
  });
  return orders.reduce((best, order) => (order.work < best.work ? order : best));
}

function arranged({ x, labels }: Factor, order: Labels): DeviceBuffer {
  return x.permute(order.map((label) => labels.indexOf(label)));
}

/** With one axis for each label. */
function withoutRepeats(factor: Factor): Factor {
  const { x, labels } = factor;
  const second = labels.findIndex((label, axis) => labels.indexOf(label) < axis);
  if (second < 0) return factor;
  const pair: Pair = [labels.indexOf(labels[second]!), second];
  return withoutRepeats({
    x: diagonalOf(x.moveAxis(pair, [-2, -1])),
    labels: [...without(labels, pair), labels[second]!],
  });
}

/** Drops the axes that are broadcast, and sums over those that nothing else needs. */
function withoutIdleAxes(factor: Factor, needed: Labels): Factor {
  const { x, labels } = factor;
  const idle = allAxes(labels.length).filter((axis) => !needed.includes(labels[axis]!));
  if (idle.length === 0) return factor;
  const isEmptySum = idle.every((axis) => x.shape[axis] === 1);
  return {
    x: isEmptySum ? x.squeeze(idle) : x.sum(idle, { dtype: midway(x.dtype) }),
    labels: labels.filter((label) => needed.includes(label)),
  };
}

/** Sums over the labels of both factors that are not `needed`. */
function multiplied(a: Factor, b: Factor, needed: Labels, lengths: Lengths, dtype: DType): Factor {
  const only = (labels: Labels, among: Labels): Labels => labels.filter((label) => among.includes(label));
  const except = (labels: Labels, among: Labels): Labels => labels.filter((label) => !among.includes(label));
  const shared = only(a.labels, b.labels);
  const [batch, inner] = [only(shared, needed), except(shared, needed)];
  const [rows, columns] = [except(a.labels, shared), except(b.labels, shared)];
  const matrices = (factor: Factor, down: Labels, across: Labels): DeviceBuffer =>
    arranged(factor, [...batch, ...down, ...across]).reshape([
      ...lengthsOf(batch, lengths),
      ...[down, across].map((labels) => sizeOf(lengthsOf(labels, lengths))),
    ]);
  const [left, right] = [matrices(a, rows, inner), matrices(b, inner, columns)];
  const labels = [...batch, ...rows, ...columns];
  const isNarrower = left.dtype !== dtype && isHalf(left.dtype);
  const product = inner.length > 0 ? left.matmul(right, { dtype }) : (isNarrower ? left.cast(dtype) : left).mul(right);
  return { x: product.reshape(lengthsOf(labels, lengths)), labels };
}

/** An axis has its label's length, or is broadcast from 1. The result is new memory, and the caller frees the rest. */
export function contract(given: readonly Factor[], result: Labels, lengths: Lengths): DeviceBuffer {
  const dtype = commonDType(given.map(({ x }) => x));
  const { device, runtime, storage } = given[0]!.x;
  const neededBy = (others: readonly Factor[]): Labels => [...result, ...others.flatMap(({ labels }) => labels)];
  const whole = given.map(withoutRepeats).map(({ x, labels }) => {
    const spanned = labels.filter((label, axis) => x.shape[axis] === lengths.get(label));
    return withoutIdleAxes({ x: asDType(x, overflowsIn(x.dtype, dtype) ? midway(dtype) : dtype), labels }, spanned);
  });
  let factors = whole.map((factor, place) => withoutIdleAxes(factor, neededBy(whole.toSpliced(place, 1))));
  const lists = factors.map(({ labels }) => labels);
  const { pairs } = runtime.sink.memo
    .at(contract)
    .along([...lists, result, ...lengths].map(String))
    .remember(() => bestOrder(lists, result, lengths));
  for (const pair of pairs) {
    const others = without(factors, pair);
    const [a, b] = [factors[pair[0]]!, factors[pair[1]]!];
    const into = others.length > 0 ? midway(dtype) : dtype;
    factors = [...others, device.scope(() => multiplied(a, b, neededBy(others), lengths, into))];
  }
  const found = asDType(arranged(factors[0]!, result), dtype);
  return found.storage === storage ? found.clone() : found;
}
