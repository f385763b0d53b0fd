/**
 * Philox 4×32-10. The state is four `u32`: the number of draws so far (low word, high word), then the key (the seed's
 * low and high words). Element `i` of a draw, in row-major order, comes from the counter
 * `[i mod 2^32, i div 2^32, draws low, draws high]`.
 */
import type { Value } from '../ir/builder.js';
import { isFloat, VALUE_TYPE, type DType } from '../ir/dtype.js';
import { DTypeError, showValue } from '../ir/errors.js';
import { denseForm } from '../ir/form.js';
import { INTEGER_RANGE, type IntegerType } from '../ir/host-value.js';
import { checkShape, contiguousStrides, type Shape } from '../ir/shape.js';
import { convert } from './convert.js';
import { copy } from './copy.js';
import { gather } from './indexing.js';
import { sort } from './ordered.js';
import type { Sink } from './sink.js';
import { StepBuilder } from './step-builder.js';
import { restride, type View } from './view.js';

type Word = (word: 0 | 1 | 2 | 3) => Value;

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
  numbers: readonly number[],
  build: (b: StepBuilder, word: Word) => Value,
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
function fraction(b: StepBuilder, dtype: DType, first: Value, second: Value): Value {
  const scaled = (word: Value, bits: number, exponent: number): Value =>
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

/** The high word of a product of two `u32`, without 64-bit types. */
function multiplyHigh(b: StepBuilder, x: Value, y: Value): Value {
  const low = (value: Value): Value => b.by('and', value, 0xffff);
  const high = (value: Value): Value => b.by('shr', value, 16);
  const first = b.binary('add', b.binary('mul', high(x), low(y)), high(b.binary('mul', low(x), low(y))));
  const second = b.binary('add', b.binary('mul', low(x), high(y)), low(first));
  return b.binary('add', b.binary('add', b.binary('mul', high(x), high(y)), high(first)), high(second));
}

/** `low + floor((word 0 × 2^32 + word 1) × (high - low) / 2^64)`. */
export function integers(sink: Sink, state: View, low: number, high: number, shape: Shape, dtype: DType): View {
  const [least, end] = INTEGER_RANGE[dtype as IntegerType] ?? [NaN, NaN];
  const inRange = low >= Math.max(least, -(2 ** 31)) && high <= Math.min(end, 2 ** 31);
  if (!Number.isInteger(low) || !Number.isInteger(high) || low >= high || !inRange) {
    throw new DTypeError(
      `integers: needs whole numbers low < high that ${dtype} and i32 can hold, not ${showValue(low)} and ${showValue(high)}`,
    );
  }
  return draw(sink, 'integers', state, dtype, shape, [low, (high - low) % 2 ** 32], (b, word) => {
    const range = b.number(STATE_WORDS + 1, 'u32');
    const lowWord = b.binary('mul', word(0), range);
    const carry = b.compare('lt', b.binary('add', lowWord, multiplyHigh(b, word(1), range)), lowWord);
    const scaled = b.binary('add', multiplyHigh(b, word(0), range), b.cast(carry, 'u32'));
    const step = b.select(b.compare('eq', range, b.like(range, 0)), word(0), scaled);
    return convert(b, b.binary('add', b.number(STATE_WORDS, 'i32'), b.cast(step, 'i32')), 'i32', dtype);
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
