import { CustosError, DTypeError, ShapeError, showValue } from '../ir/errors.js';
import { sameNumbers, showShape } from '../ir/shape.js';
import type { Storage } from '../memory/storage.js';
import { COPY } from '../ops/copy.js';
import { ELEMENTWISE } from '../ops/elementwise.js';
import { FORMULAS } from '../ops/formula.js';
import { chosen } from '../ops/guard.js';
import { apply, type Context } from '../ops/operation.js';
import { reshaped } from '../ops/views.js';
import { Handle, ScalarHandle } from '../runtime/handle.js';
import { checkNoMore, optionsOf } from '../runtime/options.js';
import { dispose, inScope, keep, unkeep } from '../runtime/ownership.js';
import { callWithout, describeValue, refuseAsync } from '../runtime/refusals.js';
import { runtimeOf, type Runtime } from '../runtime/runtime.js';
import { buffersOf, mapLeaves, matchingBuffers, withBuffers } from '../runtime/trees.js';
import { checkScalar, deriveScalar } from '../steps/host-scalar.js';
import type { View } from '../steps/view.js';
import { Branch, ReadOnly } from '../transforms/branch.js';
import { scanned, traceBody } from '../transforms/scan.js';
import type { Routine } from '../transforms/routine.js';
import type { DeviceBuffer } from './buffer.js';
import type { Scalar } from './scalar.js';
import type { Unshaped } from './types.js';

/** The views of `other`, which must be like `first` in all but its buffers' values. */
function agreeing(op: string, runtime: Runtime, first: unknown, other: unknown, what: string): View[] {
  const forms = buffersOf(op, first).map(({ view }) => view.form);
  return matchingBuffers(op, first, other, what, true).map((buffer, place) => {
    const view = runtime.use(op, buffer);
    const { dtype, shape } = forms[place]!;
    if (view.dtype === dtype && sameNumbers(view.shape, shape)) return view;
    const Refusal = view.dtype === dtype ? ShapeError : DTypeError;
    throw new Refusal(
      `${op}: ${what} must keep each buffer's dtype and shape, and has ${view.dtype} ${showShape(view.shape)} for ` +
        `${dtype} ${showShape(shape)}. Use cast, reshape or broadcastTo on one of them`,
    );
  });
}

/** A `bool` with no axes, in memory that the user cannot write. */
function truthOf(op: string, runtime: Runtime, context: Context, test: unknown): View {
  const view = runtime.use(`${op}'s test`, test);
  if (view.form.size !== 1) {
    throw new ShapeError(
      `${op}: the test needs one element, not shape ${showShape(view.shape)}. Reduce it with any() or all(), or choose for each element with where`,
    );
  }
  return reshaped(context, apply(context, COPY, [view], { name: op, dtype: 'bool' }), []);
}

/** `ifTrue` where `taken`, else `ifFalse`, as new buffers. */
function choose(
  op: string,
  runtime: Runtime,
  context: Context,
  taken: View,
  ifTrue: unknown,
  ifFalse: unknown,
  what: string,
): unknown {
  const firsts = agreeing(op, runtime, ifFalse, ifTrue, what);
  return withBuffers(op, ifFalse, (place, buffer) =>
    runtime.own(chosen(context, taken, firsts[place]!, runtime.use(op, buffer))),
  );
}

/**
 * What `ifTrue` gives if `test` holds, else what `ifFalse` gives. With a buffer as the test both run, and the one not
 * taken fails no check and adds nothing to a gradient.
 */
export function cond<Result>(
  test: boolean | Scalar | DeviceBuffer,
  ifTrue: () => Result,
  ifFalse: () => Result,
  ...extra: []
): Result {
  const op = 'cond';
  checkNoMore(op, 3, extra);
  for (const fn of [ifTrue, ifFalse]) refuseAsync(op, fn);
  if (typeof test === 'boolean') return callWithout(op, test ? ifTrue : ifFalse);
  if (test instanceof ScalarHandle) {
    const truth = deriveScalar('truth', (value) => Number(value !== 0), [checkScalar(op, test.host)]);
    truth.program?.pin(truth);
    return callWithout(op, truth.value ? ifTrue : ifFalse);
  }
  if (!(test instanceof Handle))
    throw new DTypeError(`${op}: the test is a boolean, a Scalar or a buffer, not ${describeValue(test)}`);
  const runtime = runtimeOf(test);
  const why =
    'both branches of cond run, so neither may write to a buffer from outside. Return the new value, and write it afterwards';
  return inScope(runtime, 'the end of the cond that made it', () =>
    runtime.settling((context) => {
      const taken = truthOf(op, runtime, context, test);
      const run = (fn: () => Result, where: View): Result =>
        runtime.within(new ReadOnly(new Branch(context, where), why, true), () => callWithout(op, fn));
      const first = run(ifTrue, taken);
      const second = run(ifFalse, apply(context, ELEMENTWISE, [taken], FORMULAS.not));
      return choose(op, runtime, context, taken, first, second, "the first branch's result") as Result;
    }),
  );
}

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
  const found = [
    ...xs.map(({ shape }) => `shape ${showShape(shape)}`),
    ...(given === undefined ? [] : [`length ${showValue(given)}`]),
  ];
  throw new ShapeError(
    `scan: the first axis of each buffer in xs, and length, must be one whole number: ${found.slice(0, 8).join(', ')}`,
  );
}

