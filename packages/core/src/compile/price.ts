/**
 * What a kernel takes to run, in additions. The figures are a CPU's, where memory and launches are cheapest beside
 * arithmetic: so work that is worth repeating there is worth repeating on a GPU too.
 */
import { BYTES, type DType } from '../ir/dtype.js';
import { mergeAxes } from '../ir/normalize.js';
import { allAxes, pick, sizeOf, type Shape } from '../ir/shape.js';
import type { Block } from '../memory/block.js';
import { SMALL_KERNEL } from '../ops/rows.js';
import { stridesOver, type Access, type Read } from './access.js';

export const LAUNCH_PRICE = 2 ** 15;
const BYTE_PRICE = 0.5;
/** For an element that a map turns round in a tile. */
const TRANSPOSED_PRICE = 8;
const CACHE_LINE = 64;
/** To begin one more run of a row that does not lie in one piece. */
const RUN_PRICE = 768;
/** A value for one row is computed alone, in the time of this many side by side. */
export const LONE_VALUE = 16;

/** The positions that a kernel runs over. */
export interface Positions {
  readonly shape: Shape;
  /** Empty for a map. */
  readonly reduced: readonly number[];
  /** A map's axes, the innermost first. */
  readonly order: readonly number[];
}

/** To read or write one element of many in a row. */
export function elementPrice(dtype: DType): number {
  return 1 + BYTES[dtype] * BYTE_PRICE;
}

/** How often a kernel evaluates what moves by these strides. Only what stays put along a row is kept and used again. */
export function evaluationsOf({ shape, reduced, order }: Positions, strides: readonly number[]): number {
  if (!strides.some(Boolean)) return 1;
  let count = shape.reduce((size, length) => size * length, 1);
  if (reduced.some((axis) => strides[axis])) return count;
  for (const axis of reduced.length > 0 ? reduced : order) {
    if (strides[axis]) break;
    count /= shape[axis]!;
  }
  return count;
}

/** What an access costs beyond its elements where the kernel runs along `axis`, and it jumps along that. */
function jumpPrice(positions: Positions, { dtype, strides }: Access, axis: number, turned: boolean): number {
  const skipped = Math.abs(strides[axis] ?? 0) - 1;
  if (skipped <= 0) return 0;
  const wasted = Math.min(skipped * BYTES[dtype], CACHE_LINE) * BYTE_PRICE;
  const tiled = turned && strides.some((stride) => Math.abs(stride) === 1);
  return evaluationsOf(positions, strides) * (tiled ? Math.min(wasted, TRANSPOSED_PRICE) : wasted);
}

/** A reduction works on one run of each of several rows at a time. With few rows and short runs, that is too little. */
function runsPrice({ shape, reduced }: Positions, accesses: readonly Access[]): number {
  if (reduced.length < 2 || accesses.length === 0 || sizeOf(shape) <= SMALL_KERNEL) return 0;
  const strideLists = accesses.map(({ strides }) => stridesOver(shape, strides));
  const [first] = strideLists;
  const order = reduced.toSorted((a, b) => Math.abs(first![b]!) - Math.abs(first![a]!));
  const runs = [reduced, order].map((axes) => mergeAxes(shape, axes, strideLists).slice(0, -1).flat());
  return RUN_PRICE * (Math.min(...runs.map((outer) => sizeOf(pick(shape, outer)))) - 1);
}

export function memoryPrice(
  positions: Positions,
  loads: readonly Read[],
  gathers: readonly Read[],
  stores: readonly Access[],
): number {
  const { shape, reduced, order } = positions;
  const plain = loads.filter(({ gathered }) => !gathered);
  const accesses = [...plain, ...gathers, ...stores];
  // The taps of a stencil find each other's elements in the cache.
  const touched = new Map<Block, number>();
  let price = 0;
  for (const { block, dtype, strides } of accesses) {
    const before = touched.get(block) ?? 0;
    const spanned = shape.reduce((size, length, axis) => (strides[axis] ? size * length : size), BYTES[dtype]);
    const bytes = Math.min(spanned, block.bytes - before);
    touched.set(block, before + bytes);
    price += evaluationsOf(positions, strides) + bytes * BYTE_PRICE;
  }
  price += runsPrice(positions, accesses);
  const isMap = reduced.length === 0;
  const jumpsAlong = (axis: number): number =>
    accesses.reduce((sum, access, i) => sum + jumpPrice(positions, access, axis, isMap && i < plain.length), 0);
  // A reduction runs along whichever axis suits its operands.
  return price + (isMap ? jumpsAlong(order[0] ?? 0) : Math.min(...allAxes(shape.length).map(jumpsAlong)));
}
