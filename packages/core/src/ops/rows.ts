/** Expressions with reductions in them: one chained kernel where that is fast, else one kernel for each reduction. */
import type { Value } from '../ir/builder.js';
import { isFloat, type DType, type ValueType } from '../ir/dtype.js';
import { ShapeError } from '../ir/errors.js';
import { broadcastStrides, denseForm, type Form } from '../ir/form.js';
import type { Reducer } from '../ir/node.js';
import { mergeAxes } from '../ir/normalize.js';
import { pick, showShape, sizeOf, type Shape } from '../ir/shape.js';
import type { Argument, Sink, Step } from './sink.js';
import { StepBuilder } from './step-builder.js';
import type { View } from './view.js';

/** Up to this many elements, one launch beats coalesced access. */
export const SMALL_KERNEL = 4096;

export type Reduce = (reducer: Reducer, value: Value) => Value;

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
  build(b: StepBuilder, reduce: Reduce, ...inputs: Value[]): Value;
}

export function keptShape(shape: Shape, axes: readonly number[]): Shape {
  return shape.map((length, axis) => (axes.includes(axis) ? 1 : length));
}

function reduceNothing(program: RowProgram, b: StepBuilder, reducer: Reducer, type: ValueType): Value {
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
  const reduce: Reduce = (reducer, value) =>
    rowLength === 0
      ? reduceNothing(program, b, reducer, b.typeOf(value))
      : reducer.startsWith('arg')
        ? b.constant('i32', 0)
        : value;
  return b.store(b.narrow(program.build(b, reduce, ...inputs), program.dtype), inputs.length, result);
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
  const result = denseForm(sink.requireDType(op, dtype), perElement ? shape : rowShape);
  const rowLength = sizeOf(pick(shape, axes));
  if (rowLength <= 1) return [lowerTrivial(program, result, rowLength)];

  /** Lowers the program with the reductions in `done` loaded, not computed. */
  const lower = (done: readonly Step[]): { b: StepBuilder; reductions: Value[]; value: Value } => {
    const b = new StepBuilder(op, shape, axes);
    const reductions: Value[] = [];
    const reduce: Reduce = (reducer, value) => {
      const earlier = done[reductions.length];
      reductions.push(earlier ? b.input(inputs.length + reductions.length, earlier.result) : b.reduce(reducer, value));
      return reductions.at(-1)!;
    };
    const value = b.narrow(program.build(b, reduce, ...inputs.map((form, place) => b.input(place, form))), dtype);
    return { b, reductions, value };
  };

  const steps: Step[] = [];
  const chained = chainsWell(sink, program, result);
  for (;;) {
    const { b, reductions, value } = lower(steps);
    const left = reductions.length - steps.length;
    const argument = inputs.length + steps.length;
    if (chained || left === (perElement ? 0 : 1)) return [...steps, b.store(value, argument, result)];
    const next = reductions[steps.length]!;
    steps.push(b.store(next, argument, denseForm(b.typeOf(next), rowShape)));
  }
}

export function runSteps(sink: Sink, steps: readonly Step[], args: Argument[]): View {
  for (const step of steps) sink.produce(step, args);
  return args.at(-1) as View;
}
