/** What each workload must give, worked out in `f64` at the few places that are checked. */
import { decodingCheck } from './decoding/shapes.js';
import { total, valuesOf, type Expectation, type Source } from './expectation.js';
import { attention, attentionGradients, conv } from './expected-networks.js';
import { fft, fft2 } from './fft.js';
import { LINALG_EXPECTATIONS } from './linalg.js';
import { PERIOD } from './numbers.js';
import { MLP_RATE, SEARCH_COUNT, sizeOf, type Task, type Workload } from './protocol.js';

const pointwise =
  (formula: (x: number, y: number) => number) =>
  (x: Source, y: Source = x): Expectation => ({
    size: sizeOf(x.shape),
    at: (place) => formula(x.at(place), y.at(place)),
  });

/** Of two matrices, or of two stacks of them. */
function product(a: Source, b: Source): Expectation {
  const [m, k, n] = [...a.shape.slice(-2), b.shape.at(-1)] as [number, number, number];
  return {
    size: (sizeOf(a.shape) / k) * n,
    at(place) {
      const [row, matrix] = [Math.floor(place / n), Math.floor(place / (m * n))];
      return total(k, (i) => a.at(row * k + i) * b.at((matrix * k + i) * n + (place % n)));
    },
    scale: Math.sqrt(k),
  };
}

/** The loss of the second step, which rests on every gradient of the first. */
function secondLoss(...sources: Source[]): number {
  const [x, w1, b1, w2, b2] = sources.map(valuesOf) as [
    Float64Array,
    Float64Array,
    Float64Array,
    Float64Array,
    Float64Array,
  ];
  const [batch, width] = sources[0]!.shape as [number, number];
  const [hidden, classes] = sources[3]!.shape as [number, number];
  const step = (): number => {
    const h = new Float64Array(batch * hidden).map((_, i) => {
      const [row, unit] = [Math.floor(i / hidden), i % hidden];
      return Math.max(0, b1[unit]! + total(width, (k) => x[row * width + k]! * w1[k * hidden + unit]!));
    });
    const powers = new Float64Array(batch * classes).map((_, i) => {
      const [row, label] = [Math.floor(i / classes), i % classes];
      return Math.exp(b2[label]! + total(hidden, (k) => h[row * hidden + k]! * w2[k * classes + label]!));
    });
    const chances = powers.map((power, i) => power / total(classes, (k) => powers[i - (i % classes) + k]!));
    const dz = chances.map((chance, i) => (chance - Number(Math.floor(i / classes) % classes === i % classes)) / batch);
    const dh = h.map((value, i) => {
      const [row, unit] = [Math.floor(i / hidden), i % hidden];
      return value > 0 ? total(classes, (k) => dz[row * classes + k]! * w2[unit * classes + k]!) : 0;
    });
    const descend = (weights: Float64Array, term: (i: number, row: number) => number): void =>
      weights.forEach((weight, i) => (weights[i] = weight - MLP_RATE * total(batch, (row) => term(i, row))));
    descend(w1, (i, row) => x[row * width + Math.floor(i / hidden)]! * dh[row * hidden + (i % hidden)]!);
    descend(b1, (i, row) => dh[row * hidden + i]!);
    descend(w2, (i, row) => h[row * hidden + Math.floor(i / classes)]! * dz[row * classes + (i % classes)]!);
    descend(b2, (i, row) => dz[row * classes + i]!);
    return -total(batch, (row) => Math.log(chances[row * classes + (row % classes)]!)) / batch;
  };
  step();
  return step();
}

function bestRows(table: Source, query: Source): number[] {
  const [rows, width] = table.shape as [number, number];
  const wanted = valuesOf(query);
  const scores = new Float64Array(rows).map((_, row) => {
    let [dot, squares] = [0, 0];
    for (let k = 0; k < width; k++) {
      const value = table.at(row * width + k);
      dot += value * wanted[k]!;
      squares += value * value;
    }
    return dot / Math.sqrt(squares);
  });
  return Array.from(scores.toSorted().subarray(-SEARCH_COUNT), (score) => scores.indexOf(score)).reverse();
}

const EXPECTATIONS: Record<
  Exclude<Workload, 'decode' | 'prompt' | 'first-token'>,
  (...inputs: Source[]) => Expectation
