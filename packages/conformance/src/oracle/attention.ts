/** Attention and its gradients, straight from the definition, in `f64`. */

export interface AttentionProblem {
  readonly batch: number;
  readonly heads: number;
  readonly keyHeads: number;
  readonly queries: number;
  readonly keys: number;
  readonly size: number;
  readonly valueSize: number;
  readonly causal?: boolean;
  readonly window?: number;
  readonly scale?: number;
  /** A list has an entry for each sequence. */
  readonly keyLength?: number | readonly number[];
  readonly queryOffset?: number | readonly number[];
}

/** Contiguous. `g` is the result's cotangent, and `bias` is added to the score at a place of `[batch, heads, queries, keys]`. */
export interface AttentionInputs extends Readonly<Record<'q' | 'k' | 'v' | 'g', Float64Array>> {
  readonly bias: (batch: number, head: number, query: number, key: number) => number;
}

export type AttentionResults = Record<'result' | 'dq' | 'dk' | 'dv', Float64Array>;

function dot(a: Float64Array, aStart: number, b: Float64Array, bStart: number, length: number): number {
  let sum = 0;
  for (let i = 0; i < length; i++) sum += a[aStart + i]! * b[bStart + i]!;
  return sum;
}

function addScaled(
  to: Float64Array,
  start: number,
  factor: number,
  x: Float64Array,
  from: number,
  length: number,
): void {
  for (let i = 0; i < length; i++) to[start + i]! += factor * x[from + i]!;
}

export function attend(problem: AttentionProblem, { q, k, v, g, bias }: AttentionInputs): AttentionResults {
  const { batch, heads, keyHeads, queries, keys, size, valueSize, causal, window = Infinity } = problem;
  const { scale = 1 / Math.sqrt(size || 1), keyLength = keys, queryOffset = keys - queries } = problem;
  const zeros = ({ length }: Float64Array): Float64Array => new Float64Array(length);
  const [result, dq, dk, dv] = [zeros(g), zeros(q), zeros(k), zeros(v)];
  for (let row = 0; row < batch * heads * queries; row++) {
    const [b, h, i] = [Math.floor(row / queries / heads), Math.floor(row / queries) % heads, row % queries];
    const own = (values: number | readonly number[]): number => (typeof values === 'number' ? values : values[b]!);
    const place = own(queryOffset) + i;
    const firstKey = (b * keyHeads + Math.floor(h / (heads / keyHeads))) * keys;
    const seen: { key: number; score: number }[] = [];
    for (let j = 0; j < own(keyLength); j++) {
      if ((causal && j > place) || j <= place - window || bias(b, h, i, j) === -Infinity) continue;
      const key = firstKey + j;
      seen.push({ key, score: scale * dot(q, row * size, k, key * size, size) + bias(b, h, i, j) });
    }
    const greatest = seen.reduce((most, { score }) => Math.max(most, score), -Infinity);
    const total = seen.reduce((sum, { score }) => sum + Math.exp(score - greatest), 0);
    const weightOf = (score: number): number => Math.exp(score - greatest) / total;
    for (const { key, score } of seen)
      addScaled(result, row * valueSize, weightOf(score), v, key * valueSize, valueSize);
    const mean = dot(g, row * valueSize, result, row * valueSize, valueSize);
    for (const { key, score } of seen) {
      const slope = scale * weightOf(score) * (dot(g, row * valueSize, v, key * valueSize, valueSize) - mean);
      addScaled(dq, row * size, slope, k, key * size, size);
      addScaled(dk, key * size, slope, q, row * size, size);
      addScaled(dv, key * valueSize, weightOf(score), g, row * valueSize, valueSize);
    }
  }
  return { result, dq, dk, dv };
}
