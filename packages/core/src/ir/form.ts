import { BoundedList } from './bounded-list.js';
import { BYTES, isComplex, type DType } from './dtype.js';
import { ShapeError } from './errors.js';
import { MAX_ALIGN } from './kernel.js';
import { contiguousStrides, sameNumbers, showShape, sizeOf, type Shape } from './shape.js';
import { overlaps, spanOf, type Span } from './span.js';

/** Until then, no operation need look for complex arguments, which would be a tenth of a small one's time. */
export let hasMadeComplex = false;

/**
 * All of a strided view but its memory and exact offset. Forms are interned, so that a lowering is remembered under
 * their identity. The table is bounded: two equal forms are almost always one object, but not always.
 */
export class Form {
  readonly size: number;
  readonly bytes: number;
  readonly contiguous: boolean;
  readonly isComplex: boolean;
  /** Whether several positions are one element, as after a broadcast or in sliding windows. */
  readonly repeats: boolean;
  readonly span: Span;
  /** The same form at the best alignment. */
  readonly aligned: Form;
  /** For users, since every buffer of this form shares it. V8 reads a frozen array slowly, so `shape` is a plain one. */
  readonly frozenShape: Shape;

  constructor(
    /** It may be complex too. The type leaves that out, since only operations with a rule for it get such a form. */
    readonly dtype: DType,
    readonly shape: Shape,
    /** 0 on axes of length 1, and everywhere in an empty form. */
    readonly strides: readonly number[],
    readonly align: number,
  ) {
    const dense = contiguousStrides(shape);
    this.size = sizeOf(shape);
    this.bytes = this.size * BYTES[dtype];
    this.isComplex = isComplex(dtype);
    hasMadeComplex ||= this.isComplex;
    this.contiguous = this.size === 0 || shape.every((length, axis) => length === 1 || strides[axis] === dense[axis]);
    this.repeats = !this.contiguous && overlaps(shape, strides);
    this.frozenShape = Object.freeze([...shape]);
    this.span = spanOf(shape, strides);
    this.aligned = align === MAX_ALIGN ? this : formOf(dtype, shape, strides, MAX_ALIGN);
  }
}

const MAX_FORMS = 1 << 14;
const forms = new Map<number, Form[]>();
const interned = new BoundedList<{ readonly hash: number; readonly form: Form }>(MAX_FORMS);

export function formOf(dtype: DType, shape: Shape, strides: readonly number[], align: number): Form {
  const empty = shape.includes(0);
  let hash = align;
  for (let axis = 0; axis < shape.length; axis++) {
    const stride = empty || shape[axis] === 1 ? 0 : strides[axis]!;
    hash = (Math.imul(hash, 0x01000193) + Math.imul(shape[axis]!, 8191) + stride) & 0x3fffffff;
  }
  const bucket = forms.get(hash);
  for (let i = 0; bucket !== undefined && i < bucket.length; i++) {
    const form = bucket[i]!;
    if (form.dtype !== dtype || form.align !== align || !sameNumbers(form.shape, shape)) continue;
    let axis = empty ? shape.length : 0;
    while (axis < shape.length && (shape[axis] === 1 || form.strides[axis] === strides[axis])) axis++;
    if (axis === shape.length) return form;
  }
  const [lengths, canonical]: [number[], number[]] = [[], []];
  for (let axis = 0; axis < shape.length; axis++) {
    lengths.push(shape[axis]! + 0);
    canonical.push(empty || shape[axis] === 1 ? 0 : strides[axis]! + 0);
  }
  const form = new Form(dtype, lengths, canonical, align);
  forms.set(hash, [...(forms.get(hash) ?? []), form]);
  const evicted = interned.add({ hash, form });
  if (evicted) {
    const rest = forms.get(evicted.hash)!.filter((other) => other !== evicted.form);
    if (rest.length > 0) forms.set(evicted.hash, rest);
    else forms.delete(evicted.hash);
  }
  return form;
}

export function denseForm(dtype: DType, shape: Shape): Form {
  return formOf(dtype, shape, contiguousStrides(shape), MAX_ALIGN);
}

/** The greatest power of two, up to `MAX_ALIGN`, that divides an offset. */
export function alignmentOf(offset: number): number {
  const low = Math.abs(offset) % MAX_ALIGN;
  return low === 0 ? MAX_ALIGN : low & -low;
}

/** The strides that read `form` as `shape`. */
export function broadcastStrides(op: string, form: Form, shape: Shape): number[] {
  const added = shape.length - form.shape.length;
  const strides: number[] = [];
  let fits = added >= 0;
  for (let axis = 0; axis < shape.length && fits; axis++) {
    fits = axis < added || form.shape[axis - added] === 1 || form.shape[axis - added] === shape[axis];
    strides.push(axis < added ? 0 : form.strides[axis - added]!);
  }
  if (!fits) {
    throw new ShapeError(`${op}: cannot broadcast ${showShape(form.shape)} to ${showShape(shape)}`);
  }
  return strides;
}
