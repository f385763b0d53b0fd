/**
 * One pass over the program, from its end. When a step's turn comes, all that use its result have their places,
 * so it can be computed inside them, stored by one of them, or begin a group. A group runs where its last step
 * stood; a step may move down to it only past kernels that leave its memory alone. Each turn costs at most the
 * size of a few groups, which the backend's limits bound, so the pass is linear.
 * No step joins groups at a higher price than that of a kernel of its own, so the whole costs no more than eager code.
 */
import type { Limits } from '../backend/contract.js';
import { sameNumbers, sizeOf } from '../ir/shape.js';
import type { Block } from '../memory/block.js';
import { sameAccess, type Access } from './access.js';
import { emit } from './emit.js';
import { Candidate, Group, type Load, type Proposal } from './group.js';
import { fusablesOf, type Fusable } from './fusable.js';
import { elementPrice, LAUNCH_PRICE } from './price.js';
import { ownDomain, proposeAsItIs, proposeAtLoad } from './proposals.js';
import { isTemporary, type Launch } from './tracer.js';

const SIBLING_HEADROOM = 2;
/** Temporaries of this many bytes may be kept alive to save a launch. */
const SPARE_BYTES = 2 ** 20;
/** From this many positions on, a launch is nothing beside an update's traffic. */
const LARGE_UPDATE = 2 ** 18;

/** What the kernels placed so far do with one piece of memory. */
class Usage {
  firstRead = Infinity;
  firstWrite = Infinity;
  lastRead = -1;
  /** The first kernel that needs it in memory and cannot be fused with. */
  firstOpaqueRead = Infinity;
  readonly loads: Load[] = [];
}

function elementPriceOf({ kernel, target }: Fusable): number {
  return elementPrice(kernel.operands[target]!.dtype);
}

class Fuser {
  /** By position. */
  readonly kernels: (Group | Launch | undefined)[] = [];
  readonly #usages = new Map<Block, Usage>();
  /** The earliest group of each domain. */
  readonly #siblings = new Map<string, Group>();
  /** Of the step at hand, as a kernel of its own. */
  #priceAlone = 0;
  /** The position of the earliest kernel that nothing fuses with. */
  #nextOpaque = Infinity;

  constructor(
    readonly limits: Limits,
    readonly results: ReadonlySet<Block>,
    readonly barriers: ReadonlySet<Block>,
  ) {}

  placeOpaque(launch: Launch, index: number): void {
    this.kernels[index] = launch;
    this.#nextOpaque = index;
    launch.places.forEach(({ block }, operand) => {
      const usage = this.#usageOf(block);
      usage.firstRead = usage.firstOpaqueRead = index;
      usage.lastRead = Math.max(usage.lastRead, index);
      if (launch.kernel.operands[operand]!.written) usage.firstWrite = index;
    });
  }

