/** Runs one program on the oracle and on the device, and compares the results. */
import * as core from '@custos/core';
import type { Device, DeviceBuffer, DType, TypedArray } from '@custos/core';
import { Mismatch, same, show } from './assert.js';
import type { Context } from './context.js';
import { bitsOf, formatOf, isBig, isFloat, type Value } from './oracle/dtypes.js';
import { Reference, type Operand } from './oracle/reference.js';
import { sizeOf, type Shape, type Table } from './oracle/table.js';

/** What a program is given: the oracle's buffers or the device's, whose methods are the same. */
export type Tensor = Reference;
export type Results = Tensor | readonly Tensor[] | Readonly<Record<string, Tensor>>;
export type Program = (...inputs: Tensor[]) => Results;
export type Mode = 'eager' | 'compiled';

export const BOTH: readonly Mode[] = ['eager', 'compiled'];

/** Eagerly, each operation is a kernel to build; compiled, many share one. So only a thorough run does both. */
export const fusedUnlessThorough = (context: Context): readonly Mode[] => (context.thorough ? BOTH : ['compiled']);

export const asBuffer = (tensor: Tensor): DeviceBuffer => tensor as unknown as DeviceBuffer;
export const asTensor = (buffer: DeviceBuffer): Tensor => buffer as unknown as Tensor;

export function where(condition: Tensor, yes: Operand, no: Operand): Tensor {
  if (condition instanceof Reference) return Reference.where(condition, yes, no);
  return asTensor(core.where(asBuffer(condition), yes as number, no as number));
}

export function concat(parts: readonly Tensor[], axis: number): Tensor {
  return parts[0] instanceof Reference
    ? Reference.concat(parts, axis)
    : asTensor(core.concat(parts.map(asBuffer), axis));
}

export function stack(parts: readonly Tensor[], axis: number): Tensor {
  if (!(parts[0] instanceof Reference)) return asTensor(core.stack(parts.map(asBuffer), axis));
  return concat(
    parts.map((part) => part.unsqueeze(axis)),
    axis,
  );
}

export function map(inputs: readonly Tensor[], expression: (...elements: Tensor[]) => Tensor): Tensor {
  if (inputs[0] instanceof Reference) return expression(...inputs);
  return asTensor(core.map(inputs.map(asBuffer), expression as never));
}

const WORD_ARRAYS: Partial<Record<DType, new (values: Float64Array) => TypedArray>> = {
  f32: Float32Array,
  i32: Int32Array,
};

export function upload(device: Device, { dtype, shape, table: { values } }: Reference): DeviceBuffer {
  if (isBig(dtype))
    return device.from((dtype === 'i64' ? BigInt64Array : BigUint64Array).from(values as bigint[]), { shape });
  return device.from(new (WORD_ARRAYS[dtype] ?? Float64Array)(values as Float64Array), { shape, dtype });
}

/** Leaves wrong values in the blocks that results like these will be given, where a missing store then shows. */
export function soil(device: Device, results: readonly Pick<Table, 'dtype' | 'shape'>[]): void {
  device.scope(() => {
    for (const { dtype, shape } of results) {
      const words = Math.ceil((sizeOf(shape) * bitsOf(dtype)) / 32);
      device.from(new Int32Array(words).fill(0x4d4d4d4d));
    }
  });
}

function isClose(actual: number, expected: number, error: number, greatest: number): boolean {
  if (actual === expected || error === Infinity) return true;
  if (Number.isNaN(expected)) return Number.isNaN(actual);
  const overflowed = Math.abs(actual) === Infinity && Math.sign(actual) * expected + error > greatest;
  return overflowed || Math.abs(actual - expected) <= error;
}

function wrongPlaces(values: ArrayLike<Value>, { dtype, values: expected, errors }: Table): number[] {
  if (isBig(dtype)) return Array.from(errors.keys()).filter((i) => values[i] !== expected[i]);
  const actual = new Float64Array(values as ArrayLike<number>);
  const greatest = isFloat(dtype) ? formatOf(dtype).greatest : Infinity;
  const wrong: number[] = [];
  for (let i = 0; i < actual.length; i++) {
    if (!isClose(actual[i]!, expected[i] as number, errors[i]!, greatest)) wrong.push(i);
  }
  return wrong;
}

