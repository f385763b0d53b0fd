// Random programs against the fuser alone: compiled must equal eager, and each kernel must keep core's promises.
import { concat, Device, stack, where } from '@custos/core';
import { backendOf, BYTES, stagesOf } from '@custos/core/backend';
import { CPU } from '@custos/cpu';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { acceptBundles } from './support/bundling.js';

const RUNS = Number(process.env.CUSTOS_FUSER_RUNS ?? 300);

/** For each position of a kernel, the first byte that an operand touches. */
function addresses(shape, { strides, dtype }, offset) {
  const spread = (starts, axis) =>
    starts.flatMap((start) => Array.from({ length: shape[axis] }, (_, i) => start + i * strides[axis]));
  return shape.reduce((starts, _, axis) => spread(starts, axis), [offset]).map((element) => element * BYTES[dtype]);
}

function checkCommand(kernel, { buffers, offsets }, limits) {
  kernel.operands.forEach(({ align }, operand) => expect(Math.abs(offsets[operand] % align)).toBe(0));
  if (kernel.kind !== 'map' && kernel.kind !== 'reduce') return;
  const chained = kernel.kind === 'reduce' && stagesOf(kernel).chained;
  const counts = {
    operands: kernel.faults ?? kernel.operands.length,
    scalars: kernel.scalars.length,
    nodes: kernel.nodes.length,
  };
  counts.reductions = kernel.nodes.filter(({ op }) => op === 'reduce').length;
  if (chained) counts.chainedRow = kernel.shape.length === kernel.keptAxes + 1 ? kernel.shape.at(-1) : Infinity;
  for (const [name, count] of Object.entries(counts)) if (count > limits[name]) throw new Error(`too many ${name}`);
  for (const { operand: written } of kernel.stores) {
    const own = addresses(kernel.shape, kernel.operands[written], offsets[written]);
    kernel.operands.forEach((operand, other) => {
      if (other === written || buffers[other] !== buffers[written]) return;
      const theirs = addresses(kernel.shape, operand, offsets[other]);
      const inPlace = !chained && !operand.written && theirs.every((address, i) => address === own[i]);
      if (!inPlace && theirs.some((address) => own.includes(address)))
        throw new Error('a store races with another operand');
    });
  }
}

async function openChecked(limits) {
  const inner = backendOf(await CPU.open({ engine: 'js' }));
  const kernels = new WeakMap();
  const own = {
    limits: { ...inner.limits, ...limits },
    compile(kernel) {
      const program = inner.compile(kernel);
      kernels.set(program, kernel);
      return program;
    },
    submit(commands) {
      for (const command of commands)
        if (kernels.has(command.program)) checkCommand(kernels.get(command.program), command, own.limits);
      inner.submit(commands);
    },
  };
  const member = (_, name) => own[name] ?? (typeof inner[name] === 'function' ? inner[name].bind(inner) : inner[name]);
  // Tight limits leave many kernels to gather.
  const seen = limits.operands && acceptBundles(own);
  return { seen, device: new Device(new Proxy({}, { get: member })) };
}

// Every value has three axes of lengths 1 to 4, and small whole numbers, so that all results are exact.
const tame = (x) => x.cast('i32').mod(11).cast('f32');
const axesOf = (choice) => [[0], [1], [2], [1, 2], [0, 2], [0, 1, 2]][choice % 6];
const keepDims = { keepDims: true };
const cropped = (x, shape) => x.slice(...shape.map((length, axis) => [0, Math.min(length, x.shape[axis])]));

function fitted(a, b) {
  const shape = a.shape.map((length, axis) => (b.shape[axis] === 1 ? length : Math.min(length, b.shape[axis])));
  return [cropped(a, shape), cropped(b, shape)];
}

function writing(write) {
  return (a, b, choice, at) => {
    const [target, source] = fitted(a, b);
    write(target, source, choice, at);
    return a;
  };
}

