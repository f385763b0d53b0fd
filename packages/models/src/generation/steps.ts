/** The compiled functions of generation. They take the cache as an argument, so their traces outlive it. */
import { attention, type Compiled, type Device, type DeviceBuffer, type Scalar } from '@custos/core';
import { swapHeads, type LanguageModel, type Pass } from '../architectures/language-model.js';
import type { Cache } from './batch.js';
import { sample } from './sampler.js';

/** Tokens `[rows, length]` that begin at `starts` `[rows]`. The first `count` of each row are real. */
function cachedPass(
  model: LanguageModel,
  cache: Cache,
  starts: DeviceBuffer,
  length: number,
  count: number | Scalar,
): Pass {
  const { device } = starts;
  const [rows, capacity] = cache[0]!.shape as [number, number];
  const positions = length > 1 ? starts.unsqueeze(1).add(device.arange(length)) : starts.unsqueeze(1);
  const places = positions.add(device.arange(rows).mul(capacity).unsqueeze(1)).reshape([-1]);
  const keyLength = starts.add(count).cast('i32');
  const flat = (x: DeviceBuffer): DeviceBuffer => x.reshape([-1, ...x.shape.slice(2)]);
  return {
    training: false,
    dtype: model.dtype,
    // A chunk's padding may reach past the model's last position.
    positions: length > 1 ? positions.minimum(model.sizes.maxLength - 1) : positions,
    attend(layer, q, k, v, { scale, window }) {
      const [keys, values] = [cache[2 * layer]!, cache[2 * layer + 1]!];
      flat(keys).put(places, flat(k), 0);
      flat(values).put(places, flat(v), 0);
      const options = { scale, window, keyLength, causal: length > 1, queryOffset: starts };
      return swapHeads(attention(swapHeads(q), swapHeads(keys), swapHeads(values), options));
    },
  };
}

/** Adds a chunk of a prompt to one row of the cache, and gives the logits after its `count` tokens. */
function read(
  model: LanguageModel,
  cache: Cache,
  tokens: DeviceBuffer,
  start: DeviceBuffer,
  count: Scalar,
): DeviceBuffer {
  const pass = cachedPass(model, cache, start, tokens.shape[1]!, count);
  return model.lm_head.forward(model.decoder.hiddenStates(tokens, pass).slice(null, count.sub(1)));
}

/** Adds each row's latest token to the cache, and gives the logits after it. */
function decode(model: LanguageModel, cache: Cache, tokens: DeviceBuffer, positions: DeviceBuffer): DeviceBuffer {
  // A row that has failed holds no token, and runs on until that is read.
  const inputIds = tokens.maximum(0).unsqueeze(1);
  return model.lm_head.forward(
    model.decoder.hiddenStates(inputIds, cachedPass(model, cache, positions, 1, 1)).squeeze(1),
  );
}

/** A function that is compiled for each of a few forms, which the caller names. */
export class Step<Args extends unknown[], Result> {
  readonly forms: Map<string, Compiled<Args, Result>> = new Map();

  constructor(
    private readonly device: Device,
    private readonly fn: (...args: Args) => Result,
  ) {}

  /** For a new form, begins to compile its kernels, in parallel and off the event loop. */
  prepare(form: string, args: () => Parameters<Compiled<Args, Result>>): Promise<void>[] {
    if (this.forms.has(form)) return [];
    const compiled = this.device.compile<Args, Result>(this.fn as never, { frozen: true });
    this.forms.set(form, compiled);
    return this.device.scope(() => [compiled.prepare(...args())]);
  }

  /** Of a form that has been prepared. */
  at(form: string): Compiled<Args, Result> {
    return this.forms.get(form)!;
  }

  clear(): void {
    for (const compiled of this.forms.values()) compiled.dispose();
    this.forms.clear();
  }
}

export class Steps {
  readonly read: Step<[cache: Cache, tokens: DeviceBuffer, start: DeviceBuffer, count: Scalar], DeviceBuffer>;
  readonly decode: Step<[cache: Cache, tokens: DeviceBuffer, positions: DeviceBuffer], DeviceBuffer>;
  readonly sample: Step<Parameters<typeof sample>, void>;
  #parts: readonly object[] = [];

  constructor(private readonly model: LanguageModel) {
    this.read = new Step(model.device, (...args) => read(model, ...args));
    this.decode = new Step(model.device, (...args) => decode(model, ...args));
    this.sample = new Step(model.device, sample);
  }

  /** Forgets the traces if a layer or a weight has been replaced, as by LoRA: they would go on with the old one. */
  followModel(): void {
    const parts = [...this.model.modules().values(), ...Object.values(this.model.state())];
    if (parts.length !== this.#parts.length || parts.some((part, i) => part !== this.#parts[i]))
      for (const step of [this.read, this.decode]) step.clear();
    this.#parts = parts;
  }

  dispose(): void {
    for (const step of [this.read, this.decode, this.sample]) step.clear();
  }
}
