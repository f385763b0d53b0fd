import { join } from 'node:path';
import { FormatError, valueAndGrad } from '@custos/core';
import { CPU } from '@custos/cpu';
import { inspect, load } from '@custos/io';
import { loadModel, saveModel } from '@custos/models';
import { AdamW, crossEntropy, LoRA } from '@custos/nn';
import { afterAll, describe, expect, it } from 'vitest';
import { changed } from './changed.js';
import { CHECKPOINTS, errorsOf, FIXTURES, part } from './support.js';

const device = await CPU.open({ threads: 1 });
afterAll(() => device.dispose());

const fixture = (name: string, options?) => loadModel(device, join(FIXTURES, name), options);
const inputsOf = async (name: string) =>
  part(await load(device, join(FIXTURES, name, 'expected.safetensors')), 'input.');
const renamed = (rename) => (tensors) =>
  Object.fromEntries(Object.entries(tensors).map(([key, x]) => [rename(key), x]));

async function expectLike(name: string, loading, tolerance = 1e-4, options = {}) {
  using model = await loading;
  const errors = Object.entries(await errorsOf(model, name, options));
  expect(errors.filter(([, error]) => !(error <= tolerance))).toEqual([]);
}

describe.each(CHECKPOINTS)('%s', (name) => {
  it.each([false, true])("has Transformers' outputs and gradients (compiled: %s)", (compiled) =>
    expectLike(name, fixture(name), 1e-4, { compiled }),
  );

  it("has the file's keys", async () => {
    using model = await fixture(name);
    const { arrays } = await inspect(join(FIXTURES, name, 'model.safetensors'));
    expect(Object.keys(model.state()).sort()).toEqual(Object.keys(arrays).sort());
  });

  it('runs in 16 bits, with weights in 16 or in 32', async () => {
    await expectLike(name, fixture(name, { dtype: 'f16' }), 2e-2, { gradients: false });
    await expectLike(name, fixture(name), 2e-2, { gradients: false, dtype: 'f16' });
  });
});

describe('published files', () => {
  it.each([
    [
      'gamma and beta',
      'bert-masked',
      (key) => key.replace('Norm.weight', 'Norm.gamma').replace('Norm.bias', 'Norm.beta'),
    ],
    ['a prefix on a bare model', 'bert', (key) => `bert.${key}`],
    ['no prefix under a head', 'bert-token', (key) => key.replace('bert.', '')],
    [
      'tied weights under their other names',
      'roberta-masked',
      (key) =>
        key
          .replace('lm_head.bias', 'lm_head.decoder.bias')
          .replace('roberta.embeddings.word_embeddings', 'lm_head.decoder'),
    ],
  ])('may have %s', async (_, name, rename) => {
    await expectLike(name, loadModel(device, await changed(name, { tensors: renamed(rename) })));
  });

  it('may repeat a tied weight, and hold stored positions and heads that the model does not use', async () => {
    const tensors = (all, own) => ({
      ...all,
      'cls.predictions.decoder.weight': all['bert.embeddings.word_embeddings.weight'],
      'bert.embeddings.position_ids': own.arange(12).cast('i64'),
      'bert.pooler.dense.bias': own.ones([8]),
      'cls.seq_relationship.bias': own.ones([2]),
    });
    await expectLike('bert-masked', loadModel(device, await changed('bert-masked', { tensors })));
  });

  it('may hold different weights where the config ties them', async () => {
    await expectLike(
      'bert-untied',
      loadModel(device, await changed('bert-untied', { config: { tie_word_embeddings: true } })),
    );
  });

  it('may lack the pooler of a bare model', async () => {
    const tensors = (all) => Object.fromEntries(Object.entries(all).filter(([key]) => !key.startsWith('pooler')));
    await expectLike('bert', loadModel(device, await changed('bert', { tensors })), 1e-4, { gradients: false });
  });

  it('set the dtype, but for statistics, which stay wide', async () => {
    const halved = (x) => (x.dtype === 'f32' ? x.cast('bf16') : x);
    const tensors = (all) => Object.fromEntries(Object.entries(all).map(([key, x]) => [key, halved(x)]));
    using model = await loadModel(device, await changed('resnet', { tensors }));
    const { weight, running_var } = part(model.state(), 'resnet.embedder.embedder.normalization.');
    expect([model.dtype, weight.dtype, running_var.dtype]).toEqual(['bf16', 'bf16', 'f32']);
  });
});

