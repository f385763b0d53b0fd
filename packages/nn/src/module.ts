import {
  CustosError,
  DeviceBuffer,
  DTypeError,
  type Quantized,
  StaleBufferError,
  type QuantizeOptions,
  type Shape,
} from '@custos/core';
import { fixed, isFloat, optionsOf, show, showKeys } from './checks.js';
import { isPlaceholder } from './init.js';
import { checkWeight, install, loadInto, quantized, storedShape } from './loading.js';
import { contentsOf, IS_MODULE, storedWeights, type Slot } from './slots.js';

export type Weight = DeviceBuffer | Quantized;

/**
 * What a field's buffers are. A `parameter` trains and is saved. So does a `matrix`, which is `[out, in]`, and a
 * `transposedMatrix`, and those may be quantised. A `statistic` is only saved, and a `constant` is neither.
 */
export type Role = 'parameter' | 'matrix' | 'transposedMatrix' | 'statistic' | 'constant';

/** A record of buffers. A lone buffer is refused, and in the type only because `@custos/io`'s `load` may give one. */
export type Loaded = Readonly<Record<string, DeviceBuffer>> | DeviceBuffer;

export interface LoadReport {
  readonly missing: string[];
  readonly unexpected: string[];
}

export interface WeightInfo {
  /** As its floats are stored. */
  readonly shape: Shape;
  readonly role: Role;
  /** The weight's first key, which differs where it is shared. */
  readonly firstKey: string;
  /** False for a placeholder. */
  readonly loaded: boolean;
}

export interface TrainingOptions {
  readonly training: boolean;
}

/** The options of a `forward`, which include `training` unless the layer's dropout `P` is known to be 0. */
export type WithTraining<P extends number, Options> = [P] extends [0]
  ? [options?: Options & Partial<TrainingOptions>]
  : [options: Options & TrainingOptions];

let decisions = 0;

/**
 * Its weights are the buffers in its fields, at any depth of modules, arrays, maps and records, and their keys are the
 * fields' names joined by dots.
 */
export abstract class Module {
  /** @internal The latest `freeze` or `unfreeze`. For a shared weight, the later of its holders' counts. */
  decision: { readonly trains: boolean; readonly order: number } = fixed({ trains: true, order: 0 });

  /** @internal */
  get [IS_MODULE](): true {
    return true;
  }

  /** Override it for fields that are no parameters. Integers never are. */
  // eslint-disable-next-line @typescript-eslint/no-unused-vars -- subclasses use it
  roleOf(field: string): Role {
    return 'parameter';
  }

  /** The buffers that train, each once. */
  parameters(): Record<string, DeviceBuffer> {
    const found: Record<string, DeviceBuffer> = {};
    for (const [weight, slots] of loadedWeights('parameters', this)) {
      const latest = slots.map(({ owner }) => owner.decision).reduce((a, b) => (b.order > a.order ? b : a));
      if (weight instanceof DeviceBuffer && latest.trains && slots[0]!.role !== 'statistic')
        found[slots[0]!.key] = weight;
    }
    return found;
  }

  /** Its own buffers, each once, to be saved. With `generators`, also the states of dropout's, to resume bit for bit. */
  state(options?: { readonly generators?: boolean }): Record<string, DeviceBuffer> {
    const { generators = false } = optionsOf('state', options, ['generators']);
    const found: Record<string, DeviceBuffer> = {};
    for (const [weight, [slot]] of loadedWeights('state', this)) {
      if (weight instanceof DeviceBuffer) found[slot!.key] = weight;
      else for (const [part, buffer] of Object.entries(weight.state())) found[`${slot!.key}.${part}`] = buffer;
    }
    if (generators) for (const { key, value } of contentsOf(this).generators) found[key] = value.state;
    return found;
  }

  /** Copies into its own buffers, in their dtypes. A placeholder gets a copy in the record's dtype. */
  load(record: Loaded, options?: { readonly strict?: boolean }): LoadReport {
    return loadInto(this, record, optionsOf('load', options, ['strict']).strict ?? true);
  }

