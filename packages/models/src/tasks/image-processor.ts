import { FormatError, type DeviceBuffer } from '@custos/core';
import { Config } from '../architectures/config.js';
import type { Source } from '../checkpoint/source.js';
import { FILTERS, type Filter, type Span } from './resample.js';

/** From this size on, ConvNeXt's processor stretches the image and does not crop. */
const LEAST_STRETCHED = 384;
const MOST_PIXELS = 2 ** 24;

const whole = (length: number): Span => ({ resized: length, first: 0, count: length });

/** What `preprocessor_config.json` does to an image: ViT's processor, or ConvNeXt's, which ResNet uses. */
export class ImageProcessor {
  readonly filter: Filter;
  /** The model's input. */
  readonly height: number;
  readonly width: number;
  /** The length of the shorter side before the centre is cropped, or `undefined` where the image is stretched. */
  readonly #shorter: number | undefined;
  readonly #factor: number;
  readonly #mean: number[];
  readonly #deviation: number[];

  private constructor(config: Config, modelType: unknown) {
    const setting = config.has('image_processor_type') ? 'image_processor_type' : 'feature_extractor_type';
    const name = String(config.json[setting] ?? (modelType === 'vit' ? 'ViTImageProcessor' : 'ConvNextImageProcessor'));
    if (!/^(ViT|ConvNext)(FeatureExtractor|ImageProcessor(Fast|Pil)?)$/.test(name)) config.refuse(setting);
    const isViT = name.startsWith('ViT');
    config.expect({ do_resize: true, do_center_crop: false, do_pad: false });
    const side = (key: string, fallback: number): number =>
      config.has('size') && typeof config.json.size === 'object'
        ? config.section('size').size(key)
        : config.size('size', fallback);
    this.height = isViT ? side('height', 224) : side('shortest_edge', 384);
    this.width = isViT ? side('width', 224) : this.height;
    if (this.height * this.width > MOST_PIXELS)
      throw new FormatError(`${config.where}: size is over ${MOST_PIXELS} pixels`);
    const isShare = (value: unknown): boolean => typeof value === 'number' && value > 0 && value <= 1;
    if (!isViT && this.height < LEAST_STRETCHED)
      this.#shorter = Math.floor(this.height / config.get('crop_pct', 0.875, 'above 0, and at most 1', isShare));
    this.filter = FILTERS[config.choice('resample', Object.keys(FILTERS).map(Number), isViT ? 2 : 3)]!;
    this.#factor = config.flag('do_rescale', true) ? config.number('rescale_factor', 1 / 255) : 1;
    const isColour = (value: unknown): boolean =>
      [1, 3].includes([value].flat().length) && [value].flat().every(Number.isFinite);
    const colour = (key: string, neutral: number): number[] =>
      [
        config.flag('do_normalize', true)
          ? config.get<number | number[]>(key, 0.5, 'one number or three', isColour)
          : neutral,
      ].flat();
    [this.#mean, this.#deviation] = [colour('image_mean', 0), colour('image_std', 1)];
  }

  static async from(source: Source): Promise<ImageProcessor> {
    const { model_type } = (await source.json('config.json')) ?? {};
    const file = 'preprocessor_config.json';
    return new ImageProcessor(new Config(`${source.name}: ${file}`, await source.json(file)), model_type);
  }

  spans(height: number, width: number): [down: Span, across: Span] {
    const shorter = this.#shorter;
    if (shorter === undefined) return [whole(this.height), whole(this.width)];
    const cropped = (length: number, count: number): Span => {
      const resized = Math.floor((shorter * length) / Math.min(height, width));
      return { resized, first: Math.floor((resized - count) / 2), count };
    };
    return [cropped(height, this.height), cropped(width, this.width)];
  }

  /** A model's `pixelValues`, from bytes `[batch, height, width, 3]`. */
  normalize(bytes: DeviceBuffer): DeviceBuffer {
    const [mean, deviation] = [this.#mean, this.#deviation].map((colour) => bytes.device.from(colour));
    return bytes.cast('f32').mul(this.#factor).sub(mean!).div(deviation!).permute([0, 3, 1, 2]);
  }
}
