/**
 * Attention for a few queries, as in decoding. A team of threads reads a key and its value straight into registers, for
 * all of the group's rows, and keeps a softmax of its own, so nothing waits until the teams' results are merged. Where the
 * groups are few and the cache is long, they share out the keys that count, and a second pass merges their results.
 */
import { BYTES } from '../../ir/dtype.js';
import type { AttentionKernel } from '../../ir/kernel.js';
import {
  addProduct,
  addressing,
  averaged,
  coordinatesIn,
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
  type Running,
} from './attention-pass.js';
import { indexTypeOf, PassBuilder, type PlanContext } from './builder.js';
import { ceilDiv, ceilPowerOfTwo, floorPowerOfTwo, groupSizeOf, product, upTo } from './geometry.js';
import type { GpuPass, GpuPlan, GpuTarget } from './plan.js';

/** How the work is shared out. */
const FEW = {
  /** One group reads this much of a cache in about the time of a second launch. */
  unsplitBytes: 2 ** 19,
  partBytes: 2 ** 15,
  mostParts: 64,
  mostRows: 4,
  /** The groups for each compute unit, where the keys are split. */
  groupsPerUnit: 2,
  loneGroup: 512,
  group: 128,
  /** The elements of K that a thread loads in a step. */
  loneElements: 32,
  elements: 32,
};

interface Sharing {
  /** The elements of one load, and the threads that read one key. */
  readonly lanes: number;
  readonly members: number;
  readonly threads: number;
  /** The keys that a team takes in a step. */
  readonly stepKeys: number;
  /** A group's rows, of the queries of all the heads that share a key head. */
  readonly rows: number;
  readonly parts: number;
}

/** The threads whose results are merged without shared memory. */
const mergedThreads = (members: number, threads: number, subgroupSize: number): number =>
  threads % subgroupSize === 0 ? Math.max(members, subgroupSize) : members;

function chooseSharing(kernel: AttentionKernel, target: GpuTarget): Sharing {
  const { batch, heads, keyHeads, queries, size, valueSize } = kernel;
  const lanes = lanesOf(kernel, [Q, K, V]);
  const width = Math.max(size, valueSize);
  const members = Math.min(ceilPowerOfTwo(width / lanes), groupSizeOf(target, 32));
  const keys = Math.min(kernel.keys, kernel.causal ? (kernel.window ?? Infinity) + queries : Infinity);
  const bytes = keys * (size + valueSize) * BYTES[kernel.operands[K].dtype];
  const sharers = (heads / keyHeads) * queries;
  const groupsOf = (rows: number): number => batch * keyHeads * ceilDiv(sharers, rows);
  const isShort = bytes <= FEW.unsplitBytes;
  // Rows share what they read, unless that would leave compute units idle.
  let rows = ceilDiv(sharers, ceilDiv(sharers, FEW.mostRows));
  while (isShort && rows > 1 && groupsOf(rows - 1) <= target.computeUnits) rows--;
  const wanted = Math.min((FEW.groupsPerUnit * target.computeUnits) / groupsOf(rows), bytes / FEW.partBytes);
  const parts = isShort ? 1 : floorPowerOfTwo(Math.min(wanted, FEW.mostParts));
  const isLone = groupsOf(rows) * parts <= target.computeUnits;
  const ownElements = lanes * ceilDiv(width, lanes * members);
  let stepKeys = floorPowerOfTwo(Math.min(8, (isLone ? FEW.loneElements : FEW.elements) / ownElements));
  const useful = Math.max(32, ceilPowerOfTwo((keys * members) / (parts * stepKeys)));
  let threads = groupSizeOf(
    target,
    Math.min(useful, isLone ? FEW.loneGroup / floorPowerOfTwo(Math.min(rows, 2)) : FEW.group),
  );
  const sharedFloats = (): number =>
    rows * ((threads / mergedThreads(members, threads, target.subgroupSize)) * (valueSize + 2)) +
    (members > target.subgroupSize ? rows * stepKeys * threads : 0);
  while (4 * sharedFloats() > target.sharedBytes && stepKeys * threads > members) {
    if (threads > Math.max(members, 64) || stepKeys === 1) threads /= 2;
    else stepKeys /= 2;
  }
  return { lanes, members, threads, stepKeys, rows, parts };
}