export interface Reading {
  readonly dtype: string;
  readonly shape: Shape;
  readonly values: ArrayLike<Value>;
}

export async function read(buffer: DeviceBuffer): Promise<Reading> {
  return { dtype: buffer.dtype, shape: buffer.shape, values: await buffer.read() };
}

/** What differs, or nothing. `inputs` of the same shape are quoted beside a wrong value. */
export function differences(actual: Reading, expected: Table, inputs: readonly Table[] = []): string[] {
  const [got, wanted] = [actual, expected].map(({ dtype, shape }) => dtype + show(shape));
  if (got !== wanted) return [`got ${got}, expected ${wanted}`];
  same(actual.values.length, expected.values.length, 'the number of values read');
  const wrong = wrongPlaces(actual.values, expected);
  if (wrong.length === 0) return [];
  const quoted = inputs.filter((input) => show(input.shape) === show(expected.shape));
  const examples = wrong.slice(0, 4).map((i) => {
    const allowed = expected.errors[i] ? ` ± ${expected.errors[i]!.toPrecision(3)}` : '';
    const from = quoted.length ? `, from ${quoted.map(({ values }) => values[i]).join(', ')}` : '';
    return `  at ${i}: got ${actual.values[i]}, expected ${expected.values[i]}${allowed}${from}`;
  });
  return [[`${wrong.length} of ${wanted} are wrong`, ...examples].join('\n')];
}

export async function matches(buffer: DeviceBuffer, expected: Reference, what: string): Promise<void> {
  const [difference] = differences(await read(buffer), expected.table);
  if (difference) throw new Mismatch(`${what}: ${difference}`);
}

/** The results, then the inputs: those must have changed as on the oracle, and in no other way. */
function labelled(results: Results, inputs: readonly Tensor[]): [string, Tensor][] {
  const entries = 'dtype' in results ? [['result', results]] : Object.entries(results);
  return [...entries, ...inputs.map((input, i) => [`input ${i} afterwards`, input])] as [string, Tensor][];
}

export interface AgreeOptions {
  readonly modes?: readonly Mode[];
  /** What the oracle runs, where it cannot run the program itself. */
  readonly oracle?: Program;
  /** Makes the program's arguments from the inputs, outside the compiled function. */
  readonly argumentsOf?: (...inputs: Tensor[]) => Tensor[];
}

export async function agree(
  context: Context,
  inputs: readonly Reference[],
  program: Program,
  { modes = BOTH, oracle = program, argumentsOf = (...all) => all }: AgreeOptions = {},
): Promise<void> {
  const { device } = context;
  const need = ({ dtype, size }: Reference): void => {
    context.needDTypes(dtype);
    context.needBytes((size * Math.max(bitsOf(dtype), 32)) / 8);
  };
  inputs.forEach(need);
  const copies = inputs.map((input) => input.clone());
  const expected = labelled(oracle(...argumentsOf(...copies)), copies);
  for (const [, result] of expected) need(result);
  const tables = expected.map(([, result]) => result.table);
  const quoted = inputs.map((input) => input.table);

  const problems: string[] = [];
  for (const mode of modes) {
    using compiled = mode === 'compiled' ? device.compile(program as never as () => DeviceBuffer) : undefined;
    const readings = await device.scope(() => {
      const buffers = inputs.map((input) => asTensor(upload(device, input)));
      soil(device, tables.slice(0, tables.length - inputs.length));
      const results = ((compiled as Program | undefined) ?? program)(...argumentsOf(...buffers));
      return Promise.all(labelled(results, buffers).map(([, result]) => read(asBuffer(result))));
    });
    same(readings.length, tables.length, 'the number of results');
    readings.forEach((reading, i) => {
      problems.push(...differences(reading, tables[i]!, quoted).map((text) => `${mode}, ${expected[i]![0]}: ${text}`));
    });
  }
  if (problems.length > 0) throw new Mismatch(problems.join('\n'));
}
