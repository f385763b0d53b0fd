/** Views in which one step moves along two axes, or two axes move along one. */
import type { Form } from '../ir/form.js';
import { checkShape } from '../ir/shape.js';
import { restride, type View } from '../steps/view.js';
import { padded, SLICE } from './assemble.js';
import { cutsAlong } from './cuts.js';
import { apply, defineOperation, overLeadingAxes, type Context, type Operation } from './operation.js';
import { REDUCE } from './reduce.js';
import { moveAxis, reshaped } from './views.js';

/** With `length` elements along an axis: cut short, or filled up with zeros. */
export function withLength(context: Context, x: View, axis: number, length: number): View {
  const missing = length - x.shape[axis]!;
  if (missing <= 0) return missing === 0 ? x : apply(context, SLICE, [x], cutsAlong(x.shape, axis, 0, length));
  const widths = x.shape.map((_, other) => [0, other === axis ? missing : 0]);
  return padded(context, x, widths, 0);
}

/** Adds up the rows of the last three axes, `[rows, columns, width]`, each moved one column further than the one before. */
function sumSkewed(context: Context, x: View): View {
  const lead = x.shape.slice(0, -3);
  const [rows, columns, width] = x.shape.slice(-3) as [number, number, number];
  const [axis, length] = [lead.length, rows + columns - 1];
  if (rows === 1) return reshaped(context, x, [...lead, length * width]);
  // Rows that are read one column shorter than they lie each begin that much later.
  const run = reshaped(context, withLength(context, x, axis + 1, length + 1), [...lead, rows * (length + 1) * width]);
  const skewed = reshaped(context, withLength(context, run, axis, rows * length * width), [
    ...lead,
    rows,
    length * width,
  ]);
  return apply(context, REDUCE, [skewed], { name: 'sum', axes: [axis], keepDims: false, ddof: 0 });
}

interface Sliding {
  readonly axis: number;
  readonly size: number;
  readonly step: number;
}

export const SLIDE: Operation<Sliding> = defineOperation({
  name: 'windows',
  isView: true,
  lower(_, [x], { axis, size, step }) {
    const { shape, strides } = (x as View).form;
    const windows = checkShape('windows', [...shape.with(axis, Math.floor((shape[axis]! - size) / step) + 1), size]);
    return restride(x as View, windows, [...strides.with(axis, strides[axis]! * step), strides[axis]!]);
  },

  // Overlap and add, in a fixed order and a few launches. Each window is cut into pieces of one step.
  gradient: ({ kinds: [x] }, { axis, size, step }) => ({
    pull(context, g) {
      if (g.form.size === 0) return [null];
      const last = g.shape.length - 1;
      const count = g.shape[axis]!;
      const width = count === 1 ? size : step;
      const pieces = Math.ceil(size / width);
      const windows = withLength(context, moveAxis(context, g, axis, last - 1), last, pieces * width);
      const cut = reshaped(context, windows, [...windows.shape.slice(0, -1), pieces, width]);
      const sums = sumSkewed(context, pieces < count ? moveAxis(context, cut, last, last - 1) : cut);
      return [moveAxis(context, withLength(context, sums, last - 1, (x as Form).shape[axis]!), last - 1, axis)];
    },
  }),
  batch: (lanes, sliding) => lanes.again({ ...sliding, axis: sliding.axis + 1 }),
});

/** The main diagonal of the last two axes. */
export const DIAGONAL: Operation = defineOperation({
  name: 'diag',
  isView: true,
  lower(_, [x]) {
    const { shape, strides } = (x as View).form;
    const length = Math.min(...shape.slice(-2));
    const stride = strides.at(-2)! + strides.at(-1)!;
    return restride(x as View, [...shape.slice(0, -2), length], [...strides.slice(0, -2), stride]);
  },
  gradient: ({ kinds: [x] }) => ({
    pull(context, g) {
      const { shape } = x as Form;
      const [rows, columns] = shape.slice(-2) as [number, number];
      const axis = shape.length - 2;
      const spaced = withLength(context, reshaped(context, g, [...g.shape, 1]), axis + 1, columns + 1);
      const run = reshaped(context, spaced, g.shape.with(axis, g.shape[axis]! * (columns + 1)));
      return [reshaped(context, withLength(context, run, axis, rows * columns), shape)];
    },
  }),
  batch: overLeadingAxes,
});
