import { CustosError, DeviceBuffer, DTypeError, ShapeError, type Device } from '@custos/core';
import { optionsOf } from '@custos/core/backend';
import { Module, rngOf, type Init } from '@custos/nn';
import type { Config } from './config.js';

export type FloatDType = 'f16' | 'bf16' | 'f32' | 'f64';

export interface ModelInputs {
  /** Integers, `[batch, length]`. */
  readonly inputIds?: DeviceBuffer | undefined;
  /** Like `inputIds`: 0 or false for padding. */
  readonly attentionMask?: DeviceBuffer | undefined;
  /** Like `inputIds`: which text of a pair each token belongs to. */
  readonly tokenTypeIds?: DeviceBuffer | undefined;
  /** Normalised floats, `[batch, channels, height, width]`. */
  readonly pixelValues?: DeviceBuffer | undefined;
  /** A sound's spectrogram: floats, `[batch, mels, frames]`. */
  readonly inputFeatures?: DeviceBuffer | undefined;
  /** The text so far, for a decoder that attends to an encoder: integers, `[batch, length]`. */
  readonly decoderInputIds?: DeviceBuffer | undefined;
}

/** A model with a head gives `logits`, and a bare one `lastHiddenState`. */
export interface ModelOutputs {
  readonly logits?: DeviceBuffer;
  readonly lastHiddenState?: DeviceBuffer;
}

export interface ModelOptions {
  /** Turns dropout and batch statistics on. */
  readonly training?: boolean | undefined;
  /** What it computes in. By default the weights' dtype. */
  readonly dtype?: FloatDType | undefined;
}

/** @internal `ModelOptions` with their defaults. */
export interface Mode {
  readonly training: boolean;
  readonly dtype: FloatDType;
}

/** @internal What a model is built from. */
export interface Blueprint {
  readonly init: Init;
  readonly config: Config;
  readonly dtype: FloatDType;
  /** Whether the checkpoint has a weight, for the parts that are optional. */
  has(key: string): boolean;
}

/** @internal An entry in the table of architectures. */
export interface Architecture {
  /** The key under which the classes with a head hold the bare model. Files come with it and without. */
  readonly prefix: string;
  /** By Transformers' names. The first is the bare model. */
  readonly classes: Readonly<Record<string, (blueprint: Blueprint) => Model>>;
  /** Keys, without the prefix, that files may have and the model does not use, such as stored masks. */
  readonly unused?: RegExp;
  /** Keys of small matrices, which `quantize` leaves alone. */
  readonly unquantized?: RegExp;
  /** Keys of matrices that 4 bits would spoil, and that get 8. */
  readonly sensitive?: RegExp;
}

const FLOATS: readonly string[] = ['f16', 'bf16', 'f32', 'f64'];

/** @internal */
export function isFloat(dtype: unknown): dtype is FloatDType {
  return FLOATS.includes(dtype as string);
}

/** Holds no buffer, so a frozen function that is given the model sees these as they are, and not as `Scalar`s. */
// eslint-disable-next-line @typescript-eslint/no-extraneous-class -- only its prototype matters
class Facts {}

/** @internal Plain values for a module to hold. */
export function facts<T extends object>(values: T): Readonly<T> {
  return Object.assign(new Facts(), values);
}

/** What `loadModel` gives. */
export abstract class Model extends Module {
  /** @internal */
  readonly about: { readonly config: Config; readonly dtype: FloatDType; device(): Device };

  /** @internal `inputNames` are those that it takes, of which the first is required. */
  constructor(
    { init, config, dtype }: Blueprint,
    /** @internal */
    readonly inputNames: readonly (keyof ModelInputs)[],
  ) {
    super();
    const { device } = rngOf(init).state;
    this.about = facts({ config, dtype, device: () => device });
  }

  get device(): Device {
    return this.about.device();
  }

  /** The dtype that its weights were loaded in. */
  get dtype(): FloatDType {
    return this.about.dtype;
  }

  /** Its `config.json`. */
  get config(): Readonly<Record<string, unknown>> {
    return this.about.config.json;
  }

  /** The names of a classifier's logits. */
  get labels(): string[] {
    return this.about.config.labels();
  }

  forward(inputs: ModelInputs, options?: ModelOptions): ModelOutputs {
    const op = `${String((this.config.architectures as unknown[])[0])}.forward`;
    const { training = false, dtype = this.dtype } = optionsOf(op, options, ['training', 'dtype']);
    if (typeof training !== 'boolean') throw new CustosError(`${op}: training must be true or false`);
    if (!isFloat(dtype)) throw new DTypeError(`${op}: dtype must be ${FLOATS.join(', ')}, not ${String(dtype)}`);
    checkInputs(op, inputs, this.inputNames);
    return this.device.scope(() => this.compute(inputs, { training, dtype }));
  }

  /** Joins each batch normalisation to the convolution before it. The model runs faster, and can no longer train or be saved. */
  foldBatchNorms(): this {
    return this;
  }

  /** @internal `forward`, on inputs that have been checked. */
  abstract compute(inputs: ModelInputs, mode: Mode): ModelOutputs;
}

/** The axes of the inputs that are floats. */
const FLOAT_AXES: Partial<Record<keyof ModelInputs, readonly string[]>> = {
  pixelValues: ['batch', 'channels', 'height', 'width'],
  inputFeatures: ['batch', 'mels', 'frames'],
};

function checkInputs(op: string, inputs: ModelInputs, names: readonly (keyof ModelInputs)[]): void {
  const first = inputs?.[names[0]!];
  if (!(first instanceof DeviceBuffer)) throw new CustosError(`${op}: needs { ${names[0]} }, which is a buffer`);
  for (const [name, value] of Object.entries(inputs) as [keyof ModelInputs, unknown][]) {
    if (value === undefined) continue;
    if (!names.includes(name)) throw new CustosError(`${op}: takes ${names.join(', ')}, and not ${name}`);
    if (!(value instanceof DeviceBuffer)) throw new DTypeError(`${op}: ${name} must be a buffer`);
    const { shape, dtype } = value as DeviceBuffer;
    const [needsFloats, axes] = [name in FLOAT_AXES, FLOAT_AXES[name] ?? ['batch', 'length']];
    if (name !== 'attentionMask' && (isFloat(dtype) !== needsFloats || dtype === 'bool'))
      throw new DTypeError(`${op}: ${name} must hold ${needsFloats ? 'normalised floats' : 'integers'}, not ${dtype}`);
    if (name === 'decoderInputIds' ? shape[0] !== first.shape[0] : String(shape) !== String(first.shape))
      throw new ShapeError(`${op}: ${name} is [${shape.join(', ')}], and ${names[0]} [${first.shape.join(', ')}]`);
    if (shape.length !== axes.length || shape.slice(1).includes(0))
      throw new ShapeError(`${op}: ${name} must be [${axes.join(', ')}], not [${shape.join(', ')}]`);
  }
}
