/** Subgroup matrices and shuffles, on the Vulkan driver that `CUSTOS_MATRIX_DRIVER` names: Mesa's lavapipe has both from 26.2. */
import { expect, test } from 'vitest';
import { runProgram } from './adapter.js';

const driver = process.env['CUSTOS_MATRIX_DRIVER'];
if (!driver)
  process.stderr.write('Subgroup matrices were not tried: set CUSTOS_MATRIX_DRIVER, as .ci/install-system does\n');

/** Small integers, so that every sum is exact, and the device must agree with a plain loop. */
const PROGRAM = `
  import { linear, quantize } from '${import.meta.resolve('@custos/core')}';
  const device = await WGPU.open();
  const matrix = (rows, columns, values = 5) =>
    device.from(Array.from({ length: rows * columns }, (_, i) => ((i * i + 3 * i) % 1009) % values), { dtype: 'f16' })
      .reshape([rows, columns]);
  async function check(name, product, a, b, bias) {
    const compiled = device.compile((x) => product(x).sub(bias));
    const [found, left, right, row] = await Promise.all([compiled(a), a, b, bias].map((each) => each.toArray()));
    const sum = (i, j) => left[i].reduce((total, value, at) => total + value * right[at][j], -row[0][j]);
    const wrong = found.flatMap((line, i) => line.filter((value, j) => value !== sum(i, j)));
    console.log(name, wrong.length, /subgroup matrices/.test(compiled.explain()));
  }
  const plain = (name, a, b, dtype = 'f16') => check(name, (x) => x.matmul(b, { dtype }), a, b, matrix(1, b.shape[1]));
  await plain('aligned', matrix(70, 104), matrix(136, 104).T);
  await plain('odd, in parts', matrix(1201, 33).T, matrix(1201, 35), 'f32');
  await plain('thin', matrix(3, 104), matrix(104, 72));
  const weights = quantize(matrix(45, 64, 2).mul(15), { bits: 4 });
  await check('quantised', (x) => linear(x, weights), matrix(37, 64, 3), weights.dequantize().T, matrix(1, 45));
`;

test.runIf(driver)('products of f16 with many rows run on subgroup matrices', async () => {
  expect((await runProgram(PROGRAM, { VK_ICD_FILENAMES: driver })).split('\n')).toEqual([
    'aligned 0 true',
    'odd, in parts 0 true',
    'thin 0 false',
    'quantised 0 true',
  ]);
});
