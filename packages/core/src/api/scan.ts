import { CustosError, DTypeError, ShapeError, showValue } from '../ir/errors.js';
import { showShape } from '../ir/shape.js';
import type { Storage } from '../memory/storage.js';
import { Handle } from '../runtime/handle.js';
import { checkNoMore, optionsOf } from '../runtime/options.js';
import { inScope } from '../runtime/ownership.js';
import { describeValue, refuseAsync } from '../runtime/refusals.js';
import { runtimeOf } from '../runtime/runtime.js';
import { buffersOf, mapLeaves, withBuffers } from '../runtime/trees.js';
import type { View } from '../steps/view.js';
import { scanned, traceBody } from '../transforms/scan.js';
import type { Routine } from '../transforms/routine.js';
import type { AnyBuffer, Mapped, Unshaped } from './types.js';
import { agreeing } from './cond.js';
import { Generators } from './rng.js';

const END_OF_STEP = "the end of scan's function, which is only traced. Return it in the carry or in y";

export interface ScanOptions {
  /** The number of steps. Needed only where `xs` holds no buffer. */
  readonly length?: number | undefined;
  /** Goes from the last row to the first. Each `y` still lies at the place of its `x`. */
  readonly reverse?: boolean | undefined;
}

function lengthOf(xs: readonly View[], given: number | undefined): number {
  const lengths = new Set([...xs.map(({ shape }) => shape[0]), ...(given === undefined ? [] : [given])]);
  const [length] = lengths;
  if (lengths.size === 0) throw new ShapeError('scan: xs holds no buffer, so give the number of steps as { length }');
  if (lengths.size === 1 && Number.isSafeInteger(length) && length! >= 0) return length!;
  const found = xs.map(({ shape }) => `shape ${showShape(shape)}`);
  if (given !== undefined) found.push(`length ${showValue(given)}`);
  throw new ShapeError(
    `scan: the first axis of each buffer in xs, and length, must be one whole number: ${found.slice(0, 8).join(', ')}`,
  );
}

/**
 * Passes a carry through `fn` for each row of `xs`, and stacks what else it gives. `fn` runs only to be traced, so it
 * must do the same at every step: what changes belongs in the carry.
 */
export function scan<Carry, Xs, Y>(
  fn: (carry: Carry, x: Unshaped<Xs>) => readonly [carry: NoInfer<Mapped<Carry, AnyBuffer>>, y: Y],
  init: Carry,
  xs: Xs,
  options?: ScanOptions,
  ...extra: []
): [carry: Carry, ys: Unshaped<Y>] {
  const op = 'scan';
  checkNoMore(op, 4, extra);
  refuseAsync(op, fn);
  const { length: given, reverse = false } = optionsOf(op, options, ['length', 'reverse']);
  mapLeaves(op, xs, (leaf) => {
    if (leaf !== null && leaf !== undefined && !(leaf instanceof Handle))
      throw new DTypeError(
        `${op}: xs holds buffers or null, not ${describeValue(leaf)}. Pass host data through device.from`,
      );
  });
  if (typeof init === 'number')
    throw new DTypeError(`${op}: init holds buffers or null, not a number. Pass it through device.from`);
  const [first] = buffersOf(op, [init, xs]);
  if (!first) throw new CustosError(`${op}: needs a buffer in init or in xs, to tell the device`);
  const runtime = runtimeOf(first);
  const viewsOf = (tree: unknown): View[] => buffersOf(op, tree).map((buffer) => runtime.use(op, buffer));
  const [carry, rows] = [viewsOf(init), viewsOf(xs)];
  const length = lengthOf(rows, given);
  const generators = new Generators(op, init);
  let y: unknown;

  const body = (routine: Routine, own: readonly View[], row: readonly View[]): View[] => {
    const made: Storage[] = [];
    const outer = runtime.made;
    runtime.made = made;
    let outputs!: View[];
    const call = (): void => {
      const before = withBuffers(op, init, (place) => runtime.borrow(own[place]!));
      const x = withBuffers(op, xs, (place) => runtime.borrow(row[place]!));
      const result: unknown = fn(generators.into(before) as Carry, x as Unshaped<Xs>);
      if (!Array.isArray(result) || result.length !== 2)
        throw new CustosError(`${op}: the function must return [carry, y]. For no y, return [carry, null]`);
      generators.check(result[0]);
      y = mapLeaves(op, result[1], (leaf) => {
        if (leaf === null || leaf === undefined || leaf instanceof Handle) return leaf;
        throw new DTypeError(`${op}: y holds buffers or null, not ${describeValue(leaf)}`);
      });
      outputs = [...agreeing(op, runtime, init, result[0], 'the carry'), ...viewsOf(y)];
    };
    try {
      runtime.within(routine, () => inScope(runtime, END_OF_STEP, call));
      return outputs;
    } finally {
      runtime.made = outer;
      for (const storage of made) runtime.memory.end(storage, END_OF_STEP);
    }
  };

  return runtime.settling((context) => {
    const routine = traceBody(context, carry, rows, body);
    if (length > 1 && !routine.equals(traceBody(context, carry, rows, body))) {
      throw new CustosError(
        `${op}: the function did different work in two calls, but it is traced, and does not run at each step. Move the ` +
          'JS value that changes into the carry or into xs, as a buffer',
      );
    }
    const results = scanned(context, carry, rows, { length, reverse: Boolean(reverse) }, routine);
    const treeOf = (tree: unknown, start: number): never =>
      withBuffers(op, tree, (place) => runtime.own(results[start + place]!)) as never;
    return [generators.into(treeOf(init, 0)), treeOf(y, carry.length)];
  });
}
