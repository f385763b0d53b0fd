// A compiled scan against a plain loop, and what it costs.
import { barrier, concat, Device, IndexError, OverflowError, scan, stack } from '@custos/core';
import { backendOf } from '@custos/core/backend';
import { CPU } from '@custos/cpu';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { acceptBundles } from './support/bundling.js';
import { launchesOf, openCpu, valuesOf } from './support/cpu.js';

const RUNS = Number(process.env.CUSTOS_LOOP_RUNS ?? 60);

/** `scan` over lists of buffers, written out. */
function plainLoop(fn, init, xs, { length = xs[0].shape[0], reverse = false } = {}) {
  let carry = init.map((each) => each.clone());
  const rows = [];
  for (let pass = 0; pass < length; pass++) {
    const at = reverse ? length - 1 - pass : pass;
    const [next, y] = fn(
      carry,
      xs.map((x) => x.slice(at)),
    );
    [carry, rows[at]] = [next, y].map((list) => list.map((each) => each.clone()));
  }
  return [carry, rows[0].map((_, place) => stack(rows.map((row) => row[place])))];
}

/** The CPU, with members of its backend replaced. */
async function openWith(overrides, options = {}) {
  const inner = backendOf(await CPU.open(options));
  const own = overrides(inner);
  const member = (_, name) => (name in own ? own[name] : (inner[name]?.bind?.(inner) ?? inner[name]));
  const device = new Device(new Proxy({}, { get: member }));
  onTestFinished(() => device.dispose());
  return device;
}

const openQueued = () => openWith(() => ({ peek: undefined }), { engine: 'js' });

function counting(device, shape, seed = 0) {
  const length = shape.reduce((a, b) => a * b, 1);
  return device.from(Float32Array.from({ length }, (_, i) => ((i + seed) * (i + 3)) % 11)).reshape(shape);
}

const isFaulty = (buffer) =>
  buffer.read().then(
    () => false,
    (error) => error instanceof IndexError || error instanceof OverflowError || Promise.reject(error),
  );

