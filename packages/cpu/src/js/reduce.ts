/**
 * A tile's rows are rows of the kernel. For each group of rows, one pass along them for each stage feeds that stage's
 * accumulators. Then come the stores along the row, and last the row stores.
 */
import { contiguousStrides, stagesOf, type ReduceKernel } from '@custos/core/backend';
import { accumulatorOf, checkedSum, type Accumulator } from './accumulators.js';
import { Expression } from './expression.js';
import type { Runner } from './memory.js';
import { runSteps, type Step } from './tile.js';

export function compileReduce(kernel: ReduceKernel): Runner {
  const { shape, keptAxes, nodes, stores } = kernel;
  const { stage, rowStore, passes: stages } = stagesOf(kernel);
  const places = contiguousStrides(shape).fill(0, 0, keptAxes);
  const accumulators = new Map<number, Accumulator>();
  const expression: Expression = new Expression(kernel, keptAxes - 1, (node) => {
    const accumulator = accumulators.get(node)!;
    const d = expression.register(node);
    return (tile) => accumulator.spread(tile, d);
  });

  const passes: Step[][] = [];
  for (let current = 1; current <= stages; current++) {
    const inputs: number[] = [];
    const feeds: Step[] = [];
    nodes.forEach((node, index) => {
      if (node.op !== 'reduce' || stage[index] !== current) return;
      const input = node.args[0]!;
      const a = expression.register(input);
      const accumulator = node.fault
        ? checkedSum(node.type, expression.wordOf(index))
        : accumulatorOf(node.reducer, expression.typeOf(input), expression.tiling.rows);
      accumulators.set(index, accumulator);
      inputs.push(input);
      feeds.push((tile) => accumulator.add(tile, a, tile.offsetBy(places)));
    });
    passes.push([...expression.evaluate(inputs), ...feeds]);
  }
  if (rowStore.includes(false)) passes.push(expression.store(stores.filter((_, index) => !rowStore[index])));
  const onceARow = expression.store(stores.filter((_, index) => rowStore[index]));

  return (command) => {
    const tile = expression.begin(command);
    do {
      for (const steps of passes) {
        do runSteps(steps, tile);
        while (tile.advance(keptAxes, shape.length));
      }
      tile.columns = 1;
      runSteps(onceARow, tile);
    } while (tile.advance(0, keptAxes));
  };
}
