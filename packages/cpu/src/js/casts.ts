/** Conversions among value types, and between them and the dtypes that exist only in memory. */
import {
  fromF16Bits,
  isFloat,
  toBF16Bits,
  toF16Bits,
  type DType,
  type NarrowType,
  type ValueType,
} from '@custos/core/backend';
import { TEMP_A, VIEWS, wordsOf, type UnaryLoop } from './registers.js';

const { I32, U32, I64, U64, F32, F64 } = VIEWS;
const WORD = 2 ** 32;

export const f32ToF64: UnaryLoop = (n, d, a) => {
  for (let i = 0; i < n; i++) F64[d + i] = F32[a + i]!;
};

export const f64ToF32: UnaryLoop = (n, d, a) => {
  for (let i = 0; i < n; i++) F32[d + i] = F64[a + i]!;
};

const i32ToF64: UnaryLoop = (n, d, a) => {
  for (let i = 0; i < n; i++) F64[d + i] = I32[a + i]!;
};

function bigToF64(highWords: Int32Array | Uint32Array): UnaryLoop {
  return (n, d, a) => {
    for (let i = 0; i < n; i++) F64[d + i] = highWords[2 * (a + i) + 1]! * WORD + U32[2 * (a + i)]!;
  };
}

/** Past 2^53 the low bits are folded into one, so that the `f64` on the way is exact and only the `f32` rounds. */
function bigToF32(highWords: Int32Array | Uint32Array): UnaryLoop {
  return (n, d, a) => {
    for (let i = 0; i < n; i++) {
      const high = highWords[2 * (a + i) + 1]!;
      const low = U32[2 * (a + i)]!;
      const folds = Math.abs(high) >= 2 ** 21 && (low & 0xfff) !== 0;
      F32[d + i] = high * WORD + (folds ? ((low & ~0xfff) | 0x800) >>> 0 : low);
    }
  };
}

function f64ToBig(view: BigInt64Array | BigUint64Array, least: number, end: number): UnaryLoop {
  const greatest = BigInt(end) - 1n;
  return (n, d, a) => {
    for (let i = 0; i < n; i++) {
      const value = F64[a + i]!;
      view[d + i] = value >= end ? greatest : BigInt(Math.trunc(Math.max(value, least)) || 0);
    }
  };
}

export const TO_F64: Readonly<Record<ValueType, UnaryLoop>> = {
  bool: i32ToF64,
  i32: i32ToF64,
  u32(n, d, a) {
    for (let i = 0; i < n; i++) F64[d + i] = U32[a + i]!;
  },
  i64: bigToF64(I32),
  u64: bigToF64(U32),
  f32: f32ToF64,
  f64: (n, d, a) => F64.copyWithin(d, a, a + n),
};

export const FROM_F64: Readonly<Record<ValueType, UnaryLoop>> = {
  bool(n, d, a) {
    for (let i = 0; i < n; i++) I32[d + i] = Number(F64[a + i] !== 0);
  },
  i32(n, d, a) {
    for (let i = 0; i < n; i++) I32[d + i] = Math.min(Math.max(F64[a + i]!, -(2 ** 31)), 2 ** 31 - 1);
  },
  u32(n, d, a) {
    for (let i = 0; i < n; i++) U32[d + i] = Math.min(Math.max(F64[a + i]!, 0), WORD - 1);
  },
  i64: f64ToBig(I64, -(2 ** 63), 2 ** 63),
  u64: f64ToBig(U64, 0, 2 ** 64),
  f32: f64ToF32,
  f64: TO_F64.f64,
};

export function bitcastLoop(type: ValueType): UnaryLoop {
  const words = wordsOf(type);
  return (n, d, a) => I32.copyWithin(d * words, a * words, (a + n) * words);
}

function integerCast(from: ValueType, to: ValueType): UnaryLoop {
  if (wordsOf(from) === wordsOf(to)) return bitcastLoop(to);
  if (wordsOf(to) === 1) {
    return (n, d, a) => {
      for (let i = 0; i < n; i++) I32[d + i] = I32[2 * (a + i)]!;
    };
  }
  const signMask = from === 'i32' ? -1 : 0;
  return (n, d, a) => {
    for (let i = 0; i < n; i++) {
      I32[2 * (d + i)] = I32[a + i]!;
      I32[2 * (d + i) + 1] = (I32[a + i]! >> 31) & signMask;
    }
  };
}

export function castLoop(from: ValueType, to: ValueType): UnaryLoop {
  if (!isFloat(from) && !isFloat(to) && to !== 'bool') return integerCast(from, to);
  if (from === 'i64' && to === 'f32') return bigToF32(I32);
  if (from === 'u64' && to === 'f32') return bigToF32(U32);
  const widen = TO_F64[from];
  const convert = FROM_F64[to];
  if (from === 'f64') return convert;
  if (to === 'f64') return widen;
  return (n, d, a) => {
    widen(n, TEMP_A, a);
    convert(n, d, TEMP_A);
  };
}

function shiftUpAndDown(up: number, down: number): UnaryLoop {
  return (n, d, a) => {
    for (let i = 0; i < n; i++) I32[d + i] = (I32[a + i]! << up) >> down;
  };
}

/** From an element's bits, as an unsigned word, to its value. Absent where they are the same. */
export const DECODE: Readonly<Partial<Record<DType, UnaryLoop>>> = {
  bool(n, d, a) {
    for (let i = 0; i < n; i++) I32[d + i] = Number(I32[a + i] !== 0);
  },
  i8: shiftUpAndDown(24, 24),
  i16: shiftUpAndDown(16, 16),
  bf16: shiftUpAndDown(16, 0),
  f16(n, d, a) {
    for (let i = 0; i < n; i++) F32[d + i] = fromF16Bits(I32[a + i]!);
  },
};

/** From a value to a word whose low bits are the element's. Absent where they are the same. */
export const ENCODE: Readonly<Partial<Record<DType, UnaryLoop>>> = {
  f16(n, d, a) {
    for (let i = 0; i < n; i++) I32[d + i] = toF16Bits(F32[a + i]!);
  },
  bf16(n, d, a) {
    for (let i = 0; i < n; i++) I32[d + i] = toBF16Bits(F32[a + i]!);
  },
};

export function narrowLoop(to: NarrowType): UnaryLoop {
  const encode = ENCODE[to];
  const decode = DECODE[to];
  if (encode && decode) {
    return (n, d, a) => {
      encode(n, d, a);
      decode(n, d, d);
    };
  }
  if (decode) return decode;
  const mask = to === 'u8' ? 0xff : 0xffff;
  return (n, d, a) => {
    for (let i = 0; i < n; i++) I32[d + i] = I32[a + i]! & mask;
  };
}
