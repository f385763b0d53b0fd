/** The arithmetic of reductions: within a thread, and among the threads of a group. */
import { isFloat, type ValueType } from '../../ir/dtype.js';
import type { Node, Reducer } from '../../ir/node.js';
import type { PassBuilder } from './builder.js';
import { fromBits, integerRange, toBits } from './convert.js';
import { bitsType } from './formulas.js';
import { upTo } from './geometry.js';
import type { FieldType } from './parameters.js';
import { carryOf } from './overflow.js';

/** A partial result: a value, and with it the place for `argmax` and `argmin`, or the upper word for a checked sum. */
export type State = readonly string[];

/** The types of a `reduce` node's state. */
export function stateTypes(nodes: readonly Node[], id: number): ValueType[] {
  const node = nodes[id]!;
  const { type } = nodes[node.args[0]!]!;
  if ('fault' in node) return [type, 'u32'];
  return node.op === 'reduce' && node.reducer.startsWith('arg') ? [type, 'i32'] : [type];
}

const COMBINERS = { sum: 'add', prod: 'mul', max: 'max', min: 'min' } as const;

/** The most partial results that one thread reads from shared memory in one round. */
const WIDEST_ROUND = 8;

export class StateCombiner {
  constructor(
    private readonly builder: PassBuilder,
    private readonly reducer: Reducer,
    readonly types: readonly ValueType[],
  ) {}

  identity(): State {
    const { builder, reducer } = this;
    const type = this.types[0]!;
    if (reducer === 'sum' || reducer === 'prod')
      return this.types.map((part) => builder.literal(part, reducer === 'sum' ? 0 : 1));
    const range = isFloat(type) ? [-Infinity, Infinity] : type === 'bool' ? [0, 1] : integerRange(type);
    const worst = builder.literal(type, range[reducer.endsWith('max') ? 0 : 1]!);
    return this.types.length === 1 ? [worst] : [worst, builder.literal('i32', 2 ** 31 - 1)];
  }

  /** The state where `condition` holds, else the identity. */
  onlyIf(condition: string, state: State): State {
    const identity = this.identity();
    return this.named(state.map((part, i) => this.builder.select(condition, part, identity[i]!)));
  }

  /** Combines the states as a balanced tree, which keeps the error of a sum small. */
  combine(states: readonly State[]): State {
    if (states.length === 1) return states[0]!;
    const half = states.length >> 1;
    return this.pair(this.combine(states.slice(0, half)), this.combine(states.slice(half)));
  }

  named(state: State): State {
    return state.map((part, i) => this.builder.constant(this.types[i]!, part));
  }

  private pair(a: State, b: State): State {
    const { builder, reducer } = this;
    const type = this.types[0]!;
    if (reducer !== 'argmax' && reducer !== 'argmin') {
      const value = builder.constant(type, builder.op(COMBINERS[reducer], type, a[0]!, b[0]!));
      if (this.types.length === 1) return [value];
      return [value, builder.constant('u32', `${a[1]} + ${b[1]} + ${carryOf(builder, type, value, b[0]!)}`)];
    }
    const wins = builder.function(`${reducer}_${type}`, [type, 'i32', type, 'i32'], 'bool', (code, x, at, y, yAt) => {
      const better = reducer === 'argmax' ? code.op('lt', type, y, x) : code.op('lt', type, x, y);
      // As operations, these are free of branches in WGSL, where a software compiler would take minutes over them.
      const earlier = `(${at} < ${yAt})`;
      const ordered = code.op('or', 'bool', better, code.op('and', 'bool', code.op('eq', type, x, y), earlier));
      if (!isFloat(type)) return ordered;
      const [xIsNaN, yIsNaN] = [code.op('isNaN', type, x), code.op('isNaN', type, y)];
      return code.select(yIsNaN, code.op('and', 'bool', xIsNaN, earlier), code.op('or', 'bool', xIsNaN, ordered));
    });
    const firstWins = builder.constant('bool', `${wins}(${[...a, ...b].join(', ')})`);
    return this.named(a.map((part, i) => builder.select(firstWins, part, b[i]!)));
  }
}

