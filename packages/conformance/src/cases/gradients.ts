import { customGrad, CustosError, valueAndGrad, vjp, type DeviceBuffer, type DType } from '@custos/core';
import {
  agree,
  asBuffer,
  asTensor,
  concat,
  fusedUnlessThorough,
  map,
  stack,
  where,
  type Program,
  type Tensor,
} from '../agree.js';
import { holds, refuses } from '../assert.js';
import type { Case, Context } from '../context.js';
import { listed, uniform, whole } from '../data.js';
import { finiteDifferences } from '../oracle/differences.js';
import { isFloat } from '../oracle/dtypes.js';
import { BINARY_NAMES, RULES, UNARY_NAMES } from '../oracle/functions.js';
import type { Reference } from '../oracle/reference.js';
import type { Shape } from '../oracle/table.js';
import { group, test } from './define.js';

type Formula = (...inputs: Tensor[]) => Tensor;
type PullBack = (formula: Formula, variables: Tensor[], cotangent: Tensor) => Tensor[];

const TOLERANCE: Partial<Record<DType, number>> = { f64: 1e-7, f32: 3e-5, f16: 1e-2, bf16: 8e-2 };

const byTape: PullBack = (formula, variables, cotangent) =>
  vjp(() => asBuffer(formula(...variables)), variables.map(asBuffer), asBuffer(cotangent)).grads.map(asTensor);

const byDifferences: PullBack = (formula, variables, cotangent) =>
  finiteDifferences(
    (...moved) =>
      formula(...moved)
        .mul(cotangent)
        .sum(),
    variables,
    TOLERANCE[cotangent.dtype]!,
  );

/**
 * Pulls a random cotangent back through each formula, and compares with finite differences on the oracle. The float
 * inputs, which are differentiated, come first.
 */
export function gradientsAgree(
  context: Context,
  inputs: readonly Reference[],
  formulas: Readonly<Record<string, Formula>>,
): Promise<void> {
  const count = inputs.filter((input) => isFloat(input.dtype)).length;
  const { dtype } = inputs[0]!;
  const modes = fusedUnlessThorough(context);
  const named = Object.entries(formulas).map(([name, formula]) => ({ name, formula, like: formula(...inputs) }));

  const pulledBackBy =
    (pullBack: PullBack): Program =>
    (weights, ...given) =>
      Object.fromEntries(
        named.flatMap(({ name, formula, like }) => {
          const cotangent = weights.slice([0, like.size]).reshape(like.shape);
          const bound: Formula = (...variables) => formula(...variables, ...given.slice(count));
          return pullBack(bound, given.slice(0, count), cotangent).map((grad, i) => [`${name}, gradient ${i}`, grad]);
        }),
      );
  const weights = uniform(dtype, [Math.max(...named.map(({ like }) => like.size))], 99, 0.5, 1.5);
  return agree(context, [weights, ...inputs], pulledBackBy(byTape), { modes, oracle: pulledBackBy(byDifferences) });
}

function checked(name: string, inputs: () => Reference[], formulas: Readonly<Record<string, Formula>>): Case {
  return test(name, (context) => gradientsAgree(context, inputs(), formulas));
}

const floats =
  (...shapes: Shape[]) =>
  () =>
    shapes.map((shape, i) => uniform('f32', shape, i + 1));

/** The functions that are not real below zero. */
const POSITIVE: readonly string[] = ['sqrt', 'rsqrt', 'log', 'log2', 'log10'];

function elementwise(dtype: DType): Case[] {
  const unary = UNARY_NAMES.filter((name) => RULES[name].float).map((name): [string, Formula] => [
    name,
    (x) => (POSITIVE.includes(name) ? x.abs() : name === 'acosh' ? x.add(2) : x)[name](),
  ]);
  const binary = BINARY_NAMES.filter((name) => RULES[name].float).map((name): [string, Formula] => [
    name,
    (x, y) => (name === 'pow' ? x.abs() : x)[name](y),
  ]);
  const x = (): Reference => listed(dtype, [-0.9, -0.6, -0.2, 0.15, 0.4, 0.8]);
  const y = (): Reference => listed(dtype, [0.7, -1.3, 2.1, -0.35, 0.3, 1.9]);
  return [
    checked(`every unary function of ${dtype}`, () => [x()], Object.fromEntries(unary)),
    checked(`every binary function of ${dtype}`, () => [x(), y()], Object.fromEntries(binary)),
  ];
}

function network(w1: Tensor, bias: Tensor, w2: Tensor, x: Tensor, labels: Tensor): Tensor {
  return x.matmul(w1).add(bias).relu().matmul(w2).logSoftmax().takeAlongAxis(labels, 1).mean().neg();
}

