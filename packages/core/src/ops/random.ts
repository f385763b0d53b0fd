/**
 * Philox 4×32-10. The state is four `u32`: the number of draws so far (low word, high word), then the key (the seed's
 * low and high words). Element `i` of a draw, in row-major order, comes from the counter
 * `[i mod 2^32, i div 2^32, draws low, draws high]`.
 */
import type { NodeId } from '../ir/builder.js';
import { BYTES, isFloat, VALUE_TYPE, type DType, type HostValue } from '../ir/dtype.js';
import { CustosError, DTypeError, ShapeError, showValue } from '../ir/errors.js';
import { broadcastStrides, denseForm } from '../ir/form.js';
import { toHostValue } from '../ir/host-value.js';
import { allAxes, checkShape, contiguousStrides, showShape, sizeOf, type Shape } from '../ir/shape.js';
import { convert } from './convert.js';
import { converted, copy } from './copy.js';
import { ELEMENTWISE } from './elementwise.js';
import { FORMULAS } from './formula.js';
import { GATHER } from './gather.js';
import { masking } from './guard.js';
import { apply, defineOperation, overLeadingAxes, type Context, type Operation } from './operation.js';
import { SORT, type Ordering } from './ordered.js';
import { REDUCE } from './reduce.js';
import { moveAxis } from './views.js';
import { WRITING, type Write } from './writes.js';
import type { Argument } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';
import { restride, View } from '../steps/view.js';

type Word = (word: 0 | 1 | 2 | 3) => NodeId;

const STATE_WORDS = 4;
const SIGNIFICAND_BITS: Readonly<Partial<Record<DType, number>>> = { f16: 11, bf16: 8, f32: 24 };
/** Past this length, two equal 32-bit keys are likely enough to bias a permutation. */
const ONE_ROUND_PERMUTATION = 4096;

export function initialState(seed: number | bigint): Uint32Array {
  if (typeof seed !== 'bigint' && !Number.isInteger(seed)) {
    throw new DTypeError(`rng: the seed must be a whole number, not ${showValue(seed)}`);
  }
  const key = BigInt.asUintN(64, BigInt(seed));
  return Uint32Array.of(0, 0, Number(key & 0xffffffffn), Number(key >> 32n));
}

/** Under `vmap`, a state may have leading axes, with a generator at each place. Each word gets `more` axes after those. */
function stateWords(state: View, more: number): View[] {
  const { shape, strides } = state.form;
  if (shape.at(-1) !== STATE_WORDS)
    throw new ShapeError(
      `rng: a state has 4 words, not shape ${showShape(shape)}. To share an Rng under vmap, give it null in inAxes`,
    );
  const units = new Array<number>(more).fill(1);
  const [lengths, steps] = [shape, strides].map((list) => [...list.slice(0, -1), ...units]);
  return allAxes(STATE_WORDS).map((word) => restride(state, lengths!, steps!, state.offset + word * strides.at(-1)!));
}

const ADVANCE: Write<null> = defineOperation({
  ...WRITING,
  name: 'rng',
  lower(sink, [state]) {
    const [low, high] = stateWords(state as View, 0) as [View, View];
    const [carry, count] = sink.memo.path(ADVANCE, low.form, high.form).remember(() => {
      const [first, second] = [new StepBuilder('rng', low.shape), new StepBuilder('rng', low.shape)];
      const wraps = first.compare('eq', first.input(0, low.form), first.constant('u32', 0xffffffff));
      return [
        first.store(first.binary('add', first.input(1, high.form), first.cast(wraps, 'u32')), 1, high.form),
        second.store(second.by('add', second.input(0, low.form), 1), 0, low.form),
      ] as const;
    });
    sink.run(carry, [low, high]);
    sink.run(count, [low]);
    return [];
  },
  batch: overLeadingAxes,
  onlyDraws: () => true,
});

interface Distribution {
  /** With the dtype, it stands for `build`. */
  readonly name: string;
  readonly dtype: DType;
  readonly shape: Shape;
  /** The step's arguments from `STATE_WORDS` on. */
  readonly numbers: readonly HostValue[];
  readonly build: (b: StepBuilder, word: Word) => NodeId;
}

/** What a state gives, which it leaves as it is. */
const DRAW: Operation<Distribution> = defineOperation({
  name: 'rng',
  lower(sink, [given], { name, dtype, shape, numbers, build }) {
    const state = given as View;
    const generators = state.shape.slice(0, -1);
    const form = denseForm(sink.requireDType(name, dtype), [...generators, ...checkShape(name, shape)]);
    // A draw that reads a copy of the state can be fused into work that comes after the state has advanced.
    const words = stateWords(sink.fuses ? copy(sink, 'rng', state) : state, shape.length);
    const step = sink.memo.path(DRAW, name, form, state.form).remember(() => {
      const b = new StepBuilder(name, form.shape);
      const strides = [...generators.map(() => 0), ...contiguousStrides(shape)];
      const high =
        sizeOf(shape) > 2 ** 32 ? b.cast(b.by('shr', b.position('i64', strides), 32), 'u32') : b.constant('u32', 0);
      const args = [b.position('u32', strides), high, ...words.map((word, place) => b.input(place, word.form))];
      const value = build(b, (word) => b.add({ op: 'philox', type: 'u32', args, word }));
      return b.store(value, STATE_WORDS + numbers.length, form);
    });
    return sink.produce(step, [...words, ...numbers]);
  },
  gradient: null,
  draws: () => true,
  batch(lanes, distribution) {
    if (lanes.batched[0]) return lanes.again(distribution);
    const all = lanes.again({ ...distribution, shape: [lanes.size, ...distribution.shape] });
    return moveAxis(lanes.context, all, lanes.forms[0]!.shape.length - 1, 0);
  },
});

