import { CustosError, DeviceBuffer, DTypeError, linear, Quantized, where, type DType } from '@custos/core';
import { asDType, checkSizes, fixed, fromStart, isFloat, optionsOf, show } from './checks.js';
import { parameter, scaledUniform, type Init } from './init.js';
import { computing, Module, type Role, type Weight } from './module.js';
import type { ForwardOptions } from './sequential.js';

/** @internal Beside 16 bits, a wider bias would make a library store the sums in `f32` first, in twice the time. */
export function biasFor({ dtype }: DeviceBuffer, bias: DeviceBuffer | null): DeviceBuffer | null {
  return bias && (dtype === 'bf16' || dtype === 'f16') ? asDType(bias, dtype) : bias;
}

export interface LinearLayerOptions {
  /** True by default. */
  readonly bias?: boolean;
  /** Stores the weight as `[in, out]`, as GPT-2's checkpoints do. */
  readonly transposed?: boolean;
}

/** `x × weightᵀ + bias`, over the last axis. To type the weight of a layer that has been quantised, use `Linear<Weight>`. */
export class Linear<W extends Weight = DeviceBuffer> extends Module {
  /** `[out, in]`. To tie it, assign another layer's. */
  weight: W;
  bias: DeviceBuffer | null;
  readonly transposed: boolean;

  constructor(init: Init, inputs: number, outputs: number, options?: LinearLayerOptions) {
    super();
    const { bias = true, transposed = false } = optionsOf('Linear', options, ['bias', 'transposed']);
    checkSizes('Linear', { inputs, outputs });
    this.weight = scaledUniform(init, transposed ? [inputs, outputs] : [outputs, inputs], inputs) as W;
    this.bias = bias ? scaledUniform(init, [outputs], inputs) : null;
    this.transposed = transposed;
  }

  override roleOf(field: string): Role {
    return field !== 'weight' ? 'parameter' : this.transposed ? 'transposedMatrix' : 'matrix';
  }

  forward(x: DeviceBuffer): DeviceBuffer {
    const { weight, bias }: Linear<Weight> = this;
    return computing(this, x, () =>
      linear(x, this.transposed && weight instanceof DeviceBuffer ? weight.T : weight, { bias: biasFor(x, bias) }),
    );
  }
}

export interface EmbeddingOptions {
  /** A row that begins as zeros and gets no gradient. */
  readonly paddingIndex?: number | undefined;
}

/** A table of vectors, looked up by integers. */
export class Embedding<W extends Weight = DeviceBuffer> extends Module {
  /** `[count, size]`. */
  weight: W;
  readonly options: EmbeddingOptions;

  constructor(init: Init, count: number, size: number, options?: EmbeddingOptions) {
    super();
    const { paddingIndex } = (this.options = fixed(optionsOf('Embedding', options, ['paddingIndex'])));
    checkSizes('Embedding', { count, size });
    if (paddingIndex !== undefined && !(Number.isInteger(paddingIndex) && paddingIndex >= 0 && paddingIndex < count))
      throw new CustosError(`Embedding: paddingIndex must be a row below ${count}, not ${show(paddingIndex)}`);
    this.weight = parameter(init, [count, size], (rng, shape) => {
      const table = rng.normal(shape);
      if (paddingIndex !== undefined) table.slice(paddingIndex).clear();
      return table;
    }) as W;
  }

  override roleOf(): Role {
    return 'matrix';
  }

  /** In `dtype`: by default the table's, or `f32` if that is quantised. A negative index is an `IndexError` too. */
  forward(indices: DeviceBuffer, options?: { readonly dtype?: DType | undefined }): DeviceBuffer {
    const weight: Weight = this.weight;
    const { dtype = weight instanceof Quantized ? 'f32' : weight.dtype } = optionsOf<Partial<ForwardOptions>>(
      'Embedding',
      options,
      ['dtype', 'training'],
    );
    return computing(this, indices, () => {
      if (!isFloat(dtype)) throw new DTypeError(`Embedding: dtype must be a float's, not ${show(dtype)}`);
      const rows = fromStart('Embedding', 'the indices', indices, weight.shape[0]!);
      if (weight instanceof Quantized) return weight.take(rows, { dtype: dtype as 'f32' });
      const vectors = weight.take(rows, 0);
      const { paddingIndex } = this.options;
      if (paddingIndex === undefined) return asDType(vectors, dtype);
      return asDType(where(rows.eq(paddingIndex).unsqueeze(-1), vectors.detach(), vectors), dtype);
    });
  }
}
