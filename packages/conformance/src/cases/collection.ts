/** Code that uses no loop, scope or `dispose`, and so leaves its buffers to garbage collection. */
import { OutOfMemoryError, type Device, type DeviceBuffer } from '@custos/core';
import { collectsWithinTurn } from '@custos/core/backend';
import { check, holds, refuses, same } from '../assert.js';
import { MissingCapability, type Case, type Open } from '../context.js';
import { group, test } from './define.js';

const MIB = 2 ** 20;

function collected(name: string, options: Parameters<Open>[0], run: (device: Device) => Promise<void>): Case {
  return test(name, async (context) => {
    if (!collectsWithinTurn()) throw new MissingCapability('the host collects garbage only between turns');
    await run(await context.open(options));
  });
}

/** Makes a new buffer of 1 MiB in each pass, of which a kernel writes only the first element. */
async function countPlainly(device: Device, passes: number): Promise<void> {
  let u: DeviceBuffer = device.from([0]);
  for (let pass = 0; pass < passes; pass++) {
    const next = device.empty([MIB / 4]).slice([0, 1]);
    u = next.assign(u.add(1));
  }
  await holds(u, [passes]);
}

function peaksBelow(device: Device, mebibytes: number): void {
  const peak = device.stats().peakBytes / MIB;
  check(peak < mebibytes, `the peak is below ${mebibytes} MiB; it is ${peak}`);
}

function* counting(device: Device): Generator<number> {
  for (const i of device.range(10)) yield i;
}

const cases = [
  collected('a plain loop holds bounded memory', {}, async (device) => {
    const witness = device.from([7, 8]).slice([1]);
    await countPlainly(device, 300);
    peaksBelow(device, 48);
    await holds(witness, [8]);
  }),
  collected('so does one that calls a compiled function', { memoryLimit: MIB }, async (device) => {
    const step = device.compile((x: DeviceBuffer) => x.add(1));
    let w: DeviceBuffer = device.from(new Float32Array(4096));
    for (let pass = 0; pass < 300; pass++) w = step(w);
    await holds(w.slice([-1]), [300]);
  }),
  collected('it runs under a memoryLimit, and so do requests that await', { memoryLimit: 8 * MIB }, async (device) => {
    await countPlainly(device, 40);
    for (let request = 0; request < 20; request++) await countPlainly(device, 2);
  }),
  collected('the device recovers when what filled it is dropped', { memoryLimit: 4 * MIB }, async (device) => {
    const hoard: DeviceBuffer[] = [];
    const fill = (): void => {
      for (;;) hoard.push(device.empty([MIB / 4]));
    };
    await refuses(OutOfMemoryError, fill, /scope/);
    same(hoard.splice(0).length, 4, 'the buffers that fitted');
    await countPlainly(device, 5);
  }),
  collected(
    'a collection spares the operands of the operation that sets it off',
    { memoryLimit: 1280 },
    async (device) => {
      const ramp = Float32Array.from({ length: 64 }, (_, i) => i);
      const reads = Array.from({ length: 20 }, (_, pass) =>
        device.from(ramp).add(pass).reshape([8, 8]).T.contiguous().flip().contiguous().read(),
      );
      for (const [pass, values] of (await Promise.all(reads)).entries()) {
        const expected = ramp.map((i) => 63 - 8 * (i % 8) - Math.floor(i / 8) + pass);
        same(values, expected, 'the transposed and flipped values');
      }
    },
  ),
  collected('an abandoned loop does not hold later buffers', {}, async (device) => {
    counting(device).next();
    await countPlainly(device, 600);
    peaksBelow(device, 300);
  }),
  collected('nor does a generator that stands still, at the limit', { memoryLimit: 8 * MIB }, async (device) => {
    const standing = counting(device);
    standing.next();
    await countPlainly(device, 40);
    same(standing.next().value, 1, 'the next pass');
  }),
  test('a loop goes on past one that was abandoned in its pass', async (context) => {
    const device = await context.open();
    let u: DeviceBuffer = device.from([1]);
    for (const _ of device.range(4)) {
      counting(device).next();
      u = u.add(u);
    }
    await holds(u, [16]);
  }),
];

export function collectionCases(): Case[] {
  return group('collection', cases);
}
