/**
 * NVIDIA cards as a device, with CUDA's kinds of memory, streams and events.
 *
 * @packageDocumentation
 */
export type { ArrayOptions, TextureOptions } from './array-format.js';
export type { ArrayView, CUDAArray } from './array.js';
export { CUDA } from './device.js';
export type { Allocatable, Continuous, Managed, Memcpy, Memory, MemoryType, Memset } from './memory-model.js';
export type { CUDAOptions, LibraryUse } from './options.js';
export type { CUDAPtr } from './ptr.js';
export type { CUDAEvent, CUDAStream } from './streams.js';