/** A partial result in memory is a row's sums, and then its greatest score and its total. */
const recordLength = ({ valueSize }: AttentionKernel): number => valueSize + 2;

/** Merges `lanes` sums, from `column` on, of `count` records. `read` gives the element at a place of one. */
function merged(
  builder: PassBuilder,
  { valueSize }: AttentionKernel,
  { count, column, lanes }: { count: number; column: string; lanes: number },
  read: (record: string, place: string) => string,
): Running {
  const row = running(builder, lanes);
  const loop = { to: count, unroll: builder.subgroupSize > 1 };
  builder.for(loop, (record) =>
    builder.assign(row.greatest, greater(builder, row.greatest, read(record, `${valueSize}u`))),
  );
  builder.for(loop, (record) => {
    const factor = weightOf(builder, read(record, `${valueSize}u`), row.greatest);
    addProduct(builder, row.total, factor, read(record, `${valueSize + 1}u`));
    row.sums.forEach((total, lane) => addProduct(builder, total, factor, read(record, `(${column} + ${lane}u)`)));
  });
  return row;
}

/** A thread stores a whole word of the result where it can. */
const resultLanes = (kernel: AttentionKernel): number => lanesOf(kernel, [O], 4 / BYTES[kernel.operands[O].dtype]);

function storeResult(
  builder: PassBuilder,
  kernel: AttentionKernel,
  at: readonly string[],
  column: string,
  row: Running,
): void {
  const start = addressing(builder, kernel, O)(...at);
  builder.storeVector(builder.operand(O), `${start} + ${builder.toIndex(column)}`, averaged(builder, row));
  if (kernel.logSumExp)
    builder.if(`${column} == 0u`, () => storeLogSumExp(builder, addressing(builder, kernel, LOG_SUM_EXP)(...at), row));
}

class FewQueries {
  private readonly sequence: string;
  private readonly keyHead: string;
  private readonly part: string;
  private readonly firstRow: string;
  private readonly sharers: string;
  private readonly queries: string;
  private readonly firstHead: string;
  /** The thread's place in its team. */
  private readonly member: string;

  constructor(
    private readonly builder: PassBuilder,
    private readonly kernel: AttentionKernel,
    private readonly sharing: Sharing,
  ) {
    const group = kernel.heads / kernel.keyHeads;
    const grid = [kernel.batch, kernel.keyHeads, sharing.parts, ceilDiv(group * kernel.queries, sharing.rows)];
    const [sequence, keyHead, part, block] = coordinatesIn(builder, grid, builder.launch(product(grid)));
    [this.sequence, this.keyHead, this.part] = [sequence!, keyHead!, part!];
    this.firstRow = this.u32(`${block} * ${sharing.rows}u`);
    this.sharers = builder.parameter('u32', group * kernel.queries);
    this.queries = kernel.queries === 1 ? '1u' : builder.parameter('u32', kernel.queries);
    this.firstHead = this.u32(`${keyHead} * ${builder.parameter('u32', group)}`);
    this.member = this.u32(`${builder.localId} % ${sharing.members}u`);
  }

  write(): GpuPass {
    this.mergeTeams(this.attend());
    return this.builder.finish();
  }

  /** The coordinates of one of the group's rows. Those that do not exist repeat the last. */
  private placeOf(own: string): [sequence: string, head: string, query: string] {
    const row = lesser(this.builder, `${this.firstRow} + ${own}`, `${this.sharers} - 1u`);
    return [
      this.sequence,
      this.u32(`${this.firstHead} + ${row} / ${this.queries}`),
      this.u32(`${row} % ${this.queries}`),
    ];
  }

  /** Where each of the thread's runs of a row begins. The last may lie past its end. */
  private columnsOf(width: number): string[] {
    const { lanes, members } = this.sharing;
    return upTo(ceilDiv(width, lanes * members)).map((run) =>
      this.u32(`(${this.member} + ${run * members}u) * ${lanes}u`),
    );
  }

