import { FormatError } from '@custos/core';
import { messageOf } from '@custos/core/backend';
import { isPlainObject } from './values.js';

/** The limit of the safetensors format. */
const MAX_BYTES = 100_000_000;
/** Parsed, a value of three bytes can take eighty. The arrays and metadata that a header is for do not count. */
const MAX_STRAY_VALUES = 2 ** 22;
const MAX_DEPTH = 32;

const ARRAY_ENTRY = /\{"dtype":"\w+","shape":\[\d*(?:,\d+){0,63}\],"data_offsets":\[\d+,\d+\]\},?/y;
const METADATA_KEY = '"__metadata__":';

export function checkJsonLength(what: string, length: number | bigint): void {
  if (length > MAX_BYTES) throw new FormatError(`${what} has ${length} bytes, and the limit is ${MAX_BYTES}`);
}

/** Refuses text that would take far more memory than its contents need once it is parsed. */
function checkJsonSize(what: string, text: string): void {
  for (let at = 0, depth = 0, strays = 0, inMetadata = false; at < text.length; at++) {
    const char = text[at];
    if (char === '"') {
      for (at++; at < text.length && text[at] !== '"'; at++) if (text[at] === '\\') at++;
      if (inMetadata && depth === 2 && text[at + 1] === ',') at++;
    } else if (char === ']' || char === '}') {
      depth--;
    } else if (char === ',' || char === '[' || char === '{') {
      if (depth === 1) {
        inMetadata = char === '{' && text.endsWith(METADATA_KEY, at);
        ARRAY_ENTRY.lastIndex = at;
        if (ARRAY_ENTRY.test(text)) {
          at = ARRAY_ENTRY.lastIndex - 1;
          continue;
        }
      }
      if (char !== ',' && ++depth > MAX_DEPTH) throw new FormatError(`${what} nests past the limit of ${MAX_DEPTH}`);
      if (++strays > MAX_STRAY_VALUES) {
        throw new FormatError(`${what} has more values than the limit of ${MAX_STRAY_VALUES}`);
      }
    }
  }
}

export function parseJsonObject(what: string, bytes: Uint8Array): Record<string, unknown> {
  let parsed: unknown;
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    checkJsonSize(what, text);
    parsed = JSON.parse(text);
  } catch (error) {
    throw error instanceof FormatError ? error : new FormatError(`${what} is not JSON: ${messageOf(error)}`);
  }
  if (!isPlainObject(parsed)) throw new FormatError(`${what} is not a JSON object`);
  return parsed;
}
