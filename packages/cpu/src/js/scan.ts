import type { DType } from '@custos/core';
import type { ScanKernel } from '@custos/core/backend';
import { additionError, corrected } from './math.js';
import { fail, type HostMemory, type Runner } from './memory.js';
import { forEachRow } from './tile.js';

/** Gives true if an integer sum wrapped. */
type RowScan = (from: HostMemory, a: number, to: HostMemory, d: number) => boolean;

/** Takes numbers, or for 64-bit integers bigints. */
type Step = (total: never, value: never) => number | bigint;

function stepOf(reducer: 'prod' | 'max', dtype: DType): Step {
  const isBig = dtype === 'i64' || dtype === 'u64';
  if (reducer === 'max') return isBig ? (a: bigint, b: bigint) => (a > b ? a : b) : Math.max;
  if (isBig) return (a: bigint, b: bigint) => BigInt.asUintN(64, a * b);
  return dtype === 'f32' || dtype === 'f64' ? (a: number, b: number) => a * b : Math.imul;
}

function rowScanOf({ reducer, shape, operands: [input, output] }: ScanKernel): RowScan {
  const length = shape.at(-1)!;
  const fromStride = input.strides.at(-1)!;
  const toStride = output.strides.at(-1)!;
  const { dtype } = input;
  if (reducer !== 'sum') {
    const step = stepOf(reducer, dtype) as (total: number, value: number) => number;
    return (from, a, to, d) => {
      const [source, target] = [from.view(dtype as 'f32'), to.view(dtype as 'f32')];
      let total = (target[d] = source[a]!);
      for (let i = 1; i < length; i++) target[d + i * toStride] = total = step(total, source[a + i * fromStride]!);
      return false;
    };
  }
  if (dtype === 'f32' || dtype === 'f64') {
    return (from, a, to, d) => {
      const [source, target] = [from.view(dtype), to.view(dtype)];
      for (let i = 0, sum = -0, error = 0; i < length; i++) {
        const value = source[a + i * fromStride]!;
        error += additionError(sum, value, sum + value);
        sum += value;
        target[d + i * toStride] = corrected(sum, error);
      }
      return false;
    };
  }
  if (dtype === 'i64' || dtype === 'u64') {
    return (from, a, to, d) => {
      const [source, target] = [from.view(dtype), to.view(dtype)];
      let wrapped = false;
      for (let i = 0, sum = 0n; i < length; i++, d += toStride) {
        target[d] = sum += source[a + i * fromStride]!;
        wrapped ||= target[d] !== sum;
      }
      return wrapped;
    };
  }
  return (from, a, to, d) => {
    const [source, target] = [from.view(dtype as 'i32' | 'u32'), to.view(dtype as 'i32' | 'u32')];
    let wrapped = false;
    for (let i = 0, sum = 0; i < length; i++, d += toStride) {
      const exact = sum + source[a + i * fromStride]!;
      target[d] = exact;
      sum = target[d]!;
      wrapped ||= sum !== exact;
    }
    return wrapped;
  };
}

export function compileScan(kernel: ScanKernel): Runner {
  const scanRow = rowScanOf(kernel);
  return (command) => {
    const { buffers, offsets } = command;
    forEachRow(kernel, offsets, (starts) => {
      const wrapped = scanRow(buffers[0]!.memory, starts[0]!, buffers[1]!.memory, starts[1]!);
      if (wrapped && kernel.fault) fail(command, 0);
    });
  };
}