describe('a load that fails names the cause, and leaves nothing on the device', () => {
  async function expectRefusal(folder, message, options?) {
    using own = await CPU.open({ threads: 1 });
    const error = await loadModel(own, folder, options).catch((thrown) => thrown);
    expect(error.message).toMatch(message);
    expect(own.stats().liveBytes).toBe(0);
    return error;
  }

  it.each([
    ['bert', { model_type: 'mpnet' }, /model_type is "mpnet", which is not implemented/],
    ['bert', { model_type: 'constructor' }, /model_type is "constructor"/],
    ['bert', { architectures: ['BertForQuestionAnswering'] }, /BertForQuestionAnswering/],
    ['bert', { position_embedding_type: 'relative_key' }, /position_embedding_type is "relative_key"/],
    ['bert', { is_decoder: true }, /is_decoder/],
    ['bert', { hidden_act: 'mish' }, /hidden_act is "mish"/],
    ['bert', { quantization_config: { bits: 4 } }, /quantization_config/],
    ['bert', { pruned_heads: { 0: [1] } }, /pruned_heads/],
    ['bert', { hidden_size: '32' }, /hidden_size is "32", and must be a whole number/],
    ['bert', { num_attention_heads: 5 }, /num_attention_heads must divide hidden_size/],
    ['bert', { num_hidden_layers: 1e9 }, /num_hidden_layers/],
    ['bert', { num_hidden_layers: 3 }, /lacks encoder\.layer\.2\./],
    ['bert', { num_hidden_layers: 1 }, /has encoder\.layer\.1\./],
    [
      'bert',
      { intermediate_size: 16 },
      /intermediate\.dense\.weight is \[32, 32\], and config\.json implies \[16, 32\]/,
    ],
    ['bert', { architectures: ['BertForTokenClassification'] }, /lacks classifier\.weight, classifier\.bias/],
    ['resnet', { layer_type: 'preactivation' }, /layer_type/],
    ['resnet', { depths: [2] }, /depths/],
  ])('%s with %j', async (name, config, message) => {
    expect(await expectRefusal(await changed(name, { config }), message)).toBeInstanceOf(FormatError);
  });

  it('weights that are integers', async () => {
    const tensors = (all) => ({ ...all, 'pooler.dense.weight': all['pooler.dense.weight'].cast('i8') });
    await expectRefusal(await changed('bert', { tensors }), /pooler\.dense\.weight must hold floats, not i8/);
  });

  it.each([0.3, 1])('an abort at %s of the weights', async (share) => {
    const controller = new AbortController();
    const onProgress = ({ loaded, total }) => loaded >= share * total && controller.abort(new Error('enough'));
    await expectRefusal(join(FIXTURES, 'resnet'), /enough/, { signal: controller.signal, onProgress });
  });

  it('a device without room', async () => {
    using small = await CPU.open({ memoryLimit: 20_000 });
    await expect(loadModel(small, join(FIXTURES, 'bert'))).rejects.toThrow(/memory/i);
    expect(small.stats().liveBytes).toBe(0);
  });
});

it('outlives the task that loaded it, frees what forward makes, and frees all at dispose', async () => {
  using own = await CPU.open({ threads: 1 });
  let model;
  await own.task(async () => void (model = await loadModel(own, join(FIXTURES, 'bert'), { quantize: 8 })));
  const inputIds = own.zeros([2, 8], { dtype: 'i32' });
  const before = own.stats().liveBytes;
  model.forward({ inputIds }, { training: true }).lastHiddenState.dispose();
  expect(own.stats().liveBytes).toBe(before);
  for (const each of [model, inputIds]) each.dispose();
  expect(own.stats().liveBytes).toBe(0);
});

it.each([
  [8, 0.06],
  [4, 0.4],
])('quantises the large matrices to %i bits', async (quantize, tolerance) => {
  using model = await fixture('bert', { quantize });
  expect(Object.keys(model.state())).toEqual(
    expect.arrayContaining(['encoder.layer.0.output.dense.weight.levels', 'embeddings.position_embeddings.weight']),
  );
  expect((await errorsOf(model, 'bert', { gradients: false })).output).toBeLessThan(tolerance);
});

it('leaves the head out, whichever it is, when asked to', async () => {
  const folder = await changed('bert-token', { config: { architectures: ['BertForQuestionAnswering'] } });
  using bare = await loadModel(device, folder, { head: false });
  using whole = await fixture('bert-token');
  const [inputs, { weight, bias }] = [await inputsOf('bert-token'), part(whole.state(), 'classifier.')];
  const logits = bare.forward(inputs).lastHiddenState.matmul(weight.T).add(bias);
  expect(await logits.sub(whole.forward(inputs).logits).abs().max().item()).toBeLessThan(1e-5);
  expect(whole.labels).toEqual(['cat', 'dog', 'bird', 'fish', 'mouse', 'horse']);
});

