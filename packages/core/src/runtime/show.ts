import { BYTES, partOf, VALUE_TYPE } from '../ir/dtype.js';
import { allAxes, showShape } from '../ir/shape.js';
import { decode } from '../ops/host-data.js';
import type { View } from '../steps/view.js';
import type { Handle } from './handle.js';
import { runtimeOf } from './runtime.js';

const SHOWN_WHOLE = 100;
const EDGE = 3;
/** Past this many values even at the edges, as with many short axes, none are shown. */
const MOST_SHOWN = 1296;

/** The fewest digits that still name the same `f32`. */
function showSingle(value: number): string {
  const digits = [1, 2, 3, 4, 5, 6, 7, 8].find((count) => Math.fround(Number(value.toPrecision(count))) === value);
  return String(Number(value.toPrecision(digits ?? 9)));
}

function showValues(x: View, peek: (byteOffset: number, byteLength: number) => Uint8Array): string {
  const { dtype, shape, strides, size } = x.form;
  const element = (offset: number): string => {
    const values = decode(Uint8Array.from(peek(offset * BYTES[dtype], BYTES[dtype])).buffer, dtype);
    if (dtype === 'bool') return String(values[0] !== 0);
    const [re, im] = [...values].map((value) =>
      VALUE_TYPE[partOf(dtype)] === 'f32' ? showSingle(value as number) : String(value),
    );
    return im === undefined ? re! : `${re}${im.startsWith('-') ? '' : '+'}${im}i`;
  };
  const show = (axis: number, offset: number): string => {
    const length = shape[axis];
    if (length === undefined) return element(offset);
    const shortened = size > SHOWN_WHOLE && length > 2 * EDGE;
    const places = shortened ? [...allAxes(EDGE), -1, ...allAxes(EDGE).map((i) => length - EDGE + i)] : allAxes(length);
    const parts = places.map((place) => (place < 0 ? '…' : show(axis + 1, offset + place * strides[axis]!)));
    return `[${parts.join(axis === shape.length - 1 ? ', ' : `,\n${' '.repeat(axis + 1)}`)}]`;
  };
  return size === 0 ? '[]' : show(0, x.offset);
}

/** The dtype, shape and device, and the values where they can be had without waiting. */
export function showBuffer(buffer: Handle): string {
  const runtime = runtimeOf(buffer);
  const { view } = buffer;
  const { backend } = runtime;
  const head = `DeviceBuffer<${view.dtype}, ${showShape(view.shape)}> on ${backend.info.backend} (${backend.info.name})`;
  if ((buffer.ended ?? buffer.storage.ended) !== null || runtime.closed) return `${head}, stale`;
  const shown = view.shape.reduce((count, length) => count * Math.min(length, 2 * EDGE), 1);
  if (runtime.launcher.faults.including(null, view.block) !== null) return head;
  if (!backend.peek || runtime.isDeferring || view.batch || view.block.memory.lent || shown > MOST_SHOWN) return head;
  return `${head}\n${showValues(view, (byteOffset, byteLength) => backend.peek!(view.block.ptr!, byteOffset, byteLength))}`;
}
