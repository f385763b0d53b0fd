/**
 * Reads and writes NumPy's `.npy` and `.npz` files, and `.safetensors`.
 *
 * @packageDocumentation
 */
export type { Float8 } from './float8.js';
export { inspect, load, type FileInfo, type InspectOptions, type LoadOptions } from './load.js';
export { save, toBytes, type BufferTree, type OnlyBuffers, type Saveable, type SaveOptions } from './save.js';
export type { ArrayInfo, FileFormat, FileSource, LoadableInfo, StoredDType, UnsupportedInfo } from './types.js';
