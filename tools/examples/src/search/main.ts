/** Serves the documents of a folder, the rows of a .npy file, or random vectors, on loopback. */
import { parseArgs } from 'node:util';
import { concat, CustosError, type DeviceBuffer } from '@custos/core';
import { load } from '@custos/io';
import { Embedder } from '@custos/models';
import { serve } from '@hono/node-server';
import { describe, openBestDevice } from '../best-device.js';
import { exitOnError, withBar, withLoadingBar } from '../terminal.js';
import { passagesIn, type Passage } from './passages.js';
import { searchService, type Corpus } from './service.js';

const PASSAGES_PER_REPORT = 64;

exitOnError();
const text = { type: 'string' } as const;
const { values } = parseArgs({ options: { folder: text, model: text, file: text, port: text } });
const { folder, model = 'sentence-transformers/all-MiniLM-L6-v2', file, port = '8080' } = values;
if (folder && file) throw new CustosError('give --folder or --file, not both');

const device = await openBestDevice();

async function index(root: string): Promise<[DeviceBuffer<'f32'>, Corpus]> {
  const passages: Passage[] = [];
  for await (const passage of passagesIn(root)) passages.push(passage);
  if (passages.length === 0) throw new CustosError(`${root} has no text in .md, .txt, .rst or .adoc files`);
  const embedder = await withLoadingBar((onProgress) => Embedder.load(device, model, { onProgress }));
  const parts: DeviceBuffer<'f32'>[] = [];
  await withBar('[{bar}] {value} of {total} passages', async (bar) => {
    bar.start(passages.length, 0);
    for (let start = 0; start < passages.length; start += PASSAGES_PER_REPORT) {
      const texts = passages.slice(start, start + PASSAGES_PER_REPORT).map(({ text }) => text);
      parts.push(await embedder.embed(texts));
      await device.sync();
      bar.increment(texts.length);
    }
  });
  return [concat(parts), { embedder, passages }];
}

const [found, corpus] = folder
  ? await index(folder)
  : [file ? await load(device, file, { format: 'npy', dtype: 'f32' }) : device.rng(1).normal([100_000, 384])];
using vectors = found;
const { shape } = vectors;

// Another site's page can reach loopback under a name of its own, and must not read the documents.
const service = searchService(vectors, corpus);
const fetch = (request: Request): Response | Promise<Response> =>
  ['127.0.0.1', 'localhost'].includes(new URL(request.url).hostname)
    ? service.fetch(request)
    : new Response(null, { status: 403 });

serve({ fetch, hostname: '127.0.0.1', port: Number(port) }, (address) => {
  console.log(`searching ${shape.join(' × ')} on ${describe(device)}`);
  console.log(
    `POST ${corpus ? '{ "query": "…" }' : 'a JSON array'} to http://${address.address}:${address.port}/search`,
  );
});
