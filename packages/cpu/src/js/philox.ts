import { VIEWS, type Register } from './registers.js';

const { I32 } = VIEWS;

const ROUNDS = 10;
const MULTIPLIER_0 = 0xd2511f53;
const MULTIPLIER_1 = 0xcd9e8d57;
const KEY_STEP_0 = 0x9e3779b9;
const KEY_STEP_1 = 0xbb67ae85;

/** The product as a double is off by far less than 2^31, so taking away the exact low word and rounding is exact. */
function highWord(multiplier: number, value: number, low: number): number {
  return ((multiplier * (value >>> 0) - (low >>> 0)) * 2 ** -32 + 0.5) | 0;
}

/** One word of Philox 4×32-10. `args` are the counter's four words, then the key's two. */
export function philox(n: number, d: Register, args: readonly Register[], word: number): void {
  for (let i = 0; i < n; i++) {
    let c0 = I32[args[0]! + i]!;
    let c1 = I32[args[1]! + i]!;
    let c2 = I32[args[2]! + i]!;
    let c3 = I32[args[3]! + i]!;
    let k0 = I32[args[4]! + i]!;
    let k1 = I32[args[5]! + i]!;
    for (let round = 0; round < ROUNDS; round++) {
      const low0 = Math.imul(MULTIPLIER_0, c0);
      const low1 = Math.imul(MULTIPLIER_1, c2);
      const high0 = highWord(MULTIPLIER_0, c0, low0);
      c0 = highWord(MULTIPLIER_1, c2, low1) ^ c1 ^ k0;
      c1 = low1;
      c2 = high0 ^ c3 ^ k1;
      c3 = low0;
      k0 = (k0 + KEY_STEP_0) | 0;
      k1 = (k1 + KEY_STEP_1) | 0;
    }
    I32[d + i] = word === 0 ? c0 : word === 1 ? c1 : word === 2 ? c2 : c3;
  }
}
