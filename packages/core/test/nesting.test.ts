/**
 * Random programs that nest the transformations in any order, against loops, ifs and dual numbers in plain JS. Every value
 * is a pair. `CUSTOS_PROGRAMS=5000` runs more of them.
 */
import {
  checkpoint,
  cond,
  customGrad,
  hessian,
  jacobian,
  jvp,
  scan,
  stack,
  valueAndGrad,
  vjp,
  vmap,
} from '@custos/core';
import { expect, test } from 'vitest';
import { openCpu } from './support/cpu.js';
import { add, derivative, mul, plain, power, sin, tanh } from './support/duals.js';
import { expectNear, numbersOf } from './support/references.js';

const BASIS = [
  [1, 0],
  [0, 1],
];
const plus = (a, b) => a.map((x, i) => add(x, b[i]));
const times = (a, b) => a.map((x, i) => mul(x, b[i]));
const dot = (a, b) => add(...times(a, b));
const byMatmul = (a, b) =>
  a
    .reshape([2, 1, 1])
    .matmul(b.reshape([2, 1, 1]))
    .reshape([2]);
const pullBack = (fn, x, g) => BASIS.map((direction) => dot(derivative(fn, x, direction), g));

/** Three rows from two values, and one value from three rows, in a way that tells their order. */
const rowsOf = [(a, b, axis) => stack([a, b, a.mul(b)], axis), (a, b) => [a, b, times(a, b)]];
const folded = [
  (rows) => rows.slice(0).mul(rows.slice(1).sin()).add(rows.slice(2)),
  ([a, b, c]) => plus(times(a, b.map(sin)), c),
];

/** On buffers, and on pairs. */
const OPERATIONS = {
  add: [(a, b) => a.add(b), plus],
  mul: [(a, b) => a.mul(b), times],
  sin: [(a) => a.sin(), (a) => a.map(sin)],
  tanh: [(a) => a.tanh(), (a) => a.map(tanh)],
  flip: [(a) => a.flip(), ([a, b]) => [b, a]],
  prod: [(a) => a.prod().broadcastTo([2]), ([a, b]) => [mul(a, b), mul(a, b)]],
  cumsum: [(a) => a.cumsum(), ([a, b]) => [a, add(a, b)]],
  softmax: [
    (a) => a.softmax(),
    ([a, b]) => [1, -1].map((s) => add(0.5, mul(s / 2, tanh(mul(0.5, add(a, mul(-1, b))))))),
  ],
  take: [(a) => a.take([1, 1]), ([, b]) => [b, b]],
  with: [(a, b) => a.with([0], b.slice(1)), (a, b) => [b[1], a[1]]],
  matmul: [
    (a, b) =>
      stack([a, b])
        .matmul(stack([b, a], 1))
        .slice(0),
    (a, b) => [dot(a, b), dot(a, a)],
  ],
  constant: [(a) => a.device.from([0.5, -0.75], { dtype: 'f64' }), () => [0.5, -0.75]],
};

/**
 * Each gives two functions of the variables in scope, for buffers and for pairs. `f` and `g` are bodies, which close over
 * those variables and add their own; `a` and `b` are operands; `i` picks a variable. A variable never views another.
 */
