import { DTYPES, type DType } from '@custos/core';
import { agree, concat, fusedUnlessThorough, map, where, type Program } from '../agree.js';
import { holds } from '../assert.js';
import type { Case, Context } from '../context.js';
import { generated, listed, spanning, specialValues, testVectors, uniform, whole } from '../data.js';
import { isFloat, promote } from '../oracle/dtypes.js';
import { BINARY_NAMES, RULES, UNARY_NAMES, type BinaryName, type UnaryName } from '../oracle/functions.js';
import { Reference } from '../oracle/reference.js';
import { agreement, byName, FLOATS, fused, group, test } from './define.js';

type Name = UnaryName | BinaryName;

const ON_BOOL: readonly Name[] = ['not', 'and', 'or', 'xor', 'minimum', 'maximum', 'eq', 'ne', 'lt', 'le', 'gt', 'ge'];

function takes(name: Name, dtype: DType, thorough: boolean): boolean {
  const { float, integer, test } = RULES[name];
  if (dtype === 'bool') return ON_BOOL.includes(name);
  if (isFloat(dtype)) return Boolean(float ?? test);
  // A float function of integers is a cast and then the same code again.
  return Boolean(integer ?? test) || thorough || name === 'div' || name === 'sqrt';
}

async function sweep(context: Context, dtype: DType, program: Program, count: number): Promise<void> {
  context.needDTypes(dtype);
  const inputs = testVectors(dtype, context.thorough ? 4 * count : count).slice(0, program.length);
  // A device with small buffers gets the vectors in pieces.
  const piece = Math.floor(context.device.info.maxBufferBytes / 8);
  for (let start = 0; start < inputs[0]!.size; start += piece) {
    const pieces = inputs.map((input) => input.slice([start, start + piece]));
    await agree(context, pieces, program, { modes: fusedUnlessThorough(context) });
  }
}

function everyFunction(dtype: DType, thorough: boolean): Case[] {
  const unary = UNARY_NAMES.filter((name) => takes(name, dtype, thorough));
  const binary = BINARY_NAMES.filter((name) => takes(name, dtype, thorough));
  const count = isFloat(dtype) ? 500 : 100;
  return [
    test(`every unary function of ${dtype}`, (context) =>
      sweep(context, dtype, (x) => byName(unary, (name) => x[name]()), count)),
    test(`every binary function of ${dtype}`, (context) =>
      sweep(context, dtype, (x, y) => byName(binary, (name) => x[name](y)), count)),
  ];
}

function casts(from: DType): Case {
  return test(`casts from ${from}`, (context) => {
    const targets = DTYPES.filter((dtype) => context.has(dtype));
    const input = Reference.concat(
      [listed(from, specialValues(from)), spanning(from, [300]), uniform(from, [300], 2, -300, 300)],
      0,
    );
    return agree(context, [input], (x) => byName(targets, (dtype) => x.cast(dtype)), {
      modes: fusedUnlessThorough(context),
    });
  });
}

function promotions(left: DType): Case {
  return test(`promotion of ${left} with every dtype`, (context) => {
    const others = DTYPES.filter((dtype) => context.has(dtype) && context.has(promote(left, dtype)));
    const inputs = [left, ...others].map((dtype, i) => spanning(dtype, [50], i));
    return agree(context, inputs, (x, ...rest) => rest.map((other) => x.maximum(other)), {
      modes: fusedUnlessThorough(context),
    });
  });
}

const EXPONENTS = [0, 1, 2, 3, -1, -2, 0.5, -0.5, 1.5];
/** Backends have short ways for small multiples of ½. These lie on both sides of where those end. */
const HALVES = [0, 1, 3, -1, 0.5, -0.5, -1.5, 2.5, -3, 7, -11.5, 12, -12, 12.5, -16, 17, 1.25];

/** Each float dtype's digits after the point. */
const DIGITS = { f16: 10, bf16: 7, f32: 23, f64: 52 };

