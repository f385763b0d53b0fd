import { CustosError, FormatError, type Device } from '@custos/core';
import { LanguageModel } from '../architectures/language-model.js';
import type { Model } from '../architectures/model.js';
import type { LoadOptions } from '../checkpoint/options.js';
import { modelFrom, openSource } from '../load-model.js';
import { Tokenizer } from '../tokenizer.js';
import { ChatTemplate, type ChatMessage } from './chat.js';
import { Run, type Generation } from './run.js';
import { Scheduler } from './scheduler.js';
import { checkedOptions, Defaults, type GenerationOptions } from './settings.js';
import { Detokenizer } from './text.js';

/** Text to continue, messages to answer, or token ids. */
export type Prompt = string | readonly ChatMessage[] | readonly number[] | Int32Array | Uint32Array;

export interface TextGeneratorOptions extends LoadOptions {
  /** The most generations that share a step, 16 by default. Further ones wait their turn. */
  readonly maxStreams?: number | undefined;
}

/** What the checkpoint's small files say. */
interface Conventions {
  readonly template: ChatTemplate;
  readonly defaults: Defaults;
  readonly endTokens: ReadonlySet<number>;
}

const LOAD = 'TextGenerator.load';

function checkGenerates(name: string, model: Model): asserts model is LanguageModel {
  if (!(model instanceof LanguageModel))
    throw new FormatError(`${LOAD}: ${name} is a ${String(model.config.architectures)}, which does not generate text`);
}

/** Continues texts and answers chats. Calls that run at the same time share each step on the device. */
export class TextGenerator {
  readonly #model: LanguageModel;
  readonly #conventions: Conventions;
  readonly #scheduler: Scheduler;
  #isDisposed = false;

  private constructor(
    model: LanguageModel,
    readonly tokenizer: Tokenizer,
    conventions: Conventions,
    maxStreams: number,
  ) {
    this.#model = model;
    this.#conventions = conventions;
    this.#scheduler = new Scheduler(model, maxStreams);
  }

  /** `source` is a name on the Hub, or a folder. The generator is kept until `dispose()`. */
  static async load(device: Device, source: string | URL, options?: TextGeneratorOptions): Promise<TextGenerator> {
    const { maxStreams = 16, ...rest } = options ?? {};
    if (!(Number.isInteger(maxStreams) && maxStreams > 0))
      throw new CustosError(`${LOAD}: maxStreams must be a whole number above 0, not ${String(maxStreams)}`);
    const files = await openSource(LOAD, device, source, typeof options === 'object' ? rest : options);
    const config = await files.json('config.json');
    const own = await files.optionalJson('generation_config.json');
    // Older checkpoints keep these settings in config.json.
    const defaults = new Defaults(`${files.name}: ${own ? 'generation_config' : 'config'}.json`, own ?? config);
    const tokenizer = await Tokenizer.from(files);
    const template = new ChatTemplate(
      files.name,
      await files.optionalText('chat_template.jinja'),
      tokenizer.config.json,
    );
    const ends = [config.eos_token_id, own?.eos_token_id, tokenizer.idOf('eos_token')].flat();
    const model = await modelFrom(device, files, { check: (draft) => checkGenerates(files.name, draft) });
    const endTokens = new Set(ends.filter((id) => typeof id === 'number'));
    return new TextGenerator(model as LanguageModel, tokenizer, { template, defaults, endTokens }, maxStreams);
  }

  /** To train or save. A generation uses the weights as they are at each step, and sees new layers from the next call on. */
  get model(): Model {
    return this.#model;
  }

  /** The most tokens of a prompt and its continuation together. */
  get maxLength(): number {
    return this.#model.sizes.maxLength;
  }

  /** The token ids that a prompt stands for. */
  encode(prompt: Prompt, options?: Pick<GenerationOptions, 'templateVariables'>): number[] {
    return this.#encode('encode', prompt, checkedOptions('encode', options));
  }

  /** Yields the text as it comes, in whole characters. Leaving the loop ends the generation. */
  stream(prompt: Prompt, options?: GenerationOptions): AsyncGenerator<string, Generation, void> {
    return this.#pieces('stream', prompt, options);
  }

