import { expect, test } from 'vitest';
import { arraysOf, inputsOf, nameOf, PROBLEMS } from '../dist/cases/attention-problems.js';
import { attend } from '../dist/oracle/attention.js';
import { PYTORCH_ATTENTION } from '../dist/oracle/pytorch-attention.js';

test.each(PROBLEMS.map((problem) => [nameOf(problem), problem] as const))(
  "the oracle gives PyTorch's values and gradients for %s",
  (name, problem) => {
    for (const [key, values] of Object.entries(attend(problem, inputsOf(arraysOf(problem))))) {
      const expected = PYTORCH_ATTENTION[name]![key]!;
      const sums = expected.map(() => 0);
      values.forEach((value, place) => (sums[place % sums.length]! += value));
      expect(sums, key).toEqual(expected.map((sum): unknown => expect.closeTo(sum, 7)));
    }
  },
);
