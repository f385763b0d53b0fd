import type { ScanKernel } from '@custos/core/backend';
import { additionError, corrected } from './math.js';
import type { HostMemory, Runner } from './memory.js';
import { forEachRow } from './tile.js';

type RowScan = (from: HostMemory, a: number, to: HostMemory, d: number) => void;

function rowScanOf({ shape, operands: [input, output] }: ScanKernel): RowScan {
  const length = shape.at(-1)!;
  const fromStride = input.strides.at(-1)!;
  const toStride = output.strides.at(-1)!;
  const { dtype } = input;
  if (dtype === 'f32' || dtype === 'f64') {
    return (from, a, to, d) => {
      const [source, target] = [from.view(dtype), to.view(dtype)];
      for (let i = 0, sum = -0, error = 0; i < length; i++) {
        const value = source[a + i * fromStride]!;
        error += additionError(sum, value, sum + value);
        sum += value;
        target[d + i * toStride] = corrected(sum, error);
      }
    };
  }
  if (dtype === 'i64' || dtype === 'u64') {
    return (from, a, to, d) => {
      const [source, target] = [from.view('i64'), to.view('i64')];
      for (let i = 0, sum = 0n; i < length; i++) target[d + i * toStride] = sum += source[a + i * fromStride]!;
    };
  }
  return (from, a, to, d) => {
    const [source, target] = [from.view('i32'), to.view('i32')];
    for (let i = 0, sum = 0; i < length; i++) target[d + i * toStride] = sum = (sum + source[a + i * fromStride]!) | 0;
  };
}

export function compileScan(kernel: ScanKernel): Runner {
  const scanRow = rowScanOf(kernel);
  return ({ buffers, offsets }) => {
    forEachRow(kernel, offsets, (starts) => scanRow(buffers[0]!.memory, starts[0]!, buffers[1]!.memory, starts[1]!));
    return true;
  };
}
