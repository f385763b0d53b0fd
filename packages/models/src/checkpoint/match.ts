/** Pairs a model's weights with the tensors of a checkpoint. */
import { FormatError, type Shape } from '@custos/core';
import type { Module, Role } from '@custos/nn';
import { isFloat, type Architecture } from '../architectures/model.js';
import type { Weights } from './weights.js';

export interface Match {
  readonly key: string;
  readonly role: Role;
  readonly shape: Shape;
  /** The tensors that hold it: several where it is tied and stored under each name, and none for a new head's. */
  readonly names: string[];
}

function showKeys(keys: readonly string[]): string {
  return keys.slice(0, 5).join(', ') + (keys.length > 5 ? ` and ${keys.length - 5} more` : '');
}

export class Matcher {
  /** The tensors' names, by their plain keys. */
  private readonly names = new Map<string, string>();

  constructor(
    private readonly where: string,
    private readonly architecture: Architecture,
    private readonly tensors: Weights['tensors'],
    /** Otherwise the tensors outside the bare model are left over, and any head that the model has is new. */
    private readonly keepsHead: boolean,
  ) {
    for (const name of tensors.keys()) {
      const twin = this.names.get(this.plain(name));
      if (twin) throw new FormatError(`${where} has both ${twin} and ${name}, which are the same weight`);
      this.names.set(this.plain(name), name);
    }
  }

  has(key: string): boolean {
    return this.names.has(this.plain(key));
  }

  match(model: Module): Match[] {
    const { prefix, unused } = this.architecture;
    const weights = model.describe();
    const hasNewHead = !this.keepsHead && [...weights.keys()].some((key) => key.startsWith(`${prefix}.`));
    const isNew = (key: string): boolean => hasNewHead && !key.startsWith(`${prefix}.`);
    const matches = new Map<string, Match>();
    const left = new Map(this.names);
    for (const [key, { shape, role, firstKey }] of weights) {
      if (!matches.has(firstKey)) matches.set(firstKey, { key: firstKey, role, shape, names: [] });
      const name = this.names.get(this.plain(key));
      if (name === undefined || isNew(key)) continue;
      left.delete(this.plain(key));
      matches.get(firstKey)!.names.push(name);
      const stored = this.tensors.get(name)!;
      if (String(stored.shape) !== String(shape))
        throw new FormatError(
          `${this.where}: ${name} is [${stored.shape.join(', ')}], and config.json implies [${shape.join(', ')}]`,
        );
      if (role !== 'statistic' && !isFloat(stored.dtype))
        throw new FormatError(`${this.where}: ${name} must hold floats, not ${stored.dtype}`);
    }
    const roots = new Set([...matches.keys()].flatMap((key) => (isNew(key) ? [] : this.plain(key).split('.')[0])));
    const isHead = (name: string): boolean => !name.startsWith(`${prefix}.`) && !roots.has(name.split('.')[0]);
    // BERT's pooler serves only a classifier, so one that is new may bring its own.
    const mayLack = (key: string): boolean => isNew(key) || (hasNewHead && key.startsWith(`${prefix}.pooler.`));
    const missing = [...matches.values()].flatMap(({ key, names }) => (names.length > 0 || mayLack(key) ? [] : [key]));
    const extra = [...left].flatMap(([key, name]) =>
      unused?.test(key) || (!this.keepsHead && isHead(name)) ? [] : [name],
    );
    const faults = [
      ...(missing.length > 0 ? [`lacks ${showKeys(missing)}`] : []),
      ...(extra.length > 0 ? [`has ${showKeys(extra)}, for which config.json leaves no place`] : []),
    ];
    if (faults.length > 0) throw new FormatError(`${this.where} ${faults.join(', and ')}`);
    return [...matches.values()];
  }

  /** Without the prefix, and with today's names for what TensorFlow called gamma and beta. */
  private plain(key: string): string {
    const prefix = `${this.architecture.prefix}.`;
    return (key.startsWith(prefix) ? key.slice(prefix.length) : key)
      .replace(/LayerNorm\.gamma$/, 'LayerNorm.weight')
      .replace(/LayerNorm\.beta$/, 'LayerNorm.bias');
  }
}
