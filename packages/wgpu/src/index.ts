/**
 * The WebGPU device, for Node, Deno and browsers.
 *
 * @packageDocumentation
 */
import { platform } from '#platform';
import {
  CustosError,
  Device,
  type DeviceBuffer,
  type DeviceDescription,
  type DType,
  type OpenOptions,
} from '@custos/core';
import { BYTES, checkDeviceDType, ForeignPtr, memoryOf, optionsOf } from '@custos/core/backend';
import { listAdapters, requestDevice, type AdapterInfo } from './adapters.js';
import { WGPUBackend } from './backend.js';
import { packedDot4, wgsl, wgslWithNativeHalves } from './dialect/index.js';
import { convertsHalvesExactly } from './half-probe.js';
import { hasPackedDot, numbersSubgroups } from './language-probe.js';
import { findMatrixUnit } from './matrices/units.js';
import type { WGPUPtr } from './ptr.js';

export { WGPUPtr } from './ptr.js';

// These merge with the full types of TypeScript's DOM library or of @webgpu/types, and stand in where there are none.
// Bringing @webgpu/types along instead would clash with the DOM library.
declare global {
  interface GPUDevice {
    label: string;
  }
  interface GPUBuffer {
    label: string;
  }
}

export interface WGPUOptions extends OpenOptions {
  /** The application's own device to compute on, with the limits and features that it has. It is never destroyed. */
  readonly device?: GPUDevice;
}

/** Where a buffer's values lie, in bytes. It can be used as a bind group's resource as it is. */
export interface LentBuffer {
  readonly buffer: GPUBuffer;
  readonly offset: number;
  readonly size: number;
}

export class WGPU extends Device {
  static readonly backend = 'wgpu';
  readonly #backend: WGPUBackend;
  readonly #remote: boolean;

  private constructor(backend: WGPUBackend, options: OpenOptions, remote: boolean) {
    super(backend, options);
    this.#backend = backend;
    this.#remote = remote;
  }

  static async open(options: WGPUOptions = {}): Promise<WGPU> {
    options = optionsOf('WGPU.open', options);
    const { device, ...common } = options;
    if (device !== undefined && typeof device?.createComputePipeline !== 'function') {
      throw new CustosError('WGPU.open: device must be a GPUDevice, as from adapter.requestDevice()');
    }
    if (device && common.index !== undefined) throw new CustosError('WGPU.open: give device or index, not both');
    const owned = !device;
    // On the application's device, its own error scopes and listeners might take our errors.
    const errorsAreImmediate = owned && platform.errorsAreImmediate;
    const { device: gpuDevice, info = {} } = device
      ? { device, info: device.adapterInfo as AdapterInfo | undefined }
      : await requestDevice(common.index);
    platform.guardExit(gpuDevice);
    const [exact, shuffles, packedDot, unit] = await Promise.all([
      convertsHalvesExactly(gpuDevice),
      numbersSubgroups(gpuDevice),
      hasPackedDot(gpuDevice),
      findMatrixUnit(gpuDevice, info),
    ]);
    const dialect = { ...(exact ? wgslWithNativeHalves : wgsl) };
    if (!shuffles) delete dialect.shuffleXor;
    if (packedDot) dialect.formulas = { ...dialect.formulas, dot4: packedDot4 };
    return new WGPU(
      new WGPUBackend(gpuDevice, {
        owned,
        errorsAreImmediate,
        dialect,
        adapterInfo: info,
        matrixUnit: shuffles ? unit : undefined,
      }),
      common,
      owned && platform.remote,
    );
  }

  /** The adapters that WebGPU shows, the fastest first. */
  static async list(): Promise<DeviceDescription[]> {
    return listAdapters();
  }

  /** True where the machine surely has no GPU, so that `openFirst` tries the others before it loads any driver. */
  static lacksHardware(): boolean {
    return platform.lacksGPU();
  }

  /** The device that the buffers are on, for drawing from them. */
  get gpuDevice(): GPUDevice {
    this.#refuseRemote('gpuDevice');
    return this.#backend.runtime.device;
  }

  /**
   * Submits the work queued so far, and lends the memory of a contiguous buffer for as long as that lives. Commands
   * that the application submits next see its values, and later operations see what those commands write.
   */
  gpuBuffer(buffer: DeviceBuffer): LentBuffer {
    this.#refuseRemote('gpuBuffer');
    if (buffer.device !== this) throw new CustosError('gpuBuffer: the buffer is on another device');
    const { ptr, byteOffset, byteLength, contiguous } = memoryOf(buffer);
    if (!contiguous) throw new CustosError('gpuBuffer: the buffer is not contiguous; call contiguous() first');
    if (byteLength === 0) throw new CustosError('gpuBuffer: the buffer is empty');
    const { allocation } = ptr as WGPUPtr;
    const { failures, queue } = this.#backend.runtime;
    failures.checkAlive();
    failures.report(allocation.doubtsOf(byteOffset, byteOffset + byteLength) ?? []);
    allocation.prepare();
    allocation.fill(byteOffset + byteLength);
    queue.flush();
    return { buffer: allocation.buffer, offset: byteOffset, size: byteLength };
  }

  /**
   * Describes a GPUBuffer of your own, on `gpuDevice`, for `wrap`. Its usage must include `STORAGE`, `COPY_SRC` and
   * `COPY_DST`. Operations on it are submitted at the call, so they are in order with your own submits and writes.
   */
  ptrOf<T extends DType>(gpuBuffer: GPUBuffer, dtype: T): ForeignPtr<T> {
    this.#refuseRemote('ptrOf');
    checkDeviceDType(this, 'ptrOf', dtype);
    this.#backend.runtime.foreign.check(gpuBuffer, this.info.maxBufferBytes);
    return new ForeignPtr(this.#backend, gpuBuffer, 0, gpuBuffer.size / BYTES[dtype], dtype);
  }

  #refuseRemote(member: string): void {
    if (!this.#remote) return;
    throw new CustosError(
      `${member}: in a worker thread, the GPUDevice is in a helper process. ` +
        'Request one yourself, and pass it as WGPU.open({ device })',
    );
  }
}
