import type { Backend } from '../backend/contract.js';
import type { Form } from '../ir/form.js';
import { Block } from '../memory/block.js';
import { scalarValue, Sink, type Argument, type Step } from '../steps/sink.js';
import { firstRow, type View } from '../steps/view.js';

const sketches = new WeakMap<Backend, Sketch>();

/** A sink that runs nothing and has no memory. An operation lowered to it checks its arguments, and gives its results' forms. */
export class Sketch extends Sink {
  /** While set, it gets all that would have been done: steps, blocks, offsets, scalars and host data. */
  log: unknown[] | null = null;

  static beside({ backend }: Sink): Sketch {
    return sketches.get(backend) ?? sketches.set(backend, new Sketch(backend, 0)).get(backend)!;
  }

  upload(form: Form, bytes: Uint8Array, kind?: string): View {
    this.log?.push(bytes);
    return this.allocate(form, kind);
  }

  writeDirectly(): boolean {
    return false;
  }

  run(step: Step, args: readonly Argument[]): void {
    const scalars = step.scalars.map((source) => scalarValue(step.op, source, args));
    this.log?.push(step, ...scalars);
    for (const source of step.sources) this.log?.push((args[source] as View).block, (args[source] as View).offset);
  }

  override repeat(count: number, body: (row: (stacked: View) => View) => void): void {
    this.log?.push(count);
    body(firstRow);
  }

  protected newBlock(form: Form, kind: string | undefined): Block {
    return new Block(null, form.bytes, kind);
  }
}
