/** Checkpoints of random weights from a formula, which python/decoders.py has too. They are exact in 16 bits, and in 4. */
import { mkdirSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import type { Device, DeviceBuffer } from '@custos/core';
import { sizeOf, type Task } from '../protocol.js';
import { tensorsOf, type Config } from './shapes.js';

export const WEIGHTS = 'model.safetensors';

/** Its weights are a hole in the file, which takes no time to write. Each token is a word, and none ends the text. */
export function writeBlank(folder: string, config: Config, dtype: Task['dtype']): void {
  mkdirSync(folder, { recursive: true });
  const architectures = [config.model_type === 'gpt2' ? 'GPT2LMHeadModel' : 'LlamaForCausalLM'];
  writeFileSync(join(folder, 'config.json'), JSON.stringify({ ...config, architectures, eos_token_id: null }));
  const vocab = Object.fromEntries(Array.from({ length: config.vocab_size }, (_, id) => [`<${id}>`, id]));
  const steps = { normalizer: null, pre_tokenizer: null, post_processor: null, decoder: { type: 'Fuse' } };
  writeFileSync(
    join(folder, 'tokenizer.json'),
    JSON.stringify({ ...steps, added_tokens: [], model: { type: 'BPE', vocab, merges: [] } }),
  );

  let end = 0;
  const entries = tensorsOf(config).map(([key, shape]) => {
    const data_offsets = [end, (end += (sizeOf(shape) * Number(dtype.slice(-2))) / 8)];
    return [key, { dtype: dtype.toUpperCase(), shape, data_offsets }];
  });
  const text = JSON.stringify(Object.fromEntries(entries));
  const header = Buffer.from(text.padEnd(Math.ceil(text.length / 8) * 8));
  writeFileSync(
    join(folder, WEIGHTS),
    Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer), header]),
  );
  truncateSync(join(folder, WEIGHTS), 8 + header.length + end);
}

/** From 0 to 15. Every run of 32 has both ends, so quantising finds the very same levels. */
function levels(device: Device, size: number, seed: DeviceBuffer): DeviceBuffer {
  const place = device.arange(size, { dtype: 'u32' });
  let hash: DeviceBuffer = place.add(seed).mul(0x9e3779b1);
  hash = hash.xor(hash.shr(15)).mul(0x85ebca6b);
  hash = hash.xor(hash.shr(13)).mul(0xc2b2ae35);
  const turn = place.xor(place.shr(5).add(seed).mul(0x9e3779b1).shr(27)).and(31);
  return hash.shr(28).mul(turn.gt(1)).add(turn.eq(1).cast('u32').mul(15)).cast('f32');
}

/** A level's step and offset. A matrix's step is the power of two that best keeps a product's variance. */
function rangeOf(key: string, { shape }: DeviceBuffer): [number, number] {
  if (shape.length === 1) return key.endsWith('bias') ? [1 / 64, -15 / 128] : [1 / 16, 0.5];
  const half = 2 ** -Math.round(Math.log2(9.5 * Math.sqrt(shape[1]!)));
  return [2 * half, -15 * half];
}

export function fill(device: Device, weights: Record<string, DeviceBuffer>): void {
  for (const [key, weight] of Object.entries(weights)) {
    const [step, offset] = rangeOf(key, weight);
    using write = device.compile((seed: DeviceBuffer) => {
      weight.assign(levels(device, weight.size, seed).mul(step).add(offset).cast(weight.dtype).reshape(weight.shape));
    });
    device.scope(() => write(device.from(Uint32Array.of(crc32(key)))));
  }
}
