/** Expressions with reductions in them: one chained kernel where that is fast, else one kernel for each reduction. */
import type { NodeId } from '../ir/builder.js';
import { isFloat, type DType, type ValueType } from '../ir/dtype.js';
import { ShapeError } from '../ir/errors.js';
import { broadcastStrides, denseForm, type Form } from '../ir/form.js';
import type { Fault, Reducer } from '../ir/node.js';
import { mergeAxes } from '../ir/normalize.js';
import { pick, showShape, sizeOf, type Shape } from '../ir/shape.js';
import type { Argument, Sink, Step } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';
import { formAfter } from './layout.js';

/** Up to this many elements, one launch beats coalesced access. */
export const SMALL_KERNEL = 4096;

export interface Reduce {
  (reducer: Reducer, value: NodeId, fault?: Fault): NodeId;
  /** One value for each row, made of at most two reductions that share a pass over it. */
  together(build: () => NodeId): NodeId;
}

/** What a reduction of one buffer is built from. */
export interface Row {
  readonly b: StepBuilder;
  readonly reduce: Reduce;
  /** The element, in the type that the operation works in. */
  readonly x: NodeId;
  /** The element as it is stored, and its dtype. */
  readonly stored: NodeId;
  readonly dtype: DType;
  /** The row's first element as it is stored, where the operation has asked for it. */
  readonly first: NodeId | undefined;
  readonly length: number;
  readonly ddof: number;
}

export interface RowProgram {
  readonly op: string;
  /** What the inputs broadcast to. */
  readonly shape: Shape;
  /** The reduced axes, ascending. */
  readonly axes: readonly number[];
  readonly inputs: readonly Form[];
  readonly dtype: DType;
  /** Whether the result has an element for each position, or one for each row. */
  readonly perElement: boolean;
  /** Whether the `max` of an empty row is -Infinity, and no error. */
  readonly emptyMax?: boolean;
  build(b: StepBuilder, reduce: Reduce, ...inputs: NodeId[]): NodeId;
}

export function keptShape(shape: Shape, axes: readonly number[]): Shape {
  return shape.map((length, axis) => (axes.includes(axis) ? 1 : length));
}

function reduceNothing(program: RowProgram, b: StepBuilder, reducer: Reducer, type: ValueType): NodeId {
  if (reducer === 'sum' || reducer === 'prod') return b.constant(type, reducer === 'sum' ? 0 : 1);
  if (program.emptyMax && isFloat(type)) return b.constant(type, -Infinity);
  if (program.emptyMax) return b.constant(type, reducer === 'max' ? 0 : 1);
  throw new ShapeError(
    `${program.op}: an empty axis has no extreme: axes ${showShape(program.axes)} of ${showShape(program.shape)}`,
  );
}

/** Rows of no element or of one need no reduction. */
function lowerTrivial(program: RowProgram, result: Form, rowLength: number): Step {
  const b = new StepBuilder(program.op, result.shape);
  // Nothing is read from an empty input, but the expression still needs its type.
  const inputs = program.inputs.map((form, place) =>
    b.input(place, form, rowLength === 0 ? result.strides : undefined),
  );
  const reduce = (reducer: Reducer, value: NodeId): NodeId => {
    if (rowLength === 0) return reduceNothing(program, b, reducer, b.typeOf(value));
    return reducer.startsWith('arg') ? b.constant('i32', 0) : value;
  };
  const value = program.build(b, Object.assign(reduce, { together: (build: () => NodeId) => build() }), ...inputs);
  return b.store(b.narrow(value, program.dtype), inputs.length, result);
}

function chainsWell(sink: Sink, { op, shape, axes, inputs, perElement }: RowProgram, result: Form): boolean {
  if (sizeOf(pick(shape, axes)) > sink.chainedRow) return false;
  const strideLists = [...inputs, ...(perElement ? [result] : [])].map((form) => broadcastStrides(op, form, shape));
  const [run, ...others] = mergeAxes(shape, axes, strideLists);
  if (others.length > 0) return false;
  return sizeOf(shape) <= SMALL_KERNEL || strideLists.every((strides) => Math.abs(strides[run!.at(-1)!]!) <= 1);
}

/** The steps, each of whose results is the next argument. The last is the result, with reduced axes kept. */
export function lowerRows(sink: Sink, program: RowProgram): Step[] {
  const { op, shape, axes, inputs, dtype, perElement } = program;
  const rowShape = keptShape(shape, axes);
  sink.requireDType(op, dtype);
  const result = perElement ? formAfter(dtype, shape, inputs) : denseForm(dtype, rowShape);
  const rowLength = sizeOf(pick(shape, axes));
  if (rowLength <= 1) return [lowerTrivial(program, result, rowLength)];

  /** Lowers the program with the passes in `done` loaded, not computed. */
  const lower = (done: readonly Step[]): { b: StepBuilder; passes: NodeId[]; value: NodeId } => {
    const b = new StepBuilder(op, shape, axes);
    const passes: NodeId[] = [];
    let inPass = false;
    const together = (build: () => NodeId): NodeId => {
      if (inPass) return build();
      const earlier = done[passes.length];
      inPass = true;
      passes.push(earlier ? b.input(inputs.length + passes.length, earlier.result) : build());
      inPass = false;
      return passes.at(-1)!;
    };
    const reduce = (...args: Parameters<Reduce>): NodeId => together(() => b.reduce(...args));
    const values = inputs.map((form, place) => b.input(place, form));
    return { b, passes, value: b.narrow(program.build(b, Object.assign(reduce, { together }), ...values), dtype) };
  };

  const steps: Step[] = [];
  const chains = chainsWell(sink, program, result);
  for (;;) {
    const { b, passes, value } = lower(steps);
    const chained = chains && b.nodes.filter((node) => node.op === 'reduce').length <= sink.backend.limits.reductions;
    const left = passes.length - steps.length;
    const argument = inputs.length + steps.length;
    if (chained || left === (perElement ? 0 : 1)) return [...steps, b.store(value, argument, result)];
    const next = passes[steps.length]!;
    steps.push(b.store(next, argument, denseForm(b.typeOf(next), rowShape)));
  }
}

export function runSteps(sink: Sink, steps: readonly Step[], args: readonly Argument[]): View {
  if (steps.length === 1) return sink.produce(steps[0]!, args);
  const all = args.slice();
  for (const step of steps) all.push(sink.produce(step, all));
  return all.at(-1) as View;
}
