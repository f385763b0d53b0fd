/** Which tokens Whisper begins with, and which may come next. */
import { CustosError } from '@custos/core';
import type { Config } from '../architectures/config.js';

/** The rows of `Rules.biases`. */
const Bias = { usual: 0, first: 1, language: 2 } as const;

/** What may be chosen: a row of the biases, and two ranges of ids. With `prefersTime`, likely timestamps win together. */
export type Allowed = readonly [
  bias: number,
  textFrom: number,
  textTo: number,
  timeFrom: number,
  timeTo: number,
  prefersTime: number,
];

/** Where Whisper's name for a language is not the one that `Intl` has. */
const OWN_NAMES: Readonly<Record<string, string>> = {
  bn: 'bengali',
  mi: 'maori',
  my: 'myanmar',
  nn: 'nynorsk',
  tl: 'tagalog',
  zh: 'mandarin',
};

const isIds = (value: unknown): boolean => Array.isArray(value) && value.every(Number.isInteger);

export class Rules {
  readonly start: number;
  readonly end: number;
  /** The id of time 0. All later ids are times too. */
  readonly timeZero: number;
  readonly isAlwaysTimed: boolean;
  readonly maxLength: number;
  readonly #languages: ReadonlyMap<string, number>;
  readonly #task: number | undefined;
  readonly #usualLanguage: number | undefined;
  readonly #latestFirstTime: number;

  /** `config` is `generation_config.json`. */
  constructor(
    private readonly config: Config,
    readonly vocabulary: number,
  ) {
    config.expect({
      do_sample: false,
      num_beams: 1,
      repetition_penalty: 1,
      no_repeat_ngram_size: 0,
      max_new_tokens: null,
    });
    config.expect({
      condition_on_prev_tokens: false,
      no_speech_threshold: null,
      logprob_threshold: null,
      compression_ratio_threshold: null,
    });
    this.start = config.size('decoder_start_token_id');
    this.end = config.size('eos_token_id');
    this.timeZero = config.size('no_timestamps_token_id') + 1;
    this.isAlwaysTimed = config.flag('return_timestamps', false);
    this.maxLength = config.size('max_length', 448);
    this.#latestFirstTime = config.number('max_initial_timestamp_index', vocabulary);
    const languages = config.flag('is_multilingual', true) ? config.section('lang_to_id') : undefined;
    this.#languages = new Map(
      Object.keys(languages?.json ?? {}).map((token) => [token.slice(2, -2), languages!.size(token)]),
    );
    if (this.#languages.size === 0) return;
    const forced = new Map(
      config.get<[number, number | null][]>('forced_decoder_ids', [], 'a list of pairs', Array.isArray),
    );
    const isSet = config.has('language') || config.has('task');
    const task = config.choice('task', ['transcribe', 'translate'], 'transcribe');
    this.#task = (isSet ? undefined : forced.get(2)) ?? config.section('task_to_id').size(task);
    this.#usualLanguage = isSet
      ? this.#idOf(config.where, config.json.language ?? undefined)
      : (forced.get(1) ?? undefined);
  }

  /** `[3, vocabulary]`, to add to the logits. */
  biases(): Float32Array {
    const table = new Float32Array(3 * this.vocabulary).fill(-Infinity, Bias.language * this.vocabulary);
    const set = (row: number, ids: Iterable<number>, value: number): void => {
      for (const id of ids) if (id >= 0 && id < this.vocabulary) table[row * this.vocabulary + id] = value;
    };
    const [never, notFirst] = ['suppress_tokens', 'begin_suppress_tokens'].map((name) =>
      this.config.get<number[]>(name, [], 'a list of ids', isIds),
    );
    set(Bias.usual, never!, -Infinity);
    set(Bias.first, [...never!, ...notFirst!], -Infinity);
    set(Bias.language, this.#languages.values(), 0);
    return table;
  }

  get anyLanguage(): Allowed {
    return [Bias.language, 0, this.timeZero, 0, 0, 0];
  }

  /** The token of a language that is given or set in the config. */
  language(op: string, name: unknown): number | undefined {
    return this.#idOf(op, name) ?? this.#usualLanguage;
  }

  /** What follows `start`. */
  prompt(language: number, isTimed: boolean): number[] {
    return [...(this.#task === undefined ? [] : [language, this.#task]), ...(isTimed ? [] : [this.timeZero - 1])];
  }

  /** A segment is a time, text and a later time. The next begins no earlier. */
  after(tokens: readonly number[], isTimed: boolean): Allowed {
    const { timeZero, vocabulary } = this;
    const bias = tokens.length === 0 ? Bias.first : Bias.usual;
    if (!isTimed) return [bias, 0, timeZero, timeZero, vocabulary, 0];
    if (tokens.length === 0) return [bias, 0, 0, timeZero, timeZero + this.#latestFirstTime + 1, 0];
    const latest = tokens.findLast((token) => token >= timeZero)!;
    if (tokens.at(-1)! < timeZero) return [bias, 0, timeZero - 1, latest + 1, vocabulary, 1];
    const hasOpened = (tokens.at(-2) ?? timeZero) >= timeZero;
    return hasOpened ? [bias, 0, timeZero - 1, 0, 0, 0] : [bias, this.end, timeZero - 1, latest, vocabulary, 1];
  }

  /** The tokens of whole segments, and the positions of the encoder that they cover; none where the window is done with. */
  settled(tokens: readonly number[]): { tokens: readonly number[]; positions?: number } {
    const isTime = (place: number): boolean => tokens[place]! >= this.timeZero;
    const opening = tokens.findLastIndex((_, place) => isTime(place) && isTime(place - 1));
    const isClosed = isTime(tokens.length - 1) && !isTime(tokens.length - 2);
    const positions = tokens[opening - 1]! - this.timeZero;
    return isClosed || !(positions > 0) ? { tokens } : { tokens: tokens.slice(0, opening), positions };
  }

  #idOf(op: string, name: unknown): number | undefined {
    if (name === undefined) return undefined;
    const plain = String(name)
      .toLowerCase()
      .replace(/^<\||\|>$/g, '');
    const codes = this.#languages.size > 0 ? [...this.#languages.keys()] : ['en'];
    const english = new Intl.DisplayNames('en', { type: 'language' });
    const code = codes.find((each) => [each, OWN_NAMES[each], english.of(each)?.toLowerCase()].includes(plain));
    if (!code)
      throw new CustosError(`${op}: language is one of ${codes.sort().join(', ')}, not ${JSON.stringify(name)}`);
    return this.#languages.get(code);
  }
}
