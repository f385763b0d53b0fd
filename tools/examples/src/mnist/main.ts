/** Trains a network on MNIST, saves it, loads it again and tests it. The one argument is where to save it. */
import { load, save } from '@custos/io';
import { SingleBar } from 'cli-progress';
import { describe, openBestDevice } from '../best-device.js';
import { loadDigits } from './data.js';
import { accuracy, Net } from './model.js';
import { train } from './train.js';

const EPOCHS = 5;
const path = process.argv[2] ?? 'mnist.safetensors';

using device = await openBestDevice();
const digits = await loadDigits(device, 'train');
const net = new Net(device.rng(1));

const bar = new SingleBar({
  format: `epoch {epoch}/${EPOCHS} [{bar}] {percentage}%  loss {loss}`,
  noTTYOutput: true,
  gracefulExit: false,
});
bar.start(1, 0, { epoch: 1, loss: '' });
const start = performance.now();
const allocations = await train(net, digits, {
  epochs: EPOCHS,
  seed: 2,
  onProgress: ({ epoch, done, loss }) => bar.update(done, { epoch, loss: loss.toFixed(3) }),
}).finally(() => bar.stop());
const seconds = (performance.now() - start) / 1000;

await save(path, net.state());
const reloaded = new Net(device.rng(0));
reloaded.load(await load(device, path));
const score = await accuracy(reloaded, await loadDigits(device, 'test'));

console.log(`weights: saved to ${path}, and reloaded for the test`);
console.log(`device: ${describe(device)}`);
console.log(`training: ${seconds.toFixed(2)} seconds`);
console.log(`allocations in the last epoch's steps: ${allocations}`);
console.log(`test accuracy: ${(100 * score).toFixed(1)}%`);
