/** Indices and slices as users give them. */
import { IndexError, ShapeError } from '../ir/errors.js';
import { checkAxis, type Shape, showShape } from '../ir/shape.js';
import { stacked } from '../ops/assemble.js';
import { CREATE, filled } from '../ops/copy.js';
import { fromHost } from '../ops/create.js';
import { resolveSlice, type AxisSpec, type Cut } from '../ops/cuts.js';
import { survey, type HostData, type Surveyed } from '../ops/host-data.js';
import { apply } from '../ops/operation.js';
import type { View } from '../steps/view.js';
import { Handle, ScalarHandle } from './handle.js';
import type { Runtime } from './runtime.js';

export function surveyed(runtime: Runtime, op: string, data: HostData): Surveyed {
  const found = survey(op, data);
  return runtime.context.replays ? { ...found, rows: found.rows.map((row) => runtime.lasting(row)) } : found;
}

/** Indices from the host are left pending in the sink. */
export function indicesView(runtime: Runtime, op: string, indices: unknown): View {
  const { context } = runtime;
  if (indices instanceof Handle) return runtime.use(op, indices);
  // As scalars of kernels, so that a compiled call has nothing to upload.
  const one = (index: unknown): View => filled(context, op, { dtype: 'i32', shape: [] }, runtime.number(op, index));
  if (indices instanceof ScalarHandle || (runtime.isDeferring && Number.isInteger(indices))) return one(indices);
  if (Array.isArray(indices) && indices.some((index) => index instanceof ScalarHandle))
    return stacked(context, indices.map(one), 0);
  if (typeof indices !== 'number' && !Array.isArray(indices) && !ArrayBuffer.isView(indices))
    return runtime.use(op, indices);
  const data = surveyed(runtime, op, indices as HostData);
  const dtype = data.rows.every((row) => Array.isArray(row) && row.every(Number.isInteger)) ? 'i32' : data.dtype;
  return apply(context, CREATE, [], (sink) => fromHost(sink, op, data, data.shape, { dtype, kind: undefined }));
}

/** An axis that may be left off where there is only one. */
export function onlyAxis(op: string, axis: number | undefined, shape: Shape): number {
  if ((axis === undefined || axis === null) && shape.length !== 1)
    throw new ShapeError(`${op}: name the axis of shape ${showShape(shape)}`);
  return checkAxis(op, axis ?? 0, shape);
}

function unwrap(spec: unknown): unknown {
  if (spec instanceof ScalarHandle) return spec.host;
  return Array.isArray(spec) && spec.some((bound) => bound instanceof ScalarHandle) ? spec.map(unwrap) : spec;
}

/** `'...'` stands for as many whole axes as the other specs leave. */
function withoutEllipsis(rank: number, specs: readonly unknown[]): readonly unknown[] {
  const place = specs.indexOf('...');
  if (place < 0) return specs;
  if (specs.lastIndexOf('...') !== place) throw new IndexError("slice: there may be only one '...'");
  return specs.toSpliced(place, 1, ...new Array<null>(Math.max(0, rank - specs.length + 1)).fill(null));
}

export function cutsOf(shape: Shape, specs: readonly unknown[]): Cut[] {
  return resolveSlice(shape, withoutEllipsis(shape.length, specs).map(unwrap) as AxisSpec[]);
}
