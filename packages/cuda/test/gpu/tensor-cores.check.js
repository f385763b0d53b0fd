// The kernels on tensor cores give what the shared templates give in f32, and give it again bit for bit.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { CUDA } from '../../dist/index.js';
import { GENERATED_ONLY, WORK } from '../tensor-core-work.js';

/** Of the greatest value: four roundings. */
const TOLERANCE = { f16: 2 ** -9, bf16: 2 ** -6 };

for (const dtype of ['f16', 'bf16']) {
  for (const { name, shapes, run } of WORK) {
    test(`${name}, ${dtype}`, async (context) => {
      const device = await CUDA.open(GENERATED_ONLY);
      context.after(() => device.dispose());
      const rng = device.rng(1);
      // Small enough that no gradient overflows.
      const inputs = shapes.map((shape, i) =>
        rng
          .normal(shape)
          .mul(i === 1 ? 0.125 : 1)
          .cast(dtype),
      );
      const [results, again] = [run(...inputs), run(...inputs)];
      for (const [i, expected] of run(...inputs.map((input) => input.cast('f32'))).entries()) {
        const error = await results[i].cast('f32').sub(expected).abs().max().div(expected.abs().max()).item();
        assert.ok(error <= TOLERANCE[dtype], `result ${i} is off by ${error}`);
        assert.equal(await results[i].sub(again[i]).abs().max().item(), 0);
      }
    });
  }
}
