// Element-wise work joins the product before it. The values of tuned kernels are conformance's concern.
import { barrier, checkpoint, conv, linear, map, quantize, scan, valueAndGrad, where } from '@custos/core';
import { backendOf, BYTES, gemmAsReduction, isOptional, operandSpans } from '@custos/core/backend';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { allValuesOf, FORMS } from './support/cpu.js';
import { openListing } from './support/listing.js';

const RUNS = Number(process.env.CUSTOS_FUSER_RUNS ?? 300);
const FLOATS = ['f32', 'f16', 'bf16'];

function checkApart(kernel, { buffers, offsets }) {
  const bytes = operandSpans(kernel).map(({ first, last }, place) =>
    [first, last + 1].map((element) => (offsets[place] + element) * BYTES[kernel.operands[place].dtype]),
  );
  const overlaps = ([start, end], place) => buffers[place] === buffers[2] && start < bytes[2][1] && bytes[2][0] < end;
  if (bytes.filter(overlaps).length > 1) throw new Error("a product's result overlaps another operand");
}

function plainGemm(kernel, engine) {
  const program = engine.compile(gemmAsReduction(kernel));
  return { run: (command) => (checkApart(kernel, command), program.run(command)) };
}

/** Quantised products and convolutions are listed, and not run. */
const openPlain = (limits = {}) =>
  openListing(limits, { fusedGemm: [...FLOATS, 'i8'] }, (kernel, engine) => {
    if (kernel.kind === 'gemm' || kernel.kind === 'fusedGemm') return plainGemm(kernel, engine);
    return isOptional(kernel) ? null : engine.compile(kernel);
  });

function inputsOn(device) {
  const rng = device.rng(1);
  const [x, w, v, bias, r] = [[2, 12, 32], [32, 32], [32, 32], [32], [2, 12, 32]].map((shape) => rng.normal(shape, { dtype: 'bf16' })); // prettier-ignore
  return { x, w, v, bias, r };
}

/** The kinds that each comes to, in order. */
// prettier-ignore
const PROGRAMS = {
  'bias, activation and residual': ['fusedGemm', ({ x, w, bias, r }) => x.matmul(w).add(bias).gelu().add(r)],
  "what follows linear's own bias": ['fusedGemm', ({ x, w, bias, r }) => r.add(linear(x, w, { bias }).mul(0.3))],
  'a result that is read twice': ['fusedGemm', ({ x, w }) => ((y) => y.mul(y.sigmoid()))(linear(x, w))],
  'a cast, and a reshape on the way': ['fusedGemm', ({ x, w, r }) => linear(x, w).reshape([-1]).lt(r.reshape([-1]))],
  'a product of transposed batches': ['fusedGemm', ({ x, r }) => x.matmul(r.mT).mul(0.5).add(x.slice(null, null, [0, 1]))],
  'integers that are scaled': ['map fusedGemm', ({ w, bias }) => ((a) => a.matmul(a, { dtype: 'i32' }).cast('f32').mul(bias))(w.cast('i8'))],
  'a gate': ['gemm fusedGemm', ({ x, w, v }) => linear(x, w).silu().mul(linear(x, v))],
  'siblings, each with its own product': ['fusedGemm fusedGemm', ({ x, w, v, bias }) => [w, v].map((each) => x.matmul(each).add(bias))],
  'one of two siblings': ['fusedGemm map', ({ x, w, r }) => [linear(x, w).relu(), r.take([1, 0], 0)]],
  'a write to a part of an argument': ['fusedGemm', ({ x, w, r }) => void r.slice(1).assign(linear(x.slice(0), w).relu())],
  'an infinity beside a NaN, which JSON confuses': ['fusedGemm fusedGemm', ({ x, w, v }) => [[w, Infinity], [v, NaN]].map(([each, bound]) => map([linear(x, each)], (y) => y.minimum(bound)))],
  'a product that is returned too': ['gemm map', ({ x, w }) => ((y) => [y, y.relu()])(linear(x, w))],
  'a product with two readers': ['gemm map gemm', ({ x, w }) => ((y) => y.relu().matmul(y.mT))(linear(x, w))],
  'a product behind a barrier': ['gemm map', ({ x, w }) => barrier(linear(x, w)).relu()],
  'a barrier behind the work': ['fusedGemm map', ({ x, w }) => barrier(linear(x, w).relu()).exp().add(x.flip(0).tril())],
  'a transposed result': ['gemm map', ({ x, w }) => linear(x, w).mT.relu()],
  'a part of the result': ['gemm map', ({ x, w }) => linear(x, w).slice(0).relu()],
  'an input that strides cannot spread over the rows': ['gemm map', ({ x, w, r }) => linear(x, w).add(r.slice(0))],
  'work by position': ['gemm map', ({ x, w }) => linear(x, w).tril()],
  'an update in place': ['gemm map', ({ x, w, r }) => void r.assign(r.add(linear(x, w)))],
  'a write to a factor': ['gemm map', ({ x, w }) => void x.assign(linear(x, w).relu())],
  'an input that is written later': ['gemm sort map', ({ x, w, r }) => linear(x, w).add(r.sort())],
  'a target that is read in between': ['gemm sort map', ({ x, w, r }) => ((y, sorted) => (r.assign(y.relu()), sorted))(linear(x, w), r.sort())],
  'long work': ['gemm map', ({ x, w }) => linear(x, w).sin().cos().tan().sin().cos()],
};

