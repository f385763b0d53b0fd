/** The rows of linear algebra in custos. python/linalg_peers.py has the same three steps. */
import type { DeviceBuffer } from '@custos/core';
import { cholesky, eigh, inv, qr, solve, svd } from '@custos/core/linalg';
import type { LinalgWorkload } from '../protocol.js';

type Matrix = DeviceBuffer<'f32'>;

export interface Problem {
  /** The matrix, from random numbers. */
  matrix(x: Matrix): Matrix;
  /** What is timed. */
  solve(a: Matrix, b: Matrix): Matrix[];
  /** What is checked. */
  rebuild(a: Matrix, ...results: Matrix[]): Matrix;
}

/** Far enough from singular. */
function shifted(x: Matrix): Matrix {
  const n = x.shape.at(-1)!;
  return x.add(x.device.eye(n, { dtype: x.dtype }).mul(2 * Math.sqrt(n)));
}

export const PROBLEMS: Record<LinalgWorkload, Problem> = {
  cholesky: { matrix: (x) => shifted(x.add(x.T)), solve: (a) => [cholesky(a)], rebuild: (_, l) => l.matmul(l.T) },
  // Upside down, so that rows are exchanged.
  solve: { matrix: (x) => shifted(x).flip(0).clone(), solve: (a, b) => [solve(a, b)], rebuild: (a, x) => a.matmul(x) },
  qr: { matrix: (x) => x, solve: (a) => Object.values(qr(a)), rebuild: (_, q, r) => q.matmul(r) },
  eigh: { matrix: (x) => x.add(x.T), solve: (a) => Object.values(eigh(a)), rebuild: (_, w, v) => v.mul(w).matmul(v.T) },
  svd: { matrix: (x) => x, solve: (a) => Object.values(svd(a)), rebuild: (_, u, s, vh) => u.mul(s).matmul(vh) },
  inv: { matrix: shifted, solve: (a) => [inv(a)], rebuild: (a, x) => a.matmul(x) },
};
