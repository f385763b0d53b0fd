import { RULES } from '../autograd/rules.js';
import type { Tape } from '../autograd/tape.js';
import type { Backend } from '../backend/contract.js';
import { AllocFlag } from '../backend/ptr.js';
import { Recorder } from '../compile/recorder.js';
import { CustosError, DTypeError, StaleBufferError } from '../ir/errors.js';
import { isJsValue } from '../ir/host-value.js';
import { isThenable } from '../ir/realm.js';
import { showShape } from '../ir/shape.js';
import type { Lifetimes, Strand } from '../memory/lifetimes.js';
import { Memory, type MemoryOptions } from '../memory/memory.js';
import type { Lifetime, Storage } from '../memory/storage.js';
import { EagerSink } from '../steps/eager.js';
import { evaluate } from '../ops/elementwise.js';
import type { Formula } from '../ops/formula.js';
import { checkScalar, type HostNumber } from '../steps/host-scalar.js';
import { Launcher } from '../steps/launcher.js';
import { OPERATIONS, type OperationName, type OperationParameters } from '../ops/operations.js';
import type { Argument, Sink } from '../steps/sink.js';
import type { View } from '../steps/view.js';
import { DeviceBuffer, NOT_OWNER } from './buffer.js';
import type { Device } from './device.js';
import { Scalar } from './scalar.js';
import { forEachBuffer } from './trees.js';

/** The handles of a frozen function's trace in progress. */
export interface Tracing {
  /** Made while tracing, the arguments' stand-ins too. */
  readonly made: Set<DeviceBuffer>;
  readonly parameters: Set<DeviceBuffer>;
  /** For each buffer argument, what the function got in its place. */
  readonly standIns: Map<DeviceBuffer, DeviceBuffer>;
  /** Closed over. */
  readonly captured: Set<DeviceBuffer>;
}

const LOOP_ADVICE =
  ". A loop takes { history } for more passes. One that awaits owns other code's buffers too, unless it runs in device.task";

/** The reasons that come from `compile` hold their own advice. */
function adviceFor(ended: string): string {
  if (/compiled|frozen|prepare/.test(ended)) return '';
  return `. To make a buffer outlive its pass or scope, call keep() on it${ended.includes('device.range') ? LOOP_ADVICE : ''}`;
}

function describe(value: unknown): string {
  if (isThenable(value)) return 'a promise; await it first';
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return 'an array; pass it through device.from first';
  return value === null ? 'null' : typeof value;
}

export function refuseAsync(op: string, fn: unknown): void {
  if (typeof fn !== 'function') throw new CustosError(`${op}: needs a function, not ${describe(fn)}`);
  const kind = (fn as { [Symbol.toStringTag]?: string })[Symbol.toStringTag];
  if (kind !== undefined) {
    throw new CustosError(
      `${op}: refuses an async function or a generator, whose work would go on after it returns. ` +
        'Await outside, as in: await device.scope(() => f(x).read()). For a lifetime across awaits, use device.task',
    );
  }
}

/** What stands between one device's handles and the operations: it checks lives, feeds the tape and wraps results. */
export class Runtime {
  readonly memory: Memory;
  readonly lifetimes: Lifetimes;
  readonly launcher: Launcher;
  readonly eager: EagerSink;
  readonly recorder: Recorder;
  sink: Sink;
  tracing: Tracing | null = null;
  /** While a compiled call is recorded, the storages that it has begun. */
  made: Storage[] | null = null;
  /** Whether that call is a `prepare`, which must free nothing of the user's. */
  isRehearsing = false;
  tape: Tape | null = null;
  closed = false;

  constructor(
    readonly device: Device,
    readonly backend: Backend,
    options: MemoryOptions,
  ) {
    this.memory = new Memory(backend, options);
    this.lifetimes = this.memory.lifetimes;
    this.launcher = new Launcher(backend);
    this.sink = this.eager = new EagerSink(this.launcher, this.memory);
    this.recorder = new Recorder(this.eager);
  }

  /** Whether operations are being recorded or traced, and not run. */
  get isDeferring(): boolean {
    return this.sink !== this.eager;
  }

