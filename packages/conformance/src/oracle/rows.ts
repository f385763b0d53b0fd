/** Operations along the last axis of a table. */
import { dotRoundings, sumRoundings } from '../tolerances.js';
import { formatOf, isFloat, promote, sumTypeOf, workingTypeOf, wrapperTo, type Value } from './dtypes.js';
import { cast } from './elementwise.js';
import { broadcast, broadcastShape, floatStore, sizeOf, zeroTable, type Table } from './table.js';

const lengthOf = (table: Table): number => table.shape.at(-1)!;
const rowsOf = (table: Table): number => sizeOf(table.shape.slice(0, -1));

/** A compensated sum, with the error that a device may make of it. Whole numbers that fit are summed exactly. */
class FloatSum {
  #high = 0;
  #low = 0;
  #magnitude = 0;
  #inherited = 0;
  #count = 0;
  #whole = true;

  constructor(
    private readonly rounding: number,
    private readonly roundings: (count: number) => number,
  ) {}

  add(term: number, error: number): void {
    const high = this.#high + term;
    this.#low += Math.abs(this.#high) >= Math.abs(term) ? this.#high - high + term : term - high + this.#high;
    this.#high = high;
    this.#magnitude += Math.abs(term) + error;
    this.#inherited += error;
    this.#count++;
    this.#whole &&= error === 0 && Math.floor(term) === term;
  }

