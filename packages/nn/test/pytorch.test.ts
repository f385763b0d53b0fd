import { fileURLToPath } from 'node:url';
import { valueAndGrad } from '@custos/core';
import { CPU } from '@custos/cpu';
import { load } from '@custos/io';
import { blank, clipByGlobalNorm, SGD } from '@custos/nn';
import { afterAll, describe, expect, test } from 'vitest';
import { CASES } from './cases.js';
import { FORMS } from './support.js';

const device = await CPU.open({ threads: 1 });
afterAll(() => device.dispose());
const stored = await load(device, fileURLToPath(new URL('pytorch.safetensors', import.meta.url)));

const under = (prefix) =>
  Object.fromEntries(
    Object.entries(stored).flatMap(([key, value]) =>
      key.startsWith(prefix) ? [[key.slice(prefix.length), value]] : [],
    ),
  );

async function expectClose(what, values, expected) {
  const wanted = [...(await expected.read())].map(Number);
  expect(values.length, what).toBe(wanted.length);
  const errors = wanted.map((value, place) => Math.abs(values[place] - value) / (1 + Math.abs(value)));
  expect(Math.max(...errors), what).toBeLessThan(1e-5);
}

describe.each(Object.keys(FORMS))('20 steps follow PyTorch, %s', (form) => {
  test.each(Object.keys(CASES))('%s', async (name) => {
    const { model: make, loss, clip, optimizer: optimize = (p) => new SGD(p, { lr: 0.1 }) } = CASES[name];
    const [start, inputs, end, results] = ['start', 'inputs', 'end', 'results'].map((part) =>
      under(`${name}/${part}/`),
    );
    using model = make(form === 'eager' ? device.rng(1) : blank(device.rng(1)));
    model.load(start);
    using optimizer = optimize(model.parameters());
    // As arguments, the frozen form gets copies of the module and the optimiser.
    const step = FORMS[form](device, (net, stepper, batch) => {
      const { value, grads } = valueAndGrad(() => loss(net, batch, { training: true }), net.parameters());
      stepper.step(clip ? clipByGlobalNorm(grads, clip).grads : grads);
      return value;
    });
    const [losses, allocations] = [[], []];
    for (const _ of device.range(20)) {
      losses.push(await step(model, optimizer, inputs).item());
      allocations.push(device.stats().allocations);
    }
    await expectClose('losses', losses, results.losses);
    await expectClose('evaluated', await loss(model, inputs, { training: false }).read(), results.evaluated);
    expect([...model.describe().keys()].sort()).toEqual(Object.keys(end).sort());
    for (const [key, buffer] of Object.entries(model.state())) await expectClose(key, await buffer.read(), end[key]);
    expect(allocations.at(-1)).toBe(allocations[3]);
    if (form !== 'eager') expect(step.traces).toBe(1);
  });
});
