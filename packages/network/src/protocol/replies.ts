/** What a server sends. */
import * as v from 'valibot';
import { bytes, dtype, natural, positive } from './schema.js';

const error = v.object({ name: v.string(), message: v.string(), log: v.string() });

const capabilities = v.object({
  backend: v.string(),
  name: v.string(),
  dtypes: v.array(dtype),
  gemmDTypes: v.array(dtype),
  maxBufferBytes: positive,
  kernelLanguage: v.nullable(v.picklist(['cuda', 'opencl', 'wgsl'])),
  limits: v.object({
    operands: positive,
    scalars: positive,
    nodes: positive,
    reductions: positive,
    chainedRow: natural,
  }),
  quota: v.object({ memoryBytes: positive, kernelPositions: positive }),
});

export const REPLIES = {
  welcome: v.tuple([v.literal('welcome'), capabilities]),
  done: v.tuple([v.literal('done'), natural, v.union([v.null(), bytes, v.number()]), natural]),
  failed: v.tuple([v.literal('failed'), natural, error]),
  credit: v.tuple([v.literal('credit'), natural]),
  goodbye: v.tuple([v.literal('goodbye'), v.string()]),
};

export type Capabilities = v.InferOutput<typeof capabilities>;
export type Reply = v.InferOutput<(typeof REPLIES)[keyof typeof REPLIES]>;
export type Result = Uint8Array | number | null;
