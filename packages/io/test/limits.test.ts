import { readFileSync } from 'node:fs';
import { FormatError, ShapeError } from '@custos/core';
import { expect, test } from 'vitest';
import { inspect, load, toBytes } from '../dist/index.js';
import { flatten } from '../dist/tree.js';
import { device, expectRefusal, fixture, npy, safetensors } from './helpers.js';

const entry = (shape) => `{"a":{"dtype":"U8","data_offsets":[0,0],"shape":${shape}}}`;

test('a header that nests or swells past all reason is refused before it is parsed', async () => {
  await expectRefusal(safetensors(entry('['.repeat(100_000) + ']'.repeat(100_000)), 0), /nests past the limit of 32/);
  await expectRefusal(safetensors(entry(`[${'[],'.repeat(2 ** 21)}0]`), 0), /more values than the limit of 4194304/);
  for (const junk of [`"__metadata__":{${'"":0,'.repeat(2 ** 22)}"":0}`, `"a":{${'"":"",'.repeat(2 ** 22)}"":""}`]) {
    await expectRefusal(safetensors(`{${junk}}`, 0), /more values than the limit/);
  }
});

test('arrays and metadata are bounded only by the length of the header', async () => {
  const shape = Array(32).fill(0);
  const array = JSON.stringify({ dtype: 'U8', shape, data_offsets: [0, 0] });
  const arrays = Array.from({ length: 2 ** 17 }, (_, index) => `"a${index}":${array}`);
  const header = `{"__metadata__":{${'"":"",'.repeat(2 ** 22)}"last":"1"},${arrays.join()}}`;
  expect(await inspect(safetensors(header, 0), { keys: ['a131071'] })).toEqual({
    format: 'safetensors',
    arrays: { a131071: { dtype: 'u8', shape } },
    metadata: { '': '', last: '1' },
  });
});

test('a tree that shares no container may have any number of buffers', () => {
  expect(flatten({ all: Array(2 ** 19 + 1).fill(device.from(1)) }).size).toBe(2 ** 19 + 1);
});

test('an archive that claims millions of members is refused at the first', async () => {
  const bytes = readFileSync(fixture('zip64.npz'));
  bytes.writeUInt32LE(5_000_000, bytes.lastIndexOf('PK\x06\x06') + 32);
  const end = bytes.lastIndexOf('PK\x05\x06');
  bytes.fill(0xff, end + 8, end + 12);
  await expectRefusal(bytes, /no room for the 5000000 members/);
});

test('brackets and commas in text count for nothing', async () => {
  const metadata = { a: '\\', b: '"[{,'.repeat(100) };
  expect((await inspect(await toBytes({}, { format: 'safetensors', metadata }))).metadata).toEqual(metadata);
});

test("no message repeats a file's text whole", async () => {
  const long = 'x'.repeat(100_000);
  const empty = { dtype: 'U8', shape: [0], data_offsets: [0, 0] };
  for (const [header, options] of [
    [{ [long]: null }],
    [{ [long]: { ...empty, data_offsets: [1, 1] } }],
    [{ [long]: { ...empty, dtype: long } }],
    [{ a: { ...empty, shape: [long] } }],
    [{ [long]: empty }, { keys: [`${long}y`] }],
    [`{"${long}`],
  ]) {
    await expectRefusal(safetensors(header, 0), /^.{1,600}$/, options);
  }
});

test('an empty array of a billion rows loads, and is not made into a billion arrays', async () => {
  const x = await load(device, npy("{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000, 0)}", 0));
  expect(x.shape).toEqual([1e9, 0]);
  await expect(async () => x.toArray()).rejects.toThrow(ShapeError);
});

test('a tree that contains itself, or doubles at each level, is refused', async () => {
  const circle = { x: device.from(1) };
  circle.self = circle;
  let doubling = [];
  for (let round = 0; round < 40; round++) doubling = [doubling, doubling];
  for (const [tree, limit] of [
    [circle, /limit of 64, or contains itself/],
    [doubling, /more entries than the limit/],
  ]) {
    const error = await toBytes(tree, { format: 'safetensors' }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(FormatError);
    expect(error.message).toMatch(limit);
  }
});
