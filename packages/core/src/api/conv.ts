import type { DType } from '../ir/dtype.js';
import { ShapeError, showValue } from '../ir/errors.js';
import type { ConvAxis } from '../ir/kernel.js';
import { showShape } from '../ir/shape.js';
import { CONV } from '../ops/conv.js';
import { reachOf } from '../ops/windows.js';
import { checkNoMore, optionsOf } from '../runtime/options.js';
import type { View } from '../steps/view.js';
import type { DeviceBuffer } from './buffer.js';
import type { Promoted } from './types.js';
import {
  along,
  checkReach,
  isCount,
  paddingAlong,
  runtimeFor,
  windowsAlong,
  type PerAxis,
  type WindowOptions,
} from './window-options.js';

export interface ConvOptions extends WindowOptions {
  /** One for each channel of the result. It is added before the result is rounded. */
  readonly bias?: DeviceBuffer | null | undefined;
  /** The channels are cut into this many groups, which do not meet. */
  readonly groups?: number | undefined;
}

export interface ConvTransposeOptions extends ConvOptions {
  /** Added to the end of each spatial axis. It is less than the stride or the dilation. */
  readonly outputPadding?: PerAxis | undefined;
}

const CONV_OPTIONS = ['bias', 'stride', 'padding', 'dilation', 'groups'];
const TRANSPOSE_OPTIONS = [...CONV_OPTIONS, 'outputPadding'];

function refuse(op: string, rule: string, x: View, w: View): never {
  throw new ShapeError(`${op}: ${rule}: x is ${showShape(x.shape)} and w is ${showShape(w.shape)}`);
}

function plainAxis(op: string, x: View, w: View, axis: number, options: ConvOptions): ConvAxis {
  const rank = x.shape.length - 2;
  const { input, output, size, stride, dilation, before } = windowsAlong(
    op,
    x.shape,
    axis,
    rank,
    w.shape[2 + axis]!,
    options,
  );
  return { input, output, size, stride, dilation, before };
}

/** `x` is the output of a convolution, and the result is its input. */
function transposedAxis(op: string, x: View, w: View, axis: number, options: ConvTransposeOptions): ConvAxis {
  const rank = x.shape.length - 2;
  const [output, size] = [x.shape[2 + axis]!, w.shape[2 + axis]!];
  const stride = along(op, 'stride', options.stride ?? 1, axis, rank);
  const dilation = along(op, 'dilation', options.dilation ?? 1, axis, rank);
  const extra = along(op, 'outputPadding', options.outputPadding ?? 0, axis, rank, 0);
  if (extra >= Math.max(stride, dilation))
    refuse(op, `outputPadding, ${extra}, must be less than the stride, ${stride}, or the dilation, ${dilation}`, x, w);
  const reach = reachOf({ size, dilation });
  const [before, after] = paddingAlong(op, options.padding ?? 0, axis, rank, reach - stride);
  const input = (output - 1) * stride + reach - before - after + extra;
  if (input < 1) refuse(op, `the padding must leave some of axis ${2 + axis}, not a length of ${input}`, x, w);
  return checkReach(op, { input, output, size, stride, dilation, before });
}

function convolved(
  name: 'conv' | 'convTranspose',
  input: DeviceBuffer,
  weights: DeviceBuffer,
  options: ConvTransposeOptions,
): DeviceBuffer {
  const runtime = runtimeFor(name, input);
  const [x, w] = [runtime.use(name, input), runtime.use(name, weights)];
  const isPlain = name === 'conv';
  const rank = x.shape.length - 2;
  if (rank < 1 || rank > 3 || w.shape.length !== x.shape.length) {
    const form = isPlain ? '[out, in / groups, ...size]' : '[in, out / groups, ...size]';
    refuse(name, `x must be [batch, in, ...lengths] and w ${form}, with the same one to three spatial axes`, x, w);
  }
  const groups = options.groups ?? 1;
  if (!isCount(groups, 1)) refuse(name, `groups must be a whole number of 1 or more, not ${showValue(groups)}`, x, w);
  const [filters, channels] = [w.shape[0]! / groups, w.shape[1]!];
  if (!Number.isInteger(filters)) refuse(name, `the first axis of w must divide into ${groups} groups`, x, w);
  const [taken, given] = isPlain ? [channels, filters] : [filters, channels];
  if (x.shape[1] !== groups * taken) {
    const rule = isPlain ? `the second axis of w times ${groups} for the groups` : 'the first axis of w';
    refuse(name, `x must have ${groups * taken} channels, which is ${rule}`, x, w);
  }
  const axes: ConvAxis[] = [];
  for (let axis = 0; axis < rank; axis++) {
    if (w.shape[2 + axis] === 0) refuse(name, 'a window must have a tap on each axis', x, w);
    axes.push((isPlain ? plainAxis : transposedAxis)(name, x, w, axis, options));
  }
  const args = [x, w];
  if (options.bias !== undefined && options.bias !== null) {
    const { shape } = (args[2] = runtime.use(name, options.bias));
    if (shape.length !== 1 || shape[0] !== groups * given)
      refuse(
        name,
        `the bias must be [${groups * given}], one for each channel of the result, not ${showShape(shape)}`,
        x,
        w,
      );
  }
  const computes = isPlain ? 'output' : 'input';
  return runtime.apply(CONV, args, { name, computes, batch: x.shape[0]!, groups, channels, filters, axes });
}

/**
 * Slides `w`, `[out, in / groups, ...size]`, over `x`, `[batch, in, ...lengths]`, along one to three axes. As in PyTorch,
 * `w` is not flipped. The result, `[batch, out, ...]`, may lie channels-last.
 */
export function conv<T extends DType, U extends DType>(
  x: DeviceBuffer<T>,
  w: DeviceBuffer<U>,
  options?: ConvOptions,
  ...extra: []
): DeviceBuffer<Promoted<T, U>> {
  checkNoMore('conv', 3, extra);
  return convolved('conv', x, w, optionsOf('conv', options, CONV_OPTIONS)) as DeviceBuffer<Promoted<T, U>>;
}

/** The transpose of `conv` with the same options: it spreads each element of `x` over a window. `w` is `[in, out / groups, ...size]`. */
export function convTranspose<T extends DType, U extends DType>(
  x: DeviceBuffer<T>,
  w: DeviceBuffer<U>,
  options?: ConvTransposeOptions,
  ...extra: []
): DeviceBuffer<Promoted<T, U>> {
  checkNoMore('convTranspose', 3, extra);
  const known = optionsOf('convTranspose', options, TRANSPOSE_OPTIONS);
  return convolved('convTranspose', x, w, known) as DeviceBuffer<Promoted<T, U>>;
}
