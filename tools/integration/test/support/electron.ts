/** Makes Node on Linux refuse external ArrayBuffers to the real addons, as Electron does. */
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** 22 is `napi_no_external_buffers_allowed`. */
const REFUSAL = 'extern "C" int napi_refuse_external_arraybuffer() { return 22; }';

/** Node's own symbols come before any library's. So it loads a copy of each addon, which asks for another name. */
const PRELOAD = `
  const { readFileSync, writeFileSync } = require('node:fs');
  const { dlopen } = process;
  process.dlopen = (module, path) => {
    const copy = require('node:path').join(__dirname, require('node:crypto').randomUUID() + '.node');
    const addon = readFileSync(path, 'latin1');
    if (!addon.includes('napi_create_external_arraybuffer')) throw new Error(path + ' lends in some other way');
    writeFileSync(copy, addon.replaceAll('napi_create_external_arraybuffer', 'napi_refuse_external_arraybuffer'), 'latin1');
    return dlopen(module, copy);
  };`;

/** The environment of such a process. Its files go in `folder`. */
export function refusingExternalBuffers(folder: string): Record<string, string> {
  const [library, preload] = [join(folder, 'refusal.so'), join(folder, 'preload.cjs')];
  execFileSync('c++', ['-shared', '-fPIC', '-xc++', '-', '-o', library], { input: REFUSAL });
  writeFileSync(preload, PRELOAD);
  return { LD_PRELOAD: library, NODE_OPTIONS: `--require ${JSON.stringify(preload)}` };
}
