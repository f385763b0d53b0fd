/** A gemm with one of its sides made longer, for rows that `aligned-rows.ts` has padded. */
import { BYTES, VALUE_TYPE } from '../ir/dtype.js';
import { kindOf, MAX_ALIGN, type KernelOperand, type MapKernel } from '../ir/kernel.js';
import { PRODUCT_RESULT } from '../ir/kinds/epilogue.js';
import { gemmLayout, type FusedGemmKernel, type GemmKernel } from '../ir/kinds/gemm.js';
import type { Node } from '../ir/node.js';
import type { Shape } from '../ir/shape.js';
import { Block } from '../memory/block.js';
import type { Launch, Place } from './tracer.js';

export type AnyGemm = GemmKernel | FusedGemmKernel;
export type Side = 'm' | 'n' | 'k';

/** An operand's rows and columns. An epilogue's inputs have the result's. */
export function sidesOf(operand: number): readonly [Side, Side] {
  return [operand === 1 ? 'k' : 'm', operand === 0 ? 'k' : 'n'];
}

type Matrix = readonly [operand: KernelOperand, place: Place];

/** Copies a matrix, or without a source writes zeros. */
function stored(shape: Shape, target: Matrix, source?: Matrix): Launch {
  const matrices = source ? [source, target] : [target];
  const type = VALUE_TYPE[target[0].dtype];
  const node: Node = source ? { op: 'load', type, args: [], operand: 0 } : { op: 'const', type, args: [], value: 0 };
  const kernel: MapKernel = {
    kind: 'map',
    shape,
    operands: matrices.map((each) => ({ ...each[0], strides: each[0].strides.slice(1), written: each === target })),
    scalars: [],
    nodes: [node],
    stores: [{ operand: matrices.length - 1, node: 0 }],
  };
  const places = matrices.map(([, place]) => place);
  return { name: 'padding', kernel: kindOf(kernel).normalize(kernel), places, scalars: [] };
}

/**
 * The launches that prepare the operands, and then the gemm with `size` along `side`. The operands in `roomy`, and the
 * result, have the memory for that; the other inputs are copied. Along `k` the padding is zeros. Along the other sides it
 * is anything, and reaches only the result's padding.
 */
export function widened(launch: Launch, side: Side, size: number, roomy: readonly number[]): Launch[] {
  const kernel = launch.kernel as AnyGemm;
  const wide = { ...kernel, [side]: size };
  const [operands, places, before] = [[...kernel.operands], [...launch.places], [] as Launch[]];
  for (const [place, operand] of kernel.operands.entries()) {
    const sides = sidesOf(place);
    const axis = sides.indexOf(side);
    if (axis < 0 || operand.strides[axis + 1] === 0) continue;
    const [shape, [rows, columns]] = [kernel, wide].map((sizes) =>
      sides.map((each, own) => (operand.strides[own + 1] === 0 ? 1 : sizes[each])),
    ) as [number[], [number, number]];
    if (place === PRODUCT_RESULT) operands[place] = { ...operand, strides: [rows * columns, columns, 1] };
    else if (!roomy.includes(place)) {
      // A factor may be rounded to the other's 16 bits, which saves the library a second copy.
      const dtype = place === 1 && BYTES[operands[0]!.dtype] === 2 ? operands[0]!.dtype : operand.dtype;
      const dense = place < PRODUCT_RESULT && gemmLayout(operand).transposed ? [0, 1, rows] : [0, columns, 1];
      const strides = dense.map((stride, own) => (operand.strides[own] === 0 ? 0 : stride));
      const source: Matrix = [operand, places[place]!];
      operands[place] = { dtype, strides, align: MAX_ALIGN, written: false };
      places[place] = { block: new Block(null, rows * columns * BYTES[dtype]), offset: 0, dynamic: null };
      before.push(stored(shape, [operands[place], places[place]], source));
    }
    if (side !== 'k') continue;
    const end = { ...places[place]!, offset: places[place]!.offset + kernel.k * operands[place]!.strides[axis + 1]! };
    before.push(stored(shape.with(axis, size - kernel.k), [operands[place]!, end]));
  }
  return [...before, { ...launch, kernel: { ...wide, operands } as unknown as AnyGemm, places }];
}
