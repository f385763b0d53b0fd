/** What a sort moves: entries of a key, whose unsigned order is the wanted one, and the element's place in its row. */
import { BYTES, isFloat, isSignedInteger, VALUE_TYPE, type DType } from '../../ir/dtype.js';
import type { SortKernel } from '../../ir/kernel.js';
import type { PassBuilder } from './builder.js';
import type { IndexType } from './dialect.js';
import { bitsType } from './formulas.js';
import { operandRows, type ScratchLayout } from './row-tiles.js';

export interface SortEntry {
  readonly key: string;
  /** A `u32`. */
  readonly place: string;
}

/** Each opens one row for a pass, and gives a function of a `u32` position in it. */
export type EntrySource = (builder: PassBuilder, row: string) => (position: string) => SortEntry;
export type EntrySink = (builder: PassBuilder, row: string) => (position: string, entry: SortEntry) => void;

export interface EntryList {
  readonly source: EntrySource;
  readonly sink: EntrySink;
}

const INFINITY_BITS: Readonly<Partial<Record<DType, bigint>>> = {
  f16: 0x7c00n,
  bf16: 0x7f80n,
  f32: 0x7f80_0000n,
  f64: 0x7ff0_0000_0000_0000n,
};

export function keyTypeOf({ operands }: SortKernel): IndexType {
  return bitsType(VALUE_TYPE[operands[0]!.dtype]);
}

/** Converts between an element's bits and its key. Only integers are compared, so NaN and subnormals are safe. */
export class Keys {
  private readonly dtype: DType;
  private readonly type: IndexType;
  private readonly sign: string;
  private readonly ones: string;
  /** All ones for a descending sort, else 0. */
  private readonly reversal: string;

  constructor(
    private readonly builder: PassBuilder,
    kernel: SortKernel,
  ) {
    this.dtype = kernel.operands[0]!.dtype;
    this.type = keyTypeOf(kernel);
    const sign = 1n << BigInt(8 * BYTES[this.dtype] - 1);
    this.sign = builder.literal(this.type, sign);
    this.ones = builder.literal(this.type, 2n * sign - 1n);
    this.reversal = builder.parameter(this.type, kernel.descending ? this.hostValue(2n * sign - 1n) : 0);
  }

  of(bits: string): string {
    return this.name(`${this.ascending(bits)} ^ ${this.reversal}`);
  }

  /** The bits of the element, and a condition under which they are lost: every NaN has one key, as have both zeros. */
  bitsOf(key: string): { bits: string; lost?: string } {
    const { sign, ones } = this;
    const plain = this.name(`${key} ^ ${this.reversal}`);
    if (!isFloat(this.dtype)) return { bits: isSignedInteger(this.dtype) ? this.name(`${plain} ^ ${sign}`) : plain };
    const bits = this.name(`${plain} ^ ${this.builder.select(`${plain} >= ${sign}`, sign, ones)}`);
    return { bits, lost: `${plain} == ${sign} || ${plain} == ${ones}` };
  }

  private ascending(bits: string): string {
    const { builder, dtype, type, sign, ones } = this;
    if (dtype === 'bool') return builder.select(`${bits} != 0u`, '1u', '0u');
    if (!isFloat(dtype)) return isSignedInteger(dtype) ? `(${bits} ^ ${sign})` : bits;
    const magnitude = this.name(`${bits} & (${ones} ^ ${sign})`);
    const ordered = builder.select(`${bits} > ${sign}`, `(${bits} ^ ${ones})`, `(${bits} | ${sign})`);
    return builder.select(`${magnitude} > ${builder.literal(type, INFINITY_BITS[dtype]!)}`, ones, ordered);
  }

  private hostValue(value: bigint): bigint | number {
    return this.type === 'u64' ? value : Number(value);
  }

  private name(value: string): string {
    return this.builder.constant(this.type, value);
  }
}

function inputBits(kernel: SortKernel, builder: PassBuilder, row: string): (place: string) => string {
  const { view, at } = operandRows(kernel.shape, kernel.operands, 0)(builder, row);
  return (place) => builder.loadBits(view, at(builder.toIndex(place)), 1)[0]!;
}

/** The kernel's input. */
export function inputEntries(kernel: SortKernel): EntrySource {
  return (builder, row) => {
    const keys = new Keys(builder, kernel);
    const load = inputBits(kernel, builder, row);
    return (place) => ({ key: keys.of(load(place)), place });
  };
}

/** The kernel's outputs. */
export function outputEntries(kernel: SortKernel): EntrySink {
  return (builder, row) => {
    const writers = kernel.outputs.map((output, i): ((position: string, entry: SortEntry) => void) => {
      const { view, at } = operandRows(kernel.shape, kernel.operands, i + 1)(builder, row);
      const store = (position: string, bits: string): void =>
        builder.storeBits(view, at(builder.toIndex(position)), [bits]);
      if (output === 'indices') return (position, { place }) => store(position, place);
      const keys = new Keys(builder, kernel);
      const load = isFloat(view.dtype) ? inputBits(kernel, builder, row) : undefined;
      return (position, { key, place }) => {
        const { bits, lost } = keys.bitsOf(key);
        const value = builder.variable(keyTypeOf(kernel), bits);
        if (lost) builder.if(lost, () => builder.assign(value, load!(place)));
        store(position, value);
      };
    });
    return (position, entry) => writers.forEach((write) => write(position, entry));
  };
}

/** Entries in scratch memory, between two passes. */
export function scratchEntries(scratch: ScratchLayout, keyType: IndexType, rows: number, length: number): EntryList {
  const lists = [scratch.rows(keyType, rows, length), scratch.rows('u32', rows, length)];
  return {
    source(builder, row) {
      const opened = lists.map((list) => list(builder, row));
      return (position) => {
        const [key, place] = opened.map(({ view, at }) => builder.load(view, at(builder.toIndex(position))));
        return { key: key!, place: place! };
      };
    },
    sink(builder, row) {
      const opened = lists.map((list) => list(builder, row));
      return (position, { key, place }) =>
        opened.forEach(({ view, at }, i) => builder.store(view, at(builder.toIndex(position)), i === 0 ? key : place));
    },
  };
}
