import { VALUE_TYPE } from './dtype.js';
import type { GemmKernel, ReduceKernel } from './kernel.js';

/** The product as a sum over the inner axis, for each element of C by itself, on the same operands. */
export function gemmAsReduction({ batch, m, n, k, operands: [a, b, c] }: GemmKernel): ReduceKernel {
  const type = VALUE_TYPE[a.dtype];
  const sizes = [batch, m, n];
  const longAxes = [0, 1, 2].filter((axis) => sizes[axis]! > 1);
  const overKept = (values: readonly number[], alone: number): number[] =>
    longAxes.length > 0 ? longAxes.map((axis) => values[axis]!) : [alone];
  const kept = overKept(sizes, 1);
  return {
    kind: 'reduce',
    shape: [...kept, k],
    keptAxes: kept.length,
    operands: [
      { ...a, strides: [...overKept(a.strides.with(2, 0), 0), a.strides[2]!] },
      { ...b, strides: [...overKept(b.strides.with(1, 0), 0), b.strides[1]!] },
      { ...c, strides: [...overKept([m * n, n, 1], 0), 0] },
    ],
    scalars: [],
    nodes: [
      { op: 'load', type, args: [], operand: 0 },
      { op: 'load', type, args: [], operand: 1 },
      { op: 'mul', type, args: [0, 1] },
      { op: 'reduce', type, args: [2], reducer: 'sum' },
    ],
    stores: [{ operand: 2, node: 3 }],
  };
}
