import type { Backend, Command } from '../backend/contract.js';
import { isComplex, partOf, type AnyDType, type DType, type HostValue } from '../ir/dtype.js';
import { DTypeError, refuseComplex, showValue } from '../ir/errors.js';
import type { Form } from '../ir/form.js';
import { toHostValue, type JsValue } from '../ir/host-value.js';
import type { Kernel } from '../ir/kernel.js';
import type { Block } from '../memory/block.js';
import type { FaultFlow } from './fault-flow.js';
import { checkScalar, HostScalar, type HostNumber } from './host-scalar.js';
import { newMemo } from './memo.js';
import { restride, View } from './view.js';

/** What a step runs on: its views and numbers, in the order that the operation chose. */
export type Argument = View | HostNumber;

/** What the host does to a number at each run, so that a rule that depends on its value needs only one step. */
export interface Preparation {
  /** With the scalar's dtype, it stands for `apply`. */
  readonly name: string;
  readonly apply: (value: JsValue) => JsValue;
}

/** Where a kernel's scalar comes from: an argument, or else a value that the shapes fix. */
export interface ScalarSource {
  readonly dtype: DType;
  readonly argument: number;
  readonly fixed: number;
  readonly prepare?: Preparation | undefined;
}

/** A command whose memory and scalars are filled in again for each run. */
export interface ReusedCommand extends Command {
  readonly buffers: Command['buffers'][number][];
  readonly offsets: number[];
  readonly scalars: HostValue[];
  scratch: Command['scratch'];
}

/** One kernel of a lowered operation. Apart from sorts, raw kernels and eager complex maps, it writes one operand. */
export class Step {
  /** Made by the eager sink on the first run. */
  prepared: readonly [ReusedCommand] | null = null;
  flow: FaultFlow | null = null;

  constructor(
    readonly op: string,
    /** With the operation's own axes, unmerged; `null` when there is nothing to do. */
    readonly kernel: Kernel | null,
    /** For each operand, its argument. */
    readonly sources: readonly number[],
    readonly scalars: readonly ScalarSource[],
    /** The form of what it writes. */
    readonly result: Form,
  ) {}
}

export function scalarValue(op: string, source: ScalarSource, args: readonly Argument[]): HostValue {
  const value = source.argument < 0 ? source.fixed : (args[source.argument] as HostNumber);
  const given = value instanceof HostScalar ? checkScalar(op, value).value : value;
  return toHostValue(op, source.prepare ? source.prepare.apply(given) : given, source.dtype);
}

/** Where operations send their steps: to the backend, or into a trace. */
export abstract class Sink {
  /** Whether steps are fused and reordered before they run. */
  readonly fuses: boolean = false;
  readonly memo = newMemo();
  /** Blocks that operations have made, each held once until `settle`. */
  readonly pending: Block[] = [];

  constructor(
    readonly backend: Backend,
    /** The longest row that an operation may send as one chained kernel. */
    readonly chainedRow: number,
  ) {}

  /** A new contiguous view with any contents. */
  allocate(form: Form, kind?: string): View {
    const block = this.newBlock(form, kind);
    this.pending.push(block);
    return new View(form, block);
  }

  /** Runs a step into a new view, which is its argument after `args`. */
  produce(step: Step, args: readonly Argument[]): View {
    const result = this.allocate(step.result);
    // Growing or spreading an array would be a tenth of a small operation's time.
    if (args.length === 1) this.run(step, [args[0]!, result]);
    else if (args.length === 2) this.run(step, [args[0]!, args[1]!, result]);
    else this.run(step, args.length === 3 ? [args[0]!, args[1]!, args[2]!, result] : [...args, result]);
    return result;
  }

  /** Lets go of the blocks made since `pending` had this length. */
  settle(mark: number): void {
    const { pending } = this;
    while (pending.length > mark) pending.pop()!.release();
  }

  /**
   * Runs `body` `count` times, which is at least once. `row` gives the entry of a view's first axis for the pass at
   * hand. `body` must do the same in every pass, since a trace runs it only once, and what it allocates ends with the pass.
   */
  repeat(count: number, body: (row: (stacked: View) => View) => void): void {
    for (let pass = 0; pass < count; pass++) {
      const mark = this.pending.length;
      body((x) => restride(x, x.shape.slice(1), x.form.strides.slice(1), x.offset + pass * x.form.strides[0]!));
      this.settle(mark);
    }
  }

  /** Has `x` stored once, and read from memory by what uses it. */
  barrier(_x: View): void {}

  /** What follows repeats earlier steps on purpose, to save memory: it is not to be served from their results. */
  beginRecomputing(): void {}

  requireDType(op: string, dtype: DType): DType {
    const { dtypes, name } = this.backend.info;
    if (!dtypes.includes(dtype)) {
      if (isComplex(dtype)) refuseComplex(op, dtype);
      const shown = typeof dtype === 'string' ? dtype : showValue(dtype);
      throw new DTypeError(`${op}: ${name} has no dtype ${shown}. It has ${dtypes.join(', ')}`);
    }
    return dtype;
  }

  /** As `requireDType`, for an operation that can give complex numbers. */
  requireAnyDType(op: string, dtype: AnyDType): DType {
    if (isComplex(dtype) && !this.backend.info.dtypes.includes(partOf(dtype)))
      throw new DTypeError(`${op}: ${this.backend.info.name} has no ${partOf(dtype)}, and so no ${dtype}`);
    return isComplex(dtype) ? (dtype as DType) : this.requireDType(op, dtype as DType);
  }

  /** A new contiguous view that holds `bytes`. */
  abstract upload(form: Form, bytes: Uint8Array, kind?: string): View;
  /** Writes `bytes` to a contiguous view, if that can be done without a kernel. */
  abstract writeDirectly(target: View, bytes: Uint8Array): boolean;
  abstract run(step: Step, args: readonly Argument[]): void;
  protected abstract newBlock(form: Form, kind: string | undefined): Block;
}
