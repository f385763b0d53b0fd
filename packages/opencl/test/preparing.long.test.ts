import { test } from 'vitest';
import { checkPreparing } from '../../../tools/integration/test/support/check-preparing.js';
import { withDevice } from './support.js';

withDevice('prepare', () => {
  test('compiles off the event loop', () => checkPreparing(new URL('../dist/index.js', import.meta.url), 'OpenCL'));
});
