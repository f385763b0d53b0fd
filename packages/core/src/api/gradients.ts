import { AllocFlag } from '../backend/ptr.js';
import { isInexact, type DType } from '../ir/dtype.js';
import { CustosError, DTypeError, refuseComplex, ShapeError } from '../ir/errors.js';
import type { Form } from '../ir/form.js';
import { sameNumbers, showShape } from '../ir/shape.js';
import { cloned, converted, CREATE, filled, type ArrayType } from '../ops/copy.js';
import { eye } from '../ops/create.js';
import { apply, type Context } from '../ops/operation.js';
import { BROADCAST, moveAxis, reshaped } from '../ops/views.js';
import { Handle } from '../runtime/handle.js';
import { checkNoMore } from '../runtime/options.js';
import { inScope } from '../runtime/ownership.js';
import { callWithout, describeValue, refuseAsync } from '../runtime/refusals.js';
import { runtimeOf, type Runtime } from '../runtime/runtime.js';
import { buffersOf, isRecord, mapLeaves, matchingBuffers, withBuffers } from '../runtime/trees.js';
import { allLanes, type View } from '../steps/view.js';
import { Batcher } from '../transforms/batcher.js';
import { Tape } from '../transforms/tape.js';
import type { DeviceBuffer } from './buffer.js';
import type { AnyBuffer } from './types.js';

/** An array or a record of buffers, which may nest. */
export type GradientInputs = readonly unknown[] | object;

/** The same form as the inputs. */
export type Gradients<Inputs> = Inputs extends AnyBuffer
  ? Inputs
  : Inputs extends ReadonlyMap<infer Key, infer Item>
    ? Map<Key, Gradients<Item>>
    : { -readonly [Key in keyof Inputs]: Gradients<Inputs[Key]> };

export interface ValueAndGradients<Value, Inputs> {
  value: Value;
  grads: Gradients<Inputs>;
}

/** A value, and anything else that the function has to give, which is not differentiated. */
export interface WithAux<Value, Aux> {
  readonly value: Value;
  readonly aux: Aux;
}

const AUX_ADVICE = '. To return more beside the value, write { value, aux }';

/** The tapes that are recording, on any device. */
const recording: { readonly runtime: Runtime; readonly tape: Tape }[] = [];

interface Recorded {
  readonly runtime: Runtime;
  readonly tape: Tape;
  /** `value`, and `aux` if there is one. */
  readonly returned: { readonly value: unknown };
  /** Of the buffers in the value. */
  readonly outputs: readonly View[];
}

function checkFloats(op: string, what: string, tree: unknown, advice: string = ''): Handle[] {
  const buffers: Handle[] = [];
  mapLeaves(op, tree, (leaf) => {
    if (!(leaf instanceof Handle))
      throw new DTypeError(`${op}: ${what} must be buffers, not ${describeValue(leaf)}${advice}`);
    if (!isInexact(leaf.view.dtype))
      throw new DTypeError(
        `${op}: only floats have gradients, so ${what} must be floats, not ${leaf.view.dtype}; cast first`,
      );
    buffers.push(leaf);
  });
  if (buffers.length === 0) throw new CustosError(`${op}: ${what} must hold at least one buffer`);
  return buffers;
}

function isWithAux(given: unknown): given is WithAux<unknown, unknown> {
  if (given instanceof Handle || !isRecord(given)) return false;
  return 'value' in given && 'aux' in given && Object.keys(given).length === 2;
}

/** Runs `fn` under a tape, and then `use`. */
function recorded<R>(op: string, fn: () => unknown, inputs: unknown, use: (context: Context, found: Recorded) => R): R {
  refuseAsync(op, fn);
  const buffers = checkFloats(op, 'the inputs', inputs);
  const runtime = runtimeOf(buffers[0]!);
  const viewOf = (buffer: Handle): View => runtime.use(op, buffer);
  const tape = new Tape(runtime.context, buffers.map(viewOf));
  const depth = recording.push({ runtime, tape }) - 1;
  try {
    const given = runtime.within(tape, () => callWithout(op, fn));
    recording.pop();
    const returned = isWithAux(given) ? given : { value: given };
    const outputs = checkFloats(op, "the function's results", returned.value, AUX_ADVICE).map(viewOf);
    return runtime.settling((context) => use(context, { runtime, tape, returned, outputs }));
  } finally {
    if (recording.length > depth) recording.pop();
    tape.release();
  }
}

function onlyOutput(op: string, { returned, outputs }: Recorded): View {
  if (returned.value instanceof Handle) return outputs[0]!;
  throw new DTypeError(`${op}: the function must return one buffer${AUX_ADVICE}`);
}

