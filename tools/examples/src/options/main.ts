/** Prices a European call, and an Asian call with monthly fixings. */
import { describe, openBestDevice } from '../best-device.js';
import { priceCall } from './price.js';

const terms = { spot: 100, strike: 105, rate: 0.03, volatility: 0.2, years: 1 };

using device = await openBestDevice();
const start = performance.now();
console.table({
  European: await priceCall(device, { ...terms, fixings: 1 }, 64, 1),
  Asian: await priceCall(device, { ...terms, fixings: 12 }, 64, 2),
});
console.log(`${((performance.now() - start) / 1000).toFixed(2)} seconds on ${describe(device)}`);
