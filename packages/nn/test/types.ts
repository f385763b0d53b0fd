// Compiled, and never run.
import { valueAndGrad, type DeviceBuffer, type Rng } from '@custos/core';
import { load } from '@custos/io';
import {
  AdamW,
  BatchNorm,
  clipByGlobalNorm,
  Dropout,
  Embedding,
  GRU,
  Linear,
  LSTM,
  MultiheadAttention,
  Sequential,
} from '@custos/nn';

declare const rng: Rng, x: DeviceBuffer, path: string;
const training = true;

const plain = new Sequential(new Embedding(rng, 2, 2), new Linear(rng, 2, 2), (h) => h.relu());
plain.forward(x);
plain.forward(x, { dtype: 'bf16' });
plain.load(await load(x.device, path));
new Linear(rng, 2, 2).weight.mul(2);
new MultiheadAttention(rng, 2, 2).forward(x, { causal: true });
new LSTM(rng, 2, 2, { layers: 2 }).forward(x).cell.sum();
new Sequential(plain, new Dropout(rng)).forward(x, { training });
const { grads } = valueAndGrad(() => plain.forward(x).sum(), plain.parameters());
new AdamW(plain.parameters()).step(clipByGlobalNorm(grads, 1).grads);

// @ts-expect-error -- it needs the mode
new Dropout(rng).forward(x);
// @ts-expect-error -- it needs the mode
new BatchNorm(rng, 2).forward(x);
// @ts-expect-error -- it needs the mode
new Sequential(plain, new Sequential(new Dropout(rng))).forward(x);
// @ts-expect-error -- it needs the mode
new MultiheadAttention(rng, 2, 2, { dropout: 0.1 }).forward(x, { causal: true });
// @ts-expect-error -- it needs the mode
new LSTM(rng, 2, 2, { dropout: 0.1 }).forward(x);
// @ts-expect-error -- it has no cell
new GRU(rng, 2, 2).forward(x).cell.sum();
