import type { Backend } from '../backend/contract.js';
import { AllocFlag } from '../backend/ptr.js';
import { Recorder } from '../compile/recorder.js';
import { CustosError, DTypeError, StaleBufferError } from '../ir/errors.js';
import { isJsValue } from '../ir/host-value.js';
import { Memory, type MemoryOptions } from '../memory/memory.js';
import type { Storage } from '../memory/storage.js';
import { ELEMENTWISE, evaluate } from '../ops/elementwise.js';
import type { Formula } from '../ops/formula.js';
import { apply, Direct, type Context, type Operation } from '../ops/operation.js';
import { EagerSink } from '../steps/eager.js';
import { checkScalar, type HostNumber, type HostScalar } from '../steps/host-scalar.js';
import { Launcher } from '../steps/launcher.js';
import type { Argument, Sink } from '../steps/sink.js';
import { allLanes, type View } from '../steps/view.js';
import { Handle, NOT_OWNER, OPAQUE, ScalarHandle } from './handle.js';
import { describeValue, refuseHandle } from './refusals.js';

/** The handles of a frozen function's trace in progress. */
export interface Tracing {
  /** Made while tracing, the arguments' stand-ins too. */
  readonly made: Set<Handle>;
  readonly parameters: Set<Handle>;
  /** For each buffer argument, what the function got in its place. */
  readonly standIns: Map<Handle, Handle>;
  /** Closed over. */
  readonly captured: Set<Handle>;
}

/** What users see of a runtime. */
export interface Facade {
  readonly device: object;
  buffer(runtime: Runtime, view: View, storage: Storage, epoch: number): Handle;
  readonly Scalar: typeof ScalarHandle;
}

export function runtimeOf(buffer: Handle): Runtime {
  return buffer.runtime as Runtime;
}

/** Stands between one device's handles and the operations: it takes views out of handles, and puts results into new ones. */
export class Runtime {
  readonly [OPAQUE] = true;
  readonly memory: Memory;
  readonly launcher: Launcher;
  readonly eager: EagerSink;
  readonly recorder: Recorder;
  /** The contexts of those two sinks. */
  readonly plain: Context;
  readonly recording: Context;
  /** Where operations go. */
  context: Context;
  tracing: Tracing | null = null;
  /** While a function runs on stand-ins, the storages that it has begun. */
  made: Storage[] | null = null;
  /** Whether that is a `prepare`, which must free nothing of the user's. */
  isRehearsing = false;
  closed = false;

  constructor(
    readonly backend: Backend,
    options: MemoryOptions,
    readonly facade: Facade,
  ) {
    this.memory = new Memory(backend, options);
    this.launcher = new Launcher(backend);
    this.eager = new EagerSink(this.launcher, this.memory);
    this.recorder = new Recorder(this.eager);
    this.context = this.plain = new Direct(this.eager);
    this.recording = new Direct(this.recorder);
  }

  get sink(): Sink {
    return this.context.sink;
  }

  /** Whether operations are being recorded or traced, and not run. */
  get isDeferring(): boolean {
    return this.context.sink !== this.eager;
  }

  /** The view of a live buffer of this device. */
  use(op: string, buffer: unknown): View {
    if (!(buffer instanceof Handle)) throw new DTypeError(`${op}: needs a buffer, not ${describeValue(buffer)}`);
    const { view } = buffer;
    const usable = buffer.runtime === this && buffer.ended === null && buffer.storage.ended === null;
    if (!usable || this.closed || view.block.memory.lent || (view.batch !== null && view.batch.owner.ended))
      refuseHandle(op, buffer, this);
    if (this.tracing === null || this.tracing.made.has(buffer)) return view;
    this.tracing.captured.add(buffer);
    // An argument that is closed over as well is one value, to the tape too.
    return (this.tracing.standIns.get(buffer) ?? buffer).view;
  }

  /** As `use`, for what needs the buffer's own memory or values. */
  useMemory(op: string, buffer: unknown): View {
    this.refuseWhileTracing(op, 'buffers have no memory or values yet. Return the buffer, and use it after the call');
    const view = this.use(op, buffer);
    if (view.batch === null) return view;
    throw new CustosError(
      `${op}: under vmap, the buffer stands for all the lanes. Return it, and use it after the call`,
    );
  }

  number(op: string, value: unknown): HostNumber {
    if (isJsValue(value)) return value;
    if (!(value instanceof ScalarHandle))
      throw new DTypeError(`${op}: needs a buffer or a number, not ${describeValue(value)}`);
    if (checkScalar(op, value.host).program !== null && this.tracing === null) {
      throw new CustosError(`${op}: the Scalar belongs to a compiled function of another device`);
    }
    return value.host;
  }

