import { attention, linear, ShapeError, type AttentionOptions, type DeviceBuffer } from '@custos/core';
import { checkFloats, checkSizes, fixed, optionsOf, showShape } from './checks.js';
import { Dropout } from './dropout.js';
import { Blank, parameter, scaledUniform, type Init } from './init.js';
import { biasFor, Linear } from './linear.js';
import { computing, Module, type WithTraining } from './module.js';
import type { ForwardOptions } from './sequential.js';

export interface MultiheadAttentionOptions<P extends number = number> {
  /** Of the attention's weights. */
  readonly dropout?: P;
  /** True by default. */
  readonly bias?: boolean;
}

/** Those of core's `attention` mean the same here: a true `mask` attends. */
export interface AttendOptions extends Pick<
  AttentionOptions,
  'causal' | 'mask' | 'keyLength' | 'queryOffset' | 'window'
> {
  /** What the keys are made from. `x` by default. */
  readonly keys?: DeviceBuffer | undefined;
  /** What the values are made from. `keys` by default. */
  readonly values?: DeviceBuffer | undefined;
}

const OP = 'MultiheadAttention';
/** A `Sequential` gives every layer the `dtype` that its `Embedding` needs. */
const FORWARD_OPTIONS = [
  'training',
  'dtype',
  'keys',
  'values',
  'causal',
  'mask',
  'keyLength',
  'queryOffset',
  'window',
] as const;

/** Over `[batch, length, size]`. */
export class MultiheadAttention<const P extends number = 0> extends Module {
  in_proj_weight: DeviceBuffer;
  in_proj_bias: DeviceBuffer | null;
  readonly out_proj: Linear;
  readonly dropout: Dropout | null;
  readonly options: { readonly heads: number };

  constructor(init: Init, size: number, heads: number, options?: MultiheadAttentionOptions<P>) {
    super();
    const { dropout = 0, bias = true } = optionsOf(OP, options, ['dropout', 'bias']);
    checkSizes(OP, { size, heads });
    if (size % heads !== 0) throw new ShapeError(`${OP}: ${heads} heads must divide the size, ${size}`);
    // Xavier's bound, √(6 / (size + 3 size)).
    this.in_proj_weight = scaledUniform(init, [3 * size, size], (2 * size) / 3);
    this.in_proj_bias = bias ? parameter(init, [3 * size], 0) : null;
    this.out_proj = new Linear(init, size, size, { bias });
    if (!(init instanceof Blank)) this.out_proj.bias?.clear();
    this.dropout = dropout === 0 ? null : new Dropout(init, dropout);
    this.options = fixed({ heads });
  }

  forward(x: DeviceBuffer, ...[options]: WithTraining<P, AttendOptions>): DeviceBuffer {
    const given = optionsOf<AttendOptions & Partial<ForwardOptions>>(OP, options, FORWARD_OPTIONS);
    const { training, keys = x, values = keys, causal, mask, keyLength, queryOffset, window } = given;
    const masking = { causal, mask, keyLength, queryOffset, window };
    const dropout = this.dropout?.forAttention({ training: training! });
    const [{ heads }, size] = [this.options, this.in_proj_weight.shape[1]!];
    return computing(this, x, () => {
      for (const [name, input] of Object.entries({ x, keys, values })) {
        checkFloats(OP, name, input);
        if (input.shape.length !== 3 || input.shape[2] !== size)
          throw new ShapeError(`${OP}: ${name} must be [batch, length, ${size}], not ${showShape(input.shape)}`);
      }
      const projected = (input: DeviceBuffer, first: number, count: number): DeviceBuffer[] => {
        const rows = [first * size, (first + count) * size];
        const part = (whole: DeviceBuffer): DeviceBuffer => (count === 3 ? whole : whole.slice(rows));
        return linear(input, part(this.in_proj_weight), {
          bias: biasFor(input, this.in_proj_bias && part(this.in_proj_bias)),
        })
          .reshape([...input.shape.slice(0, 2), count * heads, size / heads])
          .split(count, 2)
          .map((each) => each.permute([0, 2, 1, 3]));
      };
      const [q, k, v] =
        keys === x && values === x
          ? projected(x, 0, 3)
          : [x, keys, values].flatMap((input, place) => projected(input, place, 1));
      return this.out_proj.forward(
        attention(q!, k!, v!, { ...masking, dropout })
          .permute([0, 2, 1, 3])
          .reshape(x.shape),
      );
    });
  }
}
