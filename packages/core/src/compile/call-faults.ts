/** Follows faults through a fused program, for each of its results and each buffer that it writes. */
import type { Outcome } from '../backend/contract.js';
import type { Fault } from '../ir/node.js';
import type { Block } from '../memory/block.js';
import type { FaultTable } from '../memory/fault-table.js';
import { FaultFlow } from '../steps/fault-flow.js';
import type { View } from '../steps/view.js';
import type { Launch } from './tracer.js';

interface FollowedLaunch {
  readonly flow: FaultFlow;
  /** Among the words of the whole call. */
  readonly firstWord: number;
  /** For each operand, its place among a call's views, or -1. */
  readonly views: readonly number[];
  /** For each operand; those of `views` are filled in by each call. */
  readonly blocks: Block[];
}

export class CallFaults {
  /** For each check of the whole call. */
  readonly faults: Fault[] = [];
  readonly #launches: readonly FollowedLaunch[];
  readonly #closedOver: readonly Block[];
  readonly #temporaries: readonly Block[];

  /** `bound` are the stand-ins that each call's views replace. */
  constructor(
    readonly table: FaultTable,
    launches: readonly Launch[],
    bound: readonly Block[],
  ) {
    const viewOf = new Map(bound.map((block, place) => [block, place]));
    const others = new Set<Block>();
    this.#launches = launches.map(({ kernel, places }) => {
      const flow = new FaultFlow(kernel);
      const firstWord = this.faults.push(...flow.faults) - flow.faults.length;
      const blocks = places.map(({ block }) => block);
      for (const block of blocks) if (!viewOf.has(block)) others.add(block);
      return { flow, firstWord, views: blocks.map((block) => viewOf.get(block) ?? -1), blocks };
    });
    this.#closedOver = [...others].filter(({ ptr }) => ptr !== null);
    this.#temporaries = [...others].filter(({ ptr }) => ptr === null);
  }

  /** Where a launch's words begin among the call's, or -1 if it has none. */
  firstWordOf(launch: number): number {
    const { flow, firstWord } = this.#launches[launch]!;
    return flow.faults.length > 0 ? firstWord : -1;
  }

  /** Follows a call that has just been submitted. One that throws its fault at once has done its writes all the same. */
  follow(views: readonly View[], outcome: Outcome): void {
    const { table, faults } = this;
    const bit = faults.length > 0 ? table.commit(faults, outcome, (failed) => this.#spread(views, failed)) : -1;
    if (bit >= 0 || this.#anySuspect(views)) this.#spread(views, bit);
  }

  #spread(views: readonly View[], bit: number): void {
    for (const { flow, firstWord, views: places, blocks } of this.#launches) {
      for (let i = 0; i < places.length; i++) if (places[i]! >= 0) blocks[i] = views[places[i]!]!.block;
      flow.follow(this.table, blocks, bit < 0 ? -1 : bit + firstWord);
    }
    for (const block of this.#temporaries) block.suspicion = null;
  }

  #anySuspect(views: readonly View[]): boolean {
    for (const { block } of views) if (block.memory.suspicion !== null) return true;
    for (const block of this.#closedOver) if (block.memory.suspicion !== null) return true;
    return false;
  }
}
