import {
  DeviceError,
  DeviceLostError,
  DeviceUnavailableError,
  type AllocFlag,
  type CustosError,
  type DeviceInfo,
  type DType,
  type TypedArray,
} from '@custos/core';
import {
  atExit,
  BYTES,
  convertedLength,
  isFloat,
  messageOf,
  planKernel,
  type Backend,
  type Command,
  type Dialect,
  type GemmKernel,
  type GpuTarget,
  type HostLoan,
  type Kernel,
  type Limits,
  type RecordedCommand,
  type Recording,
  type Runs,
} from '@custos/core/backend';
import type { DeviceFacts, NativeContext } from './addon.js';
import { hasExtension, infoOf, isNvidia, isPocl, limitsOf, targetOf } from './capabilities.js';
import { Compiler } from './compiler.js';
import type { FoundDevice } from './devices.js';
import { openclDialect } from './dialect.js';
import { translate } from './errors.js';
import { LaunchList } from './launch-list.js';
import { CLMemory } from './memory.js';
import { GeneratedProgram, type CLProgram, type Encoder } from './program.js';
import { CLPtr, type HostView } from './ptr.js';
import { RawProgram } from './raw-program.js';
import { recordedEncoding } from './recording.js';

function finish(context: NativeContext): void {
  context.finish();
}

export class OpenCLBackend implements Backend<CLPtr, CLProgram> {
  readonly primitives = 3;
  readonly info: DeviceInfo;
  readonly limits: Limits;
  readonly runs: Runs;
  readonly #facts: DeviceFacts;
  readonly #target: GpuTarget;
  readonly #dialect: Dialect;
  readonly #native: NativeContext;
  readonly #memory: CLMemory;
  readonly #compiler: Compiler;
  readonly #encoder: Encoder;
  readonly #forget: () => void;
  /** Why no call can succeed any more. */
  #ended: CustosError | undefined;

  constructor({ facts, createContext }: FoundDevice) {
    this.#facts = facts;
    this.info = infoOf(facts);
    this.limits = limitsOf(facts);
    this.runs = { gemm: this.info.dtypes.filter(isFloat) };
    this.#target = targetOf(facts);
    this.#dialect = openclDialect({
      inlinePtx: isNvidia(facts),
      f64: this.info.dtypes.includes('f64'),
      int64Atomics: hasExtension(facts, 'cl_khr_int64_base_atomics'),
      closingBarrier: isPocl(facts),
    });
    try {
      this.#native = createContext();
    } catch (error) {
      throw new DeviceUnavailableError(`OpenCL: ${this.info.name} could not be opened: ${messageOf(error)}`);
    }
    this.#forget = atExit(this.#native, finish);
    this.#memory = new CLMemory(this.#native, this.info.unifiedMemory, facts.memoryBytes);
    this.#compiler = new Compiler(this.#native, facts);
    this.#encoder = {
      list: new LaunchList(this.#native),
      handleOf: (ptr) => this.#memory.handleOf(ptr),
    };
  }

  get compiles(): number {
    return this.#compiler.count;
  }

  alloc(bytes: number): CLPtr {
    return this.#call(() => this.#memory.alloc(bytes));
  }

  adopt(array: TypedArray): CLPtr | undefined {
    return this.#call(() => this.#memory.adopt(array));
  }

  attach(buffer: ArrayBuffer): CLPtr | undefined {
    return this.#call(() => this.#memory.attach(buffer));
  }

  /** A pointer to another device's memory, which `hostView` lends for each use. */
  borrow(bytes: number, hostView: HostView): CLPtr {
    return this.#call(() => this.#memory.borrow(bytes, hostView));
  }

  free(ptr: CLPtr): void {
    try {
      this.#memory.free(ptr);
    } catch (error) {
      // Only a device that is closed or lost fails here, and its next call says so.
      this.#note(error);
    }
  }

  convert(ptr: CLPtr, dtype: DType, flag: AllocFlag, len: number = convertedLength(ptr, dtype)): CLPtr {
    return new CLPtr(ptr.allocation, len, dtype, flag);
  }

  write(ptr: CLPtr, byteOffset: number, data: Uint8Array): void {
    this.#call(() => this.#native.write(this.#memory.handleOf(ptr), byteOffset, data));
  }

  async read(ptr: CLPtr, byteOffset: number, byteLength: number): Promise<ArrayBuffer> {
    const target = new Uint8Array(byteLength);
    await this.#wait(() => this.#native.read(this.#memory.handleOf(ptr), byteOffset, target));
    return target.buffer;
  }

  lend(ptr: CLPtr, byteOffset: number, byteLength: number): HostLoan | undefined {
    return this.#call(() => ptr.hostView?.(byteOffset, byteLength));
  }

  compile(kernel: Kernel): CLProgram {
    const elementBytes = kernel.operands.map(({ dtype }) => BYTES[dtype]);
    return this.#call(() =>
      kernel.kind === 'raw'
        ? new RawProgram(kernel, elementBytes, this.#compiler, this.#facts)
        : new GeneratedProgram(
            (target) => planKernel(kernel, this.#dialect, target),
            this.#target,
            elementBytes,
            this.#compiler,
          ),
    );
  }

  gemm(kernel: GemmKernel): CLProgram {
    return this.compile(kernel);
  }

  precompile(kernel: Kernel): Promise<CLProgram> {
    return this.#compiler.precompiler.run(() => {
      const program = this.compile(kernel);
      return program instanceof RawProgram ? this.#call(() => program.readyForViews()) : program;
    });
  }

  submit(commands: readonly Command<CLPtr, CLProgram>[]): void {
    this.#call(() => this.#native.run(this.#encode(commands)));
  }

  timed(command: Command<CLPtr, CLProgram>): Promise<number> {
    return this.#wait(() => this.#native.runTimed(this.#encode([command])));
  }

  record(commands: readonly RecordedCommand<CLProgram>[]): Recording<CLPtr> {
    const encode = this.#call(() => recordedEncoding(commands));
    const { list } = this.#encoder;
    return {
      replay: (bindings, byteOffsets, scalars) =>
        this.#call(() => {
          list.length = 0;
          encode(this.#encoder, bindings, byteOffsets, scalars);
          this.#native.run(list.length);
        }),
      dispose: () => undefined,
    };
  }

  sync(): Promise<void> {
    return this.#wait(() => this.#native.sync());
  }

  dispose(): void {
    this.#ended ??= new DeviceError('OpenCL: the device has been disposed of');
    this.#forget();
    this.#memory.close();
    this.#compiler.close();
    this.#native.close();
  }

  /** Gives the words written. */
  #encode(commands: readonly Command<CLPtr, CLProgram>[]): number {
    const { list } = this.#encoder;
    list.length = 0;
    for (const { program, buffers, offsets, scalars, scratch } of commands) {
      program.encode(this.#encoder, buffers, offsets, scalars, scratch);
    }
    return list.length;
  }

  /** Every use of the addon goes through here. */
  #call<T>(action: () => T): T {
    if (this.#ended) throw this.#ended;
    try {
      try {
        return action();
      } finally {
        this.#memory.giveBack();
      }
    } catch (error) {
      throw this.#note(error);
    }
  }

  async #wait<T>(start: () => Promise<T>): Promise<T> {
    try {
      return await this.#call(start);
    } catch (error) {
      throw this.#note(error);
    }
  }

  #note(error: unknown): CustosError {
    const translated = translate(error);
    if (translated instanceof DeviceLostError) this.#ended ??= translated;
    return translated;
  }
}
