/**
 * The parameters of a user's kernel. The driver tells only their sizes, so an `{ i32 }` for a `float` would pass as
 * garbage. The compiler tells more: a template is instantiated on the kernel's type, and its symbol spells them out.
 */
import { CompileError } from '@custos/core';
import { BYTES, isFloat, type RawKernel, type RawParameter } from '@custos/core/backend';
import type { Compiler } from './compiler.js';

const CATEGORIES = ['other', 'pointer', 'float', 'integer'] as const;

export interface Parameter {
  readonly category: (typeof CATEGORIES)[number];
  readonly bytes: number;
}

export interface CompiledKernel {
  readonly image: Uint8Array;
  readonly symbol: string;
  readonly parameters: readonly Parameter[];
}

const INTEGERS = ['char', 'short', 'int', 'long', 'long long']
  .flatMap((type) => [`signed ${type}`, `unsigned ${type}`])
  .concat('char', 'bool');

const specialise = (types: string[], category: Parameter['category']): string[] =>
  types.map((type) => `template <> constexpr int category<${type}> = ${CATEGORIES.indexOf(category)};`);

/** Goes after the user's text, whose lines so keep their numbers. */
const PROBE_SOURCE = `

#line 1 "custos"
namespace custos_probe {
template <class Type> constexpr int category = 0;
template <class Type> constexpr int category<Type*> = ${CATEGORIES.indexOf('pointer')};
${[...specialise(['float', 'double'], 'float'), ...specialise(INTEGERS, 'integer')].join('\n')}
template <int... Codes> struct list {};
template <class... Types> __device__ list<(int(sizeof(Types)) * 4 + category<Types>)...> describe(void (*)(Types...));
template <class List> __global__ void signature() {}
}
`;

/** Finds the kernel by its name in the source, whether or not its symbol is mangled. */
export function compileWithSignature(compiler: Compiler, source: string, file: string, name: string): CompiledKernel {
  const probe = `custos_probe::signature<decltype(custos_probe::describe(&${name}))>`;
  try {
    const { image, names } = compiler.compileUser(source + PROBE_SOURCE, file, [name, probe]);
    const parameters = Array.from(names[1]!.matchAll(/Li(\d+)E/g), ([, code]) => ({
      category: CATEGORIES[Number(code) % 4]!,
      bytes: Math.floor(Number(code) / 4),
    }));
    return { image, symbol: names[0]!, parameters };
  } catch (error) {
    if (!(error instanceof CompileError)) throw error;
    // If the fault is in the source, this throws with a log that is about the user's own lines alone.
    compiler.compileUser(source, file, []);
    throw new CompileError(`kernel: the source has no __global__ function named ${name}, or has several`, '');
  }
}

function fits(argument: RawParameter, { category, bytes }: Parameter): boolean {
  if (bytes !== (argument.kind === 'scalar' ? BYTES[argument.dtype] : 8)) return false;
  if (category === 'other') return true;
  if (argument.kind === 'buffer') return category === 'pointer';
  // Without a header, a 16-bit float is declared as its bits.
  return category === (argument.kind === 'scalar' && isFloat(argument.dtype) && bytes > 2 ? 'float' : 'integer');
}

function describeArgument(argument: RawParameter): string {
  if (argument.kind === 'scalar') return `{ ${argument.dtype} }`;
  return argument.kind === 'buffer' ? 'a buffer' : 'a texture or surface';
}

function describeParameter({ category, bytes }: Parameter): string {
  if (category === 'pointer') return 'a pointer';
  return category === 'other' ? `a value of ${bytes} bytes` : `a ${bytes * 8}-bit ${category}`.replace('a 8', 'an 8');
}

export function checkArguments({ name, parameters: given }: RawKernel, declared: readonly Parameter[]): void {
  if (given.length !== declared.length) {
    throw new CompileError(`launch: ${name} takes ${declared.length} arguments, but was given ${given.length}`, '');
  }
  given.forEach((argument, i) => {
    if (fits(argument, declared[i]!)) return;
    const [wanted, got] = [describeParameter(declared[i]!), describeArgument(argument)];
    throw new CompileError(`launch: argument ${i} of ${name} is ${wanted}, but was given ${got}`, '');
  });
}
