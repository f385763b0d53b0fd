/** Users' own kernels: CUDA C, PTX or a cubin. */
import { createHash } from 'node:crypto';
import { CompileError, DeviceError, StaleBufferError } from '@custos/core';
import {
  BYTES,
  HeldKernels,
  checkLaunch,
  writeScalar,
  type DeclaredParameter,
  type Dim3Size,
  type KernelCache,
  type KernelOperand,
  type LaunchRules,
  type RawKernel,
} from '@custos/core/backend';
import type { CommandWriter, CUDACommand, CUDAProgram } from './commands.js';
import type { Compiler } from './compiler.js';
import type { Connection } from './connection.js';
import type { Card } from './driver.js';
import { checkImage, isPtx } from './image.js';
import type { NativeKernel } from './native.js';
import { compileWithSignature, declared } from './signature.js';

/** A function's name, perhaps with a namespace and template arguments. It becomes part of the source. */
const FUNCTION_NAME = /^[A-Za-z_][\w:]*(<[\w:<>,*\- ]*>)?$/;

interface LoadedKernel extends NativeKernel {
  /** Absent where neither the compiler nor the driver could tell. */
  readonly parameters: readonly DeclaredParameter[] | undefined;
}

/** The id that a texture or surface goes by, to the addon's handle. Ids are unique among all devices. */
export type TextureHandles = Map<number, number>;

class RawProgram implements CUDAProgram {
  readonly scratchBytes = 0;
  readonly steps = 1;
  readonly operands: readonly KernelOperand[];

  constructor(
    private readonly kernel: RawKernel,
    private readonly block: Dim3Size,
    private readonly loaded: LoadedKernel,
    private readonly views: TextureHandles,
    private readonly held: HeldKernels<LoadedKernel>,
  ) {
    this.operands = kernel.operands;
  }

  get usesViews(): boolean {
    return this.kernel.parameters.some(({ kind }) => kind !== 'buffer' && kind !== 'scalar');
  }

  encode(out: CommandWriter, { buffers, offsets, scalars }: CUDACommand): void {
    const { grid, sharedBytes, parameters, name } = this.kernel;
    out.launch(this.loaded, grid, this.block, parameters.length, sharedBytes);
    for (const parameter of parameters) {
      if (parameter.kind === 'buffer') {
        const { operand } = parameter;
        out.pointerArgument(buffers[operand]!, offsets[operand]! * BYTES[this.operands[operand]!.dtype]);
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
    const block = held.releaseOnFailure(() => checkLaunch(kernel, this.#rulesOf(loaded)));
    return new RawProgram(kernel, block, loaded, this.views, held);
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
      return { ...kernel, parameters: kernel.parameterBytes?.map((bytes) => declared('other', bytes)) };
    } catch (error) {
      if (!(error instanceof DeviceError)) throw error;
      const problem = error.message.includes('CUDA_ERROR_NOT_FOUND')
        ? `the code has no kernel with the symbol ${symbol}. Give the mangled name of one that is not extern "C"`
        : `the driver could not load the code of ${symbol}`;
      throw new CompileError(`kernel: ${problem}`, error.message);
    }
  }

  #rulesOf({ parameters, maxThreads, maxSharedBytes }: LoadedKernel): LaunchRules {
    const { target, maxBlockDepth } = this.card;
    const maxBlock = [maxThreads, maxThreads, maxBlockDepth] as const;
    return { parameters, maxBlock, maxThreads, maxGrid: () => target.maxGroups, sharedBytes: [0, maxSharedBytes] };
  }
}
