/**
 * A convolution for a backend without one. The windows are written out as columns, `[groups, channels × taps, batch ×
 * outputs]`, for a few images and taps at a time, so that each of the three arrays is a product of the other two.
 */
import { VALUE_TYPE } from '../ir/dtype.js';
import { denseForm, type Form } from '../ir/form.js';
import type { ConvAxis, ConvKernel } from '../ir/kernel.js';
import { allAxes, pick, sizeOf, type Shape } from '../ir/shape.js';
import type { Sink } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';
import { restride, type View } from '../steps/view.js';
import { addInto } from './assemble.js';
import { castIfNeeded, store } from './copy.js';
import { cutsAlong, slice, wholeCuts, type Cut } from './cuts.js';
import { matmul } from './matmul.js';
import { reshape } from './views.js';
import { elementAt, keysOf, lowerWindows, onlyIf, overlapOf, readTap, windowAt } from './windows.js';

/** The columns have no more elements than this, or than one tap of one image needs. */
const MOST_COLUMNS = 2 ** 22;

type Box = readonly (Cut & { readonly start: number; readonly length: number })[];

/** Cuts a shape into boxes of `most` elements or fewer. */
function boxesOf(shape: Shape, most: number): Box[] {
  if (shape.length === 0) return [[]];
  const [length, ...inner] = shape as [number, ...number[]];
  const each = Math.max(1, Math.floor(most / sizeOf(inner)));
  const rest = boxesOf(inner, most);
  return allAxes(Math.ceil(length / each)).flatMap((part) =>
    rest.map((box) => [{ start: part * each, step: 1, length: Math.min(each, length - part * each) }, ...box]),
  );
}

function permuted(x: View, order: readonly number[]): View {
  return restride(x, pick(x.shape, order), pick(x.form.strides, order));
}

const firstTwoSwapped = (x: View): View => permuted(x, [1, 0, ...allAxes(x.shape.length).slice(2)]);

function columnsShape([batch, channels]: Shape, axes: readonly ConvAxis[]): Shape {
  return [channels!, ...axes.map(({ size }) => size), batch!, ...axes.map(({ output }) => output)];
}

function unfold(sink: Sink, op: string, x: View, axes: readonly ConvAxis[]): View {
  const { form } = x;
  const known = sink.memo.path('unfold', op, form).along(keysOf(axes));
  const step = known.remember(() => {
    const b = new StepBuilder(op, columnsShape(form.shape, axes));
    const strides = [form.strides[1]!, ...axes.map(() => 0), form.strides[0]!];
    const taps = axes.map((_, i) => ({ first: 0, axis: 1 + i }));
    const [value, conditions] = readTap(b, form, strides, axes, strides.length, taps);
    return b.store(onlyIf(b, conditions, value), 1, denseForm(VALUE_TYPE[form.dtype], b.shape));
  });
  return sink.produce(step, [x]);
}

/** Each input collects its own columns' elements, so no zero is ever multiplied. */
function fold(sink: Sink, op: string, columns: View, shape: Shape, axes: readonly ConvAxis[]): View {
  const form = denseForm(columns.dtype, columnsShape(shape, axes));
  const known = sink.memo.path('fold', op, form).along(keysOf(axes));
  const step = known.remember(() =>
    lowerWindows(sink, {
      op,
      result: [1, denseForm(form.dtype, shape)],
      window: axes.map(overlapOf),
      reducer: 'sum',
      term(b, turns) {
        const windows = axes.map((axis, i) => windowAt(b, axis, 2 + i, turns[i]!));
        const coordinates = windows.flatMap((window, i) => [
          [1 + i, { ...window, at: window.tap }] as const,
          [2 + axes.length + i, window] as const,
        ]);
        const value = elementAt(b, [0, form], [form.strides[1 + axes.length]!, form.strides[0]!], coordinates);
        return onlyIf(
          b,
          windows.map(({ inside }) => inside),
          value,
        );
      },
    }),
  );
  return sink.produce(step, [columns]);
}

/** Gives the sums, in the dtype of `sums`, and laid out as it likes. The factors are the kernel's first two operands. */
export function convByGemm(sink: Sink, op: string, kernel: ConvKernel, factors: readonly View[], sums: Form): View {
  const { computes, groups, channels, filters, batch } = kernel;
  const positions = sizeOf(kernel.axes.map(({ output }) => output));
  const most = Math.max(1, Math.floor(MOST_COLUMNS / (groups * Math.max(channels, filters) * positions)));
  const boxes = boxesOf([batch, ...kernel.axes.map(({ size }) => size)], most);

  const cutsOf = (role: typeof computes, shape: Shape, [images, ...taps]: Box): Cut[] =>
    role === 'weights'
      ? [...wholeCuts(shape.slice(0, 2)), ...taps]
      : cutsAlong(shape, 0, images!.start, images!.length);

  const partOf = (box: Box): View => {
    const [images, ...taps] = box;
    const axes = kernel.axes.map((own, axis) => {
      const { start, length } = taps[axis]!;
      return { ...own, size: length, before: own.before - start * own.dilation };
    });
    const sizes = axes.map(({ size }) => size);
    const [depth, width] = [channels * sizeOf(sizes), images!.length * positions];
    const part = (role: typeof computes, place: number): View =>
      slice(factors[place]!, cutsOf(role, factors[place]!.shape, box));
    const matrices = (x: View, ...shape: number[]): View =>
      reshape(sink, castIfNeeded(sink, op, x, sums.dtype), [groups, ...shape]);
    const columns = (): View => matrices(unfold(sink, op, part('input', 0), axes), depth, width);
    const weights = (): View => matrices(part('weights', 1), filters, depth);
    const outputs = (place: number): View => matrices(firstTwoSwapped(part('output', place)), filters, width);
    const turned = (x: View): View => permuted(x, [0, 2, 1]);

    const shape = sums.shape.with(0, images!.length);
    if (computes === 'input') return fold(sink, op, matmul(sink, turned(weights()), outputs(0)), shape, axes);
    if (computes === 'weights')
      return reshape(sink, matmul(sink, outputs(1), turned(columns())), [groups * filters, channels, ...sizes]);
    const product = matmul(sink, weights(), columns());
    return firstTwoSwapped(reshape(sink, product, [shape[1]!, shape[0]!, ...shape.slice(2)]));
  };

  if (boxes.length === 1) return partOf(boxes[0]!);
  const total = store(sink, op, sink.allocate(sums), 0);
  for (const box of boxes) {
    const mark = sink.pending.length;
    addInto(sink, op, slice(total, cutsOf(computes, sums.shape, box)), partOf(box));
    sink.settle(mark);
  }
  return total;
}
