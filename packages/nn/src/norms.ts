import { map, ShapeError, type DeviceBuffer, type Expression, type Shape } from '@custos/core';
import {
  checkFloats,
  checkNumbers,
  checkSizes,
  checkTraining,
  fixed,
  optionsOf,
  showShape,
  widened,
} from './checks.js';
import type { Convolution } from './conv.js';
import { parameter, type Init } from './init.js';
import { computing, Module, type Role, type TrainingOptions } from './module.js';
import { layerNorm, normalize, rmsNorm, standardize } from './normalize.js';

function shapeOf(op: string, size: number | Shape): Shape {
  const shape = Array.isArray(size) ? (size as Shape) : [size as number];
  for (const length of shape) checkSizes(op, { size: length });
  return shape;
}

export class LayerNorm extends Module {
  weight: DeviceBuffer;
  bias: DeviceBuffer | null;
  readonly options: { readonly eps: number };

  /** `size` is that of the last axis, or the shape of the last few. */
  constructor(init: Init, size: number | Shape, options?: { readonly eps?: number; readonly bias?: boolean }) {
    super();
    const { eps = 1e-5, bias = true } = optionsOf('LayerNorm', options, ['eps', 'bias']);
    const shape = shapeOf('LayerNorm', size);
    this.weight = parameter(init, shape, 1);
    this.bias = bias ? parameter(init, shape, 0) : null;
    this.options = fixed({ eps });
  }

  forward(x: DeviceBuffer): DeviceBuffer {
    return computing(this, x, () => layerNorm(x, { weight: this.weight, bias: this.bias, eps: this.options.eps }));
  }
}

export class RMSNorm extends Module {
  weight: DeviceBuffer;
  readonly options: { readonly eps?: number };

  constructor(init: Init, size: number | Shape, options?: { readonly eps?: number }) {
    super();
    this.options = fixed(optionsOf('RMSNorm', options, ['eps']));
    this.weight = parameter(init, shapeOf('RMSNorm', size), 1);
  }

  forward(x: DeviceBuffer): DeviceBuffer {
    return computing(this, x, () => rmsNorm(x, { weight: this.weight, eps: this.options.eps }));
  }
}

function checkChannels(op: string, x: DeviceBuffer, channels: number): void {
  checkFloats(op, 'x', x);
  if (x.shape[1] !== channels)
    throw new ShapeError(`${op}: x must be [batch, ${channels}, …], not ${showShape(x.shape)}`);
}

/** Normalises each group of channels of each sample of `[batch, channels, ...space]`. */
export class GroupNorm extends Module {
  weight: DeviceBuffer;
  bias: DeviceBuffer;
  readonly options: { readonly groups: number; readonly eps: number };

  constructor(init: Init, groups: number, channels: number, options?: { readonly eps?: number }) {
    super();
    const { eps = 1e-5 } = optionsOf('GroupNorm', options, ['eps']);
    checkSizes('GroupNorm', { groups, channels });
    checkNumbers('GroupNorm', 'a number of 0 or more', { eps });
    if (channels % groups !== 0) throw new ShapeError(`GroupNorm: ${groups} groups must divide ${channels} channels`);
    this.weight = parameter(init, [channels], 1);
    this.bias = parameter(init, [channels], 0);
    this.options = fixed({ groups, eps });
  }

  forward(x: DeviceBuffer): DeviceBuffer {
    const { groups, eps } = this.options;
    return computing(this, x, () => {
      checkChannels('GroupNorm', x, this.weight.size);
      const [batch, channels, ...space] = x.shape as number[];
      const grouped = x.reshape([batch!, groups, channels! / groups, ...space]);
      const shape = [groups, channels! / groups, ...space.map(() => 1)];
      const axes = shape.slice(1).map((_, axis) => axis + 2);
      return normalize(grouped, axes, true, eps, this.weight.reshape(shape), this.bias.reshape(shape)).value.reshape(
        x.shape,
      );
    });
  }
}

export interface BatchNormOptions {
  readonly eps?: number;
  /** The share of each batch in the running statistics. 0.1 by default. */
  readonly momentum?: number;
}

