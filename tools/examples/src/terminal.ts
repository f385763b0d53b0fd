/** What the programs that load a model share. */
import { readFile } from 'node:fs/promises';
import { CustosError } from '@custos/core';
import type { LoadOptions, Progress } from '@custos/models';
import { SingleBar } from 'cli-progress';

/** A user's mistake gets its message alone, and a fault of ours its stack too. */
export function exitOnError(): void {
  process.on('uncaughtException', (error) => {
    console.error(error instanceof CustosError || 'code' in error ? error.message : error);
    process.exit(1);
  });
}

export function numberIn(option: string, text: string): number {
  if (!text.trim() || !(Number(text) >= 0))
    throw new CustosError(`--${option} needs a number of 0 or more, not "${text}"`);
  return Number(text);
}

export function bitsIn(text: string | undefined): LoadOptions['quantize'] {
  return text === undefined ? undefined : (numberIn('quantize', text) as 4 | 8);
}

/** Runs `work` with a bar on standard error. */
export async function withBar<T>(format: string, work: (bar: SingleBar) => Promise<T>): Promise<T> {
  const bar = new SingleBar({ format, noTTYOutput: true, gracefulExit: false, linewrap: true });
  try {
    return await work(bar);
  } finally {
    bar.stop();
  }
}

export function withLoadingBar<T>(load: (onProgress: (progress: Progress) => void) => Promise<T>): Promise<T> {
  return withBar('[{bar}] {percentage}% of {megabytes} MB  {stage} {file}', (bar) =>
    load(({ stage, file, loaded, total }) => {
      const words = { stage, file, megabytes: (total / 1e6).toFixed(1) };
      if (bar.isActive) bar.update(loaded / total, words);
      else bar.start(1, loaded / total, words);
    }),
  );
}

/** A text file in UTF-8, or in UTF-16 as Windows saves it, with plain line ends. */
export async function readText(path: string): Promise<string> {
  const bytes = await readFile(path);
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)];
  return new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, '\n');
}
