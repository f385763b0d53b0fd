import { trafficOf } from '../ir/footprint.js';
import { BoundedList } from '../ir/bounded-list.js';
import type { Form } from '../ir/form.js';
import type { Kernel } from '../ir/kernel.js';
import type { Block } from '../memory/block.js';
import type { Memory } from '../memory/memory.js';
import { FaultFlow } from './fault-flow.js';
import type { Launcher } from './launcher.js';
import { scalarValue, Sink, type Argument, type ReusedCommand, type Step } from './sink.js';
import type { View } from './view.js';

const MAX_PREPARED = 4096;

function blocksOf(sources: readonly number[], args: readonly Argument[]): Block[] {
  return sources.map((source) => (args[source] as View).block);
}

/** Sends each step to the backend at once. */
export class EagerSink extends Sink {
  readonly #prepared = new BoundedList<Step>(MAX_PREPARED);

  constructor(
    readonly launcher: Launcher,
    readonly memory: Memory,
  ) {
    super(launcher.backend, launcher.backend.limits.chainedRow);
  }

  upload(form: Form, bytes: Uint8Array, kind?: string): View {
    const view = this.allocate(form, kind);
    this.writeDirectly(view, bytes);
    return view;
  }

  writeDirectly(target: View, bytes: Uint8Array): boolean {
    if (bytes.length > 0) this.backend.write(target.block.ptr!, target.byteOffset, bytes);
    this.launcher.faults.written(target.block, bytes.length, null);
    return true;
  }

  run(step: Step, args: readonly Argument[]): void {
    const { kernel, sources, scalars } = step;
    if (kernel === null) {
      for (const source of scalars) scalarValue(step.op, source, args);
      return;
    }
    const commands = step.prepared ?? this.#prepare(step, kernel);
    const command = commands[0];
    let suspect = false;
    for (let i = 0; i < sources.length; i++) {
      const view = args[sources[i]!] as View;
      command.buffers[i] = view.block.ptr!;
      command.offsets[i] = view.offset;
      if (view.block.memory.suspicion !== null) suspect = true;
    }
    for (let i = 0; i < scalars.length; i++) command.scalars[i] = scalarValue(step.op, scalars[i]!, args);
    if (command.program.scratchBytes > 0) {
      const scratch = this.memory.pool.take(command.program.scratchBytes);
      this.pending.push(scratch);
      command.scratch = scratch.ptr;
    }
    const { launcher } = this;
    const table = launcher.faults;
    const flow = step.flow!;
    const checks = flow.faults.length;
    if (checks > 0) {
      command.offsets[sources.length] = table.reserve(checks);
      command.buffers[sources.length] = table.ptr!;
    }
    launcher.launches++;
    const outcome =
      kernel.kind === 'collective'
        ? launcher.transfer(kernel, command)
        : launcher.profile === null
          ? this.backend.submit(commands)
          : launcher.submitTimed(step.op, trafficOf(kernel), command);
    const bit = checks > 0 ? table.commit(flow.faults, outcome) : -1;
    if (suspect || bit >= 0) flow.follow(table, blocksOf(sources, args), bit);
  }

  protected newBlock(form: Form, kind: string | undefined): Block {
    return this.memory.retrieve(form, false, kind);
  }

  #prepare(step: Step, kernel: Kernel): readonly [ReusedCommand] {
    step.prepared = [{ program: this.launcher.compile(kernel), buffers: [], offsets: [], scalars: [], scratch: null }];
    step.flow ??= new FaultFlow(kernel);
    const evicted = this.#prepared.add(step);
    evicted?.prepared![0].program.dispose();
    if (evicted) evicted.prepared = null;
    return step.prepared;
  }
}
