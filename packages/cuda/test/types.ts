// Type-checked, and never run.
import type { Allocatable, Continuous, CUDA, Managed, Memcpy, Memory, Memset } from '../dist/index.js';

declare const device: CUDA;
const buffer = device.zeros([4]);
const array = device.array({ width: 4, dtype: 'f32' });
const integers = device.array({ width: 4, dtype: 'i32' });

device satisfies Allocatable;
buffer satisfies Memory & Memcpy<'f32'> & Memset & Continuous<'f32'> & Managed;
array satisfies Memory & Memcpy<'f32'> & Memset;

buffer.copyFrom(array).copyTo(array);
array.copyFrom(device.register(new Float32Array(4))).copyTo(buffer);
array.copyTo(new Float32Array(4)) satisfies Promise<void>;
device.memoryType(array);
device.kernel('', { name: 'sample' }).launch([array.texture(), buffer], { grid: [1] });

// @ts-expect-error another dtype
buffer.copyFrom(integers);
// @ts-expect-error another dtype
integers.copyFrom(buffer);
// @ts-expect-error another dtype
integers.copyFrom(array);
// @ts-expect-error another dtype
integers.copyTo(new Float32Array(4));
