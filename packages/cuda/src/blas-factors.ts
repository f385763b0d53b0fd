/** A product's factors as cuBLAS takes them. Weights in another form are converted, a bounded panel at a time. */
import { BYTES, gemmLayout, type QuantizedGemmKernel } from '@custos/core/backend';
import type { AnyGemm } from './blas.js';
import { load, locate, shifted, type Located, type Stages } from './stages.js';

const PANEL_BYTES = 128 * 2 ** 20;
/** A multiple of the library's tiles, and of every alignment that it gains from. */
const PANEL_GRANULE = 256;

export interface Factors {
  readonly a: Located;
  readonly k: number;
  /** How many columns of B may be asked for at once. */
  readonly panelColumns: number;
  /** These columns of B, valid until the next call. It may add stages. */
  readonly panel: (first: number, columns: number) => Located;
}

function dequantize(stages: Stages, kernel: QuantizedGemmKernel, into: Located, first: number, columns: number): void {
  const { k, bits, groupSize } = kernel;
  const [, levels, , ranges] = locate(kernel);
  const perWord = 32 / bits;
  const [words, groups] = [k / perWord, k / groupSize];
  const target = { ...into, strides: [k, groupSize, perWord, 1] };
  stages.map([columns, groups, groupSize / perWord, perWord], target, (b) => {
    const word = load(b, { ...shifted(levels!, first * words), strides: [words, groupSize / perWord, 1, 0] });
    const range = load(b, { ...shifted(ranges!, first * groups), strides: [groups, 1, 0, 0] });
    const level = b.by('and', b.binary('shr', word, b.position('u32', [0, 0, 0, bits])), 2 ** bits - 1);
    const scale = b.bitcast(b.by('shl', range, 16), 'f32');
    const offset = b.bitcast(b.by('and', range, 0xffff0000), 'f32');
    return b.binary('add', b.binary('mul', scale, b.cast(level, 'f32')), offset);
  });
}

/** Every operand has three strides here. */
export function factorsOf(kernel: AnyGemm, stages: Stages): Factors {
  const { m, n, k } = kernel;
  const [given, b] = locate(kernel) as [Located, Located];
  const { dtype } = given;
  const countOf = ({ strides }: Located): number => ('batch' in kernel && strides[0] !== 0 ? kernel.batch : 1);
  const batchStride = (operand: Located, size: number): number => (countOf(operand) > 1 ? size : 0);
  // Tensor cores take integers only where both factors lie along the inner axis.
  const alongInner = dtype === 'i8' || kernel.kind === 'quantizedGemm' || gemmLayout(b).transposed;
  let a = given;
  if (dtype === 'i8' && gemmLayout(a).transposed) {
    const shape = [countOf(a), m, k];
    a = stages.copy(shape, stages.reserve(dtype, shape, [batchStride(a, m * k), k, 1]), a);
  }
  if (b.dtype === dtype && alongInner === gemmLayout(b).transposed) return { a, k, panelColumns: n, panel: () => b };

  const count = countOf(b);
  const granules = Math.floor(PANEL_BYTES / (count * k * BYTES[dtype] * PANEL_GRANULE));
  const panelColumns = Math.min(n, Math.max(granules, 1) * PANEL_GRANULE);
  const strides = [batchStride(b, k * panelColumns), ...(alongInner && k > 1 ? [1, k] : [panelColumns, 1])];
  const converted = stages.reserve(dtype, [count, k, panelColumns], strides);
  const panel = (first: number, columns: number): Located => {
    if (kernel.kind === 'quantizedGemm') dequantize(stages, kernel, converted, first, columns);
    else stages.copy([count, k, columns], converted, shifted(b, first * b.strides[2]!));
    return converted;
  };
  return { a, k, panelColumns, panel };
}
