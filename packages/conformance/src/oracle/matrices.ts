/** Matrices on the host: those that LAPACK tests with, and the ratios by which it judges a result. */
export type Dense = number[][];

export const denseOf = (rows: number, columns: number, entry: (i: number, j: number) => number): Dense =>
  Array.from({ length: rows }, (_, i) => Array.from({ length: columns }, (_, j) => entry(i, j)));
const widthOf = (a: Dense): number => a[0]?.length ?? 0;

export const transposed = (a: Dense): Dense => denseOf(widthOf(a), a.length, (i, j) => a[j]![i]!);
export const eye = (n: number): Dense => denseOf(n, n, (i, j) => Number(i === j));
export const times = (a: Dense, factor: number): Dense => a.map((row) => row.map((x) => x * factor));
export const triangle = (a: Dense, way: 1 | -1): Dense =>
  a.map((row, i) => row.map((x, j) => ((j - i) * way < 0 ? 0 : x)));
/** With as many columns as there are factors. */
export const scaledColumns = (a: Dense, factors: readonly number[]): Dense =>
  a.map((row) => factors.map((factor, j) => row[j]! * factor));

/** `b` may have more rows than are used. */
export function product(a: Dense, b: Dense): Dense {
  return a.map((row) => {
    const sums = new Array<number>(widthOf(b)).fill(0);
    row.forEach((x, t) => {
      for (let j = 0, other = b[t]!; j < sums.length; j++) sums[j]! += x * other[j]!;
    });
    return sums;
  });
}

/** The greatest sum of a column's magnitudes. */
export function norm(a: Dense): number {
  return Math.max(0, ...transposed(a).map((column) => column.reduce((sum, x) => sum + Math.abs(x), 0)));
}

export const distance = (a: Dense, b: Dense): number => norm(a.map((row, i) => row.map((x, j) => x - b[i]![j]!)));

/** Uniform in (−1, 1), by Lehmer's generator. */
export function uniform(seed: number): () => number {
  let state = (seed * 7919 + 1) % 2147483647;
  return () => (state = (state * 48271) % 2147483647) / 2 ** 30 - 1;
}

/** Orthonormal columns, by Gram and Schmidt twice over. */
function orthonormal(rows: number, columns: number, random: () => number): Dense {
  const found = denseOf(columns, rows, random);
  const dot = (x: number[], y: number[]): number => x.reduce((sum, own, i) => sum + own * y[i]!, 0);
  found.forEach((x, place) => {
    for (const earlier of [...found.slice(0, place), ...found.slice(0, place)]) {
      const along = dot(x, earlier);
      for (let i = 0; i < rows; i++) x[i]! -= along * earlier[i]!;
    }
    const length = Math.sqrt(dot(x, x));
    for (let i = 0; i < rows; i++) x[i]! /= length;
  });
  return transposed(found);
}

/** Value `i` of `n`, for a dtype with this epsilon. */
export const SPECTRA = {
  even: (i, n) => 1 - i / (n + 1),
  'ill-conditioned': (i, n, epsilon) => (epsilon * 16 * n) ** (i / Math.max(n - 1, 1)),
  repeated: (i) => 2 ** -(i % 3),
  clustered: (i, _, epsilon) => 1 - i * epsilon,
  'rank-deficient': (i, n) => (2 * i < n ? 1 - i / n : 0),
  'rank one': (i) => Number(i === 0),
  'beyond all digits': (i, n, epsilon) => (epsilon ** 2) ** (i / n),
  zero: () => 0,
} satisfies Record<string, (i: number, n: number, epsilon: number) => number>;

/** With these singular values. They are its eigenvalues if it is `'definite'`, or with some signs changed if `'symmetric'`. */
export function withValues(
  [rows, columns]: readonly [number, number],
  values: readonly number[],
  form: 'general' | 'symmetric' | 'definite',
  random: () => number,
): Dense {
  const left = orthonormal(rows, values.length, random);
  const right = form === 'general' ? orthonormal(columns, values.length, random) : left;
  const signed = values.map((value, i) => (form === 'symmetric' && i % 4 === 1 ? -value : value));
  const a = product(scaledColumns(left, signed), transposed(right));
  return form === 'general' ? a : denseOf(rows, rows, (i, j) => a[Math.max(i, j)]![Math.min(i, j)]!);
}
