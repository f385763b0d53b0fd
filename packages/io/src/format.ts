import { FormatError } from '@custos/core';
import { startsWith } from './bytes.js';
import { NPY_MAGIC } from './npy.js';
import { ZIP_MAGIC } from './npz.js';
import { LENGTH_BYTES } from './safetensors.js';
import type { Bytes, FileFormat, FileSource } from './types.js';
import { isPath } from './values.js';

const FORMATS: readonly FileFormat[] = ['npy', 'npz', 'safetensors'];

/** The format that the option names, or else a path's extension. */
export function declaredFormat(source: FileSource | undefined, option: FileFormat | undefined): FileFormat | undefined {
  if (option !== undefined) {
    if (!FORMATS.includes(option))
      throw new FormatError(`the format ${String(option)} is none of ${FORMATS.join(', ')}`);
    return option;
  }
  return isPath(source) ? FORMATS.find((format) => String(source).toLowerCase().endsWith(`.${format}`)) : undefined;
}

/** The declared format, unless the bytes are plainly in another; without one, what the bytes show. JSON is an index. */
export async function formatOf(bytes: Bytes, declared: FileFormat | undefined): Promise<FileFormat | 'index'> {
  if (bytes.size === 0) throw new FormatError('the file is empty');
  const lead = await bytes.read(0, Math.min(bytes.size, 64));
  const found = recognise(lead);
  if (declared && found && declared !== found) throw new FormatError(`expected .${declared}, but this is .${found}`);
  const text = found ? '' : new TextDecoder().decode(lead);
  if ((declared ?? 'safetensors') === 'safetensors' && /^\s*\{\s*"[^\0]*$/.test(text)) return 'index';
  if (text.startsWith('version https://git-lfs')) {
    throw new FormatError('this is a Git LFS pointer, not the file: run git lfs pull');
  }
  const format = declared ?? found;
  if (!format) throw new FormatError('this is not a .npy, .npz or .safetensors file, nor the JSON index of several');
  return format;
}

function recognise(lead: Uint8Array): FileFormat | undefined {
  if (startsWith(lead, NPY_MAGIC)) return 'npy';
  // Before zip, whose magic could be the low bytes of a header's length.
  if (startsWith(lead.subarray(LENGTH_BYTES - 4), [0, 0, 0, 0, '{'.charCodeAt(0)])) return 'safetensors';
  return startsWith(lead, ZIP_MAGIC) ? 'npz' : undefined;
}
