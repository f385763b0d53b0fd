import { CustosError, DeviceBuffer, DTypeError, ShapeError, map, where, type DType, type Shape } from '@custos/core';

export function showShape(shape: Shape): string {
  return `[${shape.join(', ')}]`;
}

export function show(value: unknown): string {
  if (value instanceof DeviceBuffer) return `${value.dtype} ${showShape(value.shape)}`;
  if (typeof value === 'function') return 'a function';
  if (typeof value === 'object' && value !== null) return `an instance of ${value.constructor?.name ?? 'Object'}`;
  return typeof value === 'string' ? `'${value}'` : String(value);
}

const SHOWN_KEYS = 5;

export function showKeys(keys: readonly string[]): string {
  const more = keys.length > SHOWN_KEYS ? ` and ${keys.length - SHOWN_KEYS} more` : '';
  return keys.slice(0, SHOWN_KEYS).map(show).join(', ') + more;
}

export function isFloat(dtype: DType): boolean {
  return dtype === 'f32' || dtype === 'bf16' || dtype === 'f16' || dtype === 'f64';
}

/** The dtype that statistics of `dtype` are computed in. */
export function widened(dtype: DType): 'f32' | 'f64' {
  return dtype === 'f64' ? 'f64' : 'f32';
}

/** Unlike `cast`, it copies nothing that has the dtype already. */
export function asDType(x: DeviceBuffer, dtype: DType): DeviceBuffer {
  return x.dtype === dtype ? x : x.cast(dtype);
}

export function sameShape(a: Shape, b: Shape): boolean {
  return a.length === b.length && a.every((length, axis) => length === b[axis]);
}

export function checkShape(op: string, what: string, shape: Shape, expected: Shape): void {
  if (!sameShape(shape, expected))
    throw new ShapeError(`${op}: ${what} must be ${showShape(expected)}, not ${showShape(shape)}`);
}

export function checkFloats(op: string, what: string, x: unknown, leastAxes: number = 0): asserts x is DeviceBuffer {
  if (!(x instanceof DeviceBuffer) || !isFloat(x.dtype))
    throw new DTypeError(`${op}: ${what} must be a buffer of floats, not ${show(x)}`);
  if (x.shape.length < leastAxes)
    throw new ShapeError(`${op}: ${what} must have ${leastAxes} or more axes, not the shape ${showShape(x.shape)}`);
}

/** Refuses unknown options, since a misspelt one would silently take its default. */
export function optionsOf<T extends object>(op: string, options: T | undefined, known: readonly (keyof T)[]): T {
  if (options === undefined) return {} as T;
  if (typeof options !== 'object' || options === null || Array.isArray(options) || options instanceof DeviceBuffer)
    throw new CustosError(`${op}: takes options, as { ${known.join(', ')} }, not ${show(options)}`);
  for (const key in options)
    if (!known.includes(key)) throw new CustosError(`${op}: has no option ${key}. It has ${known.join(', ')}`);
  return options;
}

const RULES = {
  'a whole number above 0': (value: number) => Number.isSafeInteger(value) && value > 0,
  'a whole number': Number.isSafeInteger,
  'a number above 0': (value: number) => value > 0,
  'a number of 0 or more': (value: number) => value >= 0 && value < Infinity,
  'a number from 0 to 1': (value: number) => value >= 0 && value <= 1,
  'a number from 0 to below 1': (value: number) => value >= 0 && value < 1,
};

export function checkNumbers(op: string, rule: keyof typeof RULES, values: Readonly<Record<string, unknown>>): void {
  for (const [name, value] of Object.entries(values))
    if (typeof value !== 'number' || !RULES[rule](value))
      throw new CustosError(`${op}: ${name} must be ${rule}, not ${show(value)}`);
}

export function checkSizes(op: string, sizes: Readonly<Record<string, unknown>>): void {
  checkNumbers(op, 'a whole number above 0', sizes);
}

export function checkTraining(op: string, options: { readonly training: boolean } | undefined): boolean {
  const training: unknown = options?.training;
  if (typeof training === 'boolean') return training;
  throw new CustosError(`${op}: forward needs { training: true } or { training: false }, as there is no hidden mode`);
}

class Settings {
  get [Symbol.toStringTag](): string {
    return 'Settings';
  }
}

/** In an instance of their own, numbers stay numbers when their holder is an argument of a frozen function. */
export function fixed<T extends object>(settings: T): Readonly<T> {
  return Object.freeze(Object.assign(new Settings(), settings));
}

/** Indices of which a negative one is out of range, where `take` would count it from the end. */
export function fromStart(op: string, what: string, indices: unknown, count: number): DeviceBuffer {
  if (!(indices instanceof DeviceBuffer) || !/^[iu]/.test(indices.dtype))
    throw new DTypeError(`${op}: ${what} must be a buffer of integers, not ${show(indices)}`);
  if (indices.dtype.startsWith('u')) return indices as DeviceBuffer;
  const type = indices.dtype === 'i64' ? 'i64' : 'i32';
  return map([indices as DeviceBuffer], (index) => where(index.lt(0), count, index.cast(type)));
}
