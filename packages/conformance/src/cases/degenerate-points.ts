/** Gradients at equal, zero, infinite, NaN, saturated and masked inputs. The right values are closed forms, or mpmath's. */
import { map, vjp, where, type Device, type DeviceBuffer, type DType } from '@custos/core';
import type { Mode } from '../agree.js';
import { Mismatch, show } from '../assert.js';
import { formatOf, rounderTo } from '../oracle/dtypes.js';

export interface Point {
  readonly run: (...inputs: DeviceBuffer[]) => DeviceBuffer;
  /** Vectors. With `width`, matrices of such rows. */
  readonly at: readonly (readonly number[])[];
  readonly width?: number;
  /** Ones by default. */
  readonly cotangent?: readonly number[];
  readonly gradients: (...inputs: number[][]) => number[][];
  /** The relative error allowed, where it is more than a few roundings. */
  readonly error?: Partial<Record<DType, number>>;
}

const INF = Infinity;
const { exp, cosh, sqrt, PI } = Math;

const SLOPES = {
  abs: Math.sign,
  sqrt: (x) => 0.5 / sqrt(x),
  rsqrt: (x) => -0.5 / (x * sqrt(x)),
  exp,
  expm1: exp,
  log: (x) => 1 / x,
  log1p: (x) => 1 / (1 + x),
  log2: (x) => Math.LOG2E / x,
  log10: (x) => Math.LOG10E / x,
  reciprocal: (x) => -1 / (x * x),
  sinh: cosh,
  cosh: Math.sinh,
  asinh: (x) => 1 / sqrt(x * x + 1),
  acosh: (x) => (x < 1 ? NaN : 1 / sqrt(x * x - 1)),
  atanh: (x) => 1 / (1 - x * x),
  sin: Math.cos,
  cos: (x) => -Math.sin(x),
  tan: (x) => Math.cos(x) ** -2,
  asin: (x) => 1 / sqrt(1 - x * x),
  acos: (x) => -1 / sqrt(1 - x * x),
  atan: (x) => 1 / (1 + x * x),
  tanh: (x) => cosh(x) ** -2,
  erf: (x) => (2 / sqrt(PI)) * exp(-x * x),
  sigmoid: (x) => 0.25 / cosh(x / 2) ** 2,
  silu: (x) => (Math.abs(x) > 800 ? Number(x > 0) : (1 + x / (1 + exp(x))) / (1 + exp(-x))),
  softplus: (x) => 1 / (1 + exp(-x)),
  relu: (x) => (x <= 0 ? 0 : 1),
} satisfies Record<string, (x: number) => number>;

const SPECIAL = [0, 1, -1, 255 / 256, 2 ** -14, 4, -6, 10, 20, -20, 200, -200, INF, -INF, NaN];

/** With a first input of any number of rows, and a gradient for each input. */
const point = (run: Point['run'], at: number[][], gradients: number[][], rest?: Partial<Point>): Point => ({
  ...{ run, at, gradients: () => gradients },
  ...rest,
});

const GELU_POINTS = [-9, -7, -6.5, -6, -5, -4.25, -4, -3.5, 0, 6, -INF, -1e30, -64, 64, 1e30, INF, NaN];
const GELU_ENDS = [0, 0, 0, 1, 1, 1, NaN];
const sevenTimes = (value: number): number[] => new Array<number>(7).fill(value);
const [TAIL, SHARE] = [SLOPES.sigmoid(20), SLOPES.softplus(-20)];