const rules = [
  test('an unused input gets zeros, and detach stops a gradient', async ({ device }) => {
    const [x, unused] = [device.from([1, 2]), device.from([3, 4, 5])];
    const { value, grads } = valueAndGrad(() => x.mul(x.detach()).sum(), { x, unused });
    await holds(value, [5]);
    await holds(grads.x, [1, 2]);
    await holds(grads.unused, [0, 0, 0]);
  }),
  test('gradients are buffers of their own', async ({ device }) => {
    const [x, y] = [device.from([1, 2]), device.from([3, 4])];
    const { grads } = valueAndGrad(() => x.add(y).sum(), { x, y });
    grads.x.write(Float32Array.of(7, 8));
    await holds(grads.x, [7, 8]);
    await holds(grads.y, [1, 1]);
  }),
  test('a gradient passes through a compiled function and through customGrad', async ({ device }) => {
    const x = device.from([1, 2, 3]);
    using square = device.compile((a: DeviceBuffer) => a.mul(a));
    const steep = customGrad(
      (a: DeviceBuffer) => ({ value: a.add(a), saved: a }),
      (cotangent, saved) => [cotangent.mul(saved)],
    );
    await holds(valueAndGrad(() => square(x).sum(), [x]).grads[0]!, [2, 4, 6]);
    await holds(valueAndGrad(() => steep(x).sum(), [x]).grads[0]!, [1, 2, 3]);
  }),
  test('what the tape cannot follow is an error', async ({ device }) => {
    const [x, other] = [device.from([1, 2]), device.from([0, 0])];
    const earlier = x.flip(0);
    await refuses(CustosError, () => valueAndGrad(() => earlier.sum(), [x]));
    await refuses(CustosError, () => valueAndGrad(() => x.add(x), [x]));
    for (const [target, source] of [
      [other, x],
      [x, other],
    ] as const) {
      const overwrite = (): DeviceBuffer => {
        target.assign(source);
        return target.sum();
      };
      await refuses(CustosError, () => valueAndGrad(overwrite, [x]));
    }
  }),
];

export function gradientCases(thorough: boolean): Case[] {
  return group('gradients', [
    ...(thorough ? (['f32', 'f64', 'f16'] as const) : (['f32'] as const)).map(elementwise),
    checked('broadcasts, where, clip and map', floats([3, 4], [4]), {
      mul: (x, y) => x.mul(y),
      where: (x, y) => where(x.gt(0), x, y),
      clip: (x, y) => x.clip(-1, 1).add(y),
      map: (x, y) => map([x, y], (a, b) => a.mul(b).tanh()),
    }),
    checked('reductions', floats([3, 4]), {
      sum: (x) => x.sum(0),
      mean: (x) => x.mean(),
      prod: (x) => x.prod(1),
      max: (x) => x.max(1),
      min: (x) => x.min(1, { keepDims: true }),
      std: (x) => x.std(1),
      logSumExp: (x) => x.logSumExp(1),
      softmax: (x) => x.softmax(),
    }),
    checked('a product with zeros among its factors', () => [listed('f32', [2, 0, 3, 0, 0, 4], [2, 3])], {
      prod: (x) => x.prod(1),
    }),
    checked('views and copies', floats([4, 6]), {
      transposed: (x) => x.T.reshape([3, 8]),
      sliced: (x) => x.slice([1], [null, null, -2]),
      broadcast: (x) => x.slice(2).broadcastTo([2, 6]),
      padded: (x) =>
        x.pad([
          [1, 0],
          [0, 2],
        ]),
      rolled: (x) => x.roll(2, 1).tril(),
      joined: (x) => stack([concat(x.split(2, 1), 0).T, x.reshape([3, 8])], 0),
    }),
    checked('cumsum, sort and topK', floats([3, 5]), {
      cumsum: (x) => x.cumsum(),
      sort: (x) => x.sort(),
      topK: (x) => x.topK(2).values,
    }),
    checked(
      'take and scatterAdd with repeated indices',
      () => [...floats([4, 3], [5, 3])(), listed('i32', [2, 0, 2, -1, 2])],
      {
        take: (x, values, indices) => x.take(indices, 0).mul(values),
        scatterAdd: (x, values, indices) => x.scatterAdd(indices, values, 0),
      },
    ),
    checked('matmul of batches and vectors', floats([2, 3, 4], [4, 5]), {
      batch: (a, b) => a.matmul(b),
      vector: (a, b) => a.slice(0, 1).matmul(b),
    }),
    checked(
      'a two-layer network with cross-entropy',
      () => [...floats([5, 4], [4], [4, 3], [6, 5])(), whole('i32', [6, 1], 5, 0, 2)],
      { network },
    ),
    rules,
  ]);
}
