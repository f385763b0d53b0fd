/** Which class of an architecture is built: the checkpoint's, the bare one, or one with a new classifier. */
import { CustosError, type DeviceBuffer, type Rng } from '@custos/core';
import { optionsOf } from '@custos/core/backend';
import type { Config } from '../architectures/config.js';
import type { Architecture, FloatDType } from '../architectures/model.js';
import type { Match } from './match.js';

/** A classifier with random weights, in place of the checkpoint's head. */
export interface NewHead {
  readonly labels: readonly string[];
  /** Gives logits for each token, and not for each text or image. */
  readonly perToken?: boolean | undefined;
}

/** @internal */
export function checkHead(head: unknown): void {
  if (typeof head === 'boolean') return;
  const { labels, perToken = false } = optionsOf('loadModel: head', head as NewHead, ['labels', 'perToken']);
  const areNames = Array.isArray(labels) && labels.length > 0 && labels.every((label) => typeof label === 'string');
  if (!areNames || new Set(labels).size < labels.length || typeof perToken !== 'boolean')
    throw new CustosError(
      "loadModel: head must be a boolean, or have distinct labels, as in { labels: ['no', 'yes'] }",
    );
}

/** @internal The config, with the name of the class to build as its one architecture. */
export function withHead(config: Config, { classes }: Architecture, head: boolean | NewHead): Config {
  const known = Object.keys(classes);
  if (head === false) return config.with({ architectures: [known[0]] });
  if (head === true) {
    const [name = known[0]!] = config.get<string[]>('architectures', [], 'a list of names', Array.isArray);
    if (known.includes(name)) return config.with({ architectures: [name] });
    config.refuse('architectures', `These are: ${known.join(', ')}. With { head: false }, it loads as the first`);
  }
  const { labels, perToken } = head;
  const name = known.find((each) => (perToken ? /ForTokenClass/ : /For(Sequence|Image)Class/).test(each));
  if (!name) throw new CustosError(`loadModel: no such classifier is implemented, only ${known.join(', ')}`);
  return config.with({
    architectures: [name],
    id2label: { ...labels },
    label2id: Object.fromEntries(labels.map((label, id) => [label, id])),
    num_labels: undefined,
    problem_type: undefined,
  });
}

/** @internal As Transformers begins a layer. The result is kept. */
export function drawnWeight(rng: Rng, { shape }: Match, config: Config, dtype: FloatDType): DeviceBuffer {
  const spread = shape.length > 1 ? config.number('initializer_range', 0.02) : 0;
  return rng.state.device.scope(() => rng.normal(shape).mul(spread).cast(dtype)).keep();
}
