/** Gives each test a Hub, a cache and an environment of its own. */
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CPU } from '@custos/cpu';
import { toBytes } from '@custos/io';
import { afterAll, afterEach, beforeEach, vi } from 'vitest';
import { Source } from '../../dist/checkpoint/source.js';
import { Weights } from '../../dist/checkpoint/weights.js';
import { startHub } from './server.js';

export const device = await CPU.open();
afterAll(() => device.dispose());

export const REPO = 'acme/tiny';
export const weightsOf = (scale: number) =>
  toBytes({ w: device.arange(0, 50_000).mul(scale) }, { format: 'safetensors' });
export const FILES = {
  'config.json': '{"size": 1}',
  'sub folder/é #1.txt': 'text',
  'model.safetensors': await weightsOf(1),
};
export const SIZE = FILES['model.safetensors'].length;

export let hub: Awaited<ReturnType<typeof startHub>>;
export let home: string;
export let commit: string;

beforeEach(async () => {
  hub = await startHub();
  commit = hub.publish(REPO, FILES);
  home = mkdtempSync(join(tmpdir(), 'custos-hub-'));
  for (const name of Object.keys(process.env))
    if (/^(HF_|HUGGINGFACE_|TRANSFORMERS_)/.test(name)) vi.stubEnv(name, undefined);
  vi.stubEnv('HF_ENDPOINT', hub.url);
  vi.stubEnv('HF_HOME', home);
});
afterEach(() => {
  hub.close();
  vi.unstubAllEnvs();
  rmSync(home, { recursive: true });
});

export const inCache = (...path: string[]) => join(home, 'hub', 'models--acme--tiny', ...path);
export const drafts = () => readdirSync(inCache('blobs')).filter((name) => name.endsWith('.incomplete'));
export const open = (options?: object, name: string | URL = REPO) => Source.open('load', name, options);

/** The factor that the weights were made with. */
export async function loadScale(options?: object, name?: string | URL) {
  const weights = await Weights.open(await open(options, name));
  weights.expect(['w']);
  using w = await weights.read(device, 'w');
  return (await w.read())[49_999] / 49_999;
}
