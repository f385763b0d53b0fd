/** Dtypes and shapes at the level of types. */
import type { AnyDType, ComplexDType, DType } from '../ir/dtype.js';
import type { ComplexValue } from '../ir/host-value.js';
import type { Shape } from '../ir/shape.js';
import type { DeviceBuffer } from './buffer.js';

export type Dim1<N extends number> = [N];
export type Dim2<R extends number, C extends number> = [R, C];
export type Dim3<D extends number, R extends number, C extends number> = [D, R, C];

/** A shape that types do not follow. It is assignable to every shape, and every shape to it. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- no other type is assignable in both directions
export type UnknownShape = any;

/** A buffer of any dtype. `DeviceBuffer` alone stands for the real ones. */
export type AnyBuffer = DeviceBuffer<AnyDType>;

/** `Shape` itself says nothing, and so is unknown. */
type Fixed<S extends Shape> = number extends S['length'] ? UnknownShape : S;

/** A buffer's shape. That of a union, such as an element of an array of weights, is unknown. */
export type ShapeOf<B, Whole = B> =
  B extends DeviceBuffer<infer T, infer S>
    ? [Whole] extends [DeviceBuffer<T, S>]
      ? Fixed<S>
      : UnknownShape
    : UnknownShape;

/** A buffer with the dtype and the shape of another. */
export type Alike<B extends AnyBuffer> = DeviceBuffer<B['dtype'], ShapeOf<B>>;

type Unmapped = ArrayBufferView | ((...args: never[]) => unknown);

/** A tree with `Leaf` in the place of each buffer. */
export type Mapped<Tree, Leaf> = Tree extends AnyBuffer
  ? Leaf
  : Tree extends Unmapped
    ? Tree
    : Tree extends Map<infer Key, infer Item>
      ? Map<Key, Mapped<Item, Leaf>>
      : { [Key in keyof Tree]: Mapped<Tree[Key], Leaf> };

/** A tree's type may contain itself, so the search ends at a depth. */
type DTypesIn<Tree, Path extends unknown[] = []> =
  Tree extends DeviceBuffer<infer T>
    ? T
    : Tree extends Unmapped
      ? never
      : Path['length'] extends 8
        ? DType
        : Tree extends readonly (infer Item)[] | ReadonlyMap<unknown, infer Item>
          ? DTypesIn<Item, [...Path, 0]>
          : Tree extends object
            ? DTypesIn<Tree[keyof Tree], [...Path, 0]>
            : never;

/** Any of a tree's buffers. */
export type BufferIn<Tree> = [DTypesIn<Tree> & DType] extends [never]
  ? DeviceBuffer
  : DeviceBuffer<DTypesIn<Tree> & DType>;

/** A tree whose buffers have gained or lost an axis. */
export type Unshaped<Tree> =
  Tree extends DeviceBuffer<infer T>
    ? DeviceBuffer<T>
    : Tree extends Unmapped
      ? Tree
      : Tree extends Map<infer Key, infer Item>
        ? Map<Key, Unshaped<Item>>
        : { [Key in keyof Tree]: Unshaped<Tree[Key]> };

/** The lengths of a shape, as numbers even when the shape is unknown. */
export type Lengths<S extends Shape> = { readonly [Axis in keyof S]: S[Axis] & number };

/** A shape argument as a result's shape: a tuple of lengths, or unknown. */
export type Literal<S extends Shape> = number extends S['length']
  ? UnknownShape
  : number extends S[number]
    ? UnknownShape
    : -1 extends S[number]
      ? UnknownShape
      : [...S];

export type Reversed<S extends Shape> = S extends readonly [infer A extends number, infer B extends number]
  ? [B, A]
  : S extends readonly [infer A extends number, infer B extends number, infer C extends number]
    ? [C, B, A]
    : S extends readonly [] | readonly [number]
      ? S
      : UnknownShape;

/** The shape of a triangle: that of a vector is squared. */
export type AtLeastSquare<S extends Shape> = S extends readonly [infer N extends number] ? [N, N] : S;

type IsUnknown<S extends Shape> = 0 extends 1 & S ? true : number extends S['length'] ? true : false;

/** The shape of an element-wise result: known when both operands have the same one. */
export type Common<A extends Shape, B extends Shape> = true extends IsUnknown<A> | IsUnknown<B>
  ? UnknownShape
  : [Readonly<A>, Readonly<B>] extends [Readonly<B>, Readonly<A>]
    ? A
    : UnknownShape;

/** `never` for `never` alone. Unlike most conditional types, it accepts any value while `X` waits on a type parameter. */
type UnlessNever<X> = X extends unknown ? unknown : never;

