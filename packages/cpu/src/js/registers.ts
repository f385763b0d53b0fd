/**
 * The register file. An expression is evaluated a block of positions at a time, and each node's values for the block
 * lie in one register. Commands run one at a time and to their end, so all devices share the file.
 *
 * Files take the views into constants of their own: V8 then compiles each loop against one known array.
 */
import { BYTES, type BinaryOp, type Comparison, type UnaryOp, type ValueType } from '@custos/core/backend';

/** Positions in a block. */
export const BLOCK = 512;

/** The most nodes in one kernel. */
export const MAX_NODES = 512;

/** The padding keeps registers from all falling into the same cache sets. */
const REGISTER_BYTES = BLOCK * 8 + 64;
const RESERVED_REGISTERS = 3;

const file = new ArrayBuffer((RESERVED_REGISTERS + MAX_NODES) * REGISTER_BYTES);

/** A `bool` is an `i32` that holds 0 or 1. */
export const VIEWS = {
  I32: new Int32Array(file),
  U32: new Uint32Array(file),
  I64: new BigInt64Array(file),
  U64: new BigUint64Array(file),
  F32: new Float32Array(file),
  F64: new Float64Array(file),
};

export const VIEW_OF = {
  bool: VIEWS.I32,
  i32: VIEWS.I32,
  u32: VIEWS.U32,
  i64: VIEWS.I64,
  u64: VIEWS.U64,
  f32: VIEWS.F32,
  f64: VIEWS.F64,
} as const;

/** Where a register begins, counted in elements of its type. */
export type Register = number;

/** Registers of `f64` for values in passing. None is kept from one step to the next. */
export const TEMP_A: Register = 0;
export const TEMP_B: Register = REGISTER_BYTES / 8;
/** The same for 32-bit values. */
export const TEMP_WORDS: Register = (2 * REGISTER_BYTES) / 4;

export function wordsOf(type: ValueType): 1 | 2 {
  return BYTES[type] === 8 ? 2 : 1;
}

export function registerOf(node: number, type: ValueType): Register {
  return ((RESERVED_REGISTERS + node) * REGISTER_BYTES) / (4 * wordsOf(type));
}

/** Sets the first `n` values of `d` from those of `a` and, where the operation has a second argument, `b`. */
export type Loop = (n: number, d: Register, a: Register, b: Register) => void;
export type UnaryLoop = (n: number, d: Register, a: Register) => void;

/** The loops for arguments of one type. */
export type LoopTable = Readonly<Partial<Record<UnaryOp | BinaryOp | Comparison, Loop>>>;
