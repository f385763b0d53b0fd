import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { listed } from '../dist/data.js';
import { TOLERANCES } from '../dist/index.js';
import { promote, rounderTo } from '../dist/oracle/dtypes.js';
import { philox } from '../dist/oracle/philox.js';

const valuesOf = (reference) => Array.from(reference.table.values);

test("Philox gives Random123's known answers", () => {
  expect(philox([0n, 0n, 0n, 0n], [0n, 0n])).toEqual([0x6627e8d5n, 0xe169c58dn, 0xbc57ac4cn, 0x9b00dbd8n]);
  expect(philox([0x243f6a88n, 0x85a308d3n, 0x13198a2en, 0x03707344n], [0xa4093822n, 0x299f31d0n])).toEqual([
    0xd16cfe09n,
    0x94fdccebn,
    0x5001e420n,
    0x24126ea1n,
  ]);
});

test("erf agrees with Python's math.erf on both sides of its change of method", () => {
  const known = [
    [1e-10, 1.1283791670955126e-10],
    [0.5, 0.5204998778130465],
    [1.4, 0.9522851197626487],
    [1.5, 0.9661051464753108],
    [-3, -0.9999779095030014],
  ];
  for (const [x, expected] of known) expect(valuesOf(listed('f64', [x]).erf())[0] / expected).toBeCloseTo(1, 15);
});

test('16-bit floats round to even, and overflow', () => {
  expect([2049, 2051, 65519, 65520, 2 ** -25, 0.1].map(rounderTo('f16'))).toEqual([
    2048,
    2052,
    65504,
    Infinity,
    0,
    0.0999755859375,
  ]);
  expect([257, 259].map(rounderTo('bf16'))).toEqual([256, 260]);
});

test('promotion follows the lattice', () => {
  const pairs = [
    ['u8', 'i8'],
    ['u32', 'i16'],
    ['u64', 'i8'],
    ['i64', 'f16'],
    ['f16', 'bf16'],
    ['u8', 'i32'],
  ];
  expect(pairs.map(([a, b]) => promote(a, b))).toEqual(['i16', 'i64', 'f64', 'f16', 'f32', 'i32']);
});

test('an exact result allows no error, and an inexact one carries its own into the next step', () => {
  const x = listed('f32', [3]);
  expect(x.mul(x).add(1).table.errors[0]).toBe(0);
  expect(x.sqrt().table.errors[0]).toBe(3 * 2 ** -23);
  expect(x.sqrt().mul(8).table.errors[0]).toBeGreaterThan(24 * 2 ** -23);
});

test('the manual gives the tolerances that are tested', () => {
  const manual = readFileSync(new URL('../../../docs/numbers.md', import.meta.url), 'utf8');
  const documented = [...manual.matchAll(/^\| ([\d.]+) +\| (.*)\|$/gm)].flatMap(([, ulps, names]) =>
    names.match(/\w+/g).map((name) => [name, Number(ulps)]),
  );
  expect(Object.fromEntries(documented)).toEqual(TOLERANCES);
});
