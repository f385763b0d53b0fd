/** The running state of one reduction, for each row of a tile. */
import { isBigInteger, isFloat, type Reducer, type ValueType } from '@custos/core/backend';
import { additionError, corrected } from './math.js';
import { fail } from './memory.js';
import { VIEW_OF, VIEWS, type Register } from './registers.js';
import type { Tile } from './tile.js';

const { I32, F32, F64 } = VIEWS;

export interface Accumulator {
  /** Takes in the tile's values. `place` counts the values of each row before them: at 0, the state starts afresh. */
  add(tile: Tile, a: Register, place: number): void;
  /** Writes each row's result along that row of the tile. */
  spread(tile: Tile, d: Register): void;
}

interface Values<V> {
  [index: number]: V;
}

function spreading<V>(view: Values<V>, resultOf: (row: number) => V): Accumulator['spread'] {
  return ({ rows, columns }, d) => {
    for (let row = 0; row < rows; row++) {
      const result = resultOf(row);
      for (let column = 0; column < columns; column++) view[d++] = result;
    }
  };
}

/** Summed in `f64`, whose spare bits make the order immaterial. */
function f32Sum(height: number): Accumulator {
  const sums = new Float64Array(height);
  return {
    add({ rows, columns }, a, place) {
      for (let row = 0; row < rows; row++) {
        let sum = place === 0 ? 0 : sums[row]!;
        for (let column = 0; column < columns; column++) sum += F32[a++]!;
        sums[row] = sum;
      }
    },
    spread: spreading(F32, (row) => sums[row]!),
  };
}

function f64Sum(height: number): Accumulator {
  const sums = new Float64Array(height);
  const errors = new Float64Array(height);
  return {
    add({ rows, columns }, a, place) {
      for (let row = 0; row < rows; row++) {
        let sum = place === 0 ? 0 : sums[row]!;
        let error = place === 0 ? 0 : errors[row]!;
        for (let column = 0; column < columns; column++) {
          const value = F64[a++]!;
          error += additionError(sum, value, sum + value);
          sum += value;
        }
        sums[row] = sum;
        errors[row] = error;
      }
    },
    spread: spreading(F64, (row) => corrected(sums[row]!, errors[row]!)),
  };
}

function folding<V>(view: Values<V>, combine: (result: V, value: V) => V): Accumulator {
  const results: V[] = [];
  return {
    add({ rows, columns }, a, place) {
      for (let row = 0; row < rows; row++, a += columns) {
        let result = place === 0 ? view[a]! : combine(results[row]!, view[a]!);
        for (let column = 1; column < columns; column++) result = combine(result, view[a + column]!);
        results[row] = result;
      }
    },
    spread: spreading(view, (row) => results[row]!),
  };
}

/** Keeps the exact total of integers, and fails a check where their type cannot hold it. */
export function checkedSum(type: ValueType, word: number): Accumulator {
  const view: Values<number | bigint> = VIEW_OF[type];
  const big = isBigInteger(type);
  const totals: bigint[] = [];
  const spread = spreading(view, (row) => (big ? totals[row]! : Number(totals[row])));
  return {
    add({ rows, columns }, a, place) {
      for (let row = 0; row < rows; row++) {
        let total = place === 0 ? 0n : totals[row]!;
        // A tile is short enough for a number to hold its sum of 32-bit values.
        let sum = 0;
        if (big) for (let column = 0; column < columns; column++) total += view[a++] as bigint;
        else for (let column = 0; column < columns; column++) sum += view[a++] as number;
        totals[row] = total + BigInt(sum);
      }
    },
    spread(tile, d) {
      spread(tile, d);
      for (let row = 0; row < tile.rows; row++) {
        if (BigInt(view[d + row * tile.columns]!) !== totals[row]) fail(tile.command, word);
      }
    },
  };
}

/** Finds the first NaN, else the first extreme, and gives its value or its place. */
function extreme(view: Values<number | bigint>, greatest: boolean, givesPlace: boolean): Accumulator {
  const bests: (number | bigint)[] = [];
  const places: number[] = [];
  return {
    add({ rows, columns }, a, place) {
      for (let row = 0; row < rows; row++, a += columns) {
        let best = place === 0 ? view[a]! : bests[row]!;
        let bestPlace = place === 0 ? 0 : places[row]!;
        for (let column = 0; column < columns; column++) {
          const value = view[a + column]!;
          if ((greatest ? value <= best : value >= best) || Number.isNaN(best)) continue;
          best = value;
          bestPlace = place + column;
        }
        bests[row] = best;
        places[row] = bestPlace;
      }
    },
    spread: givesPlace ? spreading(I32, (row) => places[row]!) : spreading(view, (row) => bests[row]!),
  };
}

/** `type` is that of the values reduced, and `height` the most rows in a tile. */
export function accumulatorOf(reducer: Reducer, type: ValueType, height: number): Accumulator {
  if (reducer !== 'sum' && reducer !== 'prod') {
    return extreme(VIEW_OF[type], reducer.endsWith('max'), reducer.startsWith('arg'));
  }
  const sums = reducer === 'sum';
  if (type === 'i64' || type === 'u64') {
    return folding<bigint>(VIEW_OF[type], sums ? (x, y) => x + y : (x, y) => BigInt.asUintN(64, x * y));
  }
  if (!isFloat(type)) return folding<number>(I32, sums ? (x, y) => (x + y) | 0 : Math.imul);
  if (!sums) return folding<number>(VIEW_OF[type], (x, y) => x * y);
  return type === 'f32' ? f32Sum(height) : f64Sum(height);
}
