// Compiled code may never be more work than eager code. The work is counted here, from the kernels that a backend is given.
import * as core from '@custos/core';
import { backendOf, BYTES, GPU_LIMITS } from '@custos/core/backend';
import { CPU } from '@custos/cpu';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { argumentsFor, repeatedWork } from './support/repeated-work.js';

const RUNS = Number(process.env.CUSTOS_FUSER_RUNS ?? 300);

// In additions, as timed on the native engine.
const LAUNCH = 40_000;
const BYTE = 0.75;
const FUNCTIONS = { load: 0, scalar: 0, const: 0, div: 3, sqrt: 4, rsqrt: 6, rem: 20, pow: 30, philox: 30 };
for (const op of ['exp', 'expm1', 'log', 'log1p', 'tanh']) FUNCTIONS[op] = 8;
for (const op of ['sin', 'cos', 'tan', 'asin', 'acos', 'atan', 'atan2', 'erf']) FUNCTIONS[op] = 16;

const product = (lengths) => lengths.reduce((a, b) => a * b, 1);
const sum = (values) => values.reduce((a, b) => a + b, 0);

/** The work of a kernel whose innermost loop runs along `inner`. What does not change along its row is done once a row. */
function workAlong(kernel, buffers, inner) {
  const { kind, shape, nodes, operands } = kernel;
  const axes = shape.map((_, axis) => axis);
  const row = kind === 'reduce' ? axes.slice(kernel.keptAxes) : [inner];
  const along = (strides) => axes.filter((axis) => strides[axis] !== 0);
  const lengths = (some) => product(some.map((axis) => shape[axis]));
  const times = (moving) =>
    moving.length === 0 ? 1 : product(shape) / (moving.some((axis) => row.includes(axis)) ? 1 : lengths(row));

  const fetched = new Map();
  let work = LAUNCH;
  const access = (operand, moving, gathered) => {
    const { strides, dtype, written } = operands[operand];
    const step = Math.abs(strides[inner]) || (gathered && moving.includes(inner) ? Infinity : 0);
    const tiled = kind === 'map' && !written && !gathered && strides.some((stride) => Math.abs(stride) === 1);
    const unused = Math.min(Math.max(0, step - 1) * BYTES[dtype], tiled ? 16 : 64);
    work += times(moving) * (1 + unused / 2);
    const ptr = buffers[operand];
    const bytes = lengths(moving) * BYTES[dtype];
    if (written) work += bytes * BYTE;
    else fetched.set(ptr, Math.min((fetched.get(ptr) ?? 0) + bytes, ptr.len * BYTES[ptr.dtype]));
  };
  const moves = [];
  for (const node of nodes) {
    const own = 'operand' in node ? operands[node.operand].strides : node.strides;
    const moving = [...new Set([...(own ? along(own) : []), ...node.args.flatMap((arg) => moves[arg])])];
    work += times(moving) * (FUNCTIONS[node.op] ?? 1);
    if ('operand' in node) access(node.operand, moving, node.op === 'gather');
    moves.push(node.op === 'reduce' ? axes.slice(0, kernel.keptAxes) : moving);
  }
  for (const { operand } of kernel.stores ?? []) access(operand, along(operands[operand].strides), false);
  if (kind === 'scatter') access(kernel.target, axes, true);
  return work + sum([...fetched.values()]) * BYTE;
}

/** Other kinds are the same in both forms. */
function workOf({ kernel, buffers }) {
  if (!kernel.nodes) return LAUNCH;
  const inners = kernel.kind === 'reduce' ? [...kernel.shape.keys()] : [kernel.shape.length - 1];
  return Math.min(...inners.map((inner) => workAlong(kernel, buffers, inner)));
}

/** A device that lists its launches and runs none. */
async function openCounting(limits) {
  const inner = backendOf(await CPU.open({ engine: 'js' }));
  const launched = [];
  const compile = (kernel) => ({ kernel, scratchBytes: 0, dispose() {} });
  const own = {
    limits: { ...inner.limits, ...limits },
    compile,
    gemm: compile,
    submit(commands) {
      for (const { program, buffers } of commands) launched.push({ kernel: program.kernel, buffers: [...buffers] });
    },
  };
  const member = (_, name) => own[name] ?? (typeof inner[name] === 'function' ? inner[name].bind(inner) : inner[name]);
  const device = new core.Device(new Proxy({}, { get: member }));
  onTestFinished(() => device.dispose());
  const launchesOf = (fn, args) => {
    launched.length = 0;
    device.scope(() => void fn(...args));
    return launched.splice(0);
  };
  const expectNoMoreWork = (fn, args) => {
    using compiled = device.compile(fn);
    const [eager, fused] = [fn, compiled].map((form) => sum(launchesOf(form, args).map(workOf)));
    expect(fused, compiled.explain()).toBeLessThanOrEqual(eager);
  };
  return { device, launchesOf, expectNoMoreWork };
}

