/**
 * Reads and writes NumPy's `.npy` and `.npz` files, and `.safetensors`.
 *
 * @packageDocumentation
 */
export { inspect, load, type FileInfo, type InspectOptions, type LoadOptions } from './load.js';
export { save, toBytes, type Saveable, type SaveOptions } from './save.js';
export type { ArrayInfo, FileFormat, FileSource } from './types.js';