const STEPS = {
  add: (a, b) => tame(fitted(a, b)[0].add(fitted(a, b)[1])),
  max: (a, b) => fitted(a, b)[0].maximum(fitted(a, b)[1]),
  where: (a, b, choice) => where(fitted(a, b)[0].gt(choice % 9), ...fitted(a, b)),
  scalar: (a, _, __, at) => a.sub(at).abs(),
  narrow: (a) => a.mul(30).cast('i32').cast('i8').div(16).floor().abs(),
  permute: (a, _, choice) =>
    a.permute(
      [
        [0, 2, 1],
        [2, 0, 1],
        [1, 0, 2],
      ][choice % 3],
    ),
  flip: (a, _, choice) => a.flip(choice % 3),
  shift: (a, _, choice) =>
    a.slice(...[0, 1, 2].map((axis) => (axis === choice % 3 ? [a.shape[axis] > 1 ? 1 : 0] : null))),
  stride: (a) => a.slice(null, null, [null, null, 2]),
  indexed: (a, _, __, at) => a.slice(a.shape[0] > 2 ? at : 0).unsqueeze(0),
  reshape: (a) => a.add(0).reshape(a.shape.toReversed()),
  bits: (a) => a.add(1).bitcast('i32').shr(23).cast('f32').sub(127),
  sum: (a, _, choice) => tame(a.sum(axesOf(choice), keepDims)),
  least: (a, _, choice) => a.min(axesOf(choice), keepDims),
  argmax: (a, _, choice) => a.argmax(axesOf(choice), keepDims).cast('f32'),
  centre: (a, _, choice) => a.max(axesOf(choice), keepDims).sub(a),
  twice: (a, _, choice) => tame(a.add(a.add(a.max(choice % 3, keepDims)).sum(choice % 3, keepDims))),
  constant: (a, _, choice) => a.device.full(a.shape, choice % 5),
  host: (a) =>
    a.device.from(
      Array.from({ length: a.size }, (_, i) => i % 7),
      { shape: a.shape },
    ),
  tril: (a, _, choice) => a.tril((choice % 3) - 1),
  take: (a, b, choice) =>
    a.take(
      b
        .slice(0, 0)
        .cast('i32')
        .mod(a.shape[choice % 3]),
      choice % 3,
    ),
  oneHot: (a) => a.slice(0).cast('i32').mod(3).oneHot(3),
  scatter: (a, b) => tame(a.scatterAdd(b.slice(0, 0).cast('i32').mod(a.shape[0]), a.slice(0), 0)),
  concat: (a) => cropped(concat([a.add(1), a], 1), [4, 4, 4]),
  pairs: (a, b, choice) => {
    const [first, second] = fitted(a, b);
    const both = stack([first.add(1), second.broadcastTo(first.shape)], choice % 4);
    return cropped(tame(both.reshape([first.shape[0], first.shape[1], -1]).flip(choice % 3)), [4, 4, 4]);
  },
  matmul: (a) => tame(a.matmul(a.mT)),
  sort: (a, _, choice) => a.sort(choice % 3),
  assign: writing((target, source) => target.assign(source)),
  update: writing((target, source) => target.assign(tame(target.add(source)))),
  accumulate: (a, b) => STEPS.update(a, b.sum(2, keepDims)),
  fill: writing((target, _, __, at) => target.fill(at)),
  put: writing((target, source) => target.put([0, -1, 0], source.slice(0), 0)),
};

const length = fc.integer({ min: 1, max: 4 });
const programs = fc.record({
  shape: fc.tuple(length, length, length),
  alias: fc.nat(3),
  steps: fc.array(fc.tuple(fc.constantFrom(...Object.keys(STEPS)), fc.nat(2), fc.nat(9), fc.nat(35), fc.nat(3)), {
    minLength: 2,
    maxLength: 12,
    size: 'max',
  }),
});

/** A few calls, and then all that can be seen of them. */
async function outcome(device, { shape, alias, steps }, prepare) {
  const size = shape[0] * shape[1] * shape[2];
  const reads = device.scope(() => {
    const [x, y, closedOver] = [3, 5, 7].map((step) => tame(device.arange(1, 1 + step * size, step)).reshape(shape));
    const run = prepare((first, second, at) => {
      const values = [closedOver, second, first];
      const back = (distance) => values.at(-1 - (distance % values.length));
      for (const [name, a, b, choice] of steps) values.push(STEPS[name](back(a), back(b), choice, at));
      return values.slice(3).filter((_, i) => steps[i][4] === 0 || i === steps.length - 1);
    });
    const second = [y, x, x.flip(1), closedOver.flip(2)][alias];
    const seen = [1, 1, 2, 0].flatMap((at) => run(x, second, at).map((value) => value.read()));
    run.dispose?.();
    return [...seen, x.read(), y.read(), closedOver.read()];
  });
  return (await Promise.all(reads)).map((values) => values.join());
}

test.each([{}, { operands: 5, scalars: 16, nodes: 24, reductions: 2, chainedRow: 3 }])(
  'compiled equals eager under limits %o',
  async (limits) => {
    const { device, seen } = await openChecked(limits);
    const property = fc.asyncProperty(programs, async (program) => {
      const eager = await outcome(device, program, (fn) => fn);
      for (const frozen of [false, true])
        expect(await outcome(device, program, (fn) => device.compile(fn, { frozen }))).toEqual(eager);
    });
    await fc.assert(property, { seed: 1, numRuns: RUNS, unbiased: true });
    if (seen) expect(seen.bundles).toBeGreaterThan(RUNS);
    expect(device.stats().liveBytes).toBe(0);
    device.dispose();
  },
  0,
);
