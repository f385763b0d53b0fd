/** Monte Carlo pricing under Black and Scholes's model, with the sensitivities from automatic differentiation. */
import { stack, valueAndGrad, type Device } from '@custos/core';

const PATHS_PER_BATCH = 2 ** 16;

/** A call on the mean of the price at `fixings` evenly spaced dates. With one fixing it is a European call. */
export interface AsianCall {
  readonly spot: number;
  readonly strike: number;
  readonly rate: number;
  readonly volatility: number;
  readonly years: number;
  readonly fixings: number;
}

export interface Quote {
  readonly price: number;
  readonly standardError: number;
  /** The price's derivative by the spot. */
  readonly delta: number;
  /** The price's derivative by the volatility. */
  readonly vega: number;
  readonly paths: number;
}

export async function priceCall(device: Device, call: AsianCall, batches: number, seed: number): Promise<Quote> {
  const { strike, rate, years, fixings } = call;
  const interval = years / fixings;

  const [price, spread, delta, vega] = await device.scope(() => {
    const rng = device.rng(seed);
    const inputs = { spot: device.from(call.spot), volatility: device.from(call.volatility) };
    const { spot, volatility } = inputs;

    // Every call draws new paths.
    using simulate = device.compile(() => {
      const shocks = rng.normal([PATHS_PER_BATCH, fixings]);
      const { value, grads } = valueAndGrad(() => {
        const drift = volatility.pow(2).mul(-0.5).add(rate).mul(interval);
        const prices = shocks
          .mul(volatility.mul(Math.sqrt(interval)))
          .add(drift)
          .cumsum()
          .exp()
          .mul(spot);
        return prices
          .mean(1)
          .sub(strike)
          .relu()
          .mean()
          .mul(Math.exp(-rate * years));
      }, inputs);
      return stack([value, grads.spot, grads.volatility], 0);
    });

    const estimates = device.empty([batches, 3]);
    for (const i of device.range(batches)) estimates.slice(i).assign(simulate());
    const means = estimates.mean(0);
    return stack([means.slice(0), estimates.slice(null, 0).std(), means.slice(1), means.slice(2)], 0).read();
  });
  return {
    price: price!,
    standardError: spread! / Math.sqrt(batches - 1),
    delta: delta!,
    vega: vega!,
    paths: batches * PATHS_PER_BATCH,
  };
}
