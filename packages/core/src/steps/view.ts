import { BYTES, type DType } from '../ir/dtype.js';
import { alignmentOf, formOf, type Form } from '../ir/form.js';
import { sameNumbers, type Shape } from '../ir/shape.js';
import type { Block } from '../memory/block.js';
import type { DynamicOffset } from './dynamic-offset.js';

/** Strided elements of a block: what operations take and give. It knows nothing of lifetimes. */
export class View {
  constructor(
    readonly form: Form,
    readonly block: Block,
    /** In elements. */
    readonly offset: number = 0,
    readonly dynamic: DynamicOffset | null = null,
    /** Shared by the views that stem from one `detach()`. */
    readonly detachment: object | null = null,
  ) {}

  get dtype(): DType {
    return this.form.dtype;
  }

  get shape(): Shape {
    return this.form.shape;
  }

  get byteOffset(): number {
    return this.offset * BYTES[this.form.dtype];
  }
}

/** Another view of the same block. */
export function restride(
  x: View,
  shape: Shape,
  strides: readonly number[],
  offset: number = x.offset,
  dtype: DType = x.dtype,
  dynamic: DynamicOffset | null = x.dynamic,
): View {
  const align = dynamic
    ? Math.min(alignmentOf(offset), alignmentOf(dynamic.granule / BYTES[dtype]))
    : alignmentOf(offset);
  return new View(formOf(dtype, shape, strides, align), x.block, offset, dynamic, x.detachment);
}

/** Whether two views are the same elements, position for position. */
export function sameElements(a: View, b: View): boolean {
  return (
    a.block === b.block &&
    a.offset === b.offset &&
    a.dtype === b.dtype &&
    a.dynamic?.key === b.dynamic?.key &&
    sameNumbers(a.shape, b.shape) &&
    sameNumbers(a.form.strides, b.form.strides)
  );
}

/** False only when the views certainly share no byte. */
export function mayOverlap(a: View, b: View): boolean {
  if (a.block.memory !== b.block.memory || a.form.size === 0 || b.form.size === 0) return false;
  if (a.block !== b.block || a.dynamic?.key !== b.dynamic?.key) return true;
  const start = (x: View): number => (x.offset + x.form.span.first) * BYTES[x.dtype];
  const end = (x: View): number => (x.offset + x.form.span.last + 1) * BYTES[x.dtype];
  return start(a) < end(b) && start(b) < end(a);
}
