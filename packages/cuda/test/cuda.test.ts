import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describeConformance } from '@custos/conformance/vitest';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { checkPreparing } from '../../../tools/integration/test/support/check-preparing.js';
import { refusingExternalBuffers } from '../../../tools/integration/test/support/electron.js';
import { GEMM_TYPES } from '../dist/blas.js';
import { Compiler } from '../dist/compiler.js';
import * as DNN from '../dist/cudnn/constants.js';
import { CUDA } from '../dist/index.js';
import { includeFolders } from '../dist/libraries.js';

const entry = new URL('../dist/index.js', import.meta.url);
const core = new URL('../../core/dist/index.js', import.meta.url);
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

function run(command, args, env = {}, input = '') {
  const { status, stdout, stderr } = spawnSync(command, args, {
    encoding: 'utf8',
    env: { ...process.env, ...env },
    input,
  });
  expect(status, `${stdout}${stderr}`).toBe(0);
  return stdout;
}

const compiler = process.env.CXX ?? 'c++';
const hasCard = await available('cuda', async () => (await CUDA.open()).dispose());
const hasNvrtc = await available('nvrtc', () => Compiler.load(13000, 90));
const hasThese = (...headers) =>
  available('cuda-headers', () => {
    const missing = headers.filter((name) => !includeFolders().some((folder) => existsSync(join(folder, name))));
    if (missing.length > 0) throw new Error(`found no ${missing.join(', ')}; set CUDA_PATH to a CUDA toolkit`);
  });
const hasHeaders = await hasThese('cuda.h', 'nvrtc.h', 'cublasLt.h', 'cufftXt.h');
const hasSolverHeaders = await hasThese('cusolverDn.h', 'cusparse.h');
const hasDnnHeaders = await hasThese('cudnn_graph.h');

/** A line of C++ for each value that TypeScript has from a header. */
function sameValues() {
  const same = (table, name) =>
    Object.entries(table).map(([key, value]) => `SAME(${[value].flat()[0]}, ${name(key)});`);
  const dnn = (table, prefix, suffix = '') => same(table, (key) => `CUDNN_${prefix}${key}${suffix}`);
  const blas = same(GEMM_TYPES, (dtype) => `CUDA_R_${dtype.replace(/(\D+)(\d+)/, '$2$1').toUpperCase()}`);
  if (!hasDnnHeaders) return blas;
  return [
    ...blas,
    ...dnn(DNN.KINDS, 'BACKEND_', '_DESCRIPTOR'),
    ...dnn(DNN.TYPES, 'TYPE_'),
    ...dnn(DNN.ATTRIBUTES, 'ATTR_'),
    ...dnn(DNN.DATA_TYPES, 'DATA_'),
    ...dnn(DNN.POINTWISE_MODES, 'POINTWISE_'),
    ...dnn(DNN.REDUCERS, 'REDUCE_TENSOR_'),
    ...dnn(DNN.NOTES, 'NUMERICAL_NOTE_'),
    ...dnn(DNN.OTHERS, ''),
  ];
}

