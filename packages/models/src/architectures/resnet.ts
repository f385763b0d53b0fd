/** ResNet, with basic or bottleneck blocks, bare and as a classifier. */
import { CustosError, FormatError, maxPool, type DeviceBuffer } from '@custos/core';
import { BatchNorm, Conv2d, Linear, Module, type Init } from '@custos/nn';
import type { Activation } from './config.js';
import { channelsLast, checkChannels } from './images.js';
import { Model, type Architecture, type Blueprint, type Mode, type ModelInputs, type ModelOutputs } from './model.js';

class ConvLayer extends Module {
  readonly convolution: Conv2d;
  normalization: BatchNorm | null;

  constructor(init: Init, inputs: number, outputs: number, size: number, stride: number = 1) {
    super();
    this.convolution = new Conv2d(init, inputs, outputs, size, { stride, padding: size >> 1, bias: false });
    this.normalization = new BatchNorm(init, outputs);
  }

  forward(x: DeviceBuffer, training: boolean): DeviceBuffer {
    if (this.normalization) return this.normalization.forward(this.convolution.forward(x), { training });
    if (training) throw new CustosError('forward: the model cannot train after foldBatchNorms');
    return this.convolution.forward(x);
  }

  fold(): void {
    this.normalization?.foldInto(this.convolution).dispose();
    this.normalization = null;
  }
}

class Block extends Module {
  constructor(
    readonly shortcut: ConvLayer | null,
    readonly layer: readonly ConvLayer[],
    readonly activation: Activation,
  ) {
    super();
  }

  forward(x: DeviceBuffer, training: boolean): DeviceBuffer {
    // First, so that the sum can join the last convolution's kernel.
    const residual = this.shortcut?.forward(x, training) ?? x;
    // Within a block, Transformers uses ReLU whatever the config says.
    const y = this.layer.reduce((h, layer, i) => layer.forward(i > 0 ? h.relu() : h, training), x);
    return this.activation(y.add(residual));
  }
}

class ResNet extends Model {
  readonly embedder: { embedder: ConvLayer };
  readonly encoder: { stages: { layers: Block[] }[] };
  readonly activation: Activation;

  constructor(blueprint: Blueprint) {
    super(blueprint, ['pixelValues']);
    const { init, config } = blueprint;
    const widths = config.sizes('hidden_sizes', [256, 512, 1024, 2048]);
    const depths = config.sizes('depths', [3, 4, 6, 3]);
    if (depths.length !== widths.length || depths.reduce((a, b) => a + b) > 1000)
      throw new FormatError(`${config.where}: depths must match hidden_sizes in length, and add up to 1000 at most`);
    const isBasic = config.choice('layer_type', ['basic', 'bottleneck'], 'bottleneck') === 'basic';
    const shrinksEarly = config.flag('downsample_in_bottleneck', false);
    const activation = (this.activation = config.activation('hidden_act', 'relu'));
    const conv = (...sizes: [number, number, number, number?]): ConvLayer => new ConvLayer(init, ...sizes);
    const block = (inputs: number, outputs: number, stride: number): Block => {
      const narrow = outputs >> 2;
      const [early, late] = shrinksEarly ? [stride, 1] : [1, stride];
      const layers = isBasic
        ? [conv(inputs, outputs, 3, stride), conv(outputs, outputs, 3)]
        : [conv(inputs, narrow, 1, early), conv(narrow, narrow, 3, late), conv(narrow, outputs, 1)];
      return new Block(inputs !== outputs || stride > 1 ? conv(inputs, outputs, 1, stride) : null, layers, activation);
    };
    const stem = config.size('embedding_size', 64);
    this.embedder = { embedder: conv(config.size('num_channels', 3), stem, 7, 2) };
    const stages = widths.map((width, stage) => {
      const stride = stage > 0 || config.flag('downsample_in_first_stage', false) ? 2 : 1;
      const first = block(widths[stage - 1] ?? stem, width, stride);
      return { layers: [first, ...Array.from({ length: depths[stage]! - 1 }, () => block(width, width, 1))] };
    });
    this.encoder = { stages };
  }

  compute({ pixelValues }: ModelInputs, { training, dtype }: Mode): { lastHiddenState: DeviceBuffer } {
    const { embedder } = this.embedder;
    checkChannels(pixelValues!, embedder.convolution);
    let x = this.device.scope(() =>
      maxPool(this.activation(embedder.forward(channelsLast(pixelValues!, dtype), training)), 3, {
        stride: 2,
        padding: 1,
      }),
    );
    for (const block of this.encoder.stages.flatMap(({ layers }) => layers)) {
      using input = x;
      x = this.device.scope(() => block.forward(input, training));
    }
    return { lastHiddenState: x };
  }

  override foldBatchNorms(): this {
    for (const module of this.modules().values()) if (module instanceof ConvLayer) module.fold();
    return this;
  }
}

class ResNetClassifier extends Model {
  readonly resnet: ResNet;
  /** Transformers flattens in the first place. */
  readonly classifier: readonly [null, Linear];

  constructor(blueprint: Blueprint) {
    super(blueprint, ['pixelValues']);
    const { init, config } = blueprint;
    this.resnet = new ResNet(blueprint);
    this.classifier = [null, new Linear(init, config.sizes('hidden_sizes', [2048]).at(-1)!, config.labels().length)];
  }

  compute(inputs: ModelInputs, mode: Mode): ModelOutputs {
    return { logits: this.classifier[1].forward(this.resnet.compute(inputs, mode).lastHiddenState.mean([2, 3])) };
  }

  override foldBatchNorms(): this {
    this.resnet.foldBatchNorms();
    return this;
  }
}

export const RESNET: Architecture = {
  prefix: 'resnet',
  classes: {
    ResNetModel: (blueprint) => new ResNet(blueprint),
    ResNetForImageClassification: (blueprint) => new ResNetClassifier(blueprint),
  },
  unquantized: /classifier\./,
};
