import { DTypeError, ShapeError } from '../ir/errors.js';
import { sameNumbers, showShape } from '../ir/shape.js';
import { COPY } from '../ops/copy.js';
import { ELEMENTWISE } from '../ops/elementwise.js';
import { FORMULAS } from '../ops/formula.js';
import { chosen } from '../ops/guard.js';
import { apply, type Context } from '../ops/operation.js';
import { reshaped } from '../ops/views.js';
import { Handle, ScalarHandle } from '../runtime/handle.js';
import { checkNoMore } from '../runtime/options.js';
import { inScope } from '../runtime/ownership.js';
import { callWithout, describeValue, refuseAsync } from '../runtime/refusals.js';
import { runtimeOf, type Runtime } from '../runtime/runtime.js';
import { buffersOf, matchingBuffers, withBuffers } from '../runtime/trees.js';
import { checkScalar, deriveScalar } from '../steps/host-scalar.js';
import type { View } from '../steps/view.js';
import { Branch, ReadOnly } from '../transforms/branch.js';
import type { DeviceBuffer } from './buffer.js';
import { Generators } from './rng.js';
import type { Scalar } from './scalar.js';

/** @internal The views of `other`, which must be like `first` in all but its buffers' values. */
export function agreeing(op: string, runtime: Runtime, first: unknown, other: unknown, what: string): View[] {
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

/** @internal A `bool` with no axes, in memory that the user cannot write. */
export function truthOf(op: string, runtime: Runtime, context: Context, test: unknown): View {
  const view = runtime.use(`${op}'s test`, test);
  if (view.form.size !== 1) {
    throw new ShapeError(
      `${op}: the test needs one element, not shape ${showShape(view.shape)}. Reduce it with any() or all(), or choose for each element with where`,
    );
  }
  return reshaped(context, apply(context, COPY, [view], { name: op, dtype: 'bool' }), []);
}

/** @internal `ifTrue` where `taken`, else `ifFalse`, as new buffers. */
export function choose(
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
        runtime.within(new ReadOnly(new Branch(context, where), why, () => true), () => callWithout(op, fn));
      const first = run(ifTrue, taken);
      const second = run(ifFalse, apply(context, ELEMENTWISE, [taken], FORMULAS.not));
      const result = choose(op, runtime, context, taken, first, second, "the first branch's result") as Result;
      const generators = new Generators(op, second);
      for (const place of generators.replacedIn(first)) generators.states.delete(place);
      return generators.into(result);
    }),
  );
}
