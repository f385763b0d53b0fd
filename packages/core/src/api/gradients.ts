import { Tape } from '../autograd/tape.js';
import { AllocFlag } from '../backend/ptr.js';
import { isFloat } from '../ir/dtype.js';
import { CustosError, DTypeError, ShapeError } from '../ir/errors.js';
import { sameNumbers, showShape } from '../ir/shape.js';
import { castIfNeeded, full } from '../ops/copy.js';
import type { Argument, Sink } from '../steps/sink.js';
import { View } from '../steps/view.js';
import { broadcastTo } from '../ops/views.js';
import { DeviceBuffer } from './buffer.js';
import { checkNoMore } from './options.js';
import { refuseAsync, type Runtime } from './runtime.js';
import { mapLeaves } from './trees.js';

/** An array or a record of buffers, which may nest. */
export type GradientInputs = readonly unknown[] | object;

/** The same form as the inputs. */
export type Gradients<Inputs> = Inputs extends DeviceBuffer
  ? Inputs
  : { -readonly [Key in keyof Inputs]: Gradients<Inputs[Key]> };

export interface ValueAndGradients<Value, Inputs> {
  value: Value;
  grads: Gradients<Inputs>;
}

/** One tape at a time, on any device, since a tape cannot follow another's work. */
let differentiating: Runtime | null = null;

function listInputs(op: string, inputs: unknown): DeviceBuffer[] {
  const buffers: DeviceBuffer[] = [];
  mapLeaves(op, inputs, (leaf) => {
    if (!(leaf instanceof DeviceBuffer))
      throw new DTypeError(`${op}: the inputs are an array or a record of buffers, and one is ${typeof leaf}`);
    if (!isFloat(leaf.dtype))
      throw new DTypeError(`${op}: only floats have gradients, not ${leaf.dtype}; cast the input first`);
    buffers.push(leaf);
  });
  if (buffers.length === 0) throw new CustosError(`${op}: needs at least one input`);
  return buffers;
}

function differentiate<Value extends DeviceBuffer, Inputs>(
  op: string,
  fn: () => Value,
  inputs: Inputs,
  seedFor: (runtime: Runtime, sink: Sink, value: View) => View,
): ValueAndGradients<Value, Inputs> {
  refuseAsync(op, fn);
  if (differentiating) throw new CustosError(`${op}: a call nested in another valueAndGrad or vjp is not supported`);
  const buffers = listInputs(op, inputs);
  const { runtime } = buffers[0]!;
  const tape = new Tape(
    runtime.sink,
    buffers.map((buffer) => runtime.use(op, buffer)),
  );
  differentiating = runtime;
  try {
    runtime.tape = tape;
    const value = fn();
    runtime.tape = null;
    const view = runtime.use(op, value);
    if (!isFloat(view.dtype)) throw new DTypeError(`${op}: the function must return floats, not ${view.dtype}`);
    return runtime.withSink((sink) => {
      const gradients = tape.gradients(view, seedFor(runtime, sink, view)).values();
      const grads = mapLeaves(op, inputs, () => runtime.own(gradients.next().value!, AllocFlag.BorrowedCache));
      return { value, grads: grads as Gradients<Inputs> };
    });
  } finally {
    differentiating = null;
    runtime.tape = null;
    tape.release();
  }
}

/** Runs `fn`, which gives one value, and finds that value's gradient with respect to each input. */
export function valueAndGrad<Value extends DeviceBuffer, const Inputs extends GradientInputs>(
  fn: () => Value,
  inputs: Inputs,
  ...extra: []
): ValueAndGradients<Value, Inputs> {
  checkNoMore('valueAndGrad', 2, extra);
  return differentiate('valueAndGrad', fn, inputs, (_, sink, { form, dtype, shape }) => {
    if (form.size !== 1) {
      throw new ShapeError(
        `valueAndGrad: the function must return one value, not shape ${showShape(shape)}. Reduce it, or use vjp`,
      );
    }
    return full(sink, 'gradient', dtype, shape, 1);
  });
}

function asCotangent(op: string, sink: Sink, given: View, of: View): View {
  if (!sameNumbers(given.shape, of.shape)) {
    throw new ShapeError(
      `${op}: a cotangent of shape ${showShape(given.shape)} for a value of shape ${showShape(of.shape)}`,
    );
  }
  return castIfNeeded(sink, op, broadcastTo(given, of.shape), of.dtype);
}

