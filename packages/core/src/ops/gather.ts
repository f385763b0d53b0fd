/** `take` and `takeAlongAxis`. */
import { denseForm, type Form } from '../ir/form.js';
import type { Sink } from '../steps/sink.js';
import { StepBuilder } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';
import { concatenated } from './assemble.js';
import { onEachPart } from './complex.js';
import { masking } from './guard.js';
import { address, checkedIndex, indexedLanes, type Indexed } from './indexing.js';
import { apply, defineOperation, type Context, type Operation, type Patch } from './operation.js';
import { SCATTER_ADD } from './scatter-add.js';
import { BROADCAST, moveAxis, reshaped } from './views.js';

function gather(sink: Sink, x: View, indices: View, { name, how, axis }: Indexed): View {
  const step = sink.memo.path('gather', name, how, x.form, indices.form, axis).remember(() => {
    const { shape, strides, indexStrides } = address(name, how, x.form, indices.form, axis);
    const b = new StepBuilder(name, shape);
    const index = checkedIndex(b, 1, indices.form, indexStrides, x.shape[axis]!);
    return b.store(b.gather(0, x.form, strides, index, x.form.strides[axis]!), 2, denseForm(x.dtype, shape));
  });
  return sink.produce(step, [x, indices]);
}

/** One scatter for the cotangents of many reads. */
function joinReads(context: Context, { shape }: Form, base: View | null, patches: readonly Patch<Indexed>[]): View {
  const { name, how, axis } = patches[0]!.detail;
  let [g, indices] = patches[0]!.views as [View, View];
  if (patches.length > 1) {
    const pairs = (patches.map(({ views }) => views) as [View, View][]).map(([part, places]) => {
      if (how === 'along') return [part, apply(context, BROADCAST, [places], part.shape)];
      const { size } = places.form;
      return [reshaped(context, part, shape.with(axis, size)), reshaped(context, places, [size])];
    });
    const [parts, places] = [pairs.map((pair) => pair[0]!), pairs.map((pair) => pair[1]!)];
    g = concatenated(context, name, parts, axis);
    indices = concatenated(context, name, places, how === 'along' ? axis : 0);
  }
  return apply(context, SCATTER_ADD, [base ?? 0, indices, g], { name: `gradient of ${name}`, how, axis, shape });
}

/** The cotangent of what was read at `indices`. */
export function gatherPatch(g: View, indices: View, detail: Indexed): Patch<Indexed> {
  const { how, axis } = detail;
  const key = `${how} ${axis} ${indices.dtype} ${how === 'along' ? g.shape.with(axis, 0).join() : ''}`;
  return { key, views: [g, indices], detail, join: joinReads };
}

export const GATHER: Operation<Indexed> = defineOperation({
  name: 'take',
  complex: onEachPart(0),
  lower: (sink, [x, indices], indexed) => gather(sink, x as View, indices as View, indexed),
  gradient: (_, indexed) => ({ reads: [1], pull: (_, g, values) => [gatherPatch(g, values[1] as View, indexed)] }),

  batch(lanes, indexed) {
    const { context, args, batched, forms } = lanes;
    if (!batched[0] && indexed.how === 'take') return moveAxis(context, lanes.again(indexed), indexed.axis, 0);
    const [parameters, indices] = indexedLanes(lanes, indexed, forms[0]!.shape);
    const x = reshaped(context, args[0] as View, [batched[0] ? lanes.size : 1, ...forms[0]!.shape]);
    return lanes.again(parameters, [x, indices]);
  },

  guard: (context, args, indexed, taken) => apply(context, GATHER, masking(context, taken, args, 1), indexed),
});
