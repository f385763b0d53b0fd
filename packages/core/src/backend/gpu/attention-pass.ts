/** What the passes of attention share: their operands' rows, which keys a query attends to, and the softmax's arithmetic. */
import { BYTES } from '../../ir/dtype.js';
import type { AttentionGradKernel, AttentionKernel, PerSequence } from '../../ir/kernel.js';
import { MAX_ATTENTION_LENGTH } from '../../ir/kinds/attention.js';
import { isVector } from './access.js';
import { VECTOR_BYTES, type PassBuilder } from './builder.js';
import { upTo } from './geometry.js';

export type AnyAttention = AttentionKernel | AttentionGradKernel;

/** The operands' places. */
export const [Q, K, V, O, LOG_SUM_EXP, D_O, D_Q, D_K, D_V] = [0, 1, 2, 3, 4, 5, 6, 7, 8] as const;

/** Where a row's greatest score starts. Unlike −∞, it can be taken from itself. */
export const LEAST_SCORE = -3.4028234663852886e38;

export function widthOf(kernel: AnyAttention, operand: number): number {
  return [Q, K, D_Q, D_K].some((each) => each === operand) ? kernel.size : kernel.valueSize;
}

/** The longest vectors, up to `most` elements, that these operands' rows are made of. */
export function lanesOf(kernel: AnyAttention, operands: readonly number[], most: number = Infinity): number {
  const fits = (lanes: number): boolean =>
    operands.every(
      (operand) => widthOf(kernel, operand) % lanes === 0 && isVector(kernel.operands[operand]!, 3, lanes),
    );
  let lanes = Math.min(most, VECTOR_BYTES / BYTES[kernel.operands[Q].dtype]);
  while (!fits(lanes)) lanes /= 2;
  return lanes;
}

/** Gives a function from coordinates, each a `u32`, to an index in the operand. Those left off are 0. */
export function addressing(
  builder: PassBuilder,
  kernel: AnyAttention,
  operand: number,
): (...coordinates: string[]) => string {
  const strides: string[] = [];
  return (...coordinates) => {
    const terms = coordinates.map(
      (at, axis) =>
        `${builder.toIndex(at)} * ${(strides[axis] ??= builder.size(kernel.operands[operand]!.strides[axis]!))}`,
    );
    return builder.index(terms.join(' + '));
  };
}

/** Splits an index into coordinates in `shape`, each a `u32`. */
export function coordinatesIn(builder: PassBuilder, shape: readonly number[], place: string): string[] {
  const coordinates = builder.unraveller(shape)(place);
  return coordinates.map((at) => builder.constant('u32', builder.convert(builder.indexType, 'u32', at)));
}

/** From `first` up to `end`, which is not less. Both are `u32`. */
export interface Span {
  readonly first: string;
  readonly end: string;
}

/** Which queries and keys of one sequence meet. Places are `u32`. */
export class Sight {
  readonly keyLength: string;
  private readonly offset: string = '';
  private readonly window: string | undefined;
  private readonly scale: string;
  private readonly maskAt: ReturnType<typeof addressing> | undefined;

  constructor(
    private readonly builder: PassBuilder,
    private readonly kernel: AnyAttention,
    private readonly sequence: string,
  ) {
    const { keys, queries, causal, window, mask } = kernel;
    const all = builder.parameter('i32', keys);
    const length = kernel.keyLength ? this.clamp(this.read(kernel.keyLength), this.whole(0), all) : all;
    this.keyLength = builder.constant('u32', builder.convert('i32', 'u32', length));
    if (causal || window !== undefined) {
      const [least, most] = [this.whole(-MAX_ATTENTION_LENGTH), this.whole(MAX_ATTENTION_LENGTH)];
      const { queryOffset } = kernel;
      this.offset = queryOffset
        ? this.clamp(this.read(queryOffset), least, most)
        : builder.parameter('i32', keys - queries);
    }
    this.window = window === undefined ? undefined : builder.parameter('i32', window);
    this.scale = builder.parameter('f32', kernel.scale);
    this.maskAt = mask === undefined ? undefined : addressing(builder, kernel, mask);
  }

  /** The keys that a query may attend to. Neither end falls as the query rises. */
  keysOf(query: string): Span {
    const { window, kernel } = this;
    const next = `${this.builder.convert('u32', 'i32', query)} + ${this.offset} + ${this.whole(1)}`;
    return this.span(window && `${next} - ${window}`, kernel.causal ? next : undefined, this.keyLength);
  }

  /** The queries that may attend to a key, if that is below `keyLength`. Likewise. */
  queriesOf(key: string, queries: string): Span {
    const { window, kernel } = this;
    const level = `${this.builder.convert('u32', 'i32', key)} - ${this.offset}`;
    return this.span(kernel.causal ? level : undefined, window && `${level} + ${window}`, queries);
  }

  /** The score for a product, or −∞ unless `place` is in `span`. The mask is read at `at`, whatever that holds. */
  score(
    product: string,
    place: string,
    span: Span,
    at: () => readonly [head: string, query: string, key: string],
  ): string {
    const { builder, kernel, maskAt } = this;
    let isSeen = `(${place} - ${span.first} < ${span.end} - ${span.first})`;
    let score = `${product} * ${this.scale}`;
    if (maskAt) {
      const view = builder.operand(kernel.mask!);
      const mask = builder.load(view, maskAt(this.sequence, ...at()));
      if (view.dtype === 'bool') isSeen = builder.op('and', 'bool', isSeen, mask);
      else score = builder.op('fma', 'f32', product, this.scale, mask);
    }
    return builder.constant('f32', builder.select(isSeen, score, builder.literal('f32', -Infinity)));
  }

