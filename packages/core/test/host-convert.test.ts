/** Long typed arrays are converted in blocks. The references are the native engine's casts, and exact arithmetic. */
import { DTypeError } from '@custos/core';
import { expect, test } from 'vitest';
import { openCpu } from './support/cpu.js';

const ARRAYS = {
  i8: Int8Array,
  u8: Uint8Array,
  i16: Int16Array,
  u16: Uint16Array,
  i32: Int32Array,
  u32: Uint32Array,
  i64: BigInt64Array,
  u64: BigUint64Array,
};
const INTEGERS = Object.keys(ARRAYS);
const LENGTH = 4200;

function rangeOf(dtype) {
  const bits = BigInt(dtype.slice(1));
  return dtype[0] === 'i' ? [-(2n ** (bits - 1n)), 2n ** (bits - 1n) - 1n] : [0n, 2n ** bits - 1n];
}

/** Ones, with `value` in the second block. The array begins inside its buffer. */
function arrayWith(dtype, value) {
  const as = dtype.endsWith('64') ? BigInt : Number;
  return new ARRAYS[dtype](LENGTH + 1).fill(as(1)).fill(as(value), -2, -1).subarray(1);
}

const firstDifference = (a, b) => a.findIndex((value, i) => !Object.is(value, b[i]));

test.each(['f16', 'bf16'])('every %s is read, and the values around each tie round, as by cast', async (dtype) => {
  const device = await openCpu();
  const halves = device.from(Uint16Array.from({ length: 2 ** 16 }, (_, bits) => bits)).bitcast(dtype);
  const values = await halves.read();
  expect(firstDifference(values, await halves.cast('f32').read())).toBe(-1);

  const ties = Array.from(values, (value, i) => value + (i % 0x8000 ? (value - values[i - 1]) / 2 : 0));
  for (const [Type, nudge] of [
    [Float32Array, 2 ** -23],
    [Float64Array, 2 ** -52],
  ]) {
    const data = Type.from([...values, 1e300, 1e-300, ...ties.flatMap((x) => [x, x * (1 + nudge), x * (1 - nudge)])]);
    const expected = await device.from(data).cast(dtype).read();
    for (const made of [device.from(data, { dtype }), device.empty([data.length], { dtype }).write(data)])
      expect(firstDifference(await made.read(), expected)).toBe(-1);
  }
});

test.each(INTEGERS)('%s keeps each value that another dtype holds, and the rest is refused', async (from) => {
  const device = await openCpu();
  const edges = [...INTEGERS.flatMap(rangeOf), 2n ** 53n, -(2n ** 53n), 2n ** 60n + 2n ** 36n];
  const within = (value, dtype) => value >= rangeOf(dtype)[0] && value <= rangeOf(dtype)[1];
  for (const value of new Set(edges.flatMap((edge) => [edge - 1n, edge, edge + 1n]))) {
    if (!within(value, from)) continue;
    const data = arrayWith(from, value);
    for (const dtype of INTEGERS) {
      const convert = () => device.from(data, { dtype }).read();
      if (within(value, dtype)) expect(firstDifference(await convert(), arrayWith(dtype, value))).toBe(-1);
      else expect(convert).toThrow(`${dtype} cannot hold ${value}`);
    }
    for (const dtype of ['f16', 'bf16', 'f32', 'f64']) {
      const expected = await device.from(data).cast(dtype).read();
      expect(firstDifference(await device.from(data, { dtype }).read(), expected)).toBe(-1);
    }
  }
});

test('floats become integers only where they are whole and in range', async () => {
  const device = await openCpu();
  const filled = (value) => new Float64Array(LENGTH).fill(value, -1);
  const last = async (value, dtype) => (await device.from(filled(value), { dtype }).read()).at(-1);
  expect(await last(-(2 ** 63), 'i64')).toBe(-(2n ** 63n));
  expect(await last(2 ** 64 - 2048, 'u64')).toBe(2n ** 64n - 2048n);
  expect(await last(-0, 'i64')).toBe(0n);
  for (const dtype of ['bool', 'i32', 'i64']) {
    for (const value of [0.5, NaN, -Infinity, 2 ** 63, 5e-324]) {
      expect(() => device.from(filled(value), { dtype })).toThrow(DTypeError);
    }
  }
});

test.each(['f16', 'bf16'])('a long Float32Array becomes the same %s on the device as on the host', async (dtype) => {
  const device = await openCpu();
  const values = Float32Array.from({ length: 2 ** 21 + 3 }, (_, i) => Math.sin(i) * 2 ** ((i % 50) - 30));
  const [cast, written] = [device.from(values, { dtype }), device.empty([values.length], { dtype }).write(values)];
  expect(await cast.bitcast('u16').eq(written.bitcast('u16')).all().item()).toBe(1);
});