> = {
  ...LINALG_EXPECTATIONS,
  copy: pointwise((x) => x),
  upload: pointwise((x) => x),
  'tiny-add': pointwise((x, y) => x + y),
  axpy: pointwise((x, y) => 2 * x + y),
  chain: pointwise((x, y) => Math.tanh(x * y + 0.5) * Math.exp(-x * x) + Math.sqrt(Math.abs(y))),
  sum: ({ shape, at }) => {
    const size = sizeOf(shape);
    const periods = size < PERIOD ? 0 : Math.floor(size / PERIOD) * total(PERIOD, at);
    // Wide enough for the peers that add one term at a time.
    return { size: 1, at: () => periods + total(size % PERIOD, at), scale: 20 * Math.sqrt(size) };
  },
  'sum-columns': ({ shape: [rows = 0, columns = 0], at }) => ({
    size: columns,
    at: (column) => total(rows, (row) => at(row * columns + column)),
    scale: 5 * Math.sqrt(rows),
  }),
  transpose: ({ shape: [rows = 0, columns = 0], at }) => ({
    size: rows * columns,
    at: (place) => at((place % rows) * columns + Math.floor(place / rows)),
  }),
  softmax: ({ shape: [rows = 0, columns = 0], at }) => ({
    size: rows * columns,
    at: (place) => Math.exp(at(place)) / total(columns, (k) => Math.exp(at(place - (place % columns) + k))),
    scale: 3 / columns,
  }),
  heat: ({ shape: [rows = 0, columns = 0], at }) => ({
    size: (rows - 2) * (columns - 2),
    at: (place) => {
      const c = (Math.floor(place / (columns - 2)) + 1) * columns + (place % (columns - 2)) + 1;
      return at(c) + 0.1 * (at(c - columns) + at(c + columns) + at(c - 1) + at(c + 1) - 4 * at(c));
    },
  }),
  matmul: product,
  'small-products': product,
  fft,
  fft2,
  'mlp-step': (...inputs) => ({ size: 1, at: () => secondLoss(...inputs) }),
  attention,
  'attention-gradients': attentionGradients,
  conv,
  item: pointwise((x, y) => x + y),
  search: (table, query) => {
    const best = bestRows(table, query);
    return { size: SEARCH_COUNT, at: (place) => best[place]! };
  },
  sort: (x) => {
    const sorted = new Float32Array(valuesOf(x)).sort();
    return { size: sorted.length, at: (place) => sorted[place]!, scale: 0 };
  },
};

/** The `f32` figure is tight enough to catch a product in TF32. */
const TOLERANCE = { bf16: 2e-2, f16: 8e-3, f32: 2e-5, f64: 1e-11 };
const PROBES = 16;

export interface Check {
  readonly probes: number[];
  /** What is wrong with a worker's values, or nothing. */
  readonly problemWith: (values: readonly string[]) => string | undefined;
}

export function checkFor({ workload, dtype, inputs, decoding }: Omit<Task, 'probes'>, numbers: Float32Array): Check {
  if (workload === 'decode' || workload === 'prompt' || workload === 'first-token')
    return decodingCheck(decoding!, dtype);
  const sources = inputs.map(({ shape, offset, scale }) => ({
    shape,
    at: (place: number) => numbers[(offset + place) % PERIOD]! * scale,
  }));
  const {
    size,
    at,
    scale = 1,
    probeFor = (place) => place,
  } = EXPECTATIONS[workload as keyof typeof EXPECTATIONS](...sources);
  const scattered = Array.from({ length: PROBES }, (_, i) => Math.floor(((i * 0.618033988749895) % 1) * size));
  const probes = [...new Set([...scattered, size - 1].map(probeFor))];
  return checkOf(probes, probes.map(at), TOLERANCE[dtype] * scale);
}

export function checkOf(probes: number[], expected: readonly number[], tolerance: number): Check {
  return {
    probes,
    problemWith(values) {
      const wrong = expected.findIndex((value, i) => !(Math.abs(Number(values[i]) - value) <= tolerance));
      return wrong < 0 ? undefined : `wrong result: ${values[wrong]} at ${probes[wrong]}, expected ${expected[wrong]}`;
    },
  };
}
