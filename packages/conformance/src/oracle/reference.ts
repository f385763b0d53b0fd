/**
 * The oracle's buffer. It has the methods of a `DeviceBuffer`, so that a case is written once and runs on both. A view
 * has no strides: it lists the place of each of its elements.
 */
import type { DType } from '@custos/core';
import { floatTypeOf, isFloat, promote, workingTypeOf } from './dtypes.js';
import { apply, cast, select } from './elementwise.js';
import { BINARY_NAMES, UNARY_NAMES, type BinaryName, type UnaryName } from './functions.js';
import * as rows from './rows.js';
import {
  axisOffsets,
  broadcast,
  broadcastOffsets,
  pick,
  placesOf,
  sizeOf,
  tabulate,
  zeroTable,
  type Shape,
  type Table,
} from './table.js';

export type Operand = Reference | number;
export type Axes = number | readonly number[] | undefined;
export type SliceSpec = number | null | readonly (number | null)[];
export interface ReduceOptions {
  readonly keepDims?: boolean;
  /** The oracle's integer totals always wrap. Naming their own dtype makes a device's do the same. */
  readonly dtype?: DType;
}

type Elementwise = Record<UnaryName, () => Reference> & Record<BinaryName, (other: Operand) => Reference>;

const tableOf = (operand: Operand): Table | number => (typeof operand === 'number' ? operand : operand.table);
const counting = (length: number): number[] => Array.from({ length }, (_, i) => i);

/** One method for each rule. */
const ElementwiseMethods = function () {} as unknown as new () => Elementwise;
for (const name of [...UNARY_NAMES, ...BINARY_NAMES]) {
  ElementwiseMethods.prototype[name] = function (this: Reference, ...others: Operand[]): Reference {
    return new Reference(apply(name, this.table, ...others.map(tableOf)));
  };
}

function sliced(offsets: number[], spec: SliceSpec): number[] {
  if (spec === null) return offsets;
  if (typeof spec === 'number') return [offsets.at(spec)!];
  const step = spec[2] ?? 1;
  const mirrored = (bound: number | null | undefined): number | undefined =>
    typeof bound === 'number' && step < 0 ? -1 - bound : (bound ?? undefined);
  const ordered = step < 0 ? offsets.toReversed() : offsets;
  return ordered.slice(mirrored(spec[0]), mirrored(spec[1])).filter((_, i) => i % step === 0);
}

export class Reference extends ElementwiseMethods {
  readonly dtype: DType;
  readonly size: number;

  constructor(
    private readonly memory: Table,
    readonly shape: Shape = memory.shape,
    private readonly places?: Int32Array,
  ) {
    super();
    this.dtype = memory.dtype;
    this.size = sizeOf(shape);
  }

  /** The present values, in row-major order. */
  get table(): Table {
    return this.places ? pick(this.memory, this.shape, this.places) : { ...this.memory, shape: this.shape };
  }

  // Views

