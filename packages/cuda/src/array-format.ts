/** Checks of what users ask of arrays and textures, and the driver's numbers for it. */
import { CustosError, DTypeError, ShapeError, type DType } from '@custos/core';
import { BYTES, isDType, isFloat, isInteger, optionsOf } from '@custos/core/backend';

export interface ArrayOptions<T extends DType = DType> {
  readonly width: number;
  readonly height?: number | undefined;
  /** Needs `height`, and excludes `layers`. */
  readonly depth?: number | undefined;
  readonly layers?: number | undefined;
  readonly channels?: 1 | 2 | 4 | undefined;
  readonly dtype: T;
}

const ARRAY_OPTIONS = ['width', 'height', 'depth', 'layers', 'channels', 'dtype'];
const TEXTURE_OPTIONS = ['filter', 'address', 'normalized', 'asFloat'];

export interface TextureOptions {
  /** `'linear'` interpolates, and needs float texels or `asFloat`. */
  readonly filter?: 'nearest' | 'linear' | undefined;
  /** What lies outside: the edge (the default), zeros, a repeat or a mirror image. The last two need `normalized`. */
  readonly address?: 'clamp' | 'border' | 'wrap' | 'mirror' | undefined;
  /** Coordinates run from 0 to 1, rather than over the texels. */
  readonly normalized?: boolean | undefined;
  /** Integers of 8 and 16 bits are read as floats from 0 (or -1) to 1. */
  readonly asFloat?: boolean | undefined;
}

/** Values of `CUarray_format`. A dtype that has none is kept as its bits, a 64-bit one in two channels. */
const FORMATS: Readonly<Record<DType, number>> = {
  bool: 0x01,
  u8: 0x01,
  u16: 0x02,
  bf16: 0x02,
  u32: 0x03,
  u64: 0x03,
  i8: 0x08,
  i16: 0x09,
  i32: 0x0a,
  i64: 0x0a,
  f64: 0x0a,
  f16: 0x10,
  f32: 0x20,
};

/** In the order of `CUaddress_mode` and `CUfilter_mode`. */
const ADDRESS_MODES = ['wrap', 'clamp', 'mirror', 'border'];
const FILTERS = ['nearest', 'linear'];
const READ_AS_INTEGER = 1;
const NORMALIZED_COORDINATES = 2;

export interface ArrayFormat {
  /** Of the elements in row-major order, without the axes that were left off. */
  readonly shape: readonly number[];
  readonly descriptor: readonly [
    width: number,
    height: number,
    depth: number,
    format: number,
    channels: number,
    layered: boolean,
  ];
}

export function arrayFormat(options: ArrayOptions): ArrayFormat {
  const {
    width,
    height,
    depth,
    layers,
    channels = 1,
    dtype,
  } = optionsOf('array', options, ARRAY_OPTIONS) as ArrayOptions;
  if (!isDType(dtype)) throw new DTypeError(`array: needs a dtype, such as 'f32', not ${String(dtype)}`);
  for (const [name, size] of Object.entries({ width: width ?? NaN, height, depth, layers })) {
    if (size === undefined || (Number.isInteger(size) && size >= 1 && size < 2 ** 31)) continue;
    throw new ShapeError(`array: ${name} is a whole number from 1 to 2^31 - 1, not ${String(size)}`);
  }
  if (depth !== undefined && (height === undefined || layers !== undefined)) {
    throw new ShapeError('array: depth needs a height, and cannot have layers');
  }
  const wide = BYTES[dtype] === 8;
  const allowed = wide ? [1, 2] : [1, 2, 4];
  if (!allowed.includes(channels)) {
    throw new ShapeError(`array: channels of ${dtype} is one of ${allowed.join(', ')}, not ${String(channels)}`);
  }
  const planes = depth ?? layers;
  return {
    shape: [planes, height, width, channels > 1 ? channels : undefined].filter((size) => size !== undefined),
    descriptor: [width, height ?? 0, planes ?? 0, FORMATS[dtype], wide ? 2 * channels : channels, layers !== undefined],
  };
}

function choice(name: string, choices: readonly string[], given: string): number {
  if (choices.includes(given)) return choices.indexOf(given);
  throw new CustosError(`texture: ${name} is one of ${choices.join(', ')}, not ${String(given)}`);
}

/** The driver would quietly replace a mode that it cannot give, so those are refused. */
export function sampling(dtype: DType, options: TextureOptions): [addressMode: number, filter: number, flags: number] {
  const {
    filter = 'nearest',
    address = 'clamp',
    normalized = false,
    asFloat = false,
  } = optionsOf('texture', options, TEXTURE_OPTIONS);
  const floatTexels = isFloat(dtype) && FORMATS[dtype] >= FORMATS.f16;
  if (asFloat && !(isInteger(dtype) && BYTES[dtype] <= 2)) {
    throw new DTypeError(`texture: asFloat is for integers of 8 and 16 bits, not ${dtype}`);
  }
  if (filter === 'linear' && !floatTexels && !asFloat) {
    throw new DTypeError(`texture: a linear filter needs f32, f16 or asFloat, and the array has ${dtype}`);
  }
  if ((address === 'wrap' || address === 'mirror') && !normalized) {
    throw new CustosError(`texture: the address mode ${address} needs normalized: true`);
  }
  const flags = (floatTexels || asFloat ? 0 : READ_AS_INTEGER) | (normalized ? NORMALIZED_COORDINATES : 0);
  return [choice('address', ADDRESS_MODES, address), choice('filter', FILTERS, filter), flags];
}
