/** What the driver says of a user's kernel and of the device, as rules for a launch. */
import { DTYPES, ShapeError, type DType } from '@custos/core';
import type { DeclaredParameter, LaunchRules } from '@custos/core/backend';
import type { DeviceFacts, KernelParameter } from './addon.js';
import type { BuiltUserKernel } from './compiler.js';

/** The dtypes that each built-in type of OpenCL C can stand for. */
const DTYPES_OF_TYPE: Readonly<Record<string, readonly DType[]>> = {
  bool: ['bool'],
  char: ['i8', 'bool'],
  uchar: ['u8', 'bool'],
  short: ['i16'],
  ushort: ['u16', 'f16', 'bf16'],
  int: ['i32'],
  uint: ['u32'],
  long: ['i64'],
  ulong: ['u64'],
  half: ['f16'],
  float: ['f32'],
  double: ['f64'],
};

function declared({ name, type, space }: KernelParameter): DeclaredParameter {
  const text = `${space === 'private' ? '' : `__${space} `}${type} ${name}`;
  if (space === 'local')
    return { text, advice: 'only the last parameter can be __local, and sharedBytes gives its size' };
  const [, base = '', lanes] =
    /^([a-z]+)(2|3|4|8|16)?\*?$/.exec(type.replace(/^unsigned /, 'u').replaceAll(' ', '')) ?? [];
  // A type that the user has defined may stand for any dtype.
  const dtypes = Object.hasOwn(DTYPES_OF_TYPE, base) ? DTYPES_OF_TYPE[base]! : undefined;
  const isBytes = !lanes && dtypes?.includes('bool');
  if (type.endsWith('*')) return { text, buffers: dtypes && !isBytes ? dtypes : DTYPES };
  if (space !== 'private' || type === 'sampler_t' || (lanes && dtypes)) return { text };
  return { text, scalars: dtypes ?? ['f32', ...DTYPES] };
}

export function rulesOf(kernel: BuiltUserKernel, facts: DeviceFacts): LaunchRules {
  const { parameters, requiredBlock, localBytes } = kernel;
  const takesShared = parameters.at(-1)?.space === 'local';
  if (localBytes > facts.localBytes) {
    throw new ShapeError(
      `kernel: it declares ${localBytes} bytes of local memory, and the device has ${facts.localBytes}`,
    );
  }
  return {
    parameters: parameters.slice(0, takesShared ? -1 : undefined).map(declared),
    fixedBlock: requiredBlock[0] > 0 ? requiredBlock : undefined,
    maxBlock: facts.maxBlock,
    maxThreads: kernel.groupLimit,
    // Some drivers count the work items along an axis in 32 bits.
    maxGrid: (block) => block.map((size) => Math.floor((2 ** 32 - 1) / size)),
    sharedBytes: takesShared
      ? [1, facts.localBytes - localBytes, 'it is the size of the last parameter, which is __local']
      : [0, 0, 'only a last parameter that is __local takes it'],
  };
}