/** Normalises each channel of `[batch, channels, ...space]`, with any number of spatial axes. */
export class BatchNorm extends Module {
  weight: DeviceBuffer;
  bias: DeviceBuffer;
  running_mean: DeviceBuffer;
  running_var: DeviceBuffer;
  num_batches_tracked: DeviceBuffer;
  readonly options: Required<BatchNormOptions>;

  constructor(init: Init, channels: number, options?: BatchNormOptions) {
    super();
    const { eps = 1e-5, momentum = 0.1 } = optionsOf('BatchNorm', options, ['eps', 'momentum']);
    checkSizes('BatchNorm', { channels });
    checkNumbers('BatchNorm', 'a number of 0 or more', { eps });
    checkNumbers('BatchNorm', 'a number from 0 to 1', { momentum });
    this.weight = parameter(init, [channels], 1);
    this.bias = parameter(init, [channels], 0);
    this.running_mean = parameter(init, [channels], 0);
    this.running_var = parameter(init, [channels], 1);
    this.num_batches_tracked = parameter(init, [], 0, 'i32');
    this.options = fixed({ eps, momentum });
  }

  override roleOf(field: string): Role {
    return field === 'weight' || field === 'bias' ? 'parameter' : 'statistic';
  }

  /**
   * Changes the weight and bias of the convolution before it, so that this alone gives what both gave outside training.
   * The normalisation is then to be left out.
   */
  foldInto(layer: Convolution): this {
    const { weight, bias } = layer;
    if (layer.transposed || weight.shape[0] !== this.weight.size)
      throw new ShapeError(
        `BatchNorm.foldInto: needs a convolution to ${this.weight.size} channels that is not transposed`,
      );
    const dtype = widened(weight.dtype);
    const scaled = (x: Expression, gain: Expression, variance: Expression): Expression =>
      x.cast(dtype).mul(gain.cast(dtype).div(variance.cast(dtype).add(this.options.eps).sqrt()));
    weight.device.scope(() => {
      const shift = map([this.running_mean, this.weight, this.running_var], (mean, gain, variance) => {
        const centred = bias ? mean.cast(dtype).neg().add(bias) : mean.neg();
        return scaled(centred, gain, variance)
          .add(this.bias)
          .cast((bias ?? weight).dtype);
      });
      const perFilter = weight.shape.map((length, axis) => (axis === 0 ? length : 1));
      const factors = [weight, this.weight.reshape(perFilter), this.running_var.reshape(perFilter)] as const;
      weight.assign(map(factors, (w, gain, variance) => scaled(w, gain, variance).cast(weight.dtype)));
      layer.bias = bias ? bias.assign(shift) : shift.keep();
    });
    return this;
  }

  /** In training, it uses the batch's statistics and updates the running ones. */
  forward(x: DeviceBuffer, options: TrainingOptions): DeviceBuffer {
    const training = checkTraining('BatchNorm', options);
    const { eps, momentum } = this.options;
    return computing(this, x, () => {
      checkChannels('BatchNorm', x, this.weight.size);
      const shape = x.shape.map((length, axis) => (axis === 1 ? length : 1));
      const [weight, bias] = [this.weight.reshape(shape), this.bias.reshape(shape)];
      const running = { mean: this.running_mean.reshape(shape), variance: this.running_var.reshape(shape) };
      if (!training) return standardize({ x, total: running.mean, squares: running.variance, weight, bias }, 1, eps);
      const count = x.size / weight.size;
      if (count < 2)
        throw new ShapeError(`BatchNorm: training needs 2 or more values for each channel, not ${showShape(x.shape)}`);
      const axes = [...shape.keys()].filter((axis) => axis !== 1);
      const { value, moments } = normalize(x, axes, true, eps, weight, bias);
      const blend = (old: DeviceBuffer, batch: DeviceBuffer, share: number): DeviceBuffer =>
        old.assign(
          map([old, batch], (a, b) =>
            a
              .cast(batch.dtype)
              .mul(1 - momentum)
              .add(b.mul(share))
              .cast(old.dtype),
          ),
        );
      blend(running.mean, moments.total!, momentum / count);
      blend(running.variance, moments.squares, momentum / (count - 1));
      this.num_batches_tracked.assign(this.num_batches_tracked.add(1));
      return value;
    });
  }
}
