/** Writes one of cuDNN's graphs as the list of descriptors that the addon builds. */
import { BYTES, contiguousStrides } from '@custos/core/backend';
import type { NativeDescriptor, NativeGraph } from '../native.js';
import { alignmentOf, type Located } from '../stages.js';
import { ATTRIBUTES, DATA_TYPES, KINDS, POINTWISE_MODES, REDUCERS, TYPES } from './constants.js';

const TYPE_NAMES = { f32: 'FLOAT', f16: 'HALF', bf16: 'BFLOAT16', i32: 'INT32', bool: 'BOOLEAN' } as const;

export type TensorType = keyof typeof TYPE_NAMES;
export type Shape = readonly number[];

export interface Tensor {
  /** Its place among the descriptors. */
  readonly place: number;
  readonly shape: Shape;
  readonly strides: Shape;
}

type Value = number | Shape | { readonly place: number };
export type Attributes = { readonly [Name in keyof typeof ATTRIBUTES]?: Value | undefined };

/** The addon numbers the tensors in memory from 1, and the constants after them. */
const FIRST_VIRTUAL_ID = 1000;

export const dataType = (dtype: TensorType): number => DATA_TYPES[TYPE_NAMES[dtype]];

const swapped = (values: Shape): Shape => values.with(-2, values.at(-1)!).with(-1, values.at(-2)!);

export class Graph {
  /** In memory, in the order in which the plan takes their addresses. */
  readonly arrays: Located[] = [];
  readonly #bytes: number[] = [];
  readonly #constants: { readonly bits: number; readonly id: number[] }[] = [];
  readonly #descriptors: NativeDescriptor[] = [];
  readonly #operations: number[] = [];

  /** `anySizes` asks for kernels that take the sizes as parameters. */
  finish(anySizes: boolean): NativeGraph {
    this.#constants.forEach(({ id }, place) => id.push(this.arrays.length + place + 1));
    this.describe('OPERATIONGRAPH', {
      OPERATIONGRAPH_OPS: this.#operations,
      OPERATIONGRAPH_HANDLE: 0,
      OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED: anySizes ? 1 : undefined,
    });
    return { descriptors: this.#descriptors, bytes: this.#bytes, constants: this.#constants.map(({ bits }) => bits) };
  }

  describe(kind: keyof typeof KINDS, given: Attributes): { readonly place: number } {
    const attributes = Object.entries(given).flatMap(([key, value]) => {
      if (value === undefined) return [];
      const [name, type = 'BACKEND_DESCRIPTOR'] = ATTRIBUTES[key as keyof Attributes];
      const values = typeof value === 'number' ? [value] : 'place' in value ? [value.place] : value;
      return { name, type: TYPES[type], values };
    });
    return { place: this.#descriptors.push({ kind: KINDS[kind], attributes }) - 1 };
  }

  operation(kind: keyof typeof KINDS, attributes: Attributes): void {
    this.#operations.push(this.describe(kind, attributes).place);
  }

  inMemory(array: Located, shape: Shape, strides: Shape): Tensor {
    const span = shape.reduce((sum, length, axis) => sum + (length - 1) * strides[axis]!, 1);
    this.#bytes.push(span * BYTES[array.dtype]);
    const attributes = { TENSOR_UNIQUE_ID: this.arrays.push(array), TENSOR_BYTE_ALIGNMENT: alignmentOf(array) };
    return this.#tensor(array.dtype as TensorType, shape, strides, attributes);
  }

  /** With its last two axes exchanged. */
  transposedInMemory(array: Located, shape: Shape, strides: Shape): Tensor {
    return this.inMemory(array, swapped(shape), swapped(strides));
  }

  virtual(shape: Shape, dtype: TensorType = 'f32', strides: Shape = contiguousStrides(shape)): Tensor {
    const id = FIRST_VIRTUAL_ID + this.#descriptors.length;
    return this.#tensor(dtype, shape, strides, { TENSOR_UNIQUE_ID: id, TENSOR_IS_VIRTUAL: 1 });
  }

  constant(value: number, dtype: 'f32' | 'i32' = 'f32'): Tensor {
    const [bits] = new Uint32Array((dtype === 'f32' ? Float32Array : Int32Array).of(value).buffer);
    const id: number[] = [];
    this.#constants.push({ bits: bits!, id });
    return this.#tensor(dtype, [1, 1, 1, 1], [1, 1, 1, 1], { TENSOR_UNIQUE_ID: id, TENSOR_IS_BY_VALUE: 1 });
  }

  /** The result is by default a virtual `f32` tensor like the first argument. */
  pointwise(
    mode: keyof typeof POINTWISE_MODES,
    [x, b, condition]: readonly [Tensor, Tensor?, Tensor?],
    { into, type = 'f32', axis }: { into?: Tensor | undefined; type?: TensorType; axis?: number } = {},
  ): Tensor {
    into ??= this.virtual(x.shape, type, x.strides);
    this.operation('OPERATION_POINTWISE', {
      OPERATION_POINTWISE_PW_DESCRIPTOR: this.describe('POINTWISE', {
        POINTWISE_MODE: POINTWISE_MODES[mode],
        POINTWISE_MATH_PREC: dataType(type),
        POINTWISE_AXIS: axis,
      }),
      OPERATION_POINTWISE_XDESC: x,
      OPERATION_POINTWISE_BDESC: b,
      OPERATION_POINTWISE_TDESC: condition,
      OPERATION_POINTWISE_YDESC: into,
    });
    return into;
  }

  matmul(a: Tensor, b: Tensor, into: Tensor = this.virtual(a.shape.with(-1, b.shape.at(-1)!))): Tensor {
    this.operation('OPERATION_MATMUL', {
      OPERATION_MATMUL_DESC: this.describe('MATMUL', { MATMUL_COMP_TYPE: DATA_TYPES.FLOAT }),
      OPERATION_MATMUL_ADESC: a,
      OPERATION_MATMUL_BDESC: b,
      OPERATION_MATMUL_CDESC: into,
    });
    return into;
  }

  /** Down to the shape of `into`; by default along the last axis. */
  reduce(reducer: keyof typeof REDUCERS, x: Tensor, into: Tensor = this.virtual(x.shape.with(-1, 1))): Tensor {
    this.operation('OPERATION_REDUCTION', {
      OPERATION_REDUCTION_DESC: this.describe('REDUCTION', {
        REDUCTION_OPERATOR: REDUCERS[reducer],
        REDUCTION_COMP_TYPE: DATA_TYPES.FLOAT,
      }),
      OPERATION_REDUCTION_XDESC: x,
      OPERATION_REDUCTION_YDESC: into,
    });
    return into;
  }

  /** Exchanges the last two axes. */
  transpose(x: Tensor, dtype: TensorType): Tensor {
    const into = this.virtual(swapped(x.shape), dtype, swapped(x.strides));
    this.operation('OPERATION_RESHAPE', { OPERATION_RESHAPE_XDESC: x, OPERATION_RESHAPE_YDESC: into });
    return into;
  }

  #tensor(dtype: TensorType, shape: Shape, strides: Shape, attributes: Attributes): Tensor {
    const { place } = this.describe('TENSOR', {
      TENSOR_DATA_TYPE: dataType(dtype),
      TENSOR_DIMENSIONS: shape,
      TENSOR_STRIDES: strides,
      TENSOR_BYTE_ALIGNMENT: 16,
      ...attributes,
    });
    return { place, shape, strides };
  }
}
