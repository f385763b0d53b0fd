// Memory that custos does not own. The owner works on the default stream, in the context that an open device left current.
import assert from 'node:assert/strict';
import { Buffer } from 'node:buffer';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import process from 'node:process';
import { fileURLToPath, URL } from 'node:url';

const folder = mkdtempSync(join(tmpdir(), 'custos-owner-'));
const [source, addon] = [fileURLToPath(new URL('owner.cc', import.meta.url)), join(folder, 'owner.node')];
execFileSync(process.env.CXX ?? 'c++', ['-fPIC', '-shared', source, '-o', addon, '-ldl']);
const call = createRequire(import.meta.url)(addon);
rmSync(folder, { recursive: true });

const bytesOf = (array) => Buffer.from(array.buffer, array.byteOffset, array.byteLength);

export function driver(name, ...args) {
  assert.equal(call(name, ...args.map((arg) => (ArrayBuffer.isView(arg) ? bytesOf(arg) : BigInt(arg)))), 0, name);
}

export function allocate(bytes, how = 'cuMemAlloc_v2', ...more) {
  const address = new BigUint64Array(1);
  driver(how, address, bytes, ...more);
  return address[0];
}

/** Between any two of addresses and typed arrays. */
export function copy(to, from, bytes) {
  driver('cuMemcpyAsync', to, from, bytes, 0);
  if (ArrayBuffer.isView(to) || ArrayBuffer.isView(from)) driver('cuStreamSynchronize', 0);
  return to;
}

export const upload = (array) => copy(allocate(array.byteLength), array, array.byteLength);

export const download = (address, length, Type = Float32Array) => [
  ...copy(new Type(length), address, length * Type.BYTES_PER_ELEMENT),
];

export const free = (address) => driver('cuMemFree_v2', address);
