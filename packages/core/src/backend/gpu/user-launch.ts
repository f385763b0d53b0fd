/** A launch of a user's kernel: its check against the source and the device, and its scalars. */
import { BYTES, type DType, type HostValue } from '../../ir/dtype.js';
import { DTypeError, ShapeError } from '../../ir/errors.js';
import { toBF16Bits, toF16Bits } from '../../ir/half.js';
import type { Dim3Size, RawKernel, RawParameter } from '../../ir/kernel.js';
import { showShape } from '../../ir/shape.js';

/** The arguments that one parameter takes. Advice names the first dtype of a list. */
export interface DeclaredParameter {
  /** As near to the source's words as the backend knows them. */
  readonly text: string;
  readonly buffers?: readonly DType[];
  readonly scalars?: readonly DType[];
  readonly resources?: boolean;
  /** For a parameter that takes nothing. */
  readonly advice?: string;
}

/** What a kernel's source, and the device, allow of a launch. */
export interface LaunchRules {
  /** Absent where neither the compiler nor the driver tells. */
  readonly parameters: readonly DeclaredParameter[] | undefined;
  /** Where the last arguments may be left off. */
  readonly leastArguments?: number;
  /** The block that the source fixes, with `undefined` along an axis where the backend cannot read it. */
  readonly fixedBlock?: readonly (number | undefined)[] | undefined;
  readonly maxBlock: Dim3Size;
  /** Of one block. */
  readonly maxThreads: number;
  maxGrid(block: Dim3Size): readonly number[];
  /** The least and the most dynamic shared memory, and why where the numbers do not tell. */
  readonly sharedBytes: readonly [least: number, most: number, reason?: string];
}

function checkArgument(kernel: RawKernel, place: number, given: RawParameter, declared: DeclaredParameter): void {
  const { text, buffers = [], scalars = [], resources = false } = declared;
  const dtype = 'dtype' in given ? given.dtype : 'operand' in given ? kernel.operands[given.operand]!.dtype : null;
  if (dtype === null ? resources : (given.kind === 'buffer' ? buffers : scalars).includes(dtype)) return;
  let advice = declared.advice ?? 'only buffers and scalars can be passed';
  if (buffers[0]) advice = given.kind === 'buffer' ? `cast or bitcast it to ${buffers[0]}` : 'pass a buffer';
  else if (scalars[0]) advice = `pass a scalar, as in { ${scalars[0]}: value }`;
  throw new DTypeError(
    `kernel ${kernel.name}: argument ${place} is a ${given.kind}${dtype ? ` of ${dtype}` : ''}, ` +
      `but the kernel declares ${text}: ${advice}`,
  );
}

function checkArguments(kernel: RawKernel, declared: readonly DeclaredParameter[], least = declared.length): void {
  const count = kernel.parameters.length;
  if (count < least || count > declared.length) {
    const wanted = declared.slice(0, count < least ? least : undefined).map(({ text }) => text);
    throw new DTypeError(
      `kernel ${kernel.name}: it takes ${wanted.length} arguments (${wanted.join(', ')}), but was given ${count}`,
    );
  }
  kernel.parameters.forEach((given, place) => checkArgument(kernel, place, given, declared[place]!));
}

/** Gives the block. Wrong arguments are a `DTypeError`, and a wrong grid, block or `sharedBytes` is a `ShapeError`. */
export function checkLaunch(kernel: RawKernel, rules: LaunchRules): Dim3Size {
  const { parameters, fixedBlock, maxBlock, maxThreads } = rules;
  const { name, grid, sharedBytes } = kernel;
  const refusal = (reason: string): ShapeError => new ShapeError(`kernel ${name}: ${reason}`);
  if (parameters) checkArguments(kernel, parameters, rules.leastArguments);

  const block = kernel.block ?? (fixedBlock?.map((size) => size ?? 1) as Dim3Size | undefined);
  if (!block) throw refusal('give a block size, as in { block: [256] }, since the source fixes none');
  const shown = `block ${showShape(block)}`;
  if (fixedBlock?.some((size, axis) => block[axis] !== (size ?? block[axis]))) {
    throw refusal(
      `${shown} differs from the [${fixedBlock.map((size) => size ?? '…').join(', ')}] that the source fixes`,
    );
  }
  if (block[0] * block[1] * block[2] > maxThreads || block.some((size, axis) => size > maxBlock[axis]!)) {
    throw refusal(`${shown} is over the device's limits: ${showShape(maxBlock)}, and ${maxThreads} threads in all`);
  }
  const maxGrid = rules.maxGrid(block);
  if (grid.some((count, axis) => count > maxGrid[axis]!)) {
    throw refusal(`grid ${showShape(grid)} is over the device's limits: ${showShape(maxGrid)}`);
  }
  const [least, most, reason] = rules.sharedBytes;
  if (sharedBytes < least || sharedBytes > most) {
    const range = least === most ? least : `from ${least} to ${most}`;
    throw refusal(`sharedBytes must be ${range}, not ${sharedBytes}${reason ? `: ${reason}` : ''}`);
  }
  return block;
}

/** Little-endian. A dtype under 32 bits fills a word, so a driver may take as many of the low bytes as it has. */
export function writeScalar(into: DataView, at: number, dtype: DType, value: HostValue): void {
  if (dtype === 'f32') into.setFloat32(at, Number(value), true);
  else if (dtype === 'f64') into.setFloat64(at, Number(value), true);
  else if (dtype === 'f16') into.setUint32(at, toF16Bits(Number(value)), true);
  else if (dtype === 'bf16') into.setUint32(at, toBF16Bits(Number(value)), true);
  else if (BYTES[dtype] === 8) into.setBigUint64(at, BigInt(value), true);
  else into.setUint32(at, Number(value), true);
}
