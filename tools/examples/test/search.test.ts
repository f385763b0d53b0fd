import { once } from 'node:events';
import { CPU } from '@custos/cpu';
import { serve } from '@hono/node-server';
import { afterAll, expect, test } from 'vitest';
import { searchService } from '../dist/search/service.js';

const device = await CPU.open();
// Scoped, and held to the end, so that no garbage collection changes the live bytes in mid-test.
const vectors = device.scope(() => device.rng(1).normal([500, 16]));
const rows = await vectors.toArray();
const server = serve({ fetch: searchService(vectors).fetch, hostname: '127.0.0.1', port: 0 });
await once(server, 'listening');

afterAll(() => {
  server.closeAllConnections();
  server.close();
  vectors.dispose();
  device.dispose();
});

const post = (body) => fetch(`http://127.0.0.1:${server.address().port}/search`, { method: 'POST', body });
const search = async (query) => (await post(JSON.stringify(query))).json();
const cosine = (a, b) => a.reduce((sum, x, i) => sum + x * b[i], 0) / Math.hypot(...a) / Math.hypot(...b);

test('concurrent requests each get their own ten nearest, and leave nothing behind', async () => {
  await search(rows[0]);
  const { liveBytes, allocations } = device.stats();
  const queries = rows.slice(0, 100).map((row, i) => row.map((x) => x * 10 ** (((i % 5) - 2) * 15)));
  const answers = await Promise.all(queries.map(search));
  queries.forEach((query, i) => {
    const scored = rows.map((row, index) => ({ index, score: cosine(row, query) })).sort((a, b) => b.score - a.score);
    expect(answers[i]).toEqual(
      scored.slice(0, 10).map(({ index, score }) => ({ index, score: expect.closeTo(score, 5) })),
    );
  });
  expect(device.stats()).toMatchObject({ liveBytes, allocations });
});

test('a bad body is refused', async () => {
  for (const body of [
    '',
    '[1',
    '{}',
    '[1, 2]',
    JSON.stringify(rows[0].with(0, '1')),
    JSON.stringify(rows[0].with(0, 1e300)),
  ]) {
    const response = await post(body);
    expect(response.status).toBe(400);
    expect((await response.json()).error).toMatch(/array of 16 numbers/);
  }
  expect((await post(' '.repeat(2 ** 20 + 1))).status).toBe(413);
});
