/** Runs a frozen function on stand-ins, and keeps what later calls need in order to replay it. */
import { Trace } from '../compile/trace.js';
import { isTemporary, Tracer } from '../compile/tracer.js';
import { CustosError } from '../ir/errors.js';
import { tagOf } from '../ir/realm.js';
import type { Form } from '../ir/form.js';
import type { Block } from '../memory/block.js';
import { copy } from '../ops/copy.js';
import { Direct } from '../ops/operation.js';
import { checkScalar, type ScalarProgram } from '../steps/host-scalar.js';
import type { View } from '../steps/view.js';
import { Snapshot } from './arguments.js';
import type { Runtime, Tracing } from './runtime.js';
import { mapLeaves, ResultMark } from './trees.js';
import { Handle, ScalarHandle } from './handle.js';

export const END_OF_TRACE =
  'the end of the trace that made it: a frozen function must return what is to be used afterwards';

export interface TracedCall {
  readonly trace: Trace;
  readonly scalars: ScalarProgram;
  /** What the function returned, with a mark for each buffer. */
  readonly template: unknown;
  /** The memory that each call allocates for its results. */
  readonly blocks: readonly { readonly form: Form; readonly kind: string | undefined }[];
  /** For each mark, its view, and the place of its block. */
  readonly results: readonly { readonly view: View; readonly block: number }[];
  readonly captured: readonly Handle[];
  readonly capturedBlocks: ReadonlySet<Block>;
  /** For each buffer argument, the closed-over block that it lay in, or `null`. */
  readonly sharedWithCaptured: readonly (Block | null)[];
  /** For each buffer argument, that buffer if it was closed over as well: the trace then serves no other. */
  readonly tied: readonly (Handle | null)[];
}

export function refusePromise<T>(result: T): T {
  if (tagOf(result) === 'Promise') throw new CustosError('compile: the function must return buffers, not a promise');
  return result;
}

/** `copies` are not the caller's arrays and objects, so an update such as `state.w = next` must not pass unnoticed. */
export function callOnCopies(fn: (...args: unknown[]) => unknown, copies: unknown[]): unknown {
  const before = new Snapshot(copies);
  const result = fn(...copies);
  const changed = before.firstChange();
  if (changed === undefined) return result;
  before.restore();
  throw new CustosError(
    `compile: a frozen function changed ${changed}, which its calls would not repeat. Write to a buffer, as in ` +
      'state.w.assign(next), return the new value, or leave frozen off',
  );
}

/** A result needs memory of its own, at a fixed place; and a small part of a temporary is not worth all of it. */
function settleResults(tracer: Tracer, handles: readonly Handle[]): { view: View; form: Form }[] {
  const sharers = new Map<Block, number>();
  for (const { view } of handles) sharers.set(view.block, (sharers.get(view.block) ?? 0) + 1);
  return handles.map(({ view, storage }) => {
    const worthwhile = view.form.bytes >= view.block.bytes || sharers.get(view.block)! > 1;
    if (isTemporary(view.block) && !view.dynamic && worthwhile) return { view, form: storage.form };
    const fresh = copy(tracer, 'result', view);
    return { view: fresh, form: fresh.form };
  });
}

/** `buffers` are the distinct buffers among `args`. */
export function traceCall(
  runtime: Runtime,
  fn: (...args: unknown[]) => unknown,
  args: readonly unknown[],
  buffers: readonly Handle[],
): TracedCall {
  const tracer = new Tracer(runtime.backend, runtime.memory.pool);
  const standIns = new Map<Handle, Handle>();
  const tracing: Tracing = { made: new Set(), captured: new Set(), parameters: new Set(), standIns };
  const frame = runtime.memory.lifetimes.enterScope();
  runtime.context = new Direct(tracer);
  runtime.tracing = tracing;
  try {
    for (const buffer of buffers) standIns.set(buffer, runtime.own(tracer.standIn(buffer.view)));
    for (const standIn of standIns.values()) tracing.parameters.add(standIn);
    const given = mapLeaves('compile', args, (leaf) => {
      if (typeof leaf === 'number' || leaf instanceof ScalarHandle)
        return runtime.scalar(tracer.scalars.input(typeof leaf === 'number' ? leaf : leaf.host.value));
      return leaf instanceof Handle ? standIns.get(leaf) : leaf;
    });

    const marks = new Map<Handle, ResultMark>();
    const template = mapLeaves('compile', callOnCopies(fn, given as unknown[]), (leaf) => {
      refusePromise(leaf);
      if (leaf instanceof ScalarHandle) checkScalar('compile', leaf.host);
      if (!(leaf instanceof Handle)) return leaf;
      runtime.use('compile', leaf);
      return marks.get(leaf) ?? marks.set(leaf, new ResultMark(marks.size)).get(leaf);
    });
    const settled = settleResults(tracer, [...marks.keys()]);
    const forms = new Map(settled.map(({ view, form }) => [view.block, form]));
    const places = new Map([...forms.keys()].map((block, place) => [block, place]));
    const capturedBlocks = new Set([...tracing.captured].map(({ view }) => view.block.memory));
    const { launches, sections, barriers, constants } = tracer;
    const parameters = [...standIns.values()].map(({ view }) => view.block);
    const traced = { launches, sections, barriers, constants, parameters, results: [...forms.keys()] };
    return {
      trace: new Trace(traced, runtime.launcher, tracer.pool),
      scalars: tracer.scalars,
      template,
      blocks: [...forms].map(([{ kind }, form]) => ({ form, kind })),
      results: settled.map(({ view }) => ({ view, block: places.get(view.block)! })),
      captured: [...tracing.captured],
      capturedBlocks,
      tied: buffers.map((buffer) => (tracing.captured.has(buffer) ? buffer : null)),
      sharedWithCaptured: buffers.map(({ view }) => (capturedBlocks.has(view.block.memory) ? view.block.memory : null)),
    };
  } finally {
    runtime.context = runtime.plain;
    runtime.tracing = null;
    tracer.scalars.open = false;
    for (const handle of tracing.made) handle.ended ??= END_OF_TRACE;
    runtime.memory.lifetimes.leaveScope(frame, END_OF_TRACE);
    for (const constant of tracer.constants) constant.release();
  }
}
