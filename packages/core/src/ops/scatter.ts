/** Copies with values set at indices, or with the greatest or least of those that meet there. */
import type { NodeId } from '../ir/builder.js';
import { BYTES, isFloat, VALUE_TYPE, type DType, type ValueType } from '../ir/dtype.js';
import { refuseComplex } from '../ir/errors.js';
import { denseForm, Form } from '../ir/form.js';
import { isComplexView } from '../steps/parts.js';
import type { Argument, Sink, Step } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';
import { View } from '../steps/view.js';
import { onEachPart } from './complex.js';
import { convert } from './convert.js';
import { checkNotNarrowed, converted, copy, filled } from './copy.js';
import { coordinatesAlong } from './create.js';
import { applied } from './elementwise.js';
import { GATHER } from './gather.js';
import { masking } from './guard.js';
import { address, alongShape, checkedIndex, indexedLanes, type Indexed } from './indexing.js';
import {
  apply,
  argumentKind,
  defineOperation,
  type ArgumentKind,
  type Backward,
  type Context,
  type Operation,
} from './operation.js';
import { SCATTER_ADD } from './scatter-add.js';
import { reshaped } from './views.js';
import { PUT } from './writes.js';

interface Scattering extends Indexed {
  readonly combine: 'set' | 'max' | 'min';
}

const LEAST_WORD = -(2 ** 31);

/**
 * Backends take the maximum of `i32` alone, so values become keys of one or two such words, the upper first. The value
 * that wins has the greatest key, and NaN has the greatest of all.
 */
class Keys {
  readonly #type: ValueType;
  readonly #signed: 'i32' | 'i64';
  readonly #signPlace: number;

