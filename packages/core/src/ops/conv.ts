/** A convolution's output, input or weights, from the other two. Each one's gradients are the other two. */
import { isFloat, VALUE_TYPE, type DType } from '../ir/dtype.js';
import { DTypeError } from '../ir/errors.js';
import { formOf, type Form } from '../ir/form.js';
import { runsKind, type ConvAxis, type ConvKernel, type Epilogue, type KernelOperand } from '../ir/kernel.js';
import { CONV_ROLES, convShape, type ConvRole, type ConvSizes } from '../ir/kinds/conv.js';
import { NodeBuilder } from '../ir/builder.js';
import { promote } from '../ir/promote.js';
import { allAxes } from '../ir/shape.js';
import { Step, type Argument, type Sink } from '../steps/sink.js';
import { operandOf, StepBuilder } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';
import { convByGemm } from './conv-by-gemm.js';
import { store } from './copy.js';
import { imageForm, liesChannelsLast } from './layout.js';
import { apply, defineOperation, memoFor, type Context, type Operation } from './operation.js';
import { REDUCE } from './reduce.js';
import { moveAxis, reshaped } from './views.js';

/** The arguments are the two factors, in the kernel's order, and perhaps a bias along the result's second axis. */
export interface Convolution extends ConvSizes {
  readonly name: string;
  readonly computes: ConvRole;
  /** How the result lies, where the backend has no wish. By default, as the first factor. */
  readonly channelsLast?: boolean;
}

type Convolver = (sink: Sink, args: readonly View[]) => View;

function biasStrides(bias: Form, result: Form): number[] {
  return result.shape.map((_, axis) => (axis === 1 ? bias.strides[0]! : 0));
}

function epilogueFor(result: DType, bias: Form | undefined): { epilogue?: Epilogue } {
  const type = VALUE_TYPE[result];
  if (!bias && type === result) return {};
  const b = new NodeBuilder();
  const sum = b.add({ op: 'load', type, args: [], operand: 0 });
  if (bias)
    b.binary('add', sum, b.cast(b.add({ op: 'load', type: VALUE_TYPE[bias.dtype], args: [], operand: 1 }), type));
  return { epilogue: { inputs: bias ? 1 : 0, scalars: [], nodes: b.nodes } };
}

/** Adds the bias, if there is one, and rounds. */
function finish(sink: Sink, name: string, result: Form, sums: View | null, bias: View | undefined): View {
  if (sums?.form === result && !bias) return sums;
  const step = sink.memo.path('finishConv', name, result, sums?.form, bias?.form).remember(() => {
    const b = new StepBuilder(name, result.shape);
    const type = VALUE_TYPE[result.dtype];
    let value = sums ? b.input(0, sums.form) : b.constant(type, 0);
    if (bias) value = b.binary('add', value, b.cast(b.input(1, bias.form, biasStrides(bias.form, result)), type));
    return b.store(b.narrow(value, result.dtype), 2, result);
  });
  return sink.produce(step, [sums ?? 0, bias ?? 0]);
}

function chooseConvolver(sink: Sink, forms: readonly Form[], convolution: Convolution): Convolver {
  const { name, computes, batch, groups, channels, filters, axes } = convolution;
  const [a, b, bias] = forms as [Form, Form, Form?];
  const dtype = sink.requireDType(name, promote(a.dtype, b.dtype));
  if (!isFloat(dtype))
    throw new DTypeError(`${name}: needs floats, not ${a.dtype} and ${b.dtype}; cast('f32') one of them first`);
  const { backend } = sink;
  const native = [dtype, VALUE_TYPE[dtype]].find((each) => runsKind(backend, 'conv', each));
  const wished = native !== undefined && backend.limits.channelsLast?.includes(native) === true;
  const channelsLast = wished || (convolution.channelsLast ?? liesChannelsLast(a));
  const result = imageForm(dtype, convShape(convolution, computes), channelsLast);
  if (Math.min(result.size, a.size, b.size) === 0) return (into, args) => finish(into, name, result, null, args[2]);

  const factors = [a, b].map((form) => {
    const dense = imageForm(native ?? dtype, form.shape, wished || liesChannelsLast(form));
    const serves = !wished || dense.strides[1] === 0 || form.strides[1] === 1;
    return form.dtype === dense.dtype && form.span.first === 0 && serves ? form : dense;
  }) as [Form, Form];
  const factor = (into: Sink, args: readonly View[], place: 0 | 1): View =>
    factors[place] === forms[place] ? args[place]! : store(into, name, into.allocate(factors[place]), args[place]!);
  const operands: [KernelOperand, KernelOperand, KernelOperand, ...KernelOperand[]] = [
    operandOf(factors[0], false),
    operandOf(factors[1], false),
    operandOf(result, true),
  ];
  if (bias) operands.push(operandOf(bias, false, biasStrides(bias, result)));
  const sizes = { batch, groups, channels, filters, axes };
  const kernel: ConvKernel = { kind: 'conv', computes, ...sizes, operands, ...epilogueFor(dtype, bias) };

  if (native) {
    const step = new Step(name, kernel, bias ? [0, 1, 3, 2] : [0, 1, 2], [], result);
    return (into, args) => {
      const [first, second] = [factor(into, args, 0), factor(into, args, 1)];
      return into.produce(step, bias ? [first, second, args[2]!] : [first, second]);
    };
  }
  const sums = formOf(VALUE_TYPE[dtype], result.shape, result.strides, result.align);
  return (into, args) => {
    const total = convByGemm(into, name, kernel, [factor(into, args, 0), factor(into, args, 1)], sums);
    return finish(into, name, result, total, args[2]);
  };
}

