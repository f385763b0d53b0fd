import { conv, convTranspose, vjp, type DeviceBuffer, type DType } from '@custos/core';
import { agree, asBuffer, asTensor, BOTH, type Program, type Tensor } from '../agree.js';
import type { Case, Context } from '../context.js';
import { generated, uniform, whole } from '../data.js';
import { convolutions, type Windows } from '../oracle/conv.js';
import { PYTORCH_IMAGES } from '../oracle/pytorch-images.js';
import { Reference } from '../oracle/reference.js';
import { zeroTable, type Shape } from '../oracle/table.js';
import { convInputs, CONVOLUTIONS, type ConvRow } from './conv-table.js';
import { agreement, bothWays, group, test } from './define.js';
import { cotangentFor, holdsSketch } from './sketch.js';

/** The same values, lying another way. */
export const LAYOUTS = {
  'channels first': (x: Tensor): Tensor => x,
  'channels last': (x: Tensor): Tensor => {
    const spatial = x.shape.map((_, axis) => axis).slice(2);
    const stored = x.permute([0, ...spatial, 1]).contiguous();
    return stored.permute([0, spatial.length + 1, ...spatial.map((axis) => axis - 1)]);
  },
  'unaligned, with gaps': (x: Tensor): Tensor => {
    const wider = x.pad(x.shape.map((_, axis) => [axis === 1 ? 1 : 0, axis === 1 ? 2 : 1]));
    return LAYOUTS['channels last'](wider).slice(...x.shape.map((_, axis) => (axis === 1 ? [1, -2] : [0, -1])));
  },
  reversed: (x: Tensor): Tensor => x.flip(-1).T.contiguous().T.flip(-1),
};

export type Layout = keyof typeof LAYOUTS;

function windowsOf({ x, w, transposed, stride = 1, dilation = 1, padding = 0 }: ConvRow, y: Shape): Windows {
  const each = <T>(option: T | readonly T[]): T[] =>
    Array.isArray(option) ? (option as T[]) : new Array<T>(x.length - 2).fill(option as T);
  const [strides, dilations] = [each(stride), each(dilation)];
  const [input, output] = transposed ? [y, x] : [x, y];
  const before = each<number | 'same' | readonly number[]>(padding).map((own, axis) => {
    if (own !== 'same') return [own].flat()[0]!;
    const reach = (output[2 + axis]! - 1) * strides[axis]! + (w[2 + axis]! - 1) * dilations[axis]! + 1;
    return Math.max(0, reach - input[2 + axis]!) >> 1;
  });
  return { stride: strides, dilation: dilations, before };
}

/** The result, and the gradients of `x` and `w` for the cotangent `g`. */
function expected(row: ConvRow, g: Tensor, x: Tensor, w: Tensor, bias?: Tensor): Tensor[] {
  const [input, output] = row.transposed ? [g, x] : [x, g];
  const arrays = [input.table, w.table, output.table] as const;
  const tables = convolutions(arrays, windowsOf(row, g.shape), row.transposed ? 0 : 2, bias?.table);
  return (row.transposed ? [0, 2, 1] : [2, 0, 1]).map((role) => new Reference(tables[role]!));
}

function convolved(row: ConvRow, ...[x, w, bias]: Tensor[]): Tensor {
  if (x instanceof Reference) {
    const { shape } = PYTORCH_IMAGES[Object.keys(CONVOLUTIONS).find((name) => CONVOLUTIONS[name] === row)!]!;
    return expected(row, new Reference(zeroTable(x.dtype, shape)), x, w!, bias)[0]!;
  }
  const { stride, padding, dilation, groups, outputPadding } = row;
  const options = { stride, padding, dilation, groups, outputPadding, bias: bias && asBuffer(bias) };
  return asTensor((row.transposed ? convTranspose : conv)(asBuffer(x!), asBuffer(w!), options) as DeviceBuffer);
}

function withGradients(row: ConvRow): Program {
  return (g, ...inputs) => {
    const result = (): DeviceBuffer => asBuffer(convolved(row, ...inputs));
    const { value, grads } = vjp(result, inputs.slice(0, 2).map(asBuffer), asBuffer(g));
    return [value, ...grads].map(asTensor);
  };
}

function agreesWithGradients(context: Context, name: string, inputs: Reference[], layout: Layout): Promise<void> {
  const row = CONVOLUTIONS[name]!;
  return agree(context, inputs, withGradients(row), {
    modes: context.thorough ? BOTH : ['eager'],
    oracle: (g, x, w, bias) => expected(row, g, x, w, bias),
    argumentsOf: (...all) => all.map((x) => (x.shape.length < 3 || x instanceof Reference ? x : LAYOUTS[layout](x))),
  });
}

function inputsFor(name: string, dtype: DType): Reference[] {
  return [cotangentFor(dtype, PYTORCH_IMAGES[name]!.shape), ...convInputs(CONVOLUTIONS[name]!, dtype)];
}

/** The oracle has PyTorch's sums, and so says which element of a device's is wrong. */
export function oracleIsPyTorch(name: string): void {
  const [g, x, w, bias] = inputsFor(name, 'f64');
  expected(CONVOLUTIONS[name]!, g!, x!, w!, bias).forEach(({ table }, which) =>
    holdsSketch(table.values as Float64Array, PYTORCH_IMAGES[name]!.sketches[which]!, 0, `${name}, array ${which}`),
  );
}

function rowCase(name: string, dtype: DType, layout: Layout): Case {
  return test(`${dtype} ${layout}, ${name}`, (context) =>
    agreesWithGradients(context, name, inputsFor(name, dtype), layout));
}