  /** The view of a live buffer of this device. */
  use(op: string, buffer: unknown): View {
    if (!(buffer instanceof DeviceBuffer)) throw new DTypeError(`${op}: needs a buffer, not ${describe(buffer)}`);
    const usable = buffer.runtime === this && buffer.ended === null && buffer.storage.ended === null;
    if (!usable || this.closed || buffer.view.block.memory.lent) this.#refuse(op, buffer);
    if (this.tracing === null || this.tracing.made.has(buffer)) return buffer.view;
    this.tracing.captured.add(buffer);
    // An argument that is closed over as well is one value, to the tape too.
    return (this.tracing.standIns.get(buffer) ?? buffer).view;
  }

  number(op: string, value: unknown): HostNumber {
    if (isJsValue(value)) return value;
    if (!(value instanceof Scalar)) throw new DTypeError(`${op}: needs a buffer or a number, not ${describe(value)}`);
    if (checkScalar(op, value.host).program !== null && this.tracing === null) {
      throw new CustosError(`${op}: the Scalar belongs to a compiled function of another device`);
    }
    return value.host;
  }

  argument(op: string, operand: unknown): Argument {
    return operand instanceof DeviceBuffer ? this.use(op, operand) : this.number(op, operand);
  }

  checkOpen(op: string): void {
    if (this.closed) throw new StaleBufferError(`${op}: the device ${this.backend.info.name} was disposed of`);
  }

  refuseWhileTracing(op: string, why: string): void {
    if (this.isDeferring) throw new CustosError(`${op}: not allowed while device.compile traces a function: ${why}`);
  }

  /** Begins a buffer's life on a view of new memory. */
  own(view: View, flag?: AllocFlag): DeviceBuffer {
    const storage = this.memory.begin(view.block, view.form, flag);
    this.made?.push(storage);
    return this.#handle(view, storage, 0);
  }

  /** A handle, with a life of its own, on memory that something else accounts for. */
  borrow(view: View): DeviceBuffer {
    const storage = this.memory.begin(view.block, view.form, AllocFlag.Wrapper, 0);
    this.made?.push(storage);
    return this.share(view, storage);
  }

  /** A handle that owns nothing. */
  share(view: View, storage: Storage): DeviceBuffer {
    return this.#handle(view, storage, NOT_OWNER);
  }

  /** Runs operations, then lets go of the blocks that they made and no buffer took. */
  withSink<R>(run: (sink: Sink) => R): R {
    const { sink } = this;
    const mark = sink.pending.length;
    try {
      return run(sink);
    } finally {
      sink.settle(mark);
    }
  }

  /** A new buffer that the tape does not follow. */
  make(op: string, run: (sink: Sink) => View): DeviceBuffer {
    this.checkOpen(op);
    return this.withSink((sink) => this.own(run(sink)));
  }

  /** The hot path: `apply` for a formula. */
  evaluate(formula: Formula, args: readonly Argument[]): DeviceBuffer {
    const { sink } = this;
    const mark = sink.pending.length;
    try {
      const result = evaluate(sink, formula, args);
      if (this.tape !== null) this.record('formula', formula.name, args, result, formula);
      return this.own(result);
    } finally {
      sink.settle(mark);
    }
  }

  /** With `viewed`, a result on the first argument's block is a view of that storage. */
  apply<Name extends OperationName>(
    name: Name,
    op: string,
    args: readonly Argument[],
    parameters: OperationParameters[Name],
    viewed?: Storage,
  ): DeviceBuffer {
    const { sink } = this;
    const mark = sink.pending.length;
    try {
      const result = OPERATIONS[name](sink, args, parameters);
      if (this.tape !== null) this.record(name, op, args, result, parameters);
      return viewed && result.block === (args[0] as View).block ? this.share(result, viewed) : this.own(result);
    } finally {
      sink.settle(mark);
    }
  }

  /** An operation on one buffer, which may give a view of it. */
  derive<Name extends OperationName>(
    name: Name,
    op: string,
    buffer: DeviceBuffer,
    parameters: OperationParameters[Name],
  ): DeviceBuffer {
    return this.apply(name, op, [this.use(op, buffer)], parameters, buffer.storage);
  }

  record<Name extends OperationName>(
    name: Name,
    op: string,
    given: readonly Argument[],
    made: View,
    parameters: OperationParameters[Name],
  ): void {
    const { sink } = this;
    this.tape?.record(
      op,
      given,
      made,
      (args, result, g) => (place) => RULES[name]({ sink, args, result, place, x: args[place] as View, g }, parameters),
    );
  }

