// Run by every rank. Each can work out all ranks' inputs, and so what it must get, in plain JS.
import console from 'node:console';
import process from 'node:process';
import assert from 'node:assert/strict';
import { checkpoint, complex, scan, valueAndGrad, vmap, whileLoop } from '@custos/core';
import { join } from '../dist/index.js';
import { open } from './open.js';

const group = await join(open);
const { device, rank, size } = group;
const ranks = Array.from({ length: size }, (_, each) => each);
const total = (values) => values.reduce((a, b) => a + b);
const [next, previous] = [(rank + 1) % size, (rank + size - 1) % size];
const equal = async (x, expected, message) => assert.deepEqual(await x.toArray(), expected, message);
const FORMS = [(fn) => fn, (fn) => device.compile(fn), (fn) => device.compile(fn, { frozen: true })];
const QUICK = process.env.QUICK === '1';
if (process.argv[2] === 'nccl') assert.equal(group.transport, 'NCCL');

for (const dtype of QUICK ? ['u8', 'f16'] : device.info.dtypes.filter((name) => !name.startsWith('c'))) {
  const bits = Number(dtype.match(/\d+/)?.[0]);
  const isInteger = /^[iu]/.test(dtype);
  const wrap = (value) => (dtype[0] === 'i' ? BigInt.asIntN : BigInt.asUintN)(bits, value);
  const shown = (values) => values.map((value) => (isInteger && bits < 64 ? Number(value) : value));
  const valuesOf = (r) => {
    if (dtype === 'bool') return [Number(r === 0), 1, 0];
    if (isInteger) return [BigInt(r), -1n - BigInt(r), 2n ** BigInt(bits - 1) - BigInt(r)].map(wrap);
    return [r - 1.5, r === size - 1 ? NaN : 1, r === 0 ? -Infinity : 2];
  };
  const across = (combine) => [0, 1, 2].map((i) => combine(ranks.map((r) => valuesOf(r)[i])));
  const extreme = (wins) => (values) => values.reduce((a, b) => (Number.isNaN(b) || wins(b, a) ? b : a));
  const sums = across((values) => (isInteger ? wrap(total(values)) : total(values.map(Number))));
  const x = device.from(shown(valuesOf(rank)), { dtype });
  await equal(group.allReduce(x), shown(sums), `sum of ${dtype}`);
  await equal(group.allReduce(x, { op: 'max' }), shown(across(extreme((a, b) => a > b))), `max of ${dtype}`);
  await equal(group.allReduce(x, { op: 'min' }), shown(across(extreme((a, b) => a < b))), `min of ${dtype}`);
  const mean = await group.allReduce(x.slice([0, 1]), { op: 'mean' }).item();
  assert.ok(Math.abs(mean - across((values) => total(values.map(Number)) / size)[0]) < 1e-6, `mean of ${dtype}`);
  await equal(group.allGather(x), shown(ranks.flatMap(valuesOf)), `allGather of ${dtype}`);
  await equal(group.reduceScatter(x.unsqueeze(0).broadcastTo([size, 3])), [shown(sums)], `reduceScatter of ${dtype}`);
  await equal(group.broadcast(x, { root: size - 1 }), shown(valuesOf(size - 1)), `broadcast of ${dtype}`);
  await equal(group.exchange(x, { to: next, from: previous }), shown(valuesOf(previous)), `exchange of ${dtype}`);
}

const z = complex(device.from([rank]), device.from([-1]));
assert.deepEqual([...(await group.allReduce([z, z], { op: 'mean' })[1].read())], [(size - 1) / 2, -1]);
assert.deepEqual(
  [...(await group.allGather(z).read())],
  ranks.flatMap((r) => [r, -1]),
);
assert.throws(() => group.allReduce(z, { op: 'max' }), /complex numbers have no order/);

// The mean of 16-bit values does not overflow on its way.
await equal(group.allReduce(device.full([1], 60000, { dtype: 'f16' }), { op: 'mean' }), [60000]);
assert.deepEqual(group.allGather(device.zeros([0, 2])).shape, [0, 2]);
await equal(group.allGather(device.full([], rank)), ranks);

