import type { HostValue } from '../ir/dtype.js';
import type { Form } from '../ir/form.js';
import { Block } from '../memory/block.js';
import { store } from '../ops/copy.js';
import type { EagerSink } from '../steps/eager.js';
import { scalarValue, type Argument, type Step } from '../steps/sink.js';
import type { View } from '../steps/view.js';
import { HOST_DATA, ListingSink } from './listing-sink.js';

/**
 * Lists one call's steps, and runs none. A device has one for good, so that a step is lowered once and is the same
 * object in later calls.
 */
export class Recorder extends ListingSink {
  steps: Step[] = [];
  /** The operands of all the steps, end to end; likewise their scalars. */
  operands: View[] = [];
  scalars: HostValue[] = [];
  /** Each at its `place`: stand-ins for new memory, and real blocks, which are held until `clear`. */
  blocks: Block[] = [];
  /** For each of `blocks`; a stand-in's is the form that fills it. */
  forms: Form[] = [];
  #held: Block[] = [];

  constructor(readonly eager: EagerSink) {
    super(eager.backend);
  }

  protected get listed(): number {
    return this.steps.length;
  }

  /** No recorded step can have touched new memory, so the data goes there at once, and is an input like any other. */
  upload(form: Form, bytes: Uint8Array, kind?: string): View {
    const { eager } = this;
    const mark = eager.pending.length;
    try {
      const view = eager.upload(form, bytes, kind);
      this.pending.push(view.block.hold());
      // A pass may write to it, and the next needs it as it was.
      return this.loops.length === 0 ? view : store(this, HOST_DATA, this.allocate(form, kind), view);
    } finally {
      eager.settle(mark);
    }
  }

  writeDirectly(): boolean {
    return false;
  }

  run(step: Step, args: readonly Argument[]): void {
    const { sources, scalars } = step;
    const known = this.scalars.length;
    try {
      for (let i = 0; i < scalars.length; i++) this.scalars.push(scalarValue(step.op, scalars[i]!, args));
    } catch (error) {
      // The function may catch it and go on.
      this.scalars.length = known;
      throw error;
    }
    if (step.kernel === null) return void (this.scalars.length = known);
    this.steps.push(step);
    for (let i = 0; i < sources.length; i++) {
      const view = args[sources[i]!] as View;
      this.operands.push(view);
      if (view.block.place >= 0) continue;
      view.block.place = this.blocks.push(view.block) - 1;
      this.forms.push(view.form);
      this.#held.push(view.block.hold());
    }
  }

  /** The stand-ins that something still holds when the function has returned. */
  results(): Block[] {
    return this.blocks.filter(({ ptr, holds }) => ptr === null && holds > 0);
  }

  override clear(): void {
    super.clear();
    for (const block of this.blocks) block.place = -1;
    for (const block of this.#held) block.release();
    this.steps = [];
    this.operands = [];
    this.scalars = [];
    this.blocks = [];
    this.forms = [];
    this.#held = [];
  }

  protected newBlock(form: Form, kind: string | undefined): Block {
    const block = new Block(null, form.bytes, kind);
    block.idx = this.eager.memory.count++;
    block.place = this.blocks.push(block) - 1;
    this.forms.push(form);
    return block;
  }
}