  /** Every key that `adopt` takes, those of shared weights too. */
  describe(): Map<string, WeightInfo> {
    const found = new Map<string, WeightInfo>();
    for (const [weight, slots] of storedWeights(this)) {
      const [firstKey, loaded] = [slots[0]!.key, !isPlaceholder(weight)];
      for (const slot of slots)
        found.set(slot.key, { shape: storedShape(slot, weight), role: slot.role, firstKey, loaded });
    }
    return found;
  }

  /** The first keys of the weights that are still placeholders. */
  missing(): string[] {
    return [...storedWeights(this)].flatMap(([weight, [slot]]) => (isPlaceholder(weight) ? [slot!.key] : []));
  }

  /**
   * Takes `weight` over, in its own dtype and without a copy, under all the keys that share `key`'s. It is kept, and the
   * former one is freed. With `quantize`, a matrix is quantised as by the method of that name, and its floats are freed.
   */
  adopt(key: string, weight: Weight, options?: { readonly quantize?: QuantizeOptions | undefined }): this {
    const { quantize } = optionsOf('adopt', options, ['quantize']);
    const { weights } = contentsOf(this);
    const former = weights.find((slot) => slot.key === key)?.value;
    if (!former) throw new CustosError(`adopt: ${this.constructor.name} has no weight ${show(key)}`);
    const slots = weights.filter(({ value }) => value === former);
    checkWeight('adopt', key, weight, slots);
    let converted: Weight | null = quantize ? quantized(slots, weight, quantize) : null;
    if (weight instanceof DeviceBuffer && former instanceof DeviceBuffer)
      if (!isFloat(weight.dtype) && weight.dtype !== former.dtype) converted = weight.cast(former.dtype);
    install(slots, converted ?? weight);
    if (converted) weight.dispose();
    return this;
  }

  /** Replaces the matrices of `Linear` and `Embedding` layers whose rows are whole groups. They no longer train. */
  quantize(options: QuantizeOptions): this {
    for (const [weight, slots] of loadedWeights('quantize', this)) {
      const converted = quantized(slots, weight, options);
      if (converted) install(slots, converted);
    }
    return this;
  }

  /** The modules inside it, by key. */
  modules(): Map<string, Module> {
    return new Map(contentsOf(this).modules.map(({ key, value }) => [key, value]));
  }

  /** Takes its weights out of `parameters()`, here and in the modules that hold it. */
  freeze(): this {
    return decide(this, false);
  }

  unfreeze(): this {
    return decide(this, true);
  }

  /** As a buffer's `keep`, for all that it holds. */
  keep(): this {
    const { weights, generators } = contentsOf(this);
    for (const { value } of [...weights, ...generators]) if (!isPlaceholder(value)) value.keep();
    return this;
  }

  dispose(): void {
    const { weights, generators } = contentsOf(this);
    for (const { value } of [...weights, ...generators]) value.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

function decide<M extends Module>(module: M, trains: boolean): M {
  const decision = fixed({ trains, order: ++decisions });
  for (const each of [module, ...module.modules().values()]) each.decision = decision;
  return module;
}

/** @internal Freezes all but the parts that were unfrozen on their own. */
export function freezeByDefault(model: Module): void {
  const spared = [...model.modules().values()].filter(
    ({ decision }) => decision.trains && decision.order > model.decision.order,
  );
  model.freeze();
  const decision = fixed({ trains: true, order: ++decisions });
  for (const each of spared) each.decision = decision;
}

function refuseBlank(op: string, module: Module): void {
  const missing = module.missing();
  if (missing.length > 0)
    throw new CustosError(`${op}: the module was made blank, and still lacks ${showKeys(missing)}. Use adopt or load`);
}

function loadedWeights(op: string, module: Module): Map<Weight, Slot<Weight>[]> {
  const weights = storedWeights(module);
  if ([...weights.keys()].some(isPlaceholder)) refuseBlank(op, module);
  return weights;
}

/** @internal Runs a layer's `forward`, and frees its temporaries. */
export function computing<R>(layer: Module, x: unknown, forward: () => R): R {
  const op = layer.constructor.name;
  if (!(x instanceof DeviceBuffer)) throw new DTypeError(`${op}: forward needs a buffer, not ${show(x)}`);
  try {
    return x.device.scope(forward as () => never);
  } catch (error) {
    if (error instanceof StaleBufferError) refuseBlank(op, layer);
    throw error;
  }
}
