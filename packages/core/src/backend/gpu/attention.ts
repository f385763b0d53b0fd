/**
 * Attention, a tile of scores at a time. A group owns some queries and steps through the keys that they can see, with a
 * running softmax. The gradient finds the weights again from the log-sum-exp, once in groups that own queries and once in
 * groups that own keys, so that no two groups add to one element.
 */
import type { AttentionGradKernel, AttentionKernel } from '../../ir/kernel.js';
import { planFewQueries } from './attention-few.js';
import {
  addProduct,
  addressing,
  averaged,
  coordinatesIn,
  D_K,
  D_O,
  D_Q,
  D_V,
  greater,
  K,
  lanesOf,
  lesser,
  LOG_SUM_EXP,
  O,
  Q,
  raise,
  running,
  Sight,
  storeLogSumExp,
  sum,
  Team,
  V,
  weightOf,
  widthOf,
  type AnyAttention,
  type Span,
} from './attention-pass.js';
import { chooseScoreTiling, ScoreTile, type Held, type Rows } from './attention-tile.js';
import { indexTypeOf, PassBuilder, type PlanContext } from './builder.js';
import { ceilDiv, groupSizeOf, product, upTo } from './geometry.js';
import type { GpuPass, GpuPlan } from './plan.js';

/** Up to this many queries leave a tile mostly empty. */
const FEW_QUERIES = 16;
/** Groups of this many heads run side by side, the longest first. More would not find their keys in the cache. */
const HEADS_AT_ONCE = 16;

const rowsOf = ({ batch, heads, queries }: AnyAttention): number => batch * heads * queries;

function builderFor(kernel: AnyAttention, context: PlanContext, name: string, groupSize: number): PassBuilder {
  const indexType = indexTypeOf(kernel, context.dialect, [2 * rowsOf(kernel)]);
  return new PassBuilder(context, { name, groupSize, operands: kernel.operands, indexType });
}

/** A pass whose groups each own a tile's rows: queries of one head, or keys of one. */
class TiledPass {
  readonly builder: PassBuilder;
  readonly tile: ScoreTile;
  readonly sight: Sight;
  readonly sequence: string;
  readonly head: string;
  readonly first: string;
  readonly queries: string;
  /** The heads of the queries that share one of the keys. */
  readonly group: string;

  /** `results` are the operands that it sums. */
  constructor(
    readonly kernel: AnyAttention,
    context: PlanContext,
    name: string,
    results: readonly number[],
  ) {
    const widths = results.map((operand) => widthOf(kernel, operand));
    const tiling = chooseScoreTiling(kernel, context.target, kernel.kind === 'attention' ? 1 : 2, widths);
    const builder = (this.builder = builderFor(kernel, context, name, tiling.down * tiling.across));
    const ownsKeys = results.includes(D_K);
    const [heads, length] = ownsKeys ? [kernel.keyHeads, kernel.keys] : [kernel.heads, kernel.queries];
    const [matrices, rows] = [kernel.batch * heads, tiling.down * tiling.ownRows];
    const together = upTo(HEADS_AT_ONCE + 1).findLast((count) => matrices % count === 0)!;
    const grid = [matrices / together, ceilDiv(length, rows), together] as const;
    const [outer, block, inner] = builder.unraveller(grid)(builder.launch(product(grid)));
    const matrix = builder.index(`${outer} * ${builder.size(together)} + ${inner}`);
    [this.sequence, this.head] = coordinatesIn(builder, [kernel.batch, heads], matrix) as [string, string];
    const place = builder.convert(builder.indexType, 'u32', block!);
    // The last queries see the most keys, and the first keys the most queries.
    this.first = this.u32(`${ownsKeys ? place : `(${builder.parameter('u32', grid[1] - 1)} - ${place})`} * ${rows}u`);
    this.queries = builder.parameter('u32', kernel.queries);
    this.group = builder.parameter('u32', kernel.heads / kernel.keyHeads);
    this.tile = new ScoreTile(builder, kernel, tiling);
    this.sight = new Sight(builder, kernel, this.sequence);
  }

  u32(value: string): string {
    return this.builder.constant('u32', value);
  }

  rows(operand: number, end: string, head: string = this.head, first: string = this.first): Rows {
    return { operand, sequence: this.sequence, head, first, end };
  }

  /** The place of the group's last row, of those below `end`. */
  lastRow(end: string): string {
    return this.u32(`${lesser(this.builder, `${this.first} + ${this.tile.rows}u`, end)} - 1u`);
  }