// Every value is a matrix, in which either axis may have length 1.
function fitted(a, b) {
  const common = (axis) =>
    Math.min(a.shape[axis], b.shape[axis]) > 1 ? [0, Math.min(a.shape[axis], b.shape[axis])] : null;
  return [a, b].map((x) => x.slice(common(0), common(1)));
}
const between = (combine) => (a, b) => combine(...fitted(a, b));
const on = (x, axis, range) => (axis ? x.slice(null, range) : x.slice(range));
const keepDims = { keepDims: true };

const STEPS = {
  scale: (a) => a.mul(3),
  polynomial: (a) => a.mul(a).add(1).mul(a),
  function: (a, _, choice) => a[['exp', 'tanh', 'sin', 'gelu', 'sqrt', 'erf'][choice % 6]](),
  half: (a) => a.cast('f16').cast('f32'),
  add: between((a, b) => a.add(b)),
  div: between((a, b) => a.div(b)),
  where: between((a, b) => core.where(a.lt(b), a, 0)),
  noise: (a, _, __, rng) => a.add(rng.uniform(a.shape)),
  transpose: (a) => a.T,
  copy: (a) => a.clone(),
  line: (a, _, choice) => on(a, choice % 2, [0, 1]),
  stride: (a, _, choice) => on(a, choice % 2, [null, null, 2]),
  sum: (a, _, choice) => a.sum(choice % 2, keepDims),
  centre: (a, _, choice) => a.sub(a.mean(choice % 2, keepDims)),
  gather: (a, b, choice) => a.take(b.slice(0).cast('i32'), choice % 2),
  stencil: (a, _, choice) => {
    const length = a.shape[choice % 2];
    const count = Math.min(length, 2 + (choice >> 2));
    const taps = Array.from({ length: count }, (_, i) => on(a, choice % 2, [i, length - count + i + 1]));
    return taps.reduce((total, tap) => total.add(tap));
  },
  vector: (a, b) => {
    const inner = [0, Math.min(a.shape[1], b.shape[1])];
    return a.slice(null, inner).matmul(b.slice(0, inner)).unsqueeze(1);
  },
  pairs: (a, b) =>
    a
      .slice([0, 16])
      .unsqueeze(1)
      .mul(b.slice(null, [0, 1]))
      .sum(0),
};

const length = fc.constantFrom(3, 40, 300, 1000);
const programs = fc.record({
  shape: fc.tuple(length, length),
  steps: fc.array(fc.tuple(fc.constantFrom(...Object.keys(STEPS)), fc.nat(1), fc.nat(9), fc.nat(35), fc.nat(7)), {
    minLength: 2,
    maxLength: 10,
    size: 'max',
  }),
});

describe.each([
  ['a CPU', {}],
  ['a GPU', GPU_LIMITS],
])('under the limits of %s, compiling adds no work', (_, limits) => {
  test.each(Object.keys(repeatedWork(core)))('to %s', async (name) => {
    const { device, expectNoMoreWork } = await openCounting(limits);
    const rng = device.rng(1);
    const [shapes, fn] = repeatedWork(core, rng)[name];
    expectNoMoreWork(fn, argumentsFor(shapes, rng));
  });

  test('to random programs', async () => {
    const { device, expectNoMoreWork } = await openCounting(limits);
    const rng = device.rng(1);
    const property = fc.property(programs, ({ shape, steps }) => {
      const program = (...values) => {
        const back = (distance) => values.at(-1 - (distance % values.length));
        for (const [name, a, b, choice] of steps) values.push(STEPS[name](back(a), back(b), choice, rng));
        // Eager code would be counted for dead work too.
        const used = new Set(steps.map(([, a], i) => i + 1 - a));
        return values.slice(2).filter((_, i) => steps[i][4] === 0 || !used.has(i + 2));
      };
      device.scope(() => expectNoMoreWork(program, [device.empty(shape), device.empty(shape)]));
    });
    fc.assert(property, { seed: 1, numRuns: RUNS, unbiased: true });
  }, 0);
});

describe('where kernels are compiled', () => {
  const rounds = (x) => Array.from({ length: 100 }).reduce((value) => value.mul(0.9).sin(), x);
  const sines = ({ kernel }) => kernel.nodes.filter(({ op }) => op === 'sin').length;

  test('a long chain of functions is cut into a few pieces, most of them equal', async () => {
    const { device, launchesOf } = await openCounting(GPU_LIMITS);
    const pieces = launchesOf(device.compile(rounds), [device.empty([4096])]);
    expect(pieces.length).toBeLessThanOrEqual(4);
    expect(Math.max(...pieces.map(sines))).toBeLessThanOrEqual(32);
    expect(new Set(pieces.map(({ kernel }) => JSON.stringify(kernel))).size).toBeLessThanOrEqual(2);
  });

  test('so is a long formula of map', async () => {
    const { device, launchesOf } = await openCounting({ ...GPU_LIMITS, scalars: 128, nodes: 512 });
    const pieces = launchesOf((x) => core.map([x], rounds), [device.empty([4096])]);
    expect(Math.max(...pieces.map(sines))).toBeLessThanOrEqual(32);
  });
});