function draw(context: Context, state: View, { name, dtype, shape, numbers, build }: Distribution): View {
  const result = apply(context, DRAW, [state], { name, dtype, shape: [...checkShape(name, shape)], numbers, build });
  apply(context, ADVANCE, [state], null);
  return result;
}

function checkFloat(op: string, dtype: DType): void {
  if (!isFloat(dtype)) throw new DTypeError(`${op}: needs a float dtype, not ${showValue(dtype)}`);
}

/** The leading bits of one word, or of two for `f64`, as a fraction in [0, 1) that `dtype` holds exactly. */
function fraction(b: StepBuilder, dtype: DType, first: NodeId, second: NodeId): NodeId {
  const scaled = (word: NodeId, bits: number, exponent: number): NodeId =>
    b.by('mul', b.cast(b.by('shr', word, 32 - bits), VALUE_TYPE[dtype]), 2 ** -exponent);
  const bits = SIGNIFICAND_BITS[dtype];
  return bits ? scaled(first, bits, bits) : b.binary('add', scaled(first, 27, 27), scaled(second, 26, 53));
}

export function uniform(context: Context, state: View, shape: Shape, dtype: DType): View {
  checkFloat('uniform', dtype);
  const build: Distribution['build'] = (b, word) => fraction(b, dtype, word(0), word(1));
  return draw(context, state, { name: 'uniform', dtype, shape, numbers: [], build });
}

/** Box and Muller's transform. */
export function normal(context: Context, state: View, shape: Shape, dtype: DType): View {
  checkFloat('normal', dtype);
  const build: Distribution['build'] = (b, word) => {
    const type = VALUE_TYPE[dtype];
    // Never 0, and finest near 0, where the tails come from.
    const positive =
      type === 'f64'
        ? b.by('add', fraction(b, type, word(0), word(2)), 2 ** -53)
        : b.by('mul', b.by('add', b.cast(word(0), type), 0.5), 2 ** -32);
    const radius = b.unary('sqrt', b.by('mul', b.unary('log', positive), -2));
    const angle = b.by('mul', fraction(b, type, word(1), word(3)), 2 * Math.PI);
    return b.narrow(b.binary('mul', radius, b.unary('cos', angle)), dtype);
  };
  return draw(context, state, { name: 'normal', dtype, shape, numbers: [], build });
}

/** In (0, 1), and finest near 0, where rare events come from. */
function openFraction(b: StepBuilder, word: Word): NodeId {
  return b.by('min', b.by('mul', b.by('add', b.cast(word(0), 'f32'), 0.5), 2 ** -32), 1 - 2 ** -24);
}

export function bernoulli(context: Context, state: View, p: Argument, given: Shape | undefined): View {
  const name = 'bernoulli';
  const shape = checkShape(name, given ?? (p instanceof View ? p.shape : []));
  if (p instanceof View) {
    checkFloat(name, p.dtype);
    broadcastStrides(name, p.form, shape);
  } else if (typeof p !== 'object' && !(typeof p === 'number' && p >= 0 && p <= 1)) {
    throw new CustosError(`${name}: p must be a number from 0 to 1, not ${showValue(p)}`);
  }
  const drawn = draw(context, state, { name, dtype: 'f32', shape, numbers: [], build: openFraction });
  return apply(context, ELEMENTWISE, [drawn, p], FORMULAS.lt);
}

/** Each row's greatest logit, which must be above -∞. */
const DRAWABLE: Operation = defineOperation({
  name: 'categorical',
  lower(sink, args) {
    const { form } = args[0] as View;
    const step = sink.memo.path(DRAWABLE, form).remember(() => {
      const b = new StepBuilder('categorical', form.shape);
      const greatest = b.input(0, form);
      const hasClass = b.compare('lt', b.like(greatest, -Infinity), greatest);
      return b.store(b.failIf(b.unary('not', hasClass), 'categorical', greatest), 1, denseForm(form.dtype, form.shape));
    });
    return sink.produce(step, args);
  },
  gradient: null,
  batch: overLeadingAxes,
  guard: (context, args, _, taken) => apply(context, DRAWABLE, masking(context, taken, args, 0), null),
});

