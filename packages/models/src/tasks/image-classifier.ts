import { CustosError, FormatError, ShapeError, type Device } from '@custos/core';
import { optionsOf, tagOf } from '@custos/core/backend';
import type { Model } from '../architectures/model.js';
import type { LoadOptions } from '../checkpoint/options.js';
import { modelFrom, openSource } from '../load-model.js';
import { ImageProcessor } from './image-processor.js';
import { resample, type Pixels } from './resample.js';
import { Runner } from './runner.js';

export interface ClassifyOptions {
  /** How many labels to give. 5 by default. */
  readonly topK?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface Classification {
  readonly label: string;
  /** A probability. */
  readonly score: number;
}

const OP = 'ImageClassifier.classify';

function checkPixels(image: Pixels): void {
  const { data, width, height } = image ?? {};
  if (!ArrayBuffer.isView(data) || !/Uint8(Clamped)?Array/.test(String(tagOf(data))))
    throw new CustosError(`${OP}: needs { data, width, height }, with decoded pixels in a Uint8Array as data`);
  if (![width, height].every((side) => Number.isInteger(side) && side > 0))
    throw new ShapeError(`${OP}: width and height must be whole numbers above 0, not ${width} and ${height}`);
  if (data.length !== 3 * width * height && data.length !== 4 * width * height)
    throw new ShapeError(
      `${OP}: ${width} × ${height} pixels take ${3 * width * height} bytes as RGB or ${4 * width * height} as RGBA, not ${data.length}`,
    );
}

/** Names what an image shows, as Transformers' pipeline does. */
export class ImageClassifier {
  readonly labels: readonly string[];
  readonly #model: Model;
  readonly #processor: ImageProcessor;
  readonly #runner: Runner;

  private constructor(model: Model, processor: ImageProcessor) {
    [this.#model, this.#processor, this.labels] = [model, processor, model.labels];
    const areExclusive = this.labels.length > 1 && model.config.problem_type !== 'multi_label_classification';
    this.#runner = new Runner(OP, model.device, (bytes) => {
      const logits = model.forward({ pixelValues: processor.normalize(bytes!) }).logits!.cast('f32');
      return areExclusive ? logits.softmax() : logits.sigmoid();
    });
  }

  static async load(device: Device, source: string | URL, options?: LoadOptions): Promise<ImageClassifier> {
    const files = await openSource('ImageClassifier.load', device, source, options);
    let processor: ImageProcessor | undefined;
    const check = async ({ config }: Model): Promise<void> => {
      const name = String(config.architectures);
      if (!name.endsWith('ForImageClassification'))
        throw new FormatError(`ImageClassifier.load: ${files.name} is a ${name}, which does not classify images`);
      processor = await ImageProcessor.from(files);
    };
    const model = await modelFrom(device, files, { check });
    try {
      return new ImageClassifier(model.foldBatchNorms(), processor!);
    } catch (error) {
      model.dispose();
      throw error;
    }
  }

  /** The likeliest labels first. `image.data` must not change until this settles. */
  async classify(image: Pixels, options?: ClassifyOptions): Promise<Classification[]> {
    const { topK = 5, signal } = optionsOf(OP, options, ['topK', 'signal']);
    if (!(topK >= 1 && topK === Math.floor(topK)))
      throw new CustosError(`${OP}: topK must be a whole number above 0, not ${topK}`);
    checkPixels(image);
    const { height, width, filter } = this.#processor;
    const spans = this.#processor.spans(image.height, image.width);
    const data = await resample(image, ...spans, filter, () => this.#runner.pause(signal));
    const scores = await this.#runner.run([{ data, shape: [1, height, width, 3] }], signal);
    const all = this.labels.map((label, id) => ({ label, score: scores[id]! }));
    return all.sort((a, b) => b.score - a.score).slice(0, topK);
  }

  dispose(): void {
    this.#runner.dispose();
    this.#model.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}
