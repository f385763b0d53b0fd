import type { Code } from './code.js';

const MULTIPLIERS = ['0xd2511f53u', '0xcd9e8d57u'] as const;
const KEY_STEPS = ['0x9e3779b9u', '0xbb67ae85u'] as const;

/** One word of Philox 4×32-10 (Salmon and others, 2011). `args` are the counter's four words, then the key's two. */
export function philox(caller: Code, word: number, args: readonly string[]): string {
  const types = args.map(() => 'u32' as const);
  const callee = caller.function(`philox${word}`, types, 'u32', (code, ...parameters) => {
    const state = parameters.map((parameter) => code.variable('u32', parameter));
    const [c0, c1, c2, c3, k0, k1] = state as [string, string, string, string, string, string];
    code.for({ to: 10, unroll: true }, () => {
      const next = [
        `${code.op('mulhi', 'u32', MULTIPLIERS[1], c2)} ^ ${c1} ^ ${k0}`,
        `${MULTIPLIERS[1]} * ${c2}`,
        `${code.op('mulhi', 'u32', MULTIPLIERS[0], c0)} ^ ${c3} ^ ${k1}`,
        `${MULTIPLIERS[0]} * ${c0}`,
        `${k0} + ${KEY_STEPS[0]}`,
        `${k1} + ${KEY_STEPS[1]}`,
      ].map((value) => code.constant('u32', value));
      state.forEach((name, place) => code.assign(name, next[place]!));
    });
    return state[word]!;
  });
  return `${callee}(${args.join(', ')})`;
}
