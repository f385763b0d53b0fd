/** What each element of a resized axis takes from the original, by PyTorch's rules. */

export interface Interpolation {
  readonly mode: 'nearest' | 'linear' | 'cubic';
  readonly alignCorners: boolean;
  readonly antialias: boolean;
}

/** A banded matrix: row `i` has `width` weights, for the columns from `starts[i]` on. */
export interface Band {
  readonly width: number;
  readonly starts: Int32Array;
  /** `[width, rows]`. */
  readonly weights: Float64Array;
}

type Emit = (output: number, input: number, weight: number) => void;

const triangle = (distance: number): number => Math.max(0, 1 - Math.abs(distance));

/** Keys's kernel, whose slope at 1 is `a`. */
function cubic(distance: number, a: number): number {
  const x = Math.abs(distance);
  return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

function eachWeight(input: number, output: number, { mode, alignCorners, antialias }: Interpolation, emit: Emit): void {
  const scale = !alignCorners ? input / output : output > 1 ? (input - 1) / (output - 1) : 0;
  const radius = mode === 'cubic' ? 2 : 1;
  const filter = mode === 'cubic' ? (distance: number) => cubic(distance, antialias ? -0.5 : -0.75) : triangle;
  for (let place = 0; place < output; place++) {
    if (mode === 'nearest') {
      // PyTorch finds the source in `f32`, which decides the cases that are exactly between two.
      emit(place, Math.min(Math.floor(Math.fround(place * Math.fround(scale))), input - 1), 1);
    } else if (antialias) {
      // The filter widens with the scale, and loses what lies beyond the ends.
      const [centre, stretch] = [scale * (place + 0.5), Math.max(scale, 1)];
      const first = Math.max(Math.trunc(centre - radius * stretch + 0.5), 0);
      const end = Math.min(Math.trunc(centre + radius * stretch + 0.5), input);
      let total = 0;
      for (let at = first; at < end; at++) total += filter((at + 0.5 - centre) / stretch);
      for (let at = first; at < end; at++) emit(place, at, filter((at + 0.5 - centre) / stretch) / total);
    } else {
      const source = alignCorners ? scale * place : scale * (place + 0.5) - 0.5;
      for (let at = Math.floor(source) - radius + 1; at <= Math.floor(source) + radius; at++)
        emit(place, Math.min(Math.max(at, 0), input - 1), filter(source - at));
    }
  }
}

/** The matrix `[output, input]`, or its transpose. No row's band leaves it. */
export function bandOf(input: number, output: number, how: Interpolation, transposed: boolean): Band {
  const [rows, columns] = transposed ? [input, output] : [output, input];
  const each = (visit: (row: number, column: number, weight: number) => void): void =>
    eachWeight(input, output, how, (to, from, weight) => {
      if (weight !== 0) visit(transposed ? from : to, transposed ? to : from, weight);
    });
  const starts = new Int32Array(rows).fill(columns);
  let width = 1;
  // Each row's columns come in ascending order.
  each((row, column) => {
    starts[row] = Math.min(starts[row]!, column);
    width = Math.max(width, column - starts[row] + 1);
  });
  for (let row = 0; row < rows; row++) starts[row] = Math.min(starts[row]!, columns - width);
  const weights = new Float64Array(rows * width);
  each((row, column, weight) => (weights[(column - starts[row]!) * rows + row]! += weight));
  return { width, starts, weights };
}
