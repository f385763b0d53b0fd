/** Kernel descriptions written by hand, for tests of the GPU templates. */
import { VALUE_TYPE, type DType, type ExpressionKernel, type Node } from '@custos/core/backend';

const product = (sizes: readonly number[]) => sizes.reduce((total, size) => total * size, 1);

export const rowMajor = (shape: readonly number[]) =>
  shape.map((size, axis) => (size === 1 ? 0 : product(shape.slice(axis + 1))));

export interface Layout {
  strides?: number[];
  align?: number;
}

export class Description {
  private readonly operands: object[] = [];
  private readonly nodes: Node[] = [];
  private readonly stores: object[] = [];

  constructor(readonly shape: number[]) {}

  operand(dtype: DType, written: boolean, { strides = rowMajor(this.shape), align = 16 }: Layout = {}) {
    return this.operands.push({ dtype, strides, align, written }) - 1;
  }

  /** The type is the first argument's unless `fields` gives one. */
  node(op: Node['op'], args: number[], fields: object = {}) {
    return this.nodes.push({ op, args, type: this.nodes[args[0]!]?.type, ...fields } as Node) - 1;
  }

  load(dtype: DType, layout?: Layout) {
    return this.node('load', [], { type: VALUE_TYPE[dtype], operand: this.operand(dtype, false, layout) });
  }

  reduce(reducer: string, value: number) {
    return this.node('reduce', [value], { reducer, ...(reducer.startsWith('arg') && { type: 'i32' }) });
  }

  store(node: number, dtype: DType, layout?: Layout) {
    this.stores.push({ node, operand: this.operand(dtype, true, layout) });
    return this;
  }

  finish(fields: object = { kind: 'map' }) {
    const { shape, operands, nodes, stores } = this;
    return { shape, operands, nodes, stores, scalars: [], ...fields } as unknown as ExpressionKernel;
  }
}

/** The sum of one operand for each layout. */
export function addition(shape: number[], dtype: DType, layouts: Layout[]) {
  const kernel = new Description(shape);
  const loads = layouts.map((layout) => kernel.load(dtype, layout));
  const sum = loads.reduce((total, next) => kernel.node('add', [total, next]));
  return kernel.store(sum, dtype).finish();
}

export function reduction(reducer: string, shape: number[], dtype: DType, layout: Layout = {}, keptAxes = 1) {
  const kernel = new Description(shape);
  const result = kernel.reduce(reducer, kernel.load(dtype, layout));
  const strides = rowMajor(shape.map((size, axis) => (axis < keptAxes ? size : 1)));
  return kernel
    .store(result, reducer.startsWith('arg') ? 'i32' : dtype, { strides })
    .finish({ kind: 'reduce', keptAxes });
}

/** The stages of a softmax, in arithmetic that is exact: `d + sum(d)` where `d = max(x) - x`. */
export function chained(shape: number[], layout: Layout = {}) {
  const kernel = new Description(shape);
  const x = kernel.load('f32', layout);
  const distance = kernel.node('sub', [kernel.reduce('max', x), x]);
  const result = kernel.node('add', [distance, kernel.reduce('sum', distance)]);
  return kernel.store(result, 'f32', layout).finish({ kind: 'reduce', keptAxes: 1 });
}
