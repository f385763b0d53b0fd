/** What keeps a branch that is not taken from having any effect. */
import type { Argument } from '../steps/sink.js';
import { alias, type View } from '../steps/view.js';
import { ELEMENTWISE } from './elementwise.js';
import { FORMULAS } from './formula.js';
import { apply, defineOperation, type Context, type Operation } from './operation.js';
import { RESHAPE } from './views.js';

export function chosen(context: Context, condition: View, ifTrue: Argument, ifFalse: Argument): View {
  return apply(context, ELEMENTWISE, [condition, ifTrue, ifFalse], FORMULAS.where);
}

/** The arguments, with zeros at these places unless `taken`. No index check or integer total fails on those. */
export function masking(context: Context, taken: View, args: readonly Argument[], ...places: number[]): Argument[] {
  return args.map((arg, place) => (places.includes(place) ? chosen(context, taken, arg, false) : arg));
}

/** Its first argument, whose cotangent is exactly zero unless the second is true. */
export const GATE: Operation = defineOperation({
  name: 'cond',
  complex: true,
  lower: (_, [x]) => alias(x as View),
  decompose: (context, [x]) =>
    context.follows(x as View) ? undefined : apply(context, RESHAPE, [x!], (x as View).shape),
  gradient: () => ({ reads: [1], pull: (context, g, values) => [chosen(context, values[1] as View, g, 0)] }),
  // Each lane's cotangent is masked before they are summed.
  batch: (lanes) => lanes.again(null, [lanes.spread(0), lanes.aligned(1, lanes.forms[0]!.shape.length)]),
});
