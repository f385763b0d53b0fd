/** The JS engine: an interpreter in plain TypeScript, for any host. */
import { DeviceError, type TypedArray } from '@custos/core';
import {
  AllocFlag,
  detach,
  hostBuffer,
  ownsMemory,
  timeOnHost,
  type Backend,
  type Command,
  type DeviceInfo,
  type DType,
  type GemmKernel,
  type HostLoan,
  type KernelWith,
  type Limits,
  type Program,
} from '@custos/core/backend';
import { CPUPtr } from '../ptr.js';
import { compileGemm } from './gemm.js';
import { compileMap, compileScatter } from './map.js';
import { HostMemory, type JsPtr, type Runner } from './memory.js';
import { compileReduce } from './reduce.js';
import { MAX_NODES } from './registers.js';
import { compileScan } from './scan.js';
import { compileSort } from './sort.js';

const DTYPES = ['bool', 'i8', 'u8', 'i16', 'u16', 'i32', 'u32', 'i64', 'u64', 'f16', 'bf16', 'f32', 'f64'] as const;

/** The longest `Uint8Array` in Node 20. */
const MAX_BUFFER_BYTES = 2 ** 32;

interface JsProgram extends Program {
  readonly run: Runner;
}

const COMPILERS = {
  map: compileMap,
  reduce: compileReduce,
  scatter: compileScatter,
  scan: compileScan,
  sort: compileSort,
  gemm: compileGemm,
};

class JsBackend implements Backend<JsPtr, JsProgram> {
  readonly primitives = 3;
  readonly limits: Limits = { operands: 64, scalars: 64, nodes: MAX_NODES, reductions: 16, chainedRow: 2 ** 31 - 1 };
  readonly runs = { gemm: ['f32', 'f64'] } as const;
  readonly compiles = 0;
  private readonly allocations = new Set<HostMemory>();

  constructor(readonly info: DeviceInfo) {}

  alloc(bytes: number): JsPtr {
    return this.own(hostBuffer('alloc', bytes));
  }

  adopt(array: TypedArray): JsPtr | undefined {
    const buffer = detach(array.buffer as ArrayBuffer);
    return buffer && this.own(buffer);
  }

  free({ memory, flag }: JsPtr): void {
    if (ownsMemory(flag)) this.release(memory);
  }

  convert(ptr: JsPtr, dtype: DType, flag: AllocFlag, len?: number): JsPtr {
    return ptr.convert(dtype, flag, len);
  }

  write(ptr: JsPtr, byteOffset: number, data: Uint8Array): void {
    ptr.memory.view('u8').set(data, byteOffset);
  }

  async read(ptr: JsPtr, byteOffset: number, byteLength: number): Promise<ArrayBuffer> {
    return ptr.memory.buffer.slice(byteOffset, byteOffset + byteLength);
  }

  peek(ptr: JsPtr, byteOffset: number, byteLength: number): Uint8Array {
    return new Uint8Array(ptr.memory.buffer, byteOffset, byteLength);
  }

  readNow(ptr: JsPtr, byteOffset: number, into: ArrayBuffer): void {
    new Uint8Array(into).set(this.peek(ptr, byteOffset, into.byteLength));
  }

  lend({ memory }: JsPtr, byteOffset: number): HostLoan {
    const { buffer } = memory;
    const { byteLength } = buffer;
    const end = (): void => {
      const returned = detach(buffer);
      if (this.allocations.has(memory)) memory.replace(returned ?? new ArrayBuffer(byteLength));
      if (!returned) throw new DeviceError('withHostView: the lent array was transferred away, and its values with it');
    };
    return { buffer, byteOffset, end };
  }

  compile(kernel: KernelWith<'gemm'>): JsProgram {
    if (kernel.kind === 'raw') throw new DeviceError(`kernel: the ${this.info.backend} device has no kernel language`);
    const run = COMPILERS[kernel.kind](kernel as never);
    // A program holds nothing but closures, which the garbage collector frees.
    return { run, scratchBytes: 0, dispose: () => undefined };
  }

  gemm(kernel: GemmKernel): JsProgram {
    return this.compile(kernel);
  }

  submit(commands: readonly Command<JsPtr, JsProgram>[]): void {
    for (const command of commands) command.program.run(command);
  }

  timed(command: Command<JsPtr, JsProgram>): Promise<number> {
    return timeOnHost(() => this.submit([command]));
  }

  sync(): Promise<void> {
    return Promise.resolve();
  }

  dispose(): void {
    for (const memory of this.allocations) this.release(memory);
  }

  private own(buffer: ArrayBuffer): JsPtr {
    const memory = new HostMemory(buffer);
    this.allocations.add(memory);
    return new CPUPtr(memory, buffer.byteLength, 'u8', AllocFlag.None);
  }

  /** Pointers may outlive their memory, and must not keep it from the garbage collector. */
  private release(memory: HostMemory): void {
    if (this.allocations.delete(memory)) memory.replace(new ArrayBuffer(0));
  }
}

/** `identity` is for a device that presents the engine as something other than the CPU. */
export function openJsBackend(
  identity: Partial<Pick<DeviceInfo, 'backend' | 'name' | 'maxBufferBytes'>> = {},
): Backend {
  return new JsBackend({
    backend: 'cpu',
    name: 'CPU (JS engine)',
    dtypes: Object.freeze(DTYPES),
    unifiedMemory: true,
    maxBufferBytes: MAX_BUFFER_BYTES,
    kernelLanguage: null,
    engine: 'js',
    ...identity,
  });
}
