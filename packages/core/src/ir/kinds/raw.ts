import type { DType } from '../dtype.js';
import { showShape, sizeOf } from '../shape.js';
import { PLAIN, type KernelOperand, type KernelTarget, type Kind } from './kind.js';
import { demand, isPositive } from './rules.js';

export type Dim3Size = readonly [number, number, number];

/**
 * One argument of a user's kernel, in the kernel's own order. A scalar's value is of its dtype (a 16-bit float's is
 * the number, not its bits). A `resource` is a backend's own object, such as a texture, under the id that it gave it.
 */
export type RawParameter =
  | { readonly kind: 'buffer'; readonly operand: number; readonly length: number }
  | { readonly kind: 'scalar'; readonly slot: number; readonly dtype: DType }
  | { readonly kind: 'resource'; readonly id: number };

/**
 * A user's kernel. Its operands are contiguous (`strides` is `[1]`), may be empty, and may overlap in any way; a
 * written one may be read too. Core has checked that the numbers are integers and that `grid` and `block` are positive.
 */
export interface RawKernel {
  readonly kind: 'raw';
  /** Text in the device's kernel language, or a binary that the driver loads. */
  readonly source: string | Uint8Array;
  readonly name: string;
  readonly parameters: readonly RawParameter[];
  readonly operands: readonly KernelOperand[];
  /** Counted in blocks. */
  readonly grid: Dim3Size;
  /** Absent where the caller gave none, which only a language that fixes it in the source can accept. */
  readonly block?: Dim3Size;
  readonly sharedBytes: number;
}

function scalarsOf({ parameters }: RawKernel): Extract<RawParameter, { kind: 'scalar' }>[] {
  return parameters.filter((entry) => entry.kind === 'scalar').sort((a, b) => a.slot - b.slot);
}

export const RAW_KIND: Kind<RawKernel> = {
  ...PLAIN,
  // It can reach memory that no operand names, such as a surface.
  effects: true,
  overwrites: false,
  operandShape: ({ parameters }, operand) =>
    parameters.flatMap((entry) => (entry.kind === 'buffer' && entry.operand === operand ? [entry.length] : [])),
  scalarTypes: (kernel) => scalarsOf(kernel).map(({ dtype }) => dtype),
  overlap: () => 'any',
  work: ({ grid, block }) => sizeOf([...grid, ...(block ?? [])]),
  heading: ({ grid }) => `raw, grid ${showShape(grid)}`,
};

export function validateRaw(kernel: RawKernel, { kernelLanguage }: KernelTarget): void {
  demand(kernelLanguage !== null, "this device does not run users' own kernels");
  const buffers = kernel.parameters.flatMap((entry) => (entry.kind === 'buffer' ? [entry.operand] : []));
  demand(
    buffers.length === kernel.operands.length &&
      buffers.sort((a, b) => a - b).every((operand, index) => operand === index) &&
      scalarsOf(kernel).every(({ slot }, index) => slot === index),
    "a raw kernel's parameters must name each operand and scalar once",
  );
  demand(
    kernel.operands.every(({ strides }) => strides.length === 1 && strides[0] === 1),
    "a raw kernel's operands must be contiguous",
  );
  demand([...kernel.grid, ...(kernel.block ?? [])].every(isPositive), "a raw kernel's grid and block must be positive");
}
