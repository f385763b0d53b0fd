/** A convolution, or one of its gradients, as a graph. The library wants all three arrays dense, and channels-last. */
import { contiguousStrides, convOperands, type ConvAxis, type ConvKernel } from '@custos/core/backend';
import type { EpilogueSplit, Head } from '../epilogue-split.js';
import { alignmentOf, locate, type Located, type Stages } from '../stages.js';
import { DATA_TYPES, OTHERS } from './constants.js';
import { Graph, type Attributes, type Shape, type Tensor } from './graph.js';

type Role = ConvKernel['computes'];

const OPERATIONS = {
  output: { kind: 'FORWARD', prefix: 'FORWARD', input: 'X', weights: 'W', output: 'Y' },
  input: { kind: 'BACKWARD_DATA', prefix: 'BWD_DATA', input: 'DX', weights: 'W', output: 'DY' },
  weights: { kind: 'BACKWARD_FILTER', prefix: 'BWD_FILTER', input: 'X', weights: 'DW', output: 'DY' },
} as const;

const UNIT_AXIS: ConvAxis = { input: 1, output: 1, size: 1, stride: 1, dilation: 1, before: 0 };

function isPaddedEvenly({ input, output, size, stride, dilation, before }: ConvAxis): boolean {
  const least = (output - 1) * stride + (size - 1) * dilation + 1 - input - before;
  return least <= before && before < least + stride;
}

/**
 * Some of the library's engines give wrong sums for uneven padding. Those for groups and for a strided input's gradient
 * multiply by zeros, which spreads NaN and infinities beyond their windows.
 */
export const convFitsDnn = ({ axes, computes, groups, operands }: ConvKernel, tf32: boolean): boolean =>
  (operands[0].dtype === 'f32' ? tf32 : operands[0].dtype !== 'f64') &&
  groups === 1 &&
  axes.every((axis) => isPaddedEvenly(axis) && (computes !== 'input' || axis.stride === 1));

function channelsLast(shape: Shape): Shape {
  const strides = contiguousStrides([shape[0]!, ...shape.slice(2), shape[1]!]);
  return [strides[0]!, 1, ...strides.slice(1, -1)];
}

const lies = ({ strides }: Located, shape: Shape, wanted: Shape): boolean =>
  shape.every((length, axis) => length === 1 || strides[axis] === wanted[axis]);

/**
 * Adds the stages that come before the graph, and gives it with the array that it writes. `undefined` where the head's
 * addend is of no use to it.
 */
export function convGraph(
  kernel: ConvKernel,
  stages: Stages,
  split: EpilogueSplit,
  head: Head,
): { readonly graph: Graph; readonly target: Located } | undefined {
  const { computes } = kernel;
  const [roles, arrays] = [convOperands(kernel), locate(kernel)];
  const axes = kernel.axes.length === 1 ? [UNIT_AXIS, ...kernel.axes] : kernel.axes;
  const widened = (shape: Shape): Shape => (shape.length === 3 ? shape.toSpliced(2, 0, 1) : shape);
  const graph = new Graph();
  const tensor = (array: Located, shape: Shape): Tensor =>
    graph.inMemory(array, widened(shape), channelsLast(widened(shape)));

  const tensors: Partial<Record<Role, Tensor>> = {};
  for (const role of ['input', 'weights', 'output'] as const) {
    if (role === computes) continue;
    const { place, shape } = roles[role];
    const [array, strides] = [arrays[place]!, channelsLast(shape)];
    const usable = lies(array, shape, strides) && alignmentOf(array) === 16;
    tensors[role] = tensor(
      usable ? array : stages.copy(shape, stages.reserve(array.dtype, shape, strides), array),
      shape,
    );
  }

  const { shape } = split;
  const strides = channelsLast(shape);
  const addend = head.addend === undefined ? undefined : split.addend(stages, head);
  if (head.addend !== undefined && !(addend && (addend.isBias || lies(addend.array, shape, strides)))) return undefined;
  const added =
    addend && tensor(addend.array, addend.isBias ? shape.map((length, axis) => (axis === 1 ? length : 1)) : shape);
  const inResult = alignmentOf(split.result) === 16 && lies(split.result, shape, strides);
  const target = inResult ? split.target(stages, head) : stages.reserve(head.dtype, shape, strides);
  const result = tensor(target, shape);
  const next = (isLast: boolean): Tensor => (isLast ? result : graph.virtual(result.shape, 'f32', result.strides));

  let value = (tensors[computes] = next(!added && !head.relu));
  const { kind, prefix, ...ports } = OPERATIONS[computes];
  const named = {
    ALPHA: 1,
    BETA: 0,
    CONV_DESC: graph.describe('CONVOLUTION', {
      CONVOLUTION_COMP_TYPE: DATA_TYPES.FLOAT,
      CONVOLUTION_CONV_MODE: OTHERS.CROSS_CORRELATION,
      CONVOLUTION_SPATIAL_DIMS: axes.length,
      CONVOLUTION_PRE_PADDINGS: axes.map(({ before }) => before),
      CONVOLUTION_POST_PADDINGS: axes.map(({ before }) => before),
      CONVOLUTION_DILATIONS: axes.map(({ dilation }) => dilation),
      CONVOLUTION_FILTER_STRIDES: axes.map(({ stride }) => stride),
    }),
    [ports.input]: tensors.input,
    [ports.weights]: tensors.weights,
    [ports.output]: tensors.output,
  };
  const attributes = Object.entries(named).map(([name, given]) => [`OPERATION_CONVOLUTION_${prefix}_${name}`, given]);
  graph.operation(`OPERATION_CONVOLUTION_${kind}`, Object.fromEntries(attributes) as Attributes);
  if (added) value = graph.pointwise('ADD', [value, added], { into: next(!head.relu) });
  if (head.relu) graph.pointwise('RELU_FWD', [value], { into: result });
  return { graph, target };
}
