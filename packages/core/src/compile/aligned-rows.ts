/**
 * Tensor cores read only rows that begin at multiples of 16 bytes, and a product with an odd side, such as a
 * vocabulary, takes several times as long without them. Nobody sees how a temporary lies, so its rows are moved apart.
 * A gemm's result must be contiguous, so one that writes such rows also computes their padding, which nothing reads.
 */
import type { Limits } from '../backend/contract.js';
import { BYTES, VALUE_TYPE } from '../ir/dtype.js';
import { kindOf, MAX_ALIGN, type Kernel, type KernelOperand, type MapKernel } from '../ir/kernel.js';
import { PRODUCT_RESULT } from '../ir/kinds/epilogue.js';
import { gemmLayout, type FusedGemmKernel, type GemmKernel } from '../ir/kinds/gemm.js';
import { Block } from '../memory/block.js';
import { isTemporary, type Launch, type Place } from './tracer.js';

const ROW_BYTES = 16;
/** A gemm with a shorter side is bound by memory, and would not repay the copy of a factor. */
const LEAST_SIDE = 256;

type AnyGemm = GemmKernel | FusedGemmKernel;

/** Rows of `length` elements, which will lie `pitch` apart in `block`. */
interface Padding {
  readonly dtype: KernelOperand['dtype'];
  readonly length: number;
  readonly pitch: number;
  readonly block: Block;
}

const isGemm = (kernel: Kernel): kernel is AnyGemm => kernel.kind === 'gemm' || kernel.kind === 'fusedGemm';

function wantedPaddings(launches: readonly Launch[], kept: ReadonlySet<Block>, limits: Limits): Map<Block, Padding> {
  const paddings = new Map<Block, Padding>();
  for (const { kernel, places } of launches) {
    if (!isGemm(kernel) || Math.min(kernel.m, kernel.n, kernel.k) < LEAST_SIDE) continue;
    for (const [place, operand] of kernel.operands.slice(0, PRODUCT_RESULT + 1).entries()) {
      const [{ block }, { dtype }, length] = [places[place]!, operand, gemmLayout(operand).leading];
      const pitch = (Math.ceil((length * BYTES[dtype]) / ROW_BYTES) * ROW_BYTES) / BYTES[dtype];
      const isFree = isTemporary(block) && !kept.has(block) && block.kind === undefined;
      if (pitch === length || !isFree || !limits.alignedRows!.includes(dtype)) continue;
      const rows = Math.ceil(block.bytes / (length * BYTES[dtype]));
      paddings.set(block, { dtype, length, pitch, block: new Block(null, rows * pitch * BYTES[dtype]) });
    }
  }
  return paddings;
}

/** Whether each of the operand's axes goes either from row to row, or along one without passing its end. */
function followsRows({ kernel, places }: Launch, place: number, { dtype, length }: Padding): boolean {
  const [operand, { offset, dynamic }] = [kernel.operands[place]!, places[place]!];
  if (operand.dtype !== dtype || dynamic !== null) return false;
  if (isGemm(kernel) && place === PRODUCT_RESULT) {
    const addsOnlyRowsOrColumns = kernel.operands.slice(place + 1).every(({ strides }) => !strides[1] || !strides[2]);
    return kernel.batch === 1 && kernel.n === length && offset % length === 0 && addsOnlyRowsOrColumns;
  }
  if (!isGemm(kernel) && kernel.kind !== 'map' && kernel.kind !== 'reduce') return false;
  const kind = kindOf(kernel as Kernel);
  const axes = kind.operandShape(kernel, place).map((extent, axis) => ({ extent, stride: operand.strides[axis]! }));
  for (const { operand: gathered, index, stride } of kind.indexed(kernel)) {
    const check = (kernel as MapKernel).nodes[index]!;
    if (gathered === place) axes.push({ extent: check.op === 'checkIndex' ? check.extent : Infinity, stride });
  }
  const along = axes.filter(({ stride }) => stride % length !== 0);
  const last = along.reduce((sum, { extent, stride }) => sum + (extent - 1) * stride, offset % length);
  return last < length && along.every(({ stride }) => stride > 0);
}

