import { CustosError, FormatError, type Device, type DeviceBuffer } from '@custos/core';
import { messageOf, optionsOf } from '@custos/core/backend';
import { Tokenizer as LibraryTokenizer } from '@huggingface/tokenizers';
import type { Config } from './architectures/config.js';
import type { LoadOptions } from './checkpoint/options.js';
import { Source } from './checkpoint/source.js';
import { readTokenizer, tokenText } from './checkpoint/tokenizer-files.js';

/** One text, or a pair such as a question and a passage. */
export type TextOrPair = string | readonly [string, string];

export interface EncodeOptions {
  /** Cuts texts to so many tokens, special ones included. Of a pair, the longer is cut first. */
  readonly maxLength?: number | undefined;
}

/** `i32` buffers `[texts, length]`, padded at the end. */
export interface TokenBatch {
  readonly inputIds: DeviceBuffer;
  readonly attentionMask: DeviceBuffer;
  /** Only where the tokenizer tells the texts of a pair apart. */
  readonly tokenTypeIds?: DeviceBuffer;
}

/** BERT sets every ideograph apart, and the library misses these, which take two UTF-16 units. */
const RARE_IDEOGRAPHS = /[\u{20000}-\u{2a6df}\u{2a700}-\u{2b81f}\u{2b920}-\u{2ceaf}\u{2f800}-\u{2fa1f}]/gu;

/** Turns text into a model's token ids, and back. */
export class Tokenizer {
  private constructor(
    /** @internal */
    readonly library: LibraryTokenizer,
    /** @internal `tokenizer_config.json`. */
    readonly config: Config,
  ) {}

  static async load(source: string | URL, options?: Omit<LoadOptions, 'dtype' | 'quantize'>): Promise<Tokenizer> {
    return Tokenizer.from(await Source.open('Tokenizer.load', source, options));
  }

  /** @internal */
  static async from(source: Source): Promise<Tokenizer> {
    const { json, config } = await readTokenizer(source);
    try {
      return new Tokenizer(new LibraryTokenizer(json, config.json), config);
    } catch (error) {
      throw new FormatError(`${source.name}: tokenizer.json cannot be used: ${messageOf(error)}`);
    }
  }

  /** The ids, with the special tokens that the model expects around them. */
  encode(text: TextOrPair, options?: EncodeOptions): number[] {
    return this.encodeWithTypes('Tokenizer.encode', text, options).ids;
  }

  /** The text, without special tokens. An id that has no token is left out: a model may have spare rows. */
  decode(ids: ArrayLike<number | bigint>): string {
    const given = typeof ids?.length === 'number' ? Array.from(ids) : [NaN];
    if (!given.every((id) => typeof id === 'bigint' || Number.isInteger(id)))
      throw new CustosError('Tokenizer.decode: needs a flat array of ids, such as await buffer.read() gives');
    return this.spelling(given.map(Number), this.config.flag('clean_up_tokenization_spaces', false));
  }

  /** @internal `decode`, by default with the spaces as the tokens have them. */
  spelling(ids: readonly number[], clean: boolean = false): string {
    const known = ids.filter((id) => this.library.id_to_token(id) !== undefined);
    const options = { skip_special_tokens: true, clean_up_tokenization_spaces: clean };
    return known.length > 0 ? this.library.decode(known, options) : '';
  }

  /** The inputs of a model's `forward`. */
  batch(device: Device, texts: readonly TextOrPair[], options?: EncodeOptions): TokenBatch {
    if (!Array.isArray(texts)) throw new CustosError('Tokenizer.batch: needs a device and an array of texts');
    const rows = texts.map((text: TextOrPair) => this.encodeWithTypes('Tokenizer.batch', text, options));
    const length = rows.reduce((most, { ids }) => Math.max(most, ids.length), 0);
    const padded = (part: (row: (typeof rows)[number]) => number[], padding: number): DeviceBuffer => {
      const data = new Int32Array(rows.length * length).fill(padding);
      rows.forEach((row, index) => data.set(part(row), index * length));
      return device.from(data, { shape: [rows.length, length] });
    };
    return {
      inputIds: padded(({ ids }) => ids, this.idOf('pad_token') ?? this.library.token_to_id('<pad>') ?? 0),
      attentionMask: padded(({ ids }) => ids.map(() => 1), 0),
      ...(rows.some(({ types }) => types.includes(1)) && { tokenTypeIds: padded(({ types }) => types, 0) }),
    };
  }

