// Compiled against the installed declarations, then run beside a tiny checkpoint in `llama`.
import { valueAndGrad } from '@custos/core';
import { CPU } from '@custos/cpu';
import { saveModel, TextGenerator } from '@custos/models';
import { AdamW, crossEntropy, LoRA } from '@custos/nn';

using device = await CPU.open();
using generator = await TextGenerator.load(device, './llama', { dtype: 'f32' });
const { model } = generator;
const ids = device.from(Int32Array.from(generator.encode('the cat sat on the mat'))).unsqueeze(0);
const loss = () =>
  crossEntropy(model.forward({ inputIds: ids.slice(null, [0, -1]) }).logits!, ids.slice(null, [1, ids.size]));

LoRA.inject(device.rng(1), model, { targets: ['q_proj', 'v_proj'] });
const optimizer = new AdamW(model.parameters(), { lr: 0.01 });
const before = await loss().item();
for (const _ of device.range(10)) optimizer.step(valueAndGrad(loss, model.parameters()).grads);
await saveModel('tuned', model);

using tuned = await TextGenerator.load(device, './tuned');
const [ours, theirs] = await Promise.all([generator, tuned].map((each) => each.generate('the cat', { maxTokens: 5 })));
console.log(JSON.stringify({ learnt: (await loss().item()) < before, reloaded: ours!.text === theirs!.text }));
