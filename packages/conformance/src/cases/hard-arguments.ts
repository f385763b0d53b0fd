/** Dense sweeps of the places where a function loses digits if a compiler regroups its steps, or a driver cuts corners. */
import type { DeviceBuffer } from '@custos/core';
import { Mismatch } from '../assert.js';
import type { Case } from '../context.js';
import { TOLERANCES } from '../tolerances.js';
import { group, test } from './define.js';

const COUNT = 20000;
const LEAST_NORMAL = 2 ** -126;

type Name = keyof typeof TOLERANCES & keyof Math;
type Values = (i: number) => number;

/** Evenly spread, in an order that looks random. */
const fraction = (i: number, step = Math.SQRT2): number => (i * step) % 1;
const anySize: Values = (i) => (i % 2 ? -1 : 1) * 2 ** (253 * fraction(i) - 126);
const nearQuarterTurns: Values = (i) => (i * Math.PI) / 2;
const nearOne: Values = (i) => 1 + (fraction(i) - 0.5) * 2 ** -(i % 22);
const moderate: Values = (i) => 2 ** (40 * fraction(i) - 20);

/** Exponents that take each base to any size. */
function highPowersOf(base: Values): Values {
  return (i) => (160 * fraction(i, Math.PI) - 80) / Math.log(base(i));
}

function ulpsOff(actual: number, exact: number): number {
  if (Object.is(actual, Math.fround(exact)) || Math.abs(actual - exact) < LEAST_NORMAL) return 0;
  return Math.abs(actual - exact) / 2 ** (Math.floor(Math.log2(Math.abs(exact))) - 23);
}

function sweep(name: Name, where: string, ...generators: Values[]): Case {
  return test(`${name} ${where}`, async ({ device }) => {
    const inputs = generators.map((generate) => Float32Array.from({ length: COUNT }, (_, i) => generate(i + 1)));
    const [x, ...rest] = inputs.map((values) => device.from(values));
    const actual = await (x![name] as (...others: unknown[]) => DeviceBuffer<'f32'>)(...rest).read();
    actual.forEach((value, i) => {
      const given = inputs.map((values) => values[i]!);
      const error = ulpsOff(value, (Math[name] as (...values: number[]) => number)(...given));
      if (error <= TOLERANCES[name]) return;
      throw new Mismatch(
        `${name}(${given.join(', ')}): got ${value}, ${error} ulp off; ${TOLERANCES[name]} are allowed`,
      );
    });
  });
}

export function hardArgumentCases(): Case[] {
  return group('hard arguments', [
    ...(['sin', 'cos', 'tan'] as const).map((name) => [
      sweep(name, 'of any size', anySize),
      sweep(name, 'near quarter turns', nearQuarterTurns),
    ]),
    (['log', 'log1p', 'expm1', 'tanh', 'atan', 'asin', 'sqrt', 'log10', 'asinh'] as const).map((name) =>
      sweep(name, 'of any size', anySize),
    ),
    (['log', 'asin', 'acos'] as const).map((name) => sweep(name, 'near 1', nearOne)),
    sweep('log2', 'near 1', nearOne),
    sweep('acosh', 'near 1', nearOne),
    sweep('sinh', 'up to its limits', (i) => 178.8 * fraction(i) - 89.4),
    (['exp', 'expm1'] as const).map((name) => sweep(name, 'up to its limits', (i) => 175 * fraction(i) - 87)),
    sweep('pow', 'near 1, to high powers', nearOne, highPowersOf(nearOne)),
    sweep('pow', 'of moderate bases, to high powers', moderate, highPowersOf(moderate)),
    sweep('hypot', 'of any size', anySize, (i) => anySize(i) * fraction(i, Math.PI)),
    sweep('atan2', 'of any size', anySize, (i) => anySize(7 * i + 3)),
  ]);
}