test.runIf(hasHeaders)("our declarations agree with NVIDIA's headers", () => {
  const options = [...includeFolders().map((folder) => `-I${folder}`), ...(hasDnnHeaders ? ['-DWITH_CUDNN'] : [])];
  if (hasSolverHeaders) options.push('-DWITH_CUSOLVER');
  const source = [`#include "${here('declarations.cc')}"`, ...sameValues()].join('\n');
  run(compiler, ['-std=c++17', '-fsyntax-only', ...options, '-xc++', '-'], {}, source);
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
  const withLibraries = () => ({
    CUDA_HOME: process.env.CUDA_PATH ?? process.env.CUDA_HOME,
    CUDA_PATH: folder,
    LD_LIBRARY_PATH: `${folder}/newer:${standIn().LD_LIBRARY_PATH}`,
  });
  /** What a program prints, with stand-ins for the libraries too. */
  const printed = (body, env = {}) => {
    const program = `import { attention, conv } from '${core}'; import { CUDA } from '${entry}'; ${body}`;
    return run(process.execPath, ['--input-type=module', '-e', program], { ...standIn(), ...withLibraries(), ...env });
  };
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
    for (const place of ['lib', 'newer']) mkdirSync(join(folder, place));
    buildStandIn('blas', 'lib/libcublasLt.so.13');
    buildStandIn('solver', 'lib/libcusolver.so.12');
    buildStandIn('fft', 'lib/libcufft.so.12');
    // The newer copy is the one that is looked for later.
    for (const [place, version] of [
      ['lib', '9.1.0'],
      ['newer', '9.99.0'],
    ]) {
      buildStandIn('dnn', `${place}/libcudnn_graph.so.${version}`);
      symlinkSync(`libcudnn_graph.so.${version}`, join(folder, place, 'libcudnn_graph.so.9'));
    }
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  test('the backend', () => check('backend'));
  test('the backend, where external ArrayBuffers are refused', () => check('backend', refusingExternalBuffers(folder)));
  test('memory that another library owns', () => check('wrap'));
  test.runIf(hasHeaders)("users' kernels find the toolkit's headers", () => check('headers'));
  test('prepare compiles off the event loop', () => checkPreparing(entry, 'CUDA', standIn()));
  test('prepare loads cuBLAS on another thread, once', () => {
    const program = `const device = await CUDA.open({ cublas: 'always' }), x = device.empty([8, 8], { dtype: 'f16' });
      const cube = device.compile(() => x.matmul(x).matmul(x.T));
      await cube.prepare();
      console.log(device.stats().compiles);`;
    expect(printed(program)).toBe('on another thread\n0\n');
  });
  test("prepare chooses cuDNN's engine on another thread, and a later process finds the choice on disk", () => {
    const program = `const device = await CUDA.open({ cudnn: 'always' });
      const x = device.empty([1, 2, 64, 64], { dtype: 'f16' }), attend = device.compile(() => attention(x, x, x));
      await attend.prepare();
      attend();
      console.log(attend.explain().match(/run by .*/)[0]);`;
    expect(printed(program)).toBe('search on another thread\nrun by cuDNN\n');
    expect(printed(program)).toBe('run by cuDNN\n');
  });
  test('libraries says where the newest cuDNN is, or what is wrong with it', () => {
    const program = 'console.log((await CUDA.open()).libraries().cuDNN);';
    expect(printed(program)).toBe(`9.19.0, ${folder}/newer/libcudnn_graph.so.9\n`);
    expect(printed(program, { STAND_IN_DNN_VERSION: '90100' })).toMatch(
      /cuDNN 9\.1\.0 .* 9\.16\.0 or later.*pip install/,
    );
  });
  test('what goes to the libraries', () => check('libraries', withLibraries()));
  test('what goes to cuSOLVER', () => check('linalg', withLibraries()));
  test('a compiled function calls cuSOLVER at each replay, and never captures it', () => {
    const program = `import { cholesky } from '${new URL('linalg.js', core)}';
      const device = await CUDA.open({ cusolver: 'always' }), x = device.empty([8, 8]);
      const twice = device.compile(() => cholesky(cholesky(x.exp()).slice([1], [1]).sin()).cos(), { frozen: true });
      for (const _ of device.range(4)) twice();
      console.log(device.libraries().cuSOLVER);`;
    expect(printed(program)).toBe(`${'potrf 8\npotrf 7\n'.repeat(4)}${folder}/lib/libcusolver.so.12\n`);
  });
  test('NVRTC compiles kernels of every kind', () => check('compiling'));
  test.each(['80', '90'])('NVRTC compiles the kernels on tensor cores for sm_%s', (architecture) =>
    check('tensor-cores', { STAND_IN_ARCHITECTURE: architecture }),
  );
  test('NVRTC compiles the operations for a card before Ampere', () =>
    check('compiling', { STAND_IN_ARCHITECTURE: '75' }, ['--test-name-pattern=every operation']));
});

describe.runIf(hasCard)('on the card', () => {
  test('prepare compiles off the event loop', () => checkPreparing(entry, 'CUDA'));
  test.each(readdirSync(here('gpu')))('%s', (name) => run(process.execPath, [here(`gpu/${name}`)]));
});

describeConformance('cuda', (options) => CUDA.open(options));
