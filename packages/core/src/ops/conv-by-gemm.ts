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
import { allOf, elementAt, isWithin, linear, meetingOf, overlapOf } from './windows.js';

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

const keysOf = (axes: readonly ConvAxis[]): number[] => axes.flatMap((axis) => Object.values(axis) as number[]);

function unfold(sink: Sink, op: string, x: View, axes: readonly ConvAxis[]): View {
  const { form } = x;
  const known = sink.memo.path('unfold', op, form).along(keysOf(axes));
  const step = known.remember(() => {
    const b = new StepBuilder(op, columnsShape(form.shape, axes));
    const batchAxis = 1 + axes.length;
    const coordinates = axes.map(({ input, stride, dilation, before }, axis) => ({
      at: linear(b, -before, [1 + axis, dilation], [batchAxis + 1 + axis, stride]),
      length: input,
      stride: form.strides[2 + axis]!,
    }));
    const inside = allOf(
      b,
      coordinates.map(({ at, length }) => isWithin(b, at, length)),
    );
    const strides = b.shape.map((_, axis) =>
      axis === 0 ? form.strides[1]! : axis === batchAxis ? form.strides[0]! : 0,
    );
    const value = elementAt(b, [0, form], strides, coordinates, inside);
    return b.store(b.select(inside, value, b.like(value, 0)), 1, denseForm(VALUE_TYPE[form.dtype], b.shape));
  });
  return sink.produce(step, [x]);
}

/** Each input collects its own columns' elements, so no zero is ever multiplied. */
function fold(sink: Sink, op: string, columns: View, shape: Shape, axes: readonly ConvAxis[]): View {
  const form = denseForm(columns.dtype, columnsShape(shape, axes));
  const known = sink.memo.path('fold', op, form).along(keysOf(axes));
  const step = known.remember(() => {
    const turns = axes.map(overlapOf);
    const turnAxes = axes.map((_, axis) => shape.length + axis);
    const b = new StepBuilder(op, [...shape, ...turns], turnAxes);
    const batchAxis = 1 + axes.length;
    const meetings = axes.map((own, axis) =>
      meetingOf(b, own, linear(b, own.before, [2 + axis, 1]), b.coordinate(turnAxes[axis]!)),
    );
    const coordinates = meetings.flatMap(({ tap, output }, axis) => [
      { at: tap, length: axes[axis]!.size, stride: form.strides[1 + axis]! },
      { at: output, length: axes[axis]!.output, stride: form.strides[batchAxis + 1 + axis]! },
    ]);
    const exists = allOf(
      b,
      meetings.map((meeting) => meeting.exists),
    );
    const strides = b.shape.map((_, axis) => [form.strides[batchAxis]!, form.strides[0]!][axis] ?? 0);
    const value = elementAt(b, [0, form], strides, coordinates, exists);
    const term = b.select(exists, value, b.like(value, 0));
    const result = denseForm(form.dtype, shape);
    const written = [...result.strides, ...turns.map(() => 0)];
    return b.store(sizeOf(turns) > 1 ? b.reduce('sum', term) : term, 1, result, written);
  });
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