function lower(sink: Sink, args: readonly Argument[], convolution: Convolution): View {
  const { name, computes, groups, channelsLast, axes } = convolution;
  let node = memoFor(sink.memo.path('conv', name, computes, groups, channelsLast, args.length), args);
  for (let i = 0; i < axes.length; i++) {
    const { input, output, size, stride, dilation, before }: ConvAxis = axes[i]!;
    node = node.path(input, output, size, stride, dilation, before);
  }
  const views = args as readonly View[];
  node.value ??= chooseConvolver(
    sink,
    views.map(({ form }) => form),
    convolution,
  );
  return (node.value as Convolver)(sink, views);
}

/** For each size that lanes can join, the axis that it has in each array that has it. */
const JOINS = {
  batch: { input: 0, output: 0 },
  filters: { weights: 0, output: 1 },
  channels: { input: 1, weights: 1 },
  groups: { input: 1, weights: 0, output: 1 },
} as const satisfies Record<string, Partial<Record<ConvRole, number>>>;

/** Takes the first axis of `x` into `axis` of the rest, after the `outer` parts of that. */
function joinLanes(context: Context, x: View, axis: number, outer: number): View {
  const [lanes, ...shape] = x.shape as [number, ...number[]];
  const split = reshaped(context, x, [lanes, ...shape.toSpliced(axis, 1, outer, shape[axis]! / outer)]);
  return reshaped(context, moveAxis(context, split, 0, axis + 1), shape.with(axis, lanes * shape[axis]!));
}

export const CONV: Operation<Convolution> = defineOperation({
  name: 'conv',
  lower,

  gradient: ({ kinds, wanted }, convolution) => ({
    reads: [0, 1].filter((place) => wanted[1 - place]),
    pull: (context, g, values) =>
      wanted.map((isWanted, place) => {
        if (!isWanted) return null;
        const form = kinds[place] as Form;
        if (place === 2) {
          const axes = allAxes(g.shape.length).toSpliced(1, 1);
          const dtype = promote(form.dtype, g.dtype);
          return apply(context, REDUCE, [g], { name: 'sum', axes, keepDims: false, ddof: 0, dtype });
        }
        const computes = CONV_ROLES[convolution.computes][place]!;
        const factors = CONV_ROLES[computes]
          .slice(0, 2)
          .map((role) => (role === convolution.computes ? g : values[1 - place]!));
        return apply(context, CONV, factors, { ...convolution, computes, channelsLast: liesChannelsLast(form) });
      }),
  }),

  batch(lanes, convolution) {
    const { context, size, args, batched, forms } = lanes;
    const { computes, groups } = convolution;
    const roles = CONV_ROLES[computes];
    const { shape } = forms.at(-1)!;
    // A bias varies with the weights' filters, or their channels.
    const varying = [computes, ...roles.filter((_, place) => place < 2 && (batched[place] || (place && batched[2])))];
    const joined = (Object.keys(JOINS) as (keyof typeof JOINS)[]).find((each) =>
      varying.every((role) => role in JOINS[each]),
    )!;
    const axes: Partial<Record<ConvRole, number>> = JOINS[joined];
    // The weights' second axis has the channels of one group.
    const outerOf = (role: ConvRole): number =>
      joined === 'filters' || (joined === 'channels' && role === 'input') ? groups : 1;
    const operands = args.map((arg, place) => {
      const role = roles[place]!;
      if (axes[role] === undefined || (place === 2 && joined === 'batch')) return arg;
      return joinLanes(context, lanes.spread(place), place === 2 ? 0 : axes[role], outerOf(role));
    });
    const result = lanes.again({ ...convolution, [joined]: size * convolution[joined] }, operands);
    const [axis, outer] = [axes[computes]!, outerOf(computes)];
    const split = reshaped(context, result, shape.toSpliced(axis, 1, outer, size, shape[axis]! / outer));
    return moveAxis(context, split, axis + 1, 0);
  },
});
