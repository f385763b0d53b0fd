// node train.js FOLDER STEPS: goes on from the folder's files, if it has any, and saves to them.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import process from 'node:process';
import { valueAndGrad } from '@custos/core';
import { CPU } from '@custos/cpu';
import { load, save } from '@custos/io';
import { AdamW, BatchNorm, crossEntropy, Dropout, Embedding, Linear, Sequential, warmupCosine } from '@custos/nn';

const [folder, steps] = process.argv.slice(2);
const device = await CPU.open({ threads: 1 });
const rng = device.rng(1);
const tokens = rng.integers(0, 9, [16]);
const net = new Sequential(
  new Embedding(rng, 9, 8),
  new Dropout(rng, 0.3),
  new BatchNorm(rng, 8),
  new Linear(rng, 8, 9),
);
net.adopt('3.weight', net[3].weight.cast('bf16'));
const parameters = net.parameters();
const optimizer = new AdamW(parameters, { lr: warmupCosine({ peak: 0.01, warmupSteps: 3, totalSteps: 20 }) });
const [netPath, optimizerPath] = ['net', 'optimizer'].map((name) => join(folder, `${name}.safetensors`));
if (existsSync(netPath)) {
  net.load(await load(device, netPath));
  optimizer.load(await load(device, optimizerPath));
}
const loss = () => crossEntropy(net.forward(tokens, { training: true, dtype: 'bf16' }), tokens.flip());
const step = device.compile(() => optimizer.step(valueAndGrad(loss, parameters).grads));
for (let taken = 0; taken < Number(steps); taken++) step();
await save(netPath, net.state({ generators: true }));
await save(optimizerPath, optimizer.state());
device.dispose();
