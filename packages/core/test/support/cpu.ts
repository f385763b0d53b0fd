import { tree } from '@custos/core';
import { backendOf, validateKernel, watchKernels } from '@custos/core/backend';
import { CPU } from '@custos/cpu';
import { expect, onTestFinished } from 'vitest';

/** A CPU device for one test, or with `afterAll` for a file. Every kernel that it is handed is validated. */
export async function openCpu(options = {}, atEnd = onTestFinished) {
  const device = await CPU.open(options);
  atEnd(() => device.dispose());
  const { info, limits, runs } = backendOf(device);
  watchKernels(device, (kernel) => validateKernel(kernel, { ...info, limits, runs }));
  return device;
}

export function launchesOf(device, run) {
  const before = device.stats().launches;
  run();
  return device.stats().launches - before;
}

export async function valuesOf(buffer) {
  return [...(await buffer.read())];
}

/** The values of every buffer in a tree, end to end. */
export async function allValuesOf(root) {
  return (await Promise.all(Object.values(tree.flatten(root)).map(valuesOf))).flat();
}

export async function expectClose(actual, expected, digits = 10) {
  const wanted = await allValuesOf(expected);
  expect(wanted.length).toBeGreaterThan(0);
  expect(await allValuesOf(actual)).toEqual(wanted.map((value) => expect.closeTo(value, digits)));
}

/** The three ways to run a function. */
export const FORMS = [
  ['eager', (_, fn) => fn],
  ['compiled', (device, fn) => device.compile(fn)],
  ['frozen', (device, fn) => device.compile(fn, { frozen: true })],
];
