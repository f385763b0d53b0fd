/** MiniLM in transformers.js, which is no dependency: name its `node_modules` in NODE_PATH. */
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { attentionMask, checkpointOf, tokenIds } from '../models/inputs.js';
import type { Shape } from '../protocol.js';
import { serve } from './serve.js';

interface Model {
  (inputs: object): Promise<{ output: { data: Float32Array } }>;
  dispose(): Promise<unknown>;
}

interface Library {
  readonly env: { version: string };
  readonly AutoModel: { from_pretrained(folder: string, options: object): Promise<Model> };
  readonly Tensor: new (type: 'int32', data: Int32Array, shape: Shape) => object;
}

await serve(async () => {
  const { env, AutoModel, Tensor } = createRequire(import.meta.url)('@huggingface/transformers') as Library;
  const threads = availableParallelism();
  return {
    device: `CPU, ${threads} threads`,
    version: env.version,
    async load(task) {
      const { shape } = task.inputs[0]!;
      const model = await AutoModel.from_pretrained(checkpointOf(task), {
        local_files_only: true,
        subfolder: '',
        model_file_name: shape.join('x'),
        dtype: 'fp32',
        session_options: { intraOpNumThreads: threads },
      });
      const inputs = {
        input_ids: new Tensor('int32', tokenIds(task), shape),
        attention_mask: new Tensor('int32', attentionMask(task), shape),
      };
      return {
        async run(calls) {
          for (let call = 0; call < calls; call++) await model(inputs);
        },
        async probe(places) {
          const { data } = (await model(inputs)).output;
          return places.map((place) => data[place]!);
        },
        unload: () => (void model.dispose(), null),
      };
    },
  };
});
