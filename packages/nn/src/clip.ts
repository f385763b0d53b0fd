import { CustosError, map, Scalar, tree, type DeviceBuffer } from '@custos/core';
import { checkFloats, checkNumbers, show, widened } from './checks.js';

export interface Clipped<Tree> {
  readonly grads: Tree;
  /** Before the clipping. */
  readonly norm: DeviceBuffer;
}

/** Scales `grads`, a tree of buffers, down to a joint 2-norm of at most `max`. */
export function clipByGlobalNorm<Tree>(grads: Tree, max: number | Scalar): Clipped<Tree> {
  const op = 'clipByGlobalNorm';
  if (!(max instanceof Scalar)) checkNumbers(op, 'a number above 0', { max });
  const found = Object.entries<DeviceBuffer>(tree.flatten(grads));
  if (found.length === 0) throw new CustosError(`${op}: needs a tree of buffers, not ${show(grads)}`);
  for (const [key, gradient] of found) checkFloats(op, show(key), gradient);
  return found[0]![1].device.scope(() => {
    const squares = found.map(([, g]) => g.device.scope(() => map([g], (x) => x.cast(widened(g.dtype)).pow(2)).sum()));
    const norm = squares.reduce((total, each) => total.add(each)).sqrt();
    const scale = map([norm], (size) => size.add(1e-6).pow(-1).mul(max).minimum(1));
    const scaled = (g: DeviceBuffer): DeviceBuffer =>
      map([g, scale], (x, by) => x.cast(widened(g.dtype)).mul(by).cast(g.dtype));
    return { grads: tree.map(scaled, grads) as Tree, norm };
  });
}
