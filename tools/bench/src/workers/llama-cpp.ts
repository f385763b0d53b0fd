/** Decoding in llama.cpp, as node-llama-cpp ships it. That is no dependency: name its `node_modules` in NODE_PATH. */
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { CHECKED_TOKENS, configOf, MOST_TOKENS, promptOf } from '../decoding/shapes.js';
import type { Decoding } from '../protocol.js';
import { serve } from './serve.js';

interface Sequence {
  evaluate(tokens: number[], options: object): AsyncIterable<number>;
  clearHistory(): Promise<void>;
}

interface Model {
  createContext(options: object): Promise<{ getSequence(): Sequence }>;
  dispose(): Promise<void>;
}

interface Library {
  getLlama(
    options: object,
  ): Promise<{ llamaCppRelease: { release: string }; loadModel(options: object): Promise<Model> }>;
}

const PYTHON = process.argv[2]!;
const SCRIPT = fileURLToPath(new URL('../../python/gguf_model.py', import.meta.url));

/** It is kept for later runs. */
async function fileOf({ shape, bits }: Decoding): Promise<string> {
  const type = bits ? `Q${bits}_0` : 'BF16';
  const file = join(process.env['BENCH_CHECKPOINTS']!, `${shape}-${type}.gguf`);
  if (!existsSync(file)) await promisify(execFile)(PYTHON, [SCRIPT, shape, type, file]);
  return file;
}

await serve(async () => {
  const entry = pathToFileURL(createRequire(import.meta.url).resolve('node-llama-cpp'));
  const { getLlama } = (await import(entry.href)) as Library;
  const threads = availableParallelism();
  const llama = await getLlama({ build: 'never', gpu: false, maxThreads: threads, logLevel: 'error' });
  return {
    device: `CPU, ${threads} threads`,
    version: llama.llamaCppRelease.release,
    async load({ workload, decoding }) {
      const model = await llama.loadModel({ modelPath: await fileOf(decoding!) });
      const sequence = (await model.createContext({ contextSize: 512, batchSize: 512, threads })).getSequence();
      const prompt = promptOf(configOf(decoding!.shape));

      async function generate(count: number): Promise<{ token: number; time: number }[]> {
        await sequence.clearHistory();
        const steps = [];
        for await (const token of sequence.evaluate(prompt, { temperature: 0, yieldEogToken: true })) {
          if (steps.push({ token, time: performance.now() }) === count) break;
        }
        return steps;
      }

      async function read(calls: number): Promise<void> {
        for (let call = 0; call < calls; call++) await generate(1);
      }

      async function decode(calls: number): Promise<number> {
        let seconds = 0;
        for (let left = calls; left > 0; left -= MOST_TOKENS) {
          const steps = await generate(Math.min(left, MOST_TOKENS) + 2);
          seconds += (steps.at(-1)!.time - steps[1]!.time) / 1000;
        }
        return seconds;
      }

      return {
        run: workload === 'prompt' ? read : decode,
        // Q4_0 has no offset, so it cannot hold these weights. Only the first token wins by more than that moves it.
        probe: async () => (await generate(decoding!.bits === 4 ? 1 : CHECKED_TOKENS)).map(({ token }) => token),
        unload: () => (void model.dispose(), null),
      };
    },
  };
});
