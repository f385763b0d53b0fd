/** What a model came with, for `saveModel`. */
import type { Module, WeightInfo } from '@custos/nn';
import { HubError } from '../hub/errors.js';
import type { Source } from './source.js';

/** The files that Transformers and sentence-transformers read beside `config.json` and the weights. */
export const COMPANIONS = [
  'generation_config.json',
  'tokenizer.json',
  'tokenizer_config.json',
  'special_tokens_map.json',
  'added_tokens.json',
  'chat_template.jinja',
  'vocab.txt',
  'vocab.json',
  'merges.txt',
  'tokenizer.model',
  'sentencepiece.bpe.model',
  'preprocessor_config.json',
  'processor_config.json',
  'normalizer.json',
  'modules.json',
  'sentence_bert_config.json',
  'config_sentence_transformers.json',
];

export interface Origin {
  /** The weights as they were loaded. */
  readonly layout: ReadonlyMap<string, WeightInfo>;
  companions(): Promise<Map<string, Uint8Array>>;
}

export const origins = new WeakMap<Module, Origin>();

async function readCompanions(source: Source): Promise<Map<string, Uint8Array>> {
  const found = new Map<string, Uint8Array>();
  const add = async (file: string): Promise<void> => {
    const bytes = await source.optionalBytes(file).catch((error: unknown) => {
      if (!(error instanceof HubError) || error.reason !== 'offline') throw error;
    });
    if (bytes) found.set(file, bytes);
  };
  for (const file of COMPANIONS) await add(file);
  if (found.has('modules.json'))
    for (const { path } of await source.json<{ path?: string }[]>('modules.json'))
      if (path) for (const file of ['config.json', 'model.safetensors']) await add(`${path}/${file}`);
  return found;
}

/** A folder may change, so its files are read now. A commit cannot, so its files wait until they are wanted. */
export async function rememberOrigin(model: Module, source: Source): Promise<void> {
  const { reopen } = source;
  const now = reopen ? undefined : readCompanions(source);
  // A damaged tokenizer is no reason not to load the model.
  await now?.catch(() => undefined);
  origins.set(model, { layout: model.describe(), companions: () => now ?? reopen!().then(readCompanions) });
}
