/** Trains the MNIST network, or with a text file a language model, on the ranks that `mpiexec` or `srun` started. */
import { parseArgs } from 'node:util';
import { CustosError, type Device } from '@custos/core';
import { CUDA } from '@custos/cuda';
import { join } from '@custos/distributed';
import { loadModel, Tokenizer } from '@custos/models';
import { crossEntropy } from '@custos/nn';
import { describe, openBestDevice } from '../best-device.js';
import { loadDigits } from '../mnist/data.js';
import { Net } from '../mnist/model.js';
import { exitOnError, numberIn, readText } from '../terminal.js';
import { train, type Task } from './train.js';

exitOnError();
const names = ['text', 'model', 'length', 'steps', 'batch', 'lr', 'checkpoint'];
const { values } = parseArgs({ options: Object.fromEntries(names.map((name) => [name, { type: 'string' as const }])) });
const { text, model: source = 'openai-community/gpt2', checkpoint = 'checkpoint.safetensors' } = values;
const number = (name: string, usual: number): number => numberIn(name, values[name] ?? String(usual));

async function digitsTask(device: Device): Promise<Task> {
  const { images, labels } = await loadDigits(device, 'train');
  const model = new Net(device.rng(0));
  return {
    model,
    examples: labels.size,
    loss: (picks) => crossEntropy(model.forward(images.take(picks, 0)), labels.take(picks, 0)),
  };
}

/** Without dropout, which would differ with the number of ranks. */
async function textTask(device: Device, path: string): Promise<Task> {
  const length = number('length', 128);
  const tokens = device.from(Int32Array.from((await Tokenizer.load(source)).encode(await readText(path))));
  if (tokens.size <= length) throw new CustosError(`${path} has ${tokens.size} tokens, and --length needs more`);
  const model = await loadModel(device, source, { dtype: 'f32' });
  const dtype = device.info.backend === 'cuda' ? 'bf16' : 'f32';
  return {
    model,
    examples: tokens.size - length,
    loss(picks) {
      const places = picks.unsqueeze(1).add(device.arange(length));
      const { logits } = model.forward({ inputIds: tokens.take(places, 0) }, { dtype });
      return crossEntropy(logits!, tokens.take(places.add(1), 0));
    },
  };
}

const cards = process.env['CUSTOS_DEVICE'] ? [] : await CUDA.list();
using group = await join<Device>((localRank) =>
  cards.length > 1 ? CUDA.open({ index: localRank % cards.length }) : openBestDevice(),
);
const report = (line: string): void => void (group.rank === 0 && console.log(line));
report(`ranks: ${group.size}, on ${describe(group.device)}; transport: ${group.transport}`);
await train(group, await (text ? textTask(group.device, text) : digitsTask(group.device)), {
  steps: number('steps', 500),
  batch: number('batch', text ? 8 : 128),
  lr: number('lr', text ? 1e-4 : 1e-3),
  checkpoint,
  onLoss: (step, loss) => report(`step ${step}: loss ${loss.toFixed(6)}`),
});
report(`saved to ${checkpoint}`);
