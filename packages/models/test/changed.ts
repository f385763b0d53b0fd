import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { CPU } from '@custos/cpu';
import { load, save } from '@custos/io';
import { onTestFinished } from 'vitest';
import { FIXTURES } from './support.js';

/** A copy of a fixture, with settings merged into its config, files added, and its tensors as `tensors` gives them. */
export async function changed(name: string, { config = {}, files = {}, tensors = undefined }) {
  const folder = mkdtempSync(join(tmpdir(), 'custos-checkpoint-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  cpSync(join(FIXTURES, name), folder, { recursive: true });
  const merged = { ...JSON.parse(readFileSync(join(folder, 'config.json'), 'utf8')), ...config };
  for (const [file, content] of Object.entries({ 'config.json': merged, ...files })) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), typeof content === 'string' ? content : JSON.stringify(content));
  }
  if (tensors) {
    using device = await CPU.open();
    const path = join(folder, 'model.safetensors');
    await save(path, tensors(await load(device, path), device));
  }
  return folder;
}
