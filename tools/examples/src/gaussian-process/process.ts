/** A Gaussian process for a series with a yearly cycle. Its covariance is learnt by climbing the marginal likelihood. */
import { stack, valueAndGrad, type DeviceBuffer } from '@custos/core';
import { cholesky, diagonal, lstsq, solveTriangular } from '@custos/core/linalg';
import { Adam } from '@custos/nn';

type Floats = DeviceBuffer<'f32'>;

/** Where the search starts. Heights are in the series' unit, and lengths in years. */
const FIRST_GUESS = {
  driftHeight: 1,
  driftLength: 5,
  cycleHeight: 1,
  cycleSmoothness: 1,
  cycleMemory: 20,
  weatherHeight: 1,
  weatherLength: 1,
  noise: 1,
};
export type Settings<T = number> = Record<keyof typeof FIRST_GUESS, T>;

const LOWER = { upper: false };

function named<T>(values: readonly T[]): Settings<T> {
  return Object.fromEntries(Object.keys(FIRST_GUESS).map((name, place) => [name, values[place]])) as Settings<T>;
}

/** A slow drift (Matérn's, of order 3/2), a cycle whose shape changes slowly, and a rough term that forgets quickly. */
function covariance(s: Settings<Floats>, gaps: Floats): Floats {
  const bell = (x: Floats, length: Floats): Floats => x.div(length).square().mul(-0.5).exp();
  const apart = gaps.abs().div(s.driftLength);
  const drift = apart.add(1).mul(apart.neg().exp()).mul(s.driftHeight.square());
  const cycle = bell(gaps.mul(Math.PI).sin(), s.cycleSmoothness).mul(bell(gaps, s.cycleMemory));
  const weather = gaps.abs().div(s.weatherLength).neg().exp().mul(s.weatherHeight.square());
  return drift.add(cycle.mul(s.cycleHeight.square())).add(weather);
}

const gapsOf = (from: Floats, to: Floats): Floats => from.unsqueeze(1).sub(to);

function factorOf(s: Settings<Floats>, times: Floats): Floats {
  return cholesky(covariance(s, gapsOf(times, times)).add(times.device.eye(times.size).mul(s.noise.square())));
}

/** The negative logarithm of the likelihood, for each observation. */
function surprise(s: Settings<Floats>, times: Floats, values: Floats): Floats {
  const l = factorOf(s, times);
  const whitened = solveTriangular(l, values, LOWER);
  return whitened.square().add(Math.log(2 * Math.PI)).mul(0.5).add(diagonal(l).log()).mean(); // prettier-ignore
}

export interface Fit {
  readonly settings: Settings;
  /** The surprise before each step. */
  readonly losses: number[];
  /** At each of the times asked for. */
  readonly means: number[];
  readonly deviations: number[];
}

/** A line takes the trend, by least squares, and the process takes what is left. Times are best counted from their middle. */
export function fit(times: Floats, values: Floats, asked: Floats, steps: number): Promise<Fit> {
  const { device } = times;
  return device.task(async () => {
    const powers = (t: Floats): Floats => stack([t.pow(0), t], 1);
    const trend = lstsq(powers(times), values);
    const rest = values.sub(powers(times).matmul(trend));

    // Logarithms keep the settings positive.
    const logs = device.from(Object.values(FIRST_GUESS)).log();
    const settings = (): Settings<Floats> => named(logs.exp().split(logs.size));
    using optimizer = new Adam({ logs }, { lr: 0.1 });
    using step = device.compile(() => {
      const { value, grads } = valueAndGrad(() => surprise(settings(), times, rest), { logs });
      optimizer.step(grads);
      return value;
    });
    const losses: number[] = [];
    for (const _ of device.range(steps)) losses.push(Number(await step().item()));

    const s = settings();
    const l = factorOf(s, times);
    const shared = solveTriangular(l, covariance(s, gapsOf(times, asked)), LOWER);
    const means = solveTriangular(l, rest, LOWER).matmul(shared).add(powers(asked).matmul(trend));
    const variances = covariance(s, device.zeros([1])).add(s.noise.square()).sub(shared.square().sum(0)); // prettier-ignore
    const [found, ...curves] = await Promise.all(
      [logs.exp(), means, variances.sqrt()].map(async (x) => [...(await x.read())]),
    );
    return { settings: named(found!), losses, means: curves[0]!, deviations: curves[1]! };
  });
}
