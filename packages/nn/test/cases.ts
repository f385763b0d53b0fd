/** What make_fixtures.py trains in PyTorch, under the same names. */
import { concat } from '@custos/core';
import * as nn from '@custos/nn';

const mlp = (init) => new nn.Sequential(new nn.Linear(init, 5, 7), (x) => x.tanh(), new nn.Linear(init, 7, 3));

const classify = (rest = {}, options = {}) => ({
  model: mlp,
  loss: (model, { x, y }) => nn.crossEntropy(model.forward(x), y, options),
  ...rest,
});

const regress = (model, forward = (net, x, mode) => net.forward(x, mode)) => ({
  model,
  loss: (net, { x, y }, mode) => nn.mse(forward(net, x, mode), y),
});

const joined = (parts) => concat(Object.values(parts).map((part) => part.reshape([-1])));

export const CASES = {
  SGD: classify(),
  'SGD with momentum': classify({
    optimizer: (p) => new nn.SGD(p, { lr: 0.1, momentum: 0.9, dampening: 0.3, weightDecay: 0.01 }),
  }),
  Nesterov: classify({ optimizer: (p) => new nn.SGD(p, { lr: 0.1, momentum: 0.9, nesterov: true }) }),
  Adam: classify({ optimizer: (p) => new nn.Adam(p, { weightDecay: 0.1 }) }),
  AdamW: classify({ optimizer: (p) => new nn.AdamW(p, { lr: 0.05 }) }),
  'decay of matrices alone': classify({
    optimizer: (p) =>
      new nn.AdamW(p, { lr: 0.05, betas: [0, 0.95], eps: 1e-3, weightDecay: (_, w) => (w.shape.length > 1 ? 0.5 : 0) }),
  }),
  clipping: classify({ clip: 0.2 }),
  stepDecay: classify({
    optimizer: (p) => new nn.SGD(p, { lr: nn.stepDecay({ initial: 0.1, every: 3, factor: 0.7 }) }),
  }),
  warmupCosine: classify({
    optimizer: (p) => new nn.SGD(p, { lr: nn.warmupCosine({ peak: 0.1, warmupSteps: 4, totalSteps: 20 }) }),
  }),
  'label smoothing': classify({}, { labelSmoothing: 0.2, ignoreIndex: 1, reduction: 'sum' }),
  binaryCrossEntropy: { model: mlp, loss: (model, { x, y }) => nn.binaryCrossEntropy(model.forward(x), y) },
  'tied Embedding': classify({
    model(init) {
      const [table, head] = [
        new nn.Embedding(init, 6, 4, { paddingIndex: 1 }),
        new nn.Linear(init, 4, 6, { bias: false }),
      ];
      head.weight = table.weight;
      return new nn.Sequential(table, head);
    },
  }),
  Conv1d: regress((init) => new nn.Conv1d(init, 4, 6, 3, { stride: 2, padding: 1, groups: 2 })),
  Conv2d: regress((init) => new nn.Conv2d(init, 2, 3, [3, 2], { padding: 'same', dilation: 2, bias: false })),
  ConvTranspose2d: regress(
    (init) => new nn.ConvTranspose2d(init, 4, 2, 3, { stride: 2, padding: 1, outputPadding: 1, groups: 2 }),
  ),
  LayerNorm: regress(
    (init) =>
      new nn.Sequential(
        new nn.Linear(init, 5, 6),
        new nn.LayerNorm(init, 6),
        (x) => x.tanh(),
        new nn.LayerNorm(init, [3, 6], { eps: 0.1, bias: false }),
      ),
  ),
  RMSNorm: regress((init) => new nn.Sequential(new nn.Linear(init, 5, 6), new nn.RMSNorm(init, 6))),
  GroupNorm: regress((init) => new nn.Sequential(new nn.Conv2d(init, 2, 6, 1), new nn.GroupNorm(init, 2, 6))),
  BatchNorm: regress(
    (init) =>
      new nn.Sequential(
        new nn.Conv2d(init, 2, 3, 2),
        new nn.BatchNorm(init, 3),
        (x) => x.reshape([4, -1]),
        new nn.BatchNorm(init, 12, { momentum: 0.3 }),
      ),
  ),
  'self-attention': regress(
    (init) => new nn.MultiheadAttention(init, 6, 2),
    (net, x) => net.forward(x, { causal: true }),
  ),
  'cross-attention': regress(
    (init) => new nn.MultiheadAttention(init, 6, 3, { bias: false }),
    (net, x) =>
      net.forward(x, {
        keys: x.slice(null, [1]).sin(),
        values: x.slice(null, [1]).cos(),
        keyLength: x.device.from([2, 3], { dtype: 'i32' }),
      }),
  ),
  LSTM: regress(
    (init) => new nn.LSTM(init, 4, 3, { layers: 2, bidirectional: true }),
    (net, x) => joined(net.forward(x, { hidden: x.device.full([4, 2, 3], 0.5), cell: x.device.full([4, 2, 3], -1) })),
  ),
  GRU: regress(
    (init) => new nn.GRU(init, 4, 3, { bidirectional: true }),
    (net, x) => joined(net.forward(x, { lengths: x.device.from([2, 5], { dtype: 'i32' }) })),
  ),
  rope: regress(
    (init) => new nn.Linear(init, 4, 8),
    (net, x) => nn.rope(net.forward(x), { base: 100, offset: x.device.from([2, 7], { dtype: 'i32' }) }),
  ),
  'interleaved rope': regress(
    (init) => new nn.Linear(init, 4, 8),
    (net, x) => nn.rope(net.forward(x), { base: 100, offset: 5, interleaved: true }),
  ),
  LoRA: regress((init) => {
    const model = mlp(init);
    nn.LoRA.inject(init, model, { targets: ['0'], rank: 2, alpha: 6 });
    return model;
  }),
};