  private span(from: string | undefined, to: string | undefined, limit: string): Span {
    const { builder } = this;
    const within = (value: string): string => {
      const clamped = this.clamp(builder.constant('i32', value), this.whole(0), builder.convert('u32', 'i32', limit));
      return builder.constant('u32', builder.convert('i32', 'u32', clamped));
    };
    return { first: from ? within(from) : '0u', end: to ? within(to) : limit };
  }

  private whole(value: number): string {
    return this.builder.literal('i32', value);
  }

  private clamp(value: string, least: string, most: string): string {
    const { builder } = this;
    return builder.constant(
      'i32',
      builder.op('min', 'i32', builder.constant('i32', builder.op('max', 'i32', value, least)), most),
    );
  }

  private read(source: PerSequence): string {
    const { builder } = this;
    if ('slot' in source) return builder.scalar('i32', source.slot);
    return builder.load(
      builder.operand(source.operand),
      addressing(builder, this.kernel, source.operand)(this.sequence),
    );
  }
}

export function lesser(builder: PassBuilder, a: string, b: string): string {
  return builder.constant('u32', builder.op('min', 'u32', builder.constant('u32', a), builder.constant('u32', b)));
}

/** A NaN may be lost here, since its own weight is NaN. */
export function greater(builder: PassBuilder, a: string, b: string): string {
  return builder.constant('f32', builder.select(`${a} > ${b}`, a, b));
}

export function sum(builder: PassBuilder, a: string, b: string): string {
  return builder.constant('f32', `${a} + ${b}`);
}

export function addProduct(builder: PassBuilder, total: string, a: string, b: string): void {
  builder.assign(total, builder.op('fma', 'f32', a, b, total));
}

/** `exp(score − greatest)`. */
export function weightOf(builder: PassBuilder, score: string, greatest: string): string {
  return builder.constant('f32', builder.op('exp', 'f32', builder.constant('f32', `${score} - ${greatest}`)));
}

/** A softmax over some of a row's keys: the greatest score, the total of the weights beside that, and the weighted values. */
export interface Running {
  readonly greatest: string;
  readonly total: string;
  readonly sums: readonly string[];
}

export function running(builder: PassBuilder, sums: number): Running {
  return {
    greatest: builder.variable('f32', builder.literal('f32', LEAST_SCORE)),
    total: builder.variable('f32'),
    sums: upTo(sums).map(() => builder.variable('f32')),
  };
}

/** Restates a row beside a score that is not less than its greatest. */
export function raise(builder: PassBuilder, row: Running, greatest: string): void {
  const factor = weightOf(builder, row.greatest, greatest);
  for (const value of [row.total, ...row.sums]) builder.assign(value, `${value} * ${factor}`);
  builder.assign(row.greatest, greatest);
}

/** The elements of the result, once a row has had all its keys. */
export function averaged(builder: PassBuilder, { total, sums }: Running): string[] {
  const [zero, one] = [builder.literal('f32', 0), builder.literal('f32', 1)];
  const inverse = builder.select(builder.op('eq', 'f32', total, zero), zero, builder.op('div', 'f32', one, total));
  const factor = builder.constant('f32', inverse);
  return sums.map((value) => builder.constant('f32', `${value} * ${factor}`));
}

export function storeLogSumExp(builder: PassBuilder, index: string, { greatest, total }: Running): void {
  builder.store(builder.operand(LOG_SUM_EXP), index, sum(builder, greatest, builder.op('log', 'f32', total)));
}

/** `size` threads whose numbers lie `stride` apart, within an aligned run of `size × stride`. Both are powers of two. */
export class Team {
  private exchange: string | undefined;

  /** `most` bounds the values of one `combine`. */
  constructor(
    private readonly builder: PassBuilder,
    private readonly size: number,
    private readonly stride: number,
    private readonly most: number,
  ) {}

  /** Gives every member the same combination of each value over the team. The whole group must get here. */
  combine(values: readonly string[], by: typeof sum): readonly string[] {
    const { builder, size, stride } = this;
    const { groupSize, localId } = builder;
    if (size * stride <= builder.subgroupSize || size === 1) {
      return upTo(Math.log2(size)).reduce(
        (own, bit) => own.map((value) => by(builder, value, builder.shuffleXor('f32', value, `${stride << bit}u`))),
        values,
      );
    }
    const exchange = (this.exchange ??= builder.shared('f32', this.most * groupSize));
    builder.barrier();
    values.forEach((value, place) => builder.assign(`${exchange}[${place * groupSize}u + ${localId}]`, value));
    builder.barrier();
    const leader = builder.constant('u32', `${localId} - ${localId} / ${stride}u % ${size}u * ${stride}u`);
    const totals = values.map((_, place) => builder.variable('f32', `${exchange}[${place * groupSize}u + ${leader}]`));
    builder.for({ from: stride, to: size * stride, step: stride }, (member) =>
      totals.forEach((total, place) => {
        const other = builder.constant('f32', `${exchange}[${place * groupSize}u + ${leader} + ${member}]`);
        builder.assign(total, by(builder, total, other));
      }),
    );
    return totals;
  }
}
