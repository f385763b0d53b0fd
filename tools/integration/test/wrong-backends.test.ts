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
