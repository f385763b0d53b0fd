import { execFile } from 'node:child_process';
import * as crypto from 'node:crypto';
import * as fs from 'node:fs';
import * as os from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { BinaryCache } from '../dist/backend.js';

const host = { fs, crypto, os };
const bytes = (value, length = 1000) => new Uint8Array(length).fill(value);
let root;
const entries = () => fs.readdirSync(join(root, 'test')).map((name) => join(root, 'test', name));

beforeEach(() => {
  root = fs.mkdtempSync(join(os.tmpdir(), 'custos-cache-'));
  vi.stubEnv('CUSTOS_CACHE_DIR', root);
});
afterEach(() => {
  vi.unstubAllEnvs();
  fs.rmSync(root, { recursive: true });
});

test('gives back a binary under its own key only', () => {
  new BinaryCache(host, 'test').set(['ab', 'c'], bytes(7));
  const cache = new BinaryCache(host, 'test');
  expect([...cache.get(['ab', 'c'])]).toEqual([...bytes(7)]);
  expect(cache.get(['a', 'bc'])).toBeUndefined();
});

test.each([
  ['emptied', () => new Uint8Array()],
  ['cut short', (entry) => entry.subarray(0, 500)],
  ['changed in one byte', (entry) => entry.with(700, 0)],
])('an entry that was %s is a miss, and is replaced', (_, damage) => {
  const cache = new BinaryCache(host, 'test');
  cache.set(['key'], bytes(7));
  fs.writeFileSync(entries()[0], damage(fs.readFileSync(entries()[0])));
  expect(cache.get(['key'])).toBeUndefined();
  cache.set(['key'], bytes(7));
  expect(cache.get(['key'])).toHaveLength(1000);
});

test('a folder that cannot be made is no error', () => {
  fs.writeFileSync(join(root, 'test'), 'a file in the way');
  const cache = new BinaryCache(host, 'test');
  cache.set(['key'], bytes(7));
  expect(cache.get(['key'])).toBeUndefined();
});

test('stays under its limit, drops what was used longest ago, and leaves other files alone', () => {
  const cache = new BinaryCache(host, 'test', 10_000);
  cache.set(['favourite'], bytes(1));
  fs.writeFileSync(join(root, 'test', 'notes.txt'), '');
  for (let i = 0; i < 30; i++) {
    for (const path of entries()) fs.utimesSync(path, 0, fs.statSync(path).mtimeMs / 1000 - 10);
    expect(cache.get(['favourite'])).toBeDefined();
    cache.set([`${i}`], bytes(i));
    expect(entries().reduce((sum, path) => sum + fs.statSync(path).size, 0)).toBeLessThanOrEqual(10_000);
  }
  expect(cache.get(['0'])).toBeUndefined();
  expect(entries()).toContain(join(root, 'test', 'notes.txt'));
});

test('processes that write one key at once always read a whole entry', async () => {
  const program = `
    import * as crypto from 'node:crypto'; import * as fs from 'node:fs'; import * as os from 'node:os';
    import { BinaryCache } from '${new URL('../dist/backend.js', import.meta.url)}';
    const cache = new BinaryCache({ fs, crypto, os }, 'test');
    let whole = 0;
    for (let i = 0; i < 100; i++) {
      cache.set(['key'], new Uint8Array(50_000).fill(i));
      if (cache.get(['key'])?.length === 50_000) whole++;
    }
    console.log(whole);`;
  const run = () => promisify(execFile)(process.execPath, ['--input-type=module', '-e', program]);
  expect((await Promise.all([run(), run()])).map(({ stdout }) => stdout.trim())).toEqual(['100', '100']);
  expect(entries()).toHaveLength(1);
});
