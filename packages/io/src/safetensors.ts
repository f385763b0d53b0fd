/** .safetensors: the header's length in 8 bytes, a JSON header that gives each array's range, and the data. */
import { DTYPES, FormatError } from '@custos/core';
import { BYTES, messageOf } from '@custos/core/backend';
import { claimedBytes, takeFrom, truncated } from './bytes.js';
import type { Bytes, Contents, Member, OutgoingArray } from './types.js';

export const LENGTH_BYTES = 8;

/** The format's own limit. */
const MAX_HEADER_BYTES = 100_000_000;
const METADATA = '__metadata__';

interface Entry {
  readonly dtype: string;
  readonly shape: readonly number[];
  readonly data_offsets: readonly [number, number];
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function isEntry(value: unknown): value is Entry {
  if (!isObject(value) || typeof value.dtype !== 'string' || !Array.isArray(value.shape)) return false;
  const offsets = value.data_offsets;
  return (
    Array.isArray(offsets) && offsets.length === 2 && offsets.every(Number.isSafeInteger) && offsets[0] <= offsets[1]
  );
}

function checkMetadata(metadata: unknown): Record<string, string> {
  if (!isObject(metadata) || Object.values(metadata).some((value) => typeof value !== 'string')) {
    throw new FormatError('the metadata must be an object whose values are strings');
  }
  return metadata as Record<string, string>;
}

function checkHeaderLength(length: number | bigint): void {
  if (length > MAX_HEADER_BYTES) {
    throw new FormatError(`a safetensors header of ${length} bytes is past the limit of ${MAX_HEADER_BYTES}`);
  }
}

function parseHeader(text: Uint8Array): Record<string, unknown> {
  let header: unknown;
  try {
    header = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(text));
  } catch (error) {
    throw new FormatError(`the safetensors header is not JSON: ${messageOf(error)}`);
  }
  if (!isObject(header)) throw new FormatError('the safetensors header is not a JSON object');
  return header;
}

/** The ranges must cover the data exactly. */
function checkRanges(entries: readonly (readonly [string, Entry])[], dataStart: number, size: number): void {
  const ranges = entries.map(([name, entry]) => ({ name, begin: entry.data_offsets[0], end: entry.data_offsets[1] }));
  let covered = 0;
  for (const { name, begin, end } of ranges.sort((a, b) => a.begin - b.begin || a.end - b.end)) {
    if (begin !== covered) {
      const fault = begin < covered ? 'overlaps what is before it' : 'leaves a gap';
      throw new FormatError(`${JSON.stringify(name)} ${fault}: it begins at byte ${begin} of the data, not ${covered}`);
    }
    covered = end;
  }
  const end = dataStart + covered;
  if (end > size) throw truncated(end, size);
  if (end < size) throw new FormatError(`there are ${size - end} more bytes than the header describes`);
}

function memberOf({ dtype: code, shape, data_offsets: [begin, end] }: Entry, bytes: Bytes, dataStart: number): Member {
  return async (use) => {
    const dtype = DTYPES.find((candidate) => candidate.toUpperCase() === code);
    if (!dtype) throw new FormatError(`unsupported dtype ${JSON.stringify(code)}`);
    const needed = claimedBytes(dtype, shape);
    if (needed !== BigInt(end - begin)) {
      throw new FormatError(`${dtype} [${shape.join(', ')}] needs ${needed} bytes, but its range has ${end - begin}`);
    }
    await use({ dtype, shape, columnMajor: false, bigEndian: false, take: takeFrom(bytes, dataStart + begin) });
  };
}

export async function readSafetensors(bytes: Bytes): Promise<Contents> {
  const take = takeFrom(bytes, 0);
  const headerBytes = new DataView((await take(LENGTH_BYTES)).buffer).getBigUint64(0, true);
  checkHeaderLength(headerBytes);
  const header = parseHeader(await take(Number(headerBytes)));
  const dataStart = LENGTH_BYTES + Number(headerBytes);
  const entries = Object.entries(header)
    .filter(([name]) => name !== METADATA)
    .map(([name, entry]) => {
      if (!isEntry(entry)) throw new FormatError(`${JSON.stringify(name)} lacks a valid dtype, shape or data_offsets`);
      return [name, entry] as const;
    });
  checkRanges(entries, dataStart, bytes.size);
  return {
    members: new Map(entries.map(([name, entry]) => [name, memberOf(entry, bytes, dataStart)])),
    metadata: checkMetadata(header[METADATA] ?? {}),
  };
}

export async function* writeSafetensors(
  arrays: ReadonlyMap<string, OutgoingArray>,
  metadata: Readonly<Record<string, string>> | undefined,
): AsyncGenerator<Uint8Array> {
  if (arrays.has(METADATA)) throw new FormatError(`safetensors reserves the name ${METADATA}`);
  // The widest first, after a padded header, so that every array is aligned for readers that map the file.
  const ordered = [...arrays].sort(([, a], [, b]) => BYTES[b.dtype] - BYTES[a.dtype]);
  const header = new Map<string, unknown>(metadata && [[METADATA, checkMetadata(metadata)]]);
  let offset = 0;
  for (const [name, { dtype, shape, byteLength }] of ordered) {
    header.set(name, { dtype: dtype.toUpperCase(), shape, data_offsets: [offset, offset + byteLength] });
    offset += byteLength;
  }
  const text = new TextEncoder().encode(JSON.stringify(Object.fromEntries(header)));
  const headerBytes = Math.ceil(text.length / 8) * 8;
  checkHeaderLength(headerBytes);
  const lead = new Uint8Array(LENGTH_BYTES + headerBytes).fill(' '.charCodeAt(0));
  new DataView(lead.buffer).setBigUint64(0, BigInt(headerBytes), true);
  lead.set(text, LENGTH_BYTES);
  yield lead;
  for (const [, array] of ordered) yield* array.chunks;
}
