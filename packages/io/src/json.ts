import { FormatError } from '@custos/core';
import { messageOf } from '@custos/core/backend';
import { isPlainObject } from './values.js';

/** The limit of the safetensors format. */
const MAX_BYTES = 100_000_000;
/** Parsed, a value of three bytes can take eighty. This is enough for some 500,000 matrices. */
const MAX_VALUES = 2 ** 22;
const MAX_DEPTH = 32;

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = new TextEncoder().encode(
  '"\\,[]{}',
);

export function checkJsonLength(what: string, length: number | bigint): void {
  if (length > MAX_BYTES) throw new FormatError(`${what} has ${length} bytes, and the limit is ${MAX_BYTES}`);
}

/** Refuses text that would take far more memory than its length once it is parsed. */
export function checkJsonSize(what: string, text: Uint8Array): void {
  checkJsonLength(what, text.length);
  for (let at = 0, depth = 0, values = 0; at < text.length; at++) {
    const byte = text[at];
    if (byte === QUOTE) {
      for (at++; at < text.length && text[at] !== QUOTE; at++) if (text[at] === BACKSLASH) at++;
    } else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) {
      depth--;
    } else if (byte === COMMA || byte === OPEN_LIST || byte === OPEN_OBJECT) {
      if (byte !== COMMA && ++depth > MAX_DEPTH) throw new FormatError(`${what} nests past the limit of ${MAX_DEPTH}`);
      if (++values > MAX_VALUES) throw new FormatError(`${what} has more values than the limit of ${MAX_VALUES}`);
    }
  }
}

export function parseJsonObject(what: string, text: Uint8Array): Record<string, unknown> {
  checkJsonSize(what, text);
  let parsed: unknown;
  try {
    parsed = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(text));
  } catch (error) {
    throw new FormatError(`${what} is not JSON: ${messageOf(error)}`);
  }
  if (!isPlainObject(parsed)) throw new FormatError(`${what} is not a JSON object`);
  return parsed;
}
