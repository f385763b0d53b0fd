import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { publishedPackages, ROOT } from '../dist/workspace.js';

/** Runs `changeset version` on a copy of the manifests, and gives the packages whose version changed. */
function bumpedBy(name, level) {
  const copy = mkdtempSync(join(tmpdir(), 'custos-versions-'));
  onTestFinished(() => rmSync(copy, { recursive: true }));
  const manifests = ['packages', 'tools'].flatMap((group) =>
    readdirSync(join(ROOT, group))
      .filter((id) => readdirSync(join(ROOT, group, id)).includes('package.json'))
      .map((id) => join(group, id, 'package.json')),
  );
  for (const path of ['package.json', 'pnpm-workspace.yaml', '.changeset/config.json', ...manifests]) {
    cpSync(join(ROOT, path), join(copy, path));
  }
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'), 'junction');
  writeFileSync(join(copy, '.changeset/change.md'), `---\n'${name}': ${level}\n---\n\nA change.\n`);
  execFileSync(process.execPath, [join(ROOT, 'node_modules/@changesets/cli/bin.js'), 'version'], {
    cwd: copy,
    stdio: 'pipe',
  });

  const before = new Map(publishedPackages().map(({ manifest }) => [manifest.name, manifest.version]));
  return publishedPackages(copy)
    .filter(({ manifest }) => manifest.version !== before.get(manifest.name))
    .map(({ manifest }) => manifest.name);
}

test.each([
  ['@custos/cuda', 'minor'],
  ['@custos/cpu', 'major'],
  ['@custos/core', 'minor'],
])('a change of %s (%s) bumps nothing else', (name, level) => {
  expect(bumpedBy(name, level)).toEqual([name]);
});

test('a major of core, which leaves their peer range, does bump the backends', () => {
  expect(bumpedBy('@custos/core', 'major')).toEqual(expect.arrayContaining(['@custos/cpu', '@custos/cuda']));
});
