/** The models in onnxruntime-node, which is no dependency: install it anywhere, and name that `node_modules` in NODE_PATH. */
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { attentionMask, onnxFileOf, SPOKEN, takesPixels, takesSound, tokenIds } from '../models/inputs.js';
import { readInput } from '../numbers.js';
import type { Shape } from '../protocol.js';
import { NUMBERS, serve } from './serve.js';

interface Session {
  run(feeds: object): Promise<{ output: { data: Float32Array } }>;
  release(): Promise<void>;
}

interface Runtime {
  readonly env: { versions: { node: string } };
  readonly InferenceSession: { create(path: string, options: object): Promise<Session> };
  readonly Tensor: new (data: Float32Array | Int32Array, shape: Shape) => object;
}

await serve(async () => {
  const { env, InferenceSession, Tensor } = createRequire(import.meta.url)('onnxruntime-node') as Runtime;
  const threads = availableParallelism();
  return {
    device: `CPU, ${threads} threads`,
    version: env.versions.node,
    async load(task) {
      const { shape } = task.inputs[0]!;
      const session = await InferenceSession.create(onnxFileOf(task), {
        graphOptimizationLevel: 'all',
        intraOpNumThreads: threads,
      });
      const feeds = takesPixels(task)
        ? { pixel_values: new Tensor(readInput(NUMBERS, task.inputs[0]!), shape) }
        : takesSound(task)
          ? {
              input_features: new Tensor(readInput(NUMBERS, task.inputs[0]!), shape),
              decoder_input_ids: new Tensor(SPOKEN.ids, SPOKEN.shape),
            }
          : { input_ids: new Tensor(tokenIds(task), shape), attention_mask: new Tensor(attentionMask(task), shape) };
      return {
        async run(calls) {
          for (let call = 0; call < calls; call++) await session.run(feeds);
        },
        async probe(places) {
          const { data } = (await session.run(feeds)).output;
          return places.map((place) => data[place]!);
        },
        unload: () => (void session.release(), null),
      };
    },
  };
});
