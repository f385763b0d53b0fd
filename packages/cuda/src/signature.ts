/**
 * The parameters of a user's kernel. The driver tells only their sizes, so an `{ i32 }` for a `float` would pass as
 * garbage. The compiler tells more: a template is instantiated on the kernel's type, and its symbol spells them out.
 */
import { CompileError, DTYPES } from '@custos/core';
import { BYTES, isFloat, type DeclaredParameter } from '@custos/core/backend';
import type { Compiler } from './compiler.js';

const CATEGORIES = ['other', 'pointer', 'float', 'integer'] as const;

type Category = (typeof CATEGORIES)[number];

export interface CompiledKernel {
  readonly image: Uint8Array;
  readonly symbol: string;
  readonly parameters: readonly DeclaredParameter[];
}

const INTEGERS = ['char', 'short', 'int', 'long', 'long long']
  .flatMap((type) => [`signed ${type}`, `unsigned ${type}`])
  .concat('char', 'bool');

const specialise = (types: string[], category: Category): string[] =>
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

export function declared(category: Category, bytes: number): DeclaredParameter {
  if (category === 'pointer') return { text: 'a pointer', buffers: DTYPES };
  const sized = DTYPES.filter((dtype) => BYTES[dtype] === bytes);
  if (category === 'other') {
    return {
      text: `a value of ${bytes} bytes`,
      scalars: sized,
      ...(bytes === 8 && { buffers: DTYPES, resources: true }),
    };
  }
  return {
    text: `${bytes === 1 ? 'an' : 'a'} ${bytes * 8}-bit ${category}`,
    // Without a header, a 16-bit float is declared as its bits.
    scalars: sized.filter((dtype) => (isFloat(dtype) && bytes > 2) === (category === 'float')),
    resources: category === 'integer' && bytes === 8,
  };
}

/** Finds the kernel by its name in the source, whether or not its symbol is mangled. */
export function compileWithSignature(compiler: Compiler, source: string, file: string, name: string): CompiledKernel {
  const probe = `custos_probe::signature<decltype(custos_probe::describe(&${name}))>`;
  try {
    const { image, names } = compiler.compileUser(source + PROBE_SOURCE, file, [name, probe]);
    const codes = Array.from(names[1]!.matchAll(/Li(\d+)E/g), ([, code]) => Number(code));
    const parameters = codes.map((code) => declared(CATEGORIES[code % 4]!, Math.floor(code / 4)));
    return { image, symbol: names[0]!, parameters };
  } catch (error) {
    if (!(error instanceof CompileError)) throw error;
    // If the fault is in the source, this throws with a log that is about the user's own lines alone.
    compiler.compileUser(source, file, []);
    throw new CompileError(`kernel: the source has no __global__ function named ${name}, or has several`, '');
  }
}
