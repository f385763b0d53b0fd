import type { Trace } from '../compile/trace.js';
import { HostScalar } from '../ops/host-scalar.js';
import { Memo } from '../ops/memo.js';
import { View } from '../ops/view.js';
import { DeviceBuffer } from './buffer.js';
import { CallKey } from './call-key.js';
import type { Runtime } from './runtime.js';
import { Scalar } from './scalar.js';
import { callOnCopies, refusePromise, traceCall, type TracedCall } from './tracing.js';
import { mapLeaves, ResultMark } from './trees.js';

/** What a caller passes where the function takes `A`: a number for each `Scalar`. */
export type CallArgument<A> = A extends Scalar
  ? number | Scalar
  : A extends DeviceBuffer | ((...args: never[]) => unknown)
    ? A
    : A extends object
      ? A | { [Key in keyof A]: CallArgument<A[Key]> }
      : A;

export interface Compiled<Args extends unknown[], Result> {
  (...args: { [Place in keyof Args]: CallArgument<Args[Place]> }): Result;
  /** The kernels and the memory plan of the latest call, as text. */
  explain(): string;
  /** Frees the traces. A later call traces again. */
  dispose(): void;
  [Symbol.dispose](): void;
}

const MAX_TRACES = 64;

const collected = new FinalizationRegistry<Set<Trace>>((traces) => traces.forEach((trace) => trace.dispose()));

class CompiledFunction {
  /** What the finalizer releases. Unlike the calls, they cannot reach the function and keep it alive. */
  readonly traces = new Set<Trace>();
  #memo = new Memo();
  /** The least recently used first, each with the list that it stands in. */
  readonly #calls = new Map<TracedCall, TracedCall[]>();
  #latest: TracedCall | undefined;

  constructor(
    readonly runtime: Runtime,
    readonly fn: (...args: unknown[]) => unknown,
  ) {}

  call(args: unknown[]): unknown {
    const { runtime } = this;
    runtime.checkOpen('compile');
    if (runtime.tracing !== null || runtime.tape !== null) return this.#inline(args);
    const key = new CallKey(runtime, this.#memo.at(null), args);
    const alike = (key.node.value ??= []) as TracedCall[];
    const traced = alike.find((each) => fits(each, key)) ?? this.#trace(args, key, alike);
    if (traced !== this.#latest) {
      this.#calls.delete(traced);
      this.#calls.set((this.#latest = traced), alike);
    }
    for (const buffer of traced.captured) runtime.use('compile: a closed-over buffer', buffer);
    return replay(runtime, traced, key.views);
  }

  explain(): string {
    return this.#latest?.trace.explain() ?? 'not traced yet: call the function first';
  }

  dispose(): void {
    for (const traced of this.#calls.keys()) this.#forget(traced);
    this.#memo = new Memo();
    this.#latest = undefined;
  }

  /** Inside another trace or under a tape, the operations must be seen one by one. */
  #inline(args: unknown[]): unknown {
    const { runtime } = this;
    return runtime.scope('the end of the compiled function that made it', () => {
      const own = runtime.memory.lifetime;
      const given = mapLeaves('compile', args, (leaf) =>
        typeof leaf === 'number' ? new Scalar(new HostScalar(leaf)) : leaf,
      );
      return mapLeaves('compile', callOnCopies(this.fn, given as unknown[]), (leaf) => {
        refusePromise(leaf);
        return leaf instanceof DeviceBuffer && leaf.storage.lifetime !== own ? leaf.clone() : leaf;
      });
    });
  }

  #trace(args: unknown[], key: CallKey, alike: TracedCall[]): TracedCall {
    const traced = traceCall(this.runtime, this.fn, args, key.buffers);
    if (this.#calls.size >= MAX_TRACES) this.#forget(this.#calls.keys().next().value!);
    alike.push(traced);
    this.traces.add(traced.trace);
    return traced;
  }

  #forget(traced: TracedCall): void {
    const alike = this.#calls.get(traced)!;
    alike.splice(alike.indexOf(traced), 1);
    this.#calls.delete(traced);
    this.traces.delete(traced.trace);
    traced.trace.dispose();
  }
}

/** What the key cannot tell: overlaps with closed-over buffers, and numbers that decide a shape. Computes the scalars. */
function fits(
  { capturedBlocks, sharedWithCaptured, tied, trace }: TracedCall,
  { buffers, views, numbers }: CallKey,
): boolean {
  for (let i = 0; i < views.length; i++) {
    const block = views[i]!.block.memory;
    if ((capturedBlocks.has(block) ? block : null) !== sharedWithCaptured[i]) return false;
    if (tied[i] !== null && tied[i] !== buffers[i]) return false;
  }
  return trace.scalars.run(numbers);
}

/** Appends the results' memory to `views`. */
function replay(runtime: Runtime, { trace, template, blocks, results }: TracedCall, views: View[]): unknown {
  const { eager, memory } = runtime;
  const { values } = trace.scalars;
  const executable = trace.executableFor(views);
  const firstResult = views.length;
  const mark = eager.pending.length;
  try {
    executable.takeSlots(eager.pending);
    for (const { form, kind } of blocks) views.push(eager.allocate(form, kind));
    executable.run(views, values);
    const storages = blocks.map(({ form }, place) => {
      const storage = memory.begin(views[firstResult + place]!.block, form);
      storage.owners = 0;
      return storage;
    });
    const buffers = results.map(({ view, block }) => {
      const storage = storages[block]!;
      const buffer = runtime.share(new View(view.form, storage.block, view.offset), storage);
      runtime.claim(buffer);
      return buffer;
    });
    if (template instanceof ResultMark) return buffers[0];
    return mapLeaves('compile', template, (leaf) => {
      if (leaf instanceof ResultMark) return buffers[leaf.place];
      return leaf instanceof Scalar
        ? new Scalar(new HostScalar(values[leaf.host.slot] ?? leaf.host.value, leaf.host.isBool))
        : leaf;
    });
  } finally {
    eager.settle(mark);
  }
}

/** @internal */
export function compile<Args extends unknown[], Result>(
  runtime: Runtime,
  fn: (...args: Args) => Result,
): Compiled<Args, Result> {
  const state = new CompiledFunction(runtime, fn as (...args: unknown[]) => unknown);
  collected.register(state, state.traces);
  const dispose = (): void => state.dispose();
  return Object.assign((...args: unknown[]) => state.call(args) as Result, {
    explain: () => state.explain(),
    dispose,
    [Symbol.dispose]: dispose,
  });
}
