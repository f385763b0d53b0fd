/** `linear` with quantised weights. */
import { VALUE_TYPE } from '../ir/dtype.js';
import { denseForm, type Form } from '../ir/form.js';
import { runsKind, type QuantizedGemmKernel } from '../ir/kernel.js';
import { QUANTIZED_BLOCK } from '../ir/kinds/quantized-gemm.js';
import { Step, type Sink } from '../steps/sink.js';
import { operandOf } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';
import { copy } from './copy.js';
import {
  biasCotangent,
  checkLinear,
  linearByBlocks,
  linearOfLanes,
  partAlong,
  rowsOf,
  swappedAxes,
  type WeightBlocks,
} from './linear.js';
import { transposed } from './matmul.js';
import { apply, defineOperation, type Operation } from './operation.js';
import { finishing } from './product.js';
import { dequantize, DEQUANTIZE, weightShape, type Quantization } from './quantize.js';

export interface QuantizedProduct extends Quantization {
  /** Whether it is `x × w`, as in the gradient, and not `x × wᵀ`. */
  readonly backward: boolean;
}

/** `x`, the levels, the ranges, and perhaps a bias. */
type Arguments = readonly [View, View, View, View?];
type Lowered = (sink: Sink, args: Arguments) => View;

function blocksOf(sink: Sink, [, levels, ranges]: Arguments, how: QuantizedProduct): WeightBlocks {
  const { bits, groupSize, backward } = how;
  const axis = backward ? 1 : 0;
  const [perWord, perRange] = backward ? [32 / bits, groupSize] : [1, 1];
  return {
    rows: ranges.shape[axis]! * perRange,
    multiple: perRange,
    convert(start, length, dtype) {
      const part = (x: View, each: number): View => partAlong(x, axis, start / each, length / each);
      const weights = dequantize(sink, part(levels, perWord), part(ranges, perRange), how, dtype);
      return backward ? swappedAxes(weights) : weights;
    },
  };
}

function lowerProduct(sink: Sink, [{ form: x }, levels, ranges, addend]: Arguments, how: QuantizedProduct): Lowered {
  const { bits, groupSize, backward } = how;
  const bias = addend?.form;
  const weight = weightShape('linear', levels.form, ranges.form, how);
  const result = denseForm(x.dtype, checkLinear(x, backward ? weight.toReversed() : weight, bias));
  const runs = VALUE_TYPE[x.dtype] === 'f32' && runsKind(sink.backend, 'quantizedGemm', x.dtype);
  const fits = groupSize % QUANTIZED_BLOCK === 0 && levels.form.contiguous && ranges.form.contiguous;
  if (!runs || !fits || backward || x.size * result.size === 0)
    return (into, args) => linearByBlocks(into, args[0], blocksOf(into, args, how), args[3]);
  const [n, k] = weight as [number, number];
  const m = x.size / k;
  const [rowStride, columnStride] = rowsOf(x)?.strides ?? [];
  if (columnStride !== 1 || (m > 1 && rowStride! < k))
    return (into, [rows, ...rest]) => quantizedLinear(into, [copy(into, 'linear', rows), ...rest], how);
  const byRows = ({ form }: View): ReturnType<typeof operandOf> => operandOf(form, false, [form.shape[1]!, 1]);
  const operands = [
    operandOf(x, false, [m > 1 ? rowStride! : k, 1]),
    byRows(levels),
    operandOf(result, true, [n, 1]),
    byRows(ranges),
    ...(bias ? [operandOf(bias, false, [0, bias.strides[0]!])] : []),
  ] as const;
  const epilogue = finishing(x.dtype, bias, x.dtype);
  const kernel: QuantizedGemmKernel = { kind: 'quantizedGemm', m, n, k, bits, groupSize, operands, ...epilogue };
  const step = new Step('linear', kernel, bias ? [0, 1, 4, 2, 3] : [0, 1, 3, 2], [], result);
  return (into, args) => into.produce(step, args as readonly View[]);
}

function quantizedLinear(sink: Sink, args: Arguments, how: QuantizedProduct): View {
  const node = sink.memo.path(QUANTIZED_LINEAR, how.bits, how.groupSize, how.backward, args[1].form, args[2].form);
  return node.path(args[0].form, args[3]?.form).remember(() => lowerProduct(sink, args, how))(sink, args);
}

export const QUANTIZED_LINEAR: Operation<QuantizedProduct> = defineOperation({
  name: 'linear',
  lower: (sink, args, how) => quantizedLinear(sink, args as Arguments, how),
  gradient: ({ kinds, wanted }, how) => ({
    reads: wanted[0] ? [1, 2] : [],
    pull: (context, g, [, levels, ranges]) => [
      wanted[0] ? apply(context, QUANTIZED_LINEAR, [g, levels!, ranges!], { ...how, backward: !how.backward }) : null,
      null,
      null,
      wanted[3] ? biasCotangent(context, g, kinds[3] as Form) : null,
    ],
  }),
  batch(lanes, how) {
    const { context, args, batched, forms } = lanes;
    if (!batched.includes(true, 1)) return lanes.again(how);
    const parts = batched[1] || batched[2] ? [lanes.spread(1), lanes.spread(2)] : args.slice(1, 3);
    const w = apply(context, DEQUANTIZE, parts, { how, dtype: forms[0]!.dtype });
    return linearOfLanes(lanes, how.backward ? transposed(context, w) : w, 3);
  },
});
