import { where, type DeviceBuffer } from '@custos/core';
import { as, type Call, type Operators } from '../call.js';
import { widened } from '../dtypes.js';

const choices = { reduction: ['none', 'sum', 'mean'] };

/** Classes lie along axis 1. */
function negativeLogLikelihood(c: Call, logs: DeviceBuffer): DeviceBuffer {
  const given = c.indices(1);
  const counts = c.node.attributes.has('ignore_index')
    ? given.ne(c.number('ignore_index'))
    : c.device.ones(given.shape, { dtype: 'bool' });
  // A negative class is an error, where `take` would count it from the end.
  const labels = where(given.lt(0), logs.shape[1]!, given).mul(counts) as DeviceBuffer;
  const dtype = widened(logs.dtype);
  const weights = as(c.has(2) ? where(counts, c.x(2).take(labels, 0), 0) : counts, dtype);
  const losses = where(counts, logs.takeAlongAxis(labels.unsqueeze(1), 1).squeeze(1).neg().mul(weights), 0);
  const reduction = c.string('reduction', 'mean');
  return as(
    reduction === 'none' ? losses : reduction === 'sum' ? losses.sum() : losses.sum().div(weights.sum()),
    logs.dtype,
  );
}

export const LOSSES: Operators = {
  NegativeLogLikelihoodLoss: { choices, fixed: [2], run: (c) => negativeLogLikelihood(c, c.x()) },
  SoftmaxCrossEntropyLoss: {
    choices,
    fixed: [2],
    run(c) {
      const logs = c.x().logSoftmax(1);
      return [negativeLogLikelihood(c, logs), logs];
    },
  },
};
