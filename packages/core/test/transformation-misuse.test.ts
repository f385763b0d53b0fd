import {
  cond,
  customGrad,
  CustosError,
  hessian,
  jacobian,
  jvp,
  scan,
  tree,
  valueAndGrad,
  vjp,
  vmap,
  whileLoop,
} from '@custos/core';
import { expect, test } from 'vitest';
import { openCpu, valuesOf } from './support/cpu.js';

test('misuse of a transformation gets an error that says what to write, and harms nothing', async () => {
  const device = await openCpu();
  const [x, m, shared, rng] = [device.from([1, 2]), device.ones([3, 2]), device.zeros([2]), device.rng(1)];
  const yes = device.from(true);
  const same = (a) => a;
  const escaping = (transform) => {
    let kept;
    transform((a) => (kept = a.add(1).keep()));
    return kept.sum();
  };
  let t = 0;
  const noisy = customGrad(
    (a) => ({ value: a.neg(), saved: a.mul(rng.uniform([2])) }),
    (g, saved) => [g.mul(saved)],
  );
  const cases = [
    [() => valueAndGrad((a) => a.sum(), [x]), /gets no arguments.*\(\) => f\(x\)/],
    [() => valueAndGrad(() => [x.sum(), x], [x]), /\{ value, aux \}/],
    [() => valueAndGrad(() => ({ loss: x.sum(), aux: 1 }), [x]), /\{ value, aux \}/],
    [() => valueAndGrad(() => x.clone().fill(0).sum(), [x]), /x\.with\(/],
    [() => vjp(() => [x, x], [x], [x]), /cotangents must have a buffer at 1/],
    [() => jvp(() => x, [x], [m]), /tangent of shape \[3, 2\]/],
    [() => jvp(() => x, { x }, { y: x }), /tangents must have a buffer at x/],
    [() => jacobian(() => x, [x]), /takes one buffer/],
    [() => hessian(() => x.exp(), x), /Reduce it, or use jacobian/],
    [() => hessian((a) => a.sum(), x), /gets no arguments/],
    [() => hessian(() => noisy(x).sum(), x), /Save the inputs/],
    [() => vmap((a) => a)(1), /at least one buffer/],
    [() => vmap((a, b) => a.add(b))(m, x), /argument 0 has 3 lanes, and argument 1 has 2.*null in inAxes/],
    [() => vmap((a, b) => a.add(b))(m, yes), /argument 1 needs null in inAxes/],
    [() => vmap((a, b) => a.take(b))(m, [0, 1, 0]), /device\.from/],
    [() => vmap(same, { inAxes: [0, 0] })(m), /2 entries, for 1 arguments/],
    [() => vmap(same, { inAxes: [{ b: 0 }] })({ a: m }), /axis or null for the buffer at 0\.a/],
    [() => vmap(same, { in_axes: 0 }), /Did you mean inAxes/],
    [() => vmap(same, { outAxes: null })(m), /differs between the lanes/],
    [() => vmap(async (a) => a), /async/],
    [() => vmap((a) => a.matmul(m))(m), /inner sizes differ: \[2\] × \[3, 2\]/],
    [() => vmap((a) => shared.assign(a))(m), /all the lanes share.*x\.with\(/],
    [() => vmap((a) => shared.put(a.argmax(), 1))(m), /all the lanes share/],
    [() => vmap((a) => a.sum().item())(m), /stands for all the lanes/],
    [() => vmap((a) => a.ptr)(m), /stands for all the lanes/],
    [() => vmap((_, own) => own.uniform([]))(device.ones([4]), rng), /give it null in inAxes/],
    [() => escaping((fn) => vmap(fn)(m)), /vmap call.*Return it/],
    [() => escaping((fn) => scan((c) => [fn(c), null], x, m)), /scan's function.*Return it/],
    [() => scan((c) => c, x, m), /\[carry, null\]/],
    [() => scan((c) => [c.sum(), null], x, m), /f32 \[\] for f32 \[2\]/],
    [() => scan((c) => [c.cast('f64'), null], x, m), /Use cast/],
    [() => scan(([c, n]) => [[c, n + 1], null], [x, 0], m), /JS value at 1.*device\.from/],
    [() => scan((c) => [c.add(t++), null], x, m), /into the carry/],
    [() => scan((c) => [c.add(device.from([t++, 0])), null], x, m), /into the carry/],
    [() => scan((c) => [c.add(m.slice(t++ % 2)), null], x, m), /into the carry/],
    [() => scan((c) => [c, null], x, null), /\{ length \}/],
    [() => scan((c) => [c, null], x, [m, x]), /shape \[3, 2\], shape \[2\]/],
    [() => scan((c) => [c, null], x, [1, 2]), /device\.from/],
    [() => scan((c) => [c, 1], x, m), /y holds buffers or null/],
    [() => scan((c) => [c.fill(0), null], x, m), /x\.with\(/],
    [() => scan((c) => [c, c.read()], x, m), /while scan traces/],
    [
      () =>
        cond(
          x,
          () => x,
          () => x,
        ),
      /any\(\) or all\(\).*where/,
    ],
    [
      () =>
        cond(
          yes.item(),
          () => x,
          () => x,
        ),
      /await it first/,
    ],
    [() => cond(yes, x, x), /needs a function/],
    [
      () =>
        cond(
          yes,
          (a) => a.neg(),
          (a) => a,
        ),
      /gets no arguments/,
    ],
    [
      () =>
        cond(
          yes,
          () => x,
          () => m,
        ),
      /dtype and shape/,
    ],
    [
      () =>
        cond(
          yes,
          () => ({ x }),
          () => ({ x, m }),
        ),
      /must have a buffer at m/,
    ],
    [
      () =>
        cond(
          yes,
          () => shared.fill(1),
          () => x,
        ),
      /Return the new value/,
    ],
    [() => device.compile(() => whileLoop(same, same, yes))(), /Use scan/],
    [() => vmap((a) => whileLoop(same, same, a))(m), /Use scan/],
    [() => valueAndGrad(() => whileLoop(same, same, x), [x]), /Use scan/],
    [() => whileLoop(same, same, yes, { maxSteps: -1 }), /whole number/],
    [() => x.with(0, 1), /x\.with\(\[/],
    [() => x.with([0], x.cast('f64').sum()), /cast\('f32'\) first/],
    [() => tree.map(same, [x], [x, x]), /must have no buffer at 1/],
    [() => tree.flatten({ 'a.b': x, a: { b: x } }), /two buffers have the key 'a\.b'/],
  ];
  for (const [misuse, advice] of cases) {
    expect.soft(misuse, String(misuse)).toThrow(advice);
    expect.soft(misuse, String(misuse)).toThrow(CustosError);
  }
  for (const body of [(a) => a.add(shared.fill(1).sum()), (a) => a.add(rng.uniform([]))])
    await expect(whileLoop((a) => a.lt(1), body, device.zeros([]))).rejects.toThrow(/Put what changes in the state/);
  expect([await valuesOf(shared), await valuesOf(x.add(1))]).toEqual([
    [0, 0],
    [2, 3],
  ]);
});

test.each(['input', 'value'])("a second derivative refuses a backward that closes over forward's %s", async (which) => {
  const make = (read) => {
    let kept;
    return customGrad(
      (x) => {
        const value = x.exp();
        kept = which === 'input' ? x : value;
        return { value };
      },
      (g) => [g.mul(which === 'input' ? read(kept).exp() : read(kept))],
    );
  };
  const device = await openCpu();
  const x = device.from([0]);
  const slope = (f) => valueAndGrad(() => f(x).sum(), [x]).grads[0].sum();
  const [closing, constant] = [make((kept) => kept), make((kept) => kept.detach())];
  expect(await slope(closing).item()).toBe(1);
  expect(await jvp(() => closing(x), [x], [device.from([2])]).tangent.item()).toBe(2);
  expect(() => valueAndGrad(() => slope(closing), [x])).toThrow(/Return it in saved/);
  expect(await valueAndGrad(() => slope(constant), [x]).grads[0].item()).toBe(0);
});
