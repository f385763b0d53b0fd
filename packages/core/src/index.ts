export type { DeviceInfo, GenericBlas } from './backend/contract.js';
export type { DeviceDescription } from './backend/open.js';
export { AllocFlag, type Alloc, type Ptr, type PtrConv } from './backend/ptr.js';
export { DTYPES, type CDatatype, type DType } from './ir/dtype.js';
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
  ShapeError,
  StaleBufferError,
} from './ir/errors.js';
export type { TypedArray } from './ir/typed-array.js';
