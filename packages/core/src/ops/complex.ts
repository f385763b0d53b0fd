/** The parts of complex views, and the rules that make a complex operation of real ones. */
import { isComplex, partOf, type DType } from '../ir/dtype.js';
import { refuseComplex } from '../ir/errors.js';
import { isComplexView, partView, type Part } from '../steps/parts.js';
import type { Argument } from '../steps/sink.js';
import { View } from '../steps/view.js';
import { converted } from './copy.js';
import { applied } from './elementwise.js';
import {
  apply,
  defineOperation,
  nameOf,
  overLeadingAxes,
  type Context,
  type Operation,
  type Results,
} from './operation.js';

export const PART: Operation<Part> = defineOperation({
  name: 'real',
  isView: true,
  lower: (_, [z], part) => partView(z as View, part),
  gradient: (_, part) => ({ pull: (context, g) => [part === 0 ? g : applied(context, 'complex', 0, g)] }),
  batch: overLeadingAxes,
});

/** The imaginary part of what is real is the number 0. */
export function part<A extends Argument>(context: Context, x: A, which: Part): A | View | 0 {
  return isComplexView(x) ? apply(context, PART, [x], which) : which === 0 ? x : 0;
}

export function partsOf(context: Context, z: View): [re: View, im: View] {
  return [apply(context, PART, [z], 0), apply(context, PART, [z], 1)];
}

/**
 * The complex rule of an operation that is linear in the arguments at `places`, of which the first gives the result its
 * dtype: it is applied to the real parts, and to the imaginary ones.
 */
export function onEachPart(
  ...places: number[]
): <P, R extends Results>(...call: [Context, readonly Argument[], P, Operation<P, R>]) => R {
  return (context, args, parameters, operation) => {
    const stray = args.find((arg, place) => isComplexView(arg) && !places.includes(place)) as View | undefined;
    if (stray) refuseComplex(nameOf(operation, parameters), stray.dtype, 'is no index');
    const first = args[places[0]!];
    if (first instanceof View && !first.form.isComplex)
      refuseComplex(
        nameOf(operation, parameters),
        args.find(isComplexView)!.dtype,
        `would lose the imaginary part in ${first.dtype}`,
      );
    const [re, im] = ([0, 1] as const).map((which) =>
      apply(
        context,
        operation,
        args.map((arg, place) => (places.includes(place) ? part(context, arg, which) : arg)),
        parameters,
      ),
    );
    return (re instanceof View ? applied(context, 'complex', re, im as View) : re) as never;
  };
}

/** `z` in the dtype that a total was asked for, if any. */
export function inAskedDType(context: Context, op: string, z: View, asked: DType | null | undefined): View {
  if (asked && !isComplex(asked)) refuseComplex(op, z.dtype, `would lose the imaginary part in ${asked}`);
  return asked ? converted(context, op, z, asked) : z;
}

/** A real view as it is, and a complex one's parts in the width of `dtype`. */
export function partsIn(context: Context, op: string, x: View, dtype: DType): [re: View, im: View | null] {
  if (!isComplex(x.dtype)) return [converted(context, op, x, partOf(dtype)), null];
  return partsOf(context, converted(context, op, x, dtype));
}
