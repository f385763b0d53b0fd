import { test } from 'vitest';
import { agreesWithPyTorch, TABLE } from '../../conformance/src/cases/transformations.js';
import { openCpu } from './support/cpu.js';

test.each(Object.keys(TABLE))('%s', async (name) => {
  const device = await openCpu();
  await agreesWithPyTorch(device, name, 'f64', 'eager');
  await agreesWithPyTorch(device, name, 'f32', 'compiled');
});