  constructor(
    readonly b: StepBuilder,
    readonly dtype: DType,
    readonly reverses: boolean,
  ) {
    this.#type = VALUE_TYPE[dtype];
    [this.#signed, this.#signPlace] = BYTES[dtype] === 8 ? ['i64', 63] : ['i32', 31];
  }

  wordsOf(value: NodeId): NodeId[] {
    const { b } = this;
    const bits = this.#ordered(isFloat(this.#type) ? b.bitcast(value, this.#signed) : b.cast(value, this.#signed));
    let key = this.#directed(bits);
    if (isFloat(this.#type)) key = b.select(b.compare('ne', value, value), b.unary('not', this.#sign()), key);
    if (this.#signed === 'i32') return [key];
    return [b.cast(b.by('shr', key, 32), 'i32'), b.by('xor', b.cast(key, 'i32'), LEAST_WORD)];
  }

  valueOf(upper: NodeId, lower?: NodeId): NodeId {
    const { b } = this;
    let key = upper;
    if (lower !== undefined) {
      const digits = b.cast(b.cast(b.by('xor', lower, LEAST_WORD), 'u32'), 'i64');
      key = b.binary('or', b.by('shl', b.cast(upper, 'i64'), 32), digits);
    }
    const bits = this.#ordered(this.#directed(key));
    return b.narrow(isFloat(this.#type) ? b.bitcast(bits, this.#type) : b.cast(bits, this.#type), this.dtype);
  }

  #sign(): NodeId {
    return this.b.constant(this.#signed, -(2 ** this.#signPlace));
  }

  /** Its own inverse, as is `#ordered`. */
  #directed(key: NodeId): NodeId {
    return this.reverses ? this.b.unary('not', key) : key;
  }

  /** Makes a value's bits compare as a signed integer. */
  #ordered(bits: NodeId): NodeId {
    const { b } = this;
    if (!isFloat(this.#type)) return this.#type[0] === 'u' ? b.binary('xor', bits, this.#sign()) : bits;
    const size = b.binary('and', b.by('shr', bits, this.#signPlace), b.unary('not', this.#sign()));
    return b.binary('xor', bits, size);
  }
}

interface ExtremeSteps {
  /** For each word of the keys: a table of it from the base, and then the values scattered into that. */
  readonly words: readonly (readonly [start: Step, scatter: Step])[];
  readonly finish: Step;
}

function lowerExtremes(base: Form, indices: Form, values: ArgumentKind, scattering: Scattering): ExtremeSteps {
  const { name, how, axis, combine } = scattering;
  const { dtype } = base;
  const table = denseForm('i32', base.shape);
  const { shape, strides, indexStrides } = address(name, how, table, indices, axis);
  const stride = table.strides[axis]!;
  // A lower word counts only where the upper one has won.
  const entry = (b: StepBuilder, value: NodeId, word: number, winner: () => NodeId): NodeId => {
    const [upper, lower] = new Keys(b, dtype, combine === 'min').wordsOf(value) as [NodeId, NodeId];
    return word === 0 ? upper : b.select(b.compare('eq', upper, winner()), lower, b.like(lower, LEAST_WORD));
  };
  const words = (BYTES[dtype] === 8 ? [0, 1] : [0]).map((word) => {
    const start = new StepBuilder(name, base.shape);
    const own = entry(start, start.input(0, base), word, () => start.input(1, table));
    const b = new StepBuilder(name, shape);
    const index = checkedIndex(b, 1, indices, indexStrides, base.shape[axis]!);
    const given = values instanceof Form ? convert(b, b.input(2, values), values.dtype, dtype) : b.number(2, dtype);
    const value = entry(b, given, word, () => b.gather(3, table, strides, index, stride));
    return [
      start.store(own, word + 1, table),
      b.scatter({ index, value, stride, combine: 'max' }, 0, table, strides),
    ] as const;
  });
  const b = new StepBuilder(name, base.shape);
  const [upper, lower] = words.map((_, word) => b.input(word, table));
  const value = new Keys(b, dtype, combine === 'min').valueOf(upper!, lower);
  return { words, finish: b.store(value, words.length, denseForm(dtype, base.shape)) };
}

function scatterExtremes(sink: Sink, base: View, indices: View, values: Argument, scattering: Scattering): View {
  const { name, how, axis, combine } = scattering;
  checkNotNarrowed(name, base.dtype, values);
  const kind = argumentKind(values);
  const { words, finish } = sink.memo
    .path(scatterExtremes, combine, how, axis, base.form, indices.form, kind)
    .remember(() => lowerExtremes(base.form, indices.form, kind, scattering));
  const tables: View[] = [];
  for (const [start, scatter] of words) {
    const table = sink.produce(start, [base, ...tables]);
    sink.run(scatter, [table, indices, values, ...tables]);
    tables.push(table);
  }
  return base.dtype === 'i32' && combine === 'max' ? tables[0]! : sink.produce(finish, tables);
}

/** Whether each index is the last that names its place, in a shape that broadcasts against the values. */
function isLastOfEquals(context: Context, indices: View, { name, how, axis }: Indexed, { shape }: View): View {
  const rows = how === 'take' ? reshaped(context, indices, alongShape(indices.shape, axis, shape.length)) : indices;
  const along = { name, how: 'along', axis } as const;
  const own = coordinatesAlong(context, rows.shape, axis);
  const none = filled(context, name, { dtype: 'i32', shape: rows.shape.with(axis, shape[axis]!) }, 0);
  const last = apply(context, SCATTER, [none, rows, own], { ...along, combine: 'max' });
  const isLast = applied(context, 'eq', apply(context, GATHER, [last, rows], along), own);
  return how === 'take' ? reshaped(context, isLast, rows.shape.toSpliced(axis, 1, ...indices.shape)) : isLast;
}

function gradientOfSet(wanted: readonly boolean[], scattering: Scattering): Backward {
  return {
    reads: [1],
    pull(context, g, values) {
      const indices = values[1] as View;
      const read = (): View => apply(context, GATHER, [g, indices], scattering);
      return [
        wanted[0] ? apply(context, SCATTER, [g, indices, 0], scattering) : null,
        null,
        wanted[2] ? applied(context, 'where', isLastOfEquals(context, indices, scattering, g), read(), 0) : null,
      ];
    },
  };
}

/** Those that tie share it equally, as in `max`. */
function gradientOfExtreme({ name, how, axis }: Scattering): Backward {
  const indexed = { name: `gradient of ${name}`, how, axis };
  return {
    reads: [0, 1, 2, 3],
    pull(context, g, [base, indices, given, result]) {
      const read = (x: Argument): View => apply(context, GATHER, [x, indices!], indexed);
      const ties = (x: View, extreme: View): View =>
        applied(context, 'or', applied(context, 'eq', x, extreme), applied(context, 'isNaN', x));
      const { dtype, shape } = result as View;
      const values =
        given instanceof View
          ? converted(context, name, given, dtype)
          : filled(context, name, { dtype, shape: [] }, given!);
      const [baseTies, valueTies] = [ties(base as View, result as View), ties(values, read(result!))];
      const ones = converted(context, name, baseTies, 'i32');
      const counts = apply(context, SCATTER_ADD, [ones, indices!, valueTies], { ...indexed, shape });
      const share = applied(context, 'div', converted(context, name, g, VALUE_TYPE[dtype]), counts);
      return [
        applied(context, 'where', baseTies, share, 0),
        null,
        applied(context, 'where', valueTies, read(share), 0),
      ];
    },
  };
}

export const SCATTER: Operation<Scattering> = defineOperation({
  name: 'scatter',
  complex: (context, args, scattering) =>
    scattering.combine === 'set'
      ? onEachPart(0, 2)(context, args, scattering, SCATTER)
      : refuseComplex(scattering.name, args.find(isComplexView)!.dtype),
  lower(sink, args, scattering) {
    const [base, indices, values] = args as [View, View, Argument];
    if (scattering.combine !== 'set') return scatterExtremes(sink, base, indices, values, scattering);
    const result = copy(sink, scattering.name, base);
    PUT.lower(sink, [result, indices, values], scattering);
    return result;
  },
  gradient: ({ wanted }, scattering) =>
    scattering.combine === 'set' ? gradientOfSet(wanted, scattering) : gradientOfExtreme(scattering),
  batch(lanes, scattering) {
    const [parameters, ...others] = indexedLanes(lanes, scattering, lanes.forms[0]!.shape);
    return lanes.again(parameters, [lanes.spread(0), ...others]);
  },
  guard: (context, args, scattering, taken) => apply(context, SCATTER, masking(context, taken, args, 1), scattering),
});
