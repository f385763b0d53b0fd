/** A call's options, on top of the checkpoint's `generation_config.json`. */
import { CustosError, FormatError } from '@custos/core';
import { optionsOf } from '@custos/core/backend';
import type { Sampling } from './sampler.js';

export interface GenerationOptions {
  /** The most new tokens. By default the checkpoint's, or else 256. */
  readonly maxTokens?: number | undefined;
  /** Divides the logits. 0 is greedy. */
  readonly temperature?: number | undefined;
  /** Draws among so many of the likeliest tokens. 0 is all. */
  readonly topK?: number | undefined;
  /** Draws among the fewest tokens whose chances add up to this. */
  readonly topP?: number | undefined;
  /** Above 1, makes the tokens of the prompt and of the text so far less likely. */
  readonly repetitionPenalty?: number | undefined;
  /** Makes the draws repeat. By default each call has another. */
  readonly seed?: number | bigint | undefined;
  /** The text ends before the first of these. */
  readonly stop?: string | readonly string[] | undefined;
  readonly signal?: AbortSignal | undefined;
  /** More variables for the chat template, such as `tools` or `enable_thinking`. */
  readonly templateVariables?: Readonly<Record<string, unknown>> | undefined;
}

/** @internal */
export interface Settings {
  readonly sampling: Sampling;
  readonly maxTokens: number;
  readonly stops: readonly string[];
}

type Json = Readonly<Record<string, unknown>>;
type Rule = readonly [expected: string, accepts: (value: unknown) => boolean];

const numberThat =
  (test: (value: number) => boolean): Rule[1] =>
  (value) =>
    typeof value === 'number' && test(value);
const isStop = (value: unknown): boolean => typeof value === 'string' && value !== '';
const COUNT: Rule = [
  'a whole number of 0 or more',
  numberThat((n) => (Number.isInteger(n) || n === Infinity) && n >= 0),
];

const RULES: Record<keyof GenerationOptions, Rule> = {
  maxTokens: COUNT,
  temperature: ['a number from 0 to 1e30', numberThat((n) => n >= 0 && n <= 1e30)],
  topK: COUNT,
  topP: ['a number from 0 to 1', numberThat((n) => n >= 0 && n <= 1)],
  repetitionPenalty: ['a number from 1e-30 to 1e30', numberThat((n) => n >= 1e-30 && n <= 1e30)],
  seed: ['a whole number', (value) => typeof value === 'bigint' || Number.isSafeInteger(value)],
  stop: ['a text that is not empty, or an array of them', (value) => [value].flat().every(isStop)],
  signal: ['an AbortSignal', (value) => typeof (value as AbortSignal | null)?.throwIfAborted === 'function'],
  templateVariables: ['a record', (value) => typeof value === 'object' && value !== null && !Array.isArray(value)],
};

const CONFIG_KEYS = {
  maxTokens: 'max_new_tokens',
  temperature: 'temperature',
  topK: 'top_k',
  topP: 'top_p',
  repetitionPenalty: 'repetition_penalty',
  stop: 'stop_strings',
} as const;

/** Transformers' other settings that change the tokens, and the value at which each does nothing. */
const UNSUPPORTED: Json = {
  num_beams: 1,
  penalty_alpha: 0,
  guidance_scale: 1,
  min_length: 0,
  min_new_tokens: 0,
  min_p: 0,
  top_h: null,
  typical_p: 1,
  epsilon_cutoff: 0,
  eta_cutoff: 0,
  no_repeat_ngram_size: 0,
  encoder_no_repeat_ngram_size: 0,
  encoder_repetition_penalty: 1,
  bad_words_ids: null,
  force_words_ids: null,
  sequence_bias: null,
  suppress_tokens: null,
  begin_suppress_tokens: null,
  forced_bos_token_id: null,
  forced_eos_token_id: null,
  exponential_decay_length_penalty: null,
  dola_layers: null,
  watermarking_config: null,
};

const DEFAULT_MAX_TOKENS = 256;
/** Transformers' own. */
const DEFAULT_TOP_K = 50;

/** @internal */
export function checkedOptions(operation: string, given: GenerationOptions | undefined): GenerationOptions {
  const options = optionsOf(operation, given, Object.keys(RULES));
  for (const [name, [expected, accepts]] of Object.entries(RULES)) {
    const value: unknown = options[name as keyof GenerationOptions];
    if (value !== undefined && !accepts(value))
      throw new CustosError(`${operation}: ${name} must be ${expected}, not ${String(value) || 'an empty text'}`);
  }
  return options;
}

/** @internal */
export class Defaults {
  readonly #options: GenerationOptions;
  readonly #draws: boolean;
  readonly #maxLength: number;

  /** `file` names `config` in errors. */
  constructor(file: string, config: Json) {
    for (const [key, neutral] of Object.entries(UNSUPPORTED)) {
      const value = config[key] ?? neutral;
      if (value !== neutral && !(Array.isArray(value) && value.length === 0))
        throw new FormatError(`${file} sets ${key} to ${JSON.stringify(value)}, which is not supported`);
    }
    const entries = Object.entries(CONFIG_KEYS).map(([name, key]) => {
      const [value, [expected, accepts]] = [config[key] ?? undefined, RULES[name as keyof typeof CONFIG_KEYS]];
      if (value !== undefined && !accepts(value))
        throw new FormatError(`${file}: ${key} must be ${expected}, not ${JSON.stringify(value)}`);
      return [name, value];
    });
    this.#options = Object.fromEntries(entries) as GenerationOptions;
    this.#draws = config.do_sample === true;
    this.#maxLength = Number.isInteger(config.max_length) ? (config.max_length as number) : 0;
  }

  settingsFor(given: GenerationOptions, promptLength: number): Settings {
    const own = this.#options;
    const draws = this.#draws || given.topK !== undefined || given.topP !== undefined;
    const seed = given.seed ?? crypto.getRandomValues(new BigUint64Array(1))[0]!;
    const rest = this.#maxLength - promptLength;
    return {
      sampling: {
        temperature: given.temperature ?? (draws ? (own.temperature ?? 1) : 0),
        topK: given.topK ?? own.topK ?? DEFAULT_TOP_K,
        topP: given.topP ?? own.topP ?? 1,
        repetitionPenalty: given.repetitionPenalty ?? own.repetitionPenalty ?? 1,
        seed: BigInt.asUintN(64, BigInt(seed)),
      },
      maxTokens: given.maxTokens ?? own.maxTokens ?? (rest > 0 ? rest : DEFAULT_MAX_TOKENS),
      stops: [given.stop ?? own.stop ?? []].flat(),
    };
  }
}