  write(op: string, buffer: DeviceBuffer, source: Argument, run: (sink: Sink, target: View) => void): DeviceBuffer {
    const target = this.use(op, buffer);
    this.withSink((sink) => {
      this.tape?.refuseOverwrite(op, target);
      this.tape?.refuseFollowed(op, source, 'a value through a write');
      this.tape?.preserve(target);
      run(sink, target);
    });
    return buffer;
  }

  scope<R>(reason: string, fn: () => R): R {
    const frame = this.lifetimes.enterScope();
    let result: R | undefined;
    try {
      return (result = fn());
    } finally {
      this.lifetimes.leaveScope(frame, reason, () => this.#handOver(result, frame.current));
    }
  }

  async task<R>(task: Strand, fn: () => R): Promise<Awaited<R>> {
    const { lifetimes } = this;
    let result: Awaited<R> | undefined;
    try {
      return (result = await lifetimes.runInTask(task, fn));
    } finally {
      lifetimes.leaveTask(task, 'the end of the device.task that made it', () => this.#handOver(result, task.base!));
    }
  }

  unkeep(buffer: DeviceBuffer): void {
    if (this.tracing) this.refuseWhileTracing('unkeep', 'it owns only what it makes');
    this.use('unkeep', buffer);
    const { storage } = buffer;
    if (storage.lifetime === null && buffer.epoch === storage.epoch)
      this.memory.move(storage, this.memory.lifetime, false);
  }

  keep(buffer: DeviceBuffer): void {
    if (this.tracing) this.refuseWhileTracing('keep', 'return the buffer instead');
    this.use('keep', buffer);
    const { storage } = buffer;
    if (storage.lifetime !== null) this.#move(storage, null, true);
    else if (storage.flag === AllocFlag.Wrapper && storage.lease !== null) this.memory.move(storage, null, true);
    this.claim(buffer);
  }

  /** Makes a handle one of those whose `dispose` frees its memory. */
  claim(buffer: DeviceBuffer): void {
    const { storage } = buffer;
    if (buffer.epoch === storage.epoch) return;
    buffer.epoch = storage.epoch;
    storage.owners++;
  }

  dispose(buffer: DeviceBuffer): void {
    const { storage } = buffer;
    if (buffer.ended !== null || storage.ended !== null) return;
    if (this.isRehearsing && storage.block.ptr !== null) return;
    const { tracing } = this;
    if (tracing && (!tracing.made.has(buffer) || tracing.parameters.has(buffer)))
      this.refuseWhileTracing('dispose', 'the buffer was made outside it');
    buffer.ended = 'dispose()';
    if (buffer.epoch === storage.epoch && --storage.owners === 0) this.memory.end(storage, 'dispose() of its owner');
  }

  /** Gives the enclosing lifetime whatever `result` holds of a scope's memory. */
  #handOver(result: unknown, ending: Lifetime): void {
    let moved: Set<Storage> | undefined;
    forEachBuffer(result, (buffer) => {
      const { storage } = buffer;
      if (buffer.ended !== null) return;
      if (storage.lifetime === ending) {
        this.#move(storage, this.memory.lifetime, false);
        (moved ??= new Set()).add(storage);
      }
      if (moved?.has(storage)) this.claim(buffer);
    });
  }

  /** The handles that take memory out of its lifetime become its owners, since the first may be out of reach. */
  #move(storage: Storage, lifetime: Lifetime | null, leavesCache: boolean): void {
    storage.epoch++;
    storage.owners = 0;
    this.memory.move(storage, lifetime, leavesCache);
  }

  #handle(view: View, storage: Storage, epoch: number): DeviceBuffer {
    const buffer = new DeviceBuffer(this, view, storage, epoch);
    if (this.tracing !== null) this.tracing.made.add(buffer);
    return buffer;
  }

  #refuse(op: string, buffer: DeviceBuffer): never {
    const what = `${buffer.dtype} ${showShape(buffer.view.shape)}`;
    const ended = buffer.ended ?? buffer.storage.ended;
    if (ended !== null) {
      throw new StaleBufferError(`${op}: the buffer (${what}) was ended by ${ended}${adviceFor(ended)}`);
    }
    buffer.runtime.checkOpen(op);
    this.checkOpen(op);
    if (buffer.runtime === this)
      throw new CustosError(`${op}: the buffer (${what}) is lent to the host until withHostView ends`);
    throw new CustosError(
      `${op}: the buffer (${what}) is on another device, ${buffer.runtime.backend.info.name}, than this operation, ` +
        `${this.backend.info.name}. Move it with await buffer.to(device)`,
    );
  }
}
