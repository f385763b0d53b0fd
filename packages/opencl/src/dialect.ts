/** OpenCL C 1.2, with 16-bit floats as storage only. */
import {
  BYTES,
  cDialect,
  type CDatatype,
  type CFlavour,
  type Code,
  type Dialect,
  type ValueType,
} from '@custos/core/backend';

export interface OpenCLFeatures {
  /** `cl_khr_fp64`. */
  readonly f64: boolean;
  /** `cl_khr_int64_base_atomics`. */
  readonly int64Atomics: boolean;
  /**
   * Ends each kernel that has a barrier with another. Without it, PoCL 3.1 can skip the stores of a branch that only
   * some of a group's threads take between the last barrier and the end.
   */
  readonly closingBarrier?: boolean;
  /** NVIDIA's compiler offers no subgroups, but takes inline PTX. */
  readonly inlinePtx?: boolean;
  /** Whether PTX has `dp4a` on this card. */
  readonly dp4a?: boolean;
}

const TYPES = {
  bool: 'bool',
  u8: 'uchar',
  u16: 'ushort',
  i32: 'int',
  u32: 'uint',
  i64: 'long',
  u64: 'ulong',
  f32: 'float',
} satisfies CDatatype;

const typeName = (type: ValueType): string => (type === 'f64' ? 'double' : TYPES[type]);

const TO_F16 = `uint custos_to_f16(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (__private half*)&bits);
  return bits;
}`;

const FROM_F16 = `float custos_from_f16(uint word) {
  const ushort bits = (ushort)word;
  return vload_half(0, (const __private half*)&bits);
}`;

/** Adds by compare-and-exchange, as OpenCL has no atomics on floats. */
function floatAdder(code: Code, type: ValueType): string {
  const [float, bits, exchange] =
    type === 'f32' ? ['float', 'uint', 'atomic_cmpxchg'] : ['double', 'ulong', 'atom_cmpxchg'];
  const name = `custos_atomic_add_${type}`;
  return code.helper(
    name,
    () => `void ${name}(volatile __global ${bits}* target, ${float} value) {
  ${bits} seen = *target, expected;
  do {
    expected = seen;
    seen = ${exchange}(target, expected, as_${bits}(as_${float}(expected) + value));
  } while (seen != expected);
}`,
  );
}

/** Each half is added by itself, the lower one's carry with the upper. The sum is right once all have ended. */
const ADD_IN_HALVES = `ulong custos_atomic_add_halves(volatile __global ulong* target, ulong value) {
  volatile __global uint* halves = (volatile __global uint*)target;
  const uint low = (uint)value;
  const uint before = atomic_add(halves, low);
  return upsample(atomic_add(halves + 1, (uint)(value >> 32) + (before + low < low ? 1u : 0u)), before);
}`;

const SHUFFLE_XOR = `uint custos_shuffle_xor(uint value, uint mask) {
  uint other;
  asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;" : "=r"(other) : "r"(value), "r"(mask));
  return other;
}`;

const DOT4 = `int custos_dot4(uint a, uint b, int sum) {
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}`;

const IN_PTX: Pick<CFlavour, 'prefetch' | 'shuffleXor'> = {
  prefetch: (pointer) => `asm volatile("prefetch.global.L2 [%0];" :: "l"(${pointer}));`,
  shuffleXor: (code, value, mask) => `${code.helper('custos_shuffle_xor', () => SHUFFLE_XOR)}(${value}, ${mask})`,
};

/** PoCL's stops one unit short of 1. Past these bounds the true value rounds to 1. */
function tanh(code: Code, type: ValueType, x: string): string {
  const saturated = `fabs(${x}) > ${code.literal(type, type === 'f32' ? 9.25 : 19.25)}`;
  return code.select(saturated, `copysign(${code.literal(type, 1)}, ${x})`, `tanh(${x})`);
}

/** A device with `f64` but without 64-bit atomics cannot scatter-add `f64`, and must not list that dtype. */
export function openclDialect({ f64, int64Atomics, closingBarrier, inlinePtx, dp4a }: OpenCLFeatures): Dialect {
  const enable = (extension: string): string => `#pragma OPENCL EXTENSION ${extension} : enable`;
  const dialect = cDialect({
    types: f64 ? { ...TYPES, f64: 'double' } : TYPES,
    preamble: [
      '#pragma OPENCL FP_CONTRACT OFF',
      ...(f64 ? [enable('cl_khr_fp64')] : []),
      ...(int64Atomics ? [enable('cl_khr_int64_base_atomics')] : []),
    ],
    longSuffix: 'l',
    floatSuffix: '',
    globalQualifier: '__global ',
    sharedQualifier: '__local ',
    functionQualifier: '',
    kernelPrefix: (groupSize) => `__kernel __attribute__((reqd_work_group_size(${groupSize}, 1, 1))) void`,
    localId: '((uint)get_local_id(0))',
    groupId: ['((uint)get_group_id(0))', '((uint)get_group_id(1))', '((uint)get_group_id(2))'],
    barrier: 'barrier(CLK_LOCAL_MEM_FENCE);',
    globalBarrier: 'barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);',
    bitcast: (_from, to, value) => `as_${typeName(to)}(${value})`,
    vector: (words) => `(uint${words.length})(${words.join(', ')})`,
    ...(inlinePtx && IN_PTX),
    increment: (element) => `atomic_inc(&${element});`,
    atomic(code, type, combine, pointer, value): string {
      if (combine === 'max') return `atomic_max((volatile __global int*)${pointer}, ${value})`;
      if (type === 'f32' || type === 'f64') return `${floatAdder(code, type)}(${pointer}, ${value})`;
      if (BYTES[type] === 4) return `atomic_add(${pointer}, as_uint(${value}))`;
      const add = int64Atomics ? 'atom_add' : code.helper('custos_atomic_add_halves', () => ADD_IN_HALVES);
      return `${add}(${pointer}, as_ulong(${value}))`;
    },
    formulas: {
      tanh,
      mulhi: (_code, _type, a, b) => `mul_hi(${a}, ${b})`,
      dot4: (code, _type, ...args) =>
        dp4a ? `${code.helper('custos_dot4', () => DOT4)}(${args.join(', ')})` : undefined,
      toF16: (code, _type, x) => `${code.helper('custos_to_f16', () => TO_F16)}(${x})`,
      fromF16: (code, _type, bits) => `${code.helper('custos_from_f16', () => FROM_F16)}(${bits})`,
    },
  });
  if (!closingBarrier) return dialect;
  const closed = (body: string): string => (body.includes(dialect.barrier) ? `${body}  ${dialect.barrier}\n` : body);
  return { ...dialect, module: (parts) => dialect.module({ ...parts, body: closed(parts.body) }) };
}
