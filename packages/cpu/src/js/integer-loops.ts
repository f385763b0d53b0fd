/** Integer and `bool` arithmetic. A typed array wraps what is stored in it, and turns NaN and the infinities into 0. */
import { VIEWS, type Loop, type LoopTable } from './registers.js';

const { I32, U32, I64, U64 } = VIEWS;

function power32(base: number, exponent: number): number {
  if (exponent < 0 && base !== 1 && base !== -1) return 0;
  let result = 1;
  for (let rest = Math.abs(exponent); rest !== 0; rest >>>= 1) {
    if (rest & 1) result = Math.imul(result, base);
    base = Math.imul(base, base);
  }
  return result;
}

function power64(base: bigint, exponent: bigint): bigint {
  if (exponent < 0n && base !== 1n && base !== -1n) return 0n;
  let result = 1n;
  for (let rest = exponent < 0n ? -exponent : exponent; rest !== 0n; rest >>= 1n) {
    if (rest & 1n) result = BigInt.asUintN(64, result * base);
    base = BigInt.asUintN(64, base * base);
  }
  return result;
}

/** The operations whose bits do not depend on the sign. */
const WORD_LOOPS: LoopTable = {
  add(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = I32[a + i]! + I32[b + i]!;
  },
  sub(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = I32[a + i]! - I32[b + i]!;
  },
  mul(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = Math.imul(I32[a + i]!, I32[b + i]!);
  },
  and(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = I32[a + i]! & I32[b + i]!;
  },
  or(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = I32[a + i]! | I32[b + i]!;
  },
  xor(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = I32[a + i]! ^ I32[b + i]!;
  },
  shl(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = U32[b + i]! < 32 ? I32[a + i]! << I32[b + i]! : 0;
  },
  neg(n, d, a) {
    for (let i = 0; i < n; i++) I32[d + i] = 0 - I32[a + i]!;
  },
  not(n, d, a) {
    for (let i = 0; i < n; i++) I32[d + i] = ~I32[a + i]!;
  },
  eq(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = Number(I32[a + i]! === I32[b + i]!);
  },
  ne(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = Number(I32[a + i]! !== I32[b + i]!);
  },
};

export const I32_LOOPS: LoopTable = {
  ...WORD_LOOPS,
  div(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = I32[a + i]! / I32[b + i]!;
  },
  rem(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = I32[a + i]! % I32[b + i]!;
  },
  pow(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = power32(I32[a + i]!, I32[b + i]!);
  },
  min(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = Math.min(I32[a + i]!, I32[b + i]!);
  },
  max(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = Math.max(I32[a + i]!, I32[b + i]!);
  },
  shr(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = I32[a + i]! >> Math.min(U32[b + i]!, 31);
  },
  abs(n, d, a) {
    for (let i = 0; i < n; i++) I32[d + i] = Math.abs(I32[a + i]!);
  },
  lt(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = Number(I32[a + i]! < I32[b + i]!);
  },
  le(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = Number(I32[a + i]! <= I32[b + i]!);
  },
};

export const U32_LOOPS: LoopTable = {
  ...WORD_LOOPS,
  div(n, d, a, b) {
    for (let i = 0; i < n; i++) U32[d + i] = U32[a + i]! / U32[b + i]!;
  },
  rem(n, d, a, b) {
    for (let i = 0; i < n; i++) U32[d + i] = U32[a + i]! % U32[b + i]!;
  },
  pow(n, d, a, b) {
    for (let i = 0; i < n; i++) U32[d + i] = power32(U32[a + i]!, U32[b + i]!);
  },
  min(n, d, a, b) {
    for (let i = 0; i < n; i++) U32[d + i] = Math.min(U32[a + i]!, U32[b + i]!);
  },
  max(n, d, a, b) {
    for (let i = 0; i < n; i++) U32[d + i] = Math.max(U32[a + i]!, U32[b + i]!);
  },
  shr(n, d, a, b) {
    for (let i = 0; i < n; i++) U32[d + i] = U32[b + i]! < 32 ? U32[a + i]! >>> U32[b + i]! : 0;
  },
  abs(n, d, a) {
    for (let i = 0; i < n; i++) U32[d + i] = U32[a + i]!;
  },
  lt(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = Number(U32[a + i]! < U32[b + i]!);
  },
  le(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = Number(U32[a + i]! <= U32[b + i]!);
  },
};

export const BOOL_LOOPS: LoopTable = {
  ...I32_LOOPS,
  not(n, d, a) {
    for (let i = 0; i < n; i++) I32[d + i] = I32[a + i]! ^ 1;
  },
};

/** Bigints cost far more than a call, so these share their loops. */
function bigLoops(view: BigInt64Array | BigUint64Array): LoopTable {
  const unary =
    (apply: (x: bigint) => bigint): Loop =>
    (n, d, a) => {
      for (let i = 0; i < n; i++) view[d + i] = apply(view[a + i]!);
    };
  const binary =
    (apply: (x: bigint, y: bigint) => bigint): Loop =>
    (n, d, a, b) => {
      for (let i = 0; i < n; i++) view[d + i] = apply(view[a + i]!, view[b + i]!);
    };
  const compare =
    (holds: (x: bigint, y: bigint) => boolean): Loop =>
    (n, d, a, b) => {
      for (let i = 0; i < n; i++) I32[d + i] = Number(holds(view[a + i]!, view[b + i]!));
    };
  const shiftCount = (count: bigint): bigint => (count < 0n || count > 64n ? 64n : count);
  return {
    neg: unary((x) => -x),
    abs: unary((x) => (x < 0n ? -x : x)),
    not: unary((x) => ~x),
    add: binary((x, y) => x + y),
    sub: binary((x, y) => x - y),
    mul: binary((x, y) => x * y),
    div: binary((x, y) => (y === 0n ? 0n : x / y)),
    rem: binary((x, y) => (y === 0n ? 0n : x % y)),
    pow: binary(power64),
    min: binary((x, y) => (x < y ? x : y)),
    max: binary((x, y) => (x > y ? x : y)),
    and: binary((x, y) => x & y),
    or: binary((x, y) => x | y),
    xor: binary((x, y) => x ^ y),
    shl: binary((x, y) => x << shiftCount(y)),
    shr: binary((x, y) => x >> shiftCount(y)),
    eq: compare((x, y) => x === y),
    ne: compare((x, y) => x !== y),
    lt: compare((x, y) => x < y),
    le: compare((x, y) => x <= y),
  };
}

export const I64_LOOPS: LoopTable = bigLoops(I64);
export const U64_LOOPS: LoopTable = bigLoops(U64);
