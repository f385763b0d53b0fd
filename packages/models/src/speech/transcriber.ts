import { CustosError, FormatError, type Device } from '@custos/core';
import { optionsOf, tagOf } from '@custos/core/backend';
import { Config } from '../architectures/config.js';
import type { Model } from '../architectures/model.js';
import { WhisperForText } from '../architectures/whisper.js';
import type { LoadOptions } from '../checkpoint/options.js';
import { modelFrom, openSource } from '../load-model.js';
import { Runner } from '../tasks/runner.js';
import { Tokenizer } from '../tokenizer.js';
import { Listener } from './listener.js';
import { Rules } from './rules.js';
import { soundAt, type Sound } from './sound.js';
import { Spectrogram } from './spectrogram.js';

export interface TranscribeOptions {
  /** Of the samples, in hertz. */
  readonly sampleRate: number;
  /** A code or an English name, such as `'de'` or `'german'`. By default it is detected in the first 30 seconds. */
  readonly language?: string | undefined;
  readonly signal?: AbortSignal | undefined;
}

const OP = 'Transcriber.transcribe';
/** Decoders and filters overshoot 1 a little. Integers that were not scaled do so by far. */
const LOUDEST = 100;
const RATES = { least: 1000, most: 768_000 };

interface Parts {
  readonly tokenizer: Tokenizer;
  readonly spectrogram: Spectrogram;
  readonly rules: Rules;
}

/** Writes down speech with Whisper, as Transformers' `generate` does. */
export class Transcriber {
  readonly #model: WhisperForText;
  readonly #parts: Parts;
  readonly #analysing: Runner;
  readonly #listener: Listener;
  /** The listener holds one window at a time, so calls take turns by windows. */
  #turn: Promise<unknown> = Promise.resolve();

  private constructor(model: WhisperForText, parts: Parts) {
    [this.#model, this.#parts] = [model, parts];
    this.#analysing = new Runner(OP, model.device, (samples) => parts.spectrogram.logPower(samples!));
    this.#listener = new Listener(OP, model, parts.rules);
  }

  static async load(device: Device, source: string | URL, options?: LoadOptions): Promise<Transcriber> {
    const files = await openSource('Transcriber.load', device, source, options);
    const configOf = async (file: string): Promise<Config> =>
      new Config(`${files.name}: ${file}`, await files.json(file));
    let parts: Parts | undefined;
    const check = async (blank: Model): Promise<void> => {
      if (!(blank instanceof WhisperForText))
        throw new FormatError(
          `Transcriber.load: ${files.name} is a ${String(blank.config.architectures)}, which does not transcribe`,
        );
      const processor = await files.optionalJson('processor_config.json');
      const extractor = new Config(`${files.name}: processor_config.json`, processor ?? {});
      parts = {
        tokenizer: await Tokenizer.from(files),
        spectrogram: new Spectrogram(
          extractor.has('feature_extractor')
            ? extractor.section('feature_extractor')
            : await configOf('preprocessor_config.json'),
          ...blank.model.encoder.inputShape,
        ),
        rules: new Rules(await configOf('generation_config.json'), blank.proj_out.weight.shape[0]!),
      };
    };
    const model = await modelFrom(device, files, { check });
    try {
      return new Transcriber(model as WhisperForText, parts!);
    } catch (error) {
      model.dispose();
      throw error;
    }
  }

  /** `samples` are one channel, from −1 to 1, of any length. They must not change until this settles. */
  async transcribe(samples: Float32Array | Float64Array, options: TranscribeOptions): Promise<{ text: string }> {
    const { tokenizer, spectrogram, rules } = this.#parts;
    const { sampleRate = NaN, language, signal } = optionsOf(OP, options, ['sampleRate', 'language', 'signal']);
    if (!ArrayBuffer.isView(samples) || !/Float(32|64)Array/.test(String(tagOf(samples))))
      throw new CustosError(`${OP}: needs one channel of decoded samples, from -1 to 1, in a Float32Array`);
    if (!(Number.isInteger(sampleRate) && sampleRate >= RATES.least && sampleRate <= RATES.most))
      throw new CustosError(
        `${OP}: needs { sampleRate }, a whole number of hertz from ${RATES.least} to ${RATES.most}`,
      );
    const state = { language: rules.language(OP, language) };
    if (samples.length === 0) return { text: '' };

    const { mels, frames } = spectrogram;
    const features = await this.#featuresOf(soundAt(spectrogram.rate, samples, sampleRate), signal);
    const isTimed = rules.isAlwaysTimed || features.length > mels * frames;
    const written: number[] = [];
    for (let frame = 0; frame * mels < features.length;) {
      const window = new Float32Array(frames * mels);
      window.set(features.subarray(frame * mels, (frame + frames) * mels));
      const decoding = this.#turn.then(() => this.#decode(window, state, isTimed, signal));
      this.#turn = decoding.catch(() => {});
      // A segment that the window's end has cut off is heard again.
      const { tokens, positions = frames / 2 } = rules.settled(await decoding);
      written.push(...tokens.filter((token) => token < rules.end));
      frame += 2 * positions;
    }
    return { text: tokenizer.decode(written) };
  }

  dispose(): void {
    for (const each of [this.#analysing, this.#listener, this.#model]) each.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** `[frames, mels]`. */
  async #featuresOf(sound: Sound, signal: AbortSignal | undefined): Promise<Float32Array> {
    const { spectrogram } = this.#parts;
    const { mels, frames } = spectrogram;
    const features = new Float32Array(spectrogram.framesOf(sound) * mels);
    for (let frame = 0; frame * mels < features.length; frame += frames) {
      const data = spectrogram.samplesFrom(sound, frame);
      if (!data.every(Number.isFinite)) throw new CustosError(`${OP}: a sample is NaN or infinite`);
      if (data.some((sample) => Math.abs(sample) > LOUDEST))
        throw new CustosError(
          `${OP}: samples lie from -1 to 1, and these pass ${LOUDEST}. Divide 16-bit ones by 32768`,
        );
      const values = await this.#analysing.run([{ data, shape: [data.length] }], signal);
      features.set(values.subarray(0, features.length - frame * mels), frame * mels);
    }
    Spectrogram.normalize(features);
    return features;
  }

  async #decode(
    window: Float32Array,
    state: { language: number | undefined },
    isTimed: boolean,
    signal: AbortSignal | undefined,
  ): Promise<number[]> {
    const [{ spectrogram, rules }, listener] = [this.#parts, this.#listener];
    await listener.hear(window, [spectrogram.frames, spectrogram.mels], signal);
    state.language ??= await listener.next(rules.start, 0, rules.anyLanguage, signal);
    const prompt = [rules.start, ...rules.prompt(state.language, isTimed)];
    const room = Math.min(rules.maxLength, this.#model.model.decoder.positions - prompt.length);
    const tokens: number[] = [];
    for (let position = 0; tokens.length < room; position++) {
      const best = await listener.next(
        prompt[position] ?? tokens.at(-1)!,
        position,
        rules.after(tokens, isTimed),
        signal,
      );
      if (position < prompt.length - 1) continue;
      if (best === rules.end) break;
      tokens.push(best);
    }
    return tokens;
  }
}
