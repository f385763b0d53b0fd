import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { describe } from 'vitest';
import { OpenCL } from '../dist/index.js';

export const packageFolder = fileURLToPath(new URL('..', import.meta.url));
export const isRequired = (process.env.CUSTOS_REQUIRE ?? '').split(',').includes('opencl');

const probe = await OpenCL.open().catch((error) => {
  if (isRequired) throw error;
  process.stderr.write(`OpenCL was not tried: ${error.message}\n`);
});
const unified = probe?.info.unifiedMemory;
probe?.dispose();

export const withDevice = describe.runIf(probe);
export const withUnifiedMemory = describe.runIf(unified);

/** Runs a module in a process of its own, with `OpenCL` imported, and gives what it printed. It must exit with 0. */
export async function runProgram(body, env = {}) {
  const source = `import { OpenCL } from '${new URL('../dist/index.js', import.meta.url)}';\n${body}`;
  const options = { cwd: packageFolder, env: { ...process.env, ...env }, timeout: 100_000 };
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', source], options);
  return stdout.trim();
}
