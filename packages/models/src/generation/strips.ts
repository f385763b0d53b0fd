/** Python's `strip`, `lstrip` and `rstrip` take the characters to remove. The Jinja library ignores those. */

/** A node of the library's syntax tree. */
interface Syntax {
  type?: string;
  value?: unknown;
  callee?: Syntax;
  args?: Syntax[];
  object?: Syntax;
  property?: Syntax;
  computed?: boolean;
}

function stripper(atStart: boolean, atEnd: boolean): (text: unknown, characters: unknown) => string {
  return (text, characters = null) => {
    if (typeof text !== 'string' || (typeof characters !== 'string' && characters !== null))
      throw new TypeError('strip needs a text, and the characters to remove as a text');
    const letters = [...text];
    const stays = (letter: string): boolean => (characters === null ? /\S/.test(letter) : !characters.includes(letter));
    const start = atStart ? letters.findIndex(stays) : 0;
    return start < 0 ? '' : letters.slice(start, atEnd ? letters.findLastIndex(stays) + 1 : undefined).join('');
  };
}

/** @internal Variables for a template, by names that it cannot spell. */
export const STRIPS = {
  '.strip': stripper(true, true),
  '.lstrip': stripper(true, false),
  '.rstrip': stripper(false, true),
};

/** @internal Turns each call of those methods that has an argument into a call of `STRIPS`. */
export function redirectStrips(tree: unknown): void {
  if (typeof tree !== 'object' || tree === null) return;
  for (const child of tree instanceof Map ? tree : Object.values(tree)) redirectStrips(child);
  const call: Syntax = tree;
  const { callee, args } = call;
  if (callee?.type !== 'MemberExpression' || callee.computed || !args?.length) return;
  const name = `.${String(callee.property!.value)}`;
  if (!(name in STRIPS)) return;
  call.callee = { type: 'Identifier', value: name };
  args.unshift(callee.object!);
}
