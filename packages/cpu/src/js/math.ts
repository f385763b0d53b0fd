/** The scalar functions that `Math` lacks, or defines otherwise than C does. */

export function roundToEven(x: number): number {
  const rounded = Math.round(x);
  return rounded - x === 0.5 && rounded % 2 !== 0 ? rounded - 1 : rounded;
}

/** JS gives NaN for 1 to the power NaN and for ±1 to an infinite power, where C gives 1. */
export function power(base: number, exponent: number): number {
  if (exponent === 2) return base * base;
  if (base === 1 || (base === -1 && Math.abs(exponent) === Infinity)) return 1;
  return base ** exponent;
}

/** What rounding lost when `sum` was computed as `a + b`. */
export function additionError(a: number, b: number, sum: number): number {
  const fromB = sum - a;
  return a - (sum - fromB) + (b - fromB);
}

/** A running sum corrected by its gathered error, which means nothing once the sum is infinite or NaN. */
export function corrected(sum: number, error: number): number {
  return Number.isFinite(error) ? sum + error : sum;
}

/** From here on, erf rounds to 1. */
const ERF_END = 6;
const ERF_STEPS = 32;
const ERF_TERMS = 12;

/** How much erf rises over `distance`, from the point whose coefficients begin at `row`. */
function erfRise(table: Float64Array, row: number, distance: number): number {
  let sum = 0;
  for (let term = ERF_TERMS - 1; term > 0; term--) sum = (sum + table[row + term]!) * distance;
  return sum;
}

/**
 * The Taylor coefficients of erf at each multiple of 1/32. Those of its derivative g follow from g' = -2xg, and each
 * point's value is the compensated sum of the rises before it.
 */
function tabulateErf(): Float64Array {
  const table = new Float64Array(ERF_END * ERF_STEPS * ERF_TERMS);
  let value = 0;
  let error = 0;
  for (let point = 0; point < ERF_END * ERF_STEPS; point++) {
    const x = point / ERF_STEPS;
    const row = point * ERF_TERMS;
    table[row] = value + error;
    let previous = 0;
    let current = (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x);
    for (let term = 1; term < ERF_TERMS; term++) {
      table[row + term] = current / term;
      [previous, current] = [current, (-2 * (x * current + previous)) / term];
    }
    const rise = erfRise(table, row, 1 / ERF_STEPS);
    error += additionError(value, rise, value + rise);
    value += rise;
  }
  return table;
}

let erfTable: Float64Array | undefined;

export function erf(x: number): number {
  const magnitude = Math.abs(x);
  if (!(magnitude < ERF_END)) return Math.sign(x);
  erfTable ??= tabulateErf();
  const point = Math.floor(magnitude * ERF_STEPS);
  const row = point * ERF_TERMS;
  return Math.sign(x) * Math.min(1, erfTable[row]! + erfRise(erfTable, row, magnitude - point / ERF_STEPS));
}
