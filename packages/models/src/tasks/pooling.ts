/** The steps from hidden states to a text's vector, as sentence-transformers' files give them. */
import { concat, FormatError, where, type DeviceBuffer } from '@custos/core';
import { Config } from '../architectures/config.js';
import type { Source } from '../checkpoint/source.js';

/** `hidden` is `[texts, length, width]`. `real` is `[texts, length, 1]`, and `lengths` `[texts, 1]`. */
type Pool = (hidden: DeviceBuffer, real: DeviceBuffer, lengths: DeviceBuffer) => DeviceBuffer;

const total = (hidden: DeviceBuffer, real: DeviceBuffer): DeviceBuffer => where(real, hidden, 0).sum(1);
/** From 1. */
const placesOf = (hidden: DeviceBuffer): DeviceBuffer => hidden.device.arange(hidden.shape[1]!).add(1).unsqueeze(1);

/** By each mode's name: its flag in older files, and what it does. In the order in which flagged modes are joined. */
const POOLS: Record<string, readonly [flag: string, Pool]> = {
  cls: ['cls_token', (hidden) => hidden.slice(null, 0)],
  max: ['max_tokens', (hidden, real) => where(real, hidden, -Infinity).max(1)],
  mean: ['mean_tokens', (hidden, real, lengths) => total(hidden, real).div(lengths)],
  mean_sqrt_len_tokens: ['mean_sqrt_len_tokens', (hidden, real, lengths) => total(hidden, real).div(lengths.sqrt())],
  weightedmean: [
    'weightedmean_tokens',
    (hidden, real, lengths) =>
      total(hidden.mul(placesOf(hidden).cast('f32')), real).div(lengths.mul(lengths.add(1)).div(2)),
  ],
  lasttoken: [
    'lasttoken',
    (hidden, _, lengths) => total(hidden, placesOf(hidden).cast('f32').eq(lengths.unsqueeze(1))),
  ],
};

export interface Pooling {
  readonly modes: readonly string[];
  readonly normalizes: boolean;
  readonly includesPrompt: boolean;
}

/** Without `modules.json`, it is the mean, as in sentence-transformers; or for a language model, the last token. */
export async function readPooling(source: Source, isCausal: boolean): Promise<Pooling> {
  const modules = await source.optionalJson<unknown>('modules.json');
  if (modules === undefined)
    return { modes: [isCausal ? 'lasttoken' : 'mean'], normalizes: false, includesPrompt: true };
  const steps = (Array.isArray(modules) ? modules : []).map((step) => new Config(`${source.name}: modules.json`, step));
  const kinds = steps.map(({ json }) => String(json.type).split('.').at(-1)).join(', ');
  if (!/^Transformer, Pooling(, Normalize)?$/.test(kinds))
    throw new FormatError(
      `${source.name}: modules.json lists ${kinds || 'nothing'}. Only Transformer, Pooling and then Normalize are implemented`,
    );
  steps[0]!.expect({ path: '' });
  const file = `${String(steps[1]!.json.path)}/config.json`;
  const config = new Config(`${source.name}: ${file}`, await source.json(file));
  const names = Object.keys(POOLS);
  const flagged = names.filter((name) => config.flag(`pooling_mode_${POOLS[name]![0]}`, false));
  const modes = [config.json.pooling_mode ?? (flagged.length > 0 ? flagged : 'mean')].flat() as string[];
  if (modes.length === 0 || !modes.every((mode) => names.includes(mode))) config.refuse('pooling_mode');
  return { modes, normalizes: steps.length > 2, includesPrompt: config.flag('include_prompt', true) };
}

/** In `f32`. `mask` is true for the tokens that are no padding, which come first. */
export function pooled({ modes, normalizes }: Pooling, hidden: DeviceBuffer, mask: DeviceBuffer): DeviceBuffer<'f32'> {
  const lengths = mask.cast('f32').sum(1, { keepDims: true });
  const vectors = concat(
    modes.map((mode) => POOLS[mode]![1](hidden.cast('f32'), mask.unsqueeze(2), lengths)),
    1,
  ).cast('f32');
  return normalizes ? vectors.div(vectors.mul(vectors).sum(1, { keepDims: true }).sqrt().maximum(1e-12)) : vectors;
}
