// Type-checked by types.test.ts, and never run.
import { complex, concat, valueAndGrad } from '@custos/core';
import type { AnyBuffer, ComplexValue, Device, DeviceBuffer, DType } from '@custos/core';
import { fft, irfft, rfft } from '@custos/core/fft';
import { expectTypeOf } from 'vitest';

declare const device: Device;
declare const loose: DeviceBuffer;
declare const any: AnyBuffer;

const x = device.zeros([3]);
const z = complex(x, 1);

expectTypeOf(z).toEqualTypeOf<DeviceBuffer<'c64', [3]>>();
expectTypeOf(z.mul(z).exp().conj().div(2).add({ re: 0, im: 1 })).toEqualTypeOf<DeviceBuffer<'c64', [3]>>();
expectTypeOf(x.mul(z)).toEqualTypeOf<DeviceBuffer<'c64', [3]>>();
expectTypeOf(z.add(x.cast('f64')).dtype).toEqualTypeOf<'c128'>();
expectTypeOf(z.imag).toEqualTypeOf<DeviceBuffer<'f32', [3]>>();
expectTypeOf([z.abs().dtype, z.angle().dtype, z.std().dtype]).toEqualTypeOf<'f32'[]>();
expectTypeOf([z.sum().dtype, z.matmul(x).dtype, concat([z, z]).T.dtype]).toEqualTypeOf<'c64'[]>();
expectTypeOf(z.eq(0).dtype).toEqualTypeOf<'bool'>();
expectTypeOf(await z.item()).toEqualTypeOf<ComplexValue>();
expectTypeOf(await z.toArray()).toEqualTypeOf<ComplexValue[]>();
expectTypeOf(await z.read()).toEqualTypeOf<Float32Array<ArrayBuffer>>();
expectTypeOf(device.from([{ re: 1, im: 2 }])).toEqualTypeOf<DeviceBuffer<'c64', [1]>>();
expectTypeOf(device.eye(2, { dtype: 'c128' })).toEqualTypeOf<DeviceBuffer<'c128', [2, 2]>>();
expectTypeOf(valueAndGrad(() => z.abs().sum(), { z }).grads.z).toEqualTypeOf<typeof z>();
expectTypeOf(await any.sum().item()).toEqualTypeOf<number | bigint | ComplexValue>();

expectTypeOf(fft(x)).toEqualTypeOf<DeviceBuffer<'c64', [3]>>();
expectTypeOf(irfft(rfft(x.cast('f64'))).dtype).toEqualTypeOf<'f64'>();

// @ts-expect-error: complex numbers have no order
z.lt(1);
// @ts-expect-error: likewise
z.max();
// @ts-expect-error: it would lose the imaginary parts
x.assign(z);
// @ts-expect-error: its input is real
rfft(z);

// What does not name a complex dtype has none.
expectTypeOf(loose.dtype).toEqualTypeOf<DType>();
expectTypeOf(await loose.mul(loose).abs().sum().item()).toEqualTypeOf<number | bigint>();
expectTypeOf<ReturnType<Device['zeros']>['dtype']>().toEqualTypeOf<DType>();
expectTypeOf<ReturnType<Device['from']>['dtype']>().toEqualTypeOf<DType>();
export const mixed = (['add', 'maximum'] as const).map((name) => loose[name](loose));
