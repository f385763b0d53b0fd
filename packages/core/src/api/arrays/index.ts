/** The array library's functions and types. Its methods are in `methods.ts`. */
export {
  broadcastArrays,
  emptyLike,
  fullLike,
  meshgrid,
  onesLike,
  zerosLike,
  type MeshgridOptions,
} from './creation.js';
export {
  canCast,
  finfo,
  iinfo,
  isDType,
  resultType,
  type DTypeKind,
  type FloatInfo,
  type IntegerInfo,
} from './dtypes.js';
export {
  allClose,
  convolve,
  cov,
  interp,
  type CloseOptions,
  type ConvolveOptions,
  type CovarianceOptions,
  type InterpOptions,
} from './numerics.js';
export { einsum, outer, tensordot, vecdot, type ContractedAxes } from './products.js';
export type { RunningOptions } from './running-methods.js';
export type { ScatterOptions } from './scatter-methods.js';
export type { Histogram, HistogramOptions, SearchOptions } from './search-methods.js';
export type { Counted, Unique } from './selection-methods.js';
export type { PadOptions, WindowsOptions } from './shape-methods.js';
export type { DiffOptions, NormOptions } from './statistic-methods.js';
