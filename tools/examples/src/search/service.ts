/** An HTTP service that finds the ten stored vectors nearest to a query, by cosine similarity. */
import { ShapeError, type DeviceBuffer } from '@custos/core';
import type { Embedder } from '@custos/models';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';

const RESULTS = 10;
const MAX_BODY_BYTES = 2 ** 20;

export interface Match {
  readonly index: number;
  readonly score: number;
}

/** What the vectors stand for, and the model that made them. */
export interface Corpus {
  readonly embedder: Embedder;
  readonly passages: readonly object[];
}

/** A zero vector stays zero, and so matches nothing. */
function normalise(vectors: DeviceBuffer<'f32'>): DeviceBuffer<'f32'> {
  // Scaling by the largest value first keeps the squares from overflowing or vanishing.
  const scaled = vectors.div(vectors.abs().max(-1, { keepDims: true }).maximum(1e-37));
  return scaled.mul(scaled.mul(scaled).sum(-1, { keepDims: true }).maximum(1e-30).rsqrt());
}

function isVector(value: unknown, length: number): value is number[] {
  const isF32 = (item: unknown): boolean => typeof item === 'number' && Number.isFinite(Math.fround(item));
  return Array.isArray(value) && value.length === length && value.every(isF32);
}

/** `POST /search` takes a JSON array of numbers, or with a corpus `{ "query": text }`, and answers with the matches, best first. */
export function searchService(vectors: DeviceBuffer<'f32'>, corpus?: Corpus): Hono {
  const { device, shape } = vectors;
  if (shape.length !== 2 || vectors.size === 0) {
    throw new ShapeError(`search: expected a matrix with one vector a row, not [${shape.join(', ')}]`);
  }
  const [count, width] = shape as [number, number];
  using normaliseAll = device.compile(normalise);
  const stored = normaliseAll(vectors);
  const nearest = device.compile((query: DeviceBuffer<'f32'>) =>
    stored.matmul(normalise(query)).topK(Math.min(RESULTS, count)),
  );

  async function search(query: ArrayLike<number>): Promise<Match[]> {
    // Requests overlap, so each has a scope of its own. A read that has begun outlives its buffer.
    const [scores, indices] = await device.scope(() => {
      const { values, indices } = nearest(device.from(Float32Array.from(query)));
      return Promise.all([values.read(), indices.read()]);
    });
    return Array.from(indices, (index, rank) => ({ index, score: scores[rank]!, ...corpus?.passages[index] }));
  }

  return new Hono().post('/search', bodyLimit({ maxSize: MAX_BODY_BYTES }), async (context) => {
    const query: unknown = await context.req.json().catch(() => undefined);
    if (isVector(query, width)) return context.json(await search(query));
    const text = (query as { query?: unknown } | null | undefined)?.query;
    if (corpus && typeof text === 'string' && text.trim()) {
      using embedded = await corpus.embedder.embed([text]);
      return context.json(await search(await embedded.read()));
    }
    const forms = `${corpus ? '{ "query": "some text" }, or ' : ''}a JSON array of ${width} numbers within the range of f32`;
    return context.json({ error: `the body must be ${forms}` }, 400);
  });
}