const TRANSFORMS = {
  valueAndGrad: ({ f, i }) => [
    (env) => {
      const { value, grads } = valueAndGrad(() => f[0](env).prod(), [env[i]]);
      return grads[0].add(value);
    },
    (env) => {
      const loss = (x) => [mul(...f[1](env.with(i, x)))];
      return BASIS.map((direction) => add(derivative(loss, env[i], direction)[0], loss(env[i])[0]));
    },
  ],
  vjp: ({ f, a, i }) => [
    (env) => vjp(() => f[0](env), [env[i]], a[0](env)).grads[0],
    (env) => pullBack((x) => f[1](env.with(i, x)), env[i], a[1](env)),
  ],
  jvp: ({ f, a, i }) => [
    (env) => {
      const { value, tangent } = jvp(() => f[0](env), [env[i]], [a[0](env)]);
      return tangent.add(value);
    },
    (env) =>
      plus(
        derivative((x) => f[1](env.with(i, x)), env[i], a[1](env)),
        f[1](env),
      ),
  ],
  jacobian: ({ f, a, i, flag }) => [
    (env) =>
      jacobian(() => f[0](env).pad([0, Number(flag)]), env[i])
        .slice([0, 2])
        .matmul(a[0](env)),
    (env) => derivative((x) => f[1](env.with(i, x)), env[i], a[1](env)),
  ],
  hessian: ({ f, i }) => [
    (env) => hessian(() => f[0](env).sum(), env[i]).slice(0),
    (env) => derivative((at) => pullBack((x) => f[1](env.with(i, x)), at, [1, 1]), env[i], BASIS[0]),
  ],
  vmap: ({ bind, a, b, flag }, f = bind(1)) => [
    (env) =>
      folded[0](
        vmap((x) => f[0]([...env, x]), { inAxes: Number(flag) })(rowsOf[0](a[0](env), b[0](env), Number(flag))),
      ),
    (env) => folded[1](rowsOf[1](a[1](env), b[1](env)).map((x) => f[1]([...env, x]))),
  ],
  checkpoint: ({ bind, a }, f = bind(1)) => [
    (env) => checkpoint((x) => f[0]([...env, x]))(a[0](env).clone()),
    (env) => f[1]([...env, a[1](env)]),
  ],
  scan: ({ bind, a, b, i, flag }, f = bind(2), y = bind(2, 0)) => [
    (env) => {
      const step = (carry, x) => [f[0]([...env, carry, x]).tanh(), y[0]([...env, carry, x])];
      const [carry, ys] = scan(step, env[i], rowsOf[0](a[0](env), b[0](env)), { reverse: flag });
      return folded[0](ys).add(carry);
    },
    (env) => {
      const [xs, ys] = [rowsOf[1](a[1](env), b[1](env)), []];
      let carry = env[i];
      for (const row of flag ? [2, 1, 0] : [0, 1, 2])
        [carry, ys[row]] = [f[1]([...env, carry, xs[row]]).map(tanh), y[1]([...env, carry, xs[row]])];
      return plus(folded[1](ys), carry);
    },
  ],
  // The branch not taken takes the root of a negative number, whose NaN a zero cotangent does not stop in `matmul`.
  cond: ({ f, a, b, flag }) => [
    (env) => {
      const test = a[0](env);
      const side = test.slice(0).sub(0.123).sign();
      const branch = (body, sign) => () => byMatmul(body[0](env), test.sin().mul(0.5).add(side.mul(sign)).sqrt());
      return cond(side.gt(0), branch(flag ? f : b, 1), branch(flag ? b : f, -1));
    },
    (env) => {
      const test = a[1](env);
      return times(
        (plain(test[0]) > 0.123 === flag ? f : b)[1](env),
        test.map((x) => power(add(mul(sin(x), 0.5), 1), 0.5)),
      );
    },
  ],
  // The rule is the true one. It reads the input, and either a saved value or the result.
  customGrad: ({ closed, a, flag }, f = closed()) => {
    const forward = (x) => {
      const value = f[0]([x]).tanh();
      return { value, saved: [x, flag ? value : value.pow(2)] };
    };
    const custom = customGrad(forward, (g, [x, y]) => {
      const own = x.clone();
      return vjp(() => f[0]([own]), [own], g.sub(g.mul(flag ? y.pow(2) : y))).grads;
    });
    return [(env) => custom(a[0](env)), (env) => f[1]([a[1](env)]).map(tanh)];
  },
  compile: ({ f, device }) => {
    let closedOver;
    const compiled = device.compile(() => f[0](closedOver));
    return [(env) => ((closedOver = env), compiled()), f[1]];
  },
  frozen: ({ f, device }) => [device.compile((env) => f[0](env), { frozen: true }), f[1]],
};

/** Its text is the third part. */
function program(device, random, variables, depth) {
  const below = (count) => Math.floor(random() * count);
  const oneOf = (table) => Object.entries(table)[below(Object.keys(table).length)];
  const expression = (size) => {
    // The latest variables are the likeliest.
    const i = Math.max(below(variables), below(variables));
    return size === 0
      ? [(env) => env[i], (env) => env[i], `v${i}`]
      : operation(expression(size - 1), expression(below(size)));
  };
  const operation = (a, b) => {
    const [name, ways] = oneOf(OPERATIONS);
    if (name === 'constant' && a[2].includes('{')) return a;
    const run = (way) => (env) => ways[way](a[way](env), ways[0].length > 1 ? b[way](env) : null);
    return [run(0), run(1), `${name}(${a[2]}${ways[0].length > 1 ? `, ${b[2]}` : ''})`];
  };
  if (depth === 0) return expression(below(3));
  const [name, make] = oneOf(TRANSFORMS);
  const texts = [];
  const noted = (part) => (texts.push(part[2]), part);
  const bind = (more, levels = depth - 1) => noted(program(device, random, variables + more, levels));
  const [i, flag] = [Math.max(below(variables), below(variables)), random() < 0.5];
  const ways = make({
    ...{ device, i, flag, bind },
    closed: () => bind(1 - variables),
    get f() {
      return bind(0);
    },
    get a() {
      return random() < 0.1 ? bind(0) : noted(expression(below(2)));
    },
    get b() {
      return noted(expression(below(2)));
    },
  });
  const made = [...ways, `${name}[v${i} ${flag}]{${texts.join('; ')}}`];
  return random() < 0.3 ? made : operation(made, expression(below(2)));
}

const [COUNT, GROUP] = [Number(process.env.CUSTOS_PROGRAMS ?? 150), 50];

test.each(Array.from({ length: COUNT / GROUP }, (_, i) => i * GROUP))('programs from seed %i', async (first) => {
  const device = await openCpu();
  for (let seed = first; seed < first + GROUP; seed++) {
    let state = Math.imul(seed + 1, 0x9e3779b1);
    const random = () =>
      (Math.imul((state = Math.imul(state, 1664525) + 1013904223) ^ (state >>> 15), 0x2545f491) >>> 0) / 2 ** 32;
    const [onBuffers, onPairs, text] = program(device, random, 2, 2 + (seed % 3));
    // The second call replays what the first compiled.
    for (const call of [1, 2]) {
      const what = `seed ${seed}, call ${call}: ${text}`;
      const pairs = [0, 1].map(() => [0, 1].map(() => 2 * random() - 1));
      const expected = onPairs(pairs);
      expect(expected.every(Number.isFinite), what).toBe(true);
      try {
        const found = await device.scope(() =>
          numbersOf(onBuffers(pairs.map((pair) => device.from(pair, { dtype: 'f64' })))),
        );
        expectNear(found, expected, 1e-9, 'values');
      } catch (cause) {
        expect.soft(cause.message, what).toBe('no failure');
        break;
      }
    }
  }
});
