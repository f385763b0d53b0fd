import { CustosError, DeviceBuffer, map, type DType, type Rng, type Shape } from '@custos/core';
import { show } from './checks.js';

/** Stands for an `Rng` where the weights will come from a file. */
export class Blank {
  /** @internal */
  constructor(
    /** For what draws after the weights have come, such as dropout. */
    readonly rng: Rng,
  ) {}
}

/** A layer's first argument. */
export type Init = Rng | Blank;

/** Layers that are made from this neither draw nor allocate their weights. `adopt` or `load` supplies them. */
export function blank(rng: Rng): Blank {
  return new Blank(rngOf(rng));
}

export function isRng(value: unknown): value is Rng {
  const { state, fork } = (value ?? {}) as Partial<Rng>;
  return typeof fork === 'function' && state instanceof DeviceBuffer;
}

export function rngOf(init: Init): Rng {
  if (init instanceof Blank) return init.rng;
  if (isRng(init)) return init;
  throw new CustosError(`a layer's first argument is an Rng, such as device.rng(1), not ${show(init)}`);
}

const placeholders = new WeakSet<object>();

export function isPlaceholder(value: object): boolean {
  return placeholders.has(value);
}

/**
 * A weight for a module of your own: what `make` gives, or from a `Blank` a placeholder, which has a shape and no
 * memory, and throws when it is used. A number fills the weight.
 */
export function parameter(
  init: Init,
  shape: Shape,
  make: number | ((rng: Rng, shape: Shape) => DeviceBuffer),
  dtype: DType = 'f32',
): DeviceBuffer {
  const rng = rngOf(init);
  const { device } = rng.state;
  if (!(init instanceof Blank))
    return device.scope(() => (typeof make === 'number' ? device.full(shape, make, { dtype }) : make(rng, shape)));
  const one = device.empty([], { dtype });
  const placeholder = one.broadcastTo(shape);
  one.dispose();
  placeholders.add(placeholder);
  return placeholder;
}

/** Uniform within ±1 / √fanIn, as PyTorch begins most layers. */
export function scaledUniform(init: Init, shape: Shape, fanIn: number): DeviceBuffer {
  return parameter(init, shape, (rng) => map([rng.uniform(shape)], (u) => u.sub(0.5).mul(2 / Math.sqrt(fanIn))));
}
