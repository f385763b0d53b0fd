import { afterAll, test } from 'vitest';
import { agreesWithPyTorch, TABLE } from '../../conformance/src/cases/transformations.js';
import { openCpu } from './support/cpu.js';

const device = await openCpu({}, afterAll);

test.each(Object.keys(TABLE))('%s', async (name) => {
  await agreesWithPyTorch(device, name, 'f64', 'eager');
});
