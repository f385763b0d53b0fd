/** One thread of the `workers` trial. It says when it is busy, and fails at a wrong value. */
import assert from 'node:assert/strict';
import { parentPort, workerData } from 'node:worker_threads';
import { BACKENDS } from './backends.js';

const SIZE = 128;
const { backend, rounds } = workerData as { backend: string; rounds: number };

using device = await BACKENDS[backend]!();
const ones = device.ones([SIZE, SIZE]);
for (const round of device.range(rounds)) {
  const product = ones.mul(round % 100).matmul(ones);
  if (round === 3) parentPort!.postMessage('busy');
  assert.equal(await product.matmul(ones).max().item(), SIZE * SIZE * (round % 100));
}
