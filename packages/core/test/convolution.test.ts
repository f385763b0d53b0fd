/** What conformance does not hold of `conv`, the pools and `resize`: errors, empty axes, lanes, memory and layouts. */
import { avgPool, concat, conv, convTranspose, maxPool, resize, stack, valueAndGrad, vjp, vmap } from '@custos/core';
import { CustosError, DTypeError, ShapeError } from '@custos/core';
import { CPU } from '@custos/cpu';
import { afterAll, describe, expect, test } from 'vitest';
import { openCpu } from './support/cpu.js';

const device = await openCpu({}, afterAll);

const ones = (...shape) => device.ones(shape);
const counted = (on, ...shape) =>
  on
    .arange(
      shape.reduce((a, b) => a * b),
      { dtype: 'f32' },
    )
    .mul(7)
    .mod(11)
    .sub(5)
    .reshape(shape);
const channelsLast = (x) => x.permute([0, 2, 3, 1]).contiguous().permute([0, 3, 1, 2]);

function launchesOf(run) {
  const before = device.stats().launches;
  run();
  return device.stats().launches - before;
}

// prettier-ignore
test.each([
  [() => conv(ones(3, 8), ones(4, 3)), ShapeError, /^conv: x must be \[batch, in, ...lengths\].*x is \[3, 8\] and w is \[4, 3\]/],
  [() => conv(ones(1, 3, 8, 8), ones(4, 3, 3)), ShapeError, /the same one to three spatial axes/],
  [() => conv(ones(1, 3, 8), ones(4, 2, 3)), ShapeError, /x must have 2 channels.*x is \[1, 3, 8\] and w is \[4, 2, 3\]/],
  [() => convTranspose(ones(1, 3, 8), ones(4, 3, 3)), ShapeError, /^convTranspose: x must have 4 channels, which is the first axis of w/],
  [() => conv(ones(1, 6, 8), ones(4, 2, 3), { groups: 3 }), ShapeError, /must divide into 3 groups/],
  [() => conv(ones(1, 3, 8), ones(4, 3, 3), { groups: 0 }), ShapeError, /groups must be a whole number/],
  [() => conv(ones(1, 3, 8), ones(4, 3, 3), { bias: ones(3) }), ShapeError, /the bias must be \[4\].*not \[3\]/],
  [() => conv(ones(1, 3, 4), ones(4, 3, 3), { dilation: 2 }), ShapeError, /spans 5 where axis 2 of \[1, 3, 4\] is padded to 4/],
  [() => conv(ones(1, 3, 4), ones(4, 3, 0)), ShapeError, /a tap on each axis/],
  [() => conv(ones(1, 3, 8), ones(4, 3, 3), { stride: 1.5 }), ShapeError, /stride must be a whole number of 1 or more.*not 1.5/],
  [() => conv(ones(1, 3, 8), ones(4, 3, 3), { padding: [1, 2] }), ShapeError, /for each of the 1 spatial axes.*not \[1, 2\]/],
  [() => conv(ones(1, 3, 8), ones(4, 3, 3), { padding: -1 }), ShapeError, /padding must be/],
  [() => conv(ones(1, 3, 8), ones(4, 3, 3), { padding: 2 ** 31 }), ShapeError, /less than 2\^31/],
  [() => conv(ones(1, 3, 8), ones(4, 3, 3), { outputPadding: 1 }), CustosError, /no option/],
  [() => conv(ones(1, 3, 8).cast('u8'), ones(4, 3, 3).cast('i8')), DTypeError, /needs floats, not u8 and i8/],
  [() => conv([1], ones(4, 3, 3)), DTypeError, /^conv: needs a buffer/],
  [() => convTranspose(ones(1, 3, 8), ones(3, 3, 3), { outputPadding: 1 }), ShapeError, /less than the stride, 1/],
  [() => convTranspose(ones(1, 3, 2), ones(3, 3, 3), { padding: 2 }), ShapeError, /must leave some of axis 2/],
  [() => maxPool(ones(8, 8), 2), ShapeError, /^maxPool: needs one to three spatial axes.*x is \[8, 8\]/],
  [() => maxPool(ones(1, 1, 0), 2, { padding: 1 }), ShapeError, /none empty/],
  [() => maxPool(ones(1, 1, 8), 2, { padding: 2 }), ShapeError, /less than the 2 that a window spans/],
  [() => maxPool(ones(1, 1, 8).cast('bool'), 2), DTypeError, /not bool/],
  [() => avgPool(ones(1, 1, 8), 9), ShapeError, /^avgPool: a window must fit/],
  [() => avgPool(ones(1, 1, 8), 2, { ceil: 'no' }), CustosError, /ceil is true or false/],
  [() => resize(ones(8), [2, 2]), ShapeError, /an axis for each size: x is \[8\] and the sizes are \[2, 2\]/],
  [() => resize(ones(0), [2]), ShapeError, /cannot grow/],
  [() => resize(ones(8), [2.5]), ShapeError, /whole numbers/],
  [() => resize(ones(8), [2], { mode: 'bilinear' }), CustosError, /the mode is 'nearest', 'linear' or 'cubic'/],
  [() => resize(ones(8), [2], { mode: 'nearest', antialias: true }), CustosError, /not 'nearest'/],
])('refuses %s', (run, kind, message) => {
  expect(run).toThrow(kind);
  expect(run).toThrow(message);
});

