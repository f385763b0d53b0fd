/** A fused kernel in the making. Steps join it last first, each after all that use its result. */
import type { Limits } from '../backend/contract.js';
import { computedNodes } from '../ir/code-size.js';
import type { ExpressionKernel } from '../ir/kernel.js';
import { mergeAxes } from '../ir/normalize.js';
import { pick, sizeOf } from '../ir/shape.js';
import { SMALL_KERNEL } from '../ops/rows.js';
import { areApart, sameAccess, stridesOver, throughMap, type Access, type IndexMap, type Read } from './access.js';
import type { Fusable } from './fusable.js';
import { memoryPrice, type Positions } from './price.js';

export interface Load extends Read {
  readonly group: Group;
  /** Whether a reduction consumes it. */
  inRow: boolean;
  /** The member that computes it, once it no longer comes from memory. */
  from: Member | null;
}

/** One evaluation of a step at each position of a group. */
export interface Member {
  readonly fusable: Fusable;
  /** The step's kernel, with the axes that `map` speaks of. */
  readonly kernel: ExpressionKernel;
  readonly map: IndexMap;
  /** For each operand; `null` for the written one. */
  readonly loads: readonly (Load | null)[];
}

export interface Domain extends Positions {
  readonly chained: boolean;
  readonly alongMemory: boolean;
}

/** A step's request to join. */
export interface Proposal {
  readonly fusable: Fusable;
  readonly kernel: ExpressionKernel;
  readonly map: IndexMap;
  /** The group's domain once it has joined. */
  readonly domain: Domain;
  /** The load that it will compute. */
  readonly replaces: Load | null;
  readonly stores: boolean;
  /** How many of its elements the group will compute, repeats included. */
  readonly evaluations: number;
  /** Its arithmetic, if it is broadcast. */
  readonly redundancy: number;
  /** Operands to leave free for what is still to be fused into the group. */
  readonly headroom: number;
}

/** A value that stays put along a row is still computed by each of a GPU's threads. This much of that hides behind memory. */
const REDUNDANCY_BUDGET = 64;
const FAR = 2 ** 20;

/** A proposal with its accesses worked out. */
export class Candidate {
  readonly reads: (Read & { readonly operand: number })[] = [];
  readonly store: Access | null;
  /** With a long stride along the axes of their indices. Unlike loads, two of one table are twice the work. */
  readonly gathers: Read[];
  readonly positions: number[][];

  constructor(readonly proposal: Proposal) {
    const { fusable, kernel, map, stores } = proposal;
    const accessOf = (operand: number, gathered: boolean): Read & { operand: number } => {
      const { block, offset, dynamic } = fusable.places[operand]!;
      const { dtype } = kernel.operands[operand]!;
      const { shift, strides } = throughMap(map, kernel.operands[operand]!.strides);
      return { block, offset: offset + shift, dynamic, dtype, strides, gathered, operand };
    };
    for (const node of kernel.nodes) {
      if ('operand' in node) this.reads.push(accessOf(node.operand, node.op === 'gather'));
    }
    this.gathers = this.reads
      .filter(({ gathered }) => gathered)
      .map((read) => ({ ...read, strides: read.strides.map((stride, axis) => stride || (map.moves[axis] ? FAR : 0)) }));
    this.store = stores ? accessOf(fusable.target, false) : null;
    this.positions = kernel.nodes.flatMap((node) =>
      node.op === 'position' ? [throughMap(map, node.strides).strides] : [],
    );
  }
}

export class Group {
  readonly members: Member[] = [];
  /** Those that still come from memory. */
  readonly loads: Load[] = [];
  readonly stores: (Access & { readonly member: Member })[] = [];
  readonly #positions: number[][] = [];
  readonly #gathers: Read[] = [];
  readonly #scalars = new Set<string>();
  #nodes = 0;
  #cost = 0;
  #reductions = 0;
  #redundancy = 0;
  #inPlace = false;

  constructor(
    /** Where it runs: at the place of its last step in the program. */
    readonly position: number,
    public domain: Domain,
    readonly scatters: boolean,
    readonly limits: Limits,
  ) {}

  get isPlainMap(): boolean {
    return !this.scatters && this.domain.reduced.length === 0;
  }

