/** What the Linux addons ask of the system, and what they show to it. `.ci/addons` loads them on an old one. */
import { execFileSync } from 'node:child_process';
import { isAbsolute } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';

const run = (command, ...args) =>
  execFileSync(command, args, { encoding: 'utf8', env: { ...process.env, LC_ALL: 'C' } });

describe.runIf(process.platform === 'linux').each(['cpu', 'cuda', 'distributed', 'opencl'])('the addon of %s', (id) => {
  const addon = fileURLToPath(
    new URL(`../../${id}/prebuilds/linux-${process.arch}/custos_${id}.node`, import.meta.url),
  );

  test("needs none of the system's C++ library", ({ skip }) => {
    const archive = run(process.env.CXX ?? 'c++', '-print-file-name=libstdc++.a');
    skip(!isAbsolute(archive) && !process.env.CUSTOS_REQUIRE, 'the compiler has no static libstdc++');
    const needs = run('readelf', '--dynamic', '--version-info', '--wide', addon);
    expect(needs).toContain('libc.so');
    expect(needs).not.toMatch(/libstdc\+\+|GLIBCXX|CXXABI/);
  });

  test("exports only Node-API's entry points", () => {
    const symbols = run('nm', '--dynamic', '--defined-only', addon).match(/\S+$/gm);
    expect(symbols.sort()).toEqual(['napi_register_module_v1', 'node_api_module_get_api_version_v1']);
  });

  test('stays loaded when a worker ends, and names no folder of the machine that built it', () => {
    const entries = run('readelf', '--dynamic', addon);
    expect(entries).toContain('NODELETE');
    expect(entries).not.toMatch(/RPATH|RUNPATH/);
  });
});
