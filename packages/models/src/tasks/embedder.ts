import { CustosError, FormatError, type Device, type DeviceBuffer } from '@custos/core';
import { optionsOf } from '@custos/core/backend';
import { TextEncoder } from '../architectures/bert.js';
import { Config } from '../architectures/config.js';
import type { Model } from '../architectures/model.js';
import type { LoadOptions } from '../checkpoint/options.js';
import type { Source } from '../checkpoint/source.js';
import { modelFrom, openSource } from '../load-model.js';
import { Tokenizer } from '../tokenizer.js';
import { batchesOf } from './batches.js';
import { pooled, readPooling, type Pooling } from './pooling.js';
import { Runner } from './runner.js';

export interface EmbedOptions {
  /** Put before each text, such as `'query: '`. By default, the checkpoint's default prompt. */
  readonly prompt?: string | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** So many texts are tokenised at a time, and sorted by length. */
const WINDOW = 2048;

interface TextSettings {
  readonly lowers: boolean;
  readonly prompt: string;
  readonly maxLength: number | undefined;
}

async function readTextSettings(source: Source): Promise<TextSettings> {
  const read = async (file: string): Promise<Config> =>
    new Config(`${source.name}: ${file}`, (await source.optionalJson(file)) ?? {});
  const [own, general] = [await read('sentence_bert_config.json'), await read('config_sentence_transformers.json')];
  own.expect({ transformer_task: 'feature-extraction' });
  general.expect({ truncate_dim: null });
  const prompts = general.section('prompts').json;
  return {
    lowers: own.flag('do_lower_case', false),
    prompt: general.has('default_prompt_name')
      ? String(prompts[general.choice('default_prompt_name', Object.keys(prompts))])
      : '',
    maxLength: own.has('max_seq_length') ? own.size('max_seq_length') : undefined,
  };
}

/** Turns texts into vectors, as sentence-transformers does. */
export class Embedder {
  /** The length of a vector. */
  readonly size: number;
  /** Texts are cut to so many tokens. */
  readonly maxLength: number;
  readonly #model: Model;
  readonly #pooling: Pooling;
  readonly #settings: TextSettings;
  readonly #runner: Runner;

  private constructor(
    model: Model,
    readonly tokenizer: Tokenizer,
    pooling: Pooling,
    settings: TextSettings,
  ) {
    const { config } = model.about;
    const isEncoder = model instanceof TextEncoder;
    const positions = isEncoder
      ? model.maxLength
      : config.size('max_position_embeddings', config.size('n_positions', 1024));
    this.size =
      pooling.modes.length *
      (isEncoder ? model.settings.width : config.size('hidden_size', config.size('n_embd', 768)));
    this.maxLength = Math.min(positions, settings.maxLength ?? tokenizer.config.number('model_max_length', Infinity));
    [this.#model, this.#pooling, this.#settings] = [model, pooling, settings];
    this.#runner = new Runner('Embedder.embed', model.device, (inputIds, lengths) => {
      const attentionMask = model.device.arange(inputIds!.shape[1]!).lt(lengths!.unsqueeze(1));
      return pooled(pooling, model.forward({ inputIds, attentionMask }).lastHiddenState!, attentionMask);
    });
  }

  static async load(device: Device, source: string | URL, options?: LoadOptions): Promise<Embedder> {
    const files = await openSource('Embedder.load', device, source, options);
    const { architectures } = (await files.json('config.json')) ?? {};
    const pooling = await readPooling(files, /CausalLM/.test(String(architectures)));
    const [settings, tokenizer] = [await readTextSettings(files), await Tokenizer.from(files)];
    const check = ({ inputNames }: Model): void => {
      if (inputNames[0] !== 'inputIds') throw new FormatError(`Embedder.load: ${files.name} is no model of text`);
    };
    const model = await modelFrom(device, files, { head: false, check });
    try {
      return new Embedder(model, tokenizer, pooling, settings);
    } catch (error) {
      model.dispose();
      throw error;
    }
  }

  /** `[texts, size]`. It joins the lifetime that is current when it settles. */
  async embed(texts: readonly string[], options?: EmbedOptions): Promise<DeviceBuffer<'f32'>> {
    const { prompt = this.#settings.prompt, signal } = optionsOf('Embedder.embed', options, ['prompt', 'signal']);
    const all = Array.isArray(texts) ? Array.from(texts as unknown[]) : [undefined];
    if (!all.every((text) => typeof text === 'string'))
      throw new CustosError("Embedder.embed: needs an array of texts, as in embed(['one text'])");
    if (typeof prompt !== 'string') throw new CustosError('Embedder.embed: prompt must be a text');
    if (prompt && !this.#pooling.includesPrompt)
      throw new CustosError('Embedder.embed: the checkpoint sets include_prompt to false, which is not implemented');
    const { size, maxLength } = this;
    const { device } = this.#model;
    const vectors = new Float32Array(all.length * size);
    for (let start = 0; start < all.length; start += WINDOW) {
      const rows: number[][] = [];
      for (const text of all.slice(start, start + WINDOW)) {
        await this.#runner.pause(signal);
        const whole = prompt + text;
        rows.push(this.tokenizer.encode(this.#settings.lowers ? whole.toLowerCase() : whole, { maxLength }));
        if (rows.at(-1)!.length === 0)
          throw new CustosError(`Embedder.embed: text ${start + rows.length - 1} has no tokens`);
      }
      for (const { members, inputs } of batchesOf(rows, maxLength, device.info.engine !== undefined)) {
        const values = await this.#runner.run(inputs, signal);
        members.forEach((member, row) =>
          vectors.set(values.subarray(row * size, (row + 1) * size), (start + member) * size),
        );
      }
    }
    return device.from(vectors, { shape: [all.length, size] });
  }

  dispose(): void {
    this.#runner.dispose();
    this.#model.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}