/**
 * Passes a carry through `fn` for each row of `xs`, and stacks what else it gives. `fn` runs only to be traced, so it
 * must do the same at every step: what changes belongs in the carry.
 */
export function scan<Carry, Xs, Y>(
  fn: (carry: Carry, x: Unshaped<Xs>) => readonly [carry: NoInfer<Carry>, y: Y],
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
  const [first] = buffersOf(op, [init, xs]);
  if (!first) throw new CustosError(`${op}: needs a buffer in init or in xs, to tell the device`);
  const runtime = runtimeOf(first);
  const [carry, rows] = [init, xs].map((tree) => buffersOf(op, tree).map((buffer) => runtime.use(op, buffer))) as [
    View[],
    View[],
  ];
  const length = lengthOf(rows, given);
  let y: unknown;

  const body = (routine: Routine, own: readonly View[], row: readonly View[]): View[] => {
    const made: Storage[] = [];
    const outer = runtime.made;
    runtime.made = made;
    let outputs!: View[];
    const call = (): void => {
      const [before, x] = [
        withBuffers(op, init, (place) => runtime.borrow(own[place]!)),
        withBuffers(op, xs, (place) => runtime.borrow(row[place]!)),
      ];
      const result: unknown = fn(before as Carry, x as Unshaped<Xs>);
      if (!Array.isArray(result) || result.length !== 2)
        throw new CustosError(`${op}: the function must return [carry, y]. For no y, return [carry, null]`);
      y = mapLeaves(op, result[1], (leaf) => {
        if (leaf === null || leaf === undefined || leaf instanceof Handle) return leaf;
        throw new DTypeError(`${op}: y holds buffers or null, not ${describeValue(leaf)}`);
      });
      outputs = [
        ...agreeing(op, runtime, init, result[0], 'the carry'),
        ...buffersOf(op, y).map((buffer) => runtime.use(op, buffer)),
      ];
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
    return [treeOf(init, 0), treeOf(y, carry.length)];
  });
}

const END_OF_STEP = "the end of scan's function, which is only traced. Return it in the carry or in y";

export interface WhileLoopOptions {
  /** The loop ends after this many steps, whatever the test says. */
  readonly maxSteps?: number | undefined;
}

/** Steps are queued in runs of a quarter of those so far, within these bounds. At most one run is wasted. */
const [SHORTEST_RUN, LONGEST_RUN] = [4, 128];

/**
 * What `while (await test(state).item()) state = body(state)` gives, without waiting for the device at each step. `body`
 * may run past the end, unseen, so it may not write or draw.
 */
export function whileLoop<State>(
  test: (state: State) => DeviceBuffer,
  body: (state: State) => NoInfer<State>,
  init: State,
  options?: WhileLoopOptions,
  ...extra: []
): Promise<{ state: State; steps: number }> {
  const op = 'whileLoop';
  checkNoMore(op, 4, extra);
  for (const fn of [test, body]) refuseAsync(op, fn);
  const { maxSteps = Infinity } = optionsOf(op, options, ['maxSteps']);
  if (!(Number.isInteger(maxSteps) || maxSteps === Infinity) || maxSteps < 0)
    throw new CustosError(`${op}: maxSteps is a whole number, 0 or more, not ${showValue(maxSteps)}`);
  const [first] = buffersOf(op, init) as DeviceBuffer[];
  if (!first) throw new CustosError(`${op}: needs a buffer in its state`);
  const { runtime, device } = first;
  if (runtime.context !== runtime.plain) {
    throw new CustosError(
      `${op}: it waits for the device, so it cannot run under compile, vmap, scan, cond or a gradient. Use scan with a ` +
        'length, and cond to leave the state as it is once the test fails',
    );
  }
  const why = `${op} may run past its end, so it may not write to a buffer from outside, or draw from an outside Rng. Put what changes in the state`;
  type Progress = readonly [state: State, taken: DeviceBuffer];
  const step = ([state, count]: Progress): Progress =>
    runtime.settling((context) => {
      const taken = truthOf(
        op,
        runtime,
        context,
        runtime.within(new ReadOnly(context, why), () => test(state)),
      );
      const next = runtime.within(new ReadOnly(new Branch(context, taken), why), () => body(state));
      return [
        choose(op, runtime, context, taken, next, state, "the body's result") as State,
        count.add(runtime.borrow<DeviceBuffer>(taken)),
      ];
    });

  const run = async (): Promise<{ state: State; steps: number }> => {
    let [state, steps] = [init, 0];
    let owned: Handle[] = [];
    try {
      for (let isDone = maxSteps === 0; !isDone;) {
        const planned = Math.min(Math.max(SHORTEST_RUN, Math.floor(steps / 4)), LONGEST_RUN, maxSteps - steps);
        let progress: Progress | undefined;
        for (let i = 0; i < planned; i++) {
          progress = inScope(runtime, `the end of the ${op} step that made it`, () =>
            step(progress ?? [state, device.zeros([], { dtype: 'i32' })]),
          );
          owned.forEach(dispose);
          owned = buffersOf(op, progress).map(keep);
        }
        state = progress![0];
        const taken = Number(await progress![1].item());
        steps += taken;
        isDone = taken < planned || steps === maxSteps;
      }
      // All but the count, which is last, is the caller's now.
      owned.splice(0, owned.length - 1).forEach(unkeep);
      return { state, steps };
    } finally {
      owned.forEach(dispose);
    }
  };
  return run();
}
