import { FormatError, type DeviceBuffer } from '@custos/core';

export type Activation = (x: DeviceBuffer) => DeviceBuffer;

const tanhGelu: Activation = (x) => x.gelu({ approximate: 'tanh' });

const ACTIVATIONS: Record<string, Activation> = {
  gelu: (x) => x.gelu(),
  gelu_fast: tanhGelu,
  gelu_new: tanhGelu,
  gelu_pytorch_tanh: tanhGelu,
  quick_gelu: (x) => x.mul(x.mul(1.702).sigmoid()),
  relu: (x) => x.relu(),
  silu: (x) => x.silu(),
  swish: (x) => x.silu(),
};

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const isSize = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) > 0;
const show = (value: unknown): string => JSON.stringify(value)?.slice(0, 200) ?? 'missing';

/** A file of settings. A `null` counts as absent, and a setting without a fallback is required. */
export class Config {
  // Private, so that a module that holds it does not search it for weights.
  readonly #json: Readonly<Record<string, unknown>>;

  /** `where` begins each message, as in `org/name: config.json`. */
  constructor(
    readonly where: string,
    json: unknown,
  ) {
    if (!isRecord(json)) throw new FormatError(`${where} must hold an object, not ${show(json)}`);
    this.#json = json;
  }

  get json(): Readonly<Record<string, unknown>> {
    return this.#json;
  }

  has(name: string): boolean {
    return (this.#json[name] ?? null) !== null;
  }

  with(changes: Record<string, unknown>): Config {
    return new Config(this.where, { ...this.#json, ...changes });
  }

  get<T>(name: string, fallback: T | undefined, expected: string, accepts: (value: unknown) => boolean): T {
    const value = this.#json[name] ?? fallback;
    if (!accepts(value)) throw new FormatError(`${this.where}: ${name} is ${show(value)}, and must be ${expected}`);
    return value as T;
  }

  size(name: string, fallback?: number): number {
    return this.get(name, fallback, 'a whole number above 0', isSize);
  }

  /** A count of layers. The bound keeps a damaged file from building millions of them. */
  depth(name: string, fallback?: number): number {
    return this.get(name, fallback, 'a whole number from 1 to 1000', (n) => isSize(n) && (n as number) <= 1000);
  }

  sizes(name: string, fallback?: readonly number[]): readonly number[] {
    const accepts = (value: unknown): boolean => Array.isArray(value) && value.length > 0 && value.every(isSize);
    return this.get(name, fallback, 'a list of whole numbers above 0', accepts);
  }

  number(name: string, fallback?: number): number {
    return this.get(name, fallback, 'a number of 0 or more', (value) => typeof value === 'number' && value >= 0);
  }

  flag(name: string, fallback: boolean): boolean {
    return this.get(name, fallback, 'true or false', (value) => typeof value === 'boolean');
  }

  /** One of the values that are implemented. */
  choice<const T>(name: string, choices: readonly T[], fallback?: T): T {
    const value = (this.#json[name] ?? fallback) as T;
    return choices.includes(value) ? value : this.refuse(name, `Use ${choices.map(show).join(', ')}`);
  }

  activation(name: string, fallback: string): Activation {
    return ACTIVATIONS[this.choice(name, Object.keys(ACTIVATIONS), fallback)]!;
  }

  /** The settings under `name`, which are none if it is absent. */
  section(name: string): Config {
    return new Config(`${this.where}: ${name}`, this.#json[name] ?? {});
  }

  /** Refuses each of these settings unless it is absent or has the value given: the only one that is implemented. */
  expect(settings: Record<string, unknown>): void {
    for (const [name, value] of Object.entries(settings))
      if (this.has(name) && show(this.#json[name]) !== show(value))
        this.refuse(name, value === null ? undefined : `Only ${show(value)} is`);
  }

  refuse(name: string, advice?: string): never {
    const fault = this.has(name) ? `${show(this.#json[name])}, which is not implemented` : 'missing';
    throw new FormatError(`${this.where}: ${name} is ${fault}${advice ? `. ${advice}` : ''}`);
  }

  /** The names of a classifier's outputs. Transformers writes none where there are two. */
  labels(): string[] {
    const { json } = this.section('id2label');
    const count = Object.keys(json).length || this.size('num_labels', 2);
    return Array.from({ length: count }, (_, id) => String(json[id] ?? `LABEL_${id}`));
  }
}
