/** The rows of linear algebra. A factorisation is checked by multiplying it out again, which is not timed. */
import type { Expectation, Source } from './expectation.js';
import { sizeOf, type LinalgWorkload, type Workload } from './protocol.js';
import type { Machine, Variant } from './rows.js';

export function linalgVariants(machine: Machine): [Workload, Variant][] {
  if (machine === 'cpu') {
    const row = (n: number, target: number): Variant => ({ dtype: 'f64', shape: [n, n], target });
    return [
      ['cholesky', row(1000, 1.2)],
      ['solve', row(1000, 1.2)],
      ['qr', row(1000, 1.2)],
      ['eigh', row(500, 2)],
      ['svd', row(500, 2)],
    ];
  }
  const bothWays = (workload: Workload, n: number, generated: number): [Workload, Variant][] => [
    [workload, { shape: [n, n], target: 1.05 }],
    [workload, { shape: [n, n], label: 'without cuSOLVER', libraries: false, target: generated }],
  ];
  return [
    ['inv', { label: 'of a million 4 × 4', shape: [1_000_000, 4, 4], target: 0.1 }],
    ...bothWays('cholesky', 4096, 5),
    ...bothWays('solve', 4096, 3),
    ...bothWays('eigh', 2048, 10),
  ];
}

/** A matrix that is `x + xᵀ`, with `shift × √n` more on its diagonal. */
const symmetric =
  (shift: number) =>
  ({ shape: [n = 0], at }: Source): Expectation => ({
    size: n * n,
    at: (place) =>
      at(place) + at((place % n) * n + Math.floor(place / n)) + (place % (n + 1) ? 0 : shift * Math.sqrt(n)),
    scale: Math.sqrt(n),
  });

const itself = ({ shape, at }: Source): Expectation => ({ size: sizeOf(shape), at, scale: 4 });

/** Of what workers/linalg.ts rebuilds. */
export const LINALG_EXPECTATIONS: Record<LinalgWorkload, (...inputs: Source[]) => Expectation> = {
  cholesky: symmetric(2),
  solve: (_, b) => itself(b),
  qr: itself,
  eigh: symmetric(0),
  svd: itself,
  inv: ({ shape }) => {
    const n = shape.at(-1)!;
    return { size: sizeOf(shape), at: (place) => Number((place % (n * n)) % (n + 1) === 0) };
  },
};
