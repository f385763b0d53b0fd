import { CPU } from '@custos/cpu';
import { expect, test } from 'vitest';
import { priceCall } from '../dist/options/price.js';

const terms = { spot: 100, strike: 100, rate: 0.05, volatility: 0.2, years: 1 };

test("a European call agrees with Black and Scholes's formula", async () => {
  using device = await CPU.open();
  const { price, standardError, delta, vega } = await priceCall(device, { ...terms, fixings: 1 }, 16, 1);
  // The payoff's deviation is 14.7, over the root of 2^20 paths.
  expect(standardError).toBeGreaterThan(0.007);
  expect(standardError).toBeLessThan(0.028);
  expect(Math.abs(price - 10.4506)).toBeLessThan(4 * standardError);
  expect(delta).toBeCloseTo(0.6368, 2);
  expect(vega).toBeCloseTo(37.524, 0);
  expect(device.stats().liveBytes).toBe(0);
});

test('an Asian call with no strike is worth the discounted mean of the forward prices', async () => {
  using device = await CPU.open();
  const { price, standardError } = await priceCall(device, { ...terms, strike: 0, fixings: 4 }, 16, 1);
  const expected = [0.25, 0.5, 0.75, 1].reduce((sum, date) => sum + 25 * Math.exp(0.05 * (date - 1)), 0);
  expect(Math.abs(price - expected)).toBeLessThan(4 * standardError);
});
