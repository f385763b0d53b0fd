/**
 * Kernel descriptions: plain data, and all that a backend ever runs. A description fixes shapes and strides.
 * Memory, offsets and scalars come with each command. A backend that generates code passes sizes and strides as
 * launch parameters, so that descriptions that differ only in those mostly share one compiled kernel.
 *
 * What core guarantees of every description that it hands to a backend:
 * - It passes `validateKernel`. No axis is empty, and every operand, scalar and node is used. No two positions of a
 *   written operand are the same element, a scatter's target and row stores excepted.
 * - Axes of length 1 are dropped and neighbours that every operand steps through evenly are merged, down to the least
 *   rank that each kind states.
 * - Operands may share memory. A written one overlaps no other, except where a kind says so. In a map or a
 *   reduce kernel, two may take turns: see `takeTurns`.
 *
 * Each kind has its home in `kinds`, and this file lists them.
 */
import { checksOf, faultOperand } from './checks.js';
import type { DType } from './dtype.js';
import {
  ATTENTION_KIND,
  validateAttention,
  type AttentionGradKernel,
  type AttentionKernel,
} from './kinds/attention.js';
import { COLLECTIVE_KIND, validateCollective, type CollectiveKernel } from './kinds/collective.js';
import { CONV_KIND, validateConv, type ConvKernel } from './kinds/conv.js';
import { FFT_KIND, validateFft, type FftKernel } from './kinds/fft.js';
import { FACTORIZE_KIND, validateFactorize, type FactorizeKernel } from './kinds/factorize.js';
import { GEMM_KIND, validateFusedGemm, validateGemm, type FusedGemmKernel, type GemmKernel } from './kinds/gemm.js';
import { MAX_ALIGN, type KernelTarget, type Kind } from './kinds/kind.js';
import { MAP_KIND, validateMap, type MapKernel } from './kinds/map.js';
import { QUANTIZED_GEMM_KIND, validateQuantizedGemm, type QuantizedGemmKernel } from './kinds/quantized-gemm.js';
import { RAW_KIND, validateRaw, type RawKernel } from './kinds/raw.js';
import { REDUCE_KIND, validateReduce, type ReduceKernel } from './kinds/reduce.js';
import { demand } from './kinds/rules.js';
import { SCAN_KIND, validateScan, type ScanKernel } from './kinds/scan.js';
import { SCATTER_KIND, validateScatter, type ScatterKernel } from './kinds/scatter.js';
import { SORT_KIND, validateSort, type SortKernel } from './kinds/sort.js';

export type { AttentionBase, PerSequence } from './kinds/attention.js';
export type { CollectiveAction, CollectiveKernel } from './kinds/collective.js';
export { convOperands, type ConvAxis } from './kinds/conv.js';
export { epilogueAsMap, firstEpilogueInput, type Epilogue, type ProductBase } from './kinds/epilogue.js';
export { fftSide, primeFactors, type FftKernel, type FftSizes, type FftTransform } from './kinds/fft.js';
export { matrixShapesOf, ROUTINES, type FactorizeKernel, type Routine } from './kinds/factorize.js';
export { gemmAsReduction, gemmLayout, type GemmLayout, type GemmSizes } from './kinds/gemm.js';
export type { Checked, ExpressionKernelBase, KernelOperand, KernelTarget, Kind, Store } from './kinds/kind.js';
export type { Dim3Size, RawParameter } from './kinds/raw.js';
export { stagesOf, type Stages } from './kinds/reduce.js';
export { MAX_ALIGN };
export type { AttentionGradKernel, AttentionKernel, ConvKernel, FusedGemmKernel, QuantizedGemmKernel };
export type { GemmKernel, MapKernel, RawKernel, ReduceKernel, ScanKernel, ScatterKernel, SortKernel };

export type ExpressionKernel = MapKernel | ReduceKernel | ScatterKernel;
/** The kinds that may have an epilogue. */
export type ProductKernel = FusedGemmKernel | QuantizedGemmKernel | ConvKernel;
export type Kernel =
  | ExpressionKernel
  | ScanKernel
  | SortKernel
  | GemmKernel
  | ProductKernel
  | AttentionKernel
  | AttentionGradKernel
  | FftKernel
  | CollectiveKernel
  | FactorizeKernel
  | RawKernel;
export type KernelOf<Name extends Kernel['kind']> = Extract<Kernel, { kind: Name }>;

