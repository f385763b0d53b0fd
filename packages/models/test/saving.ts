/** What the tests of `saveModel` share. */
import { fileURLToPath } from 'node:url';
import { LoRA } from '@custos/nn';

const DECODERS = ['gpt2', 'llama', 'qwen2', 'qwen3'];

export const fixture = (name: string) =>
  fileURLToPath(new URL(`${DECODERS.includes(name) ? 'decoders' : 'fixtures'}/${name}`, import.meta.url));

/** Adapters that have been trained, as it were. */
export function adapt(model, targets: (key: string) => boolean) {
  const rng = model.device.rng(1);
  for (const { lora_B } of LoRA.inject(rng, model, { targets, rank: 2 }).values())
    lora_B.weight.assign(rng.normal(lora_B.weight.shape).mul(0.3));
}

export function inputsOf({ device, config }) {
  const ids = device.from(Int32Array.of(5, 9, 7, 11), { shape: [1, 4] });
  if (config.num_mel_bins) {
    const inputFeatures = device.rng(2).normal([1, config.num_mel_bins, 2 * config.max_source_positions]);
    return { inputFeatures, decoderInputIds: ids };
  }
  const [height, width = height] = [config.image_size ?? 32].flat();
  return config.num_channels
    ? { pixelValues: device.rng(2).normal([1, config.num_channels, height, width]) }
    : { inputIds: ids };
}

export async function outputOf(model): Promise<number[]> {
  const [values] = model.device.scope(() => {
    const { logits, lastHiddenState } = model.forward(inputsOf(model), { dtype: 'f32' });
    return [(logits ?? lastHiddenState).read()];
  });
  return Array.from(await values);
}
