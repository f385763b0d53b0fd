/// <reference lib="esnext.disposable" preserve="true" />
/**
 * Buffers, devices, lifetimes, gradients and the compiler. A backend package supplies the device.
 *
 * @packageDocumentation
 */
export { Device, type CreateOptions, type DeviceStats, type OpenOptions, type RangeOptions } from './api/device.js';
export * from './api/arrays/index.js';
export { attention, type AttentionOptions } from './api/attention.js';
export { DeviceBuffer } from './api/buffer.js';
export { barrier, concat, stack, where } from './api/combine.js';
export { complex } from './api/complex.js';
export { cond } from './api/cond.js';
export { conv, convTranspose, type ConvOptions, type ConvTransposeOptions } from './api/conv.js';
export { customGrad } from './api/custom-grad.js';
export type { Compiled, CompileOptions } from './api/compiled.js';
export { execOnCpu } from './api/exec-on-cpu.js';
export {
  checkpoint,
  hessian,
  jacobian,
  jvp,
  valueAndGrad,
  vjp,
  type Gradients,
  type ValueAndGradients,
} from './api/gradients.js';
export { linear, type LinearOptions } from './api/linear.js';
export { map, type Expression } from './api/map.js';
export { openFirst, type DeviceClass } from './api/open-first.js';
export { avgPool, maxPool, type AvgPoolOptions, type PoolOptions } from './api/pool.js';
export type { KernelProfile, Profile } from './api/profile.js';
export { quantize, Quantized, type QuantizedState, type QuantizeOptions } from './api/quantized.js';
export { resize, type ResizeOptions } from './api/resize.js';
export type { Rng } from './api/rng.js';
export { Scalar } from './api/scalar.js';
export type {
  Axes,
  CopyPartner,
  HostArray,
  Indices,
  Operand,
  ReduceOptions,
  SliceSpec,
  SortOptions,
  TotalOptions,
  Value,
  VarianceOptions,
} from './api/signatures.js';
export { scan, type ScanOptions } from './api/scan.js';
export { tree } from './api/tree.js';
export type {
  AnyBuffer,
  Dim1,
  Dim2,
  Dim3,
  MemoryArray,
  Nested,
  ReadArray,
  Started,
  UnknownShape,
} from './api/types.js';
export type { KernelArgument, KernelResource, KernelScalar, LaunchOptions, UserKernel } from './api/user-kernel.js';
export { vmap, type BatchAxes, type VmapOptions } from './api/vmap.js';
export { whileLoop, type WhileLoopOptions } from './api/while-loop.js';
export type { Padding, PerAxis, WindowOptions } from './api/window-options.js';
export type { DeviceInfo, GenericBlas } from './backend/contract.js';
export type { DeviceDescription } from './backend/open.js';
export { AllocFlag, type Alloc, type ForeignPtr, type Ptr, type PtrConv } from './backend/ptr.js';
export { DTYPES, type AnyDType, type CDatatype, type ComplexDType, type DType } from './ir/dtype.js';
export {
  CompileError,
  CustosError,
  DeviceError,
  DeviceLostError,
  DeviceUnavailableError,
  DTypeError,
  FormatError,
  IndexError,
  OutOfMemoryError,
  OverflowError,
  ShapeError,
  StaleBufferError,
} from './ir/errors.js';
export type { ComplexValue } from './ir/host-value.js';
export type { Shape } from './ir/shape.js';
export type { TypedArray } from './ir/typed-array.js';
export type { Block, BlockSource } from './memory/block.js';
export { Cache, NoCache, type CacheAble, type CacheEntry, type Ident } from './memory/cache.js';
export type { ComplexData, HostData } from './ops/host-data.js';