describe.each([{ frozen: false }, { frozen: true }])('with %o', (options) => {
  const runningSum = (xs) => scan((sum, x) => [sum.add(x), sum.mul(x)], xs.slice(0).mul(0), xs);

  test('neither tracing, the program nor its recordings grow with the length', async () => {
    let [programs, recorded, bodies] = [0, 0, 0];
    const device = await openWith((inner) => ({
      compile: (kernel) => (programs++, inner.compile(kernel)),
      record: (commands) => ((recorded += commands.length), inner.record(commands)),
    }));
    const compiled = device.compile(
      (init, xs) => scan((sum, x) => (bodies++, [sum.add(x), sum.mul(x)]), init, xs),
      options,
    );
    const costs = [];
    for (const length of [10, 10_000]) {
      const [init, xs] = [device.zeros([4]), device.ones([length, 4])];
      [programs, recorded, bodies] = [0, 0, 0];
      let result;
      expect(launchesOf(device, () => (result = compiled(init, xs)))).toBe(1 + length);
      expect(recorded).toBeLessThan(128);
      expect(compiled.explain()).toContain(`loop of ${length} passes`);
      costs.push({ programs, bodies, lines: compiled.explain().split('\n').length });
      expect(await valuesOf(result[0])).toEqual(Array(4).fill(length));
      expect(await valuesOf(result[1].slice(null, 3))).toEqual(Array.from({ length }, (_, i) => i));
    }
    expect(costs[1]).toEqual(costs[0]);
  });

  test('what nothing uses costs nothing, and what only a later pass uses stays', async () => {
    const device = await openCpu();
    const [w, xs] = [counting(device, [4, 4]), counting(device, [6, 4, 4])];
    const body = ([, b, c, unused], [x]) => [[b.add(1), c.add(1), x.add(1), unused.matmul(w)], [x.sort()]];
    const program = (loop) => loop(body, [w, w, w, w], [xs])[0][0];
    const compiled = device.compile(() => program(scan), options);
    expect(await valuesOf(compiled())).toEqual(await valuesOf(program(plainLoop)));
    expect(compiled.explain()).not.toMatch(/gemm|sort/);
    const nothing = device.compile(() => void runningSum(xs), options);
    expect(launchesOf(device, nothing)).toBe(0);
  });

  test('a step before the loop does not serve its repeat in the body', async () => {
    const device = await openCpu();
    const program = (loop, w) => {
      const before = w.sort();
      const body = ([sum]) => {
        const next = sum.add(w.sort());
        w.assign(w.mul(-2));
        return [[next], []];
      };
      return loop(body, [before], [], { length: 5 })[0][0];
    };
    const compiled = device.compile((w) => program(scan, w), options);
    expect(await valuesOf(compiled(counting(device, [5])))).toEqual(
      await valuesOf(program(plainLoop, counting(device, [5]))),
    );
  });

  test('host data is as it was uploaded in every pass, and is copied only if it is written', async () => {
    const device = await openCpu();
    const xs = counting(device, [7, 3]);
    const program = (loop, writes) => {
      const body = ([sum], [x]) => {
        const data = device.from([1, 2, 3]);
        if (writes) data.slice([0, 2]).assign(data.slice([1, 3]).add(x.slice([0, 2])));
        return [[sum.add(data)], []];
      };
      return loop(body, [xs.slice(0)], [xs])[0][0];
    };
    const compiled = device.compile((writes) => program(scan, writes), options);
    for (const writes of [true, true, false])
      expect(await valuesOf(compiled(writes))).toEqual(await valuesOf(program(plainLoop, writes)));
    expect(compiled.explain()).not.toContain('host data');
  });

  test('a generator advances with each pass and each call', async () => {
    const device = await openCpu();
    const program = (loop, rng) => loop((c) => [c, [rng.uniform([3])]], [device.zeros([])], [], { length: 70 })[1][0];
    const [own, plain] = [device.rng(5), device.rng(5)];
    const compiled = device.compile(() => program(scan, own), options);
    for (const _ of [0, 1]) expect(await valuesOf(compiled())).toEqual(await valuesOf(program(plainLoop, plain)));
  });

  test("memory is that of one pass, and what the body reads is not given to the body's temporaries", async () => {
    const device = await openCpu();
    const w = counting(device, [16, 16]).sub(5).sign();
    const program = (loop, length) => {
      const sorted = w.sort();
      const body = ([c]) => [[c.add(sorted).cumsum(0).sort().cumsum(1).sort(0).mod(7)], []];
      return loop(body, [w], [], { length })[0][0];
    };
    for (const length of [3, 300]) {
      const compiled = device.compile(() => program(scan, length), options);
      expect(await valuesOf(compiled())).toEqual(await valuesOf(program(plainLoop, length)));
      expect(compiled.explain().match(/temporary \d+: 1024 bytes/g).length).toBeLessThanOrEqual(4);
    }
  });

  test('prepare launches nothing, and a profile has every launch', async () => {
    const device = await openCpu();
    const compiled = device.compile(runningSum, options);
    const xs = counting(device, [100, 3]);
    const before = device.stats().launches;
    await compiled.prepare(xs);
    expect(device.stats().launches).toBe(before);
    let result;
    const { kernels } = await device.profile(() => (result = compiled(xs)[1].keep()));
    expect([kernels.length, compiled.traces]).toEqual([101, 1]);
    expect(await valuesOf(result)).toEqual(await valuesOf(runningSum(xs)[1]));
  });

  describe.each([
    ['a queued device', openQueued],
    ['the CPU', openCpu],
  ])('on %s', (_, open) => {
    /** The CPU throws at the call, and has written all the same. */
    function call(compiled, ...args) {
      try {
        compiled(...args);
      } catch (error) {
        if (!(error instanceof IndexError || error instanceof OverflowError)) throw error;
      }
    }

    test.each([0, 40, 96])('a fault in pass %i travels through the carries, and no further', async (bad) => {
      const device = await open();
      const table = counting(device, [5]);
      const outputs = [0, 1, 2].map(() => device.zeros([]));
      const compiled = device.compile((indices) => {
        const body = ([a, b, c, clean], index) => [[a.add(b), c.add(1), table.take(index), clean.add(1)], null];
        const init = [0, 1, 2, 3].map(() => device.zeros([]));
        const [[a, , , clean]] = scan(body, init, indices);
        outputs[0].assign(a);
        outputs[1].assign(clean);
      }, options);
      const good = new Int32Array(100);
      call(compiled, device.from(good.with(bad, 5)));
      expect(await Promise.all(outputs.map(isFaulty))).toEqual([true, false, false]);
      call(compiled, device.from(good));
      expect(await Promise.all(outputs.map(isFaulty))).toEqual([false, false, false]);
    });

    test("one pass's overflow does not cancel another's", async () => {
      const device = await open();
      const [output, indices] = [device.zeros([2, 1], { dtype: 'i32' }), device.from(Int32Array.of(0, 0))];
      const compiled = device.compile((terms) => {
        const body = (c, pair) => [c, device.zeros([1], { dtype: 'i32' }).scatterAdd(indices, pair)];
        output.assign(scan(body, null, terms)[1]);
      }, options);
      call(compiled, device.from(Int32Array.of(2e9, 2e9, -2e9, -2e9)).reshape([2, 2]));
      expect(await isFaulty(output)).toBe(true);
      call(compiled, device.from(Int32Array.of(1, 2, 3, 4)).reshape([2, 2]));
      expect(await valuesOf(output)).toEqual([3, 7]);
    });
  });

  test('a fault from before the call reaches the carry that it is passed on to', async () => {
    const device = await openQueued();
    const [good, bad] = [0, 9].map((index) => device.ones([3]).take(device.from(Int32Array.of(index))));
    const compiled = device.compile(
      (...init) => scan(([, b, c, d]) => [[b, c, c, d], null], init, null, { length: 4 })[0],
      options,
    );
    expect(await Promise.all(compiled(good, good, bad, good).map(isFaulty))).toEqual([true, true, true, false]);
  });

  /** Each gives a value of shape [3, 3] from two such. All stay small whole numbers, so any order of sums is exact. */
  const STEPS = {
    add: (a, b) => a.add(b).mod(13),
    same: (a) => a,
    transpose: (a) => a.T,
    flip: (a) => a.flip(1),
    matmul: (a, b) => a.matmul(b).mod(13),
    centre: (a, b) => a.add(b.sum(-1, { keepDims: true })).mod(13),
    total: (a, b) => a.add(b.sum()).mod(13),
    sort: (a) => a.sort(),
    concat: (a, b) => concat([a.slice([1, 3]), b.slice([0, 1])]),
    take: (a, b) => a.take(b.slice(0).mod(3).cast('i32'), 0),
    scatter: (a, b) => a.scatterAdd(b.slice(1).mod(3).cast('i32'), b, 0).mod(13),
    barrier: (a, b) => barrier(a.add(1)).add(b).mod(13),
    upload: (a) => {
      const data = a.device.from([1, 2, 3]);
      data.slice(1).assign(data.slice(1).add(a.slice(0, 0)));
      return a.add(data).mod(13);
    },
    read: (a, _, { shared }) => a.add(shared).mod(13),
    write: (a, _, { shared }) => (shared.assign(a.add(shared).mod(13)), a),
    writePart: (a, b, { shared }) => (shared.slice(1).assign(b.slice(null, 2)), a),
    inner: (a, b, { loop, reverse }) => {
      const body = ([c], [row]) => [[c.add(row).add(a.slice(0)).mod(13)], [c.flip(0)]];
      const [[last], [rows]] = loop(body, [a.slice(1)], [b], { reverse });
      return rows.add(last).mod(13);
    },
  };
  const pick = fc.nat(30);
  const loops = fc.record({
    steps: fc.array(fc.tuple(fc.constantFrom(...Object.keys(STEPS)), pick, pick), { maxLength: 7, size: 'max' }),
    outputs: fc.array(pick, { minLength: 4, maxLength: 4 }),
    reverse: fc.boolean(),
    source: fc.constantFrom('argument', 'temporary', 'strided', 'broadcast', 'earlier'),
  });
  const programs = fc.record({
    loops: fc.array(loops, { minLength: 1, maxLength: 2 }),
    length: fc.constantFrom(1, 2, 3, 5, 23),
    returned: fc.subarray([0, 1, 2, 3]),
  });

  function play({ loops, length, returned }, loop, data, shared, start) {
    const window = (x) => x.slice([start, typeof start === 'number' ? start + length : start.add(length)]);
    let carry = [data.slice(0), data.slice(1).add(1)];
    let ys = [window(data)];
    for (const { steps, outputs, reverse, source } of loops) {
      const xs = {
        argument: () => window(data),
        temporary: () => window(data.add(2)),
        strided: () => window(data.flip(0)).permute([0, 2, 1]),
        broadcast: () => data.slice(start).broadcastTo([length, 3, 3]),
        earlier: () => ys[0],
      }[source]();
      const body = (c, x) => {
        const values = [...c, ...x];
        const at = (place) => values.at(-1 - (place % values.length));
        for (const [name, a, b] of steps) values.push(STEPS[name](at(a), at(b), { shared, loop, reverse: a < b }));
        return [outputs.slice(0, 2).map(at), outputs.slice(2).map(at)];
      };
      [carry, ys] = loop(body, carry, [xs], { reverse });
    }
    return returned.map((place) => [...carry, ...ys][place].add(1));
  }

  test.each(['native', 'js'])('random loops equal plain ones on the %s engine', async (engine) => {
    const device = await openCpu({ engine });
    if (engine === 'js') acceptBundles(backendOf(device));
    const property = fc.asyncProperty(programs, (program) =>
      device.task(async () => {
        using compiled = device.compile((...args) => play(program, scan, ...args), options);
        for (const start of [0, 1, 3]) {
          const data = counting(device, [program.length + 4, 3, 3], start).slice([start % 2, null]);
          const [own, plain] = [counting(device, [3, 3]), counting(device, [3, 3])];
          const got = [...compiled(data, own, start % 4 === 3 ? 2 : start), own];
          const wanted = [...play(program, plainLoop, data, plain, start % 4 === 3 ? 2 : start), plain];
          expect(await Promise.all(got.map(valuesOf))).toEqual(await Promise.all(wanted.map(valuesOf)));
        }
      }),
    );
    await fc.assert(property, { seed: engine.length, numRuns: engine === 'js' ? RUNS / 4 : RUNS });
  });

  test('a barrier keeps a value out of the kernel that uses it', async () => {
    const device = await openCpu();
    const x = counting(device, [8]);
    const compiled = device.compile((stored) => (stored ? barrier(x.add(1)) : x.add(1)).mul(2), options);
    expect([true, false, true].map((stored) => launchesOf(device, () => compiled(stored)))).toEqual([2, 1, 2]);
    expect(await valuesOf(compiled(true))).toEqual(await valuesOf(x.add(1).mul(2)));
  });

  test('a repeated sort with two results runs once, and an unused one not at all', async () => {
    const device = await openCpu();
    const x = counting(device, [8]);
    const program = () => (x.topK(2), x.topK(3).values.add(x.topK(3).indices.cast('f32')));
    const compiled = device.compile(program, options);
    expect(await valuesOf(compiled())).toEqual(await valuesOf(program()));
    expect(compiled.explain().match(/: sort/g)).toHaveLength(1);
  });
});

test('the default form tells loops apart by length and direction, and traces each once', async () => {
  const device = await openCpu();
  const xs = counting(device, [9, 2]);
  const program = (loop, length, reverse) =>
    loop(([c], [x]) => [[c.mul(2).add(x)], []], [xs.slice(0)], [xs.slice([0, length])], { reverse })[0][0];
  const compiled = device.compile((...args) => program(scan, ...args));
  for (const _ of [0, 1])
    for (const length of [4, 9])
      for (const reverse of [false, true])
        expect(await valuesOf(compiled(length, reverse))).toEqual(await valuesOf(program(plainLoop, length, reverse)));
  expect(compiled.traces).toBe(4);
});
