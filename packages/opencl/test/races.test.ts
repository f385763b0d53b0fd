/** Oclgrind simulates a device, and reports each data race and stray access in the templates' kernels. */
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { runProgram } from './support.js';

const DRIVER = '/usr/lib/oclgrind/liboclgrind-rt-icd.so';
const required = (process.env.CUSTOS_REQUIRE ?? '').split(',').includes('oclgrind');
if (!required && !existsSync(DRIVER)) process.stderr.write(`Oclgrind was not tried: there is no ${DRIVER}\n`);

test.runIf(required || existsSync(DRIVER))('Oclgrind finds no race in kernels of any kind', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'custos-oclgrind-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'oclgrind.icd'), DRIVER);
  const log = join(folder, 'log');
  const program = `const device = await OpenCL.open();
    const x = device.arange(18_000).mod(251).reshape([2, 9000]);
    const square = x.reshape([180, 100]).slice([0, 40]).cast('f32');
    const results = [
      x.cumsum(), x.T.cumsum(0), x.cast('u8').sort(), square.sort(), x.sum(), square.argmax(0), square.softmax(),
      square.T.contiguous(), square.matmul(square.T), x.take([1, 0], 0), x.slice(0).scatterAdd(x.slice(1), 1),
      square.slice([0, 3]).matmul(square.cast('f16').T),
    ];
    await Promise.all(results.map((result) => result.read()));
    console.log(device.info.name);`;
  const env = { OCL_ICD_VENDORS: folder, OCLGRIND_DATA_RACES: '1', OCLGRIND_MAX_ERRORS: '3', OCLGRIND_LOG: log };
  expect(await runProgram(program, env)).toBe('Oclgrind Simulator');
  expect(readFileSync(log, 'utf8')).toBe('');
});