test('empty axes give zeros, the bias or nothing', async () => {
  const bias = device.from([3, 4]);
  expect(await conv(ones(1, 0, 3), ones(2, 0, 2), { bias }).toArray()).toEqual([
    [
      [3, 3],
      [4, 4],
    ],
  ]);
  expect(await conv(ones(1, 1, 0), ones(2, 1, 2), { padding: 1 }).toArray()).toEqual([[[0], [0]]]);
  const [x, w] = [ones(0, 1, 4, 4), ones(2, 1, 1, 1)];
  const { grads } = valueAndGrad(() => resize(avgPool(maxPool(conv(x, w), 2), 2), [3, 3]).sum(), [x, w]);
  expect([grads[0].shape, Array.from(await grads[1].read())]).toEqual([
    [0, 1, 4, 4],
    [0, 0],
  ]);
});

test('the bias is added before the one rounding', async () => {
  const [x, w] = [device.from([[[2048], [1]]], { dtype: 'f16' }), ones(1, 2, 1).cast('f16')];
  const y = conv(x, w, { bias: device.from([1]) });
  expect([y.dtype, await y.item()]).toEqual(['f16', 2050]);
});

test('integers keep their dtype in a maximum or a choice, and else become floats', async () => {
  const x = device.from([[[-9, -7, -128, -128]]], { dtype: 'i8' });
  const results = [maxPool(x, 2, { padding: 1 }), resize(x, [2], { mode: 'nearest' }), avgPool(x, 2), resize(x, [2])];
  expect(results.map(({ dtype }) => dtype)).toEqual(['i8', 'i8', 'f32', 'f32']);
  const values = await Promise.all(results.map(async (y) => Array.from(await y.read())));
  expect(values).toEqual([
    [-9, -7, -128],
    [-9, -128],
    [-8, -128],
    [-8, -128],
  ]);
});

test("'same' in an average, and dilation, count only real taps", async () => {
  const x = device.from([[[1, 2, 4, 8, 16]]]);
  const y = avgPool(x, 2, { stride: 1, dilation: 3, padding: 'same', includePadding: false });
  expect(await y.toArray()).toEqual([[[4, 4.5, 9, 4, 8]]]);
});

