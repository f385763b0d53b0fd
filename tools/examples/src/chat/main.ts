/** A chat in the terminal. Each line of the input is a question. */
import { createInterface } from 'node:readline';
import { parseArgs } from 'node:util';
import { CustosError } from '@custos/core';
import { TextGenerator } from '@custos/models';
import { describe, openBestDevice } from '../best-device.js';
import { bitsIn, exitOnError, numberIn, withLoadingBar } from '../terminal.js';
import { Conversation, DEFAULT_MODEL } from './conversation.js';

exitOnError();
const text = { type: 'string' } as const;
const { values } = parseArgs({
  options: { model: text, quantize: text, system: text, temperature: text, 'max-tokens': text },
});
const { model = DEFAULT_MODEL, system } = values;
const options = {
  temperature: numberIn('temperature', values.temperature ?? '0.3'),
  maxTokens: numberIn('max-tokens', values['max-tokens'] ?? '512'),
};

using device = await openBestDevice();
using generator = await withLoadingBar((onProgress) =>
  TextGenerator.load(device, model, { quantize: bitsIn(values.quantize), onProgress }),
);
const conversation = new Conversation(generator, system);
console.error(`${model} on ${describe(device)}. Ctrl-C stops an answer, /new starts again, and Ctrl-D leaves.`);

let answering: AbortController | undefined;
const lines = createInterface({ input: process.stdin, output: process.stderr });
let isOpen = true;
lines.on('close', () => (isOpen = false)).on('SIGINT', () => (answering ? answering.abort() : lines.close()));
const prompt = (): unknown => isOpen && process.stdin.isTTY && lines.prompt();

async function answer(question: string): Promise<void> {
  answering = new AbortController();
  try {
    // Control characters would be commands to the terminal.
    for await (const piece of conversation.ask(question, { ...options, signal: answering.signal }))
      process.stdout.write(piece.replace(/[^\P{Cc}\n\t]/gu, ''));
    process.stdout.write('\n\n');
  } catch (error) {
    // A question that is too long need not end the chat.
    if (!(error instanceof CustosError) || !process.stdin.isTTY) throw error;
    console.error(error.message);
  }
  answering = undefined;
}

prompt();
for await (const line of lines) {
  if (line.trim() === '/new') conversation.forget();
  else if (line.trim()) await answer(line);
  prompt();
}