describe.each(FORMS.slice(1))('%s', (_, prepare) => {
  test.each(Object.entries(PROGRAMS))('%s', async (_, [kinds, program]) => {
    const { device, kindsOf } = await openPlain();
    const [compiled, inputs, eagerInputs] = [prepare(device, program), inputsOn(device), inputsOn(device)];
    let results;
    expect(
      kindsOf(() => (results = compiled(inputs))),
      compiled.explain(),
    ).toBe(kinds);
    expect(await allValuesOf([results, inputs])).toEqual(await allValuesOf([program(eagerInputs), eagerInputs]));
  });

  test('numbers and offsets that change between calls reach the epilogue', async () => {
    const { device, kernelsOf } = await openPlain();
    const { x, w, r } = inputsOn(device);
    const program = (scale, row) => linear(x, w).mul(scale).add(r.slice(0, row)).sub(2);
    const compiled = prepare(device, program);
    for (const args of [
      [2, 0],
      [3, 5],
      [0.5, 11],
      [2, 1],
    ]) {
      // prettier-ignore
      let found;
      expect(kernelsOf(() => (found = compiled(...args)))).toHaveLength(1);
      expect(await allValuesOf(found)).toEqual(await allValuesOf(program(...args)));
    }
  });

  test('in a loop, and in a checkpoint that is computed again', async () => {
    const { device, kernelsOf } = await openPlain();
    const { x, w, v, bias } = inputsOn(device);
    const loop = () => scan((h, row) => [linear(linear(h, w).add(row).tanh(), v), null], x.slice(0), x)[0];
    const block = checkpoint((h) => linear(linear(h, w).add(bias).relu(), v));
    const trained = () => valueAndGrad(() => block(x).pow(2).sum(), [w, v]).grads;
    for (const program of [loop, trained]) {
      let found;
      const kernels = kernelsOf(() => (found = prepare(device, program)()));
      const activated = kernels.filter(({ epilogue }) =>
        epilogue?.nodes.some(({ op }) => op === 'tanh' || op === 'max'),
      );
      expect(activated).toHaveLength(2);
      expect(await allValuesOf(found)).toEqual(await allValuesOf(program()));
    }
  });
});

test('quantised products and convolutions take epilogues, with strides over their own results', async () => {
  const { device, kernelsOf } = await openPlain();
  const { x, w, bias, r } = inputsOn(device);
  const [q, filters] = [quantize(w, { bits: 4 }), device.zeros([12, 12, 1], { dtype: 'bf16' })];
  const channelsLast = x.mT.contiguous().mT;
  const only = (program) => {
    const kernels = kernelsOf(device.compile(program));
    expect(kernels).toHaveLength(1);
    return [kernels[0].kind, ...kernels[0].operands.slice(-kernels[0].epilogue.inputs).map(({ strides }) => strides)];
  };
  expect(only(() => linear(x, q, { bias }).silu().add(r))).toEqual(['quantizedGemm', [0, 1], [32, 1]]);
  expect(only(() => conv(x, filters).mul(bias).add(r))).toEqual(['conv', [0, 0, 1], [384, 32, 1]]);
  expect(only(() => conv(channelsLast, filters).mT.add(r.mT))).toEqual(['conv', [384, 32, 1]]);
});