function neighbours(dtype: keyof typeof DIGITS): Case {
  return test(`nextAfter in ${dtype}`, async (context) => {
    context.needDTypes(dtype);
    const place = 2 ** -DIGITS[dtype];
    const greatest = (2 - place) * 2 ** (dtype === 'f16' ? 15 : dtype === 'f64' ? 1023 : 127);
    const from = context.device.from([1, 1, -2, -2, 3, greatest, -Infinity, NaN, 1], { dtype });
    const toward = context.device.from([2, -5, 0, -Infinity, 3, Infinity, 0, 1, NaN], { dtype });
    await holds(from.nextAfter(toward), [
      1 + place,
      1 - place / 2,
      place - 2,
      -2 - 2 * place,
      3,
      Infinity,
      -greatest,
      NaN,
      NaN,
    ]);
  });
}

export function elementwiseCases(thorough: boolean): Case[] {
  return group('element-wise', [
    ...DTYPES.map((dtype) => everyFunction(dtype, thorough)),
    DTYPES.map(casts),
    (thorough ? (['f16', 'bf16', 'f32', 'f64'] as const) : (['f16', 'f32'] as const)).map(neighbours),
    test('log2 of a power of two is whole', async ({ device }) => {
      const exponents = Array.from({ length: 254 }, (_, i) => i - 126);
      await holds(device.from(Float32Array.from(exponents, (n) => 2 ** n)).log2(), exponents);
    }),
    (thorough ? DTYPES : (['i8', 'u32', 'f16'] as const)).map(promotions),
    fused(
      'powers by a number',
      () => [listed('f32', specialValues('f32'))],
      (x) => EXPONENTS.map((exponent) => x.pow(exponent)),
    ),
    (['f32', 'f64'] as const).map((dtype) =>
      fused(
        `powers of ${dtype} by halves, over the whole range`,
        () => {
          const range = dtype === 'f32' ? 150 : 1075;
          // Dense near 1, and reaching where each of the powers overflows.
          const bases = generated(dtype, [601], (i) => (i % 3 ? 1 : -1) * 2 ** (range * (i / 300 - 1) ** 3));
          return [bases, listed(dtype, specialValues(dtype)), listed(dtype, HALVES)];
        },
        (bases, special, exponents) => concat([bases, special], 0).pow(exponents.unsqueeze(1)),
      ),
    ),
    fused(
      'powers near 1 with large exponents',
      () => [uniform('f32', [500], 1, 0.99, 1.01), uniform('f32', [500], 2, -8000, 8000)],
      (x, y) => x.pow(y),
    ),
    fused(
      'circular functions near multiples of π/2',
      () => [generated('f32', [1000], (i) => ((i + 1) ** 2 * Math.PI) / 2)],
      (x) => ({ sin: x.sin(), cos: x.cos(), tan: x.tan() }),
    ),
    fused(
      'logarithms and inverse functions near 1',
      () => [generated('f32', [400], (i) => 1 + (i % 2 ? 1 : -1) * 2 ** (-i / 16))],
      (x) => ({ log: x.log(), log1p: x.neg().log1p(), asin: x.asin(), acos: x.acos() }),
    ),
    agreement(
      'negative, infinite and NaN numbers as operands',
      () => [uniform('f32', [9])],
      (x) => [x.sub(-0.95), x.sub(-Infinity), x.sub(NaN), x.maximum(-Infinity), x.mul(1e30), x.mul(-0)],
    ),
    fused(
      'a number takes the dtype of the buffer',
      () => [spanning('u8', [40]), spanning('i32', [40]), whole('bool', [40])],
      (bytes, words, flags) => [bytes.add(200), bytes.div(255), words.mul(-3), words.lt(5), flags.mul(0.5)],
    ),
    fused(
      'where and clip broadcast and keep NaN',
      () => [whole('bool', [5, 1]), listed('f32', [NaN, -Infinity, -1, 0.25, 3, Infinity]), whole('i32', [5, 6])],
      (flags, x, words) => [where(flags, x, words), where(flags, 1, x), x.clip(-0.5, 0.5), words.clip(-2, 3)],
    ),
    ...FLOATS.map((dtype) =>
      agreement(
        `map evaluates a whole ${dtype} expression`,
        () => [uniform(dtype, [37, 5], 1), uniform(dtype, [5], 2)],
        (x, y) => map([x, y], (a, b) => a.mul(b).add(0.5).tanh().mul(a.mul(a).neg().exp()).add(b.abs().sqrt())),
      ),
    ),
    agreement(
      'one buffer as both operands',
      () => [uniform('f32', [100])],
      (x) => x.mul(x),
    ),
  ]);
}
