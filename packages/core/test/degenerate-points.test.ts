import { concat, jvp, valueAndGrad, vjp } from '@custos/core';
import { afterAll, expect, test } from 'vitest';
import { POINTS, slopesHold } from '../../conformance/src/cases/degenerate-points.js';
import { openCpu } from './support/cpu.js';
import { buffersFor, isFloat, numbersOf, OPERATIONS } from './support/references.js';

const device = await openCpu({}, afterAll);

const FLOATS = ['f32', 'f64', 'f16', 'bf16'];

test.each(FLOATS.flatMap((dtype) => ['eager', 'compiled'].map((mode) => [dtype, mode])))(
  'slopes in %s, %s',
  async (dtype, mode) => slopesHold(device, Object.entries(POINTS), dtype, mode),
);

const SPECIAL = [0, Infinity, NaN, -Infinity, -1, 1, 3e38];

// A product's gradient is a product, which sums 0 × NaN as gemm does.
const ROWS = Object.entries(OPERATIONS).filter(
  ([name, [inputs]]) =>
    /[fp]/.test(inputs) && !/^(matmul|einsum|tensordot|vecdot|cov|linear|conv|attention)|, (no|rows|empty)/.test(name),
);

test.each(['f32', 'f16'])('in %s, a zero cotangent or tangent gives zero, whatever the slope', async (dtype) => {
  for (const [name, row] of ROWS) {
    const inputs = buffersFor(device, row, dtype);
    const floats = inputs.filter(isFloat);
    const run = () => row[1](...inputs);
    if (!isFloat(run())) continue;
    const zerosLike = ({ shape }) => device.zeros(shape, { dtype });
    const [cotangent, tangents] = [zerosLike(run()), floats.map(zerosLike)];
    // Equal values first, and then mixed ones.
    for (const [start, stride] of [0, 1].flatMap((stride) => SPECIAL.map((_, start) => [start, stride]))) {
      let count = start;
      // The points of an interpolation must ascend.
      for (const x of name === 'interp' ? floats.toSpliced(1, 1) : floats)
        x.write(Float32Array.from({ length: x.size }, () => SPECIAL[(count += stride) % SPECIAL.length]));
      const slopes = () => valueAndGrad(() => run().sum(), floats).grads;
      const found = await device.scope(() => {
        const first = [...vjp(run, floats, cotangent).grads, jvp(run, floats, tangents).tangent];
        return Promise.all([...first, ...(dtype === 'f32' ? vjp(slopes, floats, tangents).grads : [])].map(numbersOf));
      });
      if (found.flat().some((value) => value !== 0)) expect.soft(found, `${name}, from ${start} by ${stride}`).toBe(0);
    }
  }
});

test.each(['f16', 'bf16'])('the shares of a %s value that is used many times add up in f32', async (dtype) => {
  const [x, first] = [device.ones([3], { dtype }), device.zeros([1], { dtype: 'i32' })];
  const uses = [() => x, () => x.slice([0, 1]), () => x.take(first)];
  for (const [picked, expected] of [
    [[0], [2304, 2304, 2304]],
    [[1], [2304, 0, 0]],
    [[2], [2304, 0, 0]],
    [
      [0, 1, 2],
      [2304, 768, 768],
    ],
  ]) {
    const loss = () => concat(Array.from({ length: 2304 }, (_, i) => uses[picked[i % picked.length]]())).sum();
    const [gradient] = valueAndGrad(loss, [x]).grads;
    expect([gradient.dtype, await numbersOf(gradient)]).toEqual([dtype, expected]);
  }
});
