import { execFileSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { publishedPackages, ROOT } from '../dist/workspace.js';

const packages = publishedPackages();
const dependents = packages.filter(({ manifest }) => manifest.peerDependencies?.['@custos/core']).map(({ id }) => id);
const pending = readdirSync(join(ROOT, '.changeset')).filter((name) => name.endsWith('.md'));

const changeset = (id, level) => `---\n'@custos/${id}': ${level}\n---\n\nA ${level} change of ${id}.\n`;
const changelogOf = ({ folder }) => readFileSync(join(folder, 'CHANGELOG.md'), 'utf8');

/** Runs `changeset version` on a copy of the packages' manifests, and gives the level at which each is released. */
function release(...changesets) {
  const copy = mkdtempSync(join(tmpdir(), 'custos-versions-'));
  onTestFinished(() => rmSync(copy, { recursive: true }));
  const files = packages.flatMap(({ id }) => [`packages/${id}/package.json`, `packages/${id}/CHANGELOG.md`]);
  for (const path of ['package.json', 'pnpm-workspace.yaml', '.changeset/config.json', ...files]) {
    if (existsSync(join(ROOT, path))) cpSync(join(ROOT, path), join(copy, path));
  }
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'), 'junction');
  changesets.forEach((text, i) => writeFileSync(join(copy, `.changeset/change-${i}.md`), text));
  const command = [join(ROOT, 'node_modules/@changesets/cli/bin.js'), 'version'];
  execFileSync(process.execPath, command, { cwd: copy, stdio: 'pipe' });

  const after = publishedPackages(copy);
  expectRangesToNameCore(after);
  const levels = after.flatMap(({ id, manifest }, i) => {
    const before = packages[i].manifest.version.split('.');
    const place = manifest.version.split('.').findIndex((number, place) => number !== before[place]);
    return place < 0 ? [] : [[id, ['major', 'minor', 'patch'][place]]];
  });
  return { levels: Object.fromEntries(levels), after };
}

function expectRangesToNameCore(all) {
  const [, minor] = all.find(({ id }) => id === 'core').manifest.version.split('.');
  const ranges = all.flatMap(({ manifest }) => manifest.peerDependencies?.['@custos/core'] ?? []);
  expect(ranges).toEqual(dependents.map(() => `^0.${minor}.0`));
  // The same holds for the other peers of @custos/models.
  const { peerDependencies } = all.find(({ id }) => id === 'models').manifest;
  for (const { manifest } of all.filter(({ manifest }) => manifest.name in peerDependencies))
    expect(peerDependencies[manifest.name]).toBe(`^${manifest.version.replace(/\d+$/, '0')}`);
}

const released = packages.filter(({ manifest }) => manifest.version !== '0.0.0');

test.each(released)('the changelog of $id begins with its version', (entry) => {
  expect(/^## (.*)/m.exec(changelogOf(entry))[1]).toBe(entry.manifest.version);
});

test.each([
  ['core', 'patch'],
  ['cuda', 'minor'],
  ['cpu', 'major'],
  ['conformance', 'minor'],
])('%s (%s) is released alone', (id, level) => {
  expect(release(changeset(id, level)).levels).toEqual({ [id]: level });
});

test("a backend released beside a patch of core still takes core's earlier patches", () => {
  expect(release(changeset('core', 'patch'), changeset('cpu', 'patch')).levels).toEqual({
    core: 'patch',
    cpu: 'patch',
  });
});

test('a minor of core is a minor of each package that names it, whose own changes are kept', () => {
  const { levels, after } = release(changeset('core', 'minor'), changeset('cuda', 'patch'));
  expect(dependents).toEqual(expect.arrayContaining(['cpu', 'cuda', 'opencl', 'wgpu', 'network']));
  expect(levels).toEqual(Object.fromEntries(['core', ...dependents].map((id) => [id, 'minor'])));
  expect(changelogOf(after.find(({ id }) => id === 'cuda'))).toContain('A patch change of cuda.');
});

test.runIf(pending.length > 0)('the pending changesets take no package to 1.0, and keep the ranges right', () => {
  const { levels } = release(...pending.map((name) => readFileSync(join(ROOT, '.changeset', name), 'utf8')));
  expect(Object.values(levels)).not.toContain('major');
});