const weight = total(ranks.map((r) => r + 1));
for (const form of FORMS) {
  // Small and large, strided and offset, with other work between the transfers, on memory that changes.
  const step = form((x, large) => {
    const mixed = group.allReduce({
      a: x.T,
      list: [large.slice([1, null]), x.cast('i32'), device.zeros([0])],
      n: 'seven',
    });
    assert.equal(mixed.n, 'seven');
    group.allGather(x);
    return { mixed: [mixed.a, ...mixed.list], mine: group.reduceScatter(group.allGather(large).mul(2)) };
  });
  for (const pass of device.range(8)) {
    const x = device
      .arange(4)
      .cast('f32')
      .reshape([2, 2])
      .add(pass)
      .mul(rank + 1);
    const large = device
      .arange(300_001)
      .cast('f32')
      .mul(rank + 1);
    const { mixed, mine } = step(x, large);
    large.fill(-1);
    if (pass % 3 === 1) continue;
    await equal(
      mixed[0],
      [
        [0, 2],
        [1, 3],
      ].map((row) => row.map((value) => (value + pass) * weight)),
    );
    assert.ok((await mixed[1].read()).every((value, i) => value === (i + 1) * weight));
    await equal(
      mixed[2],
      [
        [0, 1],
        [2, 3],
      ].map((row) => row.map((value) => (value + pass) * weight)),
    );
    assert.ok((await mine.read()).every((value, i) => value === i * (rank + 1) * 2 * size));
  }

  // A value that goes round the ring once is back.
  const ring = form((x) =>
    scan((carry) => [group.exchange(carry, { to: next, from: previous }), carry], x, null, { length: size }),
  );
  const [back, seen] = ring(device.full([1], rank));
  await equal(back, [rank]);
  await equal(
    seen,
    ranks.map((step) => [(rank + size - step) % size]),
  );
}

// One that is unused or repeated still runs, or the ranks that run it eagerly would disagree.
const unused = (x) => (group.allReduce(x), group.allReduce(x), x.add(1));
const mixesForms = group.transport !== 'NCCL';
await equal((rank === 0 || !mixesForms ? device.compile(unused) : unused)(device.ones([1])), [2]);
await group.barrier();

if (!QUICK) {
  // Each rank's loss weighs its result by rank + 1, and the gradient is that of all the losses together.
  const own = device.full([size], rank + 1);
  const each = (value) => ranks.map(() => value);
  for (const form of FORMS) {
    const gradient = (fn) =>
      form(
        (x) =>
          valueAndGrad(
            () =>
              fn(x)
                .sum()
                .mul(rank + 1),
            [x],
          ).grads[0],
      )(own);
    await equal(
      gradient((x) => group.allReduce({ x, y: x }).x),
      each(weight),
    );
    await equal(gradient(checkpoint((x) => group.allReduce(x).pow(2))), each(2 * weight * weight));
    await equal(
      gradient((x) => group.allReduce(x, { op: 'max' })),
      each(rank === size - 1 ? weight : 0),
    );
    await equal(
      gradient((x) => group.allGather(x)),
      each(weight),
    );
    await equal(
      gradient((x) => group.reduceScatter(x)),
      ranks.map((r) => r + 1),
    );
    await equal(
      gradient((x) => group.broadcast(x)),
      each(rank === 0 ? weight : 0),
    );
    await equal(
      gradient((x) => group.broadcast(group.allReduce(x))),
      each(weight),
    );
    await equal(
      gradient((x) => group.exchange(x, { to: next, from: previous })),
      each(next + 1),
    );
  }
  const lanes = device.from([ranks.map((r) => r + 10 * rank), ranks.map((r) => 100 + r + 10 * rank)]);
  for (const fn of [(x) => group.allGather(x), (x) => group.reduceScatter(x), (x) => group.allReduce(x, { op: 'min' })])
    await equal(vmap(fn)(lanes), [await fn(lanes.slice(0)).toArray(), await fn(lanes.slice(1)).toArray()]);
  const { steps } = await whileLoop(
    (x) => group.allReduce(x, { op: 'max' }).gt(0),
    (x) => x.sub(1),
    device.full([], 3 * (rank + 1)),
  );
  assert.equal(steps, 3 * size);
}

for (const op of ['mean', 'max']) {
  await device.task(async () => {
    const x = device.ones([1000]);
    const before = device.stats().liveBytes;
    group.allReduce(x, { op }).dispose();
    assert.ok(device.stats().liveBytes <= before, `${op} frees its temporaries`);
  });
}

if (size > 1) {
  const many = Array.from({ length: 200 }, (_, i) => device.full([i % 7], i));
  const sum = device.compile(() => group.allReduce(many));
  await equal(sum()[13], Array(6).fill(13 * size));
  assert.equal(sum.explain().match(/\d: (start of )?collective/g).length, 1);

  // The last layer's gradient is on its way before the first layer's is computed.
  const layers = [0, 1, 2].map(() => device.full([512, 512], 1 / 512));
  const x = device.ones([32, 512]);
  const train = device.compile(() =>
    group.allReduce(valueAndGrad(() => layers.reduce((h, w) => h.matmul(w).relu(), x).sum(), layers).grads),
  );
  for (const gradient of train()) await equal(gradient.slice(3, [0, 1]), [32 * size]);
  assert.match(train.explain(), /start of collective[^]*matmul[^]*finish of collective/);
}
await group.barrier();
group.dispose();
console.log(`rank ${rank} of ${size} passed, by ${group.transport}`);
