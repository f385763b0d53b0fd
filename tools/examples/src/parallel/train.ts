/** Data-parallel training: each rank takes its rows of every batch, and all apply the sum of their gradients. */
import { existsSync } from 'node:fs';
import { CustosError, valueAndGrad, type DeviceBuffer } from '@custos/core';
import type { Group } from '@custos/distributed';
import { load, save } from '@custos/io';
import { AdamW, type Module } from '@custos/nn';

export interface Task {
  readonly model: Module;
  /** How many examples there are. */
  readonly examples: number;
  /** The mean loss on the examples at these places. */
  loss(picks: DeviceBuffer<'i32'>): DeviceBuffer;
}

export interface TrainOptions {
  /** Counted from the start of training, not from the checkpoint. */
  readonly steps: number;
  /** Over all the ranks. */
  readonly batch: number;
  readonly lr: number;
  readonly checkpoint: string;
  readonly onLoss: (step: number, loss: number) => void;
}

const STEPS_PER_REPORT = 10;
const STEPS_PER_CHECKPOINT = 500;

type State = Record<string, DeviceBuffer>;

function under(prefix: string, stored: State): State {
  const entries = Object.entries(stored).filter(([key]) => key.startsWith(prefix));
  return Object.fromEntries(entries.map(([key, value]) => [key.slice(prefix.length), value]));
}

/** The batches depend on the step alone, so any number of ranks trains alike, and goes on from any other's checkpoint. */
export async function train(group: Group, task: Task, options: TrainOptions): Promise<void> {
  const { device, rank, size } = group;
  const { steps, batch, lr, checkpoint, onLoss } = options;
  if (batch < size) throw new CustosError(`a batch of ${batch} leaves some of the ${size} ranks without an example`);
  const parameters = task.model.parameters();
  using optimizer = new AdamW(parameters, { lr });

  // Only the first rank needs to see the file.
  await device.task(async () => {
    if (rank === 0 && existsSync(checkpoint)) {
      const stored = await load(device, checkpoint, { format: 'safetensors' });
      task.model.load(under('model.', stored));
      optimizer.load(under('optimizer.', stored));
    }
    task.model.load(group.broadcast(task.model.state()));
    optimizer.load(group.broadcast(optimizer.state()));
  });
  const first = Number(await optimizer.state()['step']!.item());

  const [start, end] = [Math.floor((rank * batch) / size), Math.floor(((rank + 1) * batch) / size)];
  using step = device.compile((picks: DeviceBuffer<'i32'>) => {
    const share = (): DeviceBuffer => task.loss(picks.slice([start, end])).mul((end - start) / batch);
    const { value, grads } = group.allReduce(valueAndGrad(share, parameters));
    optimizer.step(grads);
    return value;
  });
  for (const i of device.range(Math.max(0, steps - first))) {
    const done = first + i + 1;
    const loss = step(device.rng(done).integers(0, task.examples, [batch]));
    if (done % STEPS_PER_REPORT === 0 || done === steps) onLoss(done, Number(await loss.item()));
    if (done % STEPS_PER_CHECKPOINT !== 0 && done !== steps) continue;
    // A rank's failed check stops the job here, before a good checkpoint is replaced.
    await group.barrier();
    if (rank === 0)
      await save(checkpoint, { model: task.model.state(), optimizer: optimizer.state() }, { format: 'safetensors' });
  }
}
