/** Resizes bytes as PIL does, on the host: on a GPU, each new size of image would compile kernels of its own. */

/** Rows from the top, without gaps: RGB or RGBA, as `ImageData` and most decoders give. Alpha is ignored. */
export interface Pixels {
  readonly data: Uint8Array | Uint8ClampedArray;
  readonly width: number;
  readonly height: number;
}

/** @internal One axis is resized to `resized`, of which `count` are kept from `first`. */
export interface Span {
  readonly resized: number;
  readonly first: number;
  readonly count: number;
}

/** @internal The weight at a distance below `reach`. */
export interface Filter {
  readonly reach: number;
  weight(distance: number): number;
}

const sinc = (x: number): number => (x === 0 ? 1 : Math.sin(Math.PI * x) / (Math.PI * x));

/** @internal By PIL's numbers: Lanczos, bilinear and bicubic. */
export const FILTERS: Readonly<Record<number, Filter>> = {
  1: { reach: 3, weight: (x) => sinc(x) * sinc(x / 3) },
  2: { reach: 1, weight: (x) => 1 - x },
  3: { reach: 2, weight: (x) => (x < 1 ? (1.5 * x - 2.5) * x * x + 1 : -0.5 * (((x - 5) * x + 8) * x - 4)) },
};

/** Weights are in fixed point, with so many bits of fraction. */
const BITS = 22;
const ROWS_A_TURN = 64;

interface Taps {
  readonly start: number;
  readonly weights: Int32Array;
}

function tapsOf(length: number, { resized, first, count }: Span, { reach, weight }: Filter): Taps[] {
  const scale = length / resized;
  // Shrinking widens the filter, which is what antialiases.
  const widening = Math.max(scale, 1);
  return Array.from({ length: count }, (_, place) => {
    const centre = (first + place + 0.5) * scale;
    const start = Math.max(Math.trunc(centre - reach * widening + 0.5), 0);
    const end = Math.min(Math.trunc(centre + reach * widening + 0.5), length);
    const exact = Array.from({ length: end - start }, (_, tap) => {
      const distance = Math.abs(start + tap + 0.5 - centre) / widening;
      return distance < reach ? weight(distance) : 0;
    });
    const sum = exact.reduce((a, b) => a + b);
    return { start, weights: Int32Array.from(exact, (own) => (own / sum) * 2 ** BITS + Math.sign(own) / 2) };
  });
}

/** Writes one RGB pixel from those that lie `step` bytes apart. */
function blend(
  to: Uint8ClampedArray,
  at: number,
  from: Pixels['data'],
  start: number,
  step: number,
  weights: Int32Array,
): void {
  let red = 1 << (BITS - 1);
  let green = red;
  let blue = red;
  for (let tap = 0, place = start; tap < weights.length; tap++, place += step) {
    const weight = weights[tap]!;
    red = (red + Math.imul(from[place]!, weight)) | 0;
    green = (green + Math.imul(from[place + 1]!, weight)) | 0;
    blue = (blue + Math.imul(from[place + 2]!, weight)) | 0;
  }
  to[at] = red >> BITS;
  to[at + 1] = green >> BITS;
  to[at + 2] = blue >> BITS;
}

/** @internal RGB bytes, `[down.count, across.count, 3]`. Only what the crop keeps is computed. */
export async function resample(
  { data, width, height }: Pixels,
  down: Span,
  across: Span,
  filter: Filter,
  pause: () => Promise<void>,
): Promise<Uint8Array> {
  const channels = data.length / (width * height);
  const [rows, columns] = [tapsOf(height, down, filter), tapsOf(width, across, filter)];
  const [top, bottom] = [rows[0]!.start, rows.at(-1)!.start + rows.at(-1)!.weights.length];
  const line = 3 * columns.length;
  const narrowed = new Uint8ClampedArray((bottom - top) * line);
  for (let y = top; y < bottom; y++) {
    if (y % ROWS_A_TURN === 0) await pause();
    columns.forEach(({ start, weights }, x) =>
      blend(narrowed, (y - top) * line + 3 * x, data, (y * width + start) * channels, channels, weights),
    );
  }
  const result = new Uint8ClampedArray(rows.length * line);
  rows.forEach(({ start, weights }, y) => {
    for (let x = 0; x < line; x += 3) blend(result, y * line + x, narrowed, (start - top) * line + x, line, weights);
  });
  return new Uint8Array(result.buffer);
}
