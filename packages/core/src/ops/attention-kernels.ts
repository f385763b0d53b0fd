/** Attention's arguments, their checks, and their lowering to the two kinds of kernel. */
import { isFloat, VALUE_TYPE } from '../ir/dtype.js';
import { DTypeError, IndexError, ShapeError, showValue } from '../ir/errors.js';
import { broadcastStrides, denseForm, Form, formOf } from '../ir/form.js';
import { MAX_ALIGN, runsKind, type Kernel, type KernelOperand, type PerSequence } from '../ir/kernel.js';
import { COUNTED_OPERANDS, MAX_ATTENTION_LENGTH } from '../ir/kinds/attention.js';
import { contiguousStrides, pick, showShape } from '../ir/shape.js';
import { deriveScalar, HostScalar } from '../steps/host-scalar.js';
import { Step, type Argument, type ScalarSource, type Sink } from '../steps/sink.js';
import { operandOf, StepBuilder } from '../steps/step-builder.js';
import { View } from '../steps/view.js';
import { copy } from './copy.js';
import { masking } from './guard.js';
import {
  apply,
  argumentKind,
  defineOperation,
  memoFor,
  overLeadingAxes,
  type ArgumentKind,
  type Context,
  type Operation,
} from './operation.js';

/**
 * The arguments are Q, K and V, and then these three, each `false` where there is none. Those of the gradient go on
 * with the result, its log-sum-exp and its cotangent.
 */
export const [MASK, KEY_LENGTH, QUERY_OFFSET] = [3, 4, 5];
export const ARGUMENTS = 6;

export interface Attending {
  readonly scale: number;
  readonly causal: boolean;
  readonly window: number | undefined;
  /** Whether the log-sum-exp is a second result. */
  readonly logSumExp: boolean;
}

export type Axes = readonly [batch: number, heads: number, length: number, size: number];

export function checkAttention(kinds: readonly ArgumentKind[]): void {
  const [q, k, v] = kinds as [Form, Form, Form];
  const refuse = (rule: string): never => {
    throw new ShapeError(
      `attention: ${rule}: q is ${showShape(q.shape)}, k is ${showShape(k.shape)} and v is ${showShape(v.shape)}`,
    );
  };
  if ([q, k, v].some(({ shape }) => shape.length !== 4)) refuse('needs the axes [batch, heads, length, size]');
  if (!isFloat(q.dtype) || k.dtype !== q.dtype || v.dtype !== q.dtype)
    throw new DTypeError(`attention: q, k and v need one float dtype, not ${q.dtype}, ${k.dtype} and ${v.dtype}`);
  const [[batch, heads, queries, size], [, keyHeads, keys]] = [q.shape as Axes, k.shape as Axes];
  if (k.shape[0] !== batch || v.shape[0] !== batch) refuse('the batches must be equal');
  if (v.shape[1] !== keyHeads || v.shape[2] !== keys) refuse('k and v must have the same heads and length');
  if (k.shape[3] !== size) refuse('q and k must have the same size');
  if (heads > 0 && heads % keyHeads !== 0) refuse("k's heads must divide q's");
  if (Math.max(...q.shape, ...v.shape) >= MAX_ATTENTION_LENGTH) refuse(`axes must be below ${MAX_ATTENTION_LENGTH}`);
  const mask = kinds[MASK];
  if (mask instanceof Form) {
    if (mask.dtype !== 'bool' && !isFloat(mask.dtype))
      throw new DTypeError(`attention: a mask is bool, or floats to add, not ${mask.dtype}; cast('bool') first`);
    broadcastStrides('attention: the mask', mask, [batch, heads, queries, keys]);
  }
  for (const place of [KEY_LENGTH, QUERY_OFFSET]) {
    const [form, name] = [kinds[place], place === KEY_LENGTH ? 'keyLength' : 'queryOffset'];
    if (!(form instanceof Form)) continue;
    if (form.dtype !== 'i32') throw new DTypeError(`attention: ${name} must be i32, not ${form.dtype}`);
    broadcastStrides(`attention: ${name}`, form, [batch]);
  }
}