/** Intersected with an argument: makes it unassignable when `Wrong` is known to be true, and not in generic code. */
export type RefusedIf<Wrong, Why extends string> = UnlessNever<Wrong extends true ? never : true> | Record<Why, never>;

/** Whether two tuples have literal lengths at one place from their ends that differ, and are not 1. */
type Clash<A, B> = [A, B] extends [readonly [...infer RestA, infer M], readonly [...infer RestB, infer N]]
  ? [(M & N) | ((M | N) & 1)] extends [never]
    ? true
    : Clash<RestA, RestB>
  : false;

export type Broadcasts<A extends Shape, B extends Shape> = RefusedIf<
  true extends IsUnknown<A> | IsUnknown<B> ? false : Clash<A, B>,
  'the shapes do not broadcast'
>;

type Last<S extends Shape> = S extends readonly [...number[], infer N] ? N : number;
type Rows<S extends Shape> = S extends readonly [infer N]
  ? N
  : S extends readonly [...number[], infer N, number]
    ? N
    : number;

/** Intersected with `matmul`'s argument: makes it unassignable when the inner sizes are known to differ. */
export type InnerSizesAgree<A extends Shape, B extends Shape> = true extends IsUnknown<A> | IsUnknown<B>
  ? unknown
  : [Last<A> & Rows<B>] extends [never]
    ? { 'matmul: inner sizes differ': [A, B] }
    : unknown;

export type Product<A extends Shape, B extends Shape> = true extends IsUnknown<A> | IsUnknown<B>
  ? UnknownShape
  : B extends readonly [number]
    ? A extends readonly [...infer Rest extends number[], number]
      ? Rest
      : UnknownShape
    : B extends readonly [number, infer N extends number]
      ? A extends readonly [...infer Rest extends number[], number]
        ? [...Rest, N]
        : UnknownShape
      : [A, B] extends [
            readonly [infer D extends number, infer M extends number, number],
            readonly [infer E, number, infer N extends number],
          ]
        ? [D, E] extends [E, D]
          ? [D, M, N]
          : UnknownShape
        : UnknownShape;

export type Float = 'f16' | 'bf16' | 'f32' | 'f64';

/** For each dtype, those that it promotes to. */
interface Above {
  bool: DType;
  u8: 'u8' | Above['u16'] | Above['i16'];
  u16: 'u16' | Above['u32'] | Above['i32'];
  u32: 'u32' | 'u64' | Above['i64'];
  u64: 'u64' | Float;
  i8: 'i8' | Above['i16'];
  i16: 'i16' | Above['i32'];
  i32: 'i32' | Above['i64'];
  i64: 'i64' | Float;
  f16: 'f16' | Above['f32'];
  bf16: 'bf16' | Above['f32'];
  f32: 'f32' | 'f64';
  f64: 'f64';
}

type Least<Candidates> = 'i16' extends Candidates
  ? 'i16'
  : 'i32' extends Candidates
    ? 'i32'
    : 'i64' extends Candidates
      ? 'i64'
      : 'f16' extends Candidates
        ? 'f64'
        : 'f32';

export type Promoted<A extends AnyDType, B extends AnyDType> = A extends DType
  ? B extends DType
    ? B extends Above[A]
      ? B
      : A extends Above[B]
        ? A
        : Least<Above[A] & Above[B]>
    : ComplexOf<A> extends 'c64'
      ? B
      : 'c128'
  : B extends 'f64' | 'c128'
    ? 'c128'
    : A;

export type ComplexOf<T extends AnyDType> = T extends 'f64' | 'c128' ? 'c128' : 'c64';
export type PartOf<T extends AnyDType> = T extends DType ? T : T extends 'c64' ? 'f32' : 'f64';

/** A loose dtype on either side passes, if some pair of its members would. */
export type FitsIn<Source, Target extends AnyDType> = RefusedIf<
  Source extends { readonly dtype: infer T extends AnyDType }
    ? [((T extends DType ? Above[T] : never) | ComplexOf<T> | 'c128') & Target] extends [never]
      ? true
      : false
    : false,
  'this would narrow the dtype; cast first'
>;

export type HoldsIndices<I> = RefusedIf<
  I extends { readonly dtype: Float | ComplexDType | 'bool' } | Float32Array | Float64Array ? true : false,
  'indices are integers'
>;

declare const STARTED: unique symbol;

