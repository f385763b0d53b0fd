// Holds generation to Transformers on one backend, without vitest: node generation-on-device.js cuda [kind,kind]
import { deepStrictEqual } from 'node:assert';
import console from 'node:console';
import { readFileSync } from 'node:fs';
import process from 'node:process';
import { URL } from 'node:url';
import { CPU } from '../../cpu/dist/index.js';
import { TextGenerator } from '../dist/index.js';

const [backend, kinds = 'gpt2,llama,qwen2,qwen3'] = process.argv.slice(2);
const className = { cpu: 'CPU', cuda: 'CUDA', opencl: 'OpenCL', wgpu: 'WGPU' }[backend];
const [device, cpu] = [await (await import(`../../${backend}/dist/index.js`))[className].open(), await CPU.open()];
const at = (name) => new URL(`decoders/${name}`, import.meta.url);
const { cases } = JSON.parse(readFileSync(at('expected.json'), 'utf8'));
const ids = (length, seed) => Array.from({ length }, (_, i) => 4 + ((seed + 7 * i + i * i * 13) % 296));
const WAYS = [{ topK: 5 }, { topK: 0, topP: 0.8, temperature: 2 }, { topK: 0, temperature: 1 }];

for (const kind of kinds.split(',')) {
  const [generator, reference] = await Promise.all(
    [device, cpu].map((own) => TextGenerator.load(own, at(kind), { dtype: 'f32' })),
  );
  const { greedy, penalized, afterLongPrompt } = cases[kind];
  const calls = [
    [ids(9, 5), { maxTokens: 24 }, greedy],
    [ids(9, 5), { maxTokens: 24, repetitionPenalty: 1.7 }, penalized],
  ];
  if (afterLongPrompt) calls.push([ids(505, 6), { maxTokens: 16 }, afterLongPrompt]);
  for (const [seed, way] of WAYS.entries()) {
    const options = { ...way, seed, maxTokens: 10 };
    calls.push([ids(3, seed), options, (await reference.generate(ids(3, seed), options)).tokens]);
  }
  const { liveBytes } = device.stats();
  const check = async ([prompt, options, tokens]) =>
    deepStrictEqual((await generator.generate(prompt, options)).tokens, tokens);
  for (const call of calls) await check(call);
  await Promise.all(calls.map(check));
  deepStrictEqual(device.stats().liveBytes, liveBytes);
  console.log(`${device.info.name}, ${kind}: right, alone and together`);
  for (const each of [generator, reference]) each.dispose();
}
for (const each of [device, cpu]) each.dispose();