  get value(): number {
    return Number.isFinite(this.#high) ? this.#high + this.#low : this.#high;
  }

  get error(): number {
    if (!Number.isFinite(this.#high)) return this.#inherited;
    if (this.#whole && this.#magnitude * this.rounding <= 1) return 0;
    return this.#inherited + this.roundings(this.#count) * this.rounding * this.#magnitude;
  }
}

const roundingOf = (table: Table): number => 2 ** -formatOf(workingTypeOf(table.dtype)).precision;

/** Each row's sum, or with `running` the sum so far at every element. */
export function sum(source: Table, running = false): Table {
  const [rows, length] = [rowsOf(source), lengthOf(source)];
  const result = zeroTable(sumTypeOf(source.dtype), running ? source.shape : source.shape.slice(0, -1));
  if (!isFloat(source.dtype)) {
    const wrap = wrapperTo(result.dtype);
    for (let row = 0, place = 0; row < rows; row++) {
      let total = 0n;
      for (let i = 0; i < length; i++, place++) {
        total += BigInt(source.values[place]!);
        if (running) result.values[place] = wrap(total);
      }
      if (!running) result.values[row] = wrap(total);
    }
    return result;
  }
  const [store, rounding] = [floatStore(result), roundingOf(source)];
  for (let row = 0, place = 0; row < rows; row++) {
    const total = new FloatSum(rounding, sumRoundings);
    for (let i = 0; i < length; i++, place++) {
      total.add(source.values[place] as number, source.errors[place]!);
      if (running) store(place, total.value, total.error, 0);
    }
    if (!running) store(row, total.value, total.error, 0);
  }
  return result;
}

function rowOf({ values, errors }: Table, row: number, length: number): { values: Value[]; errors: Float64Array } {
  const start = row * length;
  return {
    values: Array.from({ length }, (_, i) => values[start + i]!),
    errors: errors.subarray(start, start + length),
  };
}

export function product(source: Table): Table {
  const result = zeroTable(sumTypeOf(source.dtype), source.shape.slice(0, -1));
  for (let row = 0; row < result.values.length; row++) {
    const { values, errors } = rowOf(source, row, lengthOf(source));
    if (isFloat(source.dtype)) {
      const value = values.reduce<number>((total, factor) => total * Number(factor), 1);
      const most = values.reduce<number>((total, factor, i) => total * (Math.abs(Number(factor)) + errors[i]!), 1);
      floatStore(result)(row, value, most - Math.abs(value) || 0, values.length);
    } else {
      const value = values.reduce<bigint>((total, factor) => BigInt.asUintN(64, total * BigInt(factor)), 1n);
      result.values[row] = wrapperTo(result.dtype)(value);
    }
  }
  return result;
}

/** Each row's first NaN, or else its first greatest (`sign` 1) or least (-1) value. */
export function extreme(source: Table, sign: 1 | -1): { values: Table; indices: Table } {
  const [shape, length] = [source.shape.slice(0, -1), lengthOf(source)];
  const [values, indices] = [zeroTable(source.dtype, shape), zeroTable('i32', shape)];
  for (let row = 0; row < values.values.length; row++) {
    let best = source.values[row * length]!;
    for (let i = 0; i < length; i++) {
      const value = source.values[row * length + i]!;
      values.errors[row] = Math.max(values.errors[row]!, source.errors[row * length + i]!);
      if (!Number.isNaN(best) && (Number.isNaN(value) || (sign > 0 ? value > best : value < best))) {
        best = value;
        indices.values[row] = i;
      }
    }
    values.values[row] = best;
  }
  return { values, indices };
}

function ascending(a: Value, b: Value): number {
  if (a < b) return -1;
  return a > b ? 1 : Number(Number.isNaN(a)) - Number(Number.isNaN(b));
}

/** The first `count` of each row, sorted stably upwards (`sign` 1) or downwards (-1). */
export function sort(source: Table, sign: 1 | -1, count = lengthOf(source)): { values: Table; indices: Table } {
  const shape = [...source.shape.slice(0, -1), count];
  const [values, indices] = [zeroTable(source.dtype, shape), zeroTable('i32', shape)];
  for (let row = 0; row < rowsOf(source); row++) {
    const line = rowOf(source, row, lengthOf(source));
    const order = line.values.map((_, i) => i).sort((i, j) => sign * ascending(line.values[i]!, line.values[j]!));
    const error = line.errors.reduce((most, next) => Math.max(most, next), 0);
    for (let i = 0; i < count; i++) {
      values.values[row * count + i] = line.values[order[i]!]!;
      values.errors[row * count + i] = error;
      indices.values[row * count + i] = order[i]!;
    }
  }
  return { values, indices };
}

/** Every row of `left` dotted with every row of `right`, batch by batch. */
export function dots(left: Table, right: Table): Table {
  const dtype = promote(left.dtype, right.dtype);
  const batch = broadcastShape(left.shape.slice(0, -2), right.shape.slice(0, -2));
  const [m, n, k] = [left.shape.at(-2)!, right.shape.at(-2)!, lengthOf(left)];
  const a = broadcast(cast(left, dtype), [...batch, m, k]);
  const b = broadcast(cast(right, dtype), [...batch, n, k]);
  const result = zeroTable(dtype, [...batch, m, n]);
  const dot = isFloat(dtype) ? floatDot(a, b, result) : integerDot(a, b, result);
  for (let place = 0; place < result.values.length; place++) {
    dot(place, Math.floor(place / n) * k, (Math.floor(place / (m * n)) * n + (place % n)) * k, k);
  }
  return result;
}

type Dot = (place: number, aStart: number, bStart: number, length: number) => void;

function floatDot(a: Table, b: Table, result: Table): Dot {
  const [store, rounding] = [floatStore(result), roundingOf(result)];
  const [xs, ys] = [a.values as Float64Array, b.values as Float64Array];
  return (place, aStart, bStart, length) => {
    const total = new FloatSum(rounding, dotRoundings);
    for (let i = aStart, j = bStart; i < aStart + length; i++, j++) {
      const xError = a.errors[i]!;
      const yError = b.errors[j]!;
      const inherited = xError + yError && xError * Math.abs(ys[j]!) + yError * (Math.abs(xs[i]!) + xError);
      total.add(xs[i]! * ys[j]!, inherited);
    }
    store(place, total.value, total.error, 0);
  };
}

function integerDot(a: Table, b: Table, result: Table): Dot {
  const wrap = wrapperTo(result.dtype);
  return (place, aStart, bStart, length) => {
    let total = 0n;
    for (let i = 0; i < length; i++) total += BigInt(a.values[aStart + i]!) * BigInt(b.values[bStart + i]!);
    result.values[place] = wrap(total);
  };
}
