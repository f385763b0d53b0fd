/** Core's scan, sort and gemm templates on the paths that a large GPU takes, which small groups reach with little data. */
import { afterAll, beforeAll, describe, test } from 'vitest';
import { OpenCLBackend } from '../dist/backend.js';
import { findDevices } from '../dist/devices.js';
import { withDevice } from './support.js';
import { checkGemm, checkQuantizedGemm, checkScan, checkSort } from './template-checks.js';

function onDevice(name, facts, check, cases) {
  describe(name, () => {
    let backend;
    beforeAll(() => {
      const found = findDevices()[0];
      backend = new OpenCLBackend({ ...found, facts: { ...found.facts, ...facts } });
    });
    afterAll(() => backend.dispose());
    test.each(cases)('%s', (_, options) => check(backend, options));
  });
}

withDevice('templates', () => {
  onDevice('scan', { maxGroupSize: 8 }, checkScan, [
    ['many rows to a group', { shape: [37, 7] }],
    ['totals of totals', { shape: [2, 20_001] }],
    ['rows side by side', { shape: [11, 150], strides: [1, 11] }],
  ]);

  onDevice('sort', { maxGroupSize: 8, localBytes: 400 }, checkSort, [
    ['many rows to a group', { shape: [37, 7] }],
    ['an odd number of runs', { shape: [3, 1001], distinct: 50 }],
    ['two runs, of which a part is wanted', { shape: [3, 77], count: 30, descending: true }],
    ['the first few, in several rounds', { shape: [2, 5003], count: 10, descending: true, distinct: 50 }],
    ['the first few, with a short last tile', { shape: [2, 83], count: 7 }],
  ]);

  onDevice('gemm', { type: 'gpu', computeUnits: 16 }, checkGemm, [
    ['the largest tile, with vector loads', { m: 500, n: 1020, k: 36, layout: 'tn' }],
    ['a long inner axis in parts and slices', { m: 17, n: 19, k: 9001, layout: 'nt', pad: 1, shift: 1, fused: true }],
    ['a tile in slices, of which only some store', { m: 32, n: 32, k: 32, layout: 'tn' }],
    ['tiny matrices as a reduction', { batch: 50, m: 3, n: 4, k: 5, sharesB: true, fused: true }],
    ['few rows, with B along the inner axis', { m: 3, n: 50, k: 576, layout: 'nt', second: 'bf16', fused: true }],
    [
      'few rows, with B across it, in parts',
      { batch: 2, m: 2, n: 24, k: 20_002, layout: 'tn', dtype: 'f16', fused: true },
    ],
  ]);

  onDevice('quantised gemm', { type: 'gpu', computeUnits: 16 }, checkQuantizedGemm, [
    ['one row by 4 bits', { m: 1, n: 77, k: 1600, bits: 4, dtype: 'bf16' }],
    ['two rows by 8 bits, with nothing aligned', { m: 2, n: 50, k: 192, bits: 8, groupSize: 96, shift: 1, pad: 1 }],
    ['tiles', { m: 37, n: 45, k: 128, bits: 4, groupSize: 64 }],
  ]);
});