  /** @internal The id of a token that the config names, such as `eos_token`. */
  idOf(setting: string): number | undefined {
    const token = tokenText(this.config.json[setting]);
    return token === undefined ? undefined : this.library.token_to_id(token);
  }

  private encodeWithTypes(op: string, text: TextOrPair, options?: EncodeOptions): { ids: number[]; types: number[] } {
    const { maxLength = Infinity } = optionsOf(op, options, ['maxLength']);
    const parts: unknown[] = Array.isArray(text) && text.length === 2 ? text : [text];
    if (!parts.every((part) => typeof part === 'string'))
      throw new CustosError(`${op}: needs a text or a pair of texts`);
    const room = maxLength - this.wrap(parts.map(() => [])).ids.length;
    if (!(room >= 0 && (Number.isInteger(room) || room === Infinity)))
      throw new CustosError(
        `${op}: maxLength must be a whole number with room for the special tokens, not ${maxLength}`,
      );
    const atEnd = this.config.choice('truncation_side', ['right', 'left'], 'right') === 'right';
    const pieces = parts.map((part) => this.pieces(op, part, atEnd && parts.length === 1 ? room : Infinity));
    const [first, second = 0] = pieces.map(({ length }) => length) as [number, number?];
    const shorter = Math.min(first, second, Math.floor(room / 2));
    const limits = first > second ? [room - shorter, shorter] : [shorter, room - shorter];
    return this.wrap(
      pieces.map((ids, i) => (atEnd ? ids.slice(0, limits[i]) : ids.slice(Math.max(ids.length - limits[i]!, 0)))),
    );
  }

  /** At least the first `count` ids, without special tokens. A long text is read only up to a space well past them. */
  private pieces(op: string, given: string, count: number): number[] {
    const { normalizer } = this.library;
    // At a word's end JavaScript lowers Σ to ς, where the tokenizers that models were trained with give σ.
    let text = given.includes('Σ') && normalizer?.('Σ').includes('σ') ? given.replaceAll('Σ', 'σ') : given;
    if (normalizer?.('一') === ' 一 ') text = text.replace(RARE_IDEOGRAPHS, ' $& ');
    for (let reach = 16 * (count + 16); ; reach *= 2) {
      const end = text.indexOf(' ', reach);
      const ids = this.idsOf(op, end < 0 ? text : text.slice(0, end));
      if (end < 0 || ids.length >= count + 16) return ids;
      reach = end;
    }
  }

  /** @internal Without special tokens. The library passes a word's tokens as the arguments of one call, which may overflow the stack. */
  idsOf(op: string, text: string): number[] {
    try {
      return this.library.encode(text, { add_special_tokens: false }).ids;
    } catch (cause) {
      if (!(cause instanceof RangeError)) throw cause;
      const why = 'has a run of characters that is too long for this tokenizer to take at once. Split the text';
      throw new CustosError(`${op}: a text of ${text.length} characters ${why}`, { cause });
    }
  }

  /** Adds the special tokens. The library's step only splices its arguments, so it takes ids as well as tokens. */
  private wrap([first, second]: readonly number[][]): { ids: number[]; types: number[] } {
    const wrapped = this.library.post_processor?.(first as never, (second ?? null) as never, true);
    const tokens: (string | number)[] = wrapped
      ? [...wrapped.tokens, ...(wrapped.tokens_pair ?? [])]
      : [...first!, ...(second ?? [])];
    const ids = tokens.map((token) => (typeof token === 'number' ? token : this.library.token_to_id(token)!));
    // RoBERTa has one type of token, though the library gives a pair two.
    const isRoberta = this.library.post_processor?.config.type === 'RobertaProcessing';
    return { ids, types: isRoberta ? [] : (wrapped?.token_type_ids ?? []) };
  }
}