/** The place of the greatest logit, once each has Gumbel's noise. That is finite, so a logit of -∞ never wins. */
export function categorical(context: Context, state: View, logits: View): View {
  const name = 'categorical';
  const { shape, dtype } = logits;
  checkFloat(name, dtype);
  if (!shape.at(-1)) throw new ShapeError(`${name}: needs a last axis of one class or more, not ${showShape(shape)}`);
  const build: Distribution['build'] = (b, word) => {
    const exponential = b.unary('neg', b.unary('log1p', b.unary('neg', openFraction(b, word))));
    return b.unary('neg', b.unary('log', exponential));
  };
  const noise = draw(context, state, { name, dtype: 'f32', shape, numbers: [], build });
  const along = { axes: [shape.length - 1], ddof: 0 };
  const wide = converted(context, name, logits, VALUE_TYPE[dtype]);
  // Beside large logits, the noise would lose its digits.
  const greatest = apply(context, REDUCE, [wide], { ...along, name: 'max', keepDims: true });
  const shifted = apply(context, ELEMENTWISE, [wide, apply(context, DRAWABLE, [greatest], null)], FORMULAS.sub);
  const noisy = apply(context, ELEMENTWISE, [shifted, noise], FORMULAS.add);
  return apply(context, REDUCE, [noisy], { ...along, name: 'argmax', keepDims: false });
}

/** Another generator's state, all of which is drawn. */
export function forked(context: Context, state: View): View {
  return draw(context, state, {
    name: 'fork',
    dtype: 'u32',
    shape: [STATE_WORDS],
    numbers: [],
    build: (_, word) => word(0),
  });
}

/** The high half of a product of two `u32`, or of two `u64`, without a wider type. */
function multiplyHigh(b: StepBuilder, x: NodeId, y: NodeId): NodeId {
  const half = 4 * BYTES[b.typeOf(x)];
  const low = (value: NodeId): NodeId => b.by('and', value, 2 ** half - 1);
  const high = (value: NodeId): NodeId => b.by('shr', value, half);
  const first = b.binary('add', b.binary('mul', high(x), low(y)), high(b.binary('mul', low(x), low(y))));
  const second = b.binary('add', b.binary('mul', low(x), high(y)), low(first));
  return b.binary('add', b.binary('add', b.binary('mul', high(x), high(y)), high(first)), high(second));
}

/** `floor(fraction × range)` for a fraction of two digits. A `range` of 0 stands for the whole type. */
function scaledTo(b: StepBuilder, first: NodeId, second: NodeId, range: NodeId): NodeId {
  const low = b.binary('mul', first, range);
  const carry = b.compare('lt', b.binary('add', low, multiplyHigh(b, second, range)), low);
  const high = b.binary('add', multiplyHigh(b, first, range), b.cast(carry, b.typeOf(range)));
  return b.select(b.compare('eq', range, b.like(range, 0)), first, high);
}

/**
 * `low + floor(fraction × (high - low))`. The fraction's digits are words 0 and 1, or all four words for a range over
 * 2^32, so that no value is more likely than another by over 2^-32 of its chance.
 */
export function integers(
  context: Context,
  state: View,
  low: HostValue,
  high: HostValue,
  shape: Shape,
  dtype: DType,
): View {
  if (isFloat(context.sink.requireDType('integers', dtype)))
    throw new DTypeError(`integers: needs an integer dtype, not ${dtype}`);
  if (![low, high].every((bound) => typeof bound === 'bigint' || Number.isInteger(bound)) || low >= high) {
    throw new DTypeError(`integers: needs whole numbers low < high, not ${showValue(low)} and ${showValue(high)}`);
  }
  for (const end of [low, BigInt(high) - 1n]) toHostValue('integers', end, dtype);
  const range = BigInt(high) - BigInt(low);
  const wide = range > 2 ** 32;
  const type = dtype === 'bool' ? 'i32' : VALUE_TYPE[dtype];
  const numbers = [low, BigInt.asUintN(wide ? 64 : 32, range)];
  const build: Distribution['build'] = (b, word) => {
    const joined = (upper: NodeId, lower: NodeId): NodeId =>
      b.binary('or', b.by('shl', b.cast(upper, 'u64'), 32), b.cast(lower, 'u64'));
    const step = wide
      ? scaledTo(b, joined(word(0), word(1)), joined(word(2), word(3)), b.number(STATE_WORDS + 1, 'u64'))
      : scaledTo(b, word(0), word(1), b.number(STATE_WORDS + 1, 'u32'));
    return convert(b, b.binary('add', b.number(STATE_WORDS, type), b.cast(step, type)), type, dtype);
  };
  return draw(context, state, { name: wide ? 'wide integers' : 'integers', dtype, shape, numbers, build });
}

/** The order that sorts random keys. A long one is shuffled by a second. */
export function permutation(context: Context, state: View, length: number): View {
  const name = 'permutation';
  const keys: Distribution = { name, dtype: 'u32', shape: [length], numbers: [], build: (_, word) => word(0) };
  const ordering: Ordering = { name, axis: 0, outputs: ['indices'], descending: false, count: length };
  const shuffle = (): View => apply(context, SORT, [draw(context, state, keys)], ordering)[0]!;
  if (length <= ONE_ROUND_PERMUTATION) return shuffle();
  return apply(context, GATHER, [shuffle(), shuffle()], { name, how: 'take', axis: 0 });
}
