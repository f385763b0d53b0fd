/** Attention and its gradient, in the very graphs that cuDNN recognises and runs as fused kernels. */
import { contiguousStrides, kindOf, type AttentionGradKernel, type AttentionKernel } from '@custos/core/backend';
import { alignmentOf, locate, type Located, type Stages } from '../stages.js';
import { Graph, type Shape, type Tensor, type TensorType } from './graph.js';

type AnyAttention = AttentionKernel | AttentionGradKernel;

const LOG_SUM_EXP = 4;
/** Elements in 16 bytes. */
const VECTOR = 8;
/** The library counts a window's positions in `f32`, and puts batches and heads on the grid's shorter axes. */
const MAX_LENGTH = 2 ** 23;
const MAX_GRID = 65535;

/**
 * Whether cuDNN computes just what the kernel means. It promises nothing of a row without keys, nor of what lies past a
 * length, and it takes a row's greatest product for its greatest score.
 */
export function attentionFitsDnn(kernel: AnyAttention, architecture: number): boolean {
  const { batch, heads, queries, keys, size, valueSize, scale, causal, window, operands } = kernel;
  const isVectors = (operand: (typeof operands)[number], place: number): boolean => {
    const shape = kindOf(kernel).operandShape(kernel, place);
    const steps = operand.strides.filter((_, axis) => axis < 3 && shape[axis]! > 1);
    return place === LOG_SUM_EXP || steps.every((stride) => stride > 0 && stride % VECTOR === 0);
  };
  return (
    architecture >= 80 &&
    operands[0].dtype !== 'f32' &&
    [kernel.mask, kernel.keyLength, kernel.queryOffset].every((option) => option === undefined) &&
    (queries <= keys || !(causal || window)) &&
    scale > 0 &&
    Math.min(queries, keys) > 1 &&
    Math.max(queries, keys) < MAX_LENGTH &&
    Math.max(batch, heads) <= MAX_GRID &&
    [size, valueSize].every((length) => length % VECTOR === 0) &&
    operands.every((operand, place) => alignmentOf(operand) === 16 && isVectors(operand, place))
  );
}

const hasWindow = ({ window = Infinity, keys }: AnyAttention): boolean => window < keys;

/** What attentions have in common whose lengths differ, and which can share one compiled kernel. Gradients cannot. */
export function familyOf(kernel: AnyAttention): string {
  if (kernel.kind === 'attentionGrad') return '';
  const { heads, keyHeads, size, valueSize, causal, logSumExp, queries, keys, operands } = kernel;
  const form = [causal, causal && queries === keys, hasWindow(kernel), logSumExp];
  return [operands[0].dtype, heads, keyHeads, size, valueSize, ...form].join();
}

class AttentionGraph extends Graph {
  readonly dtype: TensorType;
  readonly rows: Shape;
  readonly #operands: readonly Located[];

  constructor(readonly kernel: AnyAttention) {
    super();
    this.#operands = locate(kernel);
    this.dtype = kernel.operands[0].dtype as TensorType;
    this.rows = [kernel.batch, kernel.heads, kernel.queries, 1];
  }

  operand(place: number, transposed: boolean = false): Tensor {
    const array = this.#operands[place]!;
    if (place === LOG_SUM_EXP) return this.dense(array, this.rows);
    const shape = kindOf(this.kernel).operandShape(this.kernel, place);
    // The library looks at the stride of an axis of length 1 too.
    const span = Math.max(...shape.map((length, axis) => length * array.strides[axis]!));
    const strides = array.strides.map((stride, axis) => (shape[axis] === 1 ? span : stride));
    return transposed ? this.transposedInMemory(array, shape, strides) : this.inMemory(array, shape, strides);
  }

  dense(array: Located, shape: Shape): Tensor {
    return this.inMemory(array, shape, contiguousStrides(shape));
  }

