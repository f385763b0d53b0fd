import type { DType } from '../ir/dtype.js';
import { refuseComplex, ShapeError, showValue } from '../ir/errors.js';
import { showShape } from '../ir/shape.js';
import { pooled, type Pool, type PoolAxis } from '../ops/pool.js';
import { reachOf } from '../ops/windows.js';
import { checkNoMore, optionsOf } from '../runtime/options.js';
import type { DeviceBuffer } from './buffer.js';
import type { FloatOf } from './types.js';
import { along, flag, runtimeFor, windowsAlong, type PerAxis, type WindowOptions } from './window-options.js';

/** The stride is the window's size by default. */
export interface PoolOptions extends WindowOptions {
  /** Keeps a last window that hangs over the end, if it begins before the input ends. */
  readonly ceil?: boolean | undefined;
}

export interface AvgPoolOptions extends PoolOptions {
  /** Whether the padding's zeros count toward the average. They do by default. */
  readonly includePadding?: boolean | undefined;
}

const MAX_OPTIONS = ['stride', 'padding', 'dilation', 'ceil'];
const AVG_OPTIONS = [...MAX_OPTIONS, 'includePadding'];

function applyPool(name: Pool['name'], input: DeviceBuffer, size: PerAxis, options: AvgPoolOptions): DeviceBuffer {
  const runtime = runtimeFor(name, input);
  const x = runtime.use(name, input);
  if (x.form.isComplex) refuseComplex(name, x.dtype);
  const rank = Array.isArray(size) ? size.length : x.shape.length - 2;
  if (rank < 1 || rank > 3 || rank > x.shape.length || x.shape.includes(0, -rank)) {
    throw new ShapeError(
      `${name}: needs one to three spatial axes, none empty: those after [batch, channels], or the last for a list of sizes. x is ${showShape(x.shape)} and the size is ${showValue(size)}`,
    );
  }
  const windows = { stride: options.stride ?? size, padding: options.padding, dilation: options.dilation };
  const ceil = flag(name, 'ceil', options.ceil ?? false);
  const axes: PoolAxis[] = [];
  for (let i = 0; i < rank; i++) {
    const axis = windowsAlong(name, x.shape, i, rank, along(name, 'the size', size, i, rank), windows, ceil);
    if (Math.max(axis.before, axis.after) >= reachOf(axis)) {
      throw new ShapeError(
        `${name}: padding must be less than the ${reachOf(axis)} that a window spans, not ${showValue(options.padding)}`,
      );
    }
    axes.push(axis);
  }
  const includePadding = flag(name, 'includePadding', options.includePadding ?? true);
  return runtime.make(name, (context) => pooled(context, x, { name, axes, includePadding }));
}

/**
 * The greatest element of each window, over the axes after `[batch, channels]`, or with a list of sizes over the last.
 * NaN propagates. A window's gradient goes to its first maximum.
 */
export function maxPool<T extends DType>(
  x: DeviceBuffer<T>,
  size: PerAxis,
  options?: PoolOptions,
  ...extra: []
): DeviceBuffer<T> {
  checkNoMore('maxPool', 3, extra);
  return applyPool('maxPool', x, size, optionsOf('maxPool', options, MAX_OPTIONS)) as DeviceBuffer<T>;
}

/** The mean of each window. The axes are as in `maxPool`. */
export function avgPool<T extends DType>(
  x: DeviceBuffer<T>,
  size: PerAxis,
  options?: AvgPoolOptions,
  ...extra: []
): DeviceBuffer<FloatOf<T>> {
  checkNoMore('avgPool', 3, extra);
  return applyPool('avgPool', x, size, optionsOf('avgPool', options, AVG_OPTIONS)) as DeviceBuffer<FloatOf<T>>;
}
