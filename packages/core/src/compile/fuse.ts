/**
 * One pass over the program, from its end. When an operation's turn comes, all that use its result have their places,
 * so it can be computed inside them, stored by one of them, or begin a group. A group runs where its last operation
 * stood; an operation may move down to it only past kernels that leave its memory alone. Each turn costs at most the
 * size of a few groups, which the backend's limits bound, so the pass is linear.
 */
import type { Limits } from '../backend/contract.js';
import { sameNumbers } from '../ir/shape.js';
import type { Block } from '../memory/block.js';
import { sameAccess } from './access.js';
import { emit } from './emit.js';
import { Candidate, Group, type Load, type Proposal } from './group.js';
import { describeOperations, type Fusable } from './fusable.js';
import { ownDomain, proposeAsItIs, proposeAtLoad } from './proposals.js';
import { isTemporary, type Launch } from './tracer.js';

/** A result that takes no more than this from memory is computed again wherever it is needed. */
const CHEAP_CHAIN = { cost: 8, loads: 1 };
const SIBLING_HEADROOM = 2;

/** What the kernels placed so far do with one piece of memory. */
class Usage {
  firstRead = Infinity;
  firstWrite = Infinity;
  /** The first kernel that needs it in memory and cannot be fused with. */
  firstOpaqueRead = Infinity;
  readonly loads: Load[] = [];
}

class Fuser {
  /** By position. */
  readonly kernels: (Group | Launch | undefined)[] = [];
  readonly #usages = new Map<Block, Usage>();
  /** The earliest group of each domain. */
  readonly #siblings = new Map<string, Group>();

  constructor(
    readonly limits: Limits,
    readonly results: ReadonlySet<Block>,
    readonly barriers: ReadonlySet<Block>,
  ) {}

  placeOpaque(launch: Launch, index: number): void {
    this.kernels[index] = launch;
    launch.places.forEach(({ block }, operand) => {
      const usage = this.#usageOf(block);
      usage.firstRead = usage.firstOpaqueRead = index;
      if (launch.kernel.operands[operand]!.written) usage.firstWrite = index;
    });
  }

  place(operation: Fusable): void {
    if (this.barriers.has(operation.places[operation.target]!.block)) return this.#begin(operation);
    const fused = operation.pure
      ? this.#placePure(operation)
      : operation.kernel.kind === 'map' && this.#placeWrite(operation);
    if (!fused) this.#begin(operation);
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

  #placePure(operation: Fusable): boolean {
    const { block } = operation.places[operation.target]!;
    const { loads, firstOpaqueRead } = this.#usageOf(block);
    const { chain, kernel } = operation;
    const mustStore = this.results.has(block) || firstOpaqueRead < Infinity;
    const cheap =
      kernel.kind === 'map' && chain.cost <= CHEAP_CHAIN.cost && chain.loads <= (mustStore ? 0 : CHEAP_CHAIN.loads);
    if (cheap || (!mustStore && loads.length === 1)) {
      for (const load of [...loads]) this.#tryJoin(load.group, proposeAtLoad(operation, load, false));
    }
    const left = loads.filter((load) => load.from === null);
    if (!mustStore && left.length === 0) return true;
    const neededAt = left.reduce((first, load) => Math.min(first, load.group.position), firstOpaqueRead);
    const first = left.find((load) => load.group.position === neededAt);
    return (
      (first !== undefined && this.#tryJoin(first.group, proposeAtLoad(operation, first, true))) ||
      this.#trySibling(operation, neededAt)
    );
  }

  /** A write to memory that others write too, or that outlives the call. */
  #placeWrite(operation: Fusable): boolean {
    const { firstRead, firstWrite } = this.#usageOf(operation.places[operation.target]!.block);
    const neededAt = Math.min(firstRead, firstWrite);
    const group = this.kernels[neededAt];
    if (group instanceof Group && group.isPlainMap && sameNumbers(group.domain.shape, operation.kernel.shape)) {
      const { shape } = group.domain;
      const store = new Candidate(proposeAsItIs(operation, group.domain)).store!;
      const replaces = group.loads.find((load) => !load.gathered && sameAccess(shape, load, store)) ?? null;
      // Whatever else the group reads of this memory lies apart from its own store, so apart from an equal one too.
      const overwritten = group.stores.some((later) => sameAccess(shape, later, store));
      if (overwritten && !replaces) return true;
      if (this.#tryJoin(group, proposeAsItIs(operation, group.domain, { replaces, stores: !overwritten }))) return true;
    }
    return this.#trySibling(operation, neededAt);
  }

  #siblingKey({ kernel, keptAxes, alongMemory }: Fusable): string {
    return `${kernel.kind} ${kernel.shape.join()} ${keptAxes} ${alongMemory}`;
  }

  #trySibling(operation: Fusable, neededAt: number): boolean {
    const group = this.#siblings.get(this.#siblingKey(operation));
    if (!group || group.position >= neededAt || group.isPlainMap !== (operation.kernel.kind === 'map')) return false;
    return this.#tryJoin(group, proposeAsItIs(operation, group.domain, { headroom: SIBLING_HEADROOM }));
  }

  #begin(operation: Fusable): void {
    const group = new Group(operation.index, ownDomain(operation), operation.kernel.kind === 'scatter', this.limits);
    this.kernels[operation.index] = group;
    this.#siblings.set(this.#siblingKey(operation), group);
    this.#join(group, new Candidate(proposeAsItIs(operation, group.domain)));
  }

  #tryJoin(group: Group, proposal: Proposal | null): boolean {
    if (!proposal) return false;
    const candidate = new Candidate(proposal);
    const unchanged = candidate.reads.every(({ block }) => this.#usageOf(block).firstWrite >= group.position);
    if (!unchanged || !group.accepts(candidate)) return false;
    this.#join(group, candidate);
    return true;
  }

  #join(group: Group, candidate: Candidate): void {
    for (const load of group.add(candidate)) {
      const usage = this.#usageOf(load.block);
      usage.loads.push(load);
      usage.firstRead = Math.min(usage.firstRead, group.position);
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
  const operations = describeOperations(launches);
  for (let index = launches.length - 1; index >= 0; index--) {
    const operation = operations[index];
    if (operation) fuser.place(operation);
    else fuser.placeOpaque(launches[index]!, index);
  }
  const read = new Map<Block, boolean>();
  const isRead = (block: Block): boolean => read.get(block) ?? read.set(block, fuser.isRead(block)).get(block)!;
  return fuser.kernels.flatMap((kernel) => (kernel instanceof Group ? (emit(kernel, isRead) ?? []) : (kernel ?? [])));
}
