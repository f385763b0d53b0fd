/** Every public operation, in each form that its gradient or batch rule tells apart; and a few whole programs. */
import {
  attention,
  barrier,
  checkpoint,
  concat,
  cond,
  linear,
  map,
  quantize,
  scan,
  stack,
  valueAndGrad,
  where,
} from '@custos/core';
import { avgPool, conv, convTranspose, maxPool, resize } from '@custos/core';
import type { Device, DeviceBuffer, DType, Quantized } from '@custos/core';
import { BINARY_NAMES, UNARY_NAMES } from '../oracle/functions.js';
import { sizeOf } from '../oracle/table.js';
import { ARRAY_OPERATIONS } from './array-table.js';

/**
 * Each word of `inputs` is a kind, and then a digit for the length of each axis. The kinds are `f`, floats within ±1;
 * `p`, positive ones; `i`, indices from -2 to 1; `n`, whole numbers from 0 to 3; and `b`, booleans.
 */
export type Row = readonly [inputs: string, run: (...inputs: DeviceBuffer[]) => DeviceBuffer];

export interface Input {
  readonly kind: 'float' | 'i32' | 'bool';
  readonly shape: number[];
  readonly values: number[];
}

/** The floats of one lane differ, lie clear of every corner, and are exact in `f32`. */
export function inputsOf([inputs]: Row, lane: number = 0): Input[] {
  let count = 31 * lane;
  return inputs.split(' ').map(([kind, ...digits]) => {
    const shape = digits.map(Number);
    const values = Array.from({ length: sizeOf(shape) }, () => {
      const k = (++count * 37) % 97;
      if (kind === 'f' || kind === 'p') return ((kind === 'f' && k % 5 < 2 ? -1 : 1) * (4 * k + 81)) / 512;
      return kind === 'b' ? Number(k % 5 < 3) : ((k % 7) % 4) - (kind === 'i' ? 2 : 0);
    });
    return { kind: kind === 'b' ? 'bool' : kind === 'i' || kind === 'n' ? 'i32' : 'float', shape, values };
  });
}

export function buffersFor(device: Device, row: Row, float: DType, lane: number = 0): DeviceBuffer[] {
  return inputsOf(row, lane).map(({ kind, shape, values }) =>
    device.from(values, { shape, dtype: kind === 'float' ? float : kind }),
  );
}

const rows = <Name extends string>(names: readonly Name[], make: (name: Name) => Record<string, Row>): object =>
  Object.assign({}, ...names.map(make)) as object;

const kindFor = (name: string): string =>
  /^(and|or|xor|not|shl|shr)$/.test(name) ? 'n' : /^(r?sqrt|log|log2|log10|pow)$/.test(name) ? 'p' : 'f';

/** Each row lies between a 0 and a 15, so that 4 bits hold it exactly. */
const exactly = (n: DeviceBuffer): Quantized =>
  quantize(n.pad([[0, 0], [1, 0]]).pad([[0, 0], [0, 1]], { value: 15 }).cast('f32'), { bits: 4, groupSize: 8 }); // prettier-ignore

const REDUCTIONS = ['sum', 'prod', 'mean', 'variance', 'std', 'logSumExp', 'max', 'min', 'argmax', 'argmin'] as const;