// prettier-ignore
export const POINTS = Object.freeze<Record<string, Point>>({
  ...Object.fromEntries(Object.entries(SLOPES).map(([name, slope]): [string, Point] =>
    [name, { run: (x) => x[name as 'sin'](), at: [SPECIAL], gradients: (x) => [x.map(slope)] }])),
  gelu: point((x) => x.gelu(), [GELU_POINTS], [[
    -9.138937373906639e-18, -6.266323031466631e-11, -1.6950517937572625e-9, -3.5468709453902015e-8,
    -7.146946001792295e-6, -0.0001921156795251866, -0.0005036496612264215, -0.002821760353624635,
    0.5, 1.0000000354687095, ...GELU_ENDS,
  ]], { error: { f32: 2e-4, f64: 2e-7 } }),
  'gelu, tanh': point((x) => x.gelu({ approximate: 'tanh' }), [GELU_POINTS], [[
    -2.515735285067425e-27, -2.765117350706602e-14, -6.583473767764634e-12, -7.709973930953696e-10,
    -1.5463619875325946e-6, -0.00010528218415275171, -0.0003351231971226708, -0.002422643760116431,
    0.5, 1.0000000007709975, ...GELU_ENDS,
  ]], { error: { f32: 2e-5, f64: 1e-13 } }),
  mul: point((x, y) => x.mul(y), [[0, INF, NaN, INF], [INF, 2, 0, NaN]], [[INF, 2, 0, 0], [0, INF, NaN, 0]], { cotangent: [1, 1, 1, 0] }),
  'mul, by an infinite number': point((x) => where(x.gt(0), x, x.mul(-INF)), [[1, -1]], [[1, -INF]]),
  div: point((x, y) => x.div(y), [[1, 0, 3, INF, 0, 0], [0, 2, INF, 2, 0, NaN]],
    [[INF, 0.5, 0, 0.5, INF, NaN], [-INF, 0, 0, -INF, NaN, NaN]]),
  mod: point((x, y) => x.mod(y), [[6, 1, -1, 1], [3, INF, 4, NaN]], [[1, 1, 1, 1], [-2, 0, 1, NaN]]),
  pow: point((x, y) => x.pow(y), [[0, 0, 0, 0, -2, INF, INF, 0.5, 2, 0, NaN, 0], [0, 1, 2, 0.5, 3, -1, 0, INF, -INF, INF, 2, NaN]],
    [[0, 1, 0, INF, 12, 0, 0, 0, 0, 0, NaN, NaN], [0, 0, 0, 0, NaN, 0, INF, 0, 0, 0, NaN, NaN]]),
  'pow, to numbers': point((x) => x.pow(0).add(x.pow(1)).add(x.pow(2)).add(x.pow(3)).add(x.pow(4)), [[0, -1, INF, NaN]], [[1, -2, INF, NaN]]),
  atan2: {
    run: (y, x) => y.atan2(x),
    at: [[0, 0, INF, 1, NaN, 0, 3, 3 * 2 ** -80, 3 * 2 ** 80], [0, 2, 1, -INF, 0, NaN, 4, 2 ** -78, 2 ** 82]],
    gradients: (ys, xs) => [xs, ys.map((y) => -y)].map((tops) => tops.map((top, i) => {
      const radius = Math.hypot(xs[i]!, ys[i]!);
      return radius === 0 || radius === INF ? 0 : top / radius / radius;
    })),
  },
  hypot: point((x, y) => x.hypot(y), [[0, 3, -INF, 0, NaN], [0, -4, 1, 2, 1]], [[0, 0.6, -1, 0, NaN], [0, -0.8, 0, 1, NaN]]),
  logAddExp: point((x, y) => x.logAddExp(y), [[1, -INF, INF, -INF, 0], [1, -INF, 1, 2, -20]], [[0.5, 0.5, 1, 0, 1 - SHARE], [0.5, 0.5, 0, 1, SHARE]]),
  maximum: point((x, y) => x.maximum(y), [[1, INF, -INF, NaN, 1, 0], [1, INF, -INF, 1, NaN, -0]],
    [[0.5, 0.5, 0.5, 1, 0, 0.5], [0.5, 0.5, 0.5, 0, 1, 0.5]]),
  minimum: point((x, y) => x.minimum(y), [[1, INF, NaN, 1], [1, 2, 1, NaN]], [[0.5, 0, 1, 0], [0.5, 1, 0, 1]]),
  clip: point((x, low, high) => x.clip(low, high), [[0, 1, -INF, INF, NaN, 0, 0], [0, 0, 0, 0, 0, 2, NaN], [1, 1, 1, 1, 1, 1, 1]],
    [[1, 1, 0, 0, 1, 0, 0], [0, 0, 1, 0, 0, 0, 1], [0, 0, 0, 1, 0, 1, 0]]),
  'where, beside NaN': point((x) => where(x.gt(0), x.sqrt().mul(x.log()), x.neg()), [[-1, 0, 1, -INF]], [[-1, -1, 1, -1]]),
  'map, beside NaN': point((x) => map([x], (a) => where(a.gt(0), a.sqrt().div(a), 0)), [[-1, 0, 4, NaN]], [[0, 0, -1 / 16, 0]]),
  'a root of relu': point((x) => x.relu().sqrt(), [[-1, 0, 4]], [[0, 0, 0.25]]),
  'what is not taken': point((x) => x.log().take([1]).add(x.sqrt().slice([1, 2])).add(x.rsqrt().topK(2).values.slice([1])), [[0, 1, INF]], [[0, 1, 0]]),

  mean: point((x) => x.mean(1), [[INF, -INF, NaN, 0]], [[0.5, 0.5, 0.5, 0.5]], { width: 2 }),
  prod: point((x) => x.prod(1), [[2, 0, 3, 0, 0, 4, 2, INF, 3, 2, NaN, 0]], [[0, 6, 0, 0, 0, 0, INF, 6, INF, NaN, 0, NaN]], { width: 3 }),
  ...Object.fromEntries((['variance', 'std'] as const).map((name) => [`${name}, of equal values`,
    point((x) => x[name](1), [[0.1, 0, -60000, 1 / 3].flatMap(sevenTimes)], [[0, 0, 0, 0].flatMap(sevenTimes)], { width: 7 })])),
  variance: point((x) => x.variance(1), [[128, 129, 1, NaN, 1, INF]], [[-0.5, 0.5, NaN, NaN, NaN, NaN]], { width: 2 }),
  std: point((x) => x.std(1), [[128, 129, -60000, 60000, 0, 2 ** -14, 1, NaN]], [[-0.5, 0.5, -0.5, 0.5, -0.5, 0.5, NaN, NaN]], { width: 2 }),
  'std, below the least f16': point((x) => x.std(), [[0, 0, 0, 0, 2 ** -24]], [[-0.1, -0.1, -0.1, -0.1, 0.4]]),
  'std, at the ends of the range': {
    run: (x) => x.std(1),
    at: [[-3e38, 3e38, 2 ** -120, 2 ** -119, -1e308, 1e308, 2 ** -1010, 2 ** -1009]],
    width: 2,
    gradients: (x) => [x.map((own, i) => (Number.isFinite(own) ? Math.sign(own / 2 - x[i ^ 1]! / 2) / 2 : NaN))],
  },
  max: point((x) => x.max(1), [[1, 1, 0, INF, INF, 1, -INF, -INF, -INF, 1, NaN, INF]], [[0.5, 0.5, 0, 0.5, 0.5, 0, 1 / 3, 1 / 3, 1 / 3, 0, 1, 0]], { width: 3 }),
  min: point((x) => x.min(1), [[0, -0, NaN, 1]], [[0.5, 0.5, 1, 0]], { width: 2 }),
  logSumExp: point((x) => x.logSumExp(1), [[-INF, -INF, -INF, 1, INF, 1, INF, INF, 60000, 60000, 0, -20, NaN, 1]],
    [[0, 0, 0, 1, 1, 0, 0.5, 0.5, 0.5, 0.5, 1 - SHARE, SHARE, NaN, NaN]], { width: 2 }),
  softmax: point((x) => x.softmax(), [[20, 0, 0, 20, 0, -INF, 0, -INF, 60000, 60000, -INF, -INF, NaN, 0]],
    [[TAIL, -TAIL, TAIL, -TAIL, 0, 0, 0, 0, 0.25, -0.25, 0, 0, NaN, NaN]],
    { width: 2, cotangent: [1, 0, 1, 0, 1, 2, 1, INF, 1, 0, 0, 0, 1, 0] }),
  'softmax, saturated in 16 bits': point((x) => x.softmax(), [[20, 0]], [[60000 * TAIL, -60000 * TAIL]], { cotangent: [60000, 0] }),
  logSoftmax: point((x) => x.logSoftmax(), [[20, 0, 0, -INF, 0, -INF, 60000, 60000, -INF, -INF, NaN, 0]],
    [[SHARE, -SHARE, 0, 0, -1, 1, 0.5, -0.5, 0, 0, NaN, NaN]],
    { width: 2, cotangent: [1, 0, 1, 0, 0, 1, 1, 0, 0, 0, 1, 0] }),
  'logSoftmax, of unlikely classes': point((x) => x.logSoftmax(), [[0, 0, -16]],
    [[1024 - 1024 / (2 + exp(-16)), -1024 / (2 + exp(-16)), -1024 / (2 * exp(16) + 1)]], { cotangent: [1024, 0, 0] }),
  'a fully masked row of weights': point((x) => where(x.isFinite(), x.softmax(), 0), [[-INF, -INF, 0, 0]], [[0, 0, 0.25, -0.25]], { width: 2, cotangent: [1, 2, 1, 0] }),
  'sort and cumsum': point((x) => x.sort().cumsum(), [[NaN, 1, INF, 1, -INF]], [[1, 4, 2, 3, 5]]),
});

