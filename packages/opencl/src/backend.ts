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
  CommandList,
  convertedLength,
  fitsOneLaunch,
  GeneratedProgram,
  templateRuns,
  messageOf,
  type Backend,
  type Bundle,
  type Command,
  type GemmKernel,
  type HostLoan,
  type BackendKernel,
  type Limits,
  type PassLoader,
  type RecordedCommand,
  type Recording,
  type Runs,
} from '@custos/core/backend';
import type { DeviceFacts, NativeContext } from './addon.js';
import { hasExtension, infoOf, isNvidia, isPocl, limitsOf, targetOf } from './capabilities.js';
import { Compiler, type Built, type BuiltKernel } from './compiler.js';
import type { FoundDevice } from './devices.js';
import { openclDialect } from './dialect.js';
import { translate } from './errors.js';
import { LaunchList, type CLProgram } from './launch-list.js';
import { CLMemory } from './memory.js';
import { CLPtr, type HostView } from './ptr.js';
import { RawProgram } from './raw-program.js';

function finish(context: NativeContext): void {
  context.finish();
}

export class OpenCLBackend implements Backend<CLPtr, CLProgram> {
  readonly primitives = 3;
  readonly info: DeviceInfo;
  readonly limits: Limits;
  readonly runs: Runs;
  readonly #facts: DeviceFacts;
  readonly #native: NativeContext;
  readonly #memory: CLMemory;
  readonly #compiler: Compiler;
  readonly #list: LaunchList;
  readonly #loader: PassLoader<BuiltKernel, Built>;
  readonly #forget: () => void;
  /** Why no call can succeed any more. */
  #ended: CustosError | undefined;

  constructor({ facts, createContext }: FoundDevice) {
    this.#facts = facts;
    this.info = infoOf(facts);
    this.limits = limitsOf(facts);
    this.runs = templateRuns(this.info.dtypes);
    const dialect = openclDialect({
      inlinePtx: isNvidia(facts),
      dp4a: facts.nvidiaGeneration >= 7,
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
    this.#list = new LaunchList(this.#native, this.#memory);
    this.#loader = {
      dialect,
      target: targetOf(facts),
      cache: this.#compiler.cache,
      load: (held, { source, entry }) => this.#compiler.generated(held, source, entry),
      groupLimit: ({ groupLimit }) => groupLimit,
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

  readNow(ptr: CLPtr, byteOffset: number, into: ArrayBuffer): void {
    this.#call(() => {
      const mapped = this.#native.map(this.#memory.handleOf(ptr), byteOffset, into.byteLength);
      new Uint8Array(into).set(new Uint8Array(mapped));
      this.#native.unmap(mapped);
    });
  }

  lend(ptr: CLPtr, byteOffset: number, byteLength: number): HostLoan | undefined {
    return this.#call(() => ptr.hostView?.(byteOffset, byteLength));
  }

  bundles(bundle: Bundle): boolean {
    return fitsOneLaunch(bundle, this.#loader.target, this.limits);
  }

  compile(kernel: BackendKernel | Bundle): CLProgram {
    return this.#call(() =>
      kernel.kind === 'raw'
        ? new RawProgram(kernel, this.#compiler, this.#facts)
        : new GeneratedProgram(this.#loader, kernel),
    );
  }

  gemm(kernel: GemmKernel): CLProgram {
    return this.compile(kernel);
  }

  precompile(kernel: BackendKernel | Bundle): Promise<CLProgram> {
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
    const list = this.#call(() => new CommandList<CLPtr, CLProgram>(commands, ({ operands }) => operands));
    return {
      replay: (bindings, byteOffsets, scalars) => this.submit(list.bind(bindings, byteOffsets, scalars)),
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
    const list = this.#list;
    list.length = 0;
    for (const command of commands) command.program.writeLaunches(list, command);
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
