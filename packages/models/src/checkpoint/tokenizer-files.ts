/** Joins a tokenizer's files into one description, with the precedence that Transformers gives them. */
import { FormatError } from '@custos/core';
import { Config } from '../architectures/config.js';
import type { Source } from './source.js';

interface AddedToken {
  readonly id: number;
  readonly content: string;
  readonly special?: boolean;
  readonly normalized?: boolean;
}

/** As `tokenizer.json` has it. */
interface Description {
  added_tokens?: AddedToken[];
  normalizer?: Record<string, unknown> | null;
  pre_tokenizer?: Record<string, unknown> | null;
  [step: string]: unknown;
}

/** By their names in `tokenizer_config.json`, and then in the step that they set. */
const BERT_SETTINGS = {
  do_lower_case: 'lowercase',
  strip_accents: 'strip_accents',
  tokenize_chinese_chars: 'handle_chinese_chars',
};
const BYTE_SETTINGS = { add_prefix_space: 'add_prefix_space' };

/** A special token is stored as its text, or as a record that has it. */
export function tokenText(entry: unknown): string | undefined {
  const text = typeof entry === 'object' && entry !== null ? (entry as AddedToken).content : entry;
  return typeof text === 'string' ? text : undefined;
}

async function readConfig(source: Source): Promise<Config> {
  const file = 'tokenizer_config.json';
  const config = new Config(`${source.name}: ${file}`, (await source.optionalJson(file)) ?? {});
  if (config.has('added_tokens_decoder')) return config;
  // Files from before that setting name their special tokens apart.
  const named = Object.entries((await source.optionalJson('special_tokens_map.json')) ?? {});
  return config.with(Object.fromEntries(named.filter(([name]) => name.endsWith('_token'))));
}

/** For BERT's checkpoints that have only `vocab.txt`. */
async function wordPieces(source: Source, config: Config): Promise<Description> {
  const lines = (await source.optionalText('vocab.txt'))?.replace(/\n$/, '').split('\n');
  if (!lines)
    throw new FormatError(
      `${source.name} has no tokenizer.json or vocab.txt. A tokenizer in another format must be saved again by Transformers`,
    );
  config.choice(
    'tokenizer_class',
    ['Bert', 'DistilBert'].flatMap((name) => [`${name}Tokenizer`, `${name}TokenizerFast`]),
    'BertTokenizer',
  );
  config.expect({ do_basic_tokenize: true });
  const vocab = new Map(lines.map((token, id) => [token, id]));
  const special = ['unk', 'cls', 'sep', 'pad', 'mask'].map(
    (name) => tokenText(config.json[`${name}_token`]) ?? `[${name.toUpperCase()}]`,
  );
  const [unk_token, cls, sep] = special as [string, string, string];
  const lacking = [unk_token, cls, sep].filter((token) => !vocab.has(token));
  if (lacking.length > 0)
    throw new FormatError(`${source.name}: vocab.txt has no line that is ${lacking.join(' or ')}`);
  const added = Object.entries((await source.optionalJson<Record<string, number>>('added_tokens.json')) ?? {});
  return {
    added_tokens: [
      ...added.map(([content, id]) => ({ id, content, normalized: true })),
      ...special.flatMap((content) =>
        vocab.has(content) ? [{ id: vocab.get(content)!, content, special: true }] : [],
      ),
    ],
    normalizer: {
      type: 'BertNormalizer',
      clean_text: true,
      handle_chinese_chars: true,
      strip_accents: null,
      lowercase: true,
    },
    pre_tokenizer: { type: 'BertPreTokenizer' },
    model: { type: 'WordPiece', unk_token, continuing_subword_prefix: '##', vocab: Object.fromEntries(vocab) },
    post_processor: { type: 'BertProcessing', cls: [cls, vocab.get(cls)], sep: [sep, vocab.get(sep)] },
    decoder: { type: 'WordPiece', prefix: '##', cleanup: true },
  };
}

/** Where the config and the description disagree, the config counts, unless its class takes the description as it is. */
function applySettings({ normalizer, pre_tokenizer }: Description, config: Config): void {
  if (/^(PreTrainedTokenizer|TokenizersBackend)/.test(String(config.json.tokenizer_class))) return;
  const steps = [
    [normalizer, 'BertNormalizer', BERT_SETTINGS],
    [pre_tokenizer, 'ByteLevel', BYTE_SETTINGS],
  ] as const;
  for (const [step, type, settings] of steps)
    for (const [name, field] of Object.entries(settings))
      if (step?.type === type && config.has(name)) step[field] = config.flag(name, false);
}

export async function readTokenizer(source: Source): Promise<{ json: Description; config: Config }> {
  const config = await readConfig(source);
  const json = (await source.optionalJson<Description>('tokenizer.json')) ?? (await wordPieces(source, config));
  applySettings(json, config);
  const listed = Object.entries(config.section('added_tokens_decoder').json).map(([id, token]) => ({
    ...(token as AddedToken),
    id: Number(id),
  }));
  const own = Array.isArray(json.added_tokens) ? json.added_tokens : [];
  const ids = new Set(own.map((token) => token?.id));
  return { json: { ...json, added_tokens: [...own, ...listed.filter(({ id }) => !ids.has(id))] }, config };
}
