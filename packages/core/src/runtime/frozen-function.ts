/** The frozen form of `compile`: the function runs once for each trace, and a call only looks at its arguments. */
import { TraceList } from '../compile/trace-list.js';
import type { Trace } from '../compile/trace.js';
import { cloned } from '../ops/copy.js';
import { HostScalar } from '../steps/host-scalar.js';
import { View } from '../steps/view.js';
import { changedArgument, describeArguments, type Description } from './arguments.js';
import { CallKey, sameParts } from './call-key.js';
import type { Runtime } from './runtime.js';
import { callOnCopies, END_OF_TRACE, refusePromise, traceCall, type TracedCall } from './tracing.js';
import { mapLeaves, ResultMark } from './trees.js';
import { Handle, ScalarHandle } from './handle.js';
import { claim, inScope } from './ownership.js';

interface FrozenTrace extends TracedCall {
  readonly parts: readonly unknown[];
  readonly args: Description;
}

const UNSEEN_CHANGE =
  "a number that decides a slice's length, which arguments share memory, or the identity of an object or function";

export class FrozenFunction {
  readonly traces: TraceList<FrozenTrace>;

  constructor(
    readonly runtime: Runtime,
    readonly fn: (...args: unknown[]) => unknown,
  ) {
    this.traces = new TraceList(fn.name, runtime.memory);
  }

  call(args: unknown[]): unknown {
    const { runtime } = this;
    const key = new CallKey(runtime, args);
    const traced = this.#find(args, key);
    for (const buffer of traced.captured) runtime.use('compile: a closed-over buffer', buffer);
    return replay(runtime, traced, key.views);
  }

  inline(args: unknown[]): unknown {
    const { runtime } = this;
    return inScope(runtime, END_OF_TRACE, () => {
      const own = runtime.memory.lifetime;
      const given = mapLeaves('compile', args, (leaf) =>
        typeof leaf === 'number' ? runtime.scalar(new HostScalar(leaf)) : leaf,
      );
      return mapLeaves('compile', callOnCopies(this.fn, given as unknown[]), (leaf) =>
        leaf instanceof Handle && leaf.storage.lifetime !== own
          ? runtime.make('compile', (context) => cloned(context, 'clone', runtime.use('compile', leaf)))
          : refusePromise(leaf),
      );
    });
  }

  rehearse(args: unknown[]): { trace: Trace; inputs: View[] } {
    const key = new CallKey(this.runtime, args);
    return { trace: this.#find(args, key).trace, inputs: key.views };
  }

  #find(args: unknown[], key: CallKey): FrozenTrace {
    const found = this.traces.find((each) => sameParts(each.parts, key.parts) && fits(each, key));
    if (found) return found;
    const traced = traceCall(this.runtime, this.fn, args, key.buffers);
    const known = { ...traced, parts: key.parts, args: describeArguments(args) };
    return this.traces.add(known, (earlier) => changedArgument(earlier.args, known.args) ?? UNSEEN_CHANGE);
  }
}

/** What the key cannot tell: overlaps with closed-over buffers, and numbers that decide a shape. Computes the scalars. */
function fits(
  { capturedBlocks, sharedWithCaptured, tied, scalars }: TracedCall,
  { buffers, views, numbers }: CallKey,
): boolean {
  for (let i = 0; i < views.length; i++) {
    const block = views[i]!.block.memory;
    if ((capturedBlocks.has(block) ? block : null) !== sharedWithCaptured[i]) return false;
    if (tied[i] !== null && tied[i] !== buffers[i]) return false;
  }
  return scalars.run(numbers);
}

/** Appends the results' memory to `views`. */
function replay(runtime: Runtime, { trace, scalars, template, blocks, results }: TracedCall, views: View[]): unknown {
  const { eager, memory } = runtime;
  const { values } = scalars;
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
      claim(buffer);
      return buffer;
    });
    if (template instanceof ResultMark) return buffers[0];
    return mapLeaves('compile', template, (leaf) => {
      if (leaf instanceof ResultMark) return buffers[leaf.place];
      return leaf instanceof ScalarHandle
        ? runtime.scalar(new HostScalar(values[leaf.host.slot] ?? leaf.host.value, leaf.host.isBool))
        : leaf;
    });
  } finally {
    eager.settle(mark);
  }
}
