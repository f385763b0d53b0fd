/** .safetensors: the header's length in 8 bytes, a JSON header that gives each array's range, and the data. */
import { DTYPES, FormatError } from '@custos/core';
import { BYTES } from '@custos/core/backend';
import { takeFrom } from './bytes.js';
import { checkJsonLength, parseJsonObject } from './json.js';
import { checkUnicode, quote, truncated } from './messages.js';
import { checkLengths, claimedBytes } from './sizes.js';
import type { Bytes, Contents, Member, OutgoingArray, StoredDType } from './types.js';
import { isPlainObject } from './values.js';

export const LENGTH_BYTES = 8;

const HEADER = 'the safetensors header';
const METADATA = '__metadata__';

const DTYPE_OF_CODE = new Map<string, StoredDType>([
  ...DTYPES.map((dtype) => [dtype.toUpperCase(), dtype] as const),
  ['C64', 'c64'],
  ['F8_E4M3', 'f8e4m3'],
  ['F8_E4M3FNUZ', 'f8e4m3fnuz'],
  ['F8_E5M2', 'f8e5m2'],
  ['F8_E5M2FNUZ', 'f8e5m2fnuz'],
  ['F8_E8M0', 'f8e8m0'],
]);

interface Entry {
  readonly dtype: string;
  readonly shape: readonly unknown[];
  readonly data_offsets: readonly [number, number];
}

function isEntry(value: unknown): value is Entry {
  if (!isPlainObject(value) || typeof value.dtype !== 'string' || !Array.isArray(value.shape)) return false;
  const offsets = value.data_offsets;
  return (
    Array.isArray(offsets) && offsets.length === 2 && offsets.every(Number.isSafeInteger) && offsets[0] <= offsets[1]
  );
}

function checkMetadata(metadata: unknown): Record<string, string> {
  if (!isPlainObject(metadata) || Object.values(metadata).some((value) => typeof value !== 'string')) {
    throw new FormatError('the metadata must be a plain object whose values are strings');
  }
  return metadata as Record<string, string>;
}

/** The ranges must cover the data exactly. */
function checkRanges(entries: readonly (readonly [string, Entry])[], dataStart: number, size: number): void {
  const ranges = entries.map(([name, entry]) => ({ name, begin: entry.data_offsets[0], end: entry.data_offsets[1] }));
  let covered = 0;
  for (const { name, begin, end } of ranges.sort((a, b) => a.begin - b.begin || a.end - b.end)) {
    if (begin !== covered) {
      const fault = begin < covered ? 'overlaps what is before it' : 'leaves a gap';
      throw new FormatError(`${quote(name)} ${fault}: it begins at byte ${begin} of the data, not ${covered}`);
    }
    covered = end;
  }
  const end = dataStart + covered;
  if (end > size) throw truncated(end, size);
  if (end < size) throw new FormatError(`there are ${size - end} more bytes than the header describes`);
}

function memberOf(
  { dtype: code, shape: lengths, data_offsets: [begin, end] }: Entry,
  bytes: Bytes,
  dataStart: number,
): Member {
  return async (use) => {
    const shape = checkLengths(lengths);
    const dtype = DTYPE_OF_CODE.get(code);
    if (!dtype) return use({ dtype: code, shape, unsupported: `unsupported dtype ${quote(code)}` });
    const needed = claimedBytes({ dtype, shape });
    if (needed !== BigInt(end - begin)) {
      throw new FormatError(`${dtype} [${shape.join(', ')}] needs ${needed} bytes, but its range has ${end - begin}`);
    }
    await use({ dtype, shape, columnMajor: false, bigEndian: false, take: takeFrom(bytes, dataStart + begin) });
  };
}

export async function readSafetensors(bytes: Bytes): Promise<Contents> {
  const take = takeFrom(bytes, 0);
  const headerBytes = new DataView((await take(LENGTH_BYTES)).buffer).getBigUint64(0, true);
  checkJsonLength(HEADER, headerBytes);
  const header = parseJsonObject(HEADER, await take(Number(headerBytes)));
  const dataStart = LENGTH_BYTES + Number(headerBytes);
  const entries = Object.entries(header)
    .filter(([name]) => name !== METADATA)
    .map(([name, entry]) => {
      if (!isEntry(entry)) throw new FormatError(`${quote(name)} lacks a valid dtype, shape or data_offsets`);
      return [name, entry] as const;
    });
  checkRanges(entries, dataStart, bytes.size);
  return {
    members: new Map(entries.map(([name, entry]) => [name, memberOf(entry, bytes, dataStart)])),
    metadata: checkMetadata(header[METADATA] ?? {}),
  };
}

async function* concatenate(lead: Uint8Array, arrays: readonly OutgoingArray[]): AsyncGenerator<Uint8Array> {
  yield lead;
  for (const array of arrays) yield* array.chunks;
}

/** The header is made at the call, so later changes to `metadata` do not reach it. */
export function writeSafetensors(
  arrays: ReadonlyMap<string, OutgoingArray>,
  metadata: Readonly<Record<string, string>> | undefined,
): AsyncIterable<Uint8Array> {
  if (arrays.has(METADATA)) throw new FormatError(`safetensors reserves the name ${METADATA}`);
  // The widest first, after a padded header, so that every array is aligned for readers that map the file.
  const ordered = [...arrays].sort(([, a], [, b]) => BYTES[b.dtype] - BYTES[a.dtype]);
  const header = new Map<string, unknown>(metadata === undefined ? [] : [[METADATA, checkMetadata(metadata)]]);
  Object.entries(metadata ?? {})
    .flat()
    .forEach(checkUnicode);
  let offset = 0;
  for (const [name, { dtype, shape, byteLength }] of ordered) {
    if (dtype === 'c128') throw new FormatError(`${quote(name)}: safetensors has no c128: cast to c64, or use .npz`);
    header.set(name, { dtype: dtype.toUpperCase(), shape, data_offsets: [offset, offset + byteLength] });
    offset += byteLength;
  }
  const text = new TextEncoder().encode(JSON.stringify(Object.fromEntries(header)));
  const headerBytes = Math.ceil(text.length / 8) * 8;
  checkJsonLength(HEADER, headerBytes);
  const lead = new Uint8Array(LENGTH_BYTES + headerBytes).fill(' '.charCodeAt(0));
  new DataView(lead.buffer).setBigUint64(0, BigInt(headerBytes), true);
  lead.set(text, LENGTH_BYTES);
  return concatenate(
    lead,
    ordered.map(([, array]) => array),
  );
}
