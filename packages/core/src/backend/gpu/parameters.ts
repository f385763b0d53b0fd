/** The struct of launch parameters: its fields, their layout, and the function that fills it. */
import { BYTES, type HostValue, type ValueType } from '../../ir/dtype.js';
import type { Variable } from './dialect.js';
import type { GpuPass } from './plan.js';

export type FieldType = Exclude<ValueType, 'bool'>;

/** A value that the description fixes, or one that comes with each command. */
export type FieldSource =
  | { readonly value: HostValue }
  | { readonly late: () => number }
  | { readonly offsetOf: number }
  | { readonly slot: number };

interface Field extends Variable {
  readonly type: FieldType;
  readonly source: FieldSource;
}

export interface PackedParameters extends Pick<GpuPass, 'parameterBytes' | 'writeParameters'> {
  readonly fields: readonly Variable[];
  /** Where `earlyFlag` lies, or -1. */
  readonly flagByte: number;
}

/** Integers wrap. A 64-bit one may come as a number, which spares the hot path a `bigint`. */
function writeField(into: DataView, at: number, type: FieldType, value: HostValue): void {
  if (type === 'f32') into.setFloat32(at, value as number, true);
  else if (type === 'f64') into.setFloat64(at, value as number, true);
  else if (type === 'i32' || type === 'u32') into.setUint32(at, Number(value), true);
  else if (typeof value === 'bigint') into.setBigUint64(at, value, true);
  else {
    into.setUint32(at, value, true);
    into.setUint32(at + 4, Math.floor(value / 2 ** 32), true);
  }
}

export class ParameterStruct {
  private readonly fields: Field[] = [];
  private flag: string | undefined;

  /** Adds a field, and gives the expression that reads it. */
  add(type: FieldType, source: FieldSource): string {
    // One letter would not do: `f16` and `u32` name types.
    const name = `arg${this.fields.length}`;
    this.fields.push({ name, type, source });
    return `p.${name}`;
  }

  /** A `u32` that is 0 unless the backend sets it. */
  earlyFlag(): string {
    return (this.flag ??= this.add('u32', { value: 0 }));
  }

  /** Wide fields come first, so that every language lays the struct out without gaps. */
  pack(): PackedParameters {
    const size = (): number => this.fields.reduce((bytes, field) => bytes + BYTES[field.type], 0);
    while (size() === 0 || size() % 16 !== 0) this.add('u32', { value: 0 });
    const fields = this.fields.toSorted((a, b) => BYTES[b.type] - BYTES[a.type]);
    const fixed = new Int32Array(size() / 4);
    const fixedView = new DataView(fixed.buffer);
    const varying: { at: number; type: FieldType; isOffset: boolean; index: number }[] = [];
    let [at, flagByte] = [0, -1];
    for (const { name, type, source } of fields) {
      if (`p.${name}` === this.flag) flagByte = at;
      if ('value' in source) writeField(fixedView, at, type, source.value);
      else if ('late' in source) writeField(fixedView, at, type, source.late());
      else if ('slot' in source) varying.push({ at, type, isOffset: false, index: source.slot });
      else varying.push({ at, type, isOffset: true, index: source.offsetOf });
      at += BYTES[type];
    }
    return {
      fields,
      flagByte,
      parameterBytes: fixed.byteLength,
      writeParameters(into, start, offsets, scalars): void {
        for (let word = 0; word < fixed.length; word++) into.setInt32(start + 4 * word, fixed[word]!, true);
        for (let i = 0; i < varying.length; i++) {
          const field = varying[i]!;
          writeField(into, start + field.at, field.type, (field.isOffset ? offsets : scalars)[field.index]!);
        }
      },
    };
  }
}