test('a gemm stays one where the backend has no fused gemm', async () => {
  const { device, kernelsOf } = await openPlain();
  const { x, w } = inputsOn(device);
  backendOf(device).runs.fusedGemm = [];
  expect(kernelsOf(device.compile(() => x.matmul(w).relu())).map(({ kind }) => kind)).toEqual(['gemm', 'map']);
});

test('a failed check reaches the result through an epilogue', async () => {
  const { device } = await openPlain();
  const { x, w, r } = inputsOn(device);
  const compiled = device.compile((rows) => ((taken) => linear(x, w).add(taken))(barrier(r.take(rows, 0))));
  await expect(async () => compiled(device.from([0, 2], { dtype: 'i32' })).read()).rejects.toThrow(/out of range/);
});

// Every value is [2, 4, 4]. Products of 16-bit floats round, so an epilogue that skipped a rounding would show.
const small = (x) => x.clip(-9, 9);
const STEPS = {
  matmul: (a, b) => a.matmul(b),
  linear: (a, b, choice) => linear(a, b.slice(choice % 2), { bias: choice % 3 ? null : b.slice(0, 1) }),
  wide: (a, b) => a.matmul(b.slice(0), { dtype: 'f32' }),
  layer: (a, b) => small(a.matmul(b.mT).mul(0.3)),
  add: (a, b) => a.add(b),
  gate: (a, b) => small(a).mul(b.relu()),
  many: (a, b) => [0, 1, 2, 3].reduce((sum, row) => sum.add(b.slice(0, row)), a),
  where: (a, b, choice) => where(a.gt(choice), a, b),
  number: (a, _, choice, at) => a.sub(at).mul(choice / 7),
  row: (a, b, choice, at) => a.add(choice % 2 ? b.slice(1, at) : b.slice(null, null, at).unsqueeze(2)),
  cast: (a, _, choice) => small(a).cast(FLOATS[choice % 3]),
  view: (a, _, choice) => [a.mT, a.flip(choice % 3), a.reshape([4, 4, 2]).permute([2, 0, 1])][choice % 3],
  turned: (a, b) => a.mT.add(b).mT,
  centre: (a) => a.sub(a.max(2, { keepDims: true })),
  tril: (a) => a.tril(),
  barrier: (a) => barrier(a),
  assign: (a, b) => b.assign(a.cast(b.dtype)),
  half: (a, b, choice) => (b.slice(choice % 2).assign(linear(a.slice(0), a.slice(1)).abs().cast(b.dtype)), b),
};
const NAMES = [...Object.keys(STEPS), 'matmul', 'linear', 'add', 'assign'];

const programs = fc.array(fc.tuple(fc.constantFrom(...NAMES), fc.nat(2), fc.nat(6), fc.nat(11), fc.nat(5)), {
  minLength: 2,
  maxLength: 10,
  size: 'max',
});

test.each([{}, { operands: 5, nodes: 32 }])(
  'random programs equal eager ones under limits %o',
  async (limits) => {
    const { device, kernelsOf } = await openPlain(limits);
    let joined = 0;
    const outcome = (steps, prepare) =>
      device.scope(() => {
        const rng = device.rng(2);
        const [x, y, closedOver] = ['bf16', 'bf16', 'f32'].map((dtype) => rng.normal([2, 4, 4], { dtype }));
        const run = prepare(device, (first, second, at) => {
          const values = [closedOver, second, first];
          const back = (distance) => values.at(-1 - (distance % values.length));
          for (const [name, a, b, choice] of steps) values.push(STEPS[name](back(a), back(b), choice, at));
          return values.slice(3).filter((_, i) => steps[i][4] === 0 || i === steps.length - 1);
        });
        const seen = [];
        const kernels = kernelsOf(() => [1, 3, 0].forEach((at) => seen.push(...run(x, y, at).map((z) => z.read()))));
        joined += Number(kernels.some(({ epilogue }) => epilogue?.nodes.length > 3));
        run.dispose?.();
        return Promise.all([...seen, x.read(), y.read(), closedOver.read()]).then((all) => all.map(String));
      });
    const property = fc.asyncProperty(programs, async (steps) => {
      const [eager, ...compiled] = await Promise.all(FORMS.map(([, prepare]) => outcome(steps, prepare)));
      expect(compiled).toEqual([eager, eager]);
    });
    await fc.assert(property, { seed: 1, numRuns: RUNS / 3, unbiased: true });
    expect(joined).toBeGreaterThan(RUNS / 10);
  },
  0,
);
