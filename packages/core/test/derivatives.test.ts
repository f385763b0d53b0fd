/** The derivatives of every operation, against central differences in `f64`. */
import * as core from '@custos/core';
import { concat, DeviceBuffer, hessian, jacobian, jvp, valueAndGrad, vjp } from '@custos/core';
import { afterAll, expect, test } from 'vitest';
import { openCpu } from './support/cpu.js';
import { buffersFor, expectNear, isFloat, numbersOf, OPERATIONS, TABLE } from './support/references.js';

const device = await openCpu({}, afterAll);

test('the table has every operation', () => {
  const others = `constructor dtype shape size device ptr ident headAddress memoryType bufferId toString keep unkeep
    dispose read toArray item to withHostView write fill clear assign put copyFrom copyTo DTYPES openFirst execOnCpu tree
    ndim filter nonzero unique emptyLike finfo iinfo isDType resultType canCast
    complex real imag conj angle
    valueAndGrad vjp jvp jacobian hessian vmap checkpoint scan cond whileLoop customGrad`.split(/\s+/);
  const listed = Object.keys(OPERATIONS).map((name) => name.split(',')[0]);
  const functions = Object.keys(core).filter((name) => /^[a-z]/.test(name));
  const names = [...Object.getOwnPropertyNames(DeviceBuffer.prototype), ...functions];
  expect(names.filter((name) => !listed.includes(name) && !others.includes(name))).toEqual([]);
});

const STEP = 2 ** -19;

/** The derivative of `fn` at `z` along `direction`. */
async function difference(fn, z, direction) {
  const [above, below] = await z.device.scope(() =>
    Promise.all([STEP, -STEP].map((step) => numbersOf(fn(direction.mul(step).add(z))))),
  );
  return above.map((value, i) => (value - below[i]) / (2 * STEP));
}

/** In the order of `jacobian`. */
async function differences(fn, z) {
  const basis = z.device.eye(z.size, { dtype: 'f64' });
  const columns = await Promise.all(Array.from({ length: z.size }, (_, i) => difference(fn, z, basis.slice(i))));
  return columns[0].flatMap((_, row) => columns.map((column) => column[row]));
}

const gradientOf = (fn) => (z) => valueAndGrad(() => fn(z), [z]).grads[0];
const tangentOf = (fn, direction) => (z) => jvp(() => fn(z), [z], [direction]).tangent;

// Differences see through `detach`. PyTorch's values hold those rows.
const differentiable = TABLE.filter(([, [inputs, run]]) => /[fp]/.test(inputs) && !/detach/.test(String(run)));

test.each(differentiable)('%s', async (name, row) => {
  const inputs = buffersFor(device, row, 'f64');
  const floats = inputs.filter(isFloat);
  const waves = (length) => device.arange(length, { dtype: 'f64' }).sin();
  const check = async (found, expected, what) => expectNear(await numbersOf(found), await expected, 1e-7, what);

  // As a function of one vector, with an element to spare.
  const z = concat([...floats, waves(1)], null);
  const fn = (all) => {
    let end = 0;
    const y = row[1](...inputs.map((x) => (isFloat(x) ? all.slice([end, (end += x.size)]).reshape(x.shape) : x)));
    return y.reshape([y.size]).cast('f64');
  };
  const y = fn(z);
  const slopes = await differences(fn, z);
  const [weights, direction] = [waves(y.size), waves(z.size).add(0.5)];

  // A longer input makes `jacobian` go backward, and a longer value forward.
  const long = z.pad([0, y.size]);
  await check(jacobian(() => fn(long), long).slice(null, [0, z.size]), slopes, 'jacobian, backward');
  await check(jacobian(() => fn(z).pad([0, z.size + 1]), z).slice([0, y.size]), slopes, 'jacobian, forward');
  await check(tangentOf(fn, direction)(z), difference(fn, z, direction), 'jvp');

  // Alone, an input takes another path through the rule than among the others.
  const pulled = weights.matmul(device.from(slopes, { shape: [y.size, z.size], dtype: 'f64' }));
  let end = 0;
  for (const x of floats) {
    const { grads } = vjp(
      () =>
        row[1](...inputs)
          .cast('f64')
          .reshape([y.size]),
      [x],
      weights,
    );
    expect(grads[0].shape).toEqual(x.shape);
    await check(grads[0], numbersOf(pulled.slice([end, (end += x.size)])), 'vjp');
  }

  const losses = {
    'of a loss': (at) => fn(at).add(weights).sin().sum(),
    'where every cotangent is 0': (at) => fn(at).sub(y).pow(2).sum(),
  };
  for (const [what, loss] of Object.entries(losses))
    await check(
      hessian(() => loss(z), z),
      differences(gradientOf(loss), z),
      `hessian ${what}`,
    );

  // Once for each operation, and not for each of its forms.
  if (name.includes(',')) return;
  const loss = losses['of a loss'];
  const twice = tangentOf(tangentOf(loss, direction), direction);
  await check(twice(z), difference(tangentOf(loss, direction), z, direction), 'jvp of jvp');
  const curvature = gradientOf((at) => gradientOf(loss)(at).matmul(direction));
  await check(curvature(z), difference(gradientOf(loss), z, direction), 'gradient of gradient');
  await check(tangentOf(curvature, direction)(z), difference(curvature, z, direction), 'third derivative');
});

test.each(['f32', 'f16', 'bf16'])('a second derivative passes through %s', async (dtype) => {
  const x = device.from([0.5, 1.5], { dtype: 'f64' });
  const cubes = [
    () => x.cast(dtype).pow(3).sum(),
    () => x.pow(3).sum(0, { dtype }),
    () => x.pow(3).mul(2).mean(0, { dtype }),
    () => x.pow(3).cumsum(0, { dtype }).slice(1),
    () => x.unsqueeze(1).broadcastTo([2, 3]).prod(1, { dtype }).sum(),
    () => core.map([x], (each) => each.cast(dtype).pow(3)).sum(),
  ];
  for (const cube of cubes) expect(await numbersOf(hessian(cube, x)), String(cube)).toEqual([3, 0, 0, 9]);
});