  /** Makes the scores outside each query's band −∞. */
  banded(scores: Tensor): Tensor {
    const { queries, keys, causal, window } = this.kernel;
    const indices = (dtype: TensorType): Tensor[] =>
      [2, 3].map((axis) => this.pointwise('GEN_INDEX', [scores], { axis, into: this.virtual(scores.shape, dtype) }));
    const keep = (mode: 'CMP_GE' | 'CMP_GT', a: Tensor, b: Tensor): Tensor =>
      this.pointwise('BINARY_SELECT', [
        scores,
        this.constant(-Infinity),
        this.pointwise(mode, [a, b], { type: 'bool' }),
      ]);
    if (causal) {
      const [row, column] = indices('i32') as [Tensor, Tensor];
      const by = (mode: 'ADD' | 'SUB', x: Tensor, length: number): Tensor =>
        this.pointwise(mode, [x, this.constant(length, 'i32')], { type: 'i32' });
      scores = keep('CMP_GE', queries === keys ? row : by('SUB', by('ADD', row, keys), queries), column);
    }
    if (hasWindow(this.kernel)) {
      const [row, column] = indices('f32') as [Tensor, Tensor];
      scores = keep('CMP_GT', this.pointwise('ADD', [column, this.constant(window! - keys + queries)]), row);
    }
    return scores;
  }
}

function forward(kernel: AttentionKernel): Graph {
  const g = new AttentionGraph(kernel);
  const [q, k, v] = [g.operand(0), g.operand(1, true), g.operand(2)];
  const scores = g.banded(g.pointwise('MUL', [g.matmul(q, k), g.constant(kernel.scale)]));
  const greatest = g.reduce('MAX', scores);
  const powers = g.pointwise('EXP', [g.pointwise('SUB', [scores, greatest])]);
  const total = g.reduce('ADD', powers);
  g.pointwise('ADD', [greatest, g.pointwise('LOG', [total])], {
    into: kernel.logSumExp ? g.operand(LOG_SUM_EXP) : undefined,
  });
  g.matmul(g.pointwise('DIV', [powers, total], { into: g.virtual(scores.shape, g.dtype) }), v, g.operand(3));
  return g;
}

function backward(kernel: AttentionGradKernel, stages: Stages): Graph {
  const g = new AttentionGraph(kernel);
  const [q, k, v] = [g.operand(0), g.operand(1, true), g.operand(2, true)];
  const [o, logSumExp, dO] = [g.operand(3), g.operand(LOG_SUM_EXP), g.operand(5)];
  const scale = g.constant(kernel.scale);
  const working = (shape: Shape): Tensor => g.dense(stages.reserve('f32', shape, contiguousStrides(shape)), shape);
  /** Stores `byKeyᵀ × byQuery`, added up over the heads that share a key head. */
  const storeForKeys = (byKey: Tensor, byQuery: Tensor, place: number): void => {
    const transposed = g.transpose(byKey, g.dtype);
    if (kernel.heads === kernel.keyHeads) return void g.matmul(transposed, byQuery, g.operand(place));
    const byHead = g.matmul(transposed, byQuery, g.virtual(byQuery.shape.with(2, kernel.keys), g.dtype));
    g.reduce('ADD', byHead, g.operand(place));
  };

  const products = g.pointwise('MUL', [dO, o], { into: g.virtual(o.shape) });
  const rowSums = g.pointwise('MUL', [g.reduce('ADD', products), g.constant(1)], { into: working(g.rows) });
  const scores = g.pointwise('MUL', [g.matmul(q, k), scale]);
  const weights = g.pointwise('EXP', [g.banded(g.pointwise('SUB', [scores, logSumExp]))]);
  storeForKeys(weights, dO, 8);
  const centred = g.pointwise('SUB', [g.matmul(dO, v), rowSums]);
  const dScores = g.pointwise('MUL', [g.pointwise('MUL', [centred, weights]), scale]);
  storeForKeys(dScores, q, 7);
  const dQ = g.matmul(dScores, g.transpose(k, g.dtype), working(q.shape));
  g.pointwise('IDENTITY', [dQ], { into: g.operand(6) });
  return g;
}

export function attentionGraph(kernel: AnyAttention, stages: Stages): Graph {
  return kernel.kind === 'attention' ? forward(kernel) : backward(kernel, stages);
}
