import { platform } from '#platform';
import { AllocFlag, DeviceLostError, OutOfMemoryError, type DeviceInfo, type DType } from '@custos/core';
import {
  convertedLength,
  fitsOneLaunch,
  GPU_LIMITS,
  ownsMemory,
  templateRuns,
  type Backend,
  type Bundle,
  type Command,
  type ConvertedPtr,
  type Dialect,
  type ForeignPtr,
  type GemmKernel,
  type GpuTarget,
  type BackendKernel,
  type Limits,
  type PassLoader,
} from '@custos/core/backend';
import { adapterName, type AdapterInfo } from './adapters.js';
import { passLoader, WGPUGeneratedProgram } from './generated.js';
import type { MatrixUnit } from './matrices/units.js';
import type { WGPUProgram } from './program.js';
import { WGPUPtr } from './ptr.js';
import { RawProgram } from './raw/program.js';
import { failedAmong } from './runtime/doubt.js';
import type { Pipeline } from './runtime/pipelines.js';
import { WGPURuntime } from './runtime/runtime.js';

/** WGSL has no 64-bit integers, so every byte must have an `i32` index. */
const MAX_INDEXED_BYTES = 2 ** 31 - 256;

/** Scratch memory and the fault words. */
const OWN_BINDINGS = 2;

/** WebGPU does not tell. Too many groups cost a small GPU little, and too few would starve a large one. */
const ASSUMED_COMPUTE_UNITS = 128;
const SOFTWARE_COMPUTE_UNITS = 8;

/** On a processor large groups gain nothing, and their tiles and reduction trees take seconds to compile. */
const SOFTWARE_GROUP_SIZE = 32;

function targetOf({ limits, features }: GPUDevice, adapterInfo: AdapterInfo): GpuTarget {
  const groups = limits.maxComputeWorkgroupsPerDimension;
  const groupSize = Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX);
  const { subgroupMinSize, subgroupMaxSize } = adapterInfo;
  return {
    maxGroupSize: adapterInfo.isFallbackAdapter ? SOFTWARE_GROUP_SIZE : groupSize,
    maxGroups: [groups, groups, groups],
    sharedBytes: limits.maxComputeWorkgroupStorageSize,
    subgroupSize: features.has('subgroups') && subgroupMinSize === subgroupMaxSize ? (subgroupMinSize ?? 0) : 0,
    computeUnits: adapterInfo.isFallbackAdapter ? SOFTWARE_COMPUTE_UNITS : ASSUMED_COMPUTE_UNITS,
  };
}

export interface BackendOptions {
  /** Whether the GPUDevice ends with the backend, and is not the application's. */
  readonly owned: boolean;
  readonly errorsAreImmediate: boolean;
  readonly dialect: Dialect;
  readonly adapterInfo: AdapterInfo;
  readonly matrixUnit: MatrixUnit | undefined;
}

export class WGPUBackend implements Backend<WGPUPtr, WGPUProgram> {
  readonly primitives = 3;
  readonly runs = templateRuns(['f32', 'f16', 'bf16']);
  readonly info: DeviceInfo;
  readonly limits: Limits;
  readonly runtime: WGPURuntime;
  private readonly loader: PassLoader<Pipeline>;
  private disposed = false;

  constructor(
    device: GPUDevice,
    private readonly options: BackendOptions,
  ) {
    const { limits } = device;
    // A read stages one word more than it returns.
    const largest = Math.min(limits.maxBufferSize - 16, limits.maxStorageBufferBindingSize, MAX_INDEXED_BYTES);
    this.runtime = new WGPURuntime(device, options.errorsAreImmediate);
    this.loader = passLoader(this.runtime, options.dialect, targetOf(device, options.adapterInfo), options.matrixUnit);
    this.info = {
      backend: 'wgpu',
      name: adapterName(options.adapterInfo),
      dtypes: Object.freeze(['bool', 'i8', 'u8', 'i16', 'u16', 'i32', 'u32', 'f16', 'bf16', 'f32'] as const),
      unifiedMemory: false,
      maxBufferBytes: largest - (largest % 16),
      kernelLanguage: 'wgsl',
    };
    const operands = Math.min(GPU_LIMITS.operands, limits.maxStorageBuffersPerShaderStage - OWN_BINDINGS);
    this.limits = { ...GPU_LIMITS, operands };
  }

