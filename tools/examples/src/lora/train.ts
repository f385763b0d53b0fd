import { setImmediate } from 'node:timers/promises';
import { CustosError, valueAndGrad, type DeviceBuffer } from '@custos/core';
import type { Model } from '@custos/models';
import { AdamW, clipByGlobalNorm, crossEntropy, LoRA, warmupCosine } from '@custos/nn';

/** The projections of attention and of the feed-forward layers, in GPT-2, Llama and Qwen. */
const TARGETS = /\.(\w+_proj|c_attn|c_fc)$/;
const HELD_OUT_SHARE = 0.1;
const HELD_OUT_WINDOWS = 16;

export interface TuneOptions {
  readonly steps: number;
  readonly batch: number;
  /** The tokens in each example. */
  readonly length: number;
  readonly rank: number;
  readonly lr: number;
  readonly onStep?: (step: number, loss: number) => void;
}

/** The loss on the end of the text, which training never sees. */
export interface HeldOutLoss {
  readonly before: number;
  readonly after: number;
}

/** Teaches `model` to continue a text, through adapters that are then merged into it. */
export async function fineTune(model: Model, tokens: readonly number[], options: TuneOptions): Promise<HeldOutLoss> {
  const { steps, batch, length, rank, lr, onStep } = options;
  const { device } = model;
  const window = length + 1;
  const heldOut = Math.max(1, Math.min(Math.floor((HELD_OUT_SHARE * tokens.length) / window), HELD_OUT_WINDOWS));
  const split = tokens.length - heldOut * window;
  if (split < window)
    throw new CustosError(
      `the text has ${tokens.length} tokens, and examples of ${length} need at least ${2 * window}`,
    );
  using text = device.from(Int32Array.from(tokens));

  /** Each token predicts the next. The weights keep their dtype, and the arithmetic is in `f32`. */
  const lossOn = (windows: DeviceBuffer, training: boolean): DeviceBuffer => {
    const { logits } = model.forward({ inputIds: windows.slice(null, [0, length]) }, { training, dtype: 'f32' });
    return crossEntropy(logits!, windows.slice(null, [1, window]));
  };
  const heldOutLoss = async (): Promise<number> => {
    let sum = 0;
    for (const i of device.range(heldOut))
      sum += Number(
        await lossOn(text.slice([split + i * window, split + (i + 1) * window]).unsqueeze(0), false).item(),
      );
    return sum / heldOut;
  };
  const before = await heldOutLoss();

  using rng = device.rng(1);
  LoRA.inject(rng, model, { targets: (key) => TARGETS.test(key), rank, alpha: 2 * rank });
  const parameters = model.parameters();
  using optimizer = new AdamW(parameters, {
    lr: warmupCosine({ peak: lr, warmupSteps: Math.floor(steps / 10), totalSteps: steps }),
  });
  using step = device.compile(() => {
    const starts = rng.integers(0, split - length, [batch, 1]);
    const windows = text.take(starts.add(device.arange(window)), 0);
    const { value, grads } = valueAndGrad(() => lossOn(windows, true), parameters);
    optimizer.step(clipByGlobalNorm(grads, 1).grads);
    return value;
  });
  for (const i of device.range(steps)) {
    const loss = Number(await step().item());
    if (!Number.isFinite(loss)) throw new CustosError(`the loss is ${loss} at step ${i + 1}: try a lower rate`);
    onStep?.(i + 1, loss);
    // The CPU's steps never wait, so timers would get no turn.
    await setImmediate();
  }
  LoRA.merge(model);
  return { before, after: await heldOutLoss() };
}
