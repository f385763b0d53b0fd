/** Constant arrays, computed on the host. */
import { partOf, type DType } from '../ir/dtype.js';
import { denseForm } from '../ir/form.js';
import { sizeOf, type Shape } from '../ir/shape.js';
import { bytesOf } from '../ir/typed-array.js';
import { hostArray } from '../ops/host-data.js';
import type { Sink } from '../steps/sink.js';
import { View } from '../steps/view.js';

/** The host keeps the latest tables, up to this many bytes. */
const KEPT_BYTES = 2 ** 25;
const kept = new Map<string, Uint8Array>();

/** A dense array whose floats `fill` writes. `key` stands for `fill`. */
export function table(sink: Sink, key: string, dtype: DType, shape: Shape, fill: (floats: Float64Array) => void): View {
  const form = denseForm(dtype, shape);
  const floats = denseForm(partOf(dtype), [sizeOf(shape) * (form.isComplex ? 2 : 1)]);
  const name = `${key} ${dtype} ${shape.join()}`;
  let bytes = kept.get(name);
  if (bytes === undefined) {
    const values = hostArray('fft', floats.dtype, floats.size);
    fill(values as Float64Array);
    bytes = bytesOf(values);
  }
  kept.delete(name);
  kept.set(name, bytes);
  let total = [...kept.values()].reduce((sum, { length }) => sum + length, 0);
  for (const [oldest, { length }] of kept) {
    if (total <= KEPT_BYTES) break;
    kept.delete(oldest);
    total -= length;
  }
  return new View(form, sink.upload(floats, bytes).block);
}