function lengthWithin(length: number, keys: number): number {
  if (Number.isInteger(length) && length >= 0 && length <= keys) return length;
  throw new IndexError(`attention: keyLength must be a whole number from 0 to ${keys}, not ${showValue(length)}`);
}

function wholeOffset(offset: number): number {
  if (Number.isInteger(offset) && Math.abs(offset) <= MAX_ATTENTION_LENGTH) return offset;
  throw new IndexError(
    `attention: queryOffset must be a whole number within ±${MAX_ATTENTION_LENGTH}, not ${showValue(offset)}`,
  );
}

/** A step of its own, so that under `compile` all the layers of a model share one. */
const CHECKED_LENGTHS: Operation<number> = defineOperation({
  name: 'attention',
  lower(sink, args, keys) {
    const { form } = args[0] as View;
    const step = sink.memo.path(CHECKED_LENGTHS, form).remember(() => {
      const b = new StepBuilder('attention', form.shape);
      const length = b.input(0, form);
      const isOutside = b.compare('lt', b.number(1, 'u32'), b.cast(length, 'u32'));
      return b.store(b.failIf(isOutside, 'keyLength', length), 2, denseForm('i32', form.shape));
    });
    return sink.produce(step, [args[0]!, keys]);
  },
  gradient: null,
  batch: overLeadingAxes,
  guard: (context, args, keys, taken) => apply(context, CHECKED_LENGTHS, masking(context, taken, args, 0), keys),
});

export function checkedLength(context: Context, length: Argument, keys: number): Argument {
  if (length instanceof View) return apply(context, CHECKED_LENGTHS, [length], keys);
  if (length instanceof HostScalar) return deriveScalar('keyLength', lengthWithin, [length, keys]);
  return length !== false && lengthWithin(length as number, keys);
}

export function checkedOffset(offset: Argument): Argument {
  if (offset instanceof HostScalar) return deriveScalar('queryOffset', wholeOffset, [offset]);
  return offset instanceof View || offset === false ? offset : wholeOffset(offset as number);
}

/** The axes from the outermost in memory, with the last one last. */
export function axesInMemory({ strides, shape, repeats }: Form): number[] {
  const long = [0, 1, 2].filter((axis) => shape[axis]! > 1 && !repeats);
  const sorted = long.toSorted((a, b) => Math.abs(strides[b]!) - Math.abs(strides[a]!));
  return [0, 1, 2, 3].map((axis) => sorted[long.indexOf(axis)] ?? axis);
}

/** A dense form that lies like `x`, with another last length. */
function formLike(x: Form, size: number): Form {
  const [shape, order] = [x.shape.with(3, size), axesInMemory(x)];
  const dense = contiguousStrides(pick(shape, order));
  const strides = shape.map((_, axis) => dense[order.indexOf(axis)]!);
  return formOf(x.dtype, shape, strides, MAX_ALIGN);
}

export function runsAttention(
  { backend }: Sink,
  kind: 'attention' | 'attentionGrad',
  kinds: readonly ArgumentKind[],
): boolean {
  const [q, , v] = kinds as [Form, Form, Form];
  const optional = kinds.slice(MASK, ARGUMENTS).filter((each) => each instanceof Form).length;
  return (
    runsKind(backend, kind, q.dtype) &&
    VALUE_TYPE[q.dtype] === 'f32' &&
    ![...q.shape.slice(1), ...v.shape.slice(1)].includes(0) &&
    Math.max(q.shape[3]!, v.shape[3]!) <= (backend.limits.headSize ?? Infinity) &&
    COUNTED_OPERANDS[kind] + optional <= backend.limits.operands
  );
}

