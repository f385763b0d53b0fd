import { CustosError, Quantized, type DeviceBuffer } from '@custos/core';
import { messageOf } from '@custos/core/backend';
import { save } from '@custos/io';
import { LoRA } from '@custos/nn';
import { replaceFiles } from '#host';
import type { Model } from '../architectures/model.js';
import { COMPANIONS, origins, type Origin } from './origin.js';
import { ADAPTER, WEIGHTS } from './weights.js';

/** A weight under the checkpoint's key. Those with one `identity` are tied. */
interface Tensor {
  readonly identity: string;
  readonly shape: string;
  values(): DeviceBuffer;
}

/** As plain floats: adapters are merged, and quantised weights widened. */
function tensorsOf(model: Model): Map<string, Tensor> {
  const [state, modules] = [model.state(), model.modules()];
  const tensors = new Map<string, Tensor>();
  for (const [key, { firstKey, role, shape }] of model.describe()) {
    const [, owner = '', part, field] = /^(.+)\.(base_layer|lora_A|lora_B)\.(\w+)$/.exec(key) ?? [];
    const adapter = modules.get(owner);
    const adapted = adapter instanceof LoRA;
    if (adapted && part !== 'base_layer') continue;
    const merges = adapted && field === 'weight';
    const values = (): DeviceBuffer => {
      const floats = state[firstKey];
      if (merges) return adapter.mergedWeight(floats?.dtype ?? model.dtype);
      if (floats) return floats;
      const parts = ['levels', 'ranges', 'format'].map((name) => [name, state[`${firstKey}.${name}`]!] as const);
      const matrix = Quantized.from(Object.fromEntries(parts)).dequantize({ dtype: model.dtype });
      return role === 'transposedMatrix' ? matrix.T : matrix;
    };
    tensors.set(adapted ? `${owner}.${field}` : key, {
      identity: merges ? `${owner} merged` : firstKey,
      shape: shape.join(', '),
      values: () => model.device.scope(values),
    });
  }
  return tensors;
}

/** Transformers builds the model from its config, so the weights must still be those that it implies. */
function checkLayout(tensors: ReadonlyMap<string, Tensor>, { layout }: Origin): void {
  for (const key of new Set([...layout.keys(), ...tensors.keys()])) {
    const [now, then] = [tensors.get(key)?.shape, layout.get(key)?.shape.join(', ')];
    if (now === then) continue;
    const fault =
      now === undefined ? 'has been removed' : then === undefined ? 'has been added' : `is [${now}], and was [${then}]`;
    throw new CustosError(
      `saveModel: ${key} ${fault}, which config.json cannot say. Use save of @custos/io on model.state()`,
    );
  }
}

/**
 * Writes a folder that Transformers and `loadModel` load, in Node: the weights as of the call, the config, and the
 * tokenizer's and other files that the model came with.
 */
export async function saveModel(folder: string | URL, model: Model): Promise<void> {
  if (!folder || (typeof folder !== 'string' && !(folder instanceof URL)))
    throw new CustosError('saveModel: the folder comes first, as in saveModel(folder, model)');
  const origin = origins.get(model);
  if (!origin)
    throw new CustosError(
      "saveModel: needs what loadModel gives, or a TextGenerator's model. For another module, use save of @custos/io",
    );
  const tensors = tensorsOf(model);
  checkLayout(tensors, origin);

  const identityOf = (key: string): string => tensors.get(key)!.identity;
  const untied = [...origin.layout].some(([key, { firstKey }]) => identityOf(key) !== identityOf(firstKey));
  const config: Record<string, unknown> = {
    ...model.config,
    dtype: { f16: 'float16', bf16: 'bfloat16', f32: 'float32', f64: 'float64' }[model.dtype],
  };
  // The name before Transformers 5.
  if ('torch_dtype' in config) config['torch_dtype'] = config['dtype'];
  if (untied) config['tie_word_embeddings'] = false;
  const stored = [...tensors].filter(
    ([key]) => config['tie_word_embeddings'] === false || origin.layout.get(key)!.firstKey === key,
  );

  let lacking: { readonly cause: unknown } | undefined;
  await replaceFiles(folder, {
    name: WEIGHTS,
    write: (path) =>
      model.device.scope(() => [
        save(path, new Map(stored.map(([key, { values }]) => [key, values()])), {
          format: 'safetensors',
          metadata: { format: 'pt' },
        }),
      ])[0]!,
    async others() {
      // Hours of training are worth more than files that can be fetched again.
      const files = await origin.companions().catch((cause: unknown) => void (lacking = { cause }));
      return new Map([
        ...(files ?? []),
        ['config.json', new TextEncoder().encode(`${JSON.stringify(config, null, 2)}\n`)],
      ]);
    },
    belonging: [...COMPANIONS, ADAPTER],
  });
  if (lacking)
    throw new CustosError(
      `saveModel: the weights and config.json are in ${String(folder)}, but not the tokenizer's and other files: ${messageOf(lacking.cause)}`,
      lacking,
    );
}
