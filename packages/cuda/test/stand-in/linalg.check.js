// Which factorisations go to a stand-in for cuSOLVER, and that the real NVRTC compiles the kernels for the others.
import assert from 'node:assert/strict';
import { cholesky, eigh, eigvalsh, lu, qr, solve, solveTriangular, svd } from '@custos/core/linalg';
import { withDevice } from '../support.js';

const ROUTINES = { cholesky, lu, qr, eigh, eigvalsh, svd, solve: (a) => solve(a, a) };

function runnerOf(device, fn, shape, dtype = 'f32') {
  const compiled = device.compile(fn);
  compiled(device.empty(shape, { dtype }));
  return [...new Set(compiled.explain().match(/(?<=run by )(cuSOLVER|generated)/g))].sort().join();
}

withDevice('cuSOLVER gets a few large matrices, and no triangular solve', (device) => {
  for (const [name, fn] of Object.entries(ROUTINES)) assert.match(runnerOf(device, fn, [256, 256]), /^cuSOLVER/, name);
  assert.equal(runnerOf(device, cholesky, [4, 4]), 'generated');
  assert.equal(runnerOf(device, cholesky, [200, 128, 128]), 'generated');
  const triangular = (a) => solveTriangular(a, a, { upper: true });
  assert.equal(runnerOf(device, triangular, [256, 256]), 'generated');
});

withDevice(
  'without it, kernels are generated',
  (device) => {
    for (const [name, fn] of Object.entries(ROUTINES))
      assert.equal(runnerOf(device, fn, [40, 40], 'f64'), 'generated', name);
    assert.equal(runnerOf(device, ROUTINES.solve, [3, 3]), 'generated');
  },
  { cusolver: false },
);
