/** The kernels that visit each position once. */
import type { MapKernel, ScatterKernel } from '@custos/core/backend';
import { scatterStep } from './access.js';
import { Expression } from './expression.js';
import type { Runner } from './memory.js';
import { runSteps, type Step } from './tile.js';

function sweep(expression: Expression, steps: readonly Step[], rank: number): Runner {
  return (command) => {
    const tile = expression.begin(command);
    do runSteps(steps, tile);
    while (tile.advance(0, rank));
  };
}

export function compileMap(kernel: MapKernel): Runner {
  const rank = kernel.shape.length;
  const expression = new Expression(kernel, rank - 2);
  return sweep(expression, expression.store(kernel.stores), rank);
}

export function compileScatter(kernel: ScatterKernel): Runner {
  const { shape, target, index, stride, value, combine } = kernel;
  const expression = new Expression(kernel, shape.length - 2);
  const steps = [
    ...expression.evaluate([index, value]),
    scatterStep(
      expression.access(target),
      expression.indexing(index, stride),
      expression.register(value),
      combine,
      expression.wordOf(-1),
    ),
  ];
  return sweep(expression, steps, shape.length);
}