  /**
   * What these evaluations of one step would add to the time that the kernel takes: Infinity if it would not be valid.
   * Order against other groups is not its concern.
   */
  priceOf(candidates: readonly Candidate[]): number {
    const { fusable, domain } = candidates[0]!.proposal;
    const loads: Read[] = this.loads.filter((load) => !candidates.some(({ proposal }) => proposal.replaces === load));
    for (const { reads } of candidates) for (const read of reads) if (!find(loads, domain, read)) loads.push(read);
    const stores = [...this.stores, ...candidates.flatMap(({ store }) => store ?? [])];
    const valid =
      this.members.length === 0 ||
      (this.#withinLimits(candidates, loads.length, loads.length + stores.length) &&
        candidates.every((candidate) => this.#keepsOrder(candidate) && this.#chainsWell(candidate)));
    if (!valid) return Infinity;
    const evaluations = candidates.reduce((sum, { proposal }) => sum + proposal.evaluations, 0);
    const gathers = [...this.#gathers, ...candidates.flatMap((candidate) => candidate.gathers)];
    const before = memoryPrice(this.domain, this.loads, this.#gathers, this.stores);
    return evaluations * fusable.cost + memoryPrice(domain, loads, gathers, stores) - before;
  }

  /** Returns the loads that are new. */
  add(candidate: Candidate): Load[] {
    const { fusable, kernel, map, domain, replaces, redundancy } = candidate.proposal;
    this.#inPlace ||= this.#readsInPlace(candidate);
    this.domain = domain;
    if (replaces) this.loads.splice(this.loads.indexOf(replaces), 1);
    const known = this.loads.length;
    const loads: (Load | null)[] = kernel.operands.map(() => null);
    for (const read of candidate.reads) {
      // Spreading an object and adding to it is many times slower in V8 than naming each field.
      const { block, offset, dynamic, dtype, strides, gathered, operand } = read;
      let load = find(this.loads, domain, read);
      if (!load)
        this.loads.push(
          (load = { block, offset, dynamic, dtype, strides, gathered, group: this, inRow: false, from: null }),
        );
      load.inRow ||= kernel.kind === 'reduce' || (replaces?.inRow ?? false);
      loads[operand] = load;
    }
    const member: Member = { fusable, kernel, map, loads };
    this.members.push(member);
    if (replaces) replaces.from = member;
    if (candidate.store) this.stores.push(Object.assign(candidate.store, { member }));
    this.#gathers.push(...candidate.gathers);
    this.#positions.push(...candidate.positions);
    for (const { key } of fusable.scalars) this.#scalars.add(key);
    this.#nodes += computedNodes(kernel.nodes).length;
    this.#cost += fusable.cost;
    this.#reductions += reduceNodes(kernel);
    this.#redundancy += redundancy;
    return this.loads.slice(known);
  }

  #withinLimits(candidates: readonly Candidate[], loads: number, operands: number): boolean {
    const { fusable, kernel, headroom, domain } = candidates[0]!.proposal;
    const { limits } = this;
    const redundancy = candidates.reduce((sum, { proposal }) => sum + proposal.redundancy, this.#redundancy);
    const scalars = this.#scalars.size + fusable.scalars.filter(({ key }) => !this.#scalars.has(key)).length;
    return (
      operands + headroom <= limits.operands &&
      scalars <= limits.scalars &&
      this.#nodes + candidates.length * computedNodes(kernel.nodes).length + loads + scalars <= limits.nodes &&
      this.#cost + candidates.length * fusable.cost <= (limits.code ?? Infinity) &&
      this.#reductions + reduceNodes(kernel) <= limits.reductions &&
      (redundancy <= REDUNDANCY_BUDGET || sizeOf(domain.shape) <= SMALL_KERNEL)
    );
  }

  #storesWith({ store }: Candidate): readonly Access[] {
    return store ? [...this.stores, store] : this.stores;
  }

  #readsInPlace(candidate: Candidate): boolean {
    const stores = this.#storesWith(candidate);
    return candidate.reads.some((read) =>
      stores.some((store) => sameAccess(candidate.proposal.domain.shape, read, store)),
    );
  }

  /** Within a kernel, positions run in no order: so memory that it writes may be read only by the position that writes it. */
  #keepsOrder(candidate: Candidate): boolean {
    const { domain, replaces } = candidate.proposal;
    const { reads, store } = candidate;
    const apart = (read: Read, written: Access): boolean =>
      read.gathered || this.scatters
        ? read.block.memory !== written.block.memory
        : areApart(domain.shape, read, written);
    const inPlace = (read: Read, written: Access): boolean =>
      !read.gathered && !this.scatters && sameAccess(domain.shape, read, written);
    const stores = this.#storesWith(candidate);
    if (!reads.every((read) => stores.every((written) => apart(read, written) || inPlace(read, written)))) return false;
    // The group's own loads and stores come later in the program than this store.
    return (
      store === null ||
      (this.loads.every((load) => load === replaces || apart(load, store)) &&
        this.stores.every((later) => areApart(domain.shape, later, store)))
    );
  }

  #chainsWell(candidate: Candidate): boolean {
    const { shape, reduced, chained } = candidate.proposal.domain;
    if (!chained) return true;
    if (this.#inPlace || this.#readsInPlace(candidate) || sizeOf(pick(shape, reduced)) > this.limits.chainedRow)
      return false;
    const accesses = [...this.loads, ...candidate.reads, ...this.#storesWith(candidate)].map(({ strides }) =>
      stridesOver(shape, strides),
    );
    const positions = [...this.#positions, ...candidate.positions].map((strides) => stridesOver(shape, strides));
    if (mergeAxes(shape, reduced, [...accesses, ...positions]).length > 1) return false;
    return sizeOf(shape) <= SMALL_KERNEL || accesses.every((strides) => Math.abs(strides[reduced.at(-1)!]!) <= 1);
  }
}

function find<R extends Read>(reads: readonly R[], { shape }: Domain, read: Read): R | undefined {
  return reads.find((other) => other.gathered === read.gathered && sameAccess(shape, other, read));
}

function reduceNodes({ nodes }: ExpressionKernel): number {
  return nodes.filter(({ op }) => op === 'reduce').length;
}
