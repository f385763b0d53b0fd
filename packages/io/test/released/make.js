/**
 * Writes the files of a release with that release's own code: node make.js BUILT_CHECKOUT FOLDER.
 * Those in 0.1.0 are from commit b027ebf.
 */
import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import process from 'node:process';
import { pathToFileURL } from 'node:url';
import { draw, FILES, SEED } from './contents.js';

const [checkout, folder] = process.argv.slice(2);
const released = (name) => import(pathToFileURL(resolve(checkout, 'packages', name, 'dist/index.js')));
const [{ CPU }, { save }] = await Promise.all(['cpu', 'io'].map(released));
const device = await CPU.open();

for (const [file, { arrays, options }] of Object.entries(FILES)) {
  const buffers = Object.entries(arrays).map(([name, { values, ...form }]) => [name, device.from(values, form)]);
  await save(join(folder, file), file.endsWith('.npy') ? buffers[0][1] : Object.fromEntries(buffers), options);
}

const rng = device.rng(SEED);
draw(rng);
await save(join(folder, 'rng-state.npy'), rng.state);
const draws = {};
for (const [name, buffer] of Object.entries(draw(rng))) draws[name] = Array.from(await buffer.read(), Number);
writeFileSync(join(folder, 'next-draws.json'), JSON.stringify(draws));
device.dispose();
