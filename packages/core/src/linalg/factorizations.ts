import type { DeviceBuffer } from '../api/buffer.js';
import { concat } from '../api/combine.js';
import type { DType } from '../ir/dtype.js';
import { CustosError, showValue } from '../ir/errors.js';
import { checkNoMore, optionsOf } from '../runtime/options.js';
import { choleskyFactor, luFactors, placesOf, unpacked } from './eliminations.js';
import { batchOf, checkMatrices, columnsOf, inFloats, part, rowsOf } from './matrices.js';
import { eigenFactors, qrFactors, singularFactors } from './orthogonal.js';
import type { Real } from './solvers.js';

/**
 * The lower triangular `l` for which `l.matmul(l.mT)` is `a`, or with `upper` its transpose. It reads that triangle of
 * `a` alone. NaN where `a` is not positive definite.
 */
export function cholesky<T extends DType>(a: DeviceBuffer<T>, options?: { readonly upper?: boolean }): Real<T> {
  const { upper } = optionsOf('cholesky', options, ['upper']);
  checkMatrices('cholesky', a, 'square');
  return inFloats('cholesky', [a], (x) => (upper ? choleskyFactor(x.mT).mT : choleskyFactor(x)));
}

/**
 * `a` as `p × l × u`, with partial pivoting. With `indices`, `p` is no matrix, but the row of `l × u` that each row of
 * `a` is.
 */
export function lu<T extends DType, const Indices extends boolean = false>(
  a: DeviceBuffer<T>,
  options?: { readonly indices?: Indices },
): { p: Indices extends true ? DeviceBuffer<'i32'> : Real<T>; l: Real<T>; u: Real<T> } {
  const { indices } = optionsOf('lu', options, ['indices']);
  checkMatrices('lu', a);
  return inFloats('lu', [a], (x) => {
    const [packed, order] = luFactors(x);
    const p = indices ? placesOf(order).squeeze(-1) : x.device.arange(rowsOf(x)).unsqueeze(-1).eq(order.mT);
    return { p: indices ? p : p.cast(x.dtype), ...unpacked(packed) };
  });
}

/** `a` as `q × r`. `q` has as many columns as the shorter side of `a`, or in `'complete'` mode is square. */
export function qr<T extends DType>(
  a: DeviceBuffer<T>,
  options?: { readonly mode?: 'reduced' | 'complete' },
): { q: Real<T>; r: Real<T> } {
  const { mode = 'reduced' } = optionsOf('qr', options, ['mode']);
  if (mode !== 'reduced' && mode !== 'complete')
    throw new CustosError(`qr: mode is 'reduced' or 'complete', not ${showValue(mode)}`);
  checkMatrices('qr', a);
  return inFloats('qr', [a], (x) => {
    const [r, q] = qrFactors(x, mode);
    const missing = columnsOf(q) - rowsOf(r);
    if (missing === 0) return { q, r };
    const zeroOrNaN = part(q.detach(), [0, 1], [0, 1]).abs().mul(0);
    return { q, r: concat([r, zeroOrNaN.broadcastTo([...batchOf(x), missing, columnsOf(x)])], -2) };
  });
}

/** The rising eigenvalues of a symmetric matrix, of which it reads the lower triangle, and its eigenvectors as columns. */
export function eigh<T extends DType>(
  a: DeviceBuffer<T>,
  ...extra: []
): { eigenvalues: Real<T>; eigenvectors: Real<T> } {
  checkNoMore('eigh', 1, extra);
  checkMatrices('eigh', a, 'square');
  return inFloats('eigh', [a], (x) => {
    const [eigenvalues, eigenvectors] = eigenFactors(x, true);
    return { eigenvalues, eigenvectors };
  });
}

/** The eigenvalues of `eigh` alone. */
export function eigvalsh<T extends DType>(a: DeviceBuffer<T>, ...extra: []): Real<T> {
  checkNoMore('eigvalsh', 1, extra);
  checkMatrices('eigvalsh', a, 'square');
  return inFloats('eigvalsh', [a], (x) => eigenFactors(x, false)[0]);
}

/** `a` as `u × diag(s) × vh`, with `s` falling. `u` and `vh` are square, unless `fullMatrices` is false. */
export function svd<T extends DType>(
  a: DeviceBuffer<T>,
  options?: { readonly fullMatrices?: boolean },
): { u: Real<T>; s: Real<T>; vh: Real<T> } {
  const { fullMatrices = true } = optionsOf('svd', options, ['fullMatrices']);
  checkMatrices('svd', a);
  return inFloats('svd', [a], (x) => {
    const [s, u, v] = singularFactors(x, fullMatrices ? 'complete' : 'reduced');
    return { u, s, vh: v.mT };
  });
}

/** The `s` of `svd` alone. */
export function svdvals<T extends DType>(a: DeviceBuffer<T>, ...extra: []): Real<T> {
  checkNoMore('svdvals', 1, extra);
  checkMatrices('svdvals', a);
  return inFloats('svdvals', [a], (x) => singularFactors(x, 'none')[0]);
}
