import type { Backend } from '../backend/contract.js';
import type { DType, HostValue } from '../ir/dtype.js';
import type { Form } from '../ir/form.js';
import { valueKey } from '../ir/host-value.js';
import type { Kernel } from '../ir/kernel.js';
import { Block } from '../memory/block.js';
import type { Pool } from '../memory/pool.js';
import { store } from '../ops/copy.js';
import type { DynamicOffset } from '../steps/dynamic-offset.js';
import { deriveScalar, HostScalar, ScalarProgram, type HostFunction } from '../steps/host-scalar.js';
import { scalarValue, type Argument, type Step } from '../steps/sink.js';
import { View } from '../steps/view.js';
import { HOST_DATA, ListingSink } from './listing-sink.js';

/** Where an operand begins. */
export interface Place {
  readonly block: Block;
  readonly offset: number;
  readonly dynamic: DynamicOffset | null;
}

export interface TracedScalar {
  /** Equal for scalars that are equal in every call. */
  readonly key: string;
  readonly op: string;
  readonly dtype: DType;
  readonly value: HostValue;
  /** Its place among the scalar program's values, or -1 when it is always `value`. */
  readonly slot: number;
}

/** A kernel with its memory and scalars: one operation's as traced, or a fused one's. */
export interface Launch {
  readonly name: string;
  readonly kernel: Kernel;
  readonly places: readonly Place[];
  readonly scalars: readonly TracedScalar[];
}

/** Whether a block was made by the traced function: no argument, and no closed-over buffer or constant. */
export function isTemporary(block: Block): boolean {
  return block.ptr === null && block.memory === block;
}

/** Records steps on stand-in blocks, and runs nothing. */
export class Tracer extends ListingSink {
  readonly launches: Launch[] = [];
  readonly scalars = new ScalarProgram();
  /** The real blocks, held, that keep the host data. */
  readonly constants: Block[] = [];

  constructor(
    backend: Backend,
    readonly pool: Pool,
  ) {
    super(backend);
  }

  protected get listed(): number {
    return this.launches.length;
  }

  /** Stands for an argument, wherever in its block later calls find it. */
  standIn(argument: View): View {
    const block = new Block(null, argument.block.bytes);
    block.memory = argument.block.memory;
    return new View(argument.form.aligned, block, 0, null, argument.detachment);
  }

  upload(form: Form, bytes: Uint8Array, kind?: string): View {
    const view = this.allocate(form, kind);
    if (bytes.length === 0) return view;
    const constant = this.pool.take(bytes.length);
    this.constants.push(constant);
    this.backend.write(constant.ptr!, 0, bytes);
    return store(this, HOST_DATA, view, new View(form, constant));
  }

  writeDirectly(): boolean {
    return false;
  }

  run(step: Step, args: readonly Argument[]): void {
    const { op, kernel } = step;
    const scalars = step.scalars.map((source): TracedScalar => {
      const value = scalarValue(op, source, args);
      const { dtype, prepare } = source;
      let given = args[source.argument];
      // The slot may get a bigint or a boolean, which only `toHostValue` reads.
      if (prepare && given instanceof HostScalar)
        given = deriveScalar(`${prepare.name} ${dtype}`, prepare.apply as HostFunction, [given]);
      const slot = given instanceof HostScalar ? given.slot : -1;
      return { key: `${dtype} ${slot < 0 ? valueKey(value) : `#${slot}`}`, op, dtype, value, slot };
    });
    if (kernel)
      this.launches.push({ name: op, kernel, places: step.sources.map((source) => args[source] as View), scalars });
  }

  protected newBlock(form: Form, kind: string | undefined): Block {
    return new Block(null, form.bytes, kind);
  }
}