describe.each([conv, convTranspose])('vmap of %o', (run) => {
  test.each([1, 2, 3, 4, 5, 6, 7])('over the arguments %i, with gradients', async (mask) => {
    const inAxes = [0, 1, 2].map((place) => (mask & (1 << place) ? 0 : null));
    const shapes = [[2, 4, 5], run === conv ? [6, 2, 2] : [4, 3, 2], [6]];
    const args = shapes.map((shape, place) => counted(device, ...(inAxes[place] === 0 ? [3] : []), ...shape));
    const each = (x, w, bias) => {
      const { value, grads } = valueAndGrad(() => run(x, w, { bias, stride: 2, groups: 2 }).pow(2).sum(), [x, w, bias]);
      return concat([value, ...grads], null);
    };
    const lanes = [0, 1, 2].map((lane) =>
      each(...args.map((arg, place) => (inAxes[place] === 0 ? arg.slice(lane) : arg))),
    );
    expect(await vmap(each, { inAxes })(...args).read()).toEqual(await stack(lanes).read());
  });
});

test('without a kernel for it, a long window takes bounded memory', async () => {
  const all = (on) => {
    const [x, w] = [counted(on, 1, 1, 5000), counted(on, 1, 1, 1500)];
    const { value, grads } = vjp(() => conv(x, w, { padding: 20 }), [x, w], counted(on, 1, 1, 3541));
    return concat([value, ...grads], null).read();
  };
  using limited = await CPU.open({ engine: 'js', memoryLimit: 20 * 2 ** 20 });
  const expected = await all(device);
  expect((await all(limited)).findIndex((value, i) => value !== expected[i])).toBe(-1);
});

test('without a kernel for it, a large batch is taken a few images at a time', async () => {
  const all = (on) => {
    const [x, w] = [counted(on, 3, 1, 1200), counted(on, 1300, 1, 1)];
    const { grads } = valueAndGrad(() => conv(x, w).pow(2).mean(), [x, w]);
    return concat(grads, null).read();
  };
  using js = await CPU.open({ engine: 'js' });
  const expected = await all(device);
  expect((await all(js)).findIndex((value, i) => !(Math.abs(value - expected[i]) < 1e-5))).toBe(-1);
});

describe('a channels-last image', () => {
  const x = channelsLast(counted(device, 2, 8, 12, 12));
  const w = counted(device, 8, 8, 3, 3);
  // A reshape that needs no copy launches nothing.
  const liesLast = (y) => launchesOf(() => y.permute([0, 2, 3, 1]).reshape([-1])) === 0;

  test.each(
    Object.entries({
      conv: () => conv(x, w),
      convTranspose: () => convTranspose(x, w),
      'element-wise work': () => ones(8, 1, 1).mul(x).relu(),
      cast: () => x.cast('f16'),
      softmax: () => x.softmax(1),
      concat: () => concat([x, x], 1),
      pad: () =>
        x.pad([
          [0, 0],
          [0, 0],
          [1, 1],
          [1, 1],
        ]),
      maxPool: () => maxPool(x, 3, { stride: 2, padding: 1 }),
      avgPool: () => avgPool(x, 5, { stride: 1 }),
      resize: () => resize(x, [20, 5]),
    }),
  )('stays so through %s', (_, run) => expect(liesLast(run())).toBe(true));

  test('becomes row-major in a copy, or beside a larger operand', () => {
    expect([x.contiguous(), x.clone(), x.slice([0, 1]).add(x.contiguous())].map(liesLast)).toEqual([
      false,
      false,
      false,
    ]);
  });

  test('costs a compiled network and its gradients no more kernels than a row-major one', async () => {
    const network = (input) => {
      const y = conv(input, w, { padding: 1 });
      const normal = y.sub(y.mean([0, 2, 3], { keepDims: true })).relu();
      return avgPool(conv(maxPool(normal, 2), w, { padding: 1 }).mul(0.5).add(1).abs(), 2).sum();
    };
    const found = [x, x.contiguous()].map((input) => {
      using step = device.compile(() => valueAndGrad(() => network(input), [w]).grads[0]);
      return { gradient: step(), launches: launchesOf(step) };
    });
    expect(found[0].launches).toBeLessThanOrEqual(found[1].launches);
    expect(await found[0].gradient.sub(found[1].gradient).abs().max().item()).toBeLessThan(1e-2);
  });
});
