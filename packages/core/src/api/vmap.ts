import { CustosError, ShapeError, showValue } from '../ir/errors.js';
import { checkAxis } from '../ir/shape.js';
import { cloned } from '../ops/copy.js';
import { moveAxis } from '../ops/views.js';
import { Handle } from '../runtime/handle.js';
import { checkNoMore, optionsOf } from '../runtime/options.js';
import { inScope } from '../runtime/ownership.js';
import { refuseAsync } from '../runtime/refusals.js';
import { runtimeOf } from '../runtime/runtime.js';
import { buffersOf, childAt, isContainer, mapLeaves } from '../runtime/trees.js';
import { Batcher } from '../transforms/batcher.js';
import type { DeviceBuffer } from './buffer.js';
import type { Unshaped } from './types.js';

const OP = 'vmap';

/** An axis, or `null` for none. An array or a record gives one for each of its parts. */
export type BatchAxes = number | null | readonly BatchAxes[] | { readonly [key: string]: BatchAxes };

export interface VmapOptions {
  /** One for all the arguments, or an entry for each. `null` marks what the lanes share. 0 by default. */
  readonly inAxes?: BatchAxes | undefined;
  /** Where the lanes go in the results. `null` marks one that is the same in every lane. 0 by default. */
  readonly outAxes?: BatchAxes | undefined;
}

function axisAt(option: string, axes: unknown, keys: readonly unknown[]): number | null {
  const axis = keys.reduce(childOrSelf, axes);
  if (axis === null || typeof axis === 'number') return axis;
  const where = keys.length > 0 ? ` at ${keys.map(String).join('.')}` : '';
  throw new CustosError(`${OP}: ${option} needs an axis or null for the buffer${where}, not ${showValue(axis)}`);
}

/** The buffers that have lanes. They must agree on how many. */
function findLanes(args: readonly unknown[], inAxes: unknown): { first: Handle; size: number; places: Set<unknown> } {
  if (Array.isArray(inAxes) && inAxes.length !== args.length)
    throw new CustosError(
      `${OP}: inAxes has ${inAxes.length} entries, for ${args.length} arguments. Give null for one that the lanes share`,
    );
  let found: { first: Handle; size: number; path: string } | undefined;
  const places = new Set<unknown>();
  const mapped = args.map((arg, place) => (childOrSelf(inAxes, place) === null ? null : arg));
  mapLeaves(OP, mapped, (leaf, keys) => {
    const axis = leaf instanceof Handle ? axisAt('inAxes', inAxes, keys) : null;
    if (axis === null) return;
    const { shape } = (leaf as Handle).view;
    const path = `argument ${keys.map(String).join('.')}`;
    const size = shape[checkAxis(`${OP}: ${path} needs null in inAxes to be shared`, axis, shape)]!;
    found ??= { first: leaf as Handle, size, path };
    places.add(keys[0]);
    if (size !== found.size)
      throw new ShapeError(
        `${OP}: ${found.path} has ${found.size} lanes, and ${path} has ${size}. Give null in inAxes for what the lanes share`,
      );
  });
  args.forEach((arg, place) => {
    const isList = (Array.isArray(arg) || ArrayBuffer.isView(arg)) && (arg as unknown[]).length > 0;
    if (isList && typeof childOrSelf(inAxes, place) === 'number' && buffersOf(OP, arg).length === 0)
      throw new CustosError(
        `${OP}: argument ${place} is host data. Pass it through device.from, or give null in inAxes to share it`,
      );
  });
  if (!found)
    throw new CustosError(`${OP}: needs at least one buffer with an axis in inAxes, to tell the number of lanes`);
  return { ...found, places };
}

function childOrSelf(axes: unknown, key: unknown): unknown {
  return isContainer(axes) ? childAt(axes, key) : axes;
}

/** A function that applies `fn` to each entry along an axis, in the launches that one entry takes. */
export function vmap<Args extends unknown[] = DeviceBuffer[], Result = unknown>(
  fn: (...args: Args) => Result,
  options?: VmapOptions,
  ...extra: []
): (...args: { [Place in keyof Args]: Args[Place] | Unshaped<Args[Place]> }) => Unshaped<Result> {
  checkNoMore(OP, 2, extra);
  refuseAsync(OP, fn);
  const { inAxes = 0, outAxes = 0 } = optionsOf(OP, options, ['inAxes', 'outAxes']);
  return function (this: unknown, ...args) {
    const { first, size, places } = findLanes(args, inAxes);
    const runtime = runtimeOf(first);
    const batcher = new Batcher(runtime.context, size, true);
    const { below } = batcher;
    const enter = (leaf: unknown, keys: readonly unknown[]): unknown => {
      const axis = leaf instanceof Handle ? axisAt('inAxes', inAxes, keys) : null;
      if (axis === null) return leaf;
      const x = runtime.use(OP, leaf);
      const lane = batcher.laneOf(moveAxis(below, x, checkAxis(OP, axis, x.shape), 0));
      return runtime.share(lane, (leaf as Handle).storage);
    };
    const leave = (leaf: unknown, keys: readonly unknown[]): unknown => {
      if (!(leaf instanceof Handle)) return leaf;
      const [y, axis] = [runtime.use(OP, leaf), axisAt('outAxes', outAxes, keys)];
      const isBatched = batcher.isBatched(y);
      if (axis === null && isBatched)
        throw new CustosError(`${OP}: outAxes is null for a result that differs between the lanes`);
      if (axis === null) return leaf;
      const whole = moveAxis(below, batcher.spread(y), 0, checkAxis(`${OP}: outAxes`, axis, [size, ...y.shape]));
      return isBatched ? runtime.share(whole, leaf.storage) : runtime.own(cloned(below, OP, whole));
    };
    try {
      return inScope(runtime, 'the end of the vmap call that made it', () => {
        const lanes = args.map((arg, place) =>
          places.has(place) ? mapLeaves(OP, arg, (leaf, keys) => enter(leaf, [place, ...keys])) : arg,
        );
        const result = runtime.within(batcher, () => fn.apply(this, lanes as Args));
        return runtime.settling(() => mapLeaves(OP, result, leave));
      }) as never;
    } finally {
      batcher.ended = true;
    }
  };
}