function repitched(launch: Launch, paddings: ReadonlyMap<Block, Padding>): Launch {
  const { kernel, places } = launch;
  const moved = (place: number, elements: number): number => {
    const padding = paddings.get(places[place]!.block);
    return padding ? elements + Math.floor(elements / padding.length) * (padding.pitch - padding.length) : elements;
  };
  const operands = kernel.operands.map((operand, place) => ({
    ...operand,
    strides: operand.strides.map((stride) => moved(place, stride)),
  }));
  const nodes = 'nodes' in kernel && {
    nodes: kernel.nodes.map((node) =>
      node.op === 'gather' ? { ...node, stride: moved(node.operand, node.stride) } : node,
    ),
  };
  return {
    ...launch,
    kernel: { ...kernel, operands, ...nodes } as Kernel,
    places: places.map(({ block, offset, dynamic }, place) => ({
      block: paddings.get(block)?.block ?? block,
      offset: moved(place, offset),
      dynamic,
    })),
  };
}

/** The gemm with `n` columns, after the copies of what it reads for each column into arrays that are as wide. */
function widened(launch: Launch, n: number): Launch[] {
  const kernel = launch.kernel as AnyGemm;
  const [operands, places, copies] = [[...kernel.operands], [...launch.places], [] as Launch[]];
  for (const [place, operand] of operands.entries()) {
    if (place === 0 || place === PRODUCT_RESULT || operand.strides[2] === 0) continue;
    const rows = place === 1 ? kernel.k : 1;
    // A factor may be rounded to the other's 16 bits, which saves the library a second copy.
    const dtype = place === 1 && BYTES[operands[0]!.dtype] === 2 ? operands[0]!.dtype : operand.dtype;
    const strides = place > 1 ? [0, 1] : gemmLayout(operand).transposed ? [1, rows] : [n, 1];
    const target: Place = { block: new Block(null, rows * n * BYTES[dtype]), offset: 0, dynamic: null };
    const written = { dtype, strides, align: MAX_ALIGN, written: true };
    const copy: MapKernel = {
      kind: 'map',
      shape: [rows, kernel.n],
      operands: [{ ...operand, strides: operand.strides.slice(1) }, written],
      scalars: [],
      nodes: [{ op: 'load', type: VALUE_TYPE[dtype], args: [], operand: 0 }],
      stores: [{ operand: 1, node: 0 }],
    };
    copies.push({
      name: 'padding',
      kernel: kindOf(copy).normalize(copy),
      places: [places[place]!, target],
      scalars: [],
    });
    [operands[place], places[place]] = [{ ...written, strides: [0, ...strides], written: false }, target];
  }
  return [...copies, { ...launch, kernel: { ...kernel, n, operands } as unknown as Kernel, places }];
}

/** For one section. The blocks in `kept` stay as they lie. */
export function withAlignedRows(
  launches: readonly Launch[],
  kept: ReadonlySet<Block>,
  limits: Limits,
): readonly Launch[] {
  if (!limits.alignedRows) return launches;
  const paddings = wantedPaddings(launches, kept, limits);
  for (const launch of paddings.size > 0 ? launches : []) {
    for (const [place, { block }] of launch.places.entries())
      if (paddings.has(block) && !followsRows(launch, place, paddings.get(block)!)) paddings.delete(block);
  }
  return launches.flatMap((launch) => {
    if (!launch.places.some(({ block }) => paddings.has(block))) return launch;
    const result = isGemm(launch.kernel) && paddings.get(launch.places[PRODUCT_RESULT]!.block);
    return result ? widened(repitched(launch, paddings), result.pitch) : repitched(launch, paddings);
  });
}
