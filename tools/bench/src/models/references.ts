/** Has Transformers write the checkpoints, and what each row must give. Both are kept for later runs. */
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { checkOf, type Check } from '../expected.js';
import type { Row } from '../rows.js';

const SCRIPT = fileURLToPath(new URL('../../python/model_references.py', import.meta.url));

const fileOf = (folder: string, { task }: Row): string =>
  join(folder, `${createHash('sha256').update(JSON.stringify(task)).digest('hex').slice(0, 16)}.json`);

/** `env` names the folder and the file of numbers. */
export async function writeReferences(
  rows: readonly Row[],
  python: string,
  folder: string,
  env: NodeJS.ProcessEnv,
): Promise<void> {
  const jobs = rows
    .map((row) => ({ task: row.task, file: fileOf(folder, row) }))
    .filter(({ file }) => !existsSync(file));
  if (jobs.length > 0) await promisify(execFile)(python, [SCRIPT, JSON.stringify(jobs)], { env });
}

export function modelCheck(folder: string, row: Row): Check {
  const text = readFileSync(fileOf(folder, row), 'utf8');
  const { probes, expected, tolerance } = JSON.parse(text) as {
    probes: number[];
    expected: number[];
    tolerance: number;
  };
  return checkOf(probes, expected, tolerance);
}
