import {
  conv,
  convTranspose,
  ShapeError,
  type ConvOptions,
  type ConvTransposeOptions,
  type DeviceBuffer,
} from '@custos/core';
import { asDType, checkFloats, checkSizes, fixed, optionsOf, showShape } from './checks.js';
import { scaledUniform, type Init } from './init.js';
import { computing, Module } from './module.js';

export interface ConvLayerOptions extends Omit<ConvOptions, 'bias'> {
  /** True by default. */
  readonly bias?: boolean;
}

export interface ConvTransposeLayerOptions extends ConvLayerOptions, Pick<ConvTransposeOptions, 'outputPadding'> {}

const OPTIONS = ['bias', 'stride', 'padding', 'dilation', 'groups'] as const;

/** What the convolutions share. Their input is `[batch, channels, ...space]`. */
export abstract class Convolution extends Module {
  weight: DeviceBuffer;
  bias: DeviceBuffer | null;
  readonly options: Omit<ConvTransposeLayerOptions, 'bias'>;

  protected constructor(
    axes: number,
    readonly transposed: boolean,
    init: Init,
    inputs: number,
    outputs: number,
    size: number | readonly number[],
    options: ConvTransposeLayerOptions | undefined,
  ) {
    super();
    const op = new.target.name;
    const { bias = true, ...rest } = optionsOf(op, options, transposed ? [...OPTIONS, 'outputPadding'] : OPTIONS);
    const { groups = 1 } = (this.options = fixed(rest));
    const window = Array.isArray(size) ? (size as number[]) : Array<number>(axes).fill(size as number);
    checkSizes(op, { inputs, outputs, groups });
    for (const length of window) checkSizes(op, { size: length });
    if (window.length !== axes) throw new ShapeError(`${op}: size must have ${axes} lengths, not ${showShape(window)}`);
    if (inputs % groups !== 0 || outputs % groups !== 0)
      throw new ShapeError(`${op}: ${groups} groups must divide both ${inputs} inputs and ${outputs} outputs`);
    const shape = transposed ? [inputs, outputs / groups, ...window] : [outputs, inputs / groups, ...window];
    const fanIn = shape.slice(1).reduce((a, b) => a * b);
    this.weight = scaledUniform(init, shape, fanIn);
    this.bias = bias ? scaledUniform(init, [outputs], fanIn) : null;
  }

  forward(x: DeviceBuffer): DeviceBuffer {
    return computing(this, x, () => {
      checkFloats(this.constructor.name, 'x', x);
      const options = { ...this.options, bias: this.bias && asDType(this.bias, x.dtype) };
      return (this.transposed ? convTranspose : conv)(x, asDType(this.weight, x.dtype), options);
    });
  }
}

export class Conv1d extends Convolution {
  constructor(init: Init, inputs: number, outputs: number, size: number, options?: ConvLayerOptions) {
    super(1, false, init, inputs, outputs, size, options);
  }
}

export class Conv2d extends Convolution {
  constructor(
    init: Init,
    inputs: number,
    outputs: number,
    size: number | readonly number[],
    options?: ConvLayerOptions,
  ) {
    super(2, false, init, inputs, outputs, size, options);
  }
}

export class ConvTranspose2d extends Convolution {
  constructor(
    init: Init,
    inputs: number,
    outputs: number,
    size: number | readonly number[],
    options?: ConvTransposeLayerOptions,
  ) {
    super(2, true, init, inputs, outputs, size, options);
  }
}