/** A contiguous buffer with memory of its own. `pull` has left `g` pending, and nothing else may hold it. */
function ownGradient({ runtime }: Recorded, context: Context, like: ArrayType, g: View | null): Handle {
  let own = g ?? filled(context, 'gradient', like, 0);
  const { block, form, offset, dynamic } = allLanes(own);
  // The pool rounds sizes up. A trace does not, and its copy spares it the part that is not the gradient.
  const room = context.sink.fuses ? form.bytes : 2 * form.bytes + 16;
  // A wrapper's memory is someone else's, however few hold it here.
  const alone = block.holds === 1 && block.memory === block;
  if (g && !(alone && form.contiguous && offset === 0 && !dynamic && block.bytes <= room))
    own = cloned(context, 'gradient', g);
  return runtime.own(own, AllocFlag.BorrowedCache);
}

function pulledBack(op: string, context: Context, found: Recorded, inputs: unknown, seeds: readonly View[]): never {
  const { tape, returned, outputs } = found;
  const gradients = tape.pull(context, outputs, seeds);
  const grads = withBuffers(op, inputs, (place) => ownGradient(found, context, tape.inputs[place]!, gradients[place]!));
  return ('aux' in returned ? { ...returned, grads } : { value: returned.value, grads }) as never;
}

/** Runs `fn`, which gives one value, and finds that value's gradient with respect to each input. */
export function valueAndGrad<Value extends DeviceBuffer, const Inputs extends GradientInputs>(
  fn: () => Value,
  inputs: Inputs,
): ValueAndGradients<Value, Inputs>;
export function valueAndGrad<Value extends DeviceBuffer, Aux, const Inputs extends GradientInputs>(
  fn: () => WithAux<Value, Aux>,
  inputs: Inputs,
): ValueAndGradients<Value, Inputs> & { aux: Aux };
export function valueAndGrad(fn: () => unknown, inputs: unknown, ...extra: []): unknown {
  checkNoMore('valueAndGrad', 2, extra);
  return gradientOf('valueAndGrad', fn, inputs, 'vjp');
}

function gradientOf(op: string, fn: () => unknown, inputs: unknown, other: string): { grads: unknown } {
  return recorded(op, fn, inputs, (context, found) => {
    const { form } = onlyOutput(op, found);
    if (form.isComplex) refuseComplex(op, form.dtype, 'has no gradient, since a loss is real');
    if (form.size !== 1)
      throw new ShapeError(
        `${op}: the function must return one value, not shape ${showShape(form.shape)}. Reduce it, or use ${other}`,
      );
    return pulledBack(op, context, found, inputs, [filled(context, 'gradient', form, 1)]);
  });
}

/** @internal */
export function asCotangent(op: string, context: Context, given: View, of: Form, what: string = 'cotangent'): View {
  if (sameNumbers(given.shape, of.shape)) return converted(context, op, given, of.dtype);
  throw new ShapeError(
    `${op}: a ${what} of shape ${showShape(given.shape)} for a value of shape ${showShape(of.shape)}`,
  );
}

/** As `valueAndGrad` for results of any shape: the gradients of the sum of the results times `cotangent`. */
export function vjp<Value extends GradientInputs, Aux, const Inputs extends GradientInputs>(
  fn: () => WithAux<Value, Aux>,
  inputs: Inputs,
  cotangent: GradientInputs,
): ValueAndGradients<Value, Inputs> & { aux: Aux };
export function vjp<Value extends GradientInputs, const Inputs extends GradientInputs>(
  fn: () => Value,
  inputs: Inputs,
  cotangent: GradientInputs,
): ValueAndGradients<Value, Inputs>;
export function vjp(fn: () => unknown, inputs: unknown, cotangent: unknown, ...extra: []): unknown {
  checkNoMore('vjp', 3, extra);
  return recorded('vjp', fn, inputs, (context, found) => {
    const seeds = matchingBuffers('vjp', found.returned.value, cotangent, 'the cotangents').map((buffer, place) =>
      asCotangent('vjp', context, found.runtime.use('vjp', buffer), found.outputs[place]!.form),
    );
    return pulledBack('vjp', context, found, inputs, seeds);
  });
}

/** The backward pass is linear in the cotangents, and its own backward pass takes the inputs' tangents to the outputs'. */
function pushForward(context: Context, { tape, outputs }: Recorded, tangents: readonly View[]): (View | null)[] {
  const { below } = tape;
  const cotangents = outputs.map(({ dtype, shape }) =>
    apply(below, BROADCAST, [filled(below, 'jvp', { dtype, shape: [] }, 0)], shape),
  );
  const second = new Tape(below, cotangents, false);
  try {
    return second.pull(context, tape.pull(second, outputs, cotangents), tangents);
  } finally {
    second.release();
  }
}

