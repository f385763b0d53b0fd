import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import type { DeviceBuffer, DType, Scalar } from '@custos/core';
import { formatSeconds } from '../compare.js';
import type { DeviceName } from '../contenders.js';
import { open } from '../open.js';
import { Llama, type Config } from './model.js';
import { randomWeights } from './weights.js';

const HELP = `Usage: node tools/bench/dist/llama/main.js [options]

Decodes with a Llama of random weights, holds each step's logits to those of Transformers, and times a token.

  --device NAME   cpu, cuda, opencl or wgpu (default: cpu)
  --shape NAME    tiny, 135m or 1b (default: 135m)
  --dtype NAME    f32, f16 or bf16 (default: bf16)
  --bits N        quantise the weights to 8 or 4 bits
  --explain       print the kernels of a step`;

/** What python/llama_reference.py wrote. */
interface Reference {
  readonly config: Config;
  readonly prompt: number[];
  /** Each step's best token, which the next is given; and the logits of the best and of some other tokens. */
  readonly steps: { readonly token: number; readonly tokens: number[]; readonly logits: number[] }[];
}

/** Of a logit. Their deviation is about 1. */
const TOLERANCE = { f32: 1e-3, f16: 0.03, bf16: 0.15, quantized: 0.2 };
const CAPACITY = 1024;
const TIMED = { rounds: 5, seconds: 0.2 };

const { values: options } = parseArgs({
  options: {
    device: { type: 'string', default: 'cpu' },
    shape: { type: 'string', default: '135m' },
    dtype: { type: 'string', default: 'bf16' },
    bits: { type: 'string' },
    explain: { type: 'boolean' },
    help: { type: 'boolean' },
  },
});
if (options.help) {
  console.log(HELP);
  process.exit(0);
}

const path = new URL(`../../llama/${options.shape}.json`, import.meta.url);
const { config, prompt, steps } = JSON.parse(readFileSync(path, 'utf8')) as Reference;
const dtype = options.dtype as DType & keyof typeof TOLERANCE;
const bits = options.bits === undefined ? undefined : (Number(options.bits) as 4 | 8);
const device = await open(options.device as DeviceName, {});
const model = new Llama(device, config, dtype, CAPACITY, randomWeights(device, dtype, bits));
const step = device.compile(
  (tokens: DeviceBuffer<'i32'>, position: Scalar) => {
    const logits = model.forward(tokens, position);
    return { logits, best: logits.argmax().reshape([1]) };
  },
  { frozen: true },
);

let [given, position, worst, agreed] = [prompt, 0, 0, 0];
for (const { token, tokens, logits } of steps) {
  const result = step(device.from(Int32Array.from(given)), position);
  const found = await result.logits.cast('f32').read();
  worst = Math.max(worst, ...tokens.map((own, i) => Math.abs(found[own]! - logits[i]!)));
  const best = await result.best.item();
  // Two logits may be closer than rounding tells, but no other token may overtake the best by more.
  worst = Math.max(worst, (found[best]! - found[token]!) / 2);
  agreed += Number(best === token);
  [position, given] = [position + given.length, [token]];
}

/** Each token is read back, and fed to the next step. */
async function secondsPerToken(): Promise<number> {
  const start = performance.now();
  let token: DeviceBuffer<'i32'> = device.from(Int32Array.from(given));
  for (const pass of device.range(Number.MAX_SAFE_INTEGER)) {
    token = step(token, prompt.length).best;
    await token.item();
    const seconds = (performance.now() - start) / 1000;
    if (seconds > TIMED.seconds) return seconds / (pass + 1);
  }
  return NaN;
}

const samples: number[] = [];
while (samples.length < TIMED.rounds) samples.push(await device.task(secondsPerToken));
const explanation = step.explain();
const isRight = worst <= TOLERANCE[bits ? 'quantized' : dtype];
if (options.explain) console.log(explanation);
console.log(
  `${device.info.name}, ${options.device}, ${options.shape}, ${dtype}${bits ? `, ${bits} bits` : ''}: ` +
    `${isRight ? 'right' : 'WRONG'}. Logits within ${worst.toPrecision(2)}; ${agreed} of ${steps.length} tokens the same; ` +
    `${formatSeconds(samples.sort((a, b) => a - b)[TIMED.rounds >> 1]!)} a token at position ${prompt.length}; ${explanation.split('\n')[0]}`,
);
device.dispose();
process.exitCode = isRight ? 0 : 1;
