import { KernelBuilder, type NodeId } from '../ir/builder.js';
import { VALUE_TYPE, type DType } from '../ir/dtype.js';
import { refuseComplex } from '../ir/errors.js';
import { broadcastStrides, type Form } from '../ir/form.js';
import type { ExpressionKernelBase, Kernel, KernelOperand, ScatterKernel } from '../ir/kernel.js';
import { allAxes, pick, sizeOf, type Shape } from '../ir/shape.js';
import { Step, type Preparation, type ScalarSource } from './sink.js';

export function operandOf(form: Form, written: boolean, strides: readonly number[] = form.strides): KernelOperand {
  if (form.isComplex) refuseComplex('a kernel', form.dtype);
  return { dtype: form.dtype, strides, align: form.align, written };
}

/** Lowers one step over the positions of `shape`. Strides are given along that shape's axes. */
export class StepBuilder extends KernelBuilder<number, ScalarSource> {
  /** The kernel's axes: those that are kept, then those that are reduced. */
  readonly #order: readonly number[];
  readonly #loads = new Map<number, NodeId>();
  readonly #gathered = new Map<number, number>();
  readonly #numbers = new Map<string, NodeId>();

  constructor(
    readonly op: string,
    readonly shape: Shape,
    readonly reducedAxes: readonly number[] = [],
  ) {
    super();
    this.#order = [...allAxes(shape.length).filter((axis) => !reducedAxes.includes(axis)), ...reducedAxes];
  }

  /** The element of an argument; by default it is broadcast. */
  input(argument: number, form: Form, strides?: readonly number[]): NodeId {
    if (!this.#loads.has(argument)) {
      const operand = this.#operand(argument, form, false, strides ?? broadcastStrides(this.op, form, this.shape));
      this.#loads.set(argument, this.load(operand));
    }
    return this.#loads.get(argument)!;
  }

  /** A number argument, in `dtype`. */
  number(argument: number, dtype: DType, prepare?: Preparation): NodeId {
    const key = `${argument} ${dtype} ${prepare?.name}`;
    if (!this.#numbers.has(key))
      this.#numbers.set(key, this.addScalar({ dtype, argument, fixed: 0, prepare }, VALUE_TYPE[dtype]));
    return this.#numbers.get(key)!;
  }

  /** A number that follows from the shapes. As a scalar and not a constant, it compiles nothing new. */
  fixed(value: number, dtype: DType): NodeId {
    return this.addScalar({ dtype, argument: -1, fixed: value }, VALUE_TYPE[dtype]);
  }

  /** The coordinate along one axis. */
  coordinate(axis: number): NodeId {
    const strides = this.#order.map((other) => (other === axis ? 1 : 0));
    return this.position(this.shape[axis]! < 2 ** 31 ? 'i32' : 'i64', strides);
  }

  /** As with `input`, an argument has the same strides each time. */
  gather(argument: number, form: Form, strides: readonly number[], index: NodeId, stride: number): NodeId {
    const operand = this.#gathered.get(argument) ?? this.#operand(argument, form, false, strides);
    this.#gathered.set(argument, operand);
    return this.add({ op: 'gather', type: VALUE_TYPE[form.dtype], args: [index], operand, stride });
  }

  /** Ends in a store to an argument. It is a reduce kernel if the value needs a reduction, else a map. */
  store(value: NodeId, argument: number, form: Form, strides: readonly number[] = form.strides): Step {
    const target = this.#operand(argument, form, true, strides);
    return this.#finish([value], target, form, (base, [node], operand) => {
      const stores = [{ operand, node: node! }];
      const reduces = base.nodes.some(({ op }) => op === 'reduce');
      const keptAxes = this.shape.length - this.reducedAxes.length;
      return reduces ? { kind: 'reduce', ...base, keptAxes, stores } : { kind: 'map', ...base, stores };
    });
  }

  /** Ends in a map with several stores, which make up `result`. */
  storeAll(targets: readonly { value: NodeId; argument: number; form: Form }[], result: Form): Step {
    const written = targets.map(({ argument, form }) => this.#operand(argument, form, true, form.strides));
    const pruned = this.prune(targets.map(({ value }) => value));
    const { operands, scalars, nodes, roots } = pruned;
    const stores = written.map((operand, place) => ({ operand: pruned.operand(operand), node: roots[place]! }));
    const kernel: Kernel = { kind: 'map', shape: this.shape, operands, scalars, nodes, stores };
    return new Step(this.op, result.size === 0 ? null : kernel, pruned.sources, pruned.scalarSources, result);
  }

  scatter(
    how: Pick<ScatterKernel, 'index' | 'value' | 'stride' | 'combine' | 'fault'>,
    argument: number,
    form: Form,
    strides: readonly number[],
  ): Step {
    const written = this.#operand(argument, form, true, strides);
    return this.#finish([how.index, how.value], written, form, (base, [index, value], target) => ({
      kind: 'scatter',
      ...base,
      ...how,
      target,
      index: index!,
      value: value!,
    }));
  }

  #operand(argument: number, form: Form, written: boolean, strides: readonly number[]): number {
    return this.addOperand(argument, operandOf(form, written, pick(strides, this.#order)));
  }

  #finish(
    roots: readonly NodeId[],
    target: number,
    result: Form,
    describe: (base: ExpressionKernelBase, roots: readonly NodeId[], target: number) => Kernel,
  ): Step {
    const pruned = this.prune(roots);
    const { operands, scalars, nodes } = pruned;
    const base = { shape: pick(this.shape, this.#order), operands, scalars, nodes };
    const kernel = sizeOf(this.shape) === 0 ? null : describe(base, pruned.roots, pruned.operand(target));
    return new Step(this.op, kernel, pruned.sources, pruned.scalarSources, result);
  }
}
