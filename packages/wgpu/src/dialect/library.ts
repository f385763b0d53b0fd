import type { Code } from '@custos/core/backend';
import { ARITHMETIC } from './arithmetic.js';
import { EXPONENTIAL } from './exponential.js';
import { TRIGONOMETRIC } from './trigonometric.js';

let definitions: ReadonlyMap<string, string> | undefined;

/** The sources hold one function a paragraph. */
function readDefinitions(): Map<string, string> {
  const paragraphs = [ARITHMETIC, EXPONENTIAL, TRIGONOMETRIC].flatMap((source) => source.trim().split('\n\n'));
  return new Map(paragraphs.map((text) => [/^fn wg_(\w+)/m.exec(text)![1]!, text]));
}

function include(code: Code, name: string): string {
  return code.helper(`wg_${name}`, () => {
    const text = (definitions ??= readDefinitions()).get(name)!;
    for (const [, callee] of text.matchAll(/(?<!fn )\bwg_(\w+)/g)) include(code, callee!);
    return text;
  });
}

/** Calls a function of the library, and brings it and those that it needs into the kernel. */
export function call(code: Code, name: string, ...args: string[]): string {
  return `${include(code, name)}(${args.join(', ')})`;
}
