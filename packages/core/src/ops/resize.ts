/**
 * Resizing multiplies each axis by a banded matrix, and its gradient by the transposes. The host works out the bands in `f64`.
 * Narrow ones share a kernel; wide ones, as when antialiasing, take one each.
 */
import { VALUE_TYPE, type DType } from '../ir/dtype.js';
import { denseForm, type Form } from '../ir/form.js';
import { floatOf } from '../ir/promote.js';
import { sizeOf, type Shape } from '../ir/shape.js';
import { bytesOf } from '../ir/typed-array.js';
import type { Sink } from '../steps/sink.js';
import type { View } from '../steps/view.js';
import { store } from './copy.js';
import { imageForm, liesChannelsLast } from './layout.js';
import { apply, defineOperation, memoFor, type Operation } from './operation.js';
import { bandOf, type Band, type Interpolation } from './resize-weights.js';
import {
  elementAt,
  forwards,
  gathersSlowly,
  lowerWindows,
  numberOf,
  onlyIf,
  padStrides,
  SPELLED_TAPS,
} from './windows.js';

export interface Resizing extends Interpolation {
  /** The lengths of the last axes, before and after. */
  readonly inputs: Shape;
  readonly outputs: Shape;
  readonly transposed: boolean;
  /** How the result lies. */
  readonly channelsLast: boolean;
}

/** The bands of longer axes are worked out at each call, so that what is remembered stays small. */
const REMEMBERED_LENGTH = 2048;

interface Pass {
  readonly axis: number;
  readonly band: Band;
}

/** With `picks`, each band's one weight is 1. */
function multiply(sink: Sink, given: View, passes: readonly Pass[], result: Form, picks: boolean): View {
  const x = forwards(sink, 'resize', given);
  const type = VALUE_TYPE[result.dtype];
  const args = [x];
  for (const { band } of passes) {
    const { width, starts, weights } = band;
    args.push(sink.upload(denseForm('i32', [starts.length]), bytesOf(starts)));
    if (picks) continue;
    args.push(
      sink.upload(
        denseForm(type, [width, starts.length]),
        bytesOf(type === 'f64' ? weights : new Float32Array(weights)),
      ),
    );
  }
  const known = memoFor(sink.memo.path('resize', result, picks).along(passes.map(({ axis }) => axis)), args);
  const step = known.remember(() =>
    lowerWindows(sink, {
      op: 'resize',
      result: [args.length, result],
      window: passes.map(({ band }) => band.width),
      reducer: 'sum',
      term(b, taps) {
        const along = (axis: number, stride: number): number[] => padStrides(b, []).with(axis, stride);
        const coordinates = passes.map(({ axis }, i) => {
          const place = 1 + i * (picks ? 1 : 2);
          const start = b.input(place, args[place]!.form, along(axis, 1));
          return [axis, { at: b.binary('add', start, numberOf(b, taps[i]!)), inside: null }] as const;
        });
        const kept = x.form.strides.map((stride, axis) => (passes.some((pass) => pass.axis === axis) ? 0 : stride));
        const value = b.cast(elementAt(b, [0, x.form], kept, coordinates), type);
        if (picks) return value;
        const weights = passes.map(({ axis }, i) => {
          const [{ form }, tap] = [args[2 + 2 * i]!, taps[i]!];
          const strides = along(axis, 1);
          if (tap.axis >= 0) return b.input(2 + 2 * i, form, strides.with(tap.axis, form.strides[0]!));
          return elementAt(b, [2 + 2 * i, form], strides, [[0, { at: numberOf(b, tap), inside: null }]]);
        });
        // Zeros fill a band up, and must not spread an infinity.
        const counts = weights.map((weight) => b.compare('ne', weight, b.like(weight, 0)));
        return onlyIf(
          b,
          counts,
          b.binary(
            'mul',
            weights.reduce((all, weight) => b.binary('mul', all, weight)),
            value,
          ),
        );
      },
    }),
  );
  return sink.produce(step, args);
}

function resize(sink: Sink, x: View, resizing: Resizing): View {
  const { mode, alignCorners, antialias, inputs, outputs, transposed, channelsLast } = resizing;
  const lead = x.shape.length - inputs.length;
  const shape = [...x.shape.slice(0, lead), ...(transposed ? inputs : outputs)];
  const picks = mode === 'nearest' && !transposed;
  const dtype = picks ? x.dtype : sink.requireDType('resize', floatOf(x.dtype));
  const formOf = (own: DType, lengths: Shape): Form => imageForm(own, lengths, channelsLast);
  if (sizeOf(shape) * x.form.size === 0) return store(sink, 'resize', sink.allocate(formOf(dtype, shape)), 0);
  const passes = inputs.flatMap((input, i): Pass[] => {
    const output = outputs[i]!;
    if (input === output) return [];
    const make = (): Band => bandOf(input, output, resizing, transposed);
    const isShort = Math.max(input, output) <= REMEMBERED_LENGTH;
    const band = isShort
      ? sink.memo.path('band', mode, alignCorners, antialias, transposed, input, output).remember(make)
      : make();
    return [{ axis: lead + i, band }];
  });
  if (passes.length === 0) return store(sink, 'resize', sink.allocate(formOf(dtype, shape)), x);
  const operands = 2 + passes.length * (picks ? 1 : 2);
  const isNarrow = sizeOf(passes.map(({ band }) => band.width)) <= SPELLED_TAPS;
  if (isNarrow && operands <= sink.backend.limits.operands && !gathersSlowly(sink))
    return multiply(sink, x, passes, formOf(dtype, shape), picks);
  // What shrinks goes first, and the last axis, which is the dearest, goes where the array is smallest.
  const order = ({ axis }: Pass): number => (shape[axis]! < x.shape[axis]! ? axis : 2 * shape.length - axis);
  return passes
    .sort((a, b) => order(a) - order(b))
    .reduce((current, pass, i) => {
      const own = picks || i === passes.length - 1 ? dtype : VALUE_TYPE[dtype];
      return multiply(sink, current, [pass], formOf(own, current.shape.with(pass.axis, shape[pass.axis]!)), picks);
    }, x);
}

export const RESIZE: Operation<Resizing> = defineOperation({
  name: 'resize',
  lower: (sink, [x], resizing) => resize(sink, x as View, resizing),
  gradient: ({ kinds }, resizing) => ({
    pull(context, g) {
      const channelsLast = liesChannelsLast(kinds[0] as Form);
      return [apply(context, RESIZE, [g], { ...resizing, transposed: !resizing.transposed, channelsLast })];
    },
  }),
  batch: (lanes, resizing) => lanes.again({ ...resizing, channelsLast: false }),
});
