/** Finds the products of one row with matrices that lie by rows, in a kernel or a bundle, and how they feed each other. */
import { partsOf, type Bundle, type BundlePart } from '../../ir/bundle.js';
import { BYTES, VALUE_TYPE, type DType } from '../../ir/dtype.js';
import { operandSpans } from '../../ir/footprint.js';
import {
  epilogueAsMap,
  firstEpilogueInput,
  stagesOf,
  type FusedGemmKernel,
  type Kernel,
  type KernelOperand,
  type MapKernel,
  type QuantizedGemmKernel,
  type ReduceKernel,
} from '../../ir/kernel.js';
import { PRODUCT_RESULT } from '../../ir/kinds/epilogue.js';
import { VECTOR_BYTES } from './builder.js';
import { product } from './geometry.js';
import { reduceNodeIds } from './reduce-layout.js';

const MOST_MATRICES = 4;

/** How weights are stored. `depth` of them fill a vector. */
export interface WeightFormat {
  readonly dtype: DType;
  readonly depth: number;
  readonly quantized?: { readonly bits: 4 | 8; readonly groupSize: number };
}

export interface Matrix {
  readonly operand: number;
  /** From one row to the next, in the operand's elements. */
  readonly leading: number;
  /** The nodes of `finish` that stand for its sums. */
  readonly sums: readonly number[];
}

/** One part: `n` sums over `k` with each of its matrices. Operands have the part's own numbers. */
export interface VectorProduct {
  readonly part: BundlePart;
  readonly n: number;
  readonly k: number;
  readonly x: number;
  readonly format: WeightFormat;
  readonly matrices: readonly Matrix[];
  /** What becomes of the sums, at each of `n` positions. */
  readonly finish: MapKernel;
}

export type PrologueKernel = MapKernel | ReduceKernel;

export interface VectorProducts {
  /** The part that computes the row, and its store of that. */
  readonly prologue?: { readonly part: BundlePart<PrologueKernel>; readonly store: number };
  /** The products of a strand have one `n`, and may read the results of earlier ones at the same position. */
  readonly strands: readonly (readonly VectorProduct[])[];
  /** For each operand of the whole that is read so, the one that is written. */
  readonly links: ReadonlyMap<number, number>;
}

type Found = Omit<VectorProduct, 'part'> | undefined;

/** The stride of `shape` as one axis, or NaN if it has none. */
function flatStride(shape: readonly number[], strides: readonly number[]): number {
  const long = [...shape.keys()].filter((axis) => shape[axis]! > 1);
  const last = strides[long.at(-1) ?? -1] ?? 0;
  return long.every((axis) => strides[axis] === last * product(shape.slice(axis + 1))) ? last : NaN;
}

const plainFormat = ({ dtype }: KernelOperand): WeightFormat => ({ dtype, depth: VECTOR_BYTES / BYTES[dtype] });

function inReduction(kernel: ReduceKernel): Found {
  const { shape, keptAxes, nodes, operands } = kernel;
  if (shape.length !== keptAxes + 1 || stagesOf(kernel).chained) return undefined;
  const kept = shape.slice(0, keptAxes);
  const leadingOf = (operand: number): number => flatStride(kept, operands[operand]!.strides);
  const pairs = reduceNodeIds(kernel).map((id) => {
    const [node, term] = [nodes[id]!, nodes[nodes[id]!.args[0]!]!];
    if (node.op !== 'reduce' || node.reducer !== 'sum' || term.op !== 'mul') return { id };
    const factors = term.args.flatMap((arg) => {
      const factor = nodes[arg]!;
      return factor.op === 'load' && operands[factor.operand]!.strides.at(-1) === 1 ? factor.operand : [];
    });
    return { id, x: factors.find((own) => leadingOf(own) === 0), w: factors.find((own) => leadingOf(own) > 0) };
  });
  const { x, w } = pairs[0]!;
  if (x === undefined || w === undefined) return undefined;
  if (pairs.some((pair) => pair.x !== x || operands[pair.w ?? -1]?.dtype !== operands[w]!.dtype)) return undefined;
  return {
    n: product(kept),
    k: shape.at(-1)!,
    x,
    format: plainFormat(operands[w]!),
    matrices: pairs.map((pair) => ({ operand: pair.w!, leading: leadingOf(pair.w!), sums: [pair.id] })),
    finish: {
      ...kernel,
      kind: 'map',
      shape: kept,
      operands: operands.map((operand) => ({ ...operand, strides: operand.strides.slice(0, -1) })),
      nodes: nodes.map((node) => ('strides' in node ? { ...node, strides: node.strides.slice(0, -1) } : node)),
    },
  };
}