/** A promise for work that has taken all it needs at the call, so that a `scope` may return it. */
export interface Started<T> extends Promise<T> {
  readonly [STARTED]?: true;
  then<A = T, B = never>(
    fulfilled?: ((value: T) => A | PromiseLike<A>) | null,
    // eslint-disable-next-line @typescript-eslint/no-explicit-any -- as in Promise
    rejected?: ((reason: any) => B | PromiseLike<B>) | null,
  ): Started<A | B>;
}

/** Types know an async function only by its result: a promise that is no read, nor a list as from `Promise.all`. */
export type Synchronous<R> = RefusedIf<
  [R] extends [never]
    ? false
    : R extends Promise<infer V>
      ? typeof STARTED extends keyof R
        ? false
        : [V] extends [readonly unknown[]]
          ? false
          : true
      : false,
  'await outside the scope, or use task. To return another promise, put it in an array'
>;

/** The dtype of a buffer combined with a JS value. */
export type WithValue<T extends AnyDType, V> = T extends 'bool'
  ? V extends boolean
    ? 'bool'
    : V extends bigint
      ? 'i64'
      : 'f32'
  : T;
export type FloatOf<T extends AnyDType> = T extends Float | ComplexDType ? T : T extends 'i64' | 'u64' ? 'f64' : 'f32';
export type NumberOf<T extends AnyDType> = T extends 'bool' ? 'i32' : T;
export type SumOf<T extends AnyDType> = T extends 'bool' | 'i8' | 'i16' ? 'i32' : T extends 'u8' | 'u16' ? 'u32' : T;

/** The typed array that `read` gives for each dtype. */
export interface ReadArray {
  bool: Uint8Array<ArrayBuffer>;
  i8: Int8Array<ArrayBuffer>;
  u8: Uint8Array<ArrayBuffer>;
  i16: Int16Array<ArrayBuffer>;
  u16: Uint16Array<ArrayBuffer>;
  i32: Int32Array<ArrayBuffer>;
  u32: Uint32Array<ArrayBuffer>;
  i64: BigInt64Array<ArrayBuffer>;
  u64: BigUint64Array<ArrayBuffer>;
  f16: Float32Array<ArrayBuffer>;
  bf16: Float32Array<ArrayBuffer>;
  f32: Float32Array<ArrayBuffer>;
  f64: Float64Array<ArrayBuffer>;
}

/** The typed array that `withHostView` lends for each dtype. The 16-bit floats appear as their bits. */
export interface MemoryArray extends Omit<ReadArray, 'f16' | 'bf16'> {
  f16: Uint16Array<ArrayBuffer>;
  bf16: Uint16Array<ArrayBuffer>;
}

/** One value of a dtype, as `item` and `toArray` give it. A `bool` is 0 or 1. */
export type Element<T extends DType> = ReadArray[T][number];

export type AnyElement<T extends AnyDType> = T extends DType ? Element<T> : ComplexValue;

export type Nested<V> = V | Nested<V>[];

export type NestedAs<V, S extends Shape> =
  true extends IsUnknown<S>
    ? Nested<V>
    : S extends readonly [number, ...infer Rest extends number[]]
      ? NestedAs<V, Rest>[]
      : V;

/** The dtype that `from` gives to some data. */
export type DTypeOfData<D> = D extends number
  ? 'f32'
  : D extends bigint
    ? 'i64'
    : D extends boolean
      ? 'bool'
      : D extends { readonly [Symbol.toStringTag]: infer Tag }
        ? DTypeOfTag<Tag>
        : D extends readonly (infer Item)[]
          ? [Item] extends [never]
            ? 'f32'
            : DTypeOfItems<D, Item>
          : DType;

/** Stops at data whose type nests without end. */
type DTypeOfItems<D, Item> = D extends Item ? DTypeOfData<Exclude<Item, readonly unknown[]>> : DTypeOfData<Item>;

type DTypeOfTag<Tag> = Tag extends 'Uint8ClampedArray'
  ? 'u8'
  : Tag extends `${'' | 'Big'}Int${infer Bits}Array`
    ? Extract<DType, `i${Bits}`>
    : Tag extends `${'' | 'Big'}Uint${infer Bits}Array`
      ? Extract<DType, `u${Bits}`>
      : Tag extends `Float${infer Bits}Array`
        ? Extract<DType, `f${Bits}`>
        : DType;

/** The shape that `from` gives to nested array literals. */
export type ShapeOfData<D, Outer extends Shape = []> = [D] extends [number | bigint | boolean | ComplexValue]
  ? Outer
  : [D] extends [readonly [infer First, ...unknown[]]]
    ? number extends (D & Shape)['length']
      ? UnknownShape
      : ShapeOfData<First, [...Outer, (D & Shape)['length']]>
    : UnknownShape;