  place(fusable: Fusable): void {
    const { index, kernel, places, target, pure } = fusable;
    const group = new Group(index, ownDomain(fusable), kernel.kind === 'scatter', this.limits);
    const alone = new Candidate(proposeAsItIs(fusable, group.domain));
    this.#priceAlone = LAUNCH_PRICE + group.priceOf([alone]);
    const mayJoin = !this.barriers.has(places[target]!.block);
    if (mayJoin && (pure ? this.#placePure(fusable) : kernel.kind === 'map' && this.#placeWrite(fusable))) return;
    this.kernels[index] = group;
    this.#siblings.set(this.#siblingKey(fusable), group);
    this.#join(group, alone);
  }

  /** Whether some kernel still reads the block from memory, or the caller does. */
  isRead(block: Block): boolean {
    const { loads, firstOpaqueRead } = this.#usageOf(block);
    return (
      !isTemporary(block) ||
      this.results.has(block) ||
      firstOpaqueRead < Infinity ||
      loads.some((load) => load.from === null)
    );
  }

  #usageOf({ memory }: Block): Usage {
    return this.#usages.get(memory) ?? this.#usages.set(memory, new Usage()).get(memory)!;
  }

  #placePure(fusable: Fusable): boolean {
    const { block } = fusable.places[fusable.target]!;
    const { loads, firstOpaqueRead } = this.#usageOf(block);
    const mustStore = this.results.has(block) || firstOpaqueRead < Infinity;
    if (!mustStore && this.#tryEverywhere(fusable, loads)) return true;
    if (fusable.kernel.kind === 'map' && fusable.chain <= elementPriceOf(fusable)) {
      for (const load of [...loads]) this.#tryJoin(load.group, proposeAtLoad(fusable, load, false), 0);
    }
    const left = loads.filter((load) => load.from === null);
    if (!mustStore && left.length === 0) return true;
    const neededAt = left.reduce((first, load) => Math.min(first, load.group.position), firstOpaqueRead);
    const first = left.find((load) => load.group.position === neededAt);
    return (
      (first !== undefined && this.#tryJoin(first.group, proposeAtLoad(fusable, first, true))) ||
      this.#trySibling(fusable, neededAt)
    );
  }

  /** Computes the step in the place of each load, so that its result is never in memory. */
  #tryEverywhere(fusable: Fusable, loads: readonly Load[]): boolean {
    if (loads.length > 1 && fusable.kernel.kind !== 'map') return false;
    const joining = new Map<Group, Candidate[]>();
    let evaluations = 0;
    for (const load of loads) {
      const proposal = proposeAtLoad(fusable, load, false);
      if (!proposal) return false;
      joining.set(load.group, [...(joining.get(load.group) ?? []), new Candidate(proposal)]);
      evaluations += proposal.evaluations;
    }
    // What feeds the step would have to be repeated with it. Among several readers, the first can store it at no launch.
    const size = sizeOf(fusable.kernel.shape);
    const saved = (evaluations + size) * elementPriceOf(fusable) + (loads.length === 1 ? LAUNCH_PRICE : 0);
    if ((evaluations - size) * fusable.chain > saved) return false;
    let price = 0;
    for (const [group, candidates] of joining) price += this.#priceOf(group, candidates);
    if (price > this.#priceAlone) return false;
    for (const [group, candidates] of joining) for (const candidate of candidates) this.#join(group, candidate);
    return true;
  }

  /** A write to memory that others write too, or that outlives the call. */
  #placeWrite(fusable: Fusable): boolean {
    const { firstRead, firstWrite } = this.#usageOf(fusable.places[fusable.target]!.block);
    const neededAt = Math.min(firstRead, firstWrite);
    const group = this.kernels[neededAt];
    if (group instanceof Group && group.isPlainMap && sameNumbers(group.domain.shape, fusable.kernel.shape)) {
      const { shape } = group.domain;
      const store = new Candidate(proposeAsItIs(fusable, group.domain)).store!;
      const replaces = group.loads.find((load) => !load.gathered && sameAccess(shape, load, store)) ?? null;
      // Whatever else the group reads of this memory lies apart from its own store, so apart from an equal one too.
      const overwritten = group.stores.some((later) => sameAccess(shape, later, store));
      if (overwritten && !replaces) return true;
      if (this.#tryJoin(group, proposeAsItIs(fusable, group.domain, { replaces, stores: !overwritten }))) return true;
    }
    // Beside an unrelated update, it would use up the operands that the rest of its own needs.
    const sibling = this.#siblings.get(this.#siblingKey(fusable));
    const isRelated = sibling?.loads.some((load) => fusable.places.some(({ block }) => block === load.block));
    return (isRelated || sizeOf(fusable.kernel.shape) < LARGE_UPDATE) && this.#trySibling(fusable, neededAt);
  }

  #siblingKey({ kernel, keptAxes, alongMemory }: Fusable): string {
    return `${kernel.kind} ${kernel.shape.join()} ${keptAxes} ${alongMemory}`;
  }

  #trySibling(fusable: Fusable, neededAt: number): boolean {
    const group = this.#siblings.get(this.#siblingKey(fusable));
    if (!group || group.position >= neededAt || group.isPlainMap !== (fusable.kernel.kind === 'map')) return false;
    return this.#tryJoin(group, proposeAsItIs(fusable, group.domain, { headroom: SIBLING_HEADROOM }));
  }

  #priceOf(group: Group, candidates: readonly Candidate[]): number {
    const unchanged = ({ block }: Access): boolean => this.#usageOf(block).firstWrite >= group.position;
    const mayMove = (candidate: Candidate): boolean =>
      candidate.reads.every(unchanged) && !this.#hoards(group, candidate);
    return candidates.every(mayMove) ? group.priceOf(candidates) : Infinity;
  }

  /**
   * Whether the step would wait for later products with far more in memory than its result takes, as a bias's
   * gradient would for the optimiser.
   */
  #hoards({ position }: Group, { reads, proposal: { fusable } }: Candidate): boolean {
    if (position < this.#nextOpaque) return false;
    let held = 0;
    for (const block of new Set(reads.map((read) => read.block)))
      if (isTemporary(block) && this.#usageOf(block).lastRead < position) held += block.bytes;
    return held > 2 * fusable.places[fusable.target]!.block.bytes + SPARE_BYTES;
  }

  #tryJoin(group: Group, proposal: Proposal | null, most: number = this.#priceAlone): boolean {
    const candidate = proposal && new Candidate(proposal);
    if (!candidate || this.#priceOf(group, [candidate]) > most) return false;
    this.#join(group, candidate);
    return true;
  }

  #join(group: Group, candidate: Candidate): void {
    for (const load of group.add(candidate)) {
      const usage = this.#usageOf(load.block);
      usage.loads.push(load);
      usage.firstRead = Math.min(usage.firstRead, group.position);
      usage.lastRead = Math.max(usage.lastRead, group.position);
    }
    if (!candidate.store) return;
    const usage = this.#usageOf(candidate.store.block);
    usage.firstWrite = Math.min(usage.firstWrite, group.position);
  }
}

/** Each of `barriers` is computed once, by a kernel that ends there, and always read from memory. */
export function fuse(
  launches: readonly Launch[],
  results: ReadonlySet<Block>,
  limits: Limits,
  barriers: ReadonlySet<Block> = new Set(),
): Launch[] {
  const fuser = new Fuser(limits, results, barriers);
  const fusables = fusablesOf(launches);
  for (let index = launches.length - 1; index >= 0; index--) {
    const fusable = fusables[index];
    if (fusable) fuser.place(fusable);
    else fuser.placeOpaque(launches[index]!, index);
  }
  const read = new Map<Block, boolean>();
  const isRead = (block: Block): boolean => read.get(block) ?? read.set(block, fuser.isRead(block)).get(block)!;
  return fuser.kernels.flatMap((kernel) => (kernel instanceof Group ? (emit(kernel, isRead) ?? []) : (kernel ?? [])));
}
