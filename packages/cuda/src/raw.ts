/** Users' own kernels: CUDA C, PTX or a cubin. */
import { createHash } from 'node:crypto';
import { CompileError, DeviceError, ShapeError, StaleBufferError } from '@custos/core';
import {
  BYTES,
  HeldKernels,
  toBF16Bits,
  toF16Bits,
  type Dim3Size,
  type DType,
  type HostValue,
  type KernelCache,
  type RawKernel,
} from '@custos/core/backend';
import type { CommandWriter, CUDACommand, CUDAProgram } from './commands.js';
import type { Compiler } from './compiler.js';
import type { Connection } from './connection.js';
import type { Card } from './driver.js';
import { checkImage, isPtx } from './image.js';
import type { NativeKernel } from './native.js';
import { checkArguments, compileWithSignature, type Parameter } from './signature.js';

/** A function's name, perhaps with a namespace and template arguments. It becomes part of the source. */
const FUNCTION_NAME = /^[A-Za-z_][\w:]*(<[\w:<>,*\- ]*>)?$/;

interface LoadedKernel extends NativeKernel {
  /** Absent where neither the compiler nor the driver could tell. */
  readonly parameters: readonly Parameter[] | undefined;
}

/** The id that a texture or surface goes by, to the addon's handle. Ids are unique among all devices. */
export type TextureHandles = Map<number, number>;

function writeScalar(view: DataView, at: number, dtype: DType, value: HostValue): void {
  if (dtype === 'f32') view.setFloat32(at, Number(value), true);
  else if (dtype === 'f64') view.setFloat64(at, Number(value), true);
  else if (dtype === 'f16') view.setUint16(at, toF16Bits(Number(value)), true);
  else if (dtype === 'bf16') view.setUint16(at, toBF16Bits(Number(value)), true);
  // The driver takes as many of the low bytes as the parameter has.
  else if (BYTES[dtype] === 8) view.setBigUint64(at, BigInt(value), true);
  else view.setUint32(at, Number(value), true);
}

class RawProgram implements CUDAProgram {
  readonly scratchBytes = 0;
  readonly steps = 1;
  readonly elementBytes: readonly number[];

  constructor(
    private readonly kernel: RawKernel,
    private readonly block: Dim3Size,
    private readonly handle: number,
    private readonly views: TextureHandles,
    private readonly held: HeldKernels<LoadedKernel>,
  ) {
    this.elementBytes = kernel.operands.map(({ dtype }) => BYTES[dtype]);
  }

  encode(out: CommandWriter, { buffers, offsets, scalars }: CUDACommand): void {
    const { grid, sharedBytes, parameters, name } = this.kernel;
    out.launch(this.handle, grid, this.block, sharedBytes, parameters.length);
    for (const parameter of parameters) {
      if (parameter.kind === 'buffer') {
        const { operand } = parameter;
        out.pointerArgument(buffers[operand]!, offsets[operand]! * this.elementBytes[operand]!);
      } else if (parameter.kind === 'scalar') {
        const at = out.valueArgument(8);
        writeScalar(out.view, at, parameter.dtype, scalars[parameter.slot]!);
      } else {
        const view = this.views.get(parameter.id);
        if (view === undefined) {
          throw new StaleBufferError(`launch: a texture or surface of ${name} was disposed of, or is another device's`);
        }
        out.viewArgument(view);
      }
    }
  }

  dispose(): void {
    this.held.release();
  }
}

export class UserKernels {
  readonly cache: KernelCache<LoadedKernel>;
  readonly views: TextureHandles = new Map();

  constructor(
    private readonly connection: Connection,
    private readonly compiler: Compiler,
    private readonly card: Card,
  ) {
    this.cache = connection.kernelCache();
  }

  program(kernel: RawKernel): CUDAProgram {
    const { source, name } = kernel;
    const text = typeof source === 'string' ? source : createHash('sha256').update(source).digest('hex');
    const key = JSON.stringify([name, typeof source, text]);
    const held = new HeldKernels(this.cache);
    const loaded = held.acquire(key, () => this.#load(source, name));
    return held.releaseOnFailure(() => {
      if (loaded.parameters) checkArguments(kernel, loaded.parameters);
      return new RawProgram(kernel, this.#checkGeometry(kernel, loaded), loaded.handle, this.views, held);
    });
  }

  #load(source: string | Uint8Array, name: string): LoadedKernel {
    if (typeof source !== 'string') {
      checkImage(source, name);
      return this.#loadImage(source, name);
    }
    if (isPtx(source)) return this.#loadImage(Buffer.from(source), name);
    if (!FUNCTION_NAME.test(name)) {
      throw new CompileError(`kernel: ${JSON.stringify(name)} is not the name of a function`, '');
    }
    const file = `${/^\w+/.exec(name)![0]}.cu`;
    if (name.startsWith('_Z')) return this.#loadImage(this.compiler.compileUser(source, file, []).image, name);
    const { image, symbol, parameters } = compileWithSignature(this.compiler, source, file, name);
    return { ...this.#loadImage(image, symbol), parameters };
  }

  #loadImage(image: Uint8Array, symbol: string): LoadedKernel {
    try {
      const kernel = this.connection.call((native) => native.addKernel(image, symbol, false));
      return { ...kernel, parameters: kernel.parameterBytes?.map((bytes) => ({ category: 'other', bytes })) };
    } catch (error) {
      if (!(error instanceof DeviceError)) throw error;
      const problem = error.message.includes('CUDA_ERROR_NOT_FOUND')
        ? `the code has no kernel with the symbol ${symbol}. Give the mangled name of one that is not extern "C"`
        : `the driver could not load the code of ${symbol}`;
      throw new CompileError(`kernel: ${problem}`, error.message);
    }
  }

  /** Gives the block. */
  #checkGeometry(
    { name, grid, block, sharedBytes }: RawKernel,
    { maxThreads, maxSharedBytes }: LoadedKernel,
  ): Dim3Size {
    const refusal = (rule: string): ShapeError => new ShapeError(`launch: ${name} ${rule}`);
    const { target, maxBlockDepth } = this.card;
    if (!block) throw refusal('needs the option block, since CUDA C does not fix the size of one');
    if (block[0] * block[1] * block[2] > maxThreads || block[2] > maxBlockDepth) {
      throw refusal(`takes blocks of up to ${maxThreads} threads, ${maxBlockDepth} along z, not [${block.join(', ')}]`);
    }
    if (grid.some((size, axis) => size > target.maxGroups[axis]!)) {
      throw refusal(`takes grids of up to [${target.maxGroups.join(', ')}] blocks, not [${grid.join(', ')}]`);
    }
    if (sharedBytes > maxSharedBytes) {
      throw refusal(`takes up to ${maxSharedBytes} bytes of dynamic shared memory, not ${sharedBytes}`);
    }
    return block;
  }
}
