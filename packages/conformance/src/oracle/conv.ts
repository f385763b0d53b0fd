/** A convolution and its gradients, a product at a time. */
import { dotRoundings } from '../tolerances.js';
import { floatStore, placesOf, sizeOf, zeroTable, type Shape, type Table } from './table.js';

/** Output `o` and tap `t` meet at the input `o × stride + t × dilation − before`, along each spatial axis. */
export interface Windows {
  readonly stride: readonly number[];
  readonly dilation: readonly number[];
  readonly before: readonly number[];
}

/** Sums of products, each with the sum of their magnitudes. */
class Sums {
  readonly values: Float64Array;
  readonly magnitudes: Float64Array;

  constructor(
    readonly like: Table,
    readonly terms: number,
  ) {
    this.values = new Float64Array(sizeOf(like.shape));
    this.magnitudes = this.values.slice();
  }

  add(place: number, term: number): void {
    this.values[place]! += term;
    this.magnitudes[place]! += Math.abs(term);
  }

  get table(): Table {
    const table = zeroTable(this.like.dtype, this.like.shape);
    const [store, roundings] = [floatStore(table), dotRoundings(this.terms)];
    this.values.forEach((value, place) => store(place, value, 0, roundings, this.magnitudes[place]));
    return table;
  }
}

/** For each pair of a tap and an output that meet within the input: those two places, and the input's. */
function meetings(input: Shape, size: Shape, output: Shape, windows: Windows): [Int32Array, Int32Array, Int32Array] {
  const axes = input.map((length, axis) => {
    const found: number[][] = [];
    for (let tap = 0; tap < size[axis]!; tap++) {
      for (let place = 0; place < output[axis]!; place++) {
        const at = place * windows.stride[axis]! + tap * windows.dilation[axis]! - windows.before[axis]!;
        if (at >= 0 && at < length) found.push([tap, place, at]);
      }
    }
    return found;
  });
  const along = (shape: Shape, role: number): Int32Array =>
    placesOf(axes.map((found, axis) => found.map((meeting) => meeting[role]! * sizeOf(shape.slice(axis + 1)))));
  return [along(size, 0), along(output, 1), along(input, 2)];
}

/**
 * Each of the three arrays of a convolution, from the other two. `bias` is added along the second axis of the one that
 * `biased` names.
 */
export function convolutions(
  arrays: readonly [input: Table, weights: Table, output: Table],
  windows: Windows,
  biased: 0 | 2,
  bias: Table | undefined,
): Table[] {
  const [x, w, y] = arrays.map(({ values }) => values as Float64Array) as [Float64Array, Float64Array, Float64Array];
  const [[batch, inputs, ...input], [outputs, channels, ...size], [, , ...output]] = arrays.map(
    ({ shape }) => shape,
  ) as [Lengths, Lengths, Lengths];
  const [pixels, taps, positions] = [sizeOf(input), sizeOf(size), sizeOf(output)];
  const filters = (outputs * channels) / inputs;
  const terms = [filters * taps + 1, batch * positions, channels * taps + 1];
  const sums = arrays.map((array, role) => new Sums(array, terms[role]!)) as [Sums, Sums, Sums];
  const [tapAt, outputAt, inputAt] = meetings(input, size, output, windows);
  for (let image = 0; image < batch; image++) {
    for (let filter = 0; filter < outputs; filter++) {
      for (let channel = 0; channel < channels; channel++) {
        const firstInput = (image * inputs + Math.floor(filter / filters) * channels + channel) * pixels;
        const [firstTap, firstOutput] = [(filter * channels + channel) * taps, (image * outputs + filter) * positions];
        for (let i = 0; i < tapAt.length; i++) {
          const at = firstInput + inputAt[i]!;
          const tap = firstTap + tapAt[i]!;
          const place = firstOutput + outputAt[i]!;
          sums[0].add(at, w[tap]! * y[place]!);
          sums[1].add(tap, x[at]! * y[place]!);
          sums[2].add(place, x[at]! * w[tap]!);
        }
      }
    }
  }
  const run = biased === 0 ? pixels : positions;
  for (let place = 0; bias && place < sums[biased].values.length; place++)
    sums[biased].add(place, bias.values[Math.floor(place / run) % bias.values.length] as number);
  return sums.map(({ table }) => table);
}

type Lengths = [number, number, ...number[]];