function inGemm(kernel: FusedGemmKernel | QuantizedGemmKernel): Found {
  const { m, n, k, operands } = kernel;
  const [x, w] = operands;
  const isQuantized = kernel.kind === 'quantizedGemm';
  if (m > 1 || x.strides.at(-1) !== 1 || (!isQuantized && (kernel.batch > 1 || w.strides[1] !== 1))) return undefined;
  const { nodes, scalars } = epilogueAsMap(kernel, [n]);
  const shift = firstEpilogueInput(kernel) - 1;
  const sums = nodes.flatMap((node, id) => (node.op === 'load' && node.operand === 0 ? id : []));
  return {
    n,
    k,
    x: 0,
    format: isQuantized
      ? {
          dtype: 'u32',
          depth: (8 * VECTOR_BYTES) / kernel.bits,
          quantized: { bits: kernel.bits, groupSize: kernel.groupSize },
        }
      : plainFormat(w),
    matrices: [{ operand: 1, leading: w.strides[isQuantized ? 0 : 2]!, sums }],
    finish: {
      kind: 'map',
      shape: [n],
      scalars,
      operands: operands.map((operand) => ({ ...operand, strides: operand.strides.slice(-1) })),
      nodes: nodes.map((node) => (node.op === 'load' ? { ...node, operand: node.operand + shift } : node)),
      stores: [{ operand: PRODUCT_RESULT, node: nodes.length - 1 }],
    },
  };
}

function productIn(part: BundlePart): VectorProduct | undefined {
  const { kernel } = part;
  const isGemm = kernel.kind === 'fusedGemm' || kernel.kind === 'quantizedGemm';
  const found = isGemm ? inGemm(kernel) : kernel.kind === 'reduce' ? inReduction(kernel) : undefined;
  if (!found) return undefined;
  const { n, k, x, format, matrices } = found;
  const inVectors = (operand: number, leading: number): boolean => {
    const { dtype, align } = kernel.operands[operand]!;
    return [align, leading].every((step) => (step * BYTES[dtype]) % VECTOR_BYTES === 0);
  };
  const fits =
    n > 1 &&
    k % format.depth === 0 &&
    VALUE_TYPE[kernel.operands[x]!.dtype] === 'f32' &&
    inVectors(x, 0) &&
    matrices.every(({ operand, leading }) => inVectors(operand, leading));
  return fits ? { ...found, part } : undefined;
}

/** Whether one group can run it on a row of `k`, with each thread keeping its elements. */
function isPrologue(part: BundlePart, k: number): part is BundlePart<PrologueKernel> {
  const { kernel } = part;
  if (kernel.kind !== 'map' && kernel.kind !== 'reduce') return false;
  const isPlain = kernel.nodes.every((node) => node.op !== 'reduce' || !(node.fault || node.reducer.startsWith('arg')));
  return isPlain && kernel.shape.at(-1) === k && product(kernel.shape) === k;
}

export function vectorProductsOf(whole: Kernel | Bundle): VectorProducts | undefined {
  const parts = partsOf(whole);
  const found = parts.map(productIn);
  const head = found[0] ? undefined : parts[0]!;
  const products = found.filter((each) => each !== undefined);
  if (products.length === 0 || products.length < parts.length - (head ? 1 : 0)) return undefined;
  if (parts.some(({ kernel }) => operandSpans(kernel).some(({ first, last }) => last - first >= 2 ** 31)))
    return undefined;
  const own = [...whole.operands.keys()];
  const { places, memories } = whole.kind === 'bundle' ? whole : { places: own, memories: own };
  const placeOfRow = ({ part, x }: VectorProduct): number => places[part.firstOperand + x]!;
  const [first] = products as [VectorProduct];
  const keyOf = (each: VectorProduct): string => JSON.stringify([each.k, each.format, placeOfRow(each)]);
  if (products.some((other) => keyOf(other) !== keyOf(first))) return undefined;

  const stored = head && isPrologue(head, first.k) ? head.kernel.stores : [];
  const store = stored.findIndex(
    ({ operand }) => operand === placeOfRow(first) && whole.operands[operand]!.strides.at(-1) === 1,
  );
  if (head && store < 0) return undefined;
  const rows = head ? products.map(({ part, x }) => part.firstOperand + x) : [];

  const [strands, links] = [[] as VectorProduct[][], new Map<number, number>()];
  const strandOfWriter = new Map<number, VectorProduct[]>();
  for (const each of products) {
    const { finish, part, n, x, matrices } = each;
    const inOrder = [...finish.operands.keys()].filter(
      (operand) =>
        operand !== x &&
        !matrices.some((matrix) => matrix.operand === operand) &&
        !finish.nodes.some((node) => node.op === 'gather' && node.operand === operand) &&
        flatStride(finish.shape, finish.operands[operand]!.strides) === 1,
    );
    let strand: VectorProduct[] | undefined;
    for (const operand of inOrder.map((local) => part.firstOperand + local)) {
      const source = whole.operands[operand]!.written ? undefined : strandOfWriter.get(places[operand]!);
      if (source?.[0]!.n !== n || (strand ??= source) !== source) continue;
      links.set(operand, places[operand]!);
    }
    if (!strand) strands.push((strand = []));
    strand.push(each);
    for (const operand of inOrder)
      if (finish.operands[operand]!.written) strandOfWriter.set(part.firstOperand + operand, strand);
  }
  if (strands.some((strand) => strand.flatMap(({ matrices }) => matrices).length > MOST_MATRICES)) return undefined;

  // Groups run in no order, so nothing else that is written may be touched again.
  const others = own.filter((operand) => !links.has(operand) && !rows.includes(operand));
  const isAlone = (operand: number): boolean =>
    others.every((other) => other === operand || memories[other] !== memories[operand]);
  if (!own.every((operand) => !whole.operands[operand]!.written || isAlone(operand))) return undefined;
  return { strands, links, ...(head && { prologue: { part: head as BundlePart<PrologueKernel>, store } }) };
}
