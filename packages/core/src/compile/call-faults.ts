/**
 * Follows faults through a fused program, for each of its results and each buffer that it writes. A check in a loop has
 * one word for all passes.
 */
import { checksOf } from '../ir/checks.js';
import { denseForm } from '../ir/form.js';
import type { Kernel } from '../ir/kernel.js';
import type { Fault } from '../ir/node.js';
import { Block } from '../memory/block.js';
import type { FaultTable } from '../memory/fault-table.js';
import { FaultFlow } from '../steps/fault-flow.js';
import { StepBuilder } from '../steps/step-builder.js';
import type { View } from '../steps/view.js';
import type { Part, PlacedLaunch } from './sections.js';

/** Stands for the words of a call's checks. It is no temporary. */
export const FAULT_WORDS: Block = Object.assign(new Block(null, 0), { memory: new Block(null, 0) });

/** Makes a word that is set 2, which no mark cancels, since those are odd. */
function keepingFault(): Kernel {
  const [b, form] = [new StepBuilder('', []), denseForm('u32', [])];
  const word = b.input(0, form);
  return b.store(b.select(b.compare('eq', word, b.like(word, 0)), word, b.like(word, 2)), 1, form).kernel!;
}

/** A scatter adds marks to its word, so one pass's overflow upwards would cancel another's downwards. */
export function withLastingFaults(launches: readonly PlacedLaunch[]): readonly PlacedLaunch[] {
  if (launches.every(({ section }) => section.loops.length === 0)) return launches;
  let words = 0;
  return launches.flatMap((launch) => {
    const { kernel, section } = launch;
    words += checksOf(kernel).length;
    if (kernel.kind !== 'scatter' || !kernel.fault || section.loops.length === 0) return launch;
    const word = { block: FAULT_WORDS, offset: words - 1, dynamic: null };
    return [launch, { name: 'keep fault', kernel: keepingFault(), places: [word, word], scalars: [], section }];
  });
}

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

  /** `viewOf` has the stand-ins that each call's views replace. */
  constructor(
    readonly table: FaultTable,
    launches: readonly PlacedLaunch[],
    readonly parts: readonly Part[],
    viewOf: ReadonlyMap<Block, number>,
  ) {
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
  follow(views: readonly View[], passed: boolean): void {
    const { table, faults } = this;
    const bit = faults.length > 0 ? table.commit(faults, passed, (failed) => this.#spread(views, failed)) : -1;
    if (bit >= 0 || this.#anySuspect(views)) this.#spread(views, bit);
  }

  #spread(views: readonly View[], bit: number): void {
    for (const { views: places, blocks } of this.#launches) {
      for (let i = 0; i < places.length; i++) if (places[i]! >= 0) blocks[i] = views[places[i]!]!.block;
    }
    this.#spreadThrough(this.parts, bit, false);
    for (const block of this.#temporaries) block.suspicion = null;
  }

  /** After a loop's first pass, suspicions only grow, until a pass adds none. True if any has changed. */
  #spreadThrough(parts: readonly Part[], bit: number, onlyAdding: boolean): boolean {
    let changed = false;
    for (const { start, end, body } of parts) {
      if (body) {
        changed = this.#spreadThrough(body, bit, onlyAdding) || changed;
        while (this.#spreadThrough(body, bit, true)) changed = true;
        continue;
      }
      for (let index = start; index < end; index++) {
        const { flow, firstWord, blocks } = this.#launches[index]!;
        changed = flow.follow(this.table, blocks, bit < 0 ? -1 : bit + firstWord, onlyAdding) || changed;
      }
    }
    return changed;
  }

  #anySuspect(views: readonly View[]): boolean {
    for (const { block } of views) if (block.memory.suspicion !== null) return true;
    for (const block of this.#closedOver) if (block.memory.suspicion !== null) return true;
    return false;
  }
}