const ERROR: Partial<Record<DType, number>> = { f64: 2 ** -48, f32: 2 ** -19, f16: 2 ** -10, bf16: 2 ** -7 };

/** A zero, an infinity and a NaN must be exact. Any other slope keeps its digits, down to the least normal number. */
export async function slopesHold(
  device: Device,
  points: readonly (readonly [string, Point])[],
  dtype: DType,
  mode: Mode,
): Promise<void> {
  const round = rounderTo(dtype);
  const inputs = points.map(([, { at, width, cotangent }]) => ({
    xs: at.map((values) => device.from(values.map(round), { dtype }).reshape(width ? [-1, width] : [-1])),
    g: cotangent ? device.from([...cotangent], { dtype }) : null,
  }));
  const pullBack = (): DeviceBuffer[][] =>
    inputs.map(({ xs, g }, i) => {
      const { run } = points[i]![1];
      const { shape } = run(...xs);
      return vjp(() => run(...xs), xs, g?.reshape(shape) ?? device.ones(shape, { dtype })).grads;
    });
  using compiled = device.compile(pullBack);
  const found = await Promise.all(
    (mode === 'eager' ? pullBack : compiled)().map((grads) => Promise.all(grads.map((x) => x.read()))),
  );
  const wrong = points.flatMap(([name, { at, gradients, error }], i) => {
    const rounded = at.map((values) => values.map(round));
    return gradients(...rounded).flatMap((slopes, input) =>
      slopes.flatMap((slope, place) => {
        const actual = Number(found[i]![input]![place]);
        const allowed =
          slope === 0 ? 0 : Math.abs(slope) * (error?.[dtype] ?? ERROR[dtype]!) + formatOf(dtype).leastNormal;
        if (show(actual) === show(round(slope)) || (Number.isFinite(slope) && Math.abs(actual - slope) <= allowed))
          return [];
        return `${name}, gradient ${input} at place ${place}, ${show(rounded.map((values) => values[place]))}: got ${actual}, expected ${slope}`;
      }),
    );
  });
  if (wrong.length > 0) throw new Mismatch(`${dtype}, ${mode}:\n${wrong.join('\n')}`);
}
