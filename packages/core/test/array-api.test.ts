/** The manual's table has each function of the Array API standard, and what it names exists. */
import { readFileSync } from 'node:fs';
import * as core from '@custos/core';
import * as fft from '@custos/core/fft';
import * as linalg from '@custos/core/linalg';
import { expect, test } from 'vitest';
import NAMES from './support/array-api-names.json' with { type: 'json' };

const page = readFileSync(new URL('../../../docs/coming-from.md', import.meta.url), 'utf8');
const section = page.split('\n## ').find((part) => part.startsWith('The Array API standard'));
const rows = [...section.matchAll(/^\| `(\S+)` +\| (.*?) +\|$/gm)].map(([, name, ours]) => [name, ours]);
const OWNERS = { x: core.DeviceBuffer.prototype, device: core.Device.prototype, core, fft, linalg };

test('the table has every function, once', () => {
  expect(rows.map(([name]) => name).sort()).toEqual(NAMES);
});

test('each has a counterpart, but for DLPack', () => {
  const lacking = rows.filter(([, ours]) => {
    const [, owner = 'core', name] = /^`(?:await )?(?:(\w+)\.)?(\w+)/.exec(ours) ?? [];
    return !(name in OWNERS[owner]);
  });
  expect(lacking).toEqual([['from_dlpack', 'none']]);
});
