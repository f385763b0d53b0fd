/** The convolutions that are held to PyTorch. `test/make_pytorch_images.py` reads this table. */
import type { ConvTransposeOptions, DType } from '@custos/core';
import { whole } from '../data.js';
import type { Reference } from '../oracle/reference.js';
import type { Shape } from '../oracle/table.js';

export interface ConvRow extends Omit<ConvTransposeOptions, 'bias'> {
  readonly x: Shape;
  readonly w: Shape;
  readonly transposed?: true;
  readonly unbiased?: true;
}

// prettier-ignore
export const CONVOLUTIONS: Readonly<Record<string, ConvRow>> = {
  '3×3': { x: [2, 16, 9, 12], w: [32, 16, 3, 3], padding: 1 },
  '3×3, by 2': { x: [3, 32, 14, 11], w: [16, 32, 3, 3], padding: 1, stride: 2, unbiased: true },
  '3×3, 64 channels': { x: [2, 64, 14, 14], w: [64, 64, 3, 3], padding: 1 },
  '3×3, many tiles': { x: [3, 8, 40, 37], w: [136, 8, 3, 3], padding: 1, unbiased: true },
  '3×3, deep and small': { x: [1, 256, 4, 3], w: [72, 256, 3, 3], padding: 1 },
  '3×3, odd channels': { x: [2, 13, 10, 7], w: [37, 13, 3, 3] },
  '1×1': { x: [4, 72, 8, 8], w: [160, 72, 1, 1] },
  '1×1, by 2': { x: [2, 64, 9, 8], w: [24, 64, 1, 1], stride: 2 },
  '1×1, padded': { x: [2, 8, 3, 3], w: [8, 8, 1, 1], padding: 2 },
  '7×7 on 3 channels, by 2': { x: [2, 3, 33, 30], w: [64, 3, 7, 7], stride: 2, padding: 3, unbiased: true },
  'patches of 3 channels': { x: [2, 3, 32, 50], w: [24, 3, 16, 16], stride: 16 },
  'to 3 channels': { x: [2, 32, 13, 16], w: [3, 32, 3, 3], padding: 'same' },
  'one channel to one': { x: [1, 1, 70, 90], w: [1, 1, 5, 4], padding: 'same' },
  'one pixel': { x: [5, 24, 3, 3], w: [40, 24, 3, 3] },
  'a window wider than the input': { x: [1, 8, 2, 1], w: [8, 8, 5, 5], padding: 2 },
  'everything uneven': { x: [2, 10, 17, 13], w: [14, 5, 3, 2], stride: [2, 3], dilation: [3, 2], padding: [[0, 4], [2, 1]], groups: 2 },
  'dilated': { x: [1, 16, 15, 15], w: [16, 16, 3, 3], dilation: 4, padding: 4 },
  'stride and dilation alike': { x: [2, 16, 21, 18], w: [24, 16, 3, 4], stride: [2, 4], dilation: [2, 6], padding: [1, 3] },
  'the same size, by 2': { x: [2, 8, 10, 11], w: [16, 8, 3, 4], stride: 2, padding: 'same' },
  'groups of 16': { x: [2, 48, 7, 9], w: [96, 16, 3, 3], padding: 1, groups: 3 },
  'groups of 4': { x: [2, 32, 9, 9], w: [32, 4, 3, 3], padding: 1, groups: 8 },
  'depthwise': { x: [3, 24, 13, 16], w: [24, 1, 3, 3], padding: 1, groups: 24 },
  'depthwise 5×5, by 2': { x: [2, 7, 18, 15], w: [7, 1, 5, 5], padding: 2, stride: 2, groups: 7, unbiased: true },
  'depthwise 7×7': { x: [2, 16, 14, 14], w: [16, 1, 7, 7], padding: 3, groups: 16 },
  'depthwise, tripled and dilated': { x: [2, 4, 9, 21], w: [12, 1, 2, 3], dilation: 2, groups: 4 },
  'one axis': { x: [2, 80, 101], w: [48, 80, 3], padding: 1, stride: 2 },
  'one axis, causal and depthwise': { x: [2, 20, 77], w: [20, 1, 4], padding: [[3, 0]], groups: 20 },
  'one axis, a long window': { x: [1, 1, 900], w: [2, 1, 301], padding: 100 },
  'three axes': { x: [2, 16, 5, 6, 7], w: [16, 16, 3, 3, 3], padding: 1 },
  'three axes, uneven': { x: [1, 6, 7, 8, 9], w: [9, 2, 2, 3, 1], stride: [1, 2, 3], dilation: [2, 1, 1], padding: [1, [0, 2], 0], groups: 3 },
  'transposed 4×4, by 2': { x: [2, 32, 7, 6], w: [32, 16, 4, 4], stride: 2, padding: 1, transposed: true },
  'transposed, uneven': { x: [2, 6, 5, 7], w: [6, 5, 3, 2], stride: [3, 2], dilation: [2, 3], padding: [[1, 0], 2], outputPadding: [2, 1], groups: 2, transposed: true },
  'transposed, with gaps': { x: [2, 16, 9], w: [16, 24, 2], stride: 5, padding: 'same', transposed: true },
  'transposed, the same size': { x: [1, 8, 3, 4, 5], w: [8, 3, 3, 2, 4], stride: [2, 1, 1], padding: 'same', transposed: true, unbiased: true },
  'transposed, depthwise': { x: [2, 8, 6, 5], w: [8, 1, 4, 4], stride: 2, padding: 1, groups: 8, transposed: true },
};

/** `x`, `w` and the bias. */
export function convInputs({ x, w, transposed, unbiased, groups = 1 }: ConvRow, dtype: DType): Reference[] {
  const shapes = [x, w, ...(unbiased ? [] : [[transposed ? w[1]! * groups : w[0]!]])];
  return shapes.map((shape, place) => whole(dtype, shape, 1 + place, -3, 3));
}
