/** Lets two shear layers roll up into vortices, and draws them. */
import { writeFile } from 'node:fs/promises';
import { parseArgs } from 'node:util';
import { CustosError, stack } from '@custos/core';
import { encode } from 'fast-png';
import { describe, openBestDevice } from '../best-device.js';
import { exitOnError, numberIn } from '../terminal.js';
import { evolve } from './flow.js';

exitOnError();
const { values } = parseArgs({
  options: {
    size: { type: 'string', default: '256' },
    time: { type: 'string', default: '8' },
    out: { type: 'string', default: 'vortices.png' },
  },
});
const [n, duration] = [numberIn('size', values.size), numberIn('time', values.time)];
if (!Number.isInteger(n) || n < 128) throw new CustosError(`--size needs a whole number of 128 or more, not ${n}`);

const THICKNESS = 0.12;

using device = await openBestDevice();
const x = device.linspace(0, 2 * Math.PI, n, { endpoint: false });
const layerAt = (height: number): typeof x => x.unsqueeze(1).sub(height).div(THICKNESS).cosh().pow(-2);
const ripple = x.mul(2).cos().mul(0.1).add(x.add(1).sin().mul(0.03));
const layers = layerAt(1.5 * Math.PI).sub(layerAt(0.5 * Math.PI));

const start = performance.now();
// A finer grid resolves a thinner fluid, and needs shorter steps.
const steps = Math.ceil((duration * n) / 2) || 1;
const vorticity = evolve(layers.div(THICKNESS).add(ripple), { viscosity: 30 / n ** 2, duration, steps });

const level = vorticity.flip(0).mul(THICKNESS).clip(-1, 1);
const [warm, cold] = [level.relu(), level.neg().relu()];
const shades = [[0.25, 0.92], [0.88, 0.68], [0.9, 0.3]] as const; // prettier-ignore
const channels = shades.map(([ofWarm, ofCold]) => warm.mul(ofWarm).add(cold.mul(ofCold)).neg().add(1));
const data = await stack(channels, -1).mul(255).round().cast('u8').read();
const seconds = (performance.now() - start) / 1000;
await writeFile(values.out, encode({ width: n, height: n, channels: 3, data }));
console.log(
  `${steps} steps on ${n} × ${n} points took ${seconds.toFixed(2)} seconds on ${describe(device)}: see ${values.out}`,
);
