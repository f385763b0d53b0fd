/** Every dtype is sorted by unsigned keys that order as its values do: by insertion in short rows, else by radix. */
import { BYTES, isFloat, isSignedInteger, type DType, type SortKernel } from '@custos/core/backend';
import type { BitsArray, Runner } from './memory.js';
import { forEachRow } from './tile.js';

const INSERTION_LENGTH = 48;
const SIGN = 1 << 31;

/** The top 32 bits of each float's infinity. */
const INFINITY_BITS: Partial<Record<DType, number>> = {
  f16: 0x7c000000,
  bf16: 0x7f800000,
  f32: 0x7f800000,
  f64: 0x7ff00000,
};

class RowSorter {
  /** Keys are aligned to the top of `high`. Only 64-bit ones reach into `low`. */
  private readonly high: Uint32Array;
  private readonly low: Uint32Array;
  private readonly counts = new Int32Array(256);
  private order: Int32Array;
  private spare: Int32Array;

  constructor(
    private readonly dtype: DType,
    private readonly length: number,
    private readonly descending: boolean,
  ) {
    this.high = new Uint32Array(length);
    this.low = new Uint32Array(length);
    this.order = new Int32Array(length);
    this.spare = new Int32Array(length);
  }

  /** The row's places, in sorted order. Valid until the next call. */
  sort(bits: BitsArray, start: number, stride: number): Int32Array {
    this.readKeys(bits, start, stride);
    if (this.length <= INSERTION_LENGTH) {
      this.insertAll();
    } else {
      for (let i = 0; i < this.length; i++) this.order[i] = i;
      for (let byte = 8 - BYTES[this.dtype]; byte < 8; byte++)
        this.distribute(byte < 4 ? this.low : this.high, (byte % 4) * 8);
    }
    return this.order;
  }

  private readKeys(bits: BitsArray, start: number, stride: number): void {
    const { dtype } = this;
    const wide = BYTES[dtype] === 8;
    const padding = wide ? 0 : 32 - 8 * BYTES[dtype];
    const float = isFloat(dtype);
    const infinity = INFINITY_BITS[dtype] ?? 0;
    const flip = float || isSignedInteger(dtype) ? SIGN : 0;
    const direction = this.descending ? -1 : 0;
    for (let i = 0, at = start; i < this.length; i++, at += stride) {
      let high = wide ? bits[2 * at + 1]! : bits[at]! << padding;
      let low = wide ? bits[2 * at]! : 0;
      if (dtype === 'bool' && high !== 0) high = SIGN;
      if (float) {
        const magnitude = high & ~SIGN;
        if (magnitude > infinity || (magnitude === infinity && low !== 0)) {
          high = ~SIGN;
          low = 0;
        } else if (magnitude === 0 && low === 0) {
          high = 0;
        } else if (high < 0) {
          high ^= ~SIGN;
          low = ~low;
        }
      }
      this.high[i] = high ^ flip ^ direction;
      this.low[i] = low ^ direction;
    }
  }

  private insertAll(): void {
    const { high, low, order } = this;
    for (let place = 0; place < this.length; place++) {
      let at = place;
      for (; at > 0; at--) {
        const before = order[at - 1]!;
        if (high[before] === high[place] ? low[before]! <= low[place]! : high[before]! < high[place]!) break;
        order[at] = before;
      }
      order[at] = place;
    }
  }

  /** One stable pass, by the keys' byte at `shift`. */
  private distribute(keys: Uint32Array, shift: number): void {
    const { counts, order, spare, length } = this;
    counts.fill(0);
    for (let i = 0; i < length; i++) counts[(keys[i]! >>> shift) & 0xff]!++;
    if (counts.includes(length)) return;
    for (let digit = 0, total = 0; digit < counts.length; digit++) {
      total += counts[digit]!;
      counts[digit] = total - counts[digit]!;
    }
    for (let i = 0; i < length; i++) spare[counts[(keys[order[i]!]! >>> shift) & 0xff]!++] = order[i]!;
    this.order = spare;
    this.spare = order;
  }
}

export function compileSort(kernel: SortKernel): Runner {
  const { shape, operands, outputs, descending, count } = kernel;
  const { dtype } = operands[0]!;
  const words = BYTES[dtype] === 8 ? 2 : 1;
  const strides = operands.map((operand) => operand.strides.at(-1)!);
  return ({ buffers, offsets }) => {
    const sorter = new RowSorter(dtype, shape.at(-1)!, descending);
    const bits = buffers.map(({ memory }, operand) => memory.bits(operands[operand]!.dtype));
    const source = bits[0]!;
    forEachRow(kernel, offsets, (starts) => {
      const order = sorter.sort(source, starts[0]!, strides[0]!);
      for (let operand = 1; operand <= outputs.length; operand++) {
        const target = bits[operand]!;
        const givesPlaces = outputs[operand - 1] === 'indices';
        for (let i = 0, to = starts[operand]!; i < count; i++, to += strides[operand]!) {
          const from = starts[0]! + order[i]! * strides[0]!;
          if (givesPlaces) target[to] = order[i]!;
          else for (let word = 0; word < words; word++) target[to * words + word] = source[from * words + word]!;
        }
      }
    });
  };
}
