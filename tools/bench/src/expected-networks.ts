/** What attention and convolution must give. */
import { total, valuesOf, type Expectation, type Source } from './expectation.js';
import { sizeOf } from './protocol.js';

type Four = readonly [number, number, number, number];

/** The rows of one head. */
function headOf({ shape, at }: Source, head: number): Float64Array[] {
  const [, , length, size] = shape as Four;
  return Array.from({ length }, (_, row) =>
    valuesOf({ shape: [size], at: (i) => at((head * length + row) * size + i) }),
  );
}

function dot(a: Float64Array, b: Float64Array): number {
  let sum = 0;
  for (let i = 0; i < a.length; i++) sum += a[i]! * b[i]!;
  return sum;
}

function addTimes(target: Float64Array, factor: number, row: Float64Array): void {
  for (let i = 0; i < row.length; i++) target[i]! += factor * row[i]!;
}

function softmaxOver(query: Float64Array, keys: readonly Float64Array[]): number[] {
  const powers = keys.map((key) => Math.exp(dot(query, key) / Math.sqrt(query.length)));
  const sum = total(powers.length, (j) => powers[j]!);
  return powers.map((power) => power / sum);
}

const ATTENTION_SCALE = 0.5;

/** Causal, with the last query at the last key. */
export function attention(q: Source, k: Source, v: Source): Expectation {
  const [, , queries, size] = q.shape as Four;
  const keys = k.shape[2]!;
  const at = (place: number): number => {
    const row = Math.floor(place / size);
    const [head, query] = [Math.floor(row / queries), row % queries];
    const own = valuesOf({ shape: [size], at: (i) => q.at(row * size + i) });
    const weights = softmaxOver(own, headOf(k, head).slice(0, keys - queries + query + 1));
    return total(weights.length, (j) => weights[j]! * v.at((head * keys + j) * size + (place % size)));
  };
  return { size: sizeOf(q.shape), at, scale: ATTENTION_SCALE };
}

/** A key's gradient rests on every later query, so only so many rows of one head are checked. */
const CHECKED_ROWS = 256;

/** The gradients of q, k and v, one after another. All four inputs have one shape. */
export function attentionGradients(...inputs: Source[]): Expectation {
  const [batch, heads, length, size] = inputs[0]!.shape as Four;
  const each = batch * heads * length * size;
  const [q, k, v, g] = inputs.map((input) => headOf(input, batch * heads - 1));
  const checked = Math.min(length, CHECKED_ROWS);
  const [dq, dk, dv] = [0, 1, 2].map(() => Array.from({ length: checked }, () => new Float64Array(size)));
  q!.forEach((query, i) => {
    const weights = softmaxOver(query, k!.slice(0, i + 1));
    const shares = weights.map((_, j) => dot(g![i]!, v![j]!));
    const mean = total(i + 1, (j) => weights[j]! * shares[j]!);
    weights.slice(0, checked).forEach((weight, j) => {
      const slope = (weight * (shares[j]! - mean)) / Math.sqrt(size);
      if (i < checked) addTimes(dq![i]!, slope, k![j]!);
      addTimes(dk![j]!, slope, query);
      addTimes(dv![j]!, weight, g![i]!);
    });
  });
  const start = each - length * size;
  return {
    size: 3 * each,
    probeFor: (place) => place - (place % each) + start + (place % (checked * size)),
    at: (place) => [dq, dk, dv][Math.floor(place / each)]![Math.floor(((place % each) - start) / size)]![place % size]!,
    scale: 2,
  };
}

/** The inputs lie channels-last, and the result is counted channels-first. Padding keeps the size. */
export function conv(x: Source, w: Source): Expectation {
  const [batch, height, width, channels] = x.shape as Four;
  const [filters, taps] = w.shape as Four;
  const at = (place: number): number => {
    const [plane, pixel] = [Math.floor(place / (height * width)), place % (height * width)];
    return total(taps * taps, (tap) => {
      const row = Math.floor(pixel / width) + Math.floor(tap / taps) - (taps >> 1);
      const column = (pixel % width) + (tap % taps) - (taps >> 1);
      if (row < 0 || row >= height || column < 0 || column >= width) return 0;
      const [first, weight] = [
        (Math.floor(plane / filters) * height + row) * width + column,
        (plane % filters) * taps * taps + tap,
      ];
      return total(channels, (c) => x.at(first * channels + c) * w.at(weight * channels + c));
    });
  };
  return { size: batch * filters * height * width, at, scale: taps * Math.sqrt(channels) };
}
