/** Cuts a folder's documents into passages that an embedding model reads whole. */
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { readText } from '../terminal.js';

const DOCUMENT = /\.(md|markdown|txt|rst|adoc)$/i;
/** About 200 tokens of English. */
const MAX_CHARACTERS = 700;
const MIN_CHARACTERS = 200;
/** A line, or as much of a long one as fits, up to a space where there is one. */
const PIECE = new RegExp(
  `[^\\n]{0,${MAX_CHARACTERS}}(\\n|$)|[^\\n]{1,${MAX_CHARACTERS}}[^\\S\\n]|[^\\n]{1,${MAX_CHARACTERS}}`,
  'gu',
);

export interface Passage {
  readonly file: string;
  readonly line: number;
  readonly text: string;
}

/** A passage ends where it is full, before a heading, or with a paragraph once it is long enough. */
export function passagesOf(file: string, document: string): Passage[] {
  const passages: { file: string; line: number; text: string }[] = [];
  let [line, isOpen] = [1, false];
  for (const [piece] of document.matchAll(PIECE)) {
    const [last, isBlank] = [passages.at(-1), !piece.trim()];
    const { length } = last?.text ?? '';
    if (length + piece.length > MAX_CHARACTERS || /^#+ /.test(piece) || (isBlank && length >= MIN_CHARACTERS))
      isOpen = false;
    if (isOpen) last!.text += piece;
    else if (!isBlank) isOpen = passages.push({ file, line, text: piece }) > 0;
    if (piece.endsWith('\n')) line++;
  }
  return passages.map((passage) => ({ ...passage, text: passage.text.trim() }));
}

/** It passes over links, hidden files and `node_modules`. */
export async function* passagesIn(root: string, folder: string = ''): AsyncGenerator<Passage> {
  const entries = await readdir(join(root, folder), { withFileTypes: true });
  for (const entry of entries.sort((a, b) => a.name.localeCompare(b.name))) {
    const path = join(folder, entry.name);
    if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
    if (entry.isDirectory()) yield* passagesIn(root, path);
    else if (entry.isFile() && DOCUMENT.test(path)) yield* passagesOf(path, await readText(join(root, path)));
  }
}
