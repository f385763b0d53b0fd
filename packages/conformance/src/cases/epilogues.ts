import type { Tensor } from '../agree.js';

/** From a product, and another array of its shape and dtype. */
export type Epilogue = (y: Tensor, other: Tensor) => Tensor;

/** Element-wise work that a compiled function joins to a product. */
export const EPILOGUES = {
  nothing: (y) => y,
  'a ReLU': (y) => y.relu(),
  'a residual': (y, other) => other.add(y),
  'a gate': (y, other) => other.silu().mul(y),
  'numbers and a GELU': (y) => y.mul(0.03125).add(0.25).gelu(),
  'a scale for each row, and a cast': (y, other) => y.mul(other.slice(null, [0, 1])).cast('f32'),
  'a comparison with a reversed array': (y, other) => y.gt(other.flip(1).add(0.3)),
  'a cast to bytes': (y) => y.floor().clip(-100, 100).cast('i8'),
} satisfies Record<string, Epilogue>;

export type EpilogueName = keyof typeof EPILOGUES;

/** The entry whose turn it is. */
export function inTurn<Name extends string>(table: Record<Name, unknown>, turn: number): Name {
  const names = Object.keys(table) as Name[];
  return names[turn % names.length]!;
}
