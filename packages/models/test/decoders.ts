/** The tiny checkpoints that make_decoders.py wrote, and copies of them with other settings. */
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

export const folderOf = (kind: string) => fileURLToPath(new URL(`decoders/${kind}`, import.meta.url));
export const expected = JSON.parse(readFileSync(folderOf('expected.json'), 'utf8'));

export const ids = (length: number, seed: number) =>
  Array.from({ length }, (_, i) => 4 + ((seed + 7 * i + i * i * 13) % 296));

/** A record is merged into the JSON file of that name, and a text replaces the file. */
export function changed(kind: string, files: Record<string, object | string>) {
  const folder = mkdtempSync(join(tmpdir(), 'custos-decoder-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  cpSync(folderOf(kind), folder, { recursive: true });
  writeFileSync(join(folder, 'generation_config.json'), '{}');
  for (const [name, change] of Object.entries(files)) {
    const path = join(folder, name);
    const merged = () => JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), ...(change as object) });
    writeFileSync(path, typeof change === 'string' ? change : merged());
  }
  return folder;
}
