import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { builtContract, recordedContract, refreshedContract } from '../dist/contract.js';
import { ROOT } from '../dist/workspace.js';

const core = join(ROOT, 'packages/core');
const built = builtContract(core);

test("the contract's types are those recorded for its number; `npm run contract` records them", () => {
  expect(built).toEqual({ ...recordedContract(core), takenAt: built.takenAt });
});

test.each([
  ['a field of a kind', true, 'ir/kinds/gemm', 'readonly batch: number;', '$& readonly epilogue?: number;'],
  ['an operation', true, 'ir/node', '"erf"', '"erfc"'],
  ['a dtype', true, 'ir/dtype', '"bf16"', '"f8"'],
  ['a member of Backend', true, 'backend/contract', 'sync(): Promise<void>', 'sync(): void'],
  ['a member of Dialect', true, 'backend/gpu/dialect', 'interface Dialect {', '$& more(): void;'],
  ['a comment', false, 'backend/contract', '/** ', '/** Indeed. '],
  ['a helper', false, 'ir/dtype', 'isFloat', 'isReal'],
])('a change of %s changes the fingerprint: %s', (_, changes, file, before, after) => {
  const copy = mkdtempSync(join(tmpdir(), 'custos-contract-'));
  onTestFinished(() => rmSync(copy, { recursive: true }));
  for (const name of ['dist', 'package.json']) cpSync(join(core, name), join(copy, name), { recursive: true });
  const path = join(copy, 'dist', `${file}.d.ts`);
  const text = readFileSync(path, 'utf8');
  expect(text).toContain(before);
  writeFileSync(path, text.replaceAll(before, after));
  expect(builtContract(copy).fingerprint !== built.fingerprint).toBe(changes);
});

test('a released number keeps its types', () => {
  const recorded = { primitives: 3, fingerprint: 'old', takenAt: '0.1.0' };
  const changed = { ...recorded, fingerprint: 'new' };
  expect(refreshedContract(recorded, changed)).toEqual(changed);
  expect(refreshedContract(recorded, { ...recorded, takenAt: '0.2.0' })).toEqual(recorded);
  expect(() => refreshedContract(recorded, { ...changed, takenAt: '0.2.0' })).toThrow(/Raise PRIMITIVES_VERSION/);
  expect(() => refreshedContract(recorded, { ...changed, primitives: 2 })).toThrow(/was 3 already/);
  const raised = { primitives: 4, fingerprint: 'new', takenAt: '0.2.0' };
  expect(refreshedContract(recorded, raised)).toEqual(raised);
});
