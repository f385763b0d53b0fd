/** Conversions among value types, and between values and the bits that memory holds. */
import { BYTES, VALUE_TYPE, isFloat, isSignedInteger, type DType, type ValueType } from '../../ir/dtype.js';
import type { Code } from './code.js';
import { bitsType } from './formulas.js';

/** The least and the greatest value of an integer type. */
export function integerRange(type: ValueType): [bigint, bigint] {
  const width = BigInt(8 * BYTES[type]);
  return isSignedInteger(type) ? [-(1n << (width - 1n)), (1n << (width - 1n)) - 1n] : [0n, (1n << width) - 1n];
}

function saturate(code: Code, from: ValueType, to: ValueType, value: string): string {
  const [least, greatest] = integerRange(to);
  const callee = code.function(`${from}_to_${to}`, [from], to, (inner, x) => {
    const limits: [string, bigint][] = [
      [inner.op('isNaN', from, x), 0n],
      [`${x} <= ${inner.literal(from, Number(least))}`, least],
      [`${x} >= ${inner.literal(from, Number(greatest + 1n))}`, greatest],
    ];
    for (const [reached, result] of limits) inner.if(reached, () => inner.line(`return ${inner.literal(to, result)};`));
    return inner.convert(from, to, x);
  });
  return `${callee}(${value})`;
}

/** What a `cast` node does. */
export function cast(code: Code, from: ValueType, to: ValueType, value: string): string {
  if (from === to) return value;
  if (from === 'bool') return code.select(value, code.literal(to, 1), code.literal(to, 0));
  if (to === 'bool') return code.op('ne', from, value, code.literal(from, 0));
  return isFloat(from) && !isFloat(to) ? saturate(code, from, to, value) : code.convert(from, to, value);
}

/** The value that an element's bits stand for. Bits above the dtype's width are 0. */
export function fromBits(code: Code, dtype: DType, bits: string): string {
  switch (dtype) {
    case 'bool':
      return `(${bits} != 0u)`;
    case 'i8':
    case 'i16': {
      const spare = 32 - 8 * BYTES[dtype];
      return `(${code.bitcast('u32', 'i32', `(${bits} << ${spare}u)`)} >> ${spare}u)`;
    }
    case 'f16':
      return code.op('fromF16', 'u32', bits);
    case 'bf16':
      return code.bitcast('u32', 'f32', `(${bits} << 16u)`);
    default:
      return code.bitcast(bitsType(VALUE_TYPE[dtype]), VALUE_TYPE[dtype], bits);
  }
}

/** The bits of a value narrowed to `dtype`. Bits above the dtype's width are 0. */
export function toBits(code: Code, dtype: DType, value: string): string {
  if (dtype === 'bool') return code.select(value, '1u', '0u');
  if (dtype === 'f16') return code.op('toF16', 'f32', value);
  if (dtype === 'bf16') return code.op('toBF16', 'f32', value);
  const bits = code.bitcast(VALUE_TYPE[dtype], bitsType(VALUE_TYPE[dtype]), value);
  return BYTES[dtype] < 4 ? `(${bits} & ${lowMask(dtype)})` : bits;
}

function lowMask(dtype: DType): string {
  return BYTES[dtype] === 1 ? '0xffu' : '0xffffu';
}

/** The bits of each element that lies in these 32-bit words. */
export function unpackWords(code: Code, dtype: DType, words: readonly string[]): string[] {
  const bytes = BYTES[dtype];
  if (bytes === 4) return [...words];
  return Array.from({ length: (4 * words.length) / bytes }, (_, lane) => {
    if (bytes < 4) return `((${words[(lane * bytes) >> 2]} >> ${8 * ((lane * bytes) & 3)}u) & ${lowMask(dtype)})`;
    const [low, high] = words.slice(2 * lane).map((word) => code.convert('u32', 'u64', word));
    return `(${low} | (${high} << 32u))`;
  });
}

/** The 32-bit words that hold elements with these bits. */
export function packWords(code: Code, dtype: DType, elements: readonly string[]): string[] {
  const bytes = BYTES[dtype];
  if (bytes === 4) return [...elements];
  if (bytes === 8) {
    return elements.flatMap((bits) => [bits, `(${bits} >> 32u)`].map((half) => code.convert('u64', 'u32', half)));
  }
  const perWord = 4 / bytes;
  return Array.from({ length: elements.length / perWord }, (_, word) => {
    const own = elements.slice(word * perWord, (word + 1) * perWord);
    return `(${own.map((bits, place) => `(${bits} << ${8 * bytes * place}u)`).join(' | ')})`;
  });
}