  /** For a group that owns queries: runs `body` on the scores of each block of keys, which `keysOf` gives of an operand. */
  overKeys(body: (scores: Held, keysOf: (operand: number) => Rows) => void): void {
    const { builder, tile, sight, head } = this;
    const last = this.lastRow(this.queries);
    const queries = tile.ownRows(this.first).map((row) => lesser(builder, row, last));
    const spans = queries.map((query) => sight.keysOf(query));
    const [from, to] = [sight.keysOf(this.first).first, sight.keysOf(last).end];
    const keyHead = this.u32(`${head} / ${this.group}`);
    builder.for({ from, to, step: tile.columns }, (start) => {
      const keysOf = (operand: number): Rows => this.rows(operand, to, keyHead, start);
      const products = tile.dots(this.rows(Q, this.queries), keysOf(K));
      const keys = tile.ownColumns(start);
      const scores = products.map((row, i) =>
        row.map((value, j) =>
          sight.score(value, keys[j]!, spans[i]!, () => [head, queries[i]!, lesser(builder, keys[j]!, `${to} - 1u`)]),
        ),
      );
      body(scores, keysOf);
    });
  }

  /** Gives a function from a head and a query to what `rowFacts` found of it. */
  factsReader(): (head: string, query: string) => { logSumExp: string; mean: string } {
    const { builder } = this;
    const [rowAt, scratch] = [addressing(builder, this.kernel, LOG_SUM_EXP), builder.scratch('f32')];
    return (head, query) => {
      const row = rowAt(this.sequence, head, lesser(builder, query, `${this.queries} - 1u`));
      const [logSumExp, mean] = builder.loadVector(scratch, `${row} * ${builder.toIndex(2)}`, 2) as [string, string];
      return { logSumExp, mean };
    };
  }

  /** The cotangent of a product `q·k`, from its weight, that weight's cotangent, and the row's mean of those. */
  slopeWriter(): (weight: string, cotangent: string, mean: string) => string {
    const scale = this.builder.parameter('f32', this.kernel.scale);
    return (weight, cotangent, mean) => this.builder.constant('f32', `${weight} * (${cotangent} - ${mean}) * ${scale}`);
  }
}

function forward(kernel: AttentionKernel, context: PlanContext): GpuPass {
  const pass = new TiledPass(kernel, context, 'attention', [O]);
  const { builder, tile } = pass;
  const queries = tile.ownRows(pass.first);
  const rows = queries.map(() => running(builder, tile.ownWidth(O)));
  pass.overKeys((scores, keysOf) => {
    const own = scores.map((row, i) => row.reduce((a, b) => greater(builder, a, b), rows[i]!.greatest));
    tile.team.combine(own, greater).forEach((greatest, i) => raise(builder, rows[i]!, greatest));
    const weights = scores.map((row, i) => row.map((score) => weightOf(builder, score, rows[i]!.greatest)));
    rows.forEach(({ total }, i) => builder.assign(total, `${total} + (${weights[i]!.join(' + ')})`));
    tile.addWeighted(
      rows.map(({ sums }) => sums),
      weights,
      keysOf(V),
    );
  });
  const totals = tile.team.combine(
    rows.map(({ total }) => total),
    sum,
  );
  const whole = rows.map((row, i) => ({ ...row, total: totals[i]! }));
  tile.store(
    pass.rows(O, pass.queries),
    whole.map((row) => averaged(builder, row)),
  );
  if (kernel.logSumExp) {
    const rowAt = addressing(builder, kernel, LOG_SUM_EXP);
    queries.forEach((query, i) =>
      builder.if(`(${tile.across} == 0u) && (${query} < ${pass.queries})`, () =>
        storeLogSumExp(builder, rowAt(pass.sequence, pass.head, query), whole[i]!),
      ),
    );
  }
  return builder.finish();
}

/**
 * Puts two numbers for each query in the scratch memory: its log-sum-exp, with +∞ for −∞ so that every weight is 0; and
 * the weighted mean of its weights' cotangents, which is the dot product of its result with that's cotangent.
 */
function rowFacts(kernel: AttentionGradKernel, context: PlanContext): GpuPass {
  const builder = builderFor(kernel, context, 'attention_rows', groupSizeOf(context.target));
  const { groupSize, localId } = builder;
  const members = Math.min(groupSize, 8);
  const group = builder.launch(ceilDiv(rowsOf(kernel), groupSize / members));
  const { index: row, live } = builder.clamp(
    `${group} * ${builder.toIndex(groupSize / members)} + ${builder.toIndex(`(${localId} / ${members}u)`)}`,
    builder.size(rowsOf(kernel)),
  );
  const coordinates = coordinatesIn(builder, [kernel.batch, kernel.heads, kernel.queries], row);
  const [lanes, own] = [lanesOf(kernel, [O, D_O]), builder.variable('f32')];
  builder.for(
    { from: `${localId} % ${members}u * ${lanes}u`, to: kernel.valueSize, step: members * lanes },
    (column) => {
      const [result, cotangent] = [O, D_O].map((operand) => {
        const start = addressing(builder, kernel, operand)(...coordinates);
        return builder.loadVector(builder.operand(operand), `${start} + ${builder.toIndex(column)}`, lanes);
      });
      result!.forEach((value, lane) => addProduct(builder, own, value, cotangent![lane]!));
    },
  );
  const [mean] = new Team(builder, members, 1, 1).combine([own], sum);
  builder.if(`${live} && (${localId} % ${members}u == 0u)`, () => {
    const found = builder.load(builder.operand(LOG_SUM_EXP), row);
    const isEmpty = builder.op('eq', 'f32', found, builder.literal('f32', -Infinity));
    const logSumExp = builder.constant('f32', builder.select(isEmpty, builder.literal('f32', Infinity), found));
    builder.storeVector(builder.scratch('f32'), `${row} * ${builder.toIndex(2)}`, [logSumExp, mean!]);
  });
  return builder.finish();
}

