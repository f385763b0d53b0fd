import { fileURLToPath } from 'node:url';
import { Device, DeviceUnavailableError } from '@custos/core';
import { backendOf, PRIMITIVES_VERSION, watchKernels } from '@custos/core/backend';
import { build } from 'rolldown';
import { expect, onTestFinished, test } from 'vitest';
import { openCpu } from './support/cpu.js';

/** A device on the CPU's backend, with some members replaced. */
async function deviceWith(members) {
  const backend = backendOf(await openCpu());
  for (const [name, value] of Object.entries(members)) Object.defineProperty(backend, name, { value });
  const device = new Device(backend);
  onTestFinished(() => device.dispose());
  return device;
}

test.each([
  [{ primitives: PRIMITIVES_VERSION - 1 }, /Update the cpu backend$/],
  [{ primitives: PRIMITIVES_VERSION + 1 }, /Update @custos\/core$/],
  [{ gemm: undefined }, /lists gemm in runs, and has no such method/],
])('a backend with %o is refused', async (members, message) => {
  const error = await deviceWith(members).catch((caught) => caught);
  expect(error).toBeInstanceOf(DeviceUnavailableError);
  expect(error.message).toMatch(message);
});

test.each([
  [{ runs: { gemm: ['f32'] } }, 'f32', ['gemm']],
  [{ runs: { gemm: ['f32'] } }, 'f16', ['map', 'gemm', 'map']],
  [{ runs: { gemm: ['f32'] } }, 'f64', ['reduce']],
  [{ runs: undefined, gemm: undefined }, 'f32', ['reduce']],
])('with %j, a product of %s is made of %j', async (members, dtype, expected) => {
  const device = await deviceWith(members);
  const x = device.from(
    [
      [1, 2],
      [3, 4],
    ],
    { dtype },
  );
  const kinds = [];
  watchKernels(device, ({ kind }) => kinds.push(kind));
  expect(await x.matmul(x).toArray()).toEqual([
    [7, 10],
    [15, 22],
  ]);
  expect(kinds).toEqual(expected);
});

test.each([
  ['index', '*', false],
  ['backend', '{ kindOf, planKernel, programOf }', false],
  ['backend', '{ validateKernel }', true],
])('a bundle of %s %s holds the validators: %s', async (entry, names, holds) => {
  const path = fileURLToPath(new URL(`../dist/${entry}.js`, import.meta.url));
  const program = {
    resolveId: (id) => (id === 'program' ? id : null),
    load: (id) => (id === 'program' ? `export ${names} from ${JSON.stringify(path)};` : null),
  };
  const { output } = await build({ input: 'program', plugins: [program], platform: 'browser', write: false });
  for (const rule of ['every node must be used', 'as BLAS takes them', 'exactly if it has checks']) {
    expect(output[0].code.includes(rule), rule).toBe(holds);
  }
});