/** The form of the copy that a kernel needs, if it cannot read the argument at `place` as it is. */
function copyFor(kinds: readonly ArgumentKind[], place: number): Form | null {
  const [form, { dtype }] = [kinds[place], kinds[0] as Form];
  if (!(form instanceof Form) || place === KEY_LENGTH || place === QUERY_OFFSET) {
    return form instanceof Form && form.strides[0]! < 0 ? denseForm('i32', form.shape) : null;
  }
  const goesBack = form.strides.some((stride) => stride < 0);
  if (place === MASK) {
    const isKnown = ['bool', 'f32', dtype].includes(form.dtype);
    return goesBack || !isKnown ? denseForm(isKnown ? form.dtype : 'f32', form.shape) : null;
  }
  const fits = form.shape.length === 3 ? form.contiguous : !goesBack && (form.shape[3] === 1 || form.strides[3] === 1);
  return fits ? null : denseForm(form.dtype, form.shape);
}

type Lowering = (sink: Sink, args: readonly Argument[]) => View[];

function lower(given: readonly ArgumentKind[], { scale, causal, window, logSumExp }: Attending): Lowering {
  const copies = given.map((_, place) => copyFor(given, place));
  const kinds = given.map((kind, place) => copies[place] ?? kind);
  const [q, k, v] = given as [Form, Form, Form];
  const [[batch, heads, queries, size], [, keyHeads, keys, valueSize]] = [q.shape as Axes, v.shape as Axes];
  const isGradient = given.length > ARGUMENTS;
  const results = isGradient
    ? [formLike(q, size), formLike(k, size), formLike(v, valueSize)]
    : [formLike(q, valueSize), ...(logSumExp ? [denseForm('f32', [batch, heads, queries])] : [])];

  const [sources, operands, scalars]: [number[], KernelOperand[], ScalarSource[]] = [[], [], []];
  const add = (place: number, form: Form, strides: readonly number[]): number => {
    sources.push(place);
    return operands.push(operandOf(form, place >= kinds.length, strides)) - 1;
  };
  [...kinds, ...results].forEach((kind, place) => {
    if (place >= MASK && place < ARGUMENTS) return;
    const { shape, strides } = kind as Form;
    add(place, kind as Form, shape.length === 3 ? [heads * queries, queries, 1] : strides.with(3, 1));
  });
  const optional = (place: number, shape: number[]): PerSequence | undefined => {
    const kind = kinds[place];
    if (kind instanceof Form) return { operand: add(place, kind, broadcastStrides('attention', kind, shape)) };
    return kind === 'number' ? { slot: scalars.push({ dtype: 'i32', argument: place, fixed: 0 }) - 1 } : undefined;
  };
  const mask = optional(MASK, [batch, heads, queries, keys]);
  const [keyLength, queryOffset] = [optional(KEY_LENGTH, [batch]), optional(QUERY_OFFSET, [batch])];
  const kernel = {
    ...(isGradient ? { kind: 'attentionGrad' } : { kind: 'attention', logSumExp }),
    ...{ batch, heads, keyHeads, queries, keys, size, valueSize, scale: Math.fround(scale), causal },
    ...(window !== undefined && { window }),
    ...(mask && 'operand' in mask && { mask: mask.operand }),
    ...(keyLength && { keyLength }),
    ...(queryOffset && { queryOffset }),
    operands,
  } as unknown as Kernel;
  const name = isGradient ? 'gradient of attention' : 'attention';
  const step = new Step(name, batch > 0 ? kernel : null, sources, scalars, results[0]!);
  return (sink, args) => {
    const all = args.map((arg, place) => (copies[place] ? copy(sink, name, arg as View, copies[place].dtype) : arg));
    const made = results.map((form) => sink.allocate(form));
    sink.run(step, all.concat(made));
    return made;
  };
}

/** Either kernel, by the count of the arguments. */
export function lowerAttention(sink: Sink, args: readonly Argument[], attending: Attending): View[] {
  const { scale, causal, window, logSumExp } = attending;
  const known = memoFor(sink.memo.path(lower, args.length, scale, causal, window, logSumExp), args);
  return known.remember(() => lower(args.map(argumentKind), attending))(sink, args);
}
