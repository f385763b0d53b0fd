/** NumPy's .npy: a magic string, a version, the header's length, a Python dictionary as text, and the data. */
import { DTYPES, FormatError, type AnyDType } from '@custos/core';
import { BYTES } from '@custos/core/backend';
import { startsWith, takeFrom } from './bytes.js';
import { truncated } from './messages.js';
import { checkLengths, claimedBytes } from './sizes.js';
import type {
  ArrayInfo,
  Bytes,
  Contents,
  Member,
  OutgoingArray,
  StoredArray,
  StoredDType,
  Take,
  UnsupportedInfo,
} from './types.js';

export const NPY_MAGIC: readonly number[] = [0x93, ...new TextEncoder().encode('NUMPY')];

/** The header of a plain array is far shorter. */
const MAX_HEADER_BYTES = 2 ** 16;
const HEADER_ALIGNMENT = 64;

/** NumPy's kind and size in bytes. It has no `bf16`. */
function codeOf(dtype: AnyDType): string | undefined {
  return dtype === 'bf16' ? undefined : `${dtype[0]!}${BYTES[dtype]}`;
}

const UNSUPPORTED_KINDS: Readonly<Record<string, string>> = {
  O: 'pickled Python objects',
  c: 'complex numbers of extended precision',
  U: 'strings',
  S: 'byte strings',
  M: 'dates',
  m: 'time spans',
  V: 'raw records',
};

/** What `ml_dtypes`, and so JAX, writes for dtypes that NumPy lacks. Its other 8-bit floats all share `V1`. */
const EXTENSION_DTYPES = new Map<string, StoredDType>([
  ['V2', 'bf16'],
  ['f1', 'f8e5m2'],
]);

function parseDescriptor(header: string): Pick<StoredArray, 'dtype' | 'bigEndian'> | Omit<UnsupportedInfo, 'shape'> {
  if (/['"]descr['"]\s*:\s*\[/.test(header)) {
    return { dtype: 'structured', unsupported: 'unsupported dtype: a structured array' };
  }
  const match = /['"]descr['"]\s*:\s*['"]([<>|=]?)([^'"]{1,64})['"]/.exec(header);
  if (!match) throw new FormatError("the header has no valid 'descr'");
  const [, order = '', code = ''] = match;
  const dtype =
    [...DTYPES, 'c64' as const, 'c128' as const].find((candidate) => codeOf(candidate) === code) ??
    EXTENSION_DTYPES.get(code);
  if (dtype) return { dtype, bigEndian: order === '>' };
  const kind = UNSUPPORTED_KINDS[code[0]!];
  return { dtype: order + code, unsupported: `unsupported dtype '${order}${code}'${kind ? `: ${kind}` : ''}` };
}

function parseHeader(header: string): Omit<StoredArray, 'take'> | UnsupportedInfo {
  const descriptor = parseDescriptor(header);
  const order = /['"]fortran_order['"]\s*:\s*(True|False)\b/.exec(header);
  if (!order) throw new FormatError("the header has no valid 'fortran_order'");
  const tuple = /['"]shape['"]\s*:\s*\(([^()]*)\)/.exec(header);
  const lengths = tuple?.[1]!.split(',').map((length) => length.trim());
  if (lengths?.at(-1) === '') lengths.pop();
  // Python 2 wrote its long integers with an L.
  if (!lengths?.every((length) => /^\d+L?$/.test(length))) throw new FormatError("the header has no valid 'shape'");
  const shape = checkLengths(lengths.map((length) => parseInt(length, 10)));
  return 'bigEndian' in descriptor
    ? { ...descriptor, shape, columnMajor: order[1] === 'True' }
    : { ...descriptor, shape };
}

/** Reads the header of a file of `size` bytes. `end` is where the array's data ends. */
export async function readNpyHeader(
  take: Take,
  size: number,
): Promise<{ array: StoredArray | UnsupportedInfo; end: number }> {
  const lead = await take(NPY_MAGIC.length + 2);
  if (!startsWith(lead, NPY_MAGIC)) throw new FormatError('not a .npy file: it does not begin with the magic string');
  const [major = 0, minor = 0] = lead.subarray(NPY_MAGIC.length);
  if (major < 1 || major > 3 || minor !== 0) throw new FormatError(`unsupported .npy version ${major}.${minor}`);
  const lengthField = await take(major === 1 ? 2 : 4);
  const headerBytes = lengthField.reduceRight((value, byte) => value * 256 + byte, 0);
  if (headerBytes > MAX_HEADER_BYTES) {
    throw new FormatError(`the header claims ${headerBytes} bytes, and the limit is ${MAX_HEADER_BYTES}`);
  }
  const header = parseHeader(new TextDecoder().decode(await take(headerBytes)));
  if (header.unsupported !== undefined) return { array: header, end: size };
  const end = BigInt(lead.length + lengthField.length + headerBytes) + claimedBytes(header);
  if (end > size) throw truncated(end, size);
  return { array: { ...header, take }, end: Number(end) };
}

export function surplus({ dtype, shape }: ArrayInfo, extraBytes: number): FormatError {
  return new FormatError(`there are ${extraBytes} more bytes than the header's ${dtype} [${shape.join(', ')}] needs`);
}

/** The one array has the empty name. */
export async function readNpy(bytes: Bytes): Promise<Contents> {
  const member: Member = async (use) => {
    const { array, end } = await readNpyHeader(takeFrom(bytes, 0), bytes.size);
    // NumPy lets arrays be appended to a file, and loads the first.
    const following = await bytes.read(end, Math.min(NPY_MAGIC.length, bytes.size - end));
    if (following.length > 0 && !startsWith(following, NPY_MAGIC)) throw surplus(array, bytes.size - end);
    await use(array);
  };
  return { members: new Map([['', member]]), metadata: {} };
}

/** Version 1.0, which every reader knows. */
export function npyHeader({ dtype, shape }: OutgoingArray): Uint8Array {
  const code = codeOf(dtype);
  if (!code) throw new FormatError(`NumPy's formats have no ${dtype}: cast to f32, or use .safetensors`);
  const tuple = shape.length === 1 ? `${shape[0]!},` : shape.join(', ');
  const text = `{'descr': '${BYTES[dtype] === 1 ? '|' : '<'}${code}', 'fortran_order': False, 'shape': (${tuple}), }`;
  const leadBytes = NPY_MAGIC.length + 4;
  const length = Math.ceil((leadBytes + text.length + 1) / HEADER_ALIGNMENT) * HEADER_ALIGNMENT - leadBytes;
  const padded = new TextEncoder().encode(`${text.padEnd(length - 1)}\n`);
  return Uint8Array.of(...NPY_MAGIC, 1, 0, length & 0xff, length >> 8, ...padded);
}

export async function* writeNpy(array: OutgoingArray): AsyncGenerator<Uint8Array> {
  yield npyHeader(array);
  yield* array.chunks;
}
