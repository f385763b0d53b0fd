import type { GemmKernel, ReduceKernel } from '@custos/core/backend';

/**
 * A product with a single row or column, as a reduce kernel on the same operands. It uses each element of the matrix
 * once, so packing it would only double the traffic with memory.
 */
export function asReduction({ batch, m, n, k, operands: [a, b, c] }: GemmKernel): ReduceKernel | undefined {
  if (m > 1 && n > 1) return undefined;
  const type = a.dtype === 'f64' ? 'f64' : 'f32';
  return {
    kind: 'reduce',
    shape: [batch, m, n, k],
    keptAxes: 3,
    operands: [
      { ...a, strides: [a.strides[0]!, a.strides[1]!, 0, a.strides[2]!] },
      { ...b, strides: [b.strides[0]!, 0, b.strides[2]!, b.strides[1]!] },
      { ...c, strides: [...c.strides, 0] },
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
