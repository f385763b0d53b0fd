/**
 * Times the demo's training on a device, directly and through `custos-serve` on loopback, in turns. The one argument
 * names the backend; by default it is the best one present.
 */
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import type { Device } from '@custos/core';
import { Network } from '@custos/network';
import { describe, openBestDevice } from '../best-device.js';
import { loadDigits } from './data.js';
import { accuracy, Net } from './model.js';
import { train } from './train.js';

const EPOCHS = 5;
const RUNS = 5;

async function connectToServer(backend: string): Promise<{ device: Device } & Disposable> {
  const command = fileURLToPath(new URL('../bin/custos-serve.js', import.meta.resolve('@custos/network')));
  const token = randomUUID();
  const server = spawn(process.execPath, [command, '--device', backend, '--port', '0'], {
    // The server finds its backend from here, as this program does.
    cwd: fileURLToPath(new URL('.', import.meta.url)),
    env: { ...process.env, CUSTOS_NETWORK_TOKEN: token },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  try {
    for await (const line of createInterface(server.stdout)) {
      const device = await Network.open({ url: line.replace('listening on ', ''), token });
      return { device, [Symbol.dispose]: () => void server.kill() };
    }
    throw new Error('the server did not start');
  } catch (error) {
    server.kill();
    throw error;
  }
}

/** Uploads the digits, and gives the function that trains anew and returns its seconds. */
async function prepare(device: Device): Promise<{ upload: number; run(): Promise<number>; score(): Promise<number> }> {
  const seconds = async (work: () => Promise<unknown>): Promise<number> => {
    const start = performance.now();
    await work();
    await device.sync();
    return (performance.now() - start) / 1000;
  };
  const loading = loadDigits(device, 'train');
  const upload = await seconds(() => loading);
  const digits = await loading;
  let net = new Net(device.rng(1));
  return {
    upload,
    run: () => seconds(() => train((net = new Net(device.rng(1))), digits, { epochs: EPOCHS, seed: 2 })),
    score: async () => accuracy(net, await loadDigits(device, 'test')),
  };
}

const median = (values: readonly number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1]!;

if (process.argv[2]) process.env['CUSTOS_DEVICE'] = process.argv[2];
using local = await openBestDevice();
using server = await connectToServer(local.info.backend);
using remote = server.device;

const sides = [];
for (const device of [local, remote]) sides.push({ device, ...(await prepare(device)), times: [] as number[] });
for (let run = 0; run <= RUNS; run++) for (const side of sides) side.times.push(await side.run());

const warm = sides.map(({ times }) => median(times.slice(1)));
for (const [index, { device, upload, times, score }] of sides.entries()) {
  console.log(describe(device));
  console.log(`  loading the digits: ${upload.toFixed(3)} s`);
  console.log(`  training: ${warm[index]!.toFixed(3)} s (median of ${RUNS}); ${times[0]!.toFixed(3)} s the first time`);
  console.log(`  test accuracy: ${(100 * (await score())).toFixed(1)}%`);
}
console.log(`training through the network takes ${(warm[1]! / warm[0]!).toFixed(2)} times as long`);
