/** Copies with values put at indices. */
import { apply } from '../../ops/operation.js';
import { SCATTER_ADD } from '../../ops/scatter-add.js';
import { SCATTER } from '../../ops/scatter.js';
import { indicesView, onlyAxis } from '../../runtime/indices.js';
import { optionsOf } from '../../runtime/options.js';
import { made } from '../method-parts.js';
import type { AnyOperand, Indices } from '../signatures.js';
import type { Alike, AnyBuffer, FitsIn, HoldsIndices } from '../types.js';
import { checkChoice } from './parts.js';

export interface ScatterOptions {
  /** What becomes of an element and the values that meet it. With `'set'`, the default, the last of them wins. */
  readonly combine?: 'set' | 'add' | 'max' | 'min' | undefined;
}

function scattered<B extends AnyBuffer>(
  name: string,
  base: AnyBuffer,
  indices: unknown,
  values: unknown,
  axis: number | undefined,
  combine: NonNullable<ScatterOptions['combine']>,
): B {
  const { runtime } = base;
  return made(base, name, (context, x) => {
    const args = [x, indicesView(runtime, name, indices), runtime.argument(name, values)];
    const { shape } = x;
    const indexed = { name, how: 'take', axis: onlyAxis(name, axis, shape) } as const;
    if (combine === 'add') return apply(context, SCATTER_ADD, args, { ...indexed, shape });
    return apply(context, SCATTER, args, { ...indexed, combine });
  });
}

export class ScatterMethods {
  /** A copy with `values` added where `take` would read. Floats that meet add up in no fixed order. */
  scatterAdd<B extends AnyBuffer, I extends Indices, O extends AnyOperand>(
    this: B,
    indices: I & HoldsIndices<I>,
    values: O & FitsIn<O, B['dtype']>,
    axis?: number,
  ): Alike<B> {
    return scattered('scatterAdd', this, indices, values, axis, 'add');
  }

  /** A copy with `values` where `take` would read: the differentiable form of `put`. NaN wins a `'max'` or a `'min'`. */
  scatter<B extends AnyBuffer, I extends Indices, O extends AnyOperand>(
    this: B,
    indices: I & HoldsIndices<I>,
    values: O & FitsIn<O, B['dtype']>,
    axis?: number,
    options?: ScatterOptions,
  ): Alike<B> {
    const { combine = 'set' } = optionsOf('scatter', options, ['combine']);
    checkChoice('scatter', 'combine', combine, ['set', 'add', 'max', 'min']);
    return scattered('scatter', this, indices, values, axis, combine);
  }
}