  #axis(axis: number): number {
    return axis < 0 ? axis + this.shape.length : axis;
  }

  #view(axes: number[][], shape: Shape = axes.map((offsets) => offsets.length)): Reference {
    const [places, own] = [placesOf(axes), this.places];
    return new Reference(this.memory, shape, own ? places.map((place) => own[place]!) : places);
  }

  #rearranged(axis: number, change: (offsets: number[]) => number[]): Reference {
    return this.#view(
      axisOffsets(this.shape).map((offsets, i) => (i === this.#axis(axis) ? change(offsets) : offsets)),
    );
  }

  #moved(from: number, to: number): Reference {
    if (this.#axis(from) === this.#axis(to)) return this;
    const others = counting(this.shape.length).toSpliced(this.#axis(from), 1);
    return this.permute(others.toSpliced(this.#axis(to), 0, this.#axis(from)));
  }

  reshape(shape: Shape): Reference {
    const filled = shape.map((length) => (length < 0 ? -this.size / sizeOf(shape) : length));
    return new Reference(this.memory, filled, this.places);
  }

  permute(axes: readonly number[]): Reference {
    const offsets = axisOffsets(this.shape);
    return this.#view(axes.map((axis) => offsets.at(axis)!));
  }

  get T(): Reference {
    return this.permute(counting(this.shape.length).reverse());
  }

  get mT(): Reference {
    return this.#moved(-1, -2);
  }

  broadcastTo(shape: Shape): Reference {
    return this.#view(broadcastOffsets(this.shape, shape));
  }

  squeeze(axis: number): Reference {
    return this.reshape(this.shape.toSpliced(axis, 1));
  }

  unsqueeze(axis: number): Reference {
    return this.reshape(this.shape.toSpliced(axis < 0 ? this.#axis(axis) + 1 : axis, 0, 1));
  }

  flip(axis: number): Reference {
    return this.#rearranged(axis, (offsets) => offsets.reverse());
  }

  slice(...specs: SliceSpec[]): Reference {
    const axes = axisOffsets(this.shape).map((offsets, axis) => sliced(offsets, specs[axis] ?? null));
    const kept = axes.filter((_, axis) => typeof specs[axis] !== 'number').map((offsets) => offsets.length);
    return this.#view(axes, kept);
  }

  split(parts: number, axis: number): Reference[] {
    const length = this.shape.at(axis)! / parts;
    return counting(parts).map((i) => this.#rearranged(axis, (all) => all.slice(i * length, (i + 1) * length)));
  }

  // Writes

  assign(source: Operand): this {
    const given = typeof source === 'number' ? tabulate('f64', [], () => source) : source.clone().table;
    const { values, errors } = broadcast(cast(given, this.dtype), this.shape);
    for (let i = 0; i < this.size; i++) {
      const place = this.places ? this.places[i]! : i;
      this.memory.values[place] = values[i]!;
      this.memory.errors[place] = errors[i]!;
    }
    return this;
  }

  fill(value: number): this {
    return this.assign(value);
  }

  clear(): this {
    return this.assign(0);
  }

  copyFrom(source: Reference): this {
    return this.assign(source.reshape(this.shape));
  }

  put(indices: Reference, values: Operand, axis: number): this {
    this.#taken(indices, axis).assign(values);
    return this;
  }

  // Copies

  clone(): Reference {
    const copy = zeroTable(this.dtype, this.shape);
    const { values, errors } = this.table;
    for (let i = 0; i < this.size; i++) copy.values[i] = values[i]!;
    copy.errors.set(errors);
    return new Reference(copy);
  }

  contiguous(): Reference {
    return this.clone();
  }

  cast(dtype: DType): Reference {
    return dtype === this.dtype ? this.clone() : new Reference(cast(this.table, dtype));
  }

  pad(widths: readonly (readonly [number, number])[], { value = 0 }: { value?: number } = {}): Reference {
    const shape = widths.map(([before, after], axis) => before + this.shape[axis]! + after);
    const padded = new Reference(zeroTable(this.dtype, shape)).fill(value);
    padded.slice(...widths.map(([before], axis) => [before, before + this.shape[axis]!])).assign(this);
    return padded;
  }

  roll(shift: number, axis: number): Reference {
    return this.#rearranged(axis, (all) => all.map((_, i) => all.at((i - shift) % all.length)!)).clone();
  }

  tril(diagonal = 0): Reference {
    const [height, width] = this.shape.slice(-2) as [number, number];
    const below = tabulate('bool', [height, width], (i) => Number(i % width <= Math.floor(i / width) + diagonal));
    return new Reference(select(below, this.table, zeroTable(this.dtype, [])));
  }

  #taken(indices: Reference, axis: number): Reference {
    const chosen = Array.from(indices.table.values, Number);
    const shape = this.shape.toSpliced(axis, 1, ...indices.shape);
    return this.#rearranged(axis, (offsets) => chosen.map((index) => offsets.at(index)!)).reshape(shape);
  }

  take(indices: Reference, axis: number): Reference {
    return this.#taken(indices, axis).clone();
  }

  takeAlongAxis(indices: Reference, axis: number): Reference {
    const [source, chosen] = [this.#moved(axis, -1).table, indices.#moved(axis, -1).table];
    const [length, count] = [source.shape.at(-1)!, chosen.shape.at(-1)!];
    const places = Array.from(chosen.values, (index, i) => {
      return Math.floor(i / count) * length + ((Number(index) + length) % length);
    });
    return new Reference(pick(source, chosen.shape, places)).#moved(-1, axis).clone();
  }

  scatterAdd(indices: Reference, values: Reference, axis: number): Reference {
    const result = this.clone();
    const [targets, terms] = [result.#moved(axis, 0), values.#moved(axis, 0)];
    const lines = counting(targets.shape[0]!).map((i) => targets.slice(i));
    const termTable = terms.table;
    const width = sizeOf(terms.shape.slice(1));
    Array.from(indices.table.values, Number).forEach((index, i) => {
      const places = counting(width).map((j) => i * width + j);
      lines.at(index)!.assign(lines.at(index)!.add(new Reference(pick(termTable, terms.shape.slice(1), places))));
    });
    return result;
  }

  oneHot(classes: number): Reference {
    const { values } = this.table;
    const hot = (i: number): number => Number(Number(values[Math.floor(i / classes)]) === i % classes);
    return new Reference(tabulate('f32', [...this.shape, classes], hot));
  }

  clip(low: Operand, high: Operand): Reference {
    return this.maximum(low).minimum(high);
  }

  static where(condition: Reference, yes: Operand, no: Operand): Reference {
    return new Reference(select(condition.table, tableOf(yes), tableOf(no)));
  }

  static concat(parts: readonly Reference[], axis: number): Reference {
    const total = parts.reduce((length, part) => length + part.shape.at(axis)!, 0);
    const dtype = parts.map((part) => part.dtype).reduce(promote);
    const result = new Reference(zeroTable(dtype, parts[0]!.shape.with(axis, total)));
    let end = 0;
    for (const part of parts) {
      result.#rearranged(axis, (offsets) => offsets.slice(end, (end += part.shape.at(axis)!))).assign(part);
    }
    return result;
  }

  // Reductions

  #reduced(axes: Axes, options: ReduceOptions | undefined, reduce: (table: Table) => Table): Reference {
    const all = counting(this.shape.length);
    const named = [axes ?? all].flat().map((axis) => this.#axis(axis));
    const order = [...all.filter((axis) => !named.includes(axis)), ...all.filter((axis) => named.includes(axis))];
    const lengths = order.map((axis) => this.shape[axis]!);
    const kept = all.length - named.length;
    const ordered = order.every((axis, i) => axis === i) ? this : this.permute(order);
    const result = reduce(ordered.reshape([...lengths.slice(0, kept), sizeOf(lengths.slice(kept))]).table);
    const ones = this.shape.map((length, axis) => (named.includes(axis) ? 1 : length));
    return new Reference(result, options?.keepDims ? ones : result.shape);
  }

  /** An operation of several steps computes in `f32` or `f64`, and rounds at its end. */
  #inWorkingType(compute: (x: Reference) => Reference): Reference {
    const dtype = floatTypeOf(this.dtype);
    return compute(this.cast(workingTypeOf(dtype))).cast(dtype);
  }

  sum(axes?: Axes, options?: ReduceOptions): Reference {
    return this.#reduced(axes, options, rows.sum);
  }

  prod(axes?: Axes, options?: ReduceOptions): Reference {
    return this.#reduced(axes, options, rows.product);
  }

  max(axes?: Axes, options?: ReduceOptions): Reference {
    return this.#reduced(axes, options, (table) => rows.extreme(table, 1).values);
  }

  min(axes?: Axes, options?: ReduceOptions): Reference {
    return this.#reduced(axes, options, (table) => rows.extreme(table, -1).values);
  }

  argmax(axes?: Axes, options?: ReduceOptions): Reference {
    return this.#reduced(axes, options, (table) => rows.extreme(table, 1).indices);
  }

  argmin(axes?: Axes, options?: ReduceOptions): Reference {
    return this.#reduced(axes, options, (table) => rows.extreme(table, -1).indices);
  }

  any(axes?: Axes, options?: ReduceOptions): Reference {
    return this.cast('bool').sum(axes, options).cast('bool');
  }

  all(axes?: Axes, options?: ReduceOptions): Reference {
    return this.cast('bool').not().any(axes, options).not();
  }

  mean(axes?: Axes, options?: ReduceOptions): Reference {
    return this.#inWorkingType((x) => {
      const total = x.sum(axes, options);
      return total.div(x.size / total.size);
    });
  }

  variance(axes?: Axes, options?: ReduceOptions): Reference {
    return this.#inWorkingType((x) => {
      const centred = x.sub(x.mean(axes, { keepDims: true }));
      return centred.mul(centred).mean(axes, options);
    });
  }

  std(axes?: Axes, options?: ReduceOptions): Reference {
    return this.#inWorkingType((x) => x.variance(axes, options).abs().sqrt());
  }

  #shifted(axes: Axes): Reference {
    return this.sub(this.max(axes, { keepDims: true }));
  }

  logSumExp(axes?: Axes, options?: ReduceOptions): Reference {
    return this.#inWorkingType((x) => x.#shifted(axes).exp().sum(axes, options).log().add(x.max(axes, options)));
  }

  softmax(axis = -1): Reference {
    return this.#inWorkingType((x) => {
      const powers = x.#shifted(axis).exp();
      return powers.div(powers.sum(axis, { keepDims: true }));
    });
  }

  logSoftmax(axis = -1): Reference {
    return this.#inWorkingType((x) => {
      const shifted = x.#shifted(axis);
      return shifted.sub(shifted.exp().sum(axis, { keepDims: true }).log());
    });
  }

  // Along one axis

  #along(axis: number, change: (table: Table) => Table): Reference {
    return new Reference(change(this.#moved(axis, -1).table)).#moved(-1, axis);
  }

  cumsum(axis = -1, _options?: Pick<ReduceOptions, 'dtype'>): Reference {
    return this.#along(axis, (table) => rows.sum(table, true));
  }

  sort(axis = -1): Reference {
    return this.#along(axis, (table) => rows.sort(table, 1).values);
  }

  argsort(axis = -1): Reference {
    return this.#along(axis, (table) => rows.sort(table, 1).indices);
  }

  topK(count: number, axis = -1): { values: Reference; indices: Reference } {
    const { values, indices } = rows.sort(this.#moved(axis, -1).table, -1, count);
    return { values: new Reference(values).#moved(-1, axis), indices: new Reference(indices).#moved(-1, axis) };
  }

  matmul(other: Reference): Reference {
    if (other.shape.length === 1) return this.matmul(other.unsqueeze(1)).squeeze(-1);
    if (this.shape.length === 1) return this.unsqueeze(0).matmul(other).squeeze(-2);
    return new Reference(rows.dots(this.table, other.mT.table));
  }

  /** Floats as `f64`, in which differences are taken. */
  widened(): Reference {
    return isFloat(this.dtype) ? this.cast('f64') : this.clone();
  }
}
