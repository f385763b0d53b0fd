import { isDType, type DType } from '../ir/dtype.js';
import { CustosError, DTypeError, ShapeError, showValue } from '../ir/errors.js';
import { denseForm } from '../ir/form.js';
import type { Dim3Size, KernelOperand, RawKernel, RawParameter } from '../ir/kernel.js';
import { showShape } from '../ir/shape.js';
import { Step, type Argument, type ScalarSource } from '../steps/sink.js';
import { operandOf } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';
import type { Value } from './buffer-arithmetic.js';
import { DeviceBuffer } from './buffer.js';
import { insideCustomForward } from './gradients.js';
import { limitArguments, optionsOf } from './options.js';
import type { Runtime } from './runtime.js';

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

/** One argument, apart from its memory or value. */
type Slot = { readonly view: View; readonly written: boolean } | { readonly dtype: DType } | { readonly id: number };

function threeSizes(op: string, name: string, sizes: readonly number[], least: number): Dim3Size {
  if (
    !Array.isArray(sizes) ||
    sizes.length < 1 ||
    sizes.length > 3 ||
    !sizes.every((n) => Number.isSafeInteger(n) && n >= least)
  ) {
    throw new ShapeError(`${op}: ${name} is one to three whole numbers of ${least} or more, not ${showValue(sizes)}`);
  }
  return [sizes[0]!, sizes[1] ?? 1, sizes[2] ?? 1];
}

/** A kernel written in the device's own language. It is compiled at its first launch. */
export class UserKernel {
  readonly #runtime: Runtime;
  readonly #source: string | Uint8Array;

  /** @internal */
  constructor(
    runtime: Runtime,
    source: string | Uint8Array,
    readonly name: string,
  ) {
    this.#runtime = runtime;
    this.#source = source;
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
    const notBuffer = readOnly.find((place) => !(args[place] instanceof DeviceBuffer));
    if (notBuffer !== undefined)
      throw new CustosError(`${op}: readOnly lists ${notBuffer}, which is no buffer argument`);

    const values: Argument[] = [];
    const slots = (args as readonly KernelArgument[]).map((arg, place) =>
      this.#slot(op, arg, place, !readOnly.includes(place), values),
    );
    if (grid.includes(0)) return;
    runtime.withSink((sink) => {
      let memo = sink.memo
        .at(this)
        .along(grid)
        .along(block ?? [])
        .at(sharedBytes);
      for (const slot of slots)
        memo = 'view' in slot ? memo.at(slot.view.form).at(slot.written) : memo.at('id' in slot ? slot.id : slot.dtype);
      for (const slot of slots) if ('view' in slot) this.#tellTape(op, slot.view, slot.written);
      sink.run(
        memo.remember(() => this.#lower(op, slots, { grid, ...(block && { block }), sharedBytes })),
        values,
      );
    });
  }

  #slot(op: string, arg: unknown, place: number, written: boolean, values: Argument[]): Slot {
    const runtime = this.#runtime;
    if (arg instanceof DeviceBuffer) {
      const view = (values[place] = runtime.use(op, arg));
      if (view.form.contiguous) return { view, written };
      throw new ShapeError(
        `${op}: argument ${place}, of shape ${showShape(view.shape)}, is not contiguous; call contiguous() first`,
      );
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

  #tellTape(op: string, view: View, written: boolean): void {
    const { tape } = this.#runtime;
    tape?.refuseFollowed(op, view, 'a value through a kernel');
    if (!tape || !written) return;
    // In a forward function, an input that `readOnly` leaves out is trusted to be only read.
    if (!insideCustomForward()) tape.refuseOverwrite(op, view);
    tape.preserve(view);
  }

  #lower(op: string, slots: readonly Slot[], geometry: Pick<RawKernel, 'grid' | 'block' | 'sharedBytes'>): Step {
    const operands: KernelOperand[] = [];
    const sources: number[] = [];
    const scalars: ScalarSource[] = [];
    const parameters = slots.map((slot, argument): RawParameter => {
      if ('id' in slot) return { kind: 'resource', id: slot.id };
      if ('dtype' in slot)
        return { kind: 'scalar', dtype: slot.dtype, slot: scalars.push({ dtype: slot.dtype, argument, fixed: 0 }) - 1 };
      sources.push(argument);
      return {
        kind: 'buffer',
        operand: operands.push(operandOf(slot.view.form, slot.written, [1])) - 1,
        length: slot.view.form.size,
      };
    });
    const kernel: RawKernel = { kind: 'raw', source: this.#source, name: this.name, parameters, operands, ...geometry };
    return new Step(op, kernel, sources, scalars, denseForm('u8', [0]));
  }
}

limitArguments(UserKernel.prototype, { launch: 2 });
