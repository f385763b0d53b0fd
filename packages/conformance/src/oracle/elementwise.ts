import type { DType } from '@custos/core';
import { TOLERANCES } from '../tolerances.js';
import { bitsOf, converter, floatTypeOf, formatOf, isFloat, promote, ulp, wrapperTo } from './dtypes.js';
import { BINARY, RULES, type BinaryName, type UnaryName } from './functions.js';
import { broadcast, broadcastShape, floatStore, tabulate, zeroTable, type Table } from './table.js';

/** How far `fn` moves while its arguments move within their errors. */
function spread(fn: (a: number, b: number) => number, a: number, aError: number, b: number, bError: number): number {
  if (aError === 0 && bError === 0) return 0;
  const centre = fn(a, b);
  let most = 0;
  for (let corner = 0; corner < 4; corner++) {
    const moved = fn(corner & 1 ? a + aError : a - aError, corner & 2 ? b + bError : b - bError);
    if (!Object.is(moved, centre)) most = Math.max(most, Math.abs(moved - centre));
  }
  return Number.isNaN(most) ? Infinity : most;
}

export function cast(source: Table, dtype: DType): Table {
  if (source.dtype === dtype) return source;
  const convert = converter(source.dtype, dtype);
  const result = tabulate(dtype, source.shape, (place) => convert(source.values[place]!));
  const format = isFloat(dtype) ? formatOf(dtype) : undefined;
  const asNumber = (value: number): number => Number(convert(value));
  for (let place = 0; place < result.values.length; place++) {
    const [value, error] = [Number(result.values[place]), source.errors[place]!];
    if (!format) result.errors[place] = spread(asNumber, Number(source.values[place]), error, 0, 0);
    else if (Math.abs(value) < format.leastNormal) result.errors[place] = error + Math.abs(value);
    if (format && error > 0 && Number.isFinite(value)) {
      result.errors[place] = Math.max(result.errors[place]!, error + ulp(Math.abs(value) + error, format));
    }
  }
  return result;
}

type Operand = Table | number;

const tableOf = (operand: Operand): Table =>
  typeof operand === 'number' ? tabulate('f64', [], () => operand) : operand;

/** A JS number takes the dtype of the buffers beside it. */
function commonDType(operands: readonly Operand[], toFloat = false): DType {
  const tables = operands.filter((operand) => typeof operand !== 'number');
  const dtype = tables.reduce<DType>((widest, table) => promote(widest, table.dtype), 'bool');
  return toFloat || (dtype === 'bool' && tables.length < operands.length) ? floatTypeOf(dtype) : dtype;
}

/** A number or an integer that a 16-bit float would make infinite, or smaller than `least`, stays an `f32`. */
function keptFromLoss(operand: Operand, dtype: DType, least: number): Table {
  const rounded = cast(tableOf(operand), dtype);
  if (!isFloat(dtype) || bitsOf(dtype) > 16 || (typeof operand !== 'number' && isFloat(operand.dtype))) return rounded;
  const single = cast(tableOf(operand), 'f32');
  for (let i = 0; i < rounded.values.length; i++) {
    const magnitude = Math.abs(rounded.values[i] as number);
    if (magnitude >= least && magnitude < Infinity) continue;
    [rounded.values[i], rounded.errors[i]] = [single.values[i]!, single.errors[i]!];
  }
  return rounded;
}

/** Comparisons are exact, but that a number beside floats is rounded as they were. */
function typedOperand(name: UnaryName | BinaryName, operand: Operand, dtype: DType): Table {
  if (RULES[name].test)
    return typeof operand === 'number' && isFloat(dtype)
      ? keptFromLoss(operand, dtype, Number.MIN_VALUE)
      : tableOf(operand);
  const arithmetic = name in BINARY && !/^(minimum|maximum|copySign)$/.test(name) && isFloat(dtype);
  return arithmetic ? keptFromLoss(operand, dtype, formatOf(dtype).leastNormal) : cast(tableOf(operand), dtype);
}

export function apply(name: UnaryName | BinaryName, ...operands: Operand[]): Table {
  const { float, integer, test } = RULES[name];
  const dtype = commonDType(operands, !integer && !test);
  const typed = operands.map((operand) => typedOperand(name, operand, dtype));
  const shape = broadcastShape(...typed.map((table) => table.shape));
  const [a, b = a] = typed.map((table) => broadcast(table, shape)) as [Table, Table?];
  const result = zeroTable(test ? 'bool' : a.dtype, shape);
  const size = result.values.length;

  if (test) {
    const asNumber = (x: number, y: number): number => Number(test(x, y));
    for (let i = 0; i < size; i++) {
      result.values[i] = Number(test(a.values[i]!, b.values[i]!));
      result.errors[i] = spread(asNumber, Number(a.values[i]), a.errors[i]!, Number(b.values[i]), b.errors[i]!);
    }
  } else if (isFloat(a.dtype)) {
    const [store, ulps] = [floatStore(result), TOLERANCES[name as keyof typeof TOLERANCES]];
    for (let i = 0; i < size; i++) {
      const x = a.values[i] as number;
      const y = b.values[i] as number;
      const value = float!(x, y);
      const scale = name === 'gelu' ? x : name === 'logAddExp' ? Math.max(Math.abs(value), 1) : value;
      store(i, value, spread(float!, x, a.errors[i]!, y, b.errors[i]!), ulps, scale);
    }
  } else {
    const [wrap, bits] = [wrapperTo(a.dtype), a.dtype === 'bool' ? 1 : bitsOf(a.dtype)];
    for (let i = 0; i < size; i++) {
      result.values[i] = wrap(integer!(BigInt(a.values[i]!), BigInt(b.values[i]!), bits));
      if (a.errors[i]! + b.errors[i]! > 0) result.errors[i] = Infinity;
    }
  }
  return result;
}

export function select(condition: Table, ...choices: [Table | number, Table | number]): Table {
  const typed = [cast(condition, 'bool'), ...choices.map((choice) => cast(tableOf(choice), commonDType(choices)))];
  const shape = broadcastShape(...typed.map((table) => table.shape));
  const [test, yes, no] = typed.map((table) => broadcast(table, shape)) as [Table, Table, Table];
  const result = zeroTable(yes.dtype, shape);
  for (let i = 0; i < result.values.length; i++) {
    const chosen = test.values[i] ? yes : no;
    result.values[i] = chosen.values[i]!;
    result.errors[i] = test.errors[i]! > 0 ? Infinity : chosen.errors[i]!;
  }
  return result;
}