// prettier-ignore
export const OPERATIONS = Object.freeze<Record<string, Row>>({
  ...rows(UNARY_NAMES, (name) => ({ [name]: [`${kindFor(name)}4`, (x) => x[name as 'sin']()] })),
  ...rows(BINARY_NAMES, (name) => ({ [name]: [`${kindFor(name)}21 ${kindFor(name)}3`, (x, y) => x[name as 'div'](y)] })),
  acosh: ['p4', (x) => x.add(1).acosh()],
  nextAfter: ['f21 f3', (x, y) => x.nextAfter(y)],
  ...rows(['mul', 'div', 'maximum'], (name) => ({ [`${name}, by a number`]: ['f4', (x) => x[name as 'div'](0.3)] })),
  ...rows(['0', '1', '2', '3', '4', '-1'], (n) => ({ [`pow, to ${n}`]: ['f3', (x) => x.pow(Number(n))] })),
  'mul, of no axes': ['f f3', (x, y) => x.mul(y)],
  'mul, by itself': ['f3', (x) => x.mul(x)],
  'mul, by integers': ['f3 i21', (x, n) => x.mul(n)],
  'mul, of nothing': ['f20 f1', (x, y) => x.mul(y)],
  'gelu, tanh': ['f4', (x) => x.gelu({ approximate: 'tanh' })],
  clip: ['f23 f3 p21', (x, low, high) => x.clip(low, high)],
  'clip, by numbers': ['f6', (x) => x.clip(-0.5, 0.5)],
  where: ['b23 f3 f21', (test, x, y) => where(test, x, y)],
  map: ['f21 f3 b3', (x, y, test) => map([x, y], (a, b) => where(test, a.mul(b).tanh(), a.exp()).add(a.mul(b)))],

  ...rows(REDUCTIONS, (name) => ({
    [name]: ['f23', (x) => x[name as 'max']()],
    [`${name}, first axis`]: ['f32', (x) => x[name as 'max'](0)],
    [`${name}, outer axes kept`]: ['f222', (x) => x[name as 'max']([0, -1], { keepDims: true })],
    [`${name}, rows of one`]: ['f21', (x) => x[name as 'max'](1)],
    [`${name}, no rows`]: ['f02', (x) => x[name as 'max'](1)],
  })),
  ...rows(['sum', 'prod'], (name) => ({
    [`${name}, empty rows`]: ['f20', (x) => x[name](1)],
    [`${name}, in a dtype`]: ['n23', (x) => x[name](1, { dtype: 'u8' })],
  })),
  'mean, in a dtype': ['f23', (x) => x.mean(1, { dtype: x.dtype })],
  'prod, with zeros': ['f33', (x) => x.sub(x.detach().tril(-1)).prod(1)],
  ...rows(['variance', 'std'], (name) => ({ [`${name}, ddof`]: ['f23', (x) => x[name](1, { ddof: 1 })] })),
  ...rows(['any', 'all'], (name) => ({ [name]: ['b32', (x) => x[name](1)] })),
  ...rows(['softmax', 'logSoftmax', 'cumsum', 'sort', 'argsort'], (name) => ({
    [name]: ['f23', (x) => x[name as 'softmax']()],
    [`${name}, first axis`]: ['f32', (x) => x[name as 'softmax'](0)],
    [`${name}, rows of one`]: ['f21', (x) => x[name as 'softmax']()],
    [`${name}, empty rows`]: ['f20', (x) => x[name as 'softmax']()],
  })),
  'cumsum, flattened': ['f22', (x) => x.cumsum(null)],
  'cumsum, in a dtype': ['n23', (x) => x.cumsum(1, { dtype: 'u8' })],
  'sort, descending': ['f23', (x) => x.sort(1, { descending: true })],
  topK: ['f32', (x) => x.topK(2, 0).values],
  'topK, indices': ['f23', (x) => x.topK(2).indices],
  'topK, none': ['f23', (x) => x.topK(0).values],

  T: ['f213', (x) => x.T],
  mT: ['f222', (x) => x.mT],
  permute: ['f232', (x) => x.permute([1, 2, 0])],
  reshape: ['f23', (x) => x.reshape([3, -1])],
  'reshape, by a copy': ['f23', (x) => x.T.reshape([6])],
  broadcastTo: ['f21', (x) => x.broadcastTo([2, 2, 2])],
  'broadcastTo, nothing': ['f21', (x) => x.broadcastTo([2, 0])],
  squeeze: ['f131', (x) => x.squeeze()],
  unsqueeze: ['f3', (x) => x.unsqueeze(-1)],
  flip: ['f23', (x) => x.flip()],
  split: ['f24', (x) => x.split(2, 1).reduce((a, b) => a.mul(b))],
  slice: ['f33', (x) => x.slice([1], [null, null, -2])],
  'slice, one element': ['f23', (x) => x.slice(1, -1)],
  'slice, overlapping': ['f4', (x) => x.slice([1]).mul(x.slice([0, -1])).mul(x.slice(2))],
  'slice, nothing': ['f3', (x) => x.slice([2, 2])],
  bitcast: ['n22', (x) => x.bitcast('u32')],
  'bitcast, to bytes': ['n2', (x) => x.contiguous().bitcast('u8')],
  shallow: ['f2', (x) => x.shallow()],
  detach: ['f2', (x) => x.mul(x.detach())],
  barrier: ['f2', (x) => barrier(x.exp()).mul(x)],
  clone: ['f2', (x) => x.clone()],
  contiguous: ['f23', (x) => x.T.contiguous()],
  cast: ['f3', (x) => x.cast(x.dtype)],
  'cast, through integers': ['f3', (x) => x.mul(x.mul(5).cast('i32').cast(x.dtype))],

  with: ['f23 f2', (x, y) => x.with([null, [1]], y)],
  'with, a number': ['f23', (x) => x.with([1], 2)],
  'with, its own part': ['f4', (x) => x.with([[1]], x.slice([0, -1]))],
  pad: ['f12', (x) => x.pad([[1, 0], [0, 2]], { value: 2 })],
  roll: ['f23', (x) => x.roll([1, -1], [0, 1])],
  'roll, flattened': ['f23', (x) => x.roll(2)],
  tril: ['f223', (x) => x.tril()],
  triu: ['f23', (x) => x.triu(1)],
  'tril, of a vector': ['f3', (x) => x.tril()],
  concat: ['f21 f20 f22', (x, y, z) => concat([x, y, z, x], 1)],
  'concat, flattened': ['f22 f', (x, y) => concat([x, y], null)],
  stack: ['f2 f2', (x, y) => stack([x, y, x], -1)],

  take: ['f22 i3', (x, i) => x.take(i, 0)],
  'take, a matrix of indices': ['f231 i22', (x, i) => x.take(i, 1)],
  'take, one index': ['f23 i', (x, i) => x.take(i, 1)],
  'take, flattened': ['f22 i3', (x, i) => x.take(i)],
  'take, twice': ['f32 i2 i', (x, i, j) => x.take(i, 0).mul(x.take(j, 0))],
  'take, nothing': ['f22 i0', (x, i) => x.take(i, 1)],
  takeAlongAxis: ['f23 i24', (x, i) => x.takeAlongAxis(i)],
  'takeAlongAxis, one a row': ['f23 i21', (x, i) => x.takeAlongAxis(i)],
  'takeAlongAxis, shared indices': ['f32 i21', (x, i) => x.takeAlongAxis(i, 0)],
  'takeAlongAxis, a shared row': ['f13 i22', (x, i) => x.takeAlongAxis(i)],
  scatterAdd: ['f22 i3 f32', (x, i, y) => x.scatterAdd(i, y, 0)],
  'scatterAdd, broadcast': ['f23 i22 f2', (x, i, y) => x.scatterAdd(i, y, 1)],
  'scatterAdd, a number': ['f3 i4', (x, i) => x.scatterAdd(i, 2)],
  oneHot: ['n2', (n) => n.oneHot(4)],
  ...ARRAY_OPERATIONS,

  ...rows(
    ['f3 f3', 'f3 f32', 'f23 f3', 'f23 f32', 'f13 f31', 'f21 f12', 'f20 f02', 'f02 f22', 'f2 f222', 'f222 f2',
      'f222 f22', 'f22 f222', 'f212 f22', 'f22 f221', 'f222 f222', 'f2112 f222'],
    (inputs) => ({ [`matmul, ${inputs}`]: [inputs, (a, b) => a.matmul(b)] }),
  ),
  'matmul, left transposed': ['f32 f32', (a, b) => a.T.matmul(b)],
  'matmul, right transposed': ['f223 f23', (a, b) => a.matmul(b.T)],
  'matmul, both transposed': ['f222 f222', (a, b) => a.mT.matmul(b.mT)],
  'matmul, by itself': ['f23', (a) => a.matmul(a.T)],

  conv: ['f2132 f2122 f2', (x, w, bias) => conv(x, w, { bias, stride: [2, 1], padding: [1, 0] })],
  'conv, groups': ['f143 f422 f4', (x, w, bias) => conv(x, w, { bias, groups: 2, dilation: 2 })],
  'conv, no images': ['f013 f212', (x, w) => conv(x, w)],
  convTranspose: ['f222 f222 f4', (x, w, bias) => convTranspose(x, w, { bias, stride: 2, padding: 1, outputPadding: 1, groups: 2 })],
  maxPool: ['f1133', (x) => maxPool(x, 2, { stride: [1, 2], padding: [0, 1] })],
  avgPool: ['f124', (x) => avgPool(x, 3, { stride: 2, padding: 1, ceil: true, includePadding: false })],
  resize: ['f1123', (x) => resize(x, [3, 2])],
  'resize, nearest': ['f123', (x) => resize(x, [4], { mode: 'nearest' })],
  'matmul, in a dtype': ['n23 n32', (a, b) => a.mul(40).cast('i8').matmul(b.cast('i8'), { dtype: 'i32' })],

  linear: ['f23 f23 f2', (x, w, bias) => linear(x, w, { bias })],
  'linear, one row': ['f3 f23 f2', (x, w, bias) => linear(x, w, { bias })],
  'linear, a stack, transposed': ['f232 f32', (x, w) => linear(x.mT, w.T)],
  'linear, no inputs': ['f20 f20 f2', (x, w, bias) => linear(x, w, { bias })],
  'linear, no rows': ['f02 f22 f2', (x, w, bias) => linear(x, w, { bias })],
  'linear, quantised': ['f28 n26 f2', (x, n, bias) => linear(x, exactly(n), { bias })],
  quantize: ['n26', (n) => exactly(n).dequantize()],
  'quantize, take': ['n26 i3', (n, i) => exactly(n).take(i)],

  attention: ['f1222 f1132 f1131', (q, k, v) => attention(q, k, v, { causal: true })],
  'attention, with a float mask': ['f2111 f2131 f2131 f3 n2', (q, k, v, mask, keyLength) =>
    attention(q, k, v, { mask, keyLength })],
  'attention, in a window': ['f1131 f1131 f1131 b33 i1', (q, k, v, mask, queryOffset) =>
    attention(q, k, v, { mask, queryOffset, window: 2, scale: 3 })],
  'attention, to itself': ['f1122', (x) => attention(x, x, x)],
});

// prettier-ignore
export const PROGRAMS = Object.freeze<Record<string, Row>>({
  "a network's gradients for one example": ['f23 f34 f2 n1', (first, second, x, label) => {
    const loss = (): DeviceBuffer => x.matmul(first).tanh().matmul(second).logSoftmax().take(label).neg().sum();
    return concat(valueAndGrad(loss, [first, second]).grads, null);
  }],
  'a recurrent network by scan': ['f22 f2 f32', (weight, start, xs) => {
    const step = (h: DeviceBuffer, x: DeviceBuffer): [DeviceBuffer, DeviceBuffer] => [h.matmul(weight).add(x).tanh(), h];
    return concat(scan(step, start, xs, { reverse: true }), null);
  }],
  'a checkpointed block': ['f23 f33', (x, weight) =>
    checkpoint((h: DeviceBuffer) => h.matmul(weight).gelu().softmax().add(h))(x.exp())],
  'cond, with NaN in the branch not taken': ['f1 f3', (x, y) =>
    cond(x.gt(0), () => x.sqrt().mul(y), () => x.neg().log().mul(y))],
});
