/** Reads what a WGSL entry point takes. WebGPU has no reflection, and would refuse a mismatch only after the launch. */

export interface ModuleVariable {
  readonly name: string;
  readonly group: number;
  readonly binding: number;
  /** `other` is a texture or a sampler. */
  readonly access: 'read' | 'write' | 'uniform' | 'other';
  readonly type: string;
  /** Whether the entry point, or a function that it calls, names it. */
  readonly used: boolean;
}

export interface Signature {
  readonly resources: readonly ModuleVariable[];
  /** `undefined` along an axis whose size is more than a number or a constant's name. */
  readonly groupSize: readonly (number | undefined)[];
}

/** Block comments nest. */
function withoutComments(source: string): string {
  let depth = 0;
  let inLineComment = false;
  return source.replace(/\/\*|\*\/|\/\/|[^/*\n]+|[^]/g, (piece) => {
    if (inLineComment) inLineComment = piece !== '\n';
    else if (piece === '/*') depth++;
    else if (depth > 0) depth -= piece === '*/' ? 1 : 0;
    else if (piece === '//') inLineComment = true;
    else return piece;
    return ' ';
  });
}

/** Each ends in a semicolon or a closing brace that no brace encloses. */
function declarationsOf(code: string): string[] {
  const declarations: string[] = [];
  let start = 0;
  let depth = 0;
  for (const { 0: mark, index } of code.matchAll(/[{};]/g)) {
    depth += mark === '{' ? 1 : mark === '}' ? -1 : 0;
    if (depth > 0) continue;
    declarations.push(code.slice(start, index + 1));
    start = index + 1;
  }
  return declarations;
}

function attribute(declaration: string, name: string): string[] | undefined {
  const list = new RegExp(`@\\s*${name}\\s*\\(([^@]*?)\\)\\s*(?=@|var\\b|fn\\b)`).exec(declaration)?.[1];
  return list?.split(',').flatMap((part) => part.trim() || []);
}

/** The names in a function and in all that it calls, members aside. */
function namesReached(entry: string, functions: ReadonlyMap<string, string>): Set<string> {
  const names = new Set([entry]);
  for (const name of names) {
    for (const [found] of functions.get(name)?.matchAll(/(?<![.\p{XID_Continue}])\p{XID_Continue}+/gu) ?? []) {
      names.add(found);
    }
  }
  return names;
}

/** `undefined` where the source has no compute entry point of that name. */
export function signatureOf(source: string, entry: string): Signature | undefined {
  const declarations = declarationsOf(withoutComments(source));
  const functions = new Map<string, string>();
  const constants = new Map<string, string>();
  for (const declaration of declarations) {
    const name = /\bfn\s+(\p{XID_Continue}+)/u.exec(declaration)?.[1];
    const constant = /^\s*(?:const|override)\s+(\p{XID_Continue}+)[^=]*=([^;]*);/u.exec(declaration);
    if (name) functions.set(name, declaration);
    else if (constant) constants.set(constant[1]!, constant[2]!.trim());
  }
  const main = functions.get(entry);
  if (main === undefined || !/@\s*compute\b/.test(main)) return undefined;

  const integer = (text = ''): number | undefined => {
    const digits = /^(0x[\da-f]+|\d+)[iu]?$/i.exec(constants.get(text) ?? text)?.[1];
    return digits === undefined ? undefined : Number(digits);
  };
  const reached = namesReached(entry, functions);
  const resources = declarations.flatMap((declaration): ModuleVariable[] => {
    const binding = attribute(declaration, 'binding');
    const variable = /\bvar\s*(<[^>]*>)?\s*(\p{XID_Continue}+)\s*:([^;]*);/u.exec(declaration);
    if (!binding || !variable) return [];
    const [, space = '', name = '', type = ''] = variable;
    const storage = space.includes('read_write') ? 'write' : 'read';
    return [
      {
        name,
        group: integer(attribute(declaration, 'group')?.[0]) ?? NaN,
        binding: integer(binding[0]) ?? NaN,
        access: space.includes('storage') ? storage : space.includes('uniform') ? 'uniform' : 'other',
        type: type.trim(),
        used: reached.has(name),
      },
    ];
  });
  const sizes = attribute(main, 'workgroup_size') ?? [];
  return { resources, groupSize: [0, 1, 2].map((axis) => integer(sizes[axis] ?? '1')) };
}