/** The kinds that a backend need not run. Where it does not, the operation is made of the others. */
export const OPTIONAL_KINDS = [
  'gemm',
  'fusedGemm',
  'quantizedGemm',
  'conv',
  'attention',
  'attentionGrad',
  'fft',
  'factorize',
] as const;
export type OptionalKind = (typeof OPTIONAL_KINDS)[number];

/** What comes to a backend that runs these optional kinds. A new optional kind leaves it as it is. */
export type KernelWith<Run extends OptionalKind = never> = Exclude<
  Kernel,
  KernelOf<Exclude<OptionalKind, Run> | 'collective'>
>;

/** Any that a backend may get. */
export type BackendKernel = KernelWith<OptionalKind>;

/** For each optional kind that a backend runs, the dtypes that its first operand may have; or either factor of a fused gemm. */
export type Runs = Readonly<Partial<Record<OptionalKind, readonly DType[]>>>;

const KINDS: { readonly [Name in Kernel['kind']]: Kind<KernelOf<Name>> } = {
  map: MAP_KIND,
  reduce: REDUCE_KIND,
  scatter: SCATTER_KIND,
  scan: SCAN_KIND,
  sort: SORT_KIND,
  gemm: GEMM_KIND,
  fusedGemm: GEMM_KIND,
  quantizedGemm: QUANTIZED_GEMM_KIND,
  conv: CONV_KIND,
  attention: ATTENTION_KIND,
  attentionGrad: ATTENTION_KIND,
  fft: FFT_KIND,
  collective: COLLECTIVE_KIND,
  factorize: FACTORIZE_KIND,
  raw: RAW_KIND,
};

type Validator<K> = (kernel: K, target: KernelTarget) => void;

const VALIDATORS: { readonly [Name in Kernel['kind']]: Validator<KernelOf<Name>> } = {
  map: validateMap,
  reduce: validateReduce,
  scatter: validateScatter,
  scan: validateScan,
  sort: validateSort,
  gemm: validateGemm,
  fusedGemm: validateFusedGemm,
  quantizedGemm: validateQuantizedGemm,
  conv: validateConv,
  attention: validateAttention,
  attentionGrad: validateAttention,
  fft: validateFft,
  collective: validateCollective,
  factorize: validateFactorize,
  raw: validateRaw,
};

export function kindOf(kernel: Kernel): Kind<Kernel> {
  return KINDS[kernel.kind];
}

export function hasEffects(kernel: Kernel): boolean {
  return KINDS[kernel.kind].effects;
}

export function isOptional(kernel: Kernel): kernel is KernelOf<OptionalKind> {
  return OPTIONAL_KINDS.some((kind) => kind === kernel.kind);
}

export function runsKind({ runs }: { readonly runs?: Runs | undefined }, kind: OptionalKind, dtype: DType): boolean {
  return runs?.[kind]?.includes(dtype) ?? false;
}

/** Throws the first rule that a description breaks on this device. Core never calls it; conformance and the server do. */
export function validateKernel(kernel: Kernel, target: KernelTarget & { readonly runs?: Runs | undefined }): void {
  for (const { dtype, strides, align } of kernel.operands) {
    demand(target.dtypes.includes(dtype), `an operand must have a dtype that the device has, not ${dtype}`);
    demand(strides.every(Number.isSafeInteger), 'strides must be integers');
    demand(align >= 1 && MAX_ALIGN % align === 0, `an operand's align must be a power of two, up to ${MAX_ALIGN}`);
  }
  (VALIDATORS[kernel.kind] as Validator<Kernel>)(kernel, target);
  if (isOptional(kernel)) {
    for (const { dtype } of kernel.operands.slice(0, kernel.kind === 'fusedGemm' ? 2 : 1))
      demand(runsKind(target, kernel.kind, dtype), `the device runs no ${kernel.kind} of ${dtype}`);
  }
  const faults = faultOperand(kernel);
  const expected = checksOf(kernel).length > 0 ? kernel.operands.length - 1 : -1;
  demand(faults === expected, 'a kernel must have fault words, as its last operand, exactly if it has checks');
  const words = kernel.operands[faults];
  demand(
    !words || (words.dtype === 'u32' && words.written && words.strides.every((stride) => stride === 0)),
    'fault words must be a written u32 operand whose strides are 0',
  );
}
