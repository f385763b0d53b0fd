import { expect } from 'vitest';
import { OPERATIONS, PROGRAMS } from '../../../conformance/src/cases/operation-table.js';

export { buffersFor, inputsOf, OPERATIONS } from '../../../conformance/src/cases/operation-table.js';

export const TABLE = Object.entries({ ...OPERATIONS, ...PROGRAMS });

export const isFloat = ({ dtype }) => /^b?f/.test(dtype);

export const numbersOf = async (buffer) => Array.from(await buffer.read(), Number);

/** Within `tolerance` times one more than the greatest expected value. */
export function expectNear(actual, expected, tolerance, what) {
  const allowed = tolerance * expected.reduce((most, value) => Math.max(most, 1 + (Math.abs(value) || 0)), 1);
  const isNear = (value, i) => Object.is(value, expected[i]) || Math.abs(value - expected[i]) <= allowed;
  if (actual.length !== expected.length || !actual.every(isNear)) expect(actual, what).toEqual(expected);
}
