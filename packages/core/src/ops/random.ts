/**
 * Philox 4×32-10. The state is four `u32`: the number of draws so far (low word, high word), then the key (the seed's
 * low and high words). Element `i` of a draw, in row-major order, comes from the counter
 * `[i mod 2^32, i div 2^32, draws low, draws high]`.
 */
import type { NodeId } from '../ir/builder.js';
import { BYTES, isFloat, VALUE_TYPE, type DType, type HostValue } from '../ir/dtype.js';
import { DTypeError, showValue } from '../ir/errors.js';
import { denseForm } from '../ir/form.js';
import { toHostValue } from '../ir/host-value.js';
import { checkShape, contiguousStrides, type Shape } from '../ir/shape.js';
import { convert } from './convert.js';
import { copy } from './copy.js';
import { gather } from './indexing.js';
import { sort } from './ordered.js';
import type { Sink } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';
import { restride, type View } from '../steps/view.js';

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

function wordsOf(state: View): View[] {
  return Array.from({ length: STATE_WORDS }, (_, word) => restride(state, [], [], state.offset + word));
}

function advance(sink: Sink, low: View, high: View): void {
  const [carry, count] = sink.memo
    .at('advance')
    .at(low.form)
    .at(high.form)
    .remember(() => {
      const first = new StepBuilder('rng', []);
      const wraps = first.compare('eq', first.input(0, low.form), first.constant('u32', 0xffffffff));
      const second = new StepBuilder('rng', []);
      return [
        first.store(first.binary('add', first.input(1, high.form), first.cast(wraps, 'u32')), 1, high.form),
        second.store(second.by('add', second.input(0, low.form), 1), 0, low.form),
      ] as const;
    });
  sink.run(carry, [low, high]);
  sink.run(count, [low]);
}

/** `numbers` are the arguments from `STATE_WORDS` on. */
function draw(
  sink: Sink,
  op: string,
  state: View,
  dtype: DType,
  shape: Shape,
  numbers: readonly HostValue[],
  build: (b: StepBuilder, word: Word) => NodeId,
): View {
  const form = denseForm(sink.requireDType(op, dtype), checkShape(op, shape));
  // A draw that reads a copy of the state can be fused into work that comes after the state has advanced.
  const words = wordsOf(sink.fuses ? copy(sink, 'rng', state) : state);
  const step = sink.memo
    .at('draw')
    .at(op)
    .at(form)
    .at(state.form)
    .remember(() => {
      const b = new StepBuilder(op, shape);
      const strides = contiguousStrides(shape);
      const high =
        form.size > 2 ** 32 ? b.cast(b.by('shr', b.position('i64', strides), 32), 'u32') : b.constant('u32', 0);
      const args = [b.position('u32', strides), high, ...words.map((word, place) => b.input(place, word.form))];
      const value = build(b, (word) => b.add({ op: 'philox', type: 'u32', args, word }));
      return b.store(value, STATE_WORDS + numbers.length, form);
    });
  const result = sink.produce(step, [...words, ...numbers]);
  const [low, high] = wordsOf(state);
  advance(sink, low!, high!);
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

export function uniform(sink: Sink, state: View, shape: Shape, dtype: DType): View {
  checkFloat('uniform', dtype);
  return draw(sink, 'uniform', state, dtype, shape, [], (b, word) => fraction(b, dtype, word(0), word(1)));
}

/** Box and Muller's transform. */
export function normal(sink: Sink, state: View, shape: Shape, dtype: DType): View {
  checkFloat('normal', dtype);
  return draw(sink, 'normal', state, dtype, shape, [], (b, word) => {
    const type = VALUE_TYPE[dtype];
    // Never 0, and finest near 0, where the tails come from.
    const positive =
      type === 'f64'
        ? b.by('add', fraction(b, type, word(0), word(2)), 2 ** -53)
        : b.by('mul', b.by('add', b.cast(word(0), type), 0.5), 2 ** -32);
    const radius = b.unary('sqrt', b.by('mul', b.unary('log', positive), -2));
    const angle = b.by('mul', fraction(b, type, word(1), word(3)), 2 * Math.PI);
    return b.narrow(b.binary('mul', radius, b.unary('cos', angle)), dtype);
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
export function integers(sink: Sink, state: View, low: HostValue, high: HostValue, shape: Shape, dtype: DType): View {
  if (isFloat(sink.requireDType('integers', dtype)))
    throw new DTypeError(`integers: needs an integer dtype, not ${dtype}`);
  if (![low, high].every((bound) => typeof bound === 'bigint' || Number.isInteger(bound)) || low >= high) {
    throw new DTypeError(`integers: needs whole numbers low < high, not ${showValue(low)} and ${showValue(high)}`);
  }
  for (const end of [low, BigInt(high) - 1n]) toHostValue('integers', end, dtype);
  const range = BigInt(high) - BigInt(low);
  const wide = range > 2 ** 32;
  const type = dtype === 'bool' ? 'i32' : VALUE_TYPE[dtype];
  const numbers = [low, BigInt.asUintN(wide ? 64 : 32, range)];
  return draw(sink, wide ? 'wide integers' : 'integers', state, dtype, shape, numbers, (b, word) => {
    const joined = (upper: NodeId, lower: NodeId): NodeId =>
      b.binary('or', b.by('shl', b.cast(upper, 'u64'), 32), b.cast(lower, 'u64'));
    const step = wide
      ? scaledTo(b, joined(word(0), word(1)), joined(word(2), word(3)), b.number(STATE_WORDS + 1, 'u64'))
      : scaledTo(b, word(0), word(1), b.number(STATE_WORDS + 1, 'u32'));
    return convert(b, b.binary('add', b.number(STATE_WORDS, type), b.cast(step, type)), type, dtype);
  });
}

/** The order that sorts random keys. A long one is shuffled by a second. */
export function permutation(sink: Sink, state: View, length: number): View {
  const shuffle = (): View => {
    const keys = draw(sink, 'permutation', state, 'u32', [length], [], (_, word) => word(0));
    return sort(sink, keys, { op: 'permutation', axis: 0, outputs: ['indices'], descending: false, count: length })[0]!;
  };
  const order = shuffle();
  return length <= ONE_ROUND_PERMUTATION ? order : gather(sink, 'permutation', 'take', order, shuffle(), 0);
}
