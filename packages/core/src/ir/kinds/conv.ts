import { isFloat } from '../dtype.js';
import { showShape, sizeOf, type Shape } from '../shape.js';
import { checkProduct, epilogueScalars, PRODUCT_RESULT, type ProductBase } from './epilogue.js';
import { PLAIN, type KernelOperand, type KernelTarget, type Kind } from './kind.js';
import { checkDense, demand, isPositive, MAX_I32 } from './rules.js';

/** Output `o` and tap `t` meet at the input `o × stride + t × dilation − before`. Outside the input, that is 0. */
export interface ConvAxis {
  readonly input: number;
  /** Any length: it settles the padding at the end. */
  readonly output: number;
  /** The taps. */
  readonly size: number;
  readonly stride: number;
  readonly dilation: number;
  readonly before: number;
}

/**
 * A convolution ties three arrays: an input `[batch, groups × channels, ...input]`, weights
 * `[groups × filters, channels, ...size]` and an output `[batch, groups × filters, ...output]`. The kernel computes one from
 * the other two, which have one float dtype and strides that are not negative. So it is also both gradients.
 *
 * | `computes` | operands               |
 * | ---------- | ---------------------- |
 * | `output`   | input, weights, output |
 * | `input`    | output, weights, input |
 * | `weights`  | input, output, weights |
 *
 * The result is dense, with its axes in any order.
 */
export interface ConvKernel extends ProductBase, ConvSizes {
  readonly kind: 'conv';
  readonly computes: ConvRole;
}

export type ConvRole = 'output' | 'input' | 'weights';

export interface ConvSizes {
  readonly batch: number;
  readonly groups: number;
  /** Of the input and of the output, in each group. */
  readonly channels: number;
  readonly filters: number;
  /** One to three. */
  readonly axes: readonly ConvAxis[];
}

/** The arrays in the order of the operands. */
export const CONV_ROLES: Record<ConvRole, readonly ConvRole[]> = {
  output: ['input', 'weights', 'output'],
  input: ['output', 'weights', 'input'],
  weights: ['input', 'output', 'weights'],
};

export function convShape({ batch, groups, channels, filters, axes }: ConvSizes, role: ConvRole): Shape {
  if (role === 'weights') return [groups * filters, channels, ...axes.map(({ size }) => size)];
  return [batch, groups * (role === 'input' ? channels : filters), ...axes.map((axis) => axis[role])];
}

/** The three arrays, whichever is computed. */
export function convOperands(kernel: ConvKernel): Record<ConvRole, KernelOperand & { place: number; shape: Shape }> {
  const entries = CONV_ROLES[kernel.computes].map((role, place) => [
    role,
    { ...kernel.operands[place]!, place, shape: convShape(kernel, role) },
  ]);
  return Object.fromEntries(entries) as ReturnType<typeof convOperands>;
}

export const CONV_KIND: Kind<ConvKernel> = {
  ...PLAIN,
  operandShape: (kernel, operand) => convShape(kernel, CONV_ROLES[kernel.computes][operand] ?? kernel.computes),
  scalarTypes: epilogueScalars,
  // An input that strides skip is still visited, when it is the result.
  work: (kernel) =>
    Math.max(
      sizeOf(convShape(kernel, 'output')) * kernel.channels,
      kernel.computes === 'input' ? sizeOf(convShape(kernel, 'input')) * kernel.filters : 0,
    ) * sizeOf(kernel.axes.map(({ size }) => size)),
  heading: (kernel) =>
    `conv${kernel.computes === 'output' ? '' : `'s ${kernel.computes}`} ${showShape(convShape(kernel, 'input'))} * ${showShape(convShape(kernel, 'weights'))}`,
};

export function validateConv(kernel: ConvKernel, target: KernelTarget): void {
  const { axes, operands } = kernel;
  const [first, second] = operands;
  demand(axes.length >= 1 && axes.length <= 3, 'a convolution must have one to three spatial axes');
  const sizes = CONV_ROLES.output.flatMap((role) => convShape(kernel, role));
  const reaches = axes.map(({ input, output, size, stride, dilation, before }) =>
    isPositive(stride) && isPositive(dilation) && before >= 0 ? output * stride + size * dilation + before + input : 0,
  );
  demand(
    [kernel.groups, ...sizes, ...reaches].every((size) => isPositive(size) && size <= MAX_I32),
    "a convolution's sizes and steps must be positive, and its reach must fit an i32",
  );
  const shape = convShape(kernel, kernel.computes);
  checkProduct(kernel, 3, shape, target);
  demand(isFloat(first.dtype) && first.dtype === second.dtype, "a convolution's factors must have one float dtype");
  demand(Math.min(...first.strides, ...second.strides) >= 0, "a convolution's strides must not be negative");
  checkDense(shape, operands[PRODUCT_RESULT]);
}
