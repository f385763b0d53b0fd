/** Holds a launch of a user's kernel against what the driver says of that kernel and of the device. */
import { CustosError, DTypeError, ShapeError, type DType } from '@custos/core';
import type { Dim3Size, RawKernel, RawParameter } from '@custos/core/backend';
import type { DeviceFacts, KernelParameter, KernelSignature } from './addon.js';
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

/** `dtypes` is absent for a type that the user has defined. */
function parseType({ type }: KernelParameter): {
  pointer: boolean;
  vector: boolean;
  dtypes: readonly DType[] | undefined;
} {
  const [, base = '', lanes] =
    /^([a-z]+)(2|3|4|8|16)?\*?$/.exec(type.replace(/^unsigned /, 'u').replaceAll(' ', '')) ?? [];
  const dtypes = Object.hasOwn(DTYPES_OF_TYPE, base) ? DTYPES_OF_TYPE[base] : undefined;
  return { pointer: type.endsWith('*'), vector: lanes !== undefined, dtypes };
}

function checkArgument(kernel: RawKernel, position: number, given: RawParameter, declared: KernelParameter): void {
  const { pointer, vector, dtypes } = parseType(declared);
  const dtype =
    given.kind === 'buffer' ? kernel.operands[given.operand]!.dtype : 'dtype' in given ? given.dtype : undefined;
  const refuse = (advice: string): never => {
    const space = declared.space === 'private' ? '' : `__${declared.space} `;
    throw new DTypeError(
      `kernel ${kernel.name}: argument ${position} is a ${given.kind}${dtype ? ` of ${dtype}` : ''}, ` +
        `but the kernel declares "${space}${declared.type} ${declared.name}": ${advice}`,
    );
  };
  if (declared.space === 'local') refuse('only the last parameter can be __local, and sharedBytes gives its size');
  if (!pointer && (declared.space !== 'private' || declared.type === 'sampler_t' || (vector && dtypes))) {
    refuse('only buffers and scalars can be passed');
  }
  if (given.kind !== (pointer ? 'buffer' : 'scalar')) {
    refuse(pointer ? 'pass a buffer' : `pass a scalar, such as { ${dtypes?.[0] ?? 'f32'}: 1 }`);
  }
  const isBytes = pointer && !vector && dtypes?.includes('bool');
  if (dtypes && !isBytes && !dtypes.includes(dtype!)) {
    refuse(pointer ? `cast or bitcast it to ${dtypes[0]}` : `pass { ${dtypes[0]}: value }`);
  }
}

function checkSharedBytes(
  kernel: RawKernel,
  signature: KernelSignature,
  takesShared: boolean,
  facts: DeviceFacts,
): void {
  const { name, sharedBytes } = kernel;
  if (takesShared !== sharedBytes > 0) {
    const fault = takesShared
      ? 'its last parameter is __local, so it needs'
      : 'only a last parameter that is __local takes';
    throw new CustosError(`kernel ${name}: ${fault} sharedBytes`);
  }
  const total = signature.localBytes + sharedBytes;
  if (total > facts.localBytes) {
    throw new CustosError(
      `kernel ${name}: with sharedBytes it needs ${total} bytes of local memory, and the device has ${facts.localBytes}`,
    );
  }
}

function blockOf(
  { name, block, grid }: RawKernel,
  { requiredBlock, groupLimit }: BuiltUserKernel,
  facts: DeviceFacts,
): Dim3Size {
  const required = requiredBlock[0] > 0 ? requiredBlock : undefined;
  const chosen = block ?? required;
  const refuse = (reason: string): never => {
    throw new ShapeError(`kernel ${name}: ${reason}`);
  };
  if (!chosen) return refuse('give a block size, as in { block: [256] }, or reqd_work_group_size in the source');
  const shown = `block [${chosen.join(', ')}]`;
  if (required?.some((size, axis) => size !== chosen[axis])) {
    refuse(`${shown} differs from the source's reqd_work_group_size(${required.join(', ')})`);
  }
  if (chosen[0] * chosen[1] * chosen[2] > groupLimit || chosen.some((size, axis) => size > facts.maxBlock[axis]!)) {
    refuse(
      `${shown} is over the device's limits: [${facts.maxBlock.join(', ')}], and ${groupLimit} in all for this kernel`,
    );
  }
  if (grid.some((count, axis) => count * chosen[axis]! >= 2 ** 32)) {
    refuse(`grid [${grid.join(', ')}] of ${shown} has 2^32 or more work items along one axis`);
  }
  return chosen;
}

/** Throws unless the launch fits the kernel and the device. Gives its block size. */
export function checkLaunch(kernel: RawKernel, signature: BuiltUserKernel, facts: DeviceFacts): Dim3Size {
  const takesShared = signature.parameters.at(-1)?.space === 'local';
  const declared = takesShared ? signature.parameters.slice(0, -1) : signature.parameters;
  if (declared.length !== kernel.parameters.length) {
    const listing = declared.map(({ type, name }) => `${type} ${name}`).join(', ');
    throw new CustosError(
      `kernel ${kernel.name}: it takes ${declared.length} arguments (${listing}), and was given ${kernel.parameters.length}`,
    );
  }
  kernel.parameters.forEach((given, position) => checkArgument(kernel, position, given, declared[position]!));
  checkSharedBytes(kernel, signature, takesShared, facts);
  return blockOf(kernel, signature, facts);
}
