import { describe, test } from 'vitest';
import { checkPreparing } from '../../../tools/integration/test/support/check-preparing.js';
import { tryWebGPU } from './adapter.js';

describe.runIf(tryWebGPU)('prepare', () => {
  test('compiles off the event loop', () => checkPreparing(new URL('../dist/index.js', import.meta.url), 'WGPU'));
});