  argument(op: string, operand: unknown): Argument {
    return typeof operand === 'object' && operand instanceof Handle ? this.use(op, operand) : this.number(op, operand);
  }

  /** A user's list, or a copy where an operation may need it after the call. */
  lasting<List extends ArrayLike<unknown>>(list: List): List {
    if (!this.context.replays) return list;
    return (
      ArrayBuffer.isView(list) ? Uint8Array.prototype.slice.call(list) : Array.isArray(list) ? [...list] : list
    ) as List;
  }

  checkOpen(op: string): void {
    if (this.closed) throw new StaleBufferError(`${op}: the device ${this.backend.info.name} was disposed of`);
  }

  refuseWhileTracing(op: string, why: string): void {
    if (!this.isDeferring) return;
    const tracer = this.sink.fuses ? 'device.compile' : 'scan';
    throw new CustosError(`${op}: not allowed while ${tracer} traces a function: ${why}`);
  }

  /** Calls `fn` with operations going to `context`. */
  within<R>(context: Context, fn: () => R): R {
    const outer = this.context;
    this.context = context;
    try {
      return fn();
    } finally {
      this.context = outer;
    }
  }

  /** Applies operations, then lets go of the blocks that they made and no buffer took. */
  settling<R>(run: (context: Context) => R): R {
    const { context } = this;
    const mark = context.sink.pending.length;
    try {
      return run(context);
    } finally {
      context.sink.settle(mark);
    }
  }

  /** A buffer on new memory. */
  make<B extends Handle>(op: string, run: (context: Context) => View): B {
    this.checkOpen(op);
    return this.settling((context) => this.own(run(context)));
  }

  /** With `viewed`, a result on the first argument's block is a view of that storage. */
  apply<P, B extends Handle>(
    operation: Operation<P>,
    args: readonly Argument[],
    parameters: NoInfer<P>,
    viewed?: Storage,
  ): B {
    const { context } = this;
    const { sink } = context;
    const mark = sink.pending.length;
    try {
      const result = apply(context, operation, args, parameters);
      return viewed && result.block === (args[0] as View).block ? this.share(result, viewed) : this.own(result);
    } finally {
      sink.settle(mark);
    }
  }

  write<P>(operation: Operation<P, readonly View[]>, args: readonly Argument[], parameters: NoInfer<P>): void {
    const { sink } = this.context;
    const mark = sink.pending.length;
    try {
      apply(this.context, operation, args, parameters);
    } finally {
      sink.settle(mark);
    }
  }

  /** An operation on one buffer, which may give a view of it. */
  derive<P, B extends Handle>(op: string, operation: Operation<P>, buffer: Handle, parameters: NoInfer<P>): B {
    return this.apply(operation, [this.use(op, buffer)], parameters, buffer.storage);
  }

  /** The hot path: `apply` for one element-wise function. */
  evaluate<B extends Handle>(formula: Formula, args: readonly Argument[]): B {
    const { context } = this;
    const { sink } = context;
    const mark = sink.pending.length;
    try {
      const isPlain = context === this.plain || context === this.recording;
      return this.own(isPlain ? evaluate(sink, args, formula) : context.handle(ELEMENTWISE, args, formula));
    } finally {
      sink.settle(mark);
    }
  }

  /** Begins a buffer's life on a view of new memory. */
  own<B extends Handle>(view: View, flag?: AllocFlag): B {
    const storage = this.memory.begin(view.block, (view.batch === null ? view : allLanes(view)).form, flag);
    this.made?.push(storage);
    return this.#handle(view, storage, 0);
  }

  /** A handle, with a life of its own, on memory that something else accounts for. */
  borrow<B extends Handle>(view: View): B {
    const storage = this.memory.begin(view.block, view.form, AllocFlag.Wrapper, 0);
    this.made?.push(storage);
    return this.share(view, storage);
  }

  /** A handle that owns nothing. */
  share<B extends Handle>(view: View, storage: Storage): B {
    return this.#handle(view, storage, NOT_OWNER);
  }

  scalar(host: HostScalar): ScalarHandle {
    return new this.facade.Scalar(host);
  }

  #handle<B extends Handle>(view: View, storage: Storage, epoch: number): B {
    const buffer = this.facade.buffer(this, view, storage, epoch);
    if (this.tracing !== null) this.tracing.made.add(buffer);
    return buffer as B;
  }
}
