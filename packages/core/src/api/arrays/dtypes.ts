/** Questions about dtypes. Each takes a dtype or a buffer. */
import {
  BYTES,
  DTYPES,
  isComplex,
  isFloat,
  isInteger,
  isSignedInteger,
  partOf,
  type AnyDType,
  type DType,
} from '../../ir/dtype.js';
import { DTypeError, showValue } from '../../ir/errors.js';
import {
  INTEGER_RANGE,
  isComplexValue,
  isJsValue,
  naturalDType,
  type ComplexValue,
  type IntegerType,
} from '../../ir/host-value.js';
import { promote } from '../../ir/promote.js';
import { Handle } from '../../runtime/handle.js';
import { checkNoMore } from '../../runtime/options.js';
import type { DeviceBuffer } from '../buffer.js';
import type { AnyBuffer, Element } from '../types.js';
import { checkChoice } from './parts.js';

const ALL_DTYPES: readonly AnyDType[] = [...DTYPES, 'c64', 'c128'];

function dtypeOf(op: string, given: unknown): DType {
  if (given instanceof Handle) return given.view.dtype;
  if (ALL_DTYPES.includes(given as DType)) return given as DType;
  throw new DTypeError(
    `${op}: needs a dtype or a buffer, not ${showValue(given)}. The dtypes are ${ALL_DTYPES.join(', ')}`,
  );
}

export interface FloatInfo {
  readonly dtype: DType;
  readonly bits: number;
  /** From 1 to the next greater value. */
  readonly eps: number;
  /** The greatest finite value; `min` is its negative. */
  readonly max: number;
  readonly min: number;
  readonly smallestNormal: number;
}

const FRACTION_BITS: Partial<Record<DType, number>> = { f16: 10, bf16: 7, f32: 23, f64: 52 };

/** The limits of a float dtype, or of a complex one's parts. */
export function finfo(type: AnyDType | AnyBuffer, ...extra: []): FloatInfo {
  checkNoMore('finfo', 1, extra);
  const dtype = partOf(dtypeOf('finfo', type));
  const fraction = FRACTION_BITS[dtype];
  if (fraction === undefined) throw new DTypeError(`finfo: ${dtype} is no float; iinfo describes integers`);
  const bits = 8 * BYTES[dtype];
  const [eps, bias] = [2 ** -fraction, 2 ** (bits - fraction - 2) - 1];
  const max = (2 - eps) * 2 ** bias;
  return { dtype, bits, eps, max, min: -max, smallestNormal: 2 ** (1 - bias) };
}

export interface IntegerInfo<T extends DType = DType> {
  readonly dtype: T;
  readonly bits: number;
  /** A `bigint` for 64 bits, as is `min`. */
  readonly max: Element<T>;
  readonly min: Element<T>;
}

/** The limits of an integer dtype. */
export function iinfo<T extends DType>(type: T | DeviceBuffer<T>, ...extra: []): IntegerInfo<T> {
  checkNoMore('iinfo', 1, extra);
  const dtype = dtypeOf('iinfo', type);
  if (!isInteger(dtype)) throw new DTypeError(`iinfo: ${dtype} is no integer; finfo describes floats`);
  const [min, end] = INTEGER_RANGE[dtype as IntegerType];
  const bits = 8 * BYTES[dtype];
  const limits = bits === 64 ? { max: BigInt(end) - 1n, min: BigInt(min) } : { max: end - 1, min };
  return { dtype, bits, ...limits } as IntegerInfo<T>;
}

export type DTypeKind =
  'signed integer' | 'unsigned integer' | 'integral' | 'real floating' | 'complex floating' | 'numeric';

const KINDS: Readonly<Record<DTypeKind, (dtype: DType) => boolean>> = {
  'signed integer': isSignedInteger,
  'unsigned integer': (dtype) => isInteger(dtype) && !isSignedInteger(dtype),
  integral: isInteger,
  'real floating': isFloat,
  'complex floating': isComplex,
  numeric: (dtype) => dtype !== 'bool',
};

/** Whether a dtype is, or is of, any of `kinds`. */
export function isDType(
  type: AnyDType | AnyBuffer,
  kinds: AnyDType | DTypeKind | readonly (AnyDType | DTypeKind)[],
  ...extra: []
): boolean {
  checkNoMore('isDType', 2, extra);
  const dtype = dtypeOf('isDType', type);
  const known = [...(Object.keys(KINDS) as DTypeKind[]), ...ALL_DTYPES];
  const checked = [kinds].flat().map((kind) => checkChoice('isDType', 'a kind', kind, known));
  return checked.some((kind) => KINDS[kind as DTypeKind]?.(dtype) ?? kind === dtype);
}

/** The dtype in which buffers, dtypes and JS values meet. */
export function resultType(...operands: readonly (DType | DeviceBuffer | number | bigint | boolean)[]): DType;
export function resultType(
  ...operands: readonly (AnyDType | AnyBuffer | number | bigint | boolean | ComplexValue)[]
): AnyDType;
export function resultType(...operands: readonly unknown[]): AnyDType {
  const dtypes = operands
    .filter((operand) => !isJsValue(operand) && !isComplexValue(operand))
    .map((type) => dtypeOf('resultType', type));
  if (dtypes.length === 0) throw new DTypeError('resultType: needs at least one dtype or buffer');
  const common = (operands.some(isComplexValue) ? [...dtypes, 'c64' as DType] : dtypes).reduce(promote);
  return common === 'bool' ? operands.filter(isJsValue).map(naturalDType).reduce(promote, common) : common;
}

/** Whether promotion leads from one dtype to the other, so that `assign` takes it with no `cast`. */
export function canCast(from: AnyDType | AnyBuffer, to: AnyDType, ...extra: []): boolean {
  checkNoMore('canCast', 2, extra);
  const target = dtypeOf('canCast', to);
  return promote(dtypeOf('canCast', from), target) === target;
}
