// Type-checked by types.test.ts, and never run.
import { concat, where } from '@custos/core';
import type { Device, DeviceBuffer, Dim1, Dim2, DType, Nested, Shape } from '@custos/core';
import { expectTypeOf } from 'vitest';

declare const device: Device;
declare const loose: DeviceBuffer;

const a = device.zeros([2, 3]);
const ints = device.arange(3);

expectTypeOf(await a.sum(0).toArray()).toEqualTypeOf<Nested<number>>();
expectTypeOf(await ints.cast('i64').toArray()).toEqualTypeOf<Nested<bigint>>();
expectTypeOf((await a.sum(0).toArray()) as number[]).toEqualTypeOf<number[]>();
expectTypeOf(device.zeros([3]).tril()).toEqualTypeOf<DeviceBuffer<'f32', [3, 3]>>();

// A dtype that is a type parameter stays one.
export function floats<T extends 'f32' | 'f64'>(x: DeviceBuffer<T>): DeviceBuffer<T> {
  const y = x.mul(2).div(x).exp().pow(2).clip(0, 1).gelu().floorDiv(3).matmul(x);
  x.assign(x.sub(y.mul(0.1)));
  return concat([where(x.gt(0), y, 0), where(x.lt(y), 1, x), where(x.isNaN(), x, y)]);
}
export function reduced<T extends 'f16' | 'f32'>(x: DeviceBuffer<T>): DeviceBuffer<T> {
  expectTypeOf(x.sum(0, { dtype: 'f64' }).dtype).toEqualTypeOf<'f64'>();
  return x.softmax().cumsum().sum(0).prod().mean().variance().std().logSumExp().max();
}
export function integers<T extends 'i32' | 'u8', S extends Shape>(x: DeviceBuffer<T, S>): DeviceBuffer<T, S> {
  a.take(x);
  return x.add(1).mod(7).shl(x);
}
expectTypeOf(ints.exp().dtype).toEqualTypeOf<'f32'>();
expectTypeOf(a.gt(0).mul(2).dtype).toEqualTypeOf<'f32'>();
expectTypeOf(where(a.gt(0), ints, a).dtype).toEqualTypeOf<'f32'>();

// What is sure to throw does not type-check.
// @ts-expect-error indices are integers
a.take(a);
// @ts-expect-error a mask holds no indices
a.take(a.gt(0));
// @ts-expect-error nor does a typed array of floats
a.takeAlongAxis(new Float32Array(2));
// @ts-expect-error indices are integers
a.put(a, 1, 0);
// @ts-expect-error indices are integers
a.scatterAdd(a, 1, 0);
// @ts-expect-error it would narrow
ints.assign(a.sum(0));
// @ts-expect-error it would narrow
a.assign(a.cast('f64'));
// @ts-expect-error it would narrow
ints.put([0], a.sum());
// @ts-expect-error the shapes do not broadcast
a.add(device.zeros([2, 4]));
// @ts-expect-error the shapes do not broadcast
a.lt(device.zeros([4, 5, 3]));
// @ts-expect-error the shapes do not broadcast
a.assign(device.zeros([2]));
// @ts-expect-error the shapes do not broadcast
a.clip(device.zeros([2]), null);
// @ts-expect-error the scope would end at the first await
void device.scope(async () => {});
// @ts-expect-error whatever it returns
void device.scope(async () => a.add(await a.sum().item()));
// @ts-expect-error a read too
void device.scope(async () => a.sum().item());

// What may work does, with loose types and type parameters too.
a.add(device.zeros([3])).add(device.zeros([5, 1, 3]));
a.mul(device.zeros([2, 1])).add(loose);
a.take(ints).take([0, 1]).take(0).take(loose).take(Int32Array.of(1));
expectTypeOf(a.assign(ints).assign(a.cast('f16')).assign(loose).assign(1)).toEqualTypeOf<typeof a>();
loose.assign(a.cast('f64'));
export function anything<T extends DType, U extends DType, S extends Shape, R extends Shape>(
  x: DeviceBuffer<T, S>,
  y: DeviceBuffer<U, R>,
): void {
  x.assign(x.add(y).mul(2)).put(y, y).take(y).scatterAdd(y, x);
}
export function biased<M extends number, N extends number>(
  x: DeviceBuffer<'f32', Dim2<M, N>>,
  bias: DeviceBuffer<'f32', Dim1<N>>,
): void {
  x.add(bias);
}
export function scoped<R>(fn: () => R): R {
  return device.scope(fn);
}
expectTypeOf(await device.scope(() => a.sum().item())).toEqualTypeOf<number>();
expectTypeOf(await device.scope(() => a.sum().item().then(String))).toEqualTypeOf<string>();
expectTypeOf(await device.scope(() => Promise.all([a.sum().item(), a.max().item()]))).toEqualTypeOf<[number, number]>();
expectTypeOf(device.scope(() => a.neg())).toEqualTypeOf<typeof a>();
device.scope(() => {});
device.scope(() => JSON.parse('1'));
device.scope(() => {
  throw new Error('never returns');
});
