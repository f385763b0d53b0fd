/** Float arithmetic. Each loop is written out, because a shared loop that calls a function is several times slower. */
import { f32ToF64, f64ToF32 } from './casts.js';
import { erf, power, roundToEven } from './math.js';
import { TEMP_A, TEMP_B, VIEWS, type Loop, type LoopTable } from './registers.js';

const { F32, F64, I32 } = VIEWS;

export const F64_LOOPS: LoopTable = {
  add(n, d, a, b) {
    for (let i = 0; i < n; i++) F64[d + i] = F64[a + i]! + F64[b + i]!;
  },
  sub(n, d, a, b) {
    for (let i = 0; i < n; i++) F64[d + i] = F64[a + i]! - F64[b + i]!;
  },
  mul(n, d, a, b) {
    for (let i = 0; i < n; i++) F64[d + i] = F64[a + i]! * F64[b + i]!;
  },
  div(n, d, a, b) {
    for (let i = 0; i < n; i++) F64[d + i] = F64[a + i]! / F64[b + i]!;
  },
  min(n, d, a, b) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.min(F64[a + i]!, F64[b + i]!);
  },
  max(n, d, a, b) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.max(F64[a + i]!, F64[b + i]!);
  },
  neg(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = -F64[a + i]!;
  },
  abs(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.abs(F64[a + i]!);
  },
  sqrt(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.sqrt(F64[a + i]!);
  },
  rsqrt(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = 1 / Math.sqrt(F64[a + i]!);
  },
  exp(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.exp(F64[a + i]!);
  },
  expm1(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.expm1(F64[a + i]!);
  },
  log(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.log(F64[a + i]!);
  },
  log1p(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.log1p(F64[a + i]!);
  },
  sin(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.sin(F64[a + i]!);
  },
  cos(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.cos(F64[a + i]!);
  },
  tan(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.tan(F64[a + i]!);
  },
  asin(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.asin(F64[a + i]!);
  },
  acos(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.acos(F64[a + i]!);
  },
  atan(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.atan(F64[a + i]!);
  },
  tanh(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.tanh(F64[a + i]!);
  },
  floor(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.floor(F64[a + i]!);
  },
  ceil(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.ceil(F64[a + i]!);
  },
  trunc(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.trunc(F64[a + i]!);
  },
  erf(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = erf(F64[a + i]!);
  },
  round(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = roundToEven(F64[a + i]!);
  },
  rem(n, d, a, b) {
    for (let i = 0; i < n; i++) F64[d + i] = F64[a + i]! % F64[b + i]!;
  },
  pow(n, d, a, b) {
    for (let i = 0; i < n; i++) F64[d + i] = power(F64[a + i]!, F64[b + i]!);
  },
  atan2(n, d, a, b) {
    for (let i = 0; i < n; i++) F64[d + i] = Math.atan2(F64[a + i]!, F64[b + i]!);
  },
  eq(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = Number(F64[a + i]! === F64[b + i]!);
  },
  ne(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = Number(F64[a + i]! !== F64[b + i]!);
  },
  lt(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = Number(F64[a + i]! < F64[b + i]!);
  },
  le(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = Number(F64[a + i]! <= F64[b + i]!);
  },
};

/** The cheap operations, where widening first would take most of the time. */
const F32_LOOPS: LoopTable = {
  add(n, d, a, b) {
    for (let i = 0; i < n; i++) F32[d + i] = F32[a + i]! + F32[b + i]!;
  },
  sub(n, d, a, b) {
    for (let i = 0; i < n; i++) F32[d + i] = F32[a + i]! - F32[b + i]!;
  },
  mul(n, d, a, b) {
    for (let i = 0; i < n; i++) F32[d + i] = F32[a + i]! * F32[b + i]!;
  },
  div(n, d, a, b) {
    for (let i = 0; i < n; i++) F32[d + i] = F32[a + i]! / F32[b + i]!;
  },
  min(n, d, a, b) {
    for (let i = 0; i < n; i++) F32[d + i] = Math.min(F32[a + i]!, F32[b + i]!);
  },
  max(n, d, a, b) {
    for (let i = 0; i < n; i++) F32[d + i] = Math.max(F32[a + i]!, F32[b + i]!);
  },
  neg(n, d, a) {
    for (let i = 0; i < n; i++) F32[d + i] = -F32[a + i]!;
  },
  abs(n, d, a) {
    for (let i = 0; i < n; i++) F32[d + i] = Math.abs(F32[a + i]!);
  },
  sqrt(n, d, a) {
    for (let i = 0; i < n; i++) F32[d + i] = Math.sqrt(F32[a + i]!);
  },
  eq(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = Number(F32[a + i]! === F32[b + i]!);
  },
  ne(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = Number(F32[a + i]! !== F32[b + i]!);
  },
  lt(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = Number(F32[a + i]! < F32[b + i]!);
  },
  le(n, d, a, b) {
    for (let i = 0; i < n; i++) I32[d + i] = Number(F32[a + i]! <= F32[b + i]!);
  },
};

/** Any other operation on `f32` is computed in `f64`, and rounded once. */
export function f32Loop(op: keyof LoopTable, arity: number): Loop | undefined {
  const wide = F64_LOOPS[op];
  if (F32_LOOPS[op] || !wide) return F32_LOOPS[op];
  return (n, d, a, b) => {
    f32ToF64(n, TEMP_A, a);
    if (arity > 1) f32ToF64(n, TEMP_B, b);
    wide(n, TEMP_A, TEMP_A, TEMP_B);
    f64ToF32(n, d, TEMP_A);
  };
}
