import { isDType, type DType } from '../ir/dtype.js';
import { CustosError, DTypeError, ShapeError, showValue } from '../ir/errors.js';
import type { Dim3Size } from '../ir/kernel.js';
import type { Argument } from '../steps/sink.js';
import type { Value } from './signatures.js';
import { LAUNCH, type Launched } from '../ops/launch.js';
import { apply } from '../ops/operation.js';
import { Handle } from '../runtime/handle.js';
import type { DeviceBuffer } from './buffer.js';
import { limitArguments, optionsOf } from '../runtime/options.js';
import type { Runtime } from '../runtime/runtime.js';

/** A scalar with its type, as in `{ f32: 2 }`. */
export type KernelScalar = { [T in DType]: { readonly [Key in T]: Value } }[DType];

/** A backend's own object that kernels can take, such as a CUDA texture. */
export interface KernelResource {
  readonly kernelResource: number;
}

export type KernelArgument = DeviceBuffer | KernelScalar | KernelResource;

export interface LaunchOptions {
  /** Blocks along up to three axes. */
  readonly grid: readonly number[];
  /** Threads of a block along up to three axes. WGSL fixes it in the source, so there it may be left off. */
  readonly block?: readonly number[];
  /** Dynamic shared memory for each block. */
  readonly sharedBytes?: number;
  /** The places of the arguments that the kernel only reads. Every other buffer counts as written. */
  readonly readOnly?: readonly number[];
}

const LAUNCH_OPTIONS = ['grid', 'block', 'sharedBytes', 'readOnly'];

function threeSizes(op: string, name: string, sizes: readonly number[], least: number): Dim3Size {
  const isSize = (size: number): boolean => Number.isSafeInteger(size) && size >= least;
  if (!Array.isArray(sizes) || sizes.length < 1 || sizes.length > 3 || !sizes.every(isSize)) {
    throw new ShapeError(`${op}: ${name} is one to three whole numbers of ${least} or more, not ${showValue(sizes)}`);
  }
  return [sizes[0]!, sizes[1] ?? 1, sizes[2] ?? 1];
}

let trustDepth = 0;

/** @internal In `fn`, an input that a launch's `readOnly` leaves out is trusted to be only read. */
export function trustingKernels<R>(fn: () => R): R {
  trustDepth++;
  try {
    return fn();
  } finally {
    trustDepth--;
  }
}

/** A kernel written in the device's own language. It is compiled at its first launch. */
export class UserKernel {
  readonly #runtime: Runtime;
  readonly #program: Launched['program'];

  /** @internal */
  constructor(
    runtime: Runtime,
    source: string | Uint8Array,
    readonly name: string,
  ) {
    this.#runtime = runtime;
    this.#program = { source, name };
  }

  /** Buffers must be contiguous. An empty grid launches nothing. */
  launch(args: readonly KernelArgument[], options: LaunchOptions): void {
    const runtime = this.#runtime;
    const op = `kernel ${this.name}`;
    runtime.checkOpen(op);
    if (!Array.isArray(args)) throw new CustosError(`${op}: launch takes an array of arguments, then { grid, block }`);
    const { readOnly = [], sharedBytes = 0 } = optionsOf(op, options, LAUNCH_OPTIONS);
    const grid = threeSizes(op, 'grid', options?.grid, 0);
    const block = options.block && threeSizes(op, 'block', options.block, 1);
    if (!Number.isSafeInteger(sharedBytes) || sharedBytes < 0)
      throw new CustosError(`${op}: sharedBytes is a whole number, not ${sharedBytes}`);
    const notBuffer = readOnly.find((place) => !(args[place] instanceof Handle));
    if (notBuffer !== undefined)
      throw new CustosError(`${op}: readOnly lists ${notBuffer}, which is no buffer argument`);

    const values: Argument[] = [];
    const slots = (args as readonly KernelArgument[]).map((arg, place) =>
      this.#slot(op, arg, place, !readOnly.includes(place), values),
    );
    if (grid.includes(0)) return;
    const geometry = { grid, ...(block && { block }), sharedBytes };
    const launched = { name: op, program: this.#program, slots, geometry, isTrusted: trustDepth > 0 };
    runtime.settling((context) => apply(context, LAUNCH, values, launched));
  }

  #slot(op: string, arg: unknown, place: number, written: boolean, values: Argument[]): Launched['slots'][number] {
    const runtime = this.#runtime;
    if (arg instanceof Handle) {
      values[place] = runtime.use(op, arg);
      return { written };
    }
    values[place] = 0;
    if (typeof arg === 'object' && arg !== null) {
      if ('kernelResource' in arg) return { id: arg.kernelResource as number };
      const [entry, ...others] = Object.entries(arg);
      if (entry && isDType(entry[0]) && others.length === 0) {
        values[place] = runtime.number(op, entry[1]);
        return { dtype: runtime.sink.requireDType(op, entry[0]) };
      }
    }
    throw new DTypeError(`${op}: argument ${place} must be a buffer, or a scalar with its type, as in { f32: 2 }`);
  }
}

limitArguments(UserKernel.prototype);
