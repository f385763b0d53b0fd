/** The real NumPy and safetensors read what we write. CUSTOS_PYTHON names an interpreter that has them. */
import { execFileSync, spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { load, save } from '../dist/index.js';
import { device, fixture, NAMES, scratch, VALUES } from './helpers.js';

const python = process.env.CUSTOS_PYTHON ?? 'python3';
const installed = spawnSync(python, ['-c', 'import numpy, safetensors']).status === 0;
const required = process.env.CUSTOS_REQUIRE?.split(',').includes('python');
if (!installed) console.warn('Not tried: reading our files in Python. Install them: pip install numpy safetensors');

const fullName = (dtype) => dtype.replace(/^[iuf]/, (kind) => ({ i: 'int', u: 'uint', f: 'float' })[kind]);
const matrix = (dtype) => [fullName(dtype), [2, 3], VALUES[dtype].map(String)];

test.runIf(installed || required).each([
  ['one.npy', {}],
  ['stored.npz', {}],
  ['compressed.npz', { compress: true }],
  ['model.safetensors', { metadata: { note: 'größe "x"' } }],
])('Python reads %s', async (name, options) => {
  const buffers = await load(device, fixture('stored.npz'));
  const entries = name.endsWith('.npy')
    ? [['', buffers.f16, matrix('f16')]]
    : [
        ...Object.keys(VALUES).map((dtype) => [dtype, buffers[dtype], matrix(dtype)]),
        ...NAMES.map((key) => [key, buffers.f32, matrix('f32')]),
        ['scalar', device.from(3), ['float32', [], ['3']]],
        ['empty', device.zeros([0, 2]), ['float32', [0, 2], []]],
      ];
  await save(scratch(name), name.endsWith('.npy') ? buffers.f16 : Object.fromEntries(entries), options);

  const script = fileURLToPath(new URL('read_back.py', import.meta.url));
  const { arrays, metadata } = JSON.parse(execFileSync(python, [script, scratch(name)], { encoding: 'utf8' }));
  expect(new Map(Object.entries(arrays))).toEqual(new Map(entries.map(([key, , expected]) => [key, expected])));
  expect(metadata).toEqual(options.metadata ?? null);
});