  get compiles(): number {
    return this.runtime.pipelines.kernels.loads;
  }

  alloc(bytes: number): WGPUPtr {
    this.runtime.failures.checkAlive();
    if (bytes > this.info.maxBufferBytes) {
      throw new OutOfMemoryError(
        `allocating ${bytes} bytes: a WebGPU buffer holds ${this.info.maxBufferBytes} at most`,
      );
    }
    return new WGPUPtr(this.runtime.allocate(bytes), bytes, 'u8', AllocFlag.None);
  }

  free(ptr: WGPUPtr): void {
    if (ownsMemory(ptr.flag)) this.runtime.free(ptr.allocation);
  }

  setIdle(ptr: WGPUPtr, idle: boolean): void {
    if (idle) ptr.allocation.forget();
  }

  convert(ptr: WGPUPtr, dtype: DType, flag: AllocFlag, len: number = convertedLength(ptr, dtype)): WGPUPtr {
    return new WGPUPtr(ptr.allocation, len, dtype, flag);
  }

  convertForeign(source: ForeignPtr): ConvertedPtr<WGPUPtr> {
    const { foreign } = this.runtime;
    const allocation = foreign.acquire(source.allocation as GPUBuffer);
    const ptr = new WGPUPtr(allocation, allocation.bytes, 'u8', AllocFlag.Wrapper);
    return { ptr, byteOffset: 0, end: () => foreign.release(allocation) };
  }

  write(ptr: WGPUPtr, byteOffset: number, data: Uint8Array): void {
    this.runtime.failures.checkAlive();
    this.runtime.write(ptr.allocation, byteOffset, data);
  }

  async read(ptr: WGPUPtr, byteOffset: number, byteLength: number): Promise<ArrayBuffer> {
    this.runtime.failures.checkAlive();
    return this.runtime.read(ptr.allocation, byteOffset, byteLength);
  }

  bundles(bundle: Bundle): boolean {
    return fitsOneLaunch(bundle, this.loader.target, this.limits);
  }

  compile(kernel: BackendKernel | Bundle): WGPUProgram {
    this.runtime.failures.checkAlive();
    if (kernel.kind === 'raw') return new RawProgram(this.runtime, kernel);
    return new WGPUGeneratedProgram(this.runtime, this.loader, kernel);
  }

  gemm(kernel: GemmKernel): WGPUProgram {
    return this.compile(kernel);
  }

  async precompile(kernel: BackendKernel | Bundle, aliases: readonly number[]): Promise<WGPUProgram> {
    const [program, requests] = await this.runtime.pipelines.precompiler.run(() => {
      if (this.disposed) throw new DeviceLostError('the WebGPU device was disposed of');
      const program = this.compile(kernel);
      return [program, program.readyFor(aliases)] as const;
    });
    // An earlier launch may have left a pipeline in the cache that WebGPU refuses late.
    const failed = await failedAmong(requests);
    if (failed.length > 0) program.dispose();
    this.runtime.failures.report(failed);
    return program;
  }

  submit(commands: readonly Command<WGPUPtr, WGPUProgram>[]): void {
    this.runtime.failures.checkAlive();
    this.runtime.queue.backlog.check();
    for (const command of commands) command.program.encode(command);
    this.runtime.queue.flushIfUsingForeign();
  }

  async timed(command: Command<WGPUPtr, WGPUProgram>): Promise<number> {
    this.runtime.failures.checkAlive();
    return this.runtime.time(() => this.submit([command]));
  }

  async sync(): Promise<void> {
    this.runtime.failures.checkAlive();
    return this.runtime.sync();
  }

  dispose(): void {
    if (this.disposed) return;
    this.disposed = true;
    this.runtime.dispose(() => {
      if (this.options.owned) platform.destroy(this.runtime.device);
    });
  }
}
