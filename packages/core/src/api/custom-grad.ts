import { CustosError } from '../ir/errors.js';
import { allAxes } from '../ir/shape.js';
import { nextLife } from '../memory/block.js';
import { cloned } from '../ops/copy.js';
import { ELEMENTWISE } from '../ops/elementwise.js';
import { FORMULAS } from '../ops/formula.js';
import { apply, Direct, type Context } from '../ops/operation.js';
import { RESHAPE } from '../ops/views.js';
import { Handle } from '../runtime/handle.js';
import { inScope } from '../runtime/ownership.js';
import { refuseAsync } from '../runtime/refusals.js';
import { runtimeOf, type Runtime } from '../runtime/runtime.js';
import { buffersOf, withBuffers } from '../runtime/trees.js';
import type { View } from '../steps/view.js';
import { ReadOnly } from '../transforms/branch.js';
import { CUSTOM, OnlySaved, type CustomRule } from '../transforms/custom.js';
import { Tape } from '../transforms/tape.js';
import type { DeviceBuffer } from './buffer.js';
import { asCotangent } from './gradients.js';
import type { AnyBuffer } from './types.js';
import { trustingKernels } from './user-kernel.js';

const OP = 'customGrad';

type Forward = (...inputs: unknown[]) => { value: DeviceBuffer; saved?: unknown };
type Shares = (View | null)[];

/** @internal Calls a user's function in `context`. The views that it gives are left pending there. */
export function callIn(runtime: Runtime, context: Context, fn: () => Shares): Shares {
  let shares!: Shares;
  runtime.within(context, () =>
    inScope(runtime, "the end of customGrad's backward function", () => {
      shares = fn();
      for (const share of shares) if (share) context.sink.pending.push(share.block.hold());
    }),
  );
  return shares;
}

/** A second derivative goes through what `forward` computed and saved. It runs again for that, where a tape can see it. */
function throughSaved(
  runtime: Runtime,
  context: Context,
  run: (inputs: DeviceBuffer[]) => unknown,
  inputs: readonly View[],
  seeds: Shares,
): Shares {
  const own = inputs.map((x) => apply(context, RESHAPE, [x], x.shape));
  const tape = new Tape(context, own, false);
  const why = `a second derivative of ${OP} runs forward again, so it may not write or draw. Save the inputs, and compute from them in backward`;
  try {
    const saved = callIn(runtime, new ReadOnly(tape, why), () =>
      buffersOf(OP, run(own.map((x) => runtime.borrow(x)))).map((buffer) => runtime.use(OP, buffer)),
    );
    return tape.pull(context, saved, seeds);
  } finally {
    tape.release();
  }
}

