import { BYTES, type DType } from '../ir/dtype.js';
import { alignmentOf, formOf, type Form } from '../ir/form.js';
import { contiguousStrides, sameNumbers, type Shape } from '../ir/shape.js';
import type { Block } from '../memory/block.js';
import type { DynamicOffset } from './dynamic-offset.js';

export interface Batch {
  /** The call of `vmap`. */
  readonly owner: { readonly ended: boolean };
  /** With the lanes as its first axis. */
  readonly whole: View;
}

/** Strided elements of a block: what operations take and give. It knows nothing of lifetimes. */
export class View {
  /** What the innermost tape that follows it knows of it. A table would take much of a gradient's time on the host. */
  variable: object | null = null;

  constructor(
    readonly form: Form,
    readonly block: Block,
    /** In elements. */
    readonly offset: number = 0,
    readonly dynamic: DynamicOffset | null = null,
    /** Shared by the views that stem from one `detach()`. */
    readonly detachment: object | null = null,
    /** Set where the view only has the form of one lane of a `vmap`, and stands for them all. */
    readonly batch: Batch | null = null,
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

/** The same elements under another identity, by which transformations tell values apart. */
export function alias(x: View, detachment: object | null = x.detachment): View {
  return new View(x.form, x.block, x.offset, x.dynamic, detachment);
}

/** With an axis for each `vmap` that it is batched by. */
export function allLanes(x: View): View {
  return x.batch === null ? x : allLanes(x.batch.whole);
}

/** The first entry along the first axis. */
export function firstRow(x: View): View {
  const shape = x.shape.slice(1);
  return restride(x, shape, x.shape[0] === 0 ? contiguousStrides(shape) : x.form.strides.slice(1));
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
  // A lane's form tells only of the first lane.
  if (a.block !== b.block || a.dynamic?.key !== b.dynamic?.key || a.batch?.owner !== b.batch?.owner) return true;
  const start = (x: View): number => (x.offset + x.form.span.first) * BYTES[x.dtype];
  const end = (x: View): number => (x.offset + x.form.span.last + 1) * BYTES[x.dtype];
  return start(a) < end(b) && start(b) < end(a);
}
