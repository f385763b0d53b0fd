/** Models from the Hub, against onnxruntime. They are downloaded, so they run only where CUSTOS_REQUIRE names `models`. */
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { valueAndGrad } from '@custos/core';
import { load } from '@custos/io';
import { expect, onTestFinished, test } from 'vitest';
import { loadOnnx } from '../dist/index.js';
import { device } from './helpers.js';
import { python, requires } from './python.js';

const SCRIPT = fileURLToPath(new URL('export_models.py', import.meta.url));
const RATE = 1e-5;

test.runIf(requires('models')).each([
  ['Xenova/all-MiniLM-L6-v2', 6],
  ['microsoft/resnet-50', 0],
  ['openai-community/gpt2', 12],
])('%s agrees with onnxruntime, and can be fine-tuned', { timeout: 600_000 }, async (name, attentions) => {
  const folder = mkdtempSync(join(tmpdir(), 'custos-onnx-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  await promisify(execFile)(python, [SCRIPT, name, folder]);
  using model = await loadOnnx(device, join(folder, 'model.onnx'));
  const { expected, ...feeds } = await load(device, join(folder, 'data.npz'));
  const [output] = Object.values(await model.run(feeds));
  expect(output.shape).toEqual(expected.shape);
  expect(await output.sub(expected).abs().max().div(expected.abs().max()).item()).toBeLessThan(2e-5);
  expect(model.explain().match(/^ +\d+: attention/gm) ?? []).toHaveLength(attentions);

  const parameters = model.parameters();
  using step = device.compile(() => {
    const { value, grads } = valueAndGrad(
      () => Object.values(model.forward(feeds))[0].logSoftmax(-1).slice('...', 7).mean().neg(),
      parameters,
    );
    for (const [key, weight] of Object.entries(parameters)) weight.assign(weight.sub(grads[key].sign().mul(RATE)));
    return value;
  });
  const [first, second, third] = await Promise.all([0, 1, 2].map(() => step().item()));
  expect(second).toBeLessThan(first);
  expect(third).toBeLessThan(second);
});
