// Type-checked by types.test.ts, and never run.
import { concat, customGrad, map, valueAndGrad, where } from '@custos/core';
import type { Device, DeviceBuffer, Dim1, Dim2, Dim3, DType, Rng, Scalar, Shape } from '@custos/core';
import { expectTypeOf } from 'vitest';

declare const device: Device;
declare const n: number;

const a = device.zeros([2, 3]);
const b = device.ones([3, 4]);
const ints = device.arange(0, 6);

expectTypeOf(
  device.from([
    [1, 2],
    [3, 4],
  ]),
).toEqualTypeOf<DeviceBuffer<'f32', [2, 2]>>();
expectTypeOf(device.from([true]).dtype).toEqualTypeOf<'bool'>();
expectTypeOf(device.from([1n]).dtype).toEqualTypeOf<'i64'>();
expectTypeOf(device.from(new Uint16Array(6), { shape: [2, 3] })).toEqualTypeOf<DeviceBuffer<'u16', Dim2<2, 3>>>();
expectTypeOf(device.from([1, 2], { dtype: 'f64' })).toEqualTypeOf<DeviceBuffer<'f64', Dim1<2>>>();
expectTypeOf(a.matmul(b)).toEqualTypeOf<DeviceBuffer<'f32', [2, 4]>>();
expectTypeOf(a.T).toEqualTypeOf<DeviceBuffer<'f32', [3, 2]>>();
expectTypeOf(a.reshape([1, 2, 3]).matmul(b)).toEqualTypeOf<DeviceBuffer<'f32', Dim3<1, 2, 4>>>();
expectTypeOf(a.add(a).mul(2).exp().softmax()).toEqualTypeOf<DeviceBuffer<'f32', [2, 3]>>();
expectTypeOf(a.lt(1)).toEqualTypeOf<DeviceBuffer<'bool', [2, 3]>>();
expectTypeOf(a.clip(0, 1)).toEqualTypeOf<DeviceBuffer<'f32', [2, 3]>>();
expectTypeOf(a.shape[1]).toEqualTypeOf<3>();
expectTypeOf(a.sum().shape[0]).toExtend<number | undefined>();
expectTypeOf(ints.div(2).dtype).toEqualTypeOf<'f32'>();
expectTypeOf(ints.add(a).dtype).toEqualTypeOf<'f32'>();
expectTypeOf(ints.add(ints.cast('u32')).dtype).toEqualTypeOf<'i64'>();
expectTypeOf(a.cast('f16').add(a.cast('bf16')).dtype).toEqualTypeOf<'f32'>();
expectTypeOf(ints.cast('u8').sum().dtype).toEqualTypeOf<'u32'>();
expectTypeOf(where(a.gt(0), a, 0).dtype).toEqualTypeOf<'f32'>();
expectTypeOf(concat([a, a.T.T]).dtype).toEqualTypeOf<'f32'>();
expectTypeOf(map([a, a], (x, y) => where(x.lt(y), x.mul(y).tanh(), 0)).dtype).toEqualTypeOf<'f32'>();
expectTypeOf(await a.read()).toExtend<Float32Array>();
expectTypeOf(await a.toArray()).toEqualTypeOf<number[][]>();
expectTypeOf(await a.sum().item()).toEqualTypeOf<number>();
expectTypeOf(await ints.cast('i64').max().item()).toEqualTypeOf<bigint>();

// @ts-expect-error the inner sizes differ
a.matmul(device.zeros([4, 5]));
// @ts-expect-error the shape is another
const _wrongShape: DeviceBuffer<'f32', [3, 2]> = a;
// @ts-expect-error the dtype is another
const _wrongDType: DeviceBuffer<'f32'> = ints;
// @ts-expect-error a creation's dtype comes from its options, never from the annotation
const _inferred: DeviceBuffer<'i32'> = device.zeros([2]);
// @ts-expect-error the dtypes differ
a.copyFrom(ints);
// @ts-expect-error the dtypes differ
a.copyFrom(new Float64Array(6));
// @ts-expect-error there is no such dtype
a.cast('float32');

