import type { DeviceBuffer, DType } from '@custos/core';
import { matches } from '../agree.js';
import { check, holds, same } from '../assert.js';
import type { Case } from '../context.js';
import { generated } from '../data.js';
import { formatOf } from '../oracle/dtypes.js';
import { wordsAt } from '../oracle/philox.js';
import type { Reference } from '../oracle/reference.js';
import { FLOATS, group, test } from './define.js';

const SEED = 0x1234_5678_9abcn;
const SHAPE = [7, 143];

/** The leading bits of the first word, or of the first two for `f64`. */
function uniformDraw(dtype: DType, draw: bigint): Reference {
  const { precision } = formatOf(dtype);
  return generated(dtype, SHAPE, (place) => {
    const [first, second] = wordsAt(SEED, draw, place);
    const bits = dtype === 'f64' ? ((first >> 5n) << 26n) | (second >> 6n) : first >> BigInt(32 - precision);
    return Number(bits) / 2 ** precision;
  });
}

function integerDraw(low: number, high: number, draw: bigint): Reference {
  return generated('i32', SHAPE, (place) => {
    const [first, second] = wordsAt(SEED, draw, place);
    return low + Number((((first << 32n) | second) * BigInt(high - low)) >> 64n);
  });
}

export function randomCases(): Case[] {
  return group('random', [
    FLOATS.map((dtype) =>
      test(`uniform ${dtype} has the bits of Philox, and each call draws anew`, async (context) => {
        context.needDTypes(dtype);
        const rng = context.device.rng(Number(SEED));
        const draw = (): DeviceBuffer => rng.uniform(SHAPE, { dtype });
        using compiled = context.device.compile(draw);
        for (const [i, run] of [draw, compiled, compiled, draw].entries()) {
          await matches(run(), uniformDraw(dtype, BigInt(i)), `draw ${i}`);
        }
      }),
    ),
    test('two draws in one compiled call are those of two eager calls', async ({ device }) => {
      const rng = device.rng(Number(SEED));
      using pair = device.compile(() => [rng.uniform(SHAPE), rng.uniform(SHAPE)]);
      for (const [i, drawn] of [...pair(), ...pair()].entries())
        await matches(drawn, uniformDraw('f32', BigInt(i)), `draw ${i}`);
    }),
    test('integers have the bits of Philox, over small and full ranges', async ({ device }) => {
      const rng = device.rng(Number(SEED));
      const ranges = [
        [0, 10],
        [-3, -2],
        [-5, 2 ** 31],
        [-(2 ** 31), 2 ** 31],
      ] as const;
      for (const [i, [low, high]] of ranges.entries()) {
        await matches(rng.integers(low, high, SHAPE), integerDraw(low, high, BigInt(i)), `from ${low} to ${high}`);
      }
    }),
    test('the state is a buffer, and its counter carries', async ({ device }) => {
      const rng = device.rng(Number(SEED));
      rng.state.slice([0, 2]).write(Uint32Array.of(2 ** 32 - 1, 0));
      await matches(rng.uniform(SHAPE), uniformDraw('f32', 2n ** 32n - 1n), 'before the carry');
      await matches(rng.uniform(SHAPE), uniformDraw('f32', 2n ** 32n), 'after the carry');
      await holds(rng.state.slice([0, 2]), [1, 1], 'the counter');
    }),
    test('normal has the moments of the standard normal distribution', async ({ device }) => {
      const values = await device.rng(3).normal([10_000]).read();
      const moments = [
        [1, 0, 0.04],
        [2, 1, 0.06],
        [4, 3, 0.4],
      ] as const;
      for (const [power, expected, fourDeviations] of moments) {
        const moment = values.reduce((sum, value) => sum + value ** power, 0) / values.length;
        check(Math.abs(moment - expected) < fourDeviations, `moment ${power} is near ${expected}; it is ${moment}`);
      }
    }),
    test('categorical draws with the chances of softmax, and never a masked class', async ({ device }) => {
      const [count, chances] = [8000, [0, 0.1, 0.6, 0, 0.3]];
      const [rng, logits] = [device.rng(5), device.from(chances.map(Math.log)).broadcastTo([count, chances.length])];
      using draw = device.compile(() => rng.categorical(logits));
      const drawn = await draw().read();
      chances.forEach((chance, place) => {
        const share = drawn.filter((each) => each === place).length / count;
        const fourDeviations = 4 * Math.sqrt((chance * (1 - chance)) / count);
        check(Math.abs(share - chance) <= fourDeviations, `class ${place} has a share near ${chance}; it is ${share}`);
      });
    }),
    test('permutation holds each place once, out of order', async ({ device }) => {
      for (const length of [100, 5000]) {
        const order = await device.rng(4).permutation(length).read();
        same(
          order.toSorted(),
          order.map((_, i) => i),
          'the sorted places',
        );
        check(order.filter((place, i) => place === i).length < 10, 'few places stay where they were');
      }
    }),
  ]);
}
