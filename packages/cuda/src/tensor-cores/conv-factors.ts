/** A convolution's factors in the pieces that a product copies. */
import {
  ceilDiv,
  convOperands,
  PassBuilder,
  sizeOf,
  upTo,
  type BoundArray,
  type ConvAxis,
  type ConvKernel,
  type GpuPass,
} from '@custos/core/backend';
import { liesInPieces, PIECE, roundUp, type TensorCoreContext } from './builder.js';
import { PANEL } from './tiles.js';

type Role = ConvKernel['computes'];

/** `[batch, groups, channels or filters, ...]`, or for the weights `[groups, filters, channels, ...]`. */
export interface Grouped {
  readonly shape: readonly number[];
  readonly strides: readonly number[];
  view(builder: PassBuilder): BoundArray;
}

/** The axis of a `Grouped` array along which its pieces run. */
export const INNERMOST = 2;

/** An unrolled image may take so many times the memory of one with a piece for each pixel. */
const MOST_GROWTH = 3;

/**
 * With few channels a piece would be mostly zeros. So the taps along the last axis are laid side by side as channels, where
 * that makes the sums shorter. Gives that axis.
 */
export function unrolledAxis({ computes, groups, channels, axes }: ConvKernel): ConvAxis | undefined {
  if (computes !== 'output' || groups > 1 || channels > PIECE / 2) return undefined;
  const last = axes.at(-1)!;
  const [depth, rows] = [roundUp(last.size * channels, PIECE), sizeOf(axes.slice(0, -1).map(({ size }) => size))];
  const isShorter = ceilDiv(rows * depth, PANEL) < ceilDiv(rows * last.size * PIECE, PANEL);
  return isShorter && depth * last.output <= MOST_GROWTH * PIECE * last.input ? last : undefined;
}

/** What is packed: the array's own shape, or with `windows` its last axis unrolled. */
function unrolledShape({ shape }: Grouped, windows: ConvAxis | undefined): readonly number[] {
  return windows ? shape.with(INNERMOST, shape[INNERMOST]! * windows.size).with(-1, windows.output) : shape;
}

/** From places that end in a window and an unrolled channel, to those in the array. Sums wrap, so the padding is never inside. */
function throughWindows(
  builder: PassBuilder,
  channels: number,
  windows: ConvAxis,
): (places: readonly string[]) => { at: readonly string[]; inside: string } {
  const [input, stride, dilation, before] = (['input', 'stride', 'dilation', 'before'] as const).map((name) =>
    builder.size(windows[name]),
  );
  const divide = builder.divider(channels);
  return (places) => {
    const [tap, channel] = divide(places.at(-1)!);
    const pixel = builder.index(`${places.at(-2)} * ${stride} + ${tap} * ${dilation} - ${before}`);
    return { at: [...places.slice(0, -2), pixel, channel], inside: `${pixel} < ${input}` };
  };
}

/** Copies an array to the scratch memory with its pieces aligned, and zeros to fill the last. */
function packingPass(
  kernel: ConvKernel,
  array: Grouped,
  windows: ConvAxis | undefined,
  order: number[],
  at: number,
  context: TensorCoreContext,
): GpuPass {
  const builder = new PassBuilder(context, { name: 'conv_pack', groupSize: 256, operands: kernel.operands });
  const lengths = unrolledShape(array, windows);
  const length = lengths[INNERMOST]!;
  const shape = order.map((axis) => lengths[axis]!).with(-1, ceilDiv(length, PIECE));
  const piece = builder.index(`${builder.launch(ceilDiv(sizeOf(shape), 256))} * 256u + ${builder.localId}`);
  builder.if(`${piece} < ${builder.size(sizeOf(shape))}`, () => {
    const places = builder.scaleLast(builder.unraveller(shape)(piece), PIECE);
    const strides = order.map((axis) => builder.size(array.strides[axis]!));
    const indexOf = (at: readonly string[]): string =>
      at.map((place, axis) => `${place} * ${strides[axis]}`).join(' + ');
    const locate = windows
      ? throughWindows(builder, array.shape[INNERMOST]!, windows)
      : (at: readonly string[]) => ({ at, inside: 'true' });
    const [from, depth] = [array.view(builder), builder.size(length)];
    const elements = upTo(PIECE).map((lane) => {
      const [bits, own] = [builder.variable('u32'), builder.index(`${places.at(-1)} + ${lane}u`)];
      const { at, inside } = locate(places.with(-1, own));
      builder.if(`(${own} < ${depth}) & (${inside})`, () =>
        builder.assign(bits, builder.loadBits(from, indexOf(at), 1)[0]!),
      );
      return bits;
    });
    builder.storeBits(builder.scratch(from.dtype, at), `${piece} * ${PIECE}u`, elements);
  });
  return builder.finish();
}

/** A factor as the product reads it, and the pass that makes it so where it does not lie in pieces. */
export function inPieces(
  kernel: ConvKernel,
  role: Role,
  at: number,
  context: TensorCoreContext,
): { array: Grouped; passes: GpuPass[]; bytes: number } {
  const operand = convOperands(kernel)[role];
  const split = role === 'weights' ? 0 : 1;
  const [each, stride] = [operand.shape[split]! / kernel.groups, operand.strides[split]!];
  const array: Grouped = {
    shape: operand.shape.toSpliced(split, 1, kernel.groups, each),
    strides: operand.strides.toSpliced(split, 1, each * stride, stride),
    view: (builder) => builder.operand(operand.place),
  };
  if (liesInPieces({ ...operand, strides: array.strides }, array.shape, INNERMOST))
    return { array, passes: [], bytes: 0 };
  const axis = unrolledAxis(kernel);
  // A row of weights is one window.
  const windows = axis && role === 'weights' ? { ...axis, input: axis.size, output: 1, dilation: 1, before: 0 } : axis;
  const lengths = unrolledShape(array, windows);
  const shape = lengths.with(INNERMOST, roundUp(lengths[INNERMOST]!, PIECE));
  const order = [...upTo(shape.length).toSpliced(INNERMOST, 1), INNERMOST];
  const strides = shape.map((_, axis) => sizeOf(order.slice(order.indexOf(axis) + 1).map((own) => shape[own]!)));
  return {
    array: { shape, strides, view: (builder) => builder.scratch(operand.dtype, at) },
    passes: [packingPass(kernel, array, windows, order, at, context)],
    bytes: 2 * sizeOf(shape),
  };
}