function attachRule(
  runtime: Runtime,
  forward: Forward,
  backward: (g: DeviceBuffer, saved: unknown) => unknown,
  given: readonly unknown[],
): Handle {
  const places = allAxes(given.length).filter((place) => given[place] instanceof Handle);
  const inputs = places.map((place) => runtime.use(OP, given[place]));
  const forms = inputs.map(({ form }) => form);
  const numbers = given.map((input) => (input instanceof Handle ? null : input));
  const argumentsWith = (buffers: readonly DeviceBuffer[]): unknown[] =>
    numbers.map((input, place) => buffers[places.indexOf(place)] ?? input);
  const detached = places.map((place) => (given[place] as DeviceBuffer).detach());
  const start = nextLife();
  const made = trustingKernels(() => forward(...argumentsWith(detached)));
  const end = nextLife();
  const value = runtime.use(OP, made?.value);
  const { saved } = made;
  const buffers = buffersOf(OP, saved);
  const savedViews = buffers.map((buffer) => runtime.use(OP, buffer));
  const args = [...inputs, value, ...savedViews];
  // An input or the value is read as itself, so that a second derivative needs nothing else of `forward`.
  const sources = buffers.map((buffer, place) => {
    const input = detached.indexOf(buffer as DeviceBuffer);
    return input >= 0 ? input : args.length + (buffer === made.value ? 0 : 1 + place);
  });
  const isDerived = savedViews.map(
    ({ block }, place) =>
      sources[place]! > args.length && (block.life > start || inputs.some((x) => x.block === block)),
  );

  const detachments = detached.map(({ view }) => view.detachment);
  const isOfForward = ({ block: { life }, detachment }: View): boolean =>
    detachments.includes(detachment) || (detachment === null && life > start && life < end);
  const guarded = (context: Context): Context =>
    inputs.some((x) => context.follows(x)) ? new OnlySaved(context, isOfForward) : context;

  const userShares = (context: Context, values: readonly View[], g: View): Shares =>
    callIn(runtime, guarded(context), () => {
      // A kernel of the user's own takes only contiguous buffers, and may work in place.
      const isOwn = g.form.contiguous && g.block.holds === 1 && g.block.memory === g.block;
      const cotangent = runtime.borrow<DeviceBuffer>(isOwn ? g : cloned(context, OP, g));
      const called = nextLife();
      const restored = withBuffers(OP, saved, (place) => runtime.borrow(values[sources[place]!]!));
      const returned = trustingKernels(() => backward(cotangent, restored));
      const shares = returned instanceof Handle && numbers.length === 1 ? [returned] : returned;
      if (!Array.isArray(shares) || shares.length !== numbers.length)
        throw new CustosError(
          `${OP}: backward must return an array of ${numbers.length}, with a buffer or null for each input`,
        );
      return places.map((place, input) => {
        if (shares[place] === null) return null;
        const share = asCotangent(OP, context, runtime.use(OP, shares[place]), forms[input]!);
        // The next call may write to older memory again.
        return share.block.life > called || share.block === cotangent.view.block ? share : cloned(context, OP, share);
      });
    });

  const pull: CustomRule['pull'] = (context, values, [g, ...ofSaved], wanted) => {
    if (wanted[forms.length])
      throw new CustosError(
        `${OP}: forward uses a differentiated buffer that is not among its inputs, so its gradient would be lost`,
      );
    let shares = g ? userShares(context, values, g) : forms.map(() => null);
    const seeds = ofSaved.map((seed, place) => (isDerived[place] ? seed : null));
    if (seeds.some((seed) => seed !== null)) {
      const run = (own: DeviceBuffer[]): unknown => forward(...argumentsWith(own)).saved;
      shares = throughSaved(runtime, context, run, values.slice(0, forms.length), seeds).map((share, input) =>
        share && shares[input]
          ? apply(context, ELEMENTWISE, [share, shares[input]], FORMULAS.add)
          : (share ?? shares[input]!),
      );
    }
    return [...shares, null, ...ofSaved];
  };
  const reads = [...new Set([...sources, ...(isDerived.includes(true) ? allAxes(inputs.length) : [])])];
  return runtime.settling((context) => {
    const [ruled] = apply(context, CUSTOM, args, { inputs: inputs.length, reads, pull });
    const result = runtime.share(ruled!, made.value.storage);
    // The result takes the place of the value, whose handle the caller never sees.
    result.epoch = made.value.epoch;
    return result;
  });
}

/**
 * Makes an operation with a gradient of its own. `forward` gives the value and whatever `backward` will need, which
 * gives a buffer, or `null` for zero, for each input. Both may use writes and kernels that the tape cannot follow.
 */
export function customGrad<
  Inputs extends unknown[] = DeviceBuffer[],
  Value extends AnyBuffer = DeviceBuffer,
  Saved = undefined,
>(
  forward: (...inputs: Inputs) => { value: Value; saved?: Saved },
  backward: (cotangent: Value, saved: Saved) => readonly (AnyBuffer | null)[],
): (...inputs: Inputs) => Value {
  refuseAsync(OP, forward);
  refuseAsync(OP, backward);
  return (...inputs) => {
    const first = inputs.find((input) => input instanceof Handle);
    if (first && runtimeOf(first).context instanceof Direct) return forward(...inputs).value;
    // Without a buffer among the inputs, only the value tells the device.
    const made = first ? undefined : forward(...inputs);
    const found = first ?? made?.value;
    if (!(found instanceof Handle)) return made!.value;
    const run = made ? (): typeof made => made : forward;
    return attachRule(runtimeOf(found), run as unknown as Forward, backward as never, inputs) as Value;
  };
}
