import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describeConformance } from '@custos/conformance/vitest';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { checkPreparing } from '../../../tools/integration/test/support/check-preparing.js';
import { refusingExternalBuffers } from '../../../tools/integration/test/support/electron.js';
import { Compiler } from '../dist/compiler.js';
import { CUDA } from '../dist/index.js';
import { includeFolders } from '../dist/libraries.js';

const entry = new URL('../dist/index.js', import.meta.url);
const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Whether `attempt` succeeds. A failure is an error if CUSTOS_REQUIRE names the requirement. */
async function available(requirement, attempt) {
  try {
    await attempt();
    return true;
  } catch (error) {
    if (process.env.CUSTOS_REQUIRE?.split(',').includes(requirement)) throw error;
    process.stderr.write(`The tests that need ${requirement} were not tried: ${error.message}\n`);
    return false;
  }
}

function run(command, args, env = {}) {
  const { status, stdout, stderr } = spawnSync(command, args, { encoding: 'utf8', env: { ...process.env, ...env } });
  expect(status, `${stdout}${stderr}`).toBe(0);
  return stdout;
}

const compiler = process.env.CXX ?? 'c++';
const hasCard = await available('cuda', async () => (await CUDA.open()).dispose());
const hasNvrtc = await available('nvrtc', () => Compiler.load(13000, 90));
const hasHeaders = await available('cuda-headers', () => {
  const missing = ['cuda.h', 'nvrtc.h', 'cublasLt.h'].filter(
    (name) => !includeFolders().some((folder) => existsSync(join(folder, name))),
  );
  if (missing.length > 0) throw new Error(`found no ${missing.join(', ')}; set CUDA_PATH to a CUDA toolkit`);
});

test.runIf(hasHeaders)("our declarations agree with NVIDIA's headers", () => {
  const includes = includeFolders().map((folder) => `-I${folder}`);
  run(compiler, ['-std=c++17', '-fsyntax-only', ...includes, here('declarations.cc')]);
});

test("buffers, arrays and the device have the types of accel's contracts, which reject another dtype", () => {
  const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  const options = '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --lib es2023,esnext.disposable';
  run(process.execPath, [tsc, ...options.split(' '), here('types.ts')]);
});

test('without a card, the list is empty and open says what is missing', () => {
  const program = `import { CUDA } from '${entry}';
    console.log(await CUDA.list(), await CUDA.open().catch(String));`;
  const output = run(process.execPath, ['--input-type=module', '-e', program], { CUDA_VISIBLE_DEVICES: '-1' });
  expect(output).toMatch(/^\[\] DeviceUnavailableError: cuda: .*NVIDIA driver.*CUDA 12 or later/);
});

describe.runIf(hasNvrtc && process.platform === 'linux')('on a stand-in for the driver', () => {
  let folder;
  const standIn = () => ({
    LD_LIBRARY_PATH: `${folder}:${process.env.LD_LIBRARY_PATH ?? folder}`,
    CUSTOS_CACHE_DIR: folder,
  });
  const check = (name, env = {}, options = []) =>
    run(process.execPath, [...options, here(`stand-in/${name}.check.js`)], { ...standIn(), ...env });

  function buildStandIn(name, library) {
    const [source, defaults] = [here(`stand-in/${name}.cc`), join(folder, 'defaults.o')];
    run(compiler, ['-std=c++17', '-fPIC', '-DDEFAULTS', '-c', source, '-o', defaults]);
    run(compiler, ['-std=c++17', '-fPIC', '-shared', source, defaults, '-o', join(folder, library)]);
  }

  beforeAll(() => {
    folder = mkdtempSync(join(tmpdir(), 'custos-cuda-'));
    buildStandIn('driver', 'libcuda.so.1');
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  test('the backend', () => check('backend'));
  test('the backend, where external ArrayBuffers are refused', () => check('backend', refusingExternalBuffers(folder)));
  test('memory that another library owns', () => check('wrap'));
  test.runIf(hasHeaders)("users' kernels find the toolkit's headers", () => check('headers'));
  test('prepare compiles off the event loop', () => checkPreparing(entry, 'CUDA', standIn()));
  test('prepare loads cuBLAS on another thread, once', () => {
    mkdirSync(join(folder, 'lib'));
    buildStandIn('blas', 'lib/libcublasLt.so.13');
    const program = `import { CUDA } from '${entry}';
      const device = await CUDA.open(), x = device.empty([8, 8], { dtype: 'f16' });
      const cube = device.compile(() => x.matmul(x).matmul(x.T));
      await cube.prepare();
      console.log(device.stats().compiles);`;
    const env = { ...standIn(), CUDA_HOME: process.env.CUDA_PATH ?? process.env.CUDA_HOME, CUDA_PATH: folder };
    expect(run(process.execPath, ['--input-type=module', '-e', program], env)).toBe('on another thread\n0\n');
  });
  test('NVRTC compiles kernels of every kind', () => check('compiling'));
  test('NVRTC compiles the operations for a card before Ampere', () =>
    check('compiling', { STAND_IN_ARCHITECTURE: '75' }, ['--test-name-pattern=every operation']));
});

describe.runIf(hasCard)('on the card', () => {
  test('prepare compiles off the event loop', () => checkPreparing(entry, 'CUDA'));
  test.each(readdirSync(here('gpu')))('%s', (name) => run(process.execPath, [here(`gpu/${name}`)]));
});

describeConformance('cuda', (options) => CUDA.open(options));