  async generate(prompt: Prompt, options?: GenerationOptions): Promise<Generation> {
    const pieces = this.#pieces('generate', prompt, options);
    for (;;) {
      const { done, value } = await pieces.next();
      if (done) return value;
    }
  }

  /** The kernels of each step that it has compiled, as text. */
  explain(): string {
    const { read, decode, sample } = this.#scheduler.steps;
    const steps = {
      'prompt, capacity and chunk': read,
      'token, capacity and rows': decode,
      'sampler, rows and needs': sample,
    };
    return Object.entries(steps)
      .flatMap(([name, { forms }]) => [...forms].map(([form, compiled]) => `${name} ${form}: ${compiled.explain()}`))
      .join('\n\n');
  }

  /** Frees the model. Generations that are running reject. */
  dispose(): void {
    this.#isDisposed = true;
    this.#scheduler.dispose(new CustosError('the TextGenerator was disposed of during the generation'));
    this.#model.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  async *#pieces(
    op: string,
    prompt: Prompt,
    given: GenerationOptions | undefined,
  ): AsyncGenerator<string, Generation, void> {
    if (this.#isDisposed) throw new CustosError(`${op}: the TextGenerator has been disposed of`);
    const options = checkedOptions(op, given);
    options.signal?.throwIfAborted();
    const ids = this.#encode(op, prompt, options);
    const room = this.maxLength - ids.length;
    if (ids.length === 0) throw new CustosError(`${op}: the prompt is empty`);
    if (room <= 0)
      throw new CustosError(
        `${op}: the prompt has ${ids.length} tokens, and the model takes ${this.maxLength} with the continuation`,
      );
    const { defaults, endTokens } = this.#conventions;
    const settings = defaults.settingsFor(options, ids.length);
    const maxTokens = Math.min(settings.maxTokens, room);
    const isIds = typeof prompt !== 'string' && typeof prompt[0] === 'number';
    const detokenizer = new Detokenizer((tokens) => this.tokenizer.spelling(tokens), ids, isIds);
    const ends = new Set([...endTokens, ...this.#specialStops(op, settings.stops)]);
    return yield* new Run(this.#scheduler, ids, { ...settings, maxTokens }, detokenizer, ends).pieces(options.signal);
  }

  #encode(op: string, prompt: Prompt, { templateVariables }: GenerationOptions): number[] {
    let ids: number[];
    if (typeof prompt === 'string') ids = this.tokenizer.encode(prompt);
    else if (!Array.isArray(prompt) && !(prompt instanceof Int32Array || prompt instanceof Uint32Array))
      throw new CustosError(`${op}: a prompt is a text, an array of messages or an array of token ids`);
    else if (typeof prompt[0] === 'string')
      throw new CustosError(`${op}: takes one prompt. For several, call it for each at once, and they share each step`);
    else if (typeof prompt[0] !== 'object') ids = Array.from(prompt as ArrayLike<number>);
    else {
      const text = this.#conventions.template.render(op, prompt as ChatMessage[], templateVariables);
      // The template has put in all special tokens.
      ids = this.tokenizer.idsOf(op, text);
    }
    const { vocabulary } = this.#model.sizes;
    const wrong = ids.findIndex((id) => !(Number.isInteger(id) && id >= 0 && id < vocabulary));
    if (wrong >= 0)
      throw new CustosError(
        `${op}: the prompt's token ${wrong} is ${String(ids[wrong])}, and the model has 0 to ${vocabulary - 1}`,
      );
    return ids;
  }

  /** A special token has no text to be found in, so as a stop string it is an end token. */
  #specialStops(op: string, stops: readonly string[]): number[] {
    return stops.flatMap((stop) => {
      const added = [...this.tokenizer.library.get_added_tokens_decoder()];
      const special = added.filter(
        ([id, { content }]) => stop.includes(content) && this.tokenizer.spelling([id, id]) === '',
      );
      const [exact, inner] = [special.find(([, { content }]) => content === stop), special[0]];
      if (inner && !exact)
        throw new CustosError(
          `${op}: the stop ${JSON.stringify(stop)} holds the special token ${inner[1].content}, which can only be a stop by itself`,
        );
      return exact ? [exact[0]] : [];
    });
  }
}
