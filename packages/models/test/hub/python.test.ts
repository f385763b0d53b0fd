/** The real huggingface_hub shares the cache. CUSTOS_PYTHON names an interpreter that has it. */
import { execFile, spawnSync } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test, vi } from 'vitest';
import { commit, hub, loadScale, open, REPO, SIZE } from './setup.js';

const python = process.env.CUSTOS_PYTHON ?? 'python3';
const installed = spawnSync(python, ['-c', 'import huggingface_hub']).status === 0;
const tried = installed || process.env.CUSTOS_REQUIRE?.split(',').includes('python');
if (!tried) console.warn("Not tried: sharing the Hub's cache with Python. Install it: pip install huggingface_hub");

async function run(program: string) {
  const preamble = `import json, os, huggingface_hub as hf\nREPO = '${REPO}'\n`;
  const env = { ...process.env, HF_HUB_DISABLE_XET: '1', HF_HUB_DISABLE_TELEMETRY: '1', NO_PROXY: '127.0.0.1' };
  return JSON.parse((await promisify(execFile)(python, ['-c', preamble + program], { env })).stdout);
}

test.runIf(tried)('Python uses what we cached, offline and online', async () => {
  await loadScale();
  const source = await open();
  await Promise.all([source.text('sub folder/é #1.txt'), source.optionalText('none.json')]);
  const found = await run(`
sizes = [os.path.getsize(hf.hf_hub_download(REPO, name, local_files_only=offline))
         for offline in (True, False) for name in ('model.safetensors', 'sub folder/é #1.txt')]
cache = hf.scan_cache_dir()
[repo] = cache.repos
missing = hf.try_to_load_from_cache(REPO, 'none.json') is hf._CACHED_NO_EXIST
print(json.dumps([sizes, len(cache.warnings), repo.nb_files, repo.refs['main'].commit_hash, missing]))`);
  expect(found).toEqual([[SIZE, 4, SIZE, 4], 0, 3, commit, true]);
  expect(hub.downloads()).toEqual(['all']);
});

test.runIf(tried)('we use what Python cached, online and offline', async () => {
  await run(`
for name in ('config.json', 'model.safetensors'): hf.hf_hub_download(REPO, name)
try: hf.hf_hub_download(REPO, 'modules.json')
except hf.errors.EntryNotFoundError: print(0)`);
  vi.stubEnv('HF_HUB_OFFLINE', 'true');
  expect([await loadScale(), await (await open()).optionalJson('modules.json')]).toEqual([1, undefined]);
  vi.stubEnv('HF_HUB_OFFLINE', undefined);
  expect([await loadScale(), hub.downloads()]).toEqual([1, ['all']]);
});
