/** The suite must be able to fail: each backend here is the CPU's with one deliberate fault. */
import { runConformance } from '@custos/conformance';
import { Device } from '@custos/core';
import { backendOf } from '@custos/core/backend';
import { CPU } from '@custos/cpu';
import { expect, test } from 'vitest';

/** Opens the CPU's backend with some members replaced. */
const wrapped = (replace) => async (options) => {
  const real = backendOf(await CPU.open());
  const replaced = replace(real);
  const member = (key) => (typeof real[key] === 'function' ? real[key].bind(real) : real[key]);
  return new Device(new Proxy(real, { get: (_, key) => (key in replaced ? replaced[key] : member(key)) }), options);
};

const rewriting = (change) => (real) => ({ compile: (kernel) => real.compile({ ...kernel, ...change(kernel) }) });
const rewritingNodes = (change) =>
  rewriting(({ nodes }) => (nodes ? { nodes: nodes.map((node) => ({ ...node, ...change(node) })) } : {}));

/** Changes the `f32` values on their way to the host. */
const reading = (change) => (real) => ({
  read: async (...args) => new Float32Array(await real.read(...args)).map(change).buffer,
});

const FAULTS = {
  'truncates where it should round': [
    'every unary function of f32',
    rewritingNodes(({ op }) => (op === 'round' ? { op: 'trunc' } : {})),
  ],
  'gives results 6 ulp off': ['circular functions', reading((x) => (Math.abs(x) < 1 ? x * (1 + 6 * 2 ** -23) : x))],
  'loses NaN': ['NaN and infinities in rows of 5', reading((x) => (Number.isNaN(x) ? 0 : x))],
  'drops the tail of a vector': [
    'f32 vectors of every tail length',
    rewriting(({ kind, shape }) => (kind === 'map' && shape[0] === 1025 ? { shape: [1024] } : {})),
  ],
  'drops the last terms of a long sum': [
    'f32 sum and first maximum of 65537',
    rewriting(({ kind, shape }) => (kind === 'reduce' ? { shape: shape.with(-1, shape.at(-1) - 2) } : {})),
  ],
  'writes past the end of a view': [
    'f32 writes to part of a buffer',
    rewriting(({ kind, shape }) => (kind === 'map' && shape[0] === 131 ? { shape: [132] } : {})),
  ],
  'sorts the wrong way': ['the top of 100', rewriting(({ kind }) => (kind === 'sort' ? { descending: false } : {}))],
  'takes the wrong word of Philox': ['uniform f32', rewritingNodes(({ op }) => (op === 'philox' ? { word: 3 } : {}))],
  'has a wrong derivative of sin': [
    'gradients: every unary',
    rewritingNodes(({ op }) => (op === 'cos' ? { op: 'sin' } : {})),
  ],
  'subtracts where it should add': [
    'random programs: views',
    rewritingNodes(({ op }) => (op === 'add' ? { op: 'sub' } : {})),
  ],
  'replays with the numbers of the first call': [
    'bound anew',
    (real) => ({
      record: (commands) => {
        let first;
        return {
          replay(bindings, byteOffsets, scalars) {
            first ??= [...scalars];
            real.submit(
              commands.map((command) => ({
                program: command.program,
                buffers: command.buffers.map((binding) => bindings[binding]),
                offsets: command.offsets.map((offset, i) => offset + byteOffsets[command.buffers[i]] / 4),
                scalars: command.scalars.map((slot) => first[slot]),
                scratch: bindings[command.scratch] ?? null,
              })),
            );
          },
          dispose() {},
        };
      },
    }),
  ],
  'reads later than it is asked to': [
    'as of the call',
    (real) => ({ read: (...args) => Promise.resolve().then(() => real.read(...args)) }),
  ],
};

test.each(Object.entries(FAULTS))('a backend that %s fails', async (_, [filter, fault]) => {
  const [right, wrong] = [
    await runConformance(
      wrapped(() => ({})),
      { filter },
    ),
    await runConformance(wrapped(fault), { filter }),
  ];
  expect(right).toMatchObject({ failed: 0, skipped: 0 });
  expect(wrong.results.find(({ status }) => status === 'failed')?.message).toMatch(/got .*, expected /);
});

test('a case is skipped by what the device declares, and says what that is', async () => {
  const open = wrapped(({ info }) => ({ info: { ...info, dtypes: info.dtypes.filter((dtype) => dtype !== 'f64') } }));
  const { results } = await runConformance(open, { filter: /layouts: f(32|64) comes back/ });
  expect(results).toMatchObject([{ status: 'passed' }, { status: 'skipped', message: 'the device has no f64' }]);
});

test('the cases of an optional kind run with it and without it', async () => {
  const open = wrapped((real) => ({ gemm: (kernel) => real.gemm({ ...kernel, k: kernel.k - 1 }) }));
  const { results } = await runConformance(open, { filter: 'matmul: two batches' });
  expect(results).toMatchObject([
    { name: 'matmul: two batches', status: 'failed' },
    { name: 'matmul: two batches, without gemm', status: 'passed' },
  ]);
});

test('a kernel that breaks a rule fails its case, and is shown', async () => {
  // The suite hears that the device has no gemm, and core that it has.
  const replaced = { runs: {} };
  const { results } = await runConformance(
    wrapped(() => replaced),
    {
      filter: /matmul: two batches$/,
      onOpen: () => delete replaced.runs,
    },
  );
  expect(results).toMatchObject([
    { status: 'failed', message: expect.stringMatching(/invalid kernel: the device runs no gemm of f32\n.*"batch":5/) },
  ]);
});

test('core keeps within the least limits that a backend may have', async () => {
  const limits = { operands: 5, scalars: 16, nodes: 128, reductions: 2, chainedRow: 0 };
  const filter = /^(compile|gradients|random):|random programs: views.*seed 0/;
  const { results } = await runConformance(
    wrapped(() => ({ limits })),
    { filter },
  );
  expect(results.filter(({ status }) => status === 'failed')).toEqual([]);
});
