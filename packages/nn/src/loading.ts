/** Gives a module its weights. */
import {
  CustosError,
  DeviceBuffer,
  DTypeError,
  FormatError,
  quantize,
  Quantized,
  type QuantizeOptions,
  type Shape,
} from '@custos/core';
import { checkShape, isFloat, show, showKeys } from './checks.js';
import { isPlaceholder } from './init.js';
import type { Loaded, LoadReport, Module, Weight } from './module.js';
import { contentsOf, storedWeights, type Slot } from './slots.js';

export type Buffers = Readonly<Record<string, DeviceBuffer>>;

const QUANTIZED_PARTS = ['levels', 'ranges', 'format'] as const;

/** As a float weight is stored. A `Quantized` is `[out, in]` even in a transposed slot. */
export function storedShape({ role }: Slot<Weight>, weight: Weight): Shape {
  return weight instanceof Quantized && role === 'transposedMatrix' ? weight.shape.toReversed() : weight.shape;
}

/** Whether every holder of a weight can read it quantised. */
function takesQuantized(slots: readonly Slot<Weight>[]): boolean {
  return slots.every(({ role }) => role === slots[0]!.role && (role === 'matrix' || role === 'transposedMatrix'));
}

/** `null` where the weight is no matrix of a layer that can read it so, or its rows are not whole groups. */
export function quantized(slots: readonly Slot<Weight>[], weight: Weight, options: QuantizeOptions): Quantized | null {
  if (weight instanceof Quantized || !takesQuantized(slots)) return null;
  const matrix = slots[0]!.role === 'transposedMatrix' ? weight.T : weight;
  return matrix.shape[1]! % (options?.groupSize ?? 32) > 0 ? null : quantize(matrix, options);
}

export function checkBuffer(op: string, key: string, given: unknown, target: DeviceBuffer): void {
  if (!(given instanceof DeviceBuffer) || isFloat(given.dtype) !== isFloat(target.dtype))
    throw new DTypeError(`${op}: '${key}' must be a buffer like ${show(target)}, not ${show(given)}`);
  checkShape(op, `'${key}'`, given.shape, target.shape);
  if (given.device !== target.device) throw new CustosError(`${op}: '${key}' is on another device`);
  // It throws for a stale buffer now, and not when half of the weights have been written.
  given.shallow();
}

export function checkWeight(op: string, key: string, given: unknown, slots: readonly Slot<Weight>[]): void {
  const [slot] = slots as [Slot<Weight>];
  const { value } = slot;
  if (!(given instanceof Quantized) && value instanceof DeviceBuffer) return checkBuffer(op, key, given, value);
  if (given instanceof Quantized ? !takesQuantized(slots) : !(given instanceof DeviceBuffer && isFloat(given.dtype)))
    throw new DTypeError(`${op}: '${key}' must be a buffer of floats, not ${show(given)}`);
  checkShape(op, `'${key}'`, storedShape(slot, given as Weight), storedShape(slot, value));
  if ((given as Weight).device !== value.device) throw new CustosError(`${op}: '${key}' is on another device`);
}

/** Puts `weight` in the place of the one that `slots` share, which is freed. */
export function install(slots: readonly Slot<Weight>[], weight: Weight): void {
  weight.keep();
  for (const slot of slots) slot.replace(weight);
  if (slots[0]!.value !== weight) slots[0]!.value.dispose();
}

export function overwrite(target: DeviceBuffer, source: DeviceBuffer): void {
  target.device.scope(() => void target.assign(source.dtype === target.dtype ? source : source.cast(target.dtype)));
}

export function checkRecord(op: string, record: Loaded): asserts record is Buffers {
  if (typeof record !== 'object' || record === null || record instanceof Promise || record instanceof DeviceBuffer)
    throw new CustosError(`${op}: needs a record of buffers, not ${show(record)}`);
}

export function refuseMismatch(op: string, { missing, unexpected }: LoadReport): void {
  const faults = [
    ...(missing.length > 0 ? [`lacks ${showKeys(missing)}`] : []),
    ...(unexpected.length > 0 ? [`has the unknown ${showKeys(unexpected)}`] : []),
  ];
  if (faults.length > 0) throw new FormatError(`${op}: the record ${faults.join(', and ')}`);
}

/** Checks a weight, and gives the function that writes it. */
function planWrite(key: string, given: Weight, slots: readonly Slot<Weight>[]): () => void {
  checkWeight('load', key, given, slots);
  const { value } = slots[0]!;
  if (value instanceof DeviceBuffer && given instanceof DeviceBuffer) {
    if (!isPlaceholder(value)) return () => overwrite(value, given);
    return () => install(slots, given.cast(isFloat(given.dtype) ? given.dtype : value.dtype));
  }
  if (given instanceof Quantized && isPlaceholder(value)) {
    const { levels, ranges, format } = given.state();
    return () =>
      install(slots, Quantized.from({ levels: levels.clone(), ranges: ranges.clone(), format: format.clone() }));
  }
  const form = (weight: Weight): string =>
    weight instanceof Quantized ? `${weight.bits} bits in groups of ${weight.groupSize}` : 'floats';
  if (form(given) !== form(value))
    throw new DTypeError(`load: '${key}' has ${form(given)}, and the module ${form(value)}. Use adopt to replace it`);
  const [to, from] = [(value as Quantized).state(), (given as Quantized).state()];
  return () => QUANTIZED_PARTS.forEach((part) => overwrite(to[part], from[part]));
}

/** Writes nothing unless all of it can be written. */
export function loadInto(module: Module, record: Loaded, strict: boolean): LoadReport {
  checkRecord('load', record);
  const unused = new Set(Object.keys(record));
  const take = (key: string): Weight | undefined => {
    if (unused.delete(key)) return record[key] ?? (null as never);
    if (!unused.has(`${key}.levels`)) return undefined;
    const parts = QUANTIZED_PARTS.filter((part) => unused.delete(`${key}.${part}`));
    return Quantized.from(Object.fromEntries(parts.map((part) => [part, record[`${key}.${part}`]!])));
  };
  const writes: (() => void)[] = [];
  const missing: string[] = [];
  for (const slots of storedWeights(module).values()) {
    const plans = slots.flatMap(({ key }) => {
      const given = take(key);
      return given === undefined ? [] : [planWrite(key, given, slots)];
    });
    if (plans.length > 0) writes.push(plans[0]!);
    else missing.push(slots[0]!.key);
  }
  for (const { key, value } of contentsOf(module).generators) {
    if (!unused.delete(key)) continue;
    checkBuffer('load', key, record[key], value.state);
    writes.push(() => overwrite(value.state, record[key]!));
  }
  const report = { missing, unexpected: [...unused] };
  // A record of which nothing fits has another model's keys, or a prefix.
  if (strict || writes.length === 0) refuseMismatch('load', report);
  for (const write of writes) write();
  return report;
}
