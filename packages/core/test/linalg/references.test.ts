// Values from SciPy and derivatives from PyTorch, as make_fixtures.py stored them.
import { readFileSync } from 'node:fs';
import { jvp, stack, valueAndGrad, vmap } from '@custos/core';
import * as linalg from '@custos/core/linalg';
import { afterAll, describe, expect, test } from 'vitest';
import { expectClose, FORMS, openCpu, valuesOf } from '../support/cpu.js';

const cases = JSON.parse(readFileSync(new URL('fixtures.json', import.meta.url), 'utf8'));

function complement(a, basis) {
  const rest = basis.slice(null, [a.shape[1]]);
  return rest.matmul(rest.T);
}

const CALLS = {
  ...linalg,
  'cholesky upper': (a) => linalg.cholesky(a, { upper: true }),
  'qr complement': (a) => complement(a, linalg.qr(a, { mode: 'complete' }).q),
  svd: (a) => linalg.svd(a, { fullMatrices: false }),
  'svd complement': (a) => complement(a, linalg.svd(a).u),
  'solveTriangular lower': (a, b) => linalg.solveTriangular(a, b, { upper: false }),
  'solveTriangular upper unit': (a, b) => linalg.solveTriangular(a, b, { upper: true, unitDiagonal: true }),
  matrixPower: (a) => linalg.matrixPower(a, -3),
  cross: (a, b) => linalg.cross(a, b, { axis: -2 }),
  diagonal: (a) => linalg.diagonal(a, { offset: -1 }),
  trace: (a) => linalg.trace(a, { offset: 1 }),
  vectorNorm: (a) => linalg.vectorNorm(a, { ord: 3, axis: [0, 2] }),
};
for (const [name, ord] of Object.entries({ fro: 'fro', nuc: 'nuc', inf: Infinity, '-inf': -Infinity }))
  CALLS[`matrixNorm ${name}`] = (a) => linalg.matrixNorm(a, { ord });
for (const ord of [1, -1, 2, -2]) CALLS[`matrixNorm ${ord}`] = (a) => linalg.matrixNorm(a, { ord });

const listed = (results) => ('shape' in results ? [results] : Object.values(results));
const weightsOf = (x) => x.device.arange(x.size, { dtype: 'f64' }).cos().reshape(x.shape);
const weighted = (buffers) => buffers.map((x) => x.mul(weightsOf(x)).sum()).reduce((sum, x) => sum.add(x));

async function expectStored(found, stored) {
  expect(found.map(({ shape }) => shape)).toEqual(stored.map(({ shape }) => shape));
  for (const [place, { values }] of stored.entries()) {
    const size = Math.max(1, ...values.map(Math.abs));
    const own = (await valuesOf(found[place])).map((value) => value / size);
    expect(own).toEqual(values.map((value) => expect.closeTo(value / size, 9)));
  }
}

describe.each(['native', 'js'])('on the %s engine', async (engine) => {
  const device = await openCpu({ engine }, afterAll);
  const title = ({ name, inputs }) => `${name} of ${inputs.map(({ shape }) => shape.join('×')).join(' and ')}`;
  // The JS engine has the routines as loops of operations. The rules around them are the same.
  const chosen = cases.filter(({ name }, place) => engine === 'native' || name !== cases[place - 1]?.name);

  test.each(chosen.map((entry, place) => [title(entry), entry, place]))('%s', async (_, entry, place) => {
    const inputs = entry.inputs.map(({ shape, values }) => device.from(values, { shape, dtype: 'f64' }));
    const call = (...x) => listed(CALLS[entry.name](...x));
    const first = (...x) => valueAndGrad(() => weighted(call(...x)), x).grads;
    const second = (...x) => valueAndGrad(() => weighted(first(...x)), x).grads;
    const run = (fn) => FORMS[place % FORMS.length][1](device, fn)(...inputs);
    await expectStored(run(call), entry.values);
    await expectStored(run(first), entry.first);
    const lanes = inputs.map((x, input) => (input === 0 ? stack([x.mul(2), x]) : x));
    const inAxes = inputs.map((_, input) => (input === 0 ? 0 : null));
    const lastLane = (results) => results.map((x) => x.slice(1));
    await expectStored(lastLane(vmap(call, { inAxes })(...lanes)), entry.values);
    if (engine === 'js') return;

    if (entry.second) await expectStored(run(second), entry.second);
    await expectStored(lastLane(vmap(first, { inAxes })(...lanes)), entry.first);
    const total = () => weighted(lastLane(vmap(call, { inAxes })(...lanes)));
    await expectStored(lastLane([valueAndGrad(total, lanes[0]).grads]), entry.first.slice(0, 1));
    const { tangent } = jvp(() => weighted(call(...inputs)), inputs, inputs.map(weightsOf));
    await expectClose(tangent, weighted(first(...inputs)), 7);
  });
});