// Shapes that types do not follow go anywhere.
let c = device.zeros([8, 2]);
c = c.sum(0);
c = c.add(device.zeros([2]));
c = device.zeros([n, 8]).matmul(c);
c = c.reshape([-1]).slice([1]);
c = device.from((await c.toArray()) as number[][]);
c.copyFrom(new Float32Array(16));
const _general: DeviceBuffer<DType, Shape>[] = [a, ints, c];

function loosely(x: DeviceBuffer, w: DeviceBuffer): DeviceBuffer {
  return x.matmul(w.T).add(x).relu().sum(1);
}
function generically<S extends Shape>(x: DeviceBuffer<'f32', S>): DeviceBuffer<'f32', S> {
  return x.mul(2).tanh();
}
loosely(generically(a), b);

const step = device.compile(
  (x: DeviceBuffer<'f32'>, { rate }: { rate: Scalar }) => {
    const { value, grads } = valueAndGrad(() => x.matmul(b).mean(), { b });
    expectTypeOf(grads.b).toEqualTypeOf<typeof b>();
    b.assign(b.sub(rate.mul(2).mul(grads.b)));
    return value;
  },
  { frozen: true },
);
expectTypeOf(step(a, { rate: 0.1 }).dtype).toEqualTypeOf<'f32'>();
// @ts-expect-error a number is missing
step(a, {});

const cube = customGrad(
  (x) => ({ value: x.pow(3), saved: [x] as const }),
  (g, [x]) => [g.mul(x.pow(2)).mul(3)],
);
valueAndGrad(() => cube(a).sum(), [a]).grads[0].add(1);

// Weights of different shapes in one array or record have a union for their type.
const weights = [a, b, device.zeros([4])];
const slopes = valueAndGrad(() => a.sum(), weights).grads;
weights.forEach((weight, i) => weight.assign(weight.sub(slopes[i]!.mul(0.1))));
weights[0] = weights[0]!.clone().softmax().clip(0, 1);
weights.reduce((hidden, weight) => hidden.matmul(weight).add(weight.cast('f32')), a.sum(0));
device.compile((rate: Scalar) => weights.map((weight) => rate.mul(weight)), { frozen: true });

class Layer {
  rate = 0.1;
  constructor(readonly weight: DeviceBuffer<'f32'>) {}
}
const live = device.compile((rate: number, layer: Layer) => layer.weight.mul(rate));
expectTypeOf(live(1, new Layer(a)).dtype).toEqualTypeOf<'f32'>();
expectTypeOf(live.traces).toEqualTypeOf<number>();
expectTypeOf(live.prepare(1, new Layer(a))).toEqualTypeOf<Promise<void>>();
device.compile((_rng: Rng, _name: string, _flags: boolean[], _all: typeof weights) => 0, { frozen: true });
// @ts-expect-error only a frozen function gets Scalars
device.compile((rate: Scalar) => a.mul(rate));
// @ts-expect-error nested ones too
device.compile((settings: { rates: Scalar[] }) => a.mul(settings.rates[0]!));
// @ts-expect-error a frozen function gets no numbers
device.compile((rate: number) => a.mul(rate), { frozen: true });
// @ts-expect-error nor in an instance's fields
device.compile((layer: Layer) => layer.weight, { frozen: true });
export function compiledDouble<T extends DType>(x: DeviceBuffer<T>): DeviceBuffer<T> {
  return x.device.compile((y: DeviceBuffer<T>) => y.add(y))(x);
}

export function doubled<T extends DType, S extends Shape>(x: DeviceBuffer<T, S>): DeviceBuffer<T, S> {
  return x.add(x);
}
export function layer<M extends number, K extends number, N extends number>(
  x: DeviceBuffer<'f32', Dim2<M, K>>,
  w: DeviceBuffer<'f32', Dim2<K, N>>,
): DeviceBuffer<'f32', Dim2<M, N>> {
  // @ts-expect-error N is not M
  w.matmul(x);
  return x.matmul(w).relu();
}
export function shapeless(x: DeviceBuffer<'f32', Shape>): typeof a {
  return x.add(1).exp();
}
expectTypeOf(map([a, ints], (x, i) => x.mul(i)).dtype).toEqualTypeOf<'f32'>();
