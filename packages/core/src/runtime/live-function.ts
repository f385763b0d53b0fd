/** The default form of `compile`: the function runs at every call, into a recorder, and a known trace replays. */
import { Outline } from '../compile/outline.js';
import { Parameters } from '../compile/parameters.js';
import { TraceList } from '../compile/trace-list.js';
import { Trace } from '../compile/trace.js';
import { IndexError, OverflowError } from '../ir/errors.js';
import type { Block } from '../memory/block.js';
import type { Storage } from '../memory/storage.js';
import { View } from '../steps/view.js';
import { changedArgument, describeArguments, Snapshot, type Description } from './arguments.js';
import type { Runtime } from './runtime.js';
import { refusePromise } from './tracing.js';
import { isContainer } from './trees.js';
import { inScope } from './ownership.js';

const END_OF_CALL =
  'the end of the compiled call that made it, which must return it, or store it in one of its arguments, or call keep() on it';
const FAILED_CALL = 'the failure of the compiled call that made it';
const END_OF_REHEARSAL =
  'prepare(), which computes nothing: make it before, or have the function store it in an argument';

interface LiveTrace {
  readonly outline: Outline;
  readonly parameters: Parameters;
  readonly trace: Trace;
  readonly args: Description;
}

/** What the function returned, or threw. */
interface Ending {
  threw: boolean;
  value: unknown;
}

function returnOrThrow({ threw, value }: Ending): unknown {
  if (threw) throw value;
  return value;
}

export class LiveFunction {
  readonly traces: TraceList<LiveTrace>;

  constructor(
    readonly runtime: Runtime,
    readonly fn: (...args: unknown[]) => unknown,
  ) {
    this.traces = new TraceList(fn.name, runtime.memory);
  }

  call(args: unknown[], self: unknown): unknown {
    const { runtime } = this;
    const made: Storage[] = [];
    let outcome: Ending | undefined;
    try {
      outcome = this.#record(args, self, made);
      // What a function stored before it threw has replaced the user's own buffers, so it must get its values.
      if (!outcome.threw || made.some(({ ended }) => ended === null)) {
        const results = runtime.recorder.results();
        this.#replay(this.#find(args, results), results);
      }
    } catch (error) {
      // After a failed check the kernels have run, and the results that rest on it throw when they are read.
      const ran = error instanceof IndexError || error instanceof OverflowError;
      if (!ran) for (const storage of made) runtime.memory.end(storage, FAILED_CALL);
      if (!outcome?.threw) throw error;
    } finally {
      runtime.recorder.clear();
    }
    return returnOrThrow(outcome);
  }

  inline(args: unknown[], self: unknown): unknown {
    return returnOrThrow(this.#inScope(args, self));
  }

  /** Traces without running, and so takes back what the function did to its arguments. */
  rehearse(args: unknown[]): { trace: Trace; inputs: View[] } {
    const { runtime } = this;
    const made: Storage[] = [];
    const before = new Snapshot(args);
    runtime.isRehearsing = true;
    try {
      returnOrThrow(this.#record(args, undefined, made));
      const { trace, parameters } = this.#find(args, runtime.recorder.results());
      return { trace, inputs: parameters.inputsOf(runtime.recorder) };
    } finally {
      runtime.isRehearsing = false;
      for (const storage of made) runtime.memory.end(storage, END_OF_REHEARSAL);
      runtime.recorder.clear();
      before.restore();
    }
  }

  /** The scope spares what the function returns, and what it leaves in its arguments. */
  #inScope(args: unknown[], self: unknown): Ending {
    const outcome: Ending = { threw: false, value: undefined };
    inScope(this.runtime, END_OF_CALL, () => {
      try {
        outcome.value = refusePromise(this.fn.apply(self, args));
      } catch (error) {
        Object.assign(outcome, { threw: true, value: error });
      }
      const returned = outcome.threw ? undefined : outcome.value;
      return args.some(isContainer) ? [returned, args] : returned;
    });
    return outcome;
  }

  #record(args: unknown[], self: unknown, made: Storage[]): Ending {
    const { runtime } = this;
    runtime.context = runtime.recording;
    runtime.made = made;
    try {
      return this.#inScope(args, self);
    } finally {
      runtime.context = runtime.plain;
      runtime.made = null;
    }
  }

  #find(args: readonly unknown[], results: readonly Block[]): LiveTrace {
    const { recorder, launcher, memory } = this.runtime;
    const alike = this.traces.find(({ outline }) => outline.matches(recorder, results));
    if (alike?.parameters.fit(recorder)) return alike;
    const outline = alike?.outline ?? new Outline(recorder, results);
    const parameters = new Parameters(recorder, alike?.parameters);
    const trace = new Trace(parameters.programOf(recorder, results), launcher, memory.pool);
    const known = { outline, parameters, trace, args: describeArguments(args) };
    const varies = (earlier: LiveTrace): string =>
      alike
        ? 'which of its numbers are equal, or which of its offsets move together'
        : (changedArgument(earlier.args, known.args) ?? outline.differenceFrom(earlier.outline));
    return this.traces.add(known, varies, alike);
  }

  /** The results' stand-ins get real memory, so every handle that the function made on them is valid as it is. */
  #replay({ trace, parameters }: LiveTrace, results: readonly Block[]): void {
    const { recorder, eager, memory } = this.runtime;
    const views = parameters.inputsOf(recorder);
    const executable = trace.executableFor(views);
    const mark = eager.pending.length;
    const { count } = memory;
    try {
      executable.takeSlots(eager.pending);
      for (const block of results) {
        const form = recorder.forms[block.place]!;
        memory.count = block.idx;
        block.backWith(memory.retrieve(form, false, block.kind));
        views.push(new View(form, block));
      }
      executable.run(views, parameters.valuesOf(recorder));
    } finally {
      memory.count = count;
      eager.settle(mark);
    }
  }
}
