/** Decoding in custos, through `TextGenerator`. */
import { existsSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Device } from '@custos/core';
import { save } from '@custos/io';
import { TextGenerator } from '@custos/models';
import type { Task } from '../protocol.js';
import { NUMBERS, type Loaded } from '../workers/serve.js';
import { fill, WEIGHTS, writeBlank } from './checkpoint.js';
import { CHECKED_TOKENS, configOf, MOST_TOKENS, promptOf } from './shapes.js';

async function randomGenerator(device: Device, folder: string, { decoding, dtype }: Task): Promise<TextGenerator> {
  writeBlank(folder, configOf(decoding!.shape), dtype);
  const generator = await TextGenerator.load(device, folder, { dtype });
  fill(device, generator.model.state());
  const { bits } = decoding!;
  if (bits) {
    // As `load` does, with 8 bits for the tables of tokens.
    for (const [key, block] of generator.model.modules()) if (/\.\d+$/.test(key)) block.quantize({ bits });
    generator.model.quantize({ bits: 8 });
  }
  return generator;
}

/** The first process to come writes the weights, and the later ones load them. */
async function storedGenerator(device: Device, task: Task): Promise<TextGenerator> {
  const folder = join(dirname(NUMBERS), task.decoding!.shape);
  if (!existsSync(folder)) {
    using generator = await randomGenerator(device, folder, task);
    await save(join(folder, WEIGHTS), generator.model.state(), { metadata: { format: 'pt' } });
  }
  return TextGenerator.load(device, folder);
}

export async function loadDecoding(device: Device, task: Task): Promise<Loaded> {
  const { shape, streams } = task.decoding!;
  const prompt = promptOf(configOf(shape));
  if (task.workload === 'first-token') {
    using generator = await storedGenerator(device, task);
    const { tokens } = await generator.generate(prompt, { maxTokens: 1 });
    return { run: async () => {}, probe: async () => tokens, unload: () => null };
  }

  const folder = join(dirname(NUMBERS), `blank-${process.pid}`);
  const generator = await randomGenerator(device, folder, task).finally(() => rmSync(folder, { recursive: true }));
  await device.sync();
  device.trim();

  /** Times the stream that joins last, from its second token on. The others run all that while. */
  async function secondsOf(count: number): Promise<number> {
    const others = Array.from({ length: streams - 1 }, (_, i) =>
      generator.generate(prompt, { maxTokens: count + 1 + streams - i }),
    );
    const times: number[] = [];
    for await (const _ of generator.stream(prompt, { maxTokens: count + 2 })) times.push(performance.now());
    await Promise.all(others);
    if (times.length !== count + 2) throw new Error(`${times.length} pieces came for ${count + 2} tokens`);
    return (times.at(-1)! - times[1]!) / 1000;
  }

  async function decode(calls: number): Promise<number> {
    let seconds = 0;
    for (let left = calls; left > 0; left -= MOST_TOKENS) seconds += await secondsOf(Math.min(left, MOST_TOKENS));
    return seconds;
  }

  async function read(calls: number): Promise<void> {
    for (let call = 0; call < calls; call++) await generator.generate(prompt, { maxTokens: 1 });
  }

  return {
    run: task.workload === 'prompt' ? read : decode,
    async probe() {
      const all = Array.from({ length: streams }, () => generator.generate(prompt, { maxTokens: CHECKED_TOKENS }));
      return (await Promise.all(all)).flatMap(({ tokens }) => tokens);
    },
    unload() {
      const { reservedBytes } = device.stats();
      generator.dispose();
      device.trim();
      return reservedBytes;
    },
  };
}
