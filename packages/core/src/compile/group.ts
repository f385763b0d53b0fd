/** A fused kernel in the making. Operations join it last first, each after all that use its result. */
import type { Limits } from '../backend/contract.js';
import type { ExpressionKernel } from '../ir/kernel.js';
import { mergeAxes } from '../ir/normalize.js';
import { pick, sizeOf, type Shape } from '../ir/shape.js';
import { SMALL_KERNEL } from '../ops/rows.js';
import { areApart, sameAccess, stridesOver, throughMap, type Access, type IndexMap } from './access.js';
import type { Fusable } from './fusable.js';

export interface Load extends Read {
  readonly group: Group;
  /** Whether a reduction consumes it. */
  inRow: boolean;
  /** The member that computes it, once it no longer comes from memory. */
  from: Member | null;
}

/** One evaluation of an operation at each position of a group. */
export interface Member {
  readonly operation: Fusable;
  /** The operation's kernel, with the axes that `map` speaks of. */
  readonly kernel: ExpressionKernel;
  readonly map: IndexMap;
  /** For each operand; `null` for the written one. */
  readonly loads: readonly (Load | null)[];
}

/** The positions that a group runs over. */
export interface Domain {
  readonly shape: Shape;
  /** Empty for a map. */
  readonly reduced: readonly number[];
  readonly chained: boolean;
  readonly alongMemory: boolean;
}

/** An operation's request to join. */
export interface Proposal {
  readonly operation: Fusable;
  readonly kernel: ExpressionKernel;
  readonly map: IndexMap;
  /** The group's domain once it has joined. */
  readonly domain: Domain;
  /** The load that it will compute. */
  readonly replaces: Load | null;
  readonly stores: boolean;
  /** Arithmetic that it repeats because it is broadcast. */
  readonly redundancy: number;
  /** Operands to leave free for what is still to be fused into the group. */
  readonly headroom: number;
}

/** How many additions a position may spend on values that a separate kernel would compute once. */
const REDUNDANCY_BUDGET = 32;

export interface Read extends Access {
  /** A gather reads beyond its strides, so it needs real memory. */
  readonly gathered: boolean;
}

/** A proposal with its accesses worked out. */
export class Candidate {
  readonly reads: (Read & { readonly operand: number })[] = [];
  readonly store: Access | null;
  readonly positions: number[][];

  constructor(readonly proposal: Proposal) {
    const { operation, kernel, map, stores } = proposal;
    const accessOf = (operand: number, gathered: boolean): Read & { operand: number } => {
      const { block, offset, dynamic } = operation.places[operand]!;
      const { shift, strides } = throughMap(map, kernel.operands[operand]!.strides);
      return {
        block,
        offset: offset + shift,
        dynamic,
        dtype: kernel.operands[operand]!.dtype,
        strides,
        gathered,
        operand,
      };
    };
    for (const node of kernel.nodes) {
      if ('operand' in node) this.reads.push(accessOf(node.operand, node.op === 'gather'));
    }
    this.store = stores ? accessOf(operation.target, false) : null;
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
  readonly #scalars = new Set<string>();
  #nodes = 0;
  #reductions = 0;
  #redundancy = 0;
  #inPlace = false;

  constructor(
    /** Where it runs: at the place of its last operation in the program. */
    readonly position: number,
    public domain: Domain,
    readonly scatters: boolean,
    readonly limits: Limits,
  ) {}

  get isPlainMap(): boolean {
    return !this.scatters && this.domain.reduced.length === 0;
  }

  /** Whether the kernel would still be valid and worth running as one. Order against other groups is not its concern. */
  accepts(candidate: Candidate): boolean {
    return this.#withinLimits(candidate) && this.#keepsOrder(candidate) && this.#chainsWell(candidate);
  }

  /** Returns the loads that are new. */
  add(candidate: Candidate): Load[] {
    const { operation, kernel, map, domain, replaces, redundancy } = candidate.proposal;
    this.#inPlace ||= this.#readsInPlace(candidate);
    this.domain = domain;
    if (replaces) this.loads.splice(this.loads.indexOf(replaces), 1);
    const known = this.loads.length;
    const loads: (Load | null)[] = kernel.operands.map(() => null);
    for (const read of candidate.reads) {
      // Spreading an object and adding to it is many times slower in V8 than naming each field.
      const { block, offset, dynamic, dtype, strides, gathered, operand } = read;
      let load = this.#loadOf(domain.shape, read);
      if (!load)
        this.loads.push(
          (load = { block, offset, dynamic, dtype, strides, gathered, group: this, inRow: false, from: null }),
        );
      load.inRow ||= kernel.kind === 'reduce' || (replaces?.inRow ?? false);
      loads[operand] = load;
    }
    const member: Member = { operation, kernel, map, loads };
    this.members.push(member);
    if (replaces) replaces.from = member;
    if (candidate.store) this.stores.push(Object.assign(candidate.store, { member }));
    this.#positions.push(...candidate.positions);
    for (const { key } of operation.scalars) this.#scalars.add(key);
    this.#nodes += computedNodes(kernel);
    this.#reductions += reduceNodes(kernel);
    this.#redundancy += redundancy;
    return this.loads.slice(known);
  }

  #loadOf(shape: Shape, read: Read): Load | undefined {
    return this.loads.find((load) => load.gathered === read.gathered && sameAccess(shape, load, read));
  }

  #withinLimits({ proposal, reads, store }: Candidate): boolean {
    const { operation, kernel, replaces, redundancy, headroom, domain } = proposal;
    const { limits } = this;
    const isNew = (read: Read, place: number): boolean => {
      const known = this.#loadOf(domain.shape, read);
      const first = reads.findIndex(
        (other) => other.gathered === read.gathered && sameAccess(domain.shape, other, read),
      );
      return (!known || known === replaces) && first === place;
    };
    const loads = this.loads.length - (replaces ? 1 : 0) + reads.filter(isNew).length;
    const scalars = this.#scalars.size + operation.scalars.filter(({ key }) => !this.#scalars.has(key)).length;
    return (
      loads + this.stores.length + (store ? 1 : 0) + headroom <= limits.operands &&
      scalars <= limits.scalars &&
      this.#nodes + computedNodes(kernel) + loads + scalars <= limits.nodes &&
      this.#reductions + reduceNodes(kernel) <= limits.reductions &&
      (this.#redundancy + redundancy <= REDUNDANCY_BUDGET || sizeOf(domain.shape) <= SMALL_KERNEL)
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

function computedNodes({ nodes }: ExpressionKernel): number {
  return nodes.filter(({ op }) => op !== 'load' && op !== 'scalar').length;
}

function reduceNodes({ nodes }: ExpressionKernel): number {
  return nodes.filter(({ op }) => op === 'reduce').length;
}