  /** Gives a function that loads the thread's elements of a row. Those past its end are zeros. */
  private reader(operand: number): (...at: string[]) => string[] {
    const { builder, kernel } = this;
    const { lanes, members } = this.sharing;
    const [width, rowAt] = [widthOf(kernel, operand), addressing(builder, kernel, operand)];
    const columns = this.columnsOf(width);
    return (...at) => {
      const start = rowAt(...at);
      return columns.flatMap((column, run) => {
        const load = (from: string): string[] =>
          builder.loadVector(builder.operand(operand), `${start} + ${builder.toIndex(from)}`, lanes);
        if ((run + 1) * members * lanes <= width) return load(column);
        const values = load(lesser(builder, column, `${width - lanes}u`));
        // Zeros in the query are enough, and sums past the end are not stored.
        const zeroed = (value: string): string =>
          builder.select(`${column} < ${width}u`, value, builder.literal('f32', 0));
        return operand === Q ? values.map((value) => builder.constant('f32', zeroed(value))) : values;
      });
    };
  }

  /** Each team's softmax over its keys. */
  private attend(): Running[] {
    const { builder, kernel } = this;
    const { lanes, members, threads, stepKeys, parts } = this.sharing;
    const teams = threads / members;
    const [readQuery, readKey, readValue] = [this.reader(Q), this.reader(K), this.reader(V)];
    const places = upTo(this.sharing.rows).map((own) => this.placeOf(`${own}u`));
    const queries = places.map((place) => readQuery(...place));
    const sight = new Sight(builder, kernel, this.sequence);
    let [from, to] = [sight.keysOf('0u').first, sight.keysOf(this.u32(`${this.queries} - 1u`)).end];
    if (parts > 1) {
      const length = this.u32(`(${to} - ${from} + ${parts * teams - 1}u) / ${parts * teams}u * ${teams}u`);
      from = this.u32(`${from} + ${this.part} * ${length}`);
      to = lesser(builder, `${from} + ${length}`, to);
    }
    const spans = places.map(([, , query]) => {
      const { first, end } = sight.keysOf(query);
      return { first: lesser(builder, first, to), end: lesser(builder, end, to) };
    });
    const rows = places.map(() => running(builder, lanes * ceilDiv(kernel.valueSize, lanes * members)));
    const team = new Team(builder, members, 1, rows.length * stepKeys);
    builder.for({ from, to, step: teams * stepKeys }, (start) => {
      const keys = upTo(stepKeys).map((own) =>
        this.u32(`${start} + ${builder.localId} / ${members}u + ${own * teams}u`),
      );
      const safe = keys.map((key) => lesser(builder, key, `${to} - 1u`));
      const [keyRows, valueRows] = [readKey, readValue].map((read) =>
        safe.map((key) => read(this.sequence, this.keyHead, key)),
      );
      const shares = queries.flatMap((query) =>
        keyRows!.map((key) => {
          const share = builder.variable('f32');
          query.forEach((value, i) => addProduct(builder, share, value, key[i]!));
          return share;
        }),
      );
      const products = team.combine(shares, sum);
      rows.forEach((row, i) => {
        const [, head, query] = places[i]!;
        const scores = keys.map((key, j) =>
          sight.score(products[i * stepKeys + j]!, key, spans[i]!, () => [head, query, safe[j]!]),
        );
        raise(
          builder,
          row,
          scores.reduce((a, b) => greater(builder, a, b), row.greatest),
        );
        scores.forEach((score, j) => {
          const weight = weightOf(builder, score, row.greatest);
          builder.assign(row.total, `${row.total} + ${weight}`);
          row.sums.forEach((total, place) => addProduct(builder, total, weight, valueRows![j]![place]!));
        });
      });
    });
    return rows;
  }