function queriesBackward(kernel: AttentionGradKernel, context: PlanContext): GpuPass {
  const pass = new TiledPass(kernel, context, 'attention_queries', [D_Q]);
  const { builder, tile } = pass;
  const [factsOf, slopeOf] = [pass.factsReader(), pass.slopeWriter()];
  const facts = tile.ownRows(pass.first).map((query) => factsOf(pass.head, query));
  const sums = tile.zeros(tile.ownWidth(D_Q));
  pass.overKeys((scores, keysOf) => {
    const slopes = tile.dots(pass.rows(D_O, pass.queries), keysOf(V)).map((row, i) => {
      const { logSumExp, mean } = facts[i]!;
      return row.map((cotangent, j) => slopeOf(weightOf(builder, scores[i]![j]!, logSumExp), cotangent, mean));
    });
    tile.addWeighted(sums, slopes, keysOf(K));
  });
  tile.store(pass.rows(D_Q, pass.queries), sums);
  return builder.finish();
}

function keysBackward(kernel: AttentionGradKernel, context: PlanContext): GpuPass {
  const pass = new TiledPass(kernel, context, 'attention_keys', [D_K, D_V]);
  const { builder, tile, sight } = pass;
  const [factsOf, slopeOf] = [pass.factsReader(), pass.slopeWriter()];
  const unlessPast = (key: string, { first, end }: Span): Span => ({
    first,
    end: pass.u32(builder.select(`${key} < ${sight.keyLength}`, end, first)),
  });
  const all = builder.parameter('u32', kernel.keys);
  const last = pass.lastRow(all);
  const keys = tile.ownRows(pass.first);
  const spans = keys.map((key) => unlessPast(key, sight.queriesOf(key, pass.queries)));
  const { first: from, end: to } = unlessPast(pass.first, {
    first: sight.queriesOf(pass.first, pass.queries).first,
    end: sight.queriesOf(last, pass.queries).end,
  });
  const [keySums, valueSums] = [tile.zeros(tile.ownWidth(D_K)), tile.zeros(tile.ownWidth(D_V))];
  const firstHead = pass.u32(`${pass.head} * ${pass.group}`);
  builder.for({ from: firstHead, to: `${firstHead} + ${pass.group}` }, (head) =>
    builder.for({ from, to, step: tile.columns }, (start) => {
      const queriesOf = (operand: number): Rows => pass.rows(operand, to, head, start);
      const products = tile.dots(pass.rows(K, sight.keyLength), queriesOf(Q));
      const queries = tile.ownColumns(start);
      const facts = queries.map((query) => factsOf(head, query));
      const weights = products.map((row, i) =>
        row.map((value, j) => {
          const at = (): [string, string, string] => [
            head,
            lesser(builder, queries[j]!, `${to} - 1u`),
            lesser(builder, keys[i]!, last),
          ];
          return weightOf(builder, sight.score(value, queries[j]!, spans[i]!, at), facts[j]!.logSumExp);
        }),
      );
      tile.addWeighted(valueSums, weights, queriesOf(D_O));
      const cotangents = tile.dots(pass.rows(V, sight.keyLength), queriesOf(D_O));
      const slopes = weights.map((row, i) =>
        row.map((weight, j) => slopeOf(weight, cotangents[i]![j]!, facts[j]!.mean)),
      );
      tile.addWeighted(keySums, slopes, queriesOf(Q));
    }),
  );
  tile.store(pass.rows(D_K, all), keySums);
  tile.store(pass.rows(D_V, all), valueSums);
  return builder.finish();
}

export function planAttention(kernel: AnyAttention, context: PlanContext): GpuPlan {
  if (kernel.kind === 'attentionGrad') {
    const passes = [rowFacts, queriesBackward, keysBackward].map((write) => write(kernel, context));
    return { passes, scratchBytes: 8 * rowsOf(kernel) };
  }
  return kernel.queries <= FEW_QUERIES
    ? planFewQueries(kernel, context)
    : { passes: [forward(kernel, context)], scratchBytes: 0 };
}
