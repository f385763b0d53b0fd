import { BINARY_OPS, COMPARISONS, DTYPES, STORAGE_ARRAY, VALUE_TYPE, isBigInteger } from '@custos/core/backend';
import { describe, expect, test } from 'vitest';
import { openJsBackend } from '../../dist/js/backend.js';
import { REFERENCES, edgePairs, errorInUlps, floatSamples, kernelOf } from './elementwise.ts';
import { openEachInstructionSet } from './instruction-sets.ts';
import { RANDOM_KERNELS, randomSource } from './random-kernels.ts';
import { firstDifference, randomMemory, runKernel } from './run-kernel.ts';

const backends = await openEachInstructionSet();
const js = openJsBackend();

async function expectSameAsJs(label, kernel, memory) {
  const scalars = (kernel.scalars ?? []).map((type) => (isBigInteger(type) ? 2n : 2));
  const expected = await runKernel(js, kernel, memory, scalars);
  for (const backend of backends) {
    const actual = await runKernel(backend, kernel, memory, scalars);
    expect(firstDifference(actual, expected), `${label} on ${backend.info.name}`).toBeUndefined();
  }
}

function expectNodeSameAsJs(node, inputs, arrays, output) {
  const { length } = arrays[0];
  const label = `${node?.op ?? 'copy'} from ${inputs} to ${output}`;
  return expectSameAsJs(label, kernelOf(node, inputs, output, length), [...arrays, new STORAGE_ARRAY[output](length)]);
}

describe('the native engine gives the bits of the JS engine', () => {
  test.each(Object.keys(RANDOM_KERNELS))('for random %s kernels', async (kind) => {
    for (let seed = 0; seed < (kind === 'map' || kind === 'reduce' ? 24 : 12); seed++) {
      const random = randomSource(seed);
      const kernel = RANDOM_KERNELS[kind](random);
      await expectSameAsJs(`seed ${seed}`, kernel, randomMemory(kernel, random));
    }
  });

  test.each(['f32', 'f64', 'i32', 'u32', 'i64', 'u64'])('for exact operations on edge values of %s', async (type) => {
    const pairs = edgePairs(type);
    const lacking = type[0] === 'f' ? ['pow', 'atan2', 'and', 'or', 'xor', 'shl', 'shr', 'not'] : ['atan2'];
    for (const op of [...BINARY_OPS, ...COMPARISONS, 'neg', 'abs', 'not'].filter((name) => !lacking.includes(name))) {
      const arrays = ['neg', 'abs', 'not'].includes(op) ? [pairs[0]] : pairs;
      const inputs = arrays.map(() => type);
      await expectNodeSameAsJs({ op }, inputs, arrays, COMPARISONS.includes(op) ? 'bool' : type);
    }
    for (const to of DTYPES) {
      await expectNodeSameAsJs(VALUE_TYPE[to] === type ? undefined : { op: 'cast' }, [type], [pairs[0]], to);
    }
  });

  test.each(['f16', 'bf16'])('for every %s, and for rounding to it', async (dtype) => {
    const everyValue = Uint16Array.from({ length: 2 ** 16 }, (_, bits) => bits);
    await expectNodeSameAsJs(undefined, [dtype], [everyValue], 'f32');
    await expectNodeSameAsJs(undefined, ['f32'], [floatSamples('f32', 40_000, 3)], dtype);
  });

  test.each([0, 1, 2, 3])('for word %i of Philox', async (word) => {
    const arrays = [0, 1, 2, 3, 4, 5].map((seed) => new Uint32Array(floatSamples('f32', 404, seed).buffer));
    await expectNodeSameAsJs({ op: 'philox', word }, Array(6).fill('u32'), arrays, 'u32');
  });

  // Each is [rows, columns], then the strides of the inputs and of the output.
  test.each([
    ['contiguous', [1, 2_200_003], [0, 1], [0, 1]],
    ['ragged rows', [2101, 1001], [1003, 1], [1001, 1]],
    ['padded rows', [2101, 1001], [1001, 1], [1010, 1]],
    ['short rows with gaps', [60_001, 37], [39, 1], [37, 1]],
    ['transposed', [1501, 1499], [1, 1501], [1499, 1]],
  ])('for outputs large enough to stream: %s', async (label, shape, loaded, stored) => {
    const reshaped = (kernel) => ({
      ...kernel,
      shape,
      operands: kernel.operands.map((operand) => ({ ...operand, strides: operand.written ? stored : loaded })),
    });
    for (const kernel of [kernelOf(undefined, ['f32'], 'f32'), kernelOf({ op: 'sub' }, ['f32', 'f32'], 'f32')]) {
      await expectSameAsJs(label, reshaped(kernel), randomMemory(reshaped(kernel), randomSource(1)));
    }
  });
});

describe.each(['f32', 'f64'])('in %s, over the whole range,', (type) => {
  const length = 20_000;
  const samples = [floatSamples(type, length, 1), floatSamples(type, length, 2)];
  edgePairs(type).forEach((values, side) => samples[side].set(values));

  test.each(Object.entries(REFERENCES))('%s is within its bound', async (op, [reference, ulps]) => {
    const arrays = samples.slice(0, reference.length);
    const kernel = kernelOf({ op }, Array(arrays.length).fill(type), type, length);
    for (const backend of backends) {
      const { results } = await runKernel(backend, kernel, [...arrays, new STORAGE_ARRAY[type](length)]);
      const wrong = results.at(-1).findIndex((value, i) => {
        return !(errorInUlps(type, value, reference(samples[0][i], samples[1][i])) <= ulps);
      });
      expect(wrong, `${op}(${arrays.map((array) => array[wrong])}) on ${backend.info.name}`).toBe(-1);
    }
  });

  test('a power by halves is within its bound, and the same among other exponents as alone', async () => {
    const [reference, ulps] = REFERENCES.pow;
    const exponents = STORAGE_ARRAY[type].from({ length: 69 }, (_, i) => i / 2 - 17);
    const bases = samples[0].filter((_, i) => i < 64 || i % 16 === 0);
    const size = bases.length * exponents.length;
    const kernel = kernelOf({ op: 'pow' }, [type, type], type, size);
    const over = (shape, ...strides) => ({
      ...kernel,
      shape,
      operands: kernel.operands.map((operand, i) => ({ ...operand, strides: [...strides, [shape[1], 1]][i] })),
    });
    for (const backend of backends) {
      const run = async (own) =>
        (await runKernel(backend, own, [bases, exponents, new STORAGE_ARRAY[type](size)])).results.at(-1);
      const alone = await run(over([exponents.length, bases.length], [0, 1], [1, 0]));
      const mixed = await run(over([bases.length, exponents.length], [1, 0], [0, 1]));
      const placesOf = (i) => [i % bases.length, Math.floor(i / bases.length)];
      const wrong = alone.findIndex((value, i) => {
        const [x, y] = placesOf(i);
        const same = Object.is(value, mixed[x * exponents.length + y]);
        return !same || !(errorInUlps(type, value, reference(bases[x], exponents[y])) <= ulps);
      });
      const [x, y] = placesOf(wrong);
      expect(wrong, `pow(${bases[x]}, ${exponents[y]}) on ${backend.info.name}`).toBe(-1);
    }
  });
});