  /** First within each subgroup, and then through shared memory. */
  private mergeTeams(rows: readonly Running[]): void {
    const { builder, kernel } = this;
    const { lanes, members, threads } = this.sharing;
    const { valueSize } = kernel;
    const together = mergedThreads(members, threads, builder.subgroupSize);
    const [count, length] = [threads / together, recordLength(kernel)];
    const records = builder.shared('f32', rows.length * count * length);
    const element = (row: string, record: string, place: string): string =>
      `${records}[(${row} * ${count}u + ${record}) * ${length}u + ${place}]`;
    const alike = new Team(builder, together / members, members, 0);
    const [record, columns] = [this.u32(`${builder.localId} / ${together}u`), this.columnsOf(valueSize)];
    rows.forEach((row, own) => {
      if (together > members) raise(builder, row, alike.combine([row.greatest], greater)[0]!);
      const [total, ...sums] = alike.combine([row.total, ...row.sums], sum);
      const put = (place: string, value: string): void => builder.assign(element(`${own}u`, record, place), value);
      columns.forEach((column, run) =>
        builder.if(`(${builder.localId} % ${together}u < ${members}u) && (${column} < ${valueSize}u)`, () => {
          for (const lane of upTo(lanes)) put(`${column} + ${lane}u`, sums[run * lanes + lane]!);
        }),
      );
      builder.if(`${builder.localId} % ${together}u == 0u`, () => {
        put(`${valueSize}u`, row.greatest);
        put(`${valueSize + 1}u`, total!);
      });
    });
    builder.barrier();
    const run = resultLanes(kernel);
    const existing = lesser(builder, `${rows.length}u`, `${this.sharers} - ${this.firstRow}`);
    builder.for(
      { from: `${builder.localId} * ${run}u`, to: `${existing} * ${valueSize}u`, step: threads * run },
      (place) => {
        const [own, column] = [this.u32(`${place} / ${valueSize}u`), this.u32(`${place} % ${valueSize}u`)];
        const read = (from: string, at: string): string => builder.constant('f32', element(own, from, at));
        const row = merged(builder, kernel, { count, column, lanes: run }, read);
        if (this.sharing.parts === 1) storeResult(builder, kernel, this.placeOf(own), column, row);
        else this.storePart(this.placeOf(own), column, row);
      },
    );
  }

  private storePart(
    [sequence, head, query]: readonly string[],
    column: string,
    { greatest, total, sums }: Running,
  ): void {
    const { builder, kernel } = this;
    const start = [
      [head, kernel.heads],
      [query, kernel.queries],
      [this.part, this.sharing.parts],
      ['0u', recordLength(kernel)],
    ].reduce(
      (outer, [at, length]) => builder.index(`${outer} * ${builder.size(length as number)} + ${builder.toIndex(at!)}`),
      builder.toIndex(sequence!),
    );
    const scratch = builder.scratch('f32');
    const put = (place: string, value: string): void =>
      builder.store(scratch, `${start} + ${builder.toIndex(place)}`, value);
    sums.forEach((value, lane) => put(`(${column} + ${lane}u)`, value));
    builder.if(`${column} == 0u`, () => {
      put(`${kernel.valueSize}u`, greatest);
      put(`${kernel.valueSize + 1}u`, total);
    });
  }

  private u32(value: string): string {
    return this.builder.constant('u32', value);
  }
}

function mergeParts(builder: PassBuilder, kernel: AttentionKernel, parts: number): GpuPass {
  const { batch, heads, queries, valueSize } = kernel;
  const lanes = resultLanes(kernel);
  const runs = (batch * heads * queries * valueSize) / lanes;
  const group = builder.launch(ceilDiv(runs, builder.groupSize));
  const place = builder.index(`${group} * ${builder.toIndex(builder.groupSize)} + ${builder.toIndex(builder.localId)}`);
  builder.if(`${place} < ${builder.size(runs)}`, () => {
    const [row, run] = builder.divider(valueSize / lanes)(place);
    const column = builder.constant('u32', `${builder.convert(builder.indexType, 'u32', run)} * ${lanes}u`);
    const [scratch, length] = [builder.scratch('f32'), recordLength(kernel)];
    const start = builder.index(`${row} * ${builder.toIndex(parts * length)}`);
    const read = (part: string, at: string): string =>
      builder.load(scratch, `${start} + ${builder.toIndex(`(${part} * ${length}u + ${at})`)}`);
    const whole = merged(builder, kernel, { count: parts, column, lanes }, read);
    storeResult(builder, kernel, coordinatesIn(builder, [batch, heads, queries], row), column, whole);
  });
  return builder.finish();
}

export function planFewQueries(kernel: AttentionKernel, context: PlanContext): GpuPlan {
  const sharing = chooseSharing(kernel, context.target);
  const { parts, threads } = sharing;
  const floats = parts === 1 ? 0 : kernel.batch * kernel.heads * kernel.queries * parts * recordLength(kernel);
  const indexType = indexTypeOf(kernel, context.dialect, [floats]);
  const builder = (name: string, groupSize: number): PassBuilder =>
    new PassBuilder(context, { name, groupSize, operands: kernel.operands, indexType });
  const passes = [new FewQueries(builder('attention_few', threads), kernel, sharing).write()];
  if (parts > 1) passes.push(mergeParts(builder('attention_parts', groupSizeOf(context.target, 64)), kernel, parts));
  return { passes, scratchBytes: 4 * floats };
}
