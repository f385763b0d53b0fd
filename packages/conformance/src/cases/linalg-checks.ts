/** For each of linalg's factorisations and solvers: a call, and what must hold of its results, as LAPACK's tests have it. */
import type { DeviceBuffer } from '@custos/core';
import * as linalg from '@custos/core/linalg';
import { check } from '../assert.js';
import {
  denseOf,
  distance,
  eye,
  norm,
  product,
  scaledColumns,
  times,
  transposed,
  triangle,
  type Dense,
} from '../oracle/matrices.js';

/** One matrix of a batch. It reached the device times `scale`, and so did `b`. */
export interface Problem {
  readonly a: Dense;
  readonly b: Dense;
  /** The singular values that it was made with, falling. */
  readonly values: readonly number[];
  readonly scale: number;
}

export interface Subject {
  readonly form: 'general' | 'symmetric' | 'definite';
  readonly shapes: 'square' | 'any';
  /** Whether singular matrices have no answer. */
  readonly needsRank?: true;
  /** The one triangle that it may read, as `triangle` takes it. */
  readonly reads?: 1 | -1;
  run(a: DeviceBuffer, b: DeviceBuffer): DeviceBuffer[];
  /** Errors, relative to the norms involved. A vector comes as one row. */
  errors(problem: Problem, ...results: Dense[]): Record<string, number>;
}

const relative = (error: number, size: number): number => (error === 0 ? 0 : error / size);
const residual = ({ a }: Problem, rebuilt: Dense): number => relative(distance(a, rebuilt), norm(a));
const orthogonality = (q: Dense): number => distance(product(transposed(q), q), eye(q[0]!.length));
const backward = (a: Dense, x: Dense, b: Dense): number => relative(distance(product(a, x), b), norm(a) * norm(x));
const descaled = ({ scale }: Problem, x: Dense): Dense => times(x, 1 / scale);

function checkTriangle(x: Dense, way: 1 | -1): void {
  check(distance(x, triangle(x, way)) === 0, 'the other triangle holds zeros');
}

function valueError(problem: Problem, found: Dense, way: 1 | -1): number {
  const values = descaled(problem, found)[0]!;
  check(
    values.every((value, i) => i === 0 || (value - values[i - 1]!) * way >= 0),
    'the values are sorted numbers',
  );
  const sizes = values.map(Math.abs).sort((x, y) => y - x);
  return relative(distance([sizes], [[...problem.values]]), problem.values[0]!);
}

const triangular = (upper: boolean): Subject => ({
  form: 'definite',
  shapes: 'square',
  needsRank: true,
  reads: upper ? 1 : -1,
  run: (a, b) => [linalg.solveTriangular(a, b, { upper })],
  errors: ({ a, b }, x) => ({ residual: backward(triangle(a, upper ? 1 : -1), x, b) }),
});

const qr = (mode: 'reduced' | 'complete'): Subject => ({
  form: 'general',
  shapes: 'any',
  run: (a) => Object.values(linalg.qr(a, { mode })),
  errors(problem, q, r) {
    checkTriangle(r, 1);
    return { residual: residual(problem, product(q, descaled(problem, r))), orthogonality: orthogonality(q) };
  },
});

const svd = (fullMatrices: boolean): Subject => ({
  form: 'general',
  shapes: 'any',
  run: (a) => Object.values(linalg.svd(a, { fullMatrices })),
  errors: (problem, u, s, vh) => ({
    residual: residual(problem, product(scaledColumns(u, descaled(problem, s)[0]!), vh)),
    orthogonality: Math.max(orthogonality(u), orthogonality(transposed(vh))),
    values: valueError(problem, s, -1),
  }),
});

export const SUBJECTS: Readonly<Record<string, Subject>> = {
  cholesky: {
    form: 'definite',
    shapes: 'square',
    needsRank: true,
    reads: -1,
    run: (a) => [linalg.cholesky(a)],
    errors(problem, found) {
      const l = times(found, problem.scale ** -0.5);
      checkTriangle(l, -1);
      return { residual: residual(problem, product(l, transposed(l))) };
    },
  },
  lu: {
    form: 'general',
    shapes: 'any',
    run: (a) => Object.values(linalg.lu(a)),
    errors(problem, p, l, u) {
      check(orthogonality(p) === 0, 'p is a permutation');
      check(Math.max(...l.map((row) => norm([row]))) <= 1 + 1e-6, 'each pivot is the largest of its column');
      return { residual: residual(problem, product(p, product(l, descaled(problem, u)))) };
    },
  },
  solve: {
    form: 'general',
    shapes: 'square',
    needsRank: true,
    run: (a, b) => [linalg.solve(a, b)],
    errors: ({ a, b }, x) => ({ residual: backward(a, x, b) }),
  },
  inv: {
    form: 'general',
    shapes: 'square',
    needsRank: true,
    run: (a) => [linalg.inv(a)],
    errors: ({ a, scale }, x) => ({ residual: backward(a, times(x, scale), eye(a.length)) }),
  },
  'solveTriangular, lower': triangular(false),
  'solveTriangular, upper': triangular(true),
  qr: qr('reduced'),
  'qr, complete': qr('complete'),
  eigh: {
    form: 'symmetric',
    shapes: 'square',
    reads: -1,
    run: (a) => Object.values(linalg.eigh(a)),
    errors: (problem, w, v) => ({
      residual: residual(problem, product(scaledColumns(v, descaled(problem, w)[0]!), transposed(v))),
      orthogonality: orthogonality(v),
      values: valueError(problem, w, 1),
    }),
  },
  eigvalsh: {
    form: 'symmetric',
    shapes: 'square',
    reads: -1,
    run: (a) => [linalg.eigvalsh(a)],
    errors: (problem, w) => ({ values: valueError(problem, w, 1) }),
  },
  svd: svd(false),
  'svd, full': svd(true),
  svdvals: {
    form: 'general',
    shapes: 'any',
    run: (a) => [linalg.svdvals(a)],
    errors: (problem, s) => ({ values: valueError(problem, s, -1) }),
  },
  lstsq: {
    form: 'general',
    shapes: 'any',
    run: (a, b) => [linalg.lstsq(a, b)],
    errors({ a, b }, x) {
      const [normal, target] = [product(transposed(a), product(a, x)), product(transposed(a), b)];
      return { 'normal equations': relative(distance(normal, target), norm(a) * (norm(a) * norm(x) + norm(b))) };
    },
  },
};

/** The matrices of a batch. */
export async function matricesOf(x: DeviceBuffer): Promise<Dense[]> {
  const [values, columns] = [await x.read(), x.shape.at(-1)!];
  const rows = x.shape.length === 2 ? 1 : x.shape[1]!;
  return Array.from({ length: x.shape[0]! }, (_, matrix) =>
    denseOf(rows, columns, (i, j) => Number(values[(matrix * rows + i) * columns + j])),
  );
}