/** A batch that fills a GPU, and so gets its largest tiles. Every copy must give the same, and the weights get them all. */
function repeated(name: string, dtype: DType, layout: Layout, copies: number): Case {
  const row = CONVOLUTIONS[name]!;
  const spread = (x: Tensor): Tensor =>
    LAYOUTS[layout](x.broadcastTo([copies, ...x.shape]).reshape([-1, ...x.shape.slice(1)]));
  const extremes = (x: Tensor): Tensor[] => {
    const apart = x.reshape([copies, x.shape[0]! / copies, ...x.shape.slice(1)]);
    return [apart.min(0), apart.max(0)];
  };
  return agreement(
    `${dtype} ${layout}, ${copies} copies of ${name}`,
    () => inputsFor(name, dtype),
    (g, x, w, ...bias) => {
      const [y, dx, dw] = withGradients(row)(spread(g), spread(x), LAYOUTS[layout](w), ...bias) as Tensor[];
      return [...extremes(y!), ...extremes(dx!), dw!.div(copies)];
    },
    {
      modes: ['eager'],
      oracle(g, x, w, bias) {
        const [y, dx, dw] = expected(row, g, x, w, bias);
        return [y!, y!, dx!, dx!, dw!];
      },
    },
  );
}

/** Whole numbers would hide a factor that was rounded. */
function fractions(name: string, dtype: DType): Case {
  return test(`${dtype} fractions keep their full precision, ${name}`, (context) => {
    const inputs = inputsFor(name, dtype).map(({ shape }, place) => uniform(dtype, shape, place));
    return agreesWithGradients(context, name, inputs, 'channels last');
  });
}

/** A scale for each channel, a residual and a ReLU, which the compiler may join to the kernel. */
function epilogue(name: string, dtype: DType, layout: Layout): Case {
  const { shape } = PYTORCH_IMAGES[name]!;
  const row = CONVOLUTIONS[name]!;
  const perChannel = shape.slice(1).map((length, axis) => (axis === 0 ? length : 1));
  return agreement(
    `${dtype} ${layout}, with element-wise work after it, ${name}`,
    () => [whole(dtype, perChannel, 4, 1, 2), whole(dtype, shape, 5), ...convInputs(row, dtype)],
    (scale, residual, x, ...others) =>
      convolved(row, LAYOUTS[layout](x), ...others)
        .mul(scale)
        .add(LAYOUTS[layout](residual))
        .sub(3)
        .relu(),
  );
}

/** `places` says which of the cotangent, `x` and `w` have an infinity. None meets the padding. */
function nonFinite(name: string, dtype: DType, layout: Layout, places: readonly number[]): Case {
  return test(`${dtype} ${layout}, infinities reach only their own windows, ${name}`, (context) => {
    const inputs = inputsFor(name, dtype).map(({ shape, size }, place) =>
      generated(dtype, shape, (at) => (places.includes(place) && at === Math.floor(size * 0.77) ? Infinity : 1)),
    );
    return agreesWithGradients(context, name, inputs, layout);
  });
}

const [FIRST, LAST] = ['channels first', 'channels last'] as const;

function sweep(): Case[] {
  const some = ['3×3', '1×1', 'everything uneven', 'depthwise', '7×7 on 3 channels, by 2', 'transposed 4×4, by 2'];
  return [
    ...Object.keys(CONVOLUTIONS).flatMap((name, i) => [
      rowCase(name, 'f32', FIRST),
      rowCase(name, 'f32', LAST),
      rowCase(name, 'f16', LAST),
      ...(i % 2 === 0 ? [rowCase(name, 'bf16', FIRST)] : []),
    ]),
    ...some.flatMap((name) => [
      rowCase(name, 'f64', FIRST),
      rowCase(name, 'f32', 'unaligned, with gaps'),
      rowCase(name, 'f16', 'unaligned, with gaps'),
      rowCase(name, 'f32', 'reversed'),
      epilogue(name, 'f32', FIRST),
      epilogue(name, 'f16', LAST),
    ]),
    ...['3×3, 64 channels', '3×3, by 2', '1×1', 'depthwise'].flatMap((name) => [
      repeated(name, 'f32', FIRST, 128),
      repeated(name, 'f32', LAST, 128),
      repeated(name, 'bf16', LAST, 128),
    ]),
    repeated('3×3, deep and small', 'f32', FIRST, 512),
    ...(['f32', 'f16', 'bf16', 'f64'] as const).flatMap((dtype) => [
      fractions('3×3', dtype),
      fractions('depthwise', dtype),
    ]),
    ...(['f32', 'f16'] as const).flatMap((dtype) => [
      nonFinite('3×3, odd channels', dtype, FIRST, [0, 1]),
      nonFinite('3×3, by 2', dtype, LAST, [1]),
      nonFinite('1×1, by 2', dtype, LAST, [0, 1, 2]),
      nonFinite('depthwise 5×5, by 2', dtype, FIRST, [1]),
      nonFinite('transposed, with gaps', dtype, LAST, [1, 2]),
    ]),
  ];
}

export function convCases(thorough: boolean): Case[] {
  const always = [rowCase('everything uneven', 'f32', FIRST)];
  if (thorough) return bothWays('conv', group('conv', sweep()));
  return [
    ...bothWays('conv', group('conv', always)),
    ...group('conv', [rowCase('depthwise', 'f32', LAST), epilogue('3×3', 'f16', LAST)]),
  ];
}
