import { CustosError, map, Quantized, type DeviceBuffer, type DType } from '@custos/core';
import { checkNumbers, checkSizes, fixed, optionsOf, show, showKeys, widened } from './checks.js';
import { Blank, type Init } from './init.js';
import { Linear } from './linear.js';
import { computing, freezeByDefault, Module, type Role, type Weight } from './module.js';
import { contentsOf } from './slots.js';

export interface LoRAOptions {
  /** 8 by default. */
  readonly rank?: number;
  /** The update is scaled by `alpha / rank`. The rank by default. */
  readonly alpha?: number;
}

export interface LoRATargetOptions extends LoRAOptions {
  /** The `Linear` layers whose keys end in one of these names, or pass this test. */
  readonly targets: readonly string[] | ((key: string) => boolean);
}

const OPTIONS = ['rank', 'alpha'] as const;

/** It is never quantised, which would end its training. */
class Factor extends Linear {
  override roleOf(): Role {
    return 'parameter';
  }
}

/** A frozen `Linear` layer, quantised or not, with an update of low rank that trains. Its keys are PEFT's. */
export class LoRA extends Module {
  readonly base_layer: Linear<Weight>;
  readonly lora_A: Linear;
  readonly lora_B: Linear;
  readonly options: { readonly scale: number };

  constructor(init: Init, base: Linear<Weight>, options?: LoRAOptions) {
    super();
    const { rank = 8, alpha = rank } = optionsOf('LoRA', options, OPTIONS);
    if (!(base instanceof Linear)) throw new CustosError(`LoRA: adapts a Linear, not ${show(base)}`);
    checkSizes('LoRA', { rank });
    checkNumbers('LoRA', 'a number above 0', { alpha });
    const { weight, transposed } = base;
    const [outputs, inputs] = transposed && !(weight instanceof Quantized) ? weight.shape.toReversed() : weight.shape;
    this.lora_A = new Factor(init, inputs!, rank, { bias: false });
    this.lora_B = new Factor(init, rank, outputs!, { bias: false });
    if (!(init instanceof Blank)) this.lora_B.weight.clear();
    this.base_layer = base.freeze();
    this.options = fixed({ scale: alpha / rank });
  }

  /** Freezes `model`, but for parts that were unfrozen on their own, and puts a `LoRA` in the place of each target. It gives the new layers by key. */
  static inject(init: Init, model: Module, options: LoRATargetOptions): Map<string, LoRA> {
    const { targets, ...rest } = optionsOf('LoRA.inject', options, [...OPTIONS, 'targets']);
    if (typeof targets !== 'function' && !Array.isArray(targets))
      throw new CustosError(`LoRA.inject: targets must be an array of names, or a function, not ${show(targets)}`);
    const layers = contentsOf(model).modules.filter(
      ({ value, owner }) => value instanceof Linear && !(owner instanceof LoRA),
    );
    const tests =
      typeof targets === 'function'
        ? [targets]
        : (targets as string[]).map((name) => (key: string) => `.${key}`.endsWith(`.${name}`));
    const unmatched = tests.findIndex((test) => !layers.some(({ key }) => test(key)));
    if (unmatched >= 0 || tests.length === 0) {
      const names = new Set(layers.map(({ key }) => key.split('.').at(-1)!));
      const wanted = typeof targets === 'function' || unmatched < 0 ? 'the targets' : show(targets[unmatched]);
      throw new CustosError(`LoRA.inject: no Linear matches ${wanted}. There are ${showKeys([...names]) || 'none'}`);
    }
    const chosen = layers.filter(({ key }) => tests.some((test) => test(key)));
    const adapters = new Map<Module, LoRA>();
    for (const { value } of chosen)
      if (!adapters.has(value)) adapters.set(value, new LoRA(init, value as Linear, rest));
    freezeByDefault(model);
    for (const slot of chosen) slot.replace(adapters.get(slot.value)!);
    for (const { lora_A, lora_B } of adapters.values()) [lora_A, lora_B].forEach((layer) => layer.unfreeze());
    return new Map(chosen.map(({ key, value }) => [key, adapters.get(value)!]));
  }

  /**
   * Puts each adapted `Linear` back, with its update added. A tied weight is untied. A quantised one, whose steps would
   * swallow the update, becomes floats of `dtype`, `f32` by default.
   */
  static merge(model: Module, options?: { readonly dtype?: DType }): void {
    const { dtype = 'f32' } = optionsOf('LoRA.merge', options, ['dtype']);
    const slots = contentsOf(model).modules.filter(({ value }) => value instanceof LoRA);
    if (slots.length === 0) throw new CustosError(`LoRA.merge: ${show(model)} holds no LoRA layer`);
    for (const adapter of new Set(slots.map(({ value }) => value as LoRA))) {
      const { base_layer: base } = adapter;
      const former = base.weight;
      base.weight = adapter.mergedWeight(former instanceof Quantized ? dtype : former.dtype).keep();
      for (const slot of slots) if (slot.value === adapter) slot.replace(base);
      if (!contentsOf(model).weights.some(({ value }) => value === former)) former.dispose();
      for (const part of [adapter.lora_A, adapter.lora_B]) part.dispose();
    }
  }

  /** The base's weight with the update added, laid out as the base stores floats. */
  mergedWeight(dtype: DType = 'f32'): DeviceBuffer {
    const { weight, transposed } = this.base_layer;
    const floats = ({ weight: part }: Linear<Weight>): DeviceBuffer =>
      (part instanceof Quantized ? part.dequantize() : part).cast(widened(dtype));
    return weight.device.scope(() => {
      const update = floats(this.lora_B).matmul(floats(this.lora_A));
      const base = transposed && weight instanceof Quantized ? weight.dequantize().T : floats(this.base_layer);
      return base.add((transposed ? update.T : update).mul(this.options.scale)).cast(dtype);
    });
  }

  forward(x: DeviceBuffer): DeviceBuffer {
    return computing(this, x, () => {
      const update = this.lora_B.forward(this.lora_A.forward(x));
      return map([this.base_layer.forward(x), update], (y, change) =>
        change.cast(widened(x.dtype)).mul(this.options.scale).add(y).cast(x.dtype),
      );
    });
  }
}
