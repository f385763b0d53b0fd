import { afterAll, describe, test } from 'vitest';
import { agreesWithNumPy } from '../../conformance/src/cases/arrays.js';
import { NUMPY } from '../../conformance/src/oracle/numpy.js';
import { openCpu } from './support/cpu.js';

describe.each(['native', 'js'])('the %s engine', async (engine) => {
  const device = await openCpu({ engine }, afterAll);
  test.each(Object.keys(NUMPY))('%s', (name) =>
    agreesWithNumPy(device, name, engine === 'js' ? ['eager'] : ['eager', 'compiled']),
  );
});
