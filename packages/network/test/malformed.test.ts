/** An honest client's traffic, damaged at random, against a server that holds another client's secret. */
import { encode } from 'cborg';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { itemsOf, RawClient, startRecorder, startServer } from './helpers.js';

const SECRET = 0x5ec2e7a5;
const SECRET_BYTES = Buffer.from(Uint32Array.of(SECRET).buffer);
const RUNS = Number(process.env.CUSTOS_FUZZ_RUNS ?? 400);

const PROGRAMS = [
  (x) => x.flip(0).T.mul(2).cast('u8'),
  (x) => x.sum(0).add(x.argmax(0)),
  (x, rows) => x.take(rows, 0).scatterAdd(rows, x.slice([0, 3]), 0),
  (x) => x.cumsum(0).topK(2).indices,
  (x) => x.matmul(x.T),
  (x) => x.device.rng(1).uniform([5]),
  (x, rows) => x.device.compile((a, rate) => a.take(rows, 0).matmul(a.T).softmax().mul(rate).sort())(x, 0.5),
];

async function honestSessions(server, connect) {
  const { url, messages } = await startRecorder(server.url);
  const sessions = [];
  for (const program of PROGRAMS) {
    const client = await connect({ url });
    messages.length = 0;
    await program(client.arange(0, 24).cast('f32').reshape([4, 6]), client.from([2, 0, -1], { dtype: 'i32' })).read();
    sessions.push(messages.flatMap(itemsOf));
    client.dispose();
  }
  return sessions;
}

/** Every place in a value, as its container and key. */
function placesIn(value) {
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return [];
  return Object.keys(value).flatMap((key) => [[value, key], ...placesIn(value[key])]);
}

const edit = fc.oneof(
  {
    weight: 6,
    arbitrary: fc.integer({ min: -8, max: 8 }).map((step) => (old) => (typeof old === 'number' ? old + step : !old)),
  },
  { weight: 3, arbitrary: fc.constantFrom(-1, 0, 4, 64, 4096).map((factor) => (old) => old * factor) },
  { weight: 3, arbitrary: fc.nat().map((pick) => (old, all) => sameKind(old, all, pick)) },
  {
    weight: 2,
    arbitrary: fc.constantFrom(2 ** 31, 2 ** 32, -(2 ** 31), 2 ** 53 - 1, 0.5, NaN, '-1n').map((value) => () => value),
  },
  { weight: 1, arbitrary: fc.jsonValue({ maxDepth: 2 }).map((value) => () => value) },
);

/** Another value from the session, so that names and structures land where they are almost right. */
function sameKind(old, all, pick) {
  const alike = all.map(([owner, key]) => owner[key]).filter((value) => value?.constructor === old?.constructor);
  return structuredClone(alike[pick % alike.length] ?? null);
}

async function withVictim(check) {
  const { server, device, connect } = await startServer({
    limits: { kernelPositions: 2 ** 16, clientMemoryBytes: 2 ** 22 },
  });
  const sessions = await honestSessions(server, connect);
  const victim = await connect();
  const secrets = (length) => victim.full([length], SECRET, { dtype: 'u32' });
  const kept = [4, 24, 64, 1000].map(secrets);
  await victim.sync();
  await vi.waitFor(() => expect(server.clients).toBe(1));
  const { liveBytes } = device.stats();
  const outcomes = { done: 0, failed: 0, goodbye: 0 };

  await check(sessions, async (items, message) => {
    // What the victim gives back lies in the server's pool, for the intruder's allocations to land on.
    victim.scope(() => void [4, 4, 24, 24, 24, 64].map(secrets));
    victim.trim();
    await victim.sync();

    const intruder = await RawClient.admitted(server);
    intruder.socket.send(message);
    const [outcome] = await intruder.request('sync');
    outcomes[outcome]++;
    for (const [, handle, bytes] of items.filter((item) => item?.[0] === 'alloc'))
      await intruder.request('read', handle, 0, bytes);
    for (const [name, , result] of intruder.replies) {
      if (result instanceof Uint8Array) expect(Buffer.from(result).includes(SECRET_BYTES)).toBe(false);
      // Any other failure would be the backend's own, at a description that the server should not have let through.
      if (name === 'failed') expect(result.name, result.message).toMatch(/IndexError|OutOfMemoryError/);
    }
    intruder.socket.terminate();
  });

  for (const buffer of kept) expect(new Set(await buffer.read())).toEqual(new Set([SECRET]));
  await vi.waitFor(() => expect(device.stats().liveBytes).toBe(liveBytes));
  return outcomes;
}

const join = (items) => Buffer.concat(items.map((item) => encode(item)));

test('damaged fields never crash the server or show the secret', async () => {
  const edits = fc.array(fc.tuple(fc.noBias(fc.nat()), edit), { minLength: 1, maxLength: 2 });
  const outcomes = await withVictim((sessions, attempt) =>
    fc.assert(
      fc.asyncProperty(fc.nat(sessions.length - 1), edits, (session, changes) => {
        const items = structuredClone(sessions[session]);
        const places = placesIn(items);
        for (const [pick, change] of changes) {
          const [owner, key] = places[pick % places.length];
          owner[key] = change(owner[key], places);
        }
        return attempt(items, join(items));
      }),
      { seed: 7, numRuns: RUNS },
    ),
  );
  // Both must happen, or the damage is too heavy or too light to try the checks.
  expect(outcomes.done).toBeGreaterThan(RUNS / 20);
  expect(outcomes.goodbye).toBeGreaterThan(RUNS / 2);
});

test('nor do damaged bytes', async () => {
  const flips = fc.array(fc.tuple(fc.noBias(fc.nat()), fc.nat(255)), { minLength: 1, maxLength: 3 });
  const outcomes = await withVictim((sessions, attempt) =>
    fc.assert(
      fc.asyncProperty(fc.nat(sessions.length - 1), flips, fc.nat(3), (session, changes, cut) => {
        const message = join(sessions[session]);
        for (const [pick, byte] of changes) message[pick % message.length] = byte;
        return attempt(sessions[session], message.subarray(0, message.length - cut));
      }),
      { seed: 7, numRuns: RUNS / 4 },
    ),
  );
  expect(outcomes.goodbye).toBeGreaterThan(RUNS / 8);
});
