/** The addon's interface. Objects are named by handles, which it checks. An error of a library has its name as `code`. */
import { createRequire } from 'node:module';
import type { TypedArray } from '@custos/core';
import { requireAddon, type MemoryLocation } from '@custos/core/backend';

/** The kinds that `alloc` takes, by their place here. */
export const MEMORY_KINDS = ['device', 'pageLocked', 'managed'] as const;

export interface NativeKernel {
  readonly handle: number;
  readonly maxThreads: number;
  /** Of dynamic shared memory. */
  readonly maxSharedBytes: number;
  /** Absent before CUDA 12.4. */
  readonly parameterBytes?: readonly number[];
}

/** A column-major matrix as it is stored, in elements. */
export interface NativeMatrix {
  readonly rows: number;
  readonly columns: number;
  readonly leading: number;
  readonly batchStride: number;
  readonly transposed: boolean;
  /** In bytes. */
  readonly alignment: number;
}

/** `c = a × b` for each matrix of a batch. */
export interface NativeProduct {
  readonly type: number;
  readonly batch: number;
  readonly a: NativeMatrix;
  readonly b: NativeMatrix;
  readonly c: NativeMatrix;
  readonly maxWorkspaceBytes: number;
}

export interface AddressFacts extends MemoryLocation {
  /** Whether it lies in memory from this device's `alloc`. */
  readonly own: boolean;
  /** Whether it is on this card, and in reach of this context. */
  readonly reachable: boolean;
  /** Of the allocation that it lies in. */
  readonly start: bigint;
  readonly bytes: number;
}

export interface NativeDevice {
  alloc(bytes: number, kind: number): number;
  /** Holds the array. Its first byte is at the offset `lead(handle)`. */
  register(array: TypedArray): number;
  /** Someone else's memory, also at the offset `lead(handle)`. `free` only forgets it. */
  addForeign(address: bigint, bytes: number, bufferId: bigint): number;
  lead(memory: number): number;
  /** Waits for the work that uses the memory. */
  free(memory: number): void;
  write(memory: number, offset: number, data: Uint8Array): void;
  read(memory: number, offset: number, into: ArrayBuffer): Promise<void>;
  lend(memory: number, offset: number, length: number): { readonly buffer: ArrayBuffer; end(): void };
  describe(memory: number, offset: number): MemoryLocation;
  describeHost(array: TypedArray): MemoryLocation;
  describeAddress(address: bigint): AddressFacts;
  memoryInfo(): { free: number; total: number };

  addArray(width: number, height: number, depth: number, format: number, channels: number, layered: boolean): number;
  removeArray(array: number): void;
  arrayAddress(array: number): bigint;
  copyArray(array: number, memory: number, offset: number, toArray: boolean): void;
  addTexture(array: number, addressMode: number, filterMode: number, flags: number): number;
  addSurface(array: number): number;
  removeView(view: number): void;

  /** `waits` says that the kernel itself waits for the one before it, as generated ones do. */
  addKernel(image: Uint8Array, name: string, waits: boolean): NativeKernel;
  removeKernel(kernel: number): void;
  loadBlas(path: string): void;
  /** Also warms the library up, for the product that it will be asked for first. */
  loadBlasAsync(path: string, first: NativeProduct): Promise<void>;
  /** `undefined` where cuBLAS has no algorithm. */
  addGemm(product: NativeProduct): { readonly handle: number; readonly workspaceBytes: number } | undefined;
  removeGemm(gemm: number): void;
  addGraph(after: readonly (readonly number[])[], maxInstances: number): number;
  removeGraph(graph: number): void;

  setCommandBuffer(words: Float64Array): void;
  /** Runs the steps in the first `length` words of the command buffer. */
  submit(length: number): void;
  replay(graph: number, length: number): void;
  sync(): Promise<void>;
  /** Throws once a kernel has faulted. */
  checkHealth(): void;
  addStream(): number;
  removeStream(stream: number): void;
  /** 0 is the device's own stream. */
  switchStream(stream: number): void;
  /** Records it on the current stream. */
  addEvent(): number;
  removeEvent(event: number): void;
  delayUntil(event: number): void;
  eventDone(event: number): boolean;
  awaitEvent(event: number): Promise<void>;
  elapsed(start: number, end: number): Promise<number>;

  /** Settles what is pending, and frees everything. */
  close(): void;
}

export interface NativeDriver {
  /** 12040 for CUDA 12.4. */
  readonly version: number;
  readonly count: number;
  name(index: number): string;
  totalBytes(index: number): number;
  attribute(index: number, attribute: number): number;
  open(index: number): NativeDevice;
}

export interface CompilerOutput {
  /** A cubin, or PTX for a virtual architecture. */
  readonly image: Uint8Array;
  /** The symbol of each name expression. */
  readonly names: readonly string[];
}

export type CompilerInput = [
  source: string,
  file: string,
  options: readonly string[],
  nameExpressions: readonly string[],
];

export interface CompilerResult {
  readonly log: string;
  readonly output?: CompilerOutput;
}

export interface NativeCompiler {
  readonly version: number;
  /** 90 for compute capability 9.0. */
  readonly architectures: readonly number[];
  compile(...input: CompilerInput): CompilerResult;
  compileAsync(...input: CompilerInput): Promise<CompilerResult>;
}

interface Addon {
  loadDriver(path: string): NativeDriver;
  loadCompiler(path: string): NativeCompiler;
  /** Loads a library that another will look for by name. */
  preload(path: string): void;
}

export function addon(): Addon {
  return requireAddon('cuda', { url: import.meta.url, path: 'dist/native.js', createRequire }) as Addon;
}