export interface Accumulated {
  readonly reduction: StateCombiner;
  readonly state: State;
}

/** The threads of a group that work on one row: `size` of them, `stride` apart. Both are powers of two. */
export interface Team {
  readonly size: number;
  readonly stride: number;
}

function shuffled(builder: PassBuilder, { reduction, state }: Accumulated, mask: number): Accumulated {
  const other = reduction.types.map((type, i) => {
    const bits = builder.shuffleXor(bitsType(type), toBits(builder, type, state[i]!), `${mask}u`);
    return fromBits(builder, type, bits);
  });
  return { reduction, state: reduction.combine([state, reduction.named(other)]) };
}

/** Takes one word of shared memory a thread for each word of the states. */
function throughSharedMemory(builder: PassBuilder, items: readonly Accumulated[], team: Team): Accumulated[] {
  const { localId } = builder;
  const arrays = items.map(({ reduction }) =>
    reduction.types.map((type) => builder.shared(bitsType(type), builder.groupSize)),
  );
  const publish = (published: readonly Accumulated[]): void =>
    published.forEach(({ reduction, state }, item) =>
      reduction.types.forEach((type, i) =>
        builder.assign(`${arrays[item]![i]}[${localId}]`, toBits(builder, type, state[i]!)),
      ),
    );
  const collect = (first: string, count: number, stride: number): Accumulated[] =>
    items.map(({ reduction }, item) => {
      const read = (member: number): State =>
        reduction.types.map((type, i) =>
          fromBits(builder, type, `${arrays[item]![i]}[${first} + ${member * stride}u]`),
        );
      return { reduction, state: reduction.combine(upTo(count).map((member) => reduction.named(read(member)))) };
    });

  const member = builder.constant('u32', `(${localId} / ${team.stride}u) % ${team.size}u`);
  publish(items);
  builder.barrier();
  let left = team.size;
  while (left > WIDEST_ROUND) {
    const stay = left / WIDEST_ROUND;
    builder.if(`${member} < ${stay}u`, () => publish(collect(localId, WIDEST_ROUND, stay * team.stride)));
    builder.barrier();
    left = stay;
  }
  return collect(builder.constant('u32', `${localId} - ${member} * ${team.stride}u`), left, team.stride);
}

/** Combines each item over its team, in a fixed order, and gives every member the result. All threads must get here. */
export function combineTeam(builder: PassBuilder, items: readonly Accumulated[], team: Team): readonly Accumulated[] {
  let { size, stride } = team;
  for (; size > 1 && stride < builder.subgroupSize; size /= 2, stride *= 2) {
    items = items.map((item) => shuffled(builder, item, stride));
  }
  return size > 1 ? throughSharedMemory(builder, items, { size, stride }) : items;
}

/**
 * Adds a power of two of sums over the threads of a subgroup whose places differ in `bits`. Two threads swap half of their
 * sums, so that each has half as many to carry on with. A thread is left with those from `slot` on, a `u32`; and threads
 * that differ only in the bits of `repeating` have the same.
 */
export function halvedSums(
  builder: PassBuilder,
  type: FieldType,
  own: readonly string[],
  bits: readonly number[],
): { sums: readonly string[]; slot: string; repeating: number } {
  const add = (x: string, y: string): string => builder.constant(type, builder.op('add', type, x, y));
  const slot = ['0u'];
  let [sums, repeating] = [own, 0];
  for (const bit of bits) {
    const half = sums.length / 2;
    const swap = (value: string): string => builder.shuffleXor(type, value, `${bit}u`);
    if (half < 1) {
      [sums, repeating] = [[add(sums[0]!, swap(sums[0]!))], repeating | bit];
      continue;
    }
    const upper = builder.constant('bool', `(${builder.localId} & ${bit}u) != 0u`);
    const pick = (x: number, y: number): string => builder.constant(type, builder.select(upper, sums[x]!, sums[y]!));
    sums = upTo(half).map((i) => add(pick(half + i, i), swap(pick(i, half + i))));
    slot.push(builder.select(upper, `${half}u`, '0u'));
  }
  return { sums, slot: slot.join(' + '), repeating };
}
