import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { WGPU } from '../dist/index.js';

const required = (process.env['CUSTOS_REQUIRE'] ?? '').split(',').some((name) => name.trim() === 'wgpu');

/** For `describe.runIf`. The conformance run says what to install where there is no adapter. */
export const tryWebGPU = required || (await WGPU.list()).length > 0;

/**
 * Errors reach a device that we own at once, and one that we borrow later, as in a browser. `use` gets a device of
 * the given kind.
 */
export async function withDevice(kind: string, use: (device: WGPU) => Promise<void>): Promise<void> {
  using owner = await WGPU.open();
  using device = kind === 'owned' ? owner : await WGPU.open({ device: owner.gpuDevice });
  await use(device);
}

export const KINDS = ['owned', 'borrowed'];

export const entry = new URL('../dist/index.js', import.meta.url).href;

export async function runProgram(body: string, env = {}): Promise<string> {
  const args = ['--input-type=module', '-e', `import { WGPU } from '${entry}'; ${body}`];
  const { stdout } = await promisify(execFile)(process.execPath, args, { env: { ...process.env, ...env } });
  return stdout.trim();
}