/** Runs `fn`, and finds how its results move as the inputs move by `tangents`, which have the inputs' form. */
export function jvp<Value extends GradientInputs, Aux>(
  fn: () => WithAux<Value, Aux>,
  inputs: GradientInputs,
  tangents: GradientInputs,
): { value: Value; tangent: Value; aux: Aux };
export function jvp<Value extends GradientInputs>(
  fn: () => Value,
  inputs: GradientInputs,
  tangents: GradientInputs,
): { value: Value; tangent: Value };
export function jvp(fn: () => unknown, inputs: unknown, tangents: unknown, ...extra: []): unknown {
  checkNoMore('jvp', 3, extra);
  return recorded('jvp', fn, inputs, (context, found) => {
    const { runtime, tape, returned, outputs } = found;
    const seeds = matchingBuffers('jvp', inputs, tangents, 'the tangents').map((buffer, place) =>
      asCotangent('jvp', context, runtime.use('jvp', buffer), tape.inputs[place]!.form, 'tangent'),
    );
    const moved = pushForward(context, found, seeds);
    const tangentAt = (place: number): Handle => ownGradient(found, context, outputs[place]!, moved[place]!);
    return { ...returned, tangent: withBuffers('jvp', returned.value, tangentAt) };
  });
}

/** One pass for all the rows, or for all the columns where those are fewer. */
function derivatives(op: string, fn: () => unknown, x: unknown): never {
  if (!(x instanceof Handle))
    throw new DTypeError(`${op}: takes one buffer, as in ${op}(() => f(x), x), not ${describeValue(x)}`);
  const find = (context: Context, found: Recorded): Handle => {
    const [input, output] = [found.tape.inputs[0]!, onlyOutput(op, found)];
    for (const { form } of [input, output])
      if (form.isComplex) refuseComplex(op, form.dtype, 'has a derivative for each part');
    const isForward = input.form.size < output.form.size;
    const { dtype, shape, size } = (isForward ? input : output).form;
    const batcher = new Batcher(context, size, false);
    const basis = apply(context, CREATE, [], (sink) => eye(sink, [size, size], 0, { dtype, kind: undefined }));
    const seeds = [batcher.laneOf(reshaped(context, basis, [size, ...shape]))];
    const [lane] = isForward ? pushForward(batcher, found, seeds) : found.tape.pull(batcher, [output], seeds);
    const like = { dtype: input.dtype, shape: [...output.shape, ...input.shape] };
    if (!lane) return ownGradient(found, context, like, null);
    const all = isForward ? moveAxis(context, batcher.spread(lane), 0, lane.shape.length) : batcher.spread(lane);
    return ownGradient(found, context, like, reshaped(context, converted(context, op, all, input.dtype), like.shape));
  };
  return inScope(runtimeOf(x), `the end of the ${op} call that made it`, () => recorded(op, fn, x, find)) as never;
}

/** The derivative of each element of `fn`'s value by each element of `x`, in the shape `[...value, ...x]`. */
export function jacobian<T extends DType>(fn: () => DeviceBuffer, x: DeviceBuffer<T>, ...extra: []): DeviceBuffer<T> {
  checkNoMore('jacobian', 2, extra);
  return derivatives('jacobian', fn, x);
}

/** The second derivatives of `fn`'s one value, in the shape `[...x, ...x]`. */
export function hessian<T extends DType>(fn: () => DeviceBuffer, x: DeviceBuffer<T>, ...extra: []): DeviceBuffer<T> {
  checkNoMore('hessian', 2, extra);
  return derivatives('hessian', () => gradientOf('hessian', fn, x, 'jacobian').grads, x);
}

/** A function that gives what `fn` gives. A gradient keeps none of its intermediates, and computes them again. */
export function checkpoint<Args extends unknown[] = DeviceBuffer[], Result = unknown>(
  fn: (...args: Args) => Result,
  ...extra: []
): (...args: Args) => Result {
  checkNoMore('checkpoint', 1, extra);
  refuseAsync('checkpoint', fn);
  return function (this: unknown, ...args) {
    const tapes = [...recording];
    const runtimes = new Set([...tapes.map(({ runtime }) => runtime), ...buffersOf('checkpoint', args).map(runtimeOf)]);
    const scoped = [...runtimes].reduce(
      (inner, runtime) => () => inScope(runtime, 'the end of the checkpoint that made it', inner),
      () => fn.apply(this, args),
    );
    const ends = tapes.map(({ tape }) => tape.enterCheckpoint());
    try {
      return scoped();
    } finally {
      for (const end of ends) end();
    }
  };
}
