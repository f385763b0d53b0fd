/** Arithmetic on sizes, for choosing launch geometry. */
import { ShapeError } from '../../ir/errors.js';
import type { Dim3Size } from '../../ir/kernel.js';
import type { GpuTarget } from './plan.js';

export function product(sizes: readonly number[]): number {
  return sizes.reduce((total, size) => total * size, 1);
}

export function ceilDiv(dividend: number, divisor: number): number {
  return Math.ceil(dividend / divisor);
}

export function ceilPowerOfTwo(value: number): number {
  let power = 1;
  while (power < value) power *= 2;
  return power;
}

export function floorPowerOfTwo(value: number): number {
  return Math.max(1, ceilPowerOfTwo(Math.floor(value) + 1) / 2);
}

/** `[0, 1, …, count - 1]`. */
export function upTo(count: number): number[] {
  return Array.from({ length: count }, (_, i) => i);
}

/** The largest power of two, up to `wanted`, that the target allows as a group's size. */
export function groupSizeOf(target: GpuTarget, wanted = 256): number {
  return floorPowerOfTwo(Math.min(wanted, target.maxGroupSize));
}

/** Lays `count` groups out over two axes, with as few to spare as can be. */
export function foldGroups(count: number, target: GpuTarget): Dim3Size {
  const height = ceilDiv(count, target.maxGroups[0]);
  if (height > target.maxGroups[1]) {
    throw new ShapeError(`a kernel needs ${count} groups of threads, more than the device can launch`);
  }
  return [ceilDiv(count, height), height, 1];
}

/** `n / divisor` is `(mulhi(n, multiplier) + n) >> shift` for every `n` below 2^31 (Granlund and Montgomery). */
export function magicDivisor(divisor: number): { multiplier: number; shift: number } {
  const power = ceilPowerOfTwo(divisor);
  return { multiplier: Number((BigInt(power - divisor) << 32n) / BigInt(divisor)) + 1, shift: 31 - Math.clz32(power) };
}