/** As `valueAndGrad` for a result of any shape: the gradients of the sum of the result times `cotangent`. */
export function vjp<Value extends DeviceBuffer, const Inputs extends GradientInputs>(
  fn: () => Value,
  inputs: Inputs,
  cotangent: DeviceBuffer,
  ...extra: []
): ValueAndGradients<Value, Inputs> {
  checkNoMore('vjp', 3, extra);
  return differentiate('vjp', fn, inputs, (runtime, sink, value) =>
    asCotangent('vjp', sink, runtime.use('vjp', cotangent), value),
  );
}

let forwardDepth = 0;

/** @internal Whether a `customGrad`'s forward function is running, whose kernels the tape need not follow. */
export function insideCustomForward(): boolean {
  return forwardDepth > 0;
}

type CustomBackward = (cotangent: DeviceBuffer, saved: never) => readonly (DeviceBuffer | null)[];

/** `args` are the operation's inputs, then the views of the saved buffers. */
function runBackward(
  runtime: Runtime,
  backward: CustomBackward,
  saved: unknown,
  count: number,
  args: readonly Argument[],
  g: View,
): (View | null)[] {
  const { sink } = runtime;
  return runtime.scope("the end of customGrad's backward function", () => {
    let place = count;
    const restored = mapLeaves('customGrad', saved, (leaf) =>
      leaf instanceof DeviceBuffer ? runtime.borrow(args[place++] as View) : leaf,
    );
    // A kernel of the user's own takes only contiguous buffers.
    const cotangent = g.form.contiguous ? runtime.borrow(g) : runtime.borrow(g).contiguous();
    const returned: unknown = backward(cotangent, restored as never);
    const shares = returned instanceof DeviceBuffer && count === 1 ? [returned] : returned;
    if (!Array.isArray(shares) || shares.length !== count) {
      throw new CustosError(
        `customGrad: backward must return an array of ${count}, with a buffer or null for each input`,
      );
    }
    const views = shares.map((share, input) => {
      if (share === null || !(args[input] instanceof View)) return null;
      const view = asCotangent('customGrad', sink, runtime.use('customGrad', share), args[input]);
      sink.pending.push(view.block.hold());
      return view;
    });
    // Behind a function, the scope does not search it.
    return () => views;
  })();
}

/**
 * Makes an operation with a gradient of its own. `forward` gives the value and whatever `backward` will need, which
 * gives a buffer, or `null` for zero, for each input. Both may use writes and kernels that the tape cannot follow.
 */
export function customGrad<
  Inputs extends unknown[] = DeviceBuffer[],
  Value extends DeviceBuffer = DeviceBuffer,
  Saved = undefined,
>(
  forward: (...inputs: Inputs) => { value: Value; saved?: Saved },
  backward: (cotangent: Value, saved: Saved) => readonly (DeviceBuffer | null)[],
): (...inputs: Inputs) => Value {
  refuseAsync('customGrad', forward);
  refuseAsync('customGrad', backward);
  const op = 'customGrad';
  return (...inputs) => {
    const runtime = inputs.find((input) => input instanceof DeviceBuffer)?.runtime ?? differentiating;
    const tape = runtime?.tape;
    if (!runtime || !tape) return forward(...inputs).value;
    const args = inputs.map((input) => (input instanceof DeviceBuffer ? runtime.use(op, input) : 0));
    let made: ReturnType<typeof forward>;
    forwardDepth++;
    try {
      made = forward(...(inputs.map((input) => (input instanceof DeviceBuffer ? input.detach() : input)) as Inputs));
    } finally {
      forwardDepth--;
    }
    const value = runtime.use(op, made?.value);
    if (tape.follows(op, value)) {
      throw new CustosError(
        `${op}: forward uses a differentiated buffer that is not among its inputs, so its gradient would be lost`,
      );
    }
    const savedViews: View[] = [];
    const saved = mapLeaves(op, made.saved, (leaf) => {
      if (leaf instanceof DeviceBuffer) savedViews.push(runtime.use(op, leaf));
      return leaf;
    });
    const result = runtime.share(new View(value.form, value.block, value.offset, value.dynamic), made.value.storage);
    // The result takes the place of the value, whose handle the caller never sees.
    result.epoch = made.value.epoch;
    const held = savedViews.map((view) => new View(view.form, view.block, view.offset, view.dynamic, {}));
    tape.record(op, [...args, ...held], result.view, (all, _, g) => {
      const shares = runBackward(runtime, backward as unknown as CustomBackward, saved, inputs.length, all, g);
      return (place) => shares[place] ?? null;
    });
    return result as Value;
  };
}
