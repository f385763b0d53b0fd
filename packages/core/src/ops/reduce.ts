import type { Value } from '../ir/builder.js';
import { VALUE_TYPE, type DType } from '../ir/dtype.js';
import { ShapeError } from '../ir/errors.js';
import { denseForm } from '../ir/form.js';
import { floatOf, sumOf } from '../ir/promote.js';
import { pick, sizeOf } from '../ir/shape.js';
import { isFiniteValue } from './element-rules.js';
import { lowerRows, runSteps, type Reduce } from './rows.js';
import type { Sink } from './sink.js';
import type { StepBuilder } from './step-builder.js';
import { View } from './view.js';

export interface Reduction {
  /** Ascending. */
  readonly axes: readonly number[];
  readonly keepDims: boolean;
  /** Taken from the count that a variance is divided by. */
  readonly ddof: number;
}

interface Row {
  readonly b: StepBuilder;
  readonly reduce: Reduce;
  /** The element, in the type that the operation works in. */
  readonly x: Value;
  readonly length: number;
  readonly ddof: number;
}

interface ReductionRule {
  readonly works: (dtype: DType) => DType;
  readonly gives?: DType;
  readonly perElement?: boolean;
  readonly emptyMax?: boolean;
  readonly build: (row: Row) => Value;
}

const same = (dtype: DType): DType => dtype;
const ordered = (dtype: DType): DType => (dtype === 'bool' ? 'i32' : dtype);

function average({ b, reduce }: Row, value: Value, count: number): Value {
  return b.binary('div', reduce('sum', value), b.fixed(count, b.typeOf(value)));
}

function variance(row: Row): Value {
  const { b, x, length, ddof } = row;
  const deviation = b.binary('sub', x, average(row, x, length));
  return average(row, b.binary('mul', deviation, deviation), Math.max(0, length - ddof));
}

function lessMax({ b, reduce, x }: Row): Value {
  return b.binary('sub', x, reduce('max', x));
}

const REDUCTION_RULES = {
  sum: { works: sumOf, build: ({ reduce, x }) => reduce('sum', x) },
  prod: { works: sumOf, build: ({ reduce, x }) => reduce('prod', x) },
  mean: { works: floatOf, build: (row) => average(row, row.x, row.length) },
  variance: { works: floatOf, build: variance },
  std: { works: floatOf, build: (row) => row.b.unary('sqrt', variance(row)) },
  max: { works: same, build: ({ reduce, x }) => reduce('max', x) },
  min: { works: same, build: ({ reduce, x }) => reduce('min', x) },
  argmax: { works: ordered, gives: 'i32', build: ({ reduce, x }) => reduce('argmax', x) },
  argmin: { works: ordered, gives: 'i32', build: ({ reduce, x }) => reduce('argmin', x) },
  any: { works: () => 'bool', emptyMax: true, build: ({ reduce, x }) => reduce('max', x) },
  all: { works: () => 'bool', emptyMax: true, build: ({ reduce, x }) => reduce('min', x) },
  logSumExp: {
    works: floatOf,
    emptyMax: true,
    build: ({ b, reduce, x }) => {
      // An infinite maximum is the answer itself, and subtracting it would give NaN.
      const max = reduce('max', x);
      const shift = b.select(isFiniteValue(b, max), max, b.like(x, 0));
      return b.binary('add', b.unary('log', reduce('sum', b.unary('exp', b.binary('sub', x, shift)))), shift);
    },
  },
  softmax: {
    works: floatOf,
    perElement: true,
    emptyMax: true,
    build: (row) => {
      const { b, reduce } = row;
      const weight = b.unary('exp', lessMax(row));
      return b.binary('mul', weight, b.binary('div', b.like(weight, 1), reduce('sum', weight)));
    },
  },
  logSoftmax: {
    works: floatOf,
    perElement: true,
    emptyMax: true,
    build: (row) => {
      const { b, reduce } = row;
      const shifted = lessMax(row);
      return b.binary('sub', shifted, b.unary('log', reduce('sum', b.unary('exp', shifted))));
    },
  },
} satisfies Record<string, ReductionRule>;

export type ReductionOp = keyof typeof REDUCTION_RULES;

export function reduce(sink: Sink, op: ReductionOp, x: View, { axes, keepDims, ddof }: Reduction): View {
  const rule: ReductionRule = REDUCTION_RULES[op];
  const { form } = x;
  const { steps, result } = sink.memo
    .at(rule)
    .at(form)
    .along(axes)
    .at(keepDims)
    .at(ddof)
    .remember(() => {
      const works = rule.works(form.dtype);
      const length = sizeOf(pick(form.shape, axes));
      if (rule.gives === 'i32' && length >= 2 ** 31) throw new ShapeError(`${op}: i32 cannot index ${length} elements`);
      const dtype = rule.gives ?? works;
      const { perElement = false, emptyMax = false } = rule;
      const lowered = lowerRows(sink, {
        op,
        shape: form.shape,
        axes,
        inputs: [form],
        dtype,
        perElement,
        emptyMax,
        build: (b, reduceRow, value) =>
          rule.build({ b, reduce: reduceRow, x: b.cast(value, VALUE_TYPE[works]), length, ddof }),
      });
      const dropped = denseForm(
        dtype,
        form.shape.filter((_, axis) => !axes.includes(axis)),
      );
      return { steps: lowered, result: keepDims || perElement ? lowered.at(-1)!.result : dropped };
    });
  return new View(result, runSteps(sink, steps, [x]).block);
}

export function sumOver(sink: Sink, x: View, axes: readonly number[], keepDims: boolean = true): View {
  return reduce(sink, 'sum', x, { axes, keepDims, ddof: 0 });
}
