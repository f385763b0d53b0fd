/**
 * Multiplies quantised weights without making floats of them, for which a GPU that reads at full speed has no time. A
 * chunk of X is rounded to bytes, and one instruction multiplies four of those by four levels. Scales and offsets come
 * in once for the chunk: `Σ x (scale × level + offset) = scale × Σ x level + offset × Σ x`.
 */
import type { PassBuilder } from './builder.js';
import type { FactorReader } from './gemm-operands.js';
import { upTo } from './geometry.js';

/** `depth` elements of some lines of each factor, from `at` on. */
interface Chunk {
  readonly a: { readonly reader: FactorReader; readonly starts: readonly string[] };
  readonly b: Chunk['a'];
  readonly at: string;
  readonly depth: number;
}

/** Signed bytes, four to a word, which stand for `scale × byte + offset`. */
interface Bytes {
  readonly words: readonly string[];
  readonly scale: string;
}

const GREATEST_BYTE = 127;
/** The bits of 2^-118, the least magnitude from which the steps and their inverses are normal floats. */
const LEAST_MAGNITUDE = '0x04800000u';
/** Adding this to a float rounds it, and leaves 128 more than that in the lowest byte, under the bits of 2^23. */
const ROUNDER = 2 ** 23 + 128;
const ROUNDER_BITS = '0x4b000000u';
const SIGNS = '0x80808080u';

/** The largest magnitude is found by its bits, so a NaN or an infinity passes into the scale. */
function roundToBytes(builder: PassBuilder, values: readonly string[]): Bytes {
  const u32 = (value: string): string => builder.constant('u32', value);
  const bitsOf = (value: string): string => builder.bitcast('f32', 'u32', value);
  const bits = values.reduce(
    (most, value) => u32(builder.op('max', 'u32', most, u32(`${bitsOf(value)} & 0x7fffffffu`))),
    LEAST_MAGNITUDE,
  );
  const scale = builder.constant(
    'f32',
    `${builder.bitcast('u32', 'f32', bits)} * ${builder.literal('f32', Math.fround(1 / GREATEST_BYTE))}`,
  );
  const inverse = builder.constant('f32', `${builder.literal('f32', 1)} / ${scale}`);
  const words = upTo(values.length / 4).map((word) => {
    const terms = upTo(4).map((byte) => {
      const rounded = builder.op('fma', 'f32', values[4 * word + byte]!, inverse, builder.literal('f32', ROUNDER));
      return `${bitsOf(rounded)} * ${256 ** byte}u`;
    });
    return u32(`(${terms.join(' + ')} - ${ROUNDER_BITS}) ^ ${SIGNS}`);
  });
  return { words, scale };
}

function dot(builder: PassBuilder, { words, scale }: Bytes, other: (word: number) => string): string {
  const total = words.reduce(
    (sum, word, i) => builder.constant('i32', builder.op('dot4', 'i32', word, other(i), sum)),
    builder.literal('i32', 0),
  );
  return builder.constant('f32', `${builder.convert('i32', 'f32', total)} * ${scale}`);
}

/** A chunk of X in the order of the levels, and its sum. */
export interface RoundedChunk {
  readonly bytes: Bytes;
  readonly total: string;
}

export function roundedChunk(builder: PassBuilder, bits: 4 | 8, values: readonly string[]): RoundedChunk {
  // A word of 4-bit levels gives its even ones first, and then its odd ones.
  const order = bits === 8 ? upTo(8) : [0, 2, 4, 6, 1, 3, 5, 7];
  const bytes = roundToBytes(
    builder,
    values.map((_, i) => values[i - (i % 8) + order[i % 8]!]!),
  );
  return { bytes, total: dot(builder, bytes, () => '0x01010101u') };
}

/** Unpacks a chunk of weights, and gives a function for its product with a chunk of X. */
export function levelsProduct(
  builder: PassBuilder,
  bits: 4 | 8,
  levels: readonly string[],
  [scale, given]: readonly [string, string],
): (x: RoundedChunk) => string {
  const fma = (x: string, y: string, z: string): string => builder.op('fma', 'f32', x, y, z);
  const words = levels
    .flatMap((word) =>
      bits === 8 ? [`${word} ^ ${SIGNS}`] : [`${word} & 0x0f0f0f0fu`, `(${word} >> 4u) & 0x0f0f0f0fu`],
    )
    .map((word) => builder.constant('u32', word));
  const offset = bits === 8 ? builder.constant('f32', fma(scale, builder.literal('f32', 128), given)) : given;
  return ({ bytes, total }) =>
    fma(
      scale,
      dot(builder, bytes, (word) => words[word]!),
      `(${offset} * ${total})`,
    );
}

export function addQuantizedChunk(
  builder: PassBuilder,
  bits: 4 | 8,
  { a, b, at, depth }: Chunk,
  sums: readonly (readonly string[])[],
): void {
  const loaded = b.starts.map((line) => ({
    levels: b.reader.levels(line, at, depth),
    range: b.reader.range(line, at),
  }));
  const rows = a.starts.map((line) => roundedChunk(builder, bits, a.reader.values(line, at, depth)));
  loaded.forEach(({ levels, range }, j) => {
    const times = levelsProduct(builder, bits, levels, range);
    rows.forEach((row, i) => builder.assign(sums[i]![j]!, `${sums[i]![j]} + ${times(row)}`));
  });
}
