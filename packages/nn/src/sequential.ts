import { CustosError, type DeviceBuffer, type DType } from '@custos/core';
import { show } from './checks.js';
import { computing, Module, type TrainingOptions } from './module.js';

export interface ForwardOptions extends TrainingOptions {
  /** For an `Embedding`. */
  readonly dtype?: DType | undefined;
}

/** A module with one input and one result, or a function such as `(x) => x.relu()`. */
export type Layer =
  | (Module & { forward(x: DeviceBuffer, options: ForwardOptions): DeviceBuffer })
  | ((x: DeviceBuffer, options: ForwardOptions) => DeviceBuffer);

/** The options of `forward` are required if one of the layers requires them. */
export type OptionsFor<Layers extends readonly Layer[]> = Layers[number] extends
  { forward: (x: DeviceBuffer) => DeviceBuffer } | ((x: DeviceBuffer) => DeviceBuffer)
  ? [options?: Partial<ForwardOptions>]
  : [options: ForwardOptions];

/** Applies layers in turn. Their keys are their places, in which functions count too. */
export class Sequential<const Layers extends readonly Layer[] = readonly Layer[]> extends Module {
  readonly [place: number]: Layer;

  constructor(...layers: Layers) {
    super();
    for (const [place, layer] of layers.entries())
      if (typeof layer !== 'function' && !(layer instanceof Module && typeof layer.forward === 'function'))
        throw new CustosError(
          `Sequential: layer ${place} must be a module with forward, or a function, not ${show(layer)}`,
        );
    Object.assign(this, layers);
  }

  forward(x: DeviceBuffer, ...[options]: OptionsFor<Layers>): DeviceBuffer {
    const given = options as ForwardOptions;
    return computing(this, x, () => {
      let y = x;
      for (let place = 0, layer; (layer = this[place]); place++)
        y = typeof layer === 'function' ? layer(y, given) : layer.forward(y, given);
      return y;
    });
  }
}