it.each([
  ['bert-masked', false, 'BertForSequenceClassification', [3, 3]],
  ['bert', true, 'BertForTokenClassification', [3, 7, 3]],
  ['distilbert-sequence', false, 'DistilBertForSequenceClassification', [3, 3]],
  ['resnet', false, 'ResNetForImageClassification', [2, 3]],
])('%s takes a new head, and is saved with it', async (name, perToken, architecture, shape) => {
  const labels = ['low', 'mid', 'high'];
  using model = await fixture(name, { head: { labels, perToken } });
  using bare = await fixture(name, { head: false });
  const [folder, inputs] = [await changed(name, {}), await inputsOf(name)];
  await saveModel(folder, model);
  using saved = await loadModel(device, folder);
  using savedBare = await loadModel(device, folder, { head: false });
  const { logits } = saved.forward(inputs);
  expect([saved.config.architectures, saved.labels, logits.shape]).toEqual([[architecture], labels, shape]);
  expect(await logits.read()).toEqual(await model.forward(inputs).logits.read());
  expect(await logits.abs().max().item()).toSatisfy((size) => size > 0 && size < 1);
  expect(await savedBare.forward(inputs).lastHiddenState.read()).toEqual(
    await bare.forward(inputs).lastHiddenState.read(),
  );
});

it('goes on training a new head under LoRA', async () => {
  using model = await fixture('vit', { head: { labels: ['a', 'b'] } });
  LoRA.inject(device.rng(1), model, { targets: ['value'] });
  const others = Object.keys(model.parameters()).filter((key) => !key.includes('lora_'));
  expect(others).toEqual(['classifier.weight', 'classifier.bias']);
});

it('refuses a head that it cannot make', async () => {
  await expect(fixture('vit', { head: { labels: ['a', 'b'], perToken: true } })).rejects.toThrow(/no such classifier/);
  for (const labels of [2, [], ['a', 'a']])
    await expect(fixture('vit', { head: { labels } })).rejects.toThrow(/distinct labels/);
});

it('gives the same with batch normalisations folded, in one kernel for each convolution, and then neither trains nor saves', async () => {
  using model = (await fixture('resnet')).foldBatchNorms().foldBatchNorms();
  expect((await errorsOf(model, 'resnet', { gradients: false })).output).toBeLessThan(1e-5);
  const inputs = await inputsOf('resnet');
  const run = device.compile(() => model.forward(inputs));
  run();
  expect(run.explain()).toMatch(/conv, add, relu/);
  expect(() => model.forward(inputs, { training: true })).toThrow(/foldBatchNorms/);
  await expect(saveModel(await changed('resnet', {}), model)).rejects.toThrow(/normalization/);
});

it.each(['distilbert-sequence', 'vit'])('%s trains through LoRA in a frozen step, with dropout', async (name) => {
  using model = await fixture(name);
  LoRA.inject(device.rng(1), model, { targets: [name === 'vit' ? 'value' : 'v_lin', 'classifier'], rank: 4, alpha: 8 });
  const [inputs, parameters] = [await inputsOf(name), model.parameters()];
  const labels = device.arange(Object.values(inputs)[0].shape[0]);
  const loss = (own, training) => crossEntropy(own.forward(inputs, { training }).logits, labels);
  const optimizer = new AdamW(parameters, { lr: 0.02 });
  const step = device.compile(() => optimizer.step(valueAndGrad(() => loss(model, true), parameters).grads), {
    frozen: true,
  });
  const evaluate = device.compile((own) => loss(own, false), { frozen: true });
  const before = await evaluate(model).item();
  for (const _ of device.range(60)) step();
  expect(await evaluate(model).item()).toBeLessThan(before / 2);
});

it('drops out in training alone', async () => {
  using model = await fixture('bert-sequence');
  const inputs = await inputsOf('bert-sequence');
  const logits = (training) => model.forward(inputs, { training }).logits.toArray();
  expect(await logits(false)).toEqual(await logits(false));
  expect(await logits(true)).not.toEqual(await logits(true));
});

it('refuses inputs that do not fit', async () => {
  using text = await fixture('roberta-masked');
  using image = await fixture('vit');
  const ids = (...shape) => device.ones(shape, { dtype: 'i32' }).add(2);
  expect(text.forward({ inputIds: ids(1, 10) }).logits.shape).toEqual([1, 10, 23]);
  for (const [model, inputs, message] of [
    [text, { inputIds: ids(1, 11) }, /11 tokens, and the model takes 10/],
    [text, { input_ids: ids(1, 2) }, /needs \{ inputIds \}/],
    [text, { inputIds: ids(1, 2), attention_mask: ids(1, 2) }, /not attention_mask/],
    [text, { inputIds: ids(2) }, /\[batch, length\]/],
    [text, { inputIds: ids(2, 3), attentionMask: ids(1, 3) }, /attentionMask is \[1, 3\]/],
    [text, { inputIds: ids(1, 2).cast('f32') }, /integers/],
    [text, { inputIds: ids(1, 2).mul(100) }, /range/],
    [text, { inputIds: ids(1, 2).neg() }, /range/],
    [image, { pixelValues: ids(1, 3, 8, 12).cast('u8') }, /normalised floats/],
    [image, { pixelValues: device.ones([1, 8, 12, 3]) }, /\[batch, 3, height, width\]/],
    [image, { pixelValues: device.ones([1, 3, 12, 8]) }, /8 × 12, not 12 × 8/],
  ])
    expect(() => model.forward(inputs)).toThrow(message);
});
