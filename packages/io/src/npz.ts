/** NumPy's .npz: a zip archive with one .npy for each name. */
import { CustosError, FormatError } from '@custos/core';
import { messageOf } from '@custos/core/backend';
import { ERR_INVALID_CRC32, Reader, ZipReader, ZipWriter, type FileEntry } from '@zip.js/zip.js/lib/zip-core-native.js';
import { crc32 } from '#crc32';
import { takeFrom, takeFromStream, truncated } from './bytes.js';
import { npyHeader, readNpyHeader, surplus, writeNpy } from './npy.js';
import type { Bytes, Contents, Member, OutgoingArray, Take } from './types.js';

export const ZIP_MAGIC: readonly number[] = [0x50, 0x4b];

const SUFFIX = '.npy';
/** What macOS adds to an archive beside each file. */
const FINDER_FILE = /^__MACOSX\/(.*\/)?\._/;
/** No deflate stream expands by more. */
const MAX_EXPANSION = 1032;

class BytesReader extends Reader<Bytes> {
  constructor(private readonly bytes: Bytes) {
    super(bytes);
    this.size = bytes.size;
  }

  override readUint8Array(offset: number, length: number): Promise<Uint8Array<ArrayBuffer>> {
    const start = Math.min(offset, this.size);
    return this.bytes.read(start, Math.min(length, this.size - start));
  }
}

function damaged(error: unknown): never {
  if (error instanceof CustosError) throw error;
  throw new FormatError(`the zip archive is truncated, damaged or unsupported: ${messageOf(error)}`, { cause: error });
}

/** One member's bytes, in order. */
interface Unpacking {
  readonly take: Take;
  /** Checks the checksum, once every byte has been taken. */
  verify(): Promise<unknown>;
  cancel(): Promise<void>;
}

/** Straight from the file, which is several times as fast as through the library's streams. */
async function unpackStored(entry: FileEntry, archive: Bytes): Promise<Unpacking> {
  // This checks the member's own header and its bounds, and finds where its data begins.
  await entry.getData(new WritableStream(), { checkOverlappingEntryOnly: true }).catch(damaged);
  const start = entry.localDirectory!.dataOffset;
  const takeNext = takeFrom({ ...archive, size: start + entry.uncompressedSize }, start);
  let checksum = 0;
  return {
    async take(length) {
      const bytes = await takeNext(length);
      if (length > 0) checksum = crc32(bytes, checksum);
      return bytes;
    },
    verify: async () => checksum === entry.crc32 || damaged(ERR_INVALID_CRC32),
    cancel: () => Promise.resolve(),
  };
}

function unpackCompressed(entry: FileEntry): Unpacking {
  const pipe = new TransformStream<Uint8Array, Uint8Array>();
  const reader = pipe.readable.getReader();
  const cancel = (): Promise<void> => reader.cancel().catch(() => undefined);
  // The library may fail before it touches the stream, so each read also waits on it.
  const unpacked = entry.getData(pipe.writable, { checkCrc32: true, checkOverlappingEntry: true });
  unpacked.catch(cancel);
  const takeNext = takeFromStream(reader);
  return {
    take: (length) => takeNext(length).catch((error: unknown) => unpacked.then(() => damaged(error), damaged)),
    verify: () => Promise.all([reader.read(), unpacked]).catch(damaged),
    cancel,
  };
}

function memberOf(entry: FileEntry, archive: Bytes): Member {
  return async (use) => {
    const { compressedSize, uncompressedSize } = entry;
    if (entry.encrypted) throw new FormatError('it is encrypted');
    const stored = entry.compressionMethod === 0;
    if (compressedSize > archive.size) throw truncated(compressedSize, archive.size);
    if (stored ? uncompressedSize !== compressedSize : uncompressedSize > compressedSize * MAX_EXPANSION) {
      throw new FormatError(`the archive claims that ${compressedSize} bytes unpack to ${uncompressedSize}`);
    }
    const unpacking = stored ? await unpackStored(entry, archive) : unpackCompressed(entry);
    let taken = 0;
    const take: Take = (length) => {
      taken += length;
      return unpacking.take(length);
    };
    try {
      const { array, end } = await readNpyHeader(take, uncompressedSize);
      if (end < uncompressedSize) throw surplus(array, uncompressedSize - end);
      await use(array);
      // The checksum is known only at the end, which a look at the header alone never reaches.
      if (taken === end) await unpacking.verify();
    } finally {
      await unpacking.cancel();
    }
  };
}

export async function readNpz(bytes: Bytes): Promise<Contents> {
  // Names are keys here and never paths, so none is unsafe.
  const archive = new ZipReader(new BytesReader(bytes), { useWebWorkers: false, filenameValidation: 'tolerant' });
  const entries = await archive.getEntries().catch(damaged);
  const members = new Map<string, Member>();
  for (const entry of entries) {
    if (entry.directory || !entry.filename.endsWith(SUFFIX) || FINDER_FILE.test(entry.filename)) continue;
    const name = entry.filename.slice(0, -SUFFIX.length);
    if (members.has(name)) throw new FormatError(`the archive holds two arrays named ${JSON.stringify(name)}`);
    members.set(name, memberOf(entry, bytes));
  }
  if (entries.length > 0 && members.size === 0) throw new FormatError('the zip archive holds no .npy file');
  return { members, metadata: {} };
}

function streamOf(chunks: AsyncIterator<Uint8Array>): ReadableStream<Uint8Array> {
  return new ReadableStream({
    async pull(controller) {
      const next = await chunks.next();
      if (next.done) controller.close();
      else controller.enqueue(next.value);
    },
  });
}

export async function* writeNpz(
  arrays: ReadonlyMap<string, OutgoingArray>,
  compress: boolean,
): AsyncGenerator<Uint8Array> {
  let abort: (error: unknown) => void;
  const pipe = new TransformStream<Uint8Array, Uint8Array>({
    start(controller) {
      abort = (error) => controller.error(error);
    },
  });
  const pack = async (): Promise<void> => {
    const archive = new ZipWriter(pipe.writable, { useWebWorkers: false, level: compress ? 6 : 0 });
    for (const [name, array] of arrays) {
      const source = { readable: streamOf(writeNpy(array)), size: npyHeader(array).length + array.byteLength };
      await archive.add(name + SUFFIX, source);
    }
    await archive.close();
  };
  pack().catch((error: unknown) => abort(error));
  const reader = pipe.readable.getReader();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    await reader.cancel().catch(() => undefined);
  }
}
