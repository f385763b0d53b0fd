import { readFileSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { CustosError, FormatError } from '@custos/core';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { crc32 as browserCrc32 } from '../dist/crc32.browser.js';
import { load, toBytes } from '../dist/index.js';
import { contents, device, expectRefusal, fixture, npy, safetensors, scratch } from './helpers.js';

const shaped = (shape, dataBytes) => npy(`{'descr': '<f4', 'fortran_order': False, 'shape': ${shape}, }`, dataBytes);
const entry = (begin, end, shape = [1], dtype = 'F32') => ({ dtype, shape, data_offsets: [begin, end] });

test.each(['version1.npy', 'names.npz', 'bf16.safetensors'])('every truncation of %s', async (name) => {
  const bytes = readFileSync(fixture(name));
  const format = name.split('.')[1];
  for (let length = 0; length < bytes.length; length += format === 'npz' ? 7 : 1) {
    await expectRefusal(bytes.subarray(0, length), /truncated|empty/, { format });
  }
});

test.each([
  ['pickled', /unsupported.npz: "pickled": .*pickled Python objects/],
  ['strings', /strings/],
  ['structured', /structured/],
  ['absent', /no array "absent". The file has "good", "pickled"/],
])('the array %s is refused, and what was loaded before it is freed', (key, cause) =>
  expectRefusal(fixture('unsupported.npz'), cause, { keys: ['good', key] }),
);

test('an unsupported array that is not asked for does no harm', async () => {
  expect(Object.keys(await load(device, fixture('unsupported.npz'), { keys: ['good'] }))).toEqual(['good']);
});

test.each([
  ['a huge shape', shaped('(1000000000000,)', 4), /truncated/],
  ['a shape whose product wraps', shaped('(2, 2, 5, 5581, 8681, 49477, 384773)', 16), /truncated/],
  ['a shape too small', shaped('(1,)', 8), /4 more bytes/],
  ['a negative length', shaped('(-1,)', 4), /no valid 'shape'/],
  ['too many axes', shaped(`(${'1,'.repeat(65)})`, 4), /65 axes/],
  ['no order', npy("{'descr': '<f4', 'shape': ()}", 4), /fortran_order/],
  ['a later version', Buffer.from('\x93NUMPY\x04\x00', 'latin1'), /version 4.0/],
  ['a huge header', Buffer.from('\x93NUMPY\x02\x00\xff\xff\xff\xff', 'latin1'), /header claims/],
  ['overlapping ranges', safetensors({ a: entry(0, 4), b: entry(0, 4) }, 4), /"b" overlaps/],
  ['a gap', safetensors({ a: entry(4, 8) }, 8), /gap/],
  ['surplus data', safetensors({ a: entry(0, 4) }, 8), /4 more bytes/],
  ['a range that does not fit the shape', safetensors({ a: entry(0, 4, [2]) }, 4), /needs 8 bytes/],
  ['a fractional length', safetensors({ a: entry(0, 4, [0.5, 2]) }, 4), /not a list of lengths/],
  ['a 4-bit float', safetensors({ a: entry(0, 1, [2], 'F4') }, 1), /unsupported dtype "F4"/],
  ['an entry that is null', safetensors({ a: null }, 0), /"a" lacks/],
  ['metadata that is not text', safetensors({ __metadata__: { n: 1 } }, 0), /metadata/],
  ['broken JSON', safetensors('{"a":', 0), /not JSON/],
  ['a Git LFS pointer', Buffer.from('version https://git-lfs.github.com/spec/v1\n'), /Git LFS/],
  ['text', Buffer.from('1,2,3\n4,5,6\n'), /not a .npy, .npz or .safetensors/],
  ['a number as the source', 5, /source must be/],
])('%s', async (_, source, cause) => {
  const { allocations } = device.stats();
  await expectRefusal(source, cause);
  expect(device.stats().allocations).toBe(allocations);
});

test('contents in another format than the one named', () =>
  expectRefusal(fixture('stored.npz'), /expected .npy, but this is .npz/, { format: 'npy' }));

test("the browser's checksum agrees with Node's, in parts", () => {
  const bytes = readFileSync(fixture('stored.npz'));
  for (const cut of [1, 2, 3, 100])
    expect(browserCrc32(bytes.subarray(cut), browserCrc32(bytes.subarray(0, cut), 0))).toBe(crc32(bytes));
});

test.each([false, true])('members that share their data are refused (compress: %s)', async (compress) => {
  const zeros = device.zeros([10]);
  const bytes = Buffer.from(await toBytes({ a: zeros, b: zeros }, { format: 'npz', compress }));
  // The second entry of the directory now points at the first member.
  bytes.writeUInt32LE(0, bytes.lastIndexOf('PK\x01\x02') + 42);
  await expectRefusal(bytes, /"b": .*damaged/);
});

test('a changed byte of data in an archive fails its checksum', async () => {
  const bytes = Buffer.from(await toBytes({ x: device.zeros([100_000]) }, { format: 'npz' }));
  bytes[200_000] = 1;
  await expectRefusal(bytes, /"x": .*damaged.*CRC/i);
});

test('a missing file is named', async () => {
  await expect(load(device, scratch('absent.npy'))).rejects.toThrow(/cannot read .*absent.npy: ENOENT/);
});

test.each(['version3.npy', 'compressed.npz', 'stored.npz', 'dtypes.safetensors'])(
  'a changed byte in %s loads, or is an error of ours',
  async (name) => {
    const original = readFileSync(fixture(name));
    const property = fc.asyncProperty(fc.nat(original.length - 1), fc.nat(255), async (place, byte) => {
      const result = await load(device, Uint8Array.from(original).with(place, byte)).catch((error) => error);
      if (result instanceof Error) expect(result).toBeInstanceOf(CustosError);
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  },
);

async function contentsOf(bytes) {
  const buffers = Object.entries(await load(device, bytes));
  return Promise.all(buffers.map(async ([name, buffer]) => [name, await contents(buffer)]));
}

test.each([
  ['NumPy stored', () => readFileSync(fixture('pair.npz'))],
  [
    'we compressed',
    () => toBytes({ weight: device.arange(2), b: device.zeros([0, 3]) }, { format: 'npz', compress: true }),
  ],
])('with any one bit flipped, an archive that %s loads the same or is a FormatError', async (_, make) => {
  const original = Uint8Array.from(await make());
  const expected = await contentsOf(original);
  expect(expected.map(([name]) => name)).toEqual(['weight', 'b']);
  for (let bit = 0; bit < 8 * original.length; bit++) {
    const flipped = original.with(bit >> 3, original[bit >> 3] ^ (1 << (bit & 7)));
    const found = await contentsOf(flipped).catch((error) => (error instanceof FormatError ? expected : String(error)));
    expect(found, `bit ${bit}`).toEqual(expected);
  }
});
