/** Serves the rows of a .npy file, or random vectors, on loopback. */
import { parseArgs } from 'node:util';
import { load } from '@custos/io';
import { serve } from '@hono/node-server';
import { describe, openBestDevice } from '../best-device.js';
import { searchService } from './service.js';

const {
  values: { file, port = '8080' },
} = parseArgs({ options: { file: { type: 'string' }, port: { type: 'string' } } });

const device = await openBestDevice();
using vectors = file ? await load(device, file, { format: 'npy', dtype: 'f32' }) : device.rng(1).normal([100_000, 384]);
const { shape } = vectors;

serve({ fetch: searchService(vectors).fetch, hostname: '127.0.0.1', port: Number(port) }, (address) => {
  console.log(`searching ${shape.join(' × ')} on ${describe(device)}`);
  console.log(`POST a JSON array to http://${address.address}:${address.port}/search`);
});
