/** The pools and resizes that are held to PyTorch. `test/make_pytorch_images.py` reads this table. */
import type { AvgPoolOptions, DType, PerAxis, ResizeOptions } from '@custos/core';
import { whole } from '../data.js';
import type { Reference } from '../oracle/reference.js';
import type { Shape } from '../oracle/table.js';

export type ImageRow = { readonly x: Shape } & (
  | ({ readonly kind: 'maxPool' | 'avgPool'; readonly size: PerAxis } & AvgPoolOptions)
  | ({ readonly kind: 'resize'; readonly size: Shape } & ResizeOptions)
);

// prettier-ignore
const WINDOWS: Record<string, { x: Shape; size: PerAxis } & AvgPoolOptions> = {
  '2×2': { x: [2, 8, 9, 12], size: 2 },
  '3×3, by 2': { x: [2, 8, 12, 11], size: 3, stride: 2, padding: 1 },
  '3×3, by 1': { x: [1, 3, 7, 9], size: 3, stride: 1, padding: 1 },
  'hanging over the end': { x: [2, 4, 10, 5], size: [3, 2], stride: 2, padding: 1, ceil: true },
  'with gaps': { x: [1, 4, 11, 13], size: [1, 2], stride: [3, 5], ceil: true },
  '5×5, by 1': { x: [2, 4, 9, 8], size: 5, stride: 1, padding: 2 },
  'the whole image': { x: [2, 16, 7, 7], size: 7 },
  'one axis': { x: [2, 5, 31], size: 4, stride: 3, padding: 2, ceil: true },
  'three axes': { x: [1, 4, 5, 6, 7], size: [2, 3, 2], stride: [1, 2, 3], padding: [1, 1, 0] },
};

// prettier-ignore
const SIZES: Record<string, { x: Shape; size: Shape }> = {
  'doubled': { x: [2, 4, 5, 6], size: [10, 12] },
  'up and down': { x: [1, 3, 7, 23], size: [17, 9] },
  'far down': { x: [1, 4, 41, 58], size: [3, 7] },
  'from and to one': { x: [2, 2, 1, 6], size: [4, 1] },
  'one axis the same': { x: [1, 2, 6, 14], size: [6, 46] },
};

const FILTERS = (['linear', 'cubic'] as const).flatMap((mode) =>
  [{}, { alignCorners: true }, { antialias: true }, { alignCorners: true, antialias: true }].map((options) => ({
    mode,
    ...options,
  })),
);

// prettier-ignore
export const IMAGE_ROWS: Readonly<Record<string, ImageRow>> = Object.fromEntries<ImageRow>([
  ...Object.entries(WINDOWS).flatMap(([name, row]): [string, ImageRow][] => [
    [`maxPool ${name}`, { kind: 'maxPool', ...row }],
    [`avgPool ${name}`, { kind: 'avgPool', ...row }],
    ...(row.padding ? [[`avgPool ${name}, less the padding`, { kind: 'avgPool', ...row, includePadding: false }] as [string, ImageRow]] : []),
  ]),
  ['maxPool dilated', { kind: 'maxPool', x: [2, 4, 13, 14], size: [3, 2], stride: [2, 4], dilation: [2, 3], padding: 1, ceil: true }],
  ['maxPool dilated, by a long stride', { kind: 'maxPool', x: [1, 2, 40], size: 6, stride: 5, dilation: 2, padding: 3 }],
  ['maxPool the same size', { kind: 'maxPool', x: [1, 4, 8, 7], size: [3, 2], stride: [2, 1], padding: 'same' }],
  ...Object.entries(SIZES).flatMap(([name, row]) =>
    [{ mode: 'nearest' } as const, ...FILTERS].map((options): [string, ImageRow] => [
      `resize ${name}, ${[options.mode, ...Object.keys(options).slice(1)].join(', ')}`,
      { kind: 'resize', ...row, ...options },
    ]),
  ),
  ...(['nearest', 'linear'] as const).flatMap((mode): [string, ImageRow][] => [
    [`resize one axis, ${mode}`, { kind: 'resize', x: [2, 3, 26], size: [22], mode }],
    [`resize three axes, ${mode}`, { kind: 'resize', x: [1, 4, 3, 4, 9], size: [5, 8, 4], mode }],
  ]),
]);

/** So few values make many ties. */
export const imageInput = ({ x }: ImageRow, dtype: DType): Reference => whole(dtype, x, 1, -4, 4);
