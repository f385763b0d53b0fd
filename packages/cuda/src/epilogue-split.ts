/**
 * Cuts a product's epilogue into a head that a library computes, and the rest, which is a map. A library rounds only as
 * it stores, so the head ends at the first rounding; but ReLU gives the same before one as after.
 */
import {
  BYTES,
  epilogueAsMap,
  firstEpilogueInput,
  isFloat,
  VALUE_TYPE,
  type DType,
  type GemmKernel,
  type Node,
  type ProductKernel,
} from '@custos/core/backend';
import { alignmentOf, load, locate, type Located, type StageBuilder, type Stages } from './stages.js';

/** The sums, plus any addend, through any ReLU, stored as `dtype`. */
export interface Head {
  /** A node that does not depend on the sums. */
  readonly addend?: number;
  readonly relu: boolean;
  readonly dtype: DType;
  /** The node that it comes to. The rest depends on the sums only through that. */
  readonly last: number;
}

/** A bias varies along the channels alone. Any other addend has the result's shape and strides. */
export interface Addend {
  readonly array: Located;
  readonly isBias: boolean;
}

const isSum = (node: Node): boolean => node.op === 'load' && node.operand === 0;

export class EpilogueSplit {
  readonly result: Located;
  readonly #nodes: readonly Node[];
  /** By their numbers in the nodes, which begin with the sums. */
  readonly #inputs: readonly Located[];
  readonly #factors: DType;

  constructor(
    kernel: GemmKernel | ProductKernel,
    readonly shape: readonly number[],
    private readonly channelAxis: number,
  ) {
    const arrays = locate(kernel);
    this.result = arrays[2]!;
    this.#nodes = epilogueAsMap(kernel, shape).nodes;
    this.#inputs = [this.result, ...arrays.slice(firstEpilogueInput(kernel))];
    this.#factors = kernel.operands[0].dtype;
  }

  /** The longest first. */
  heads(): Head[] {
    const nodes = this.#nodes;
    const plain: Head = { relu: false, dtype: VALUE_TYPE[this.#factors], last: nodes.findIndex(isSum) };
    if (!isFloat(this.#factors) || nodes.filter(isSum).length !== 1) return [plain];
    const heads = [this.#rounded(plain)];
    const addend = this.#otherArgument(plain.last, 'add');
    if (addend !== undefined) heads.unshift(this.#rounded({ ...plain, addend, last: this.#soleUser(plain.last)! }));
    const longest = heads[0]!;
    const floor = nodes[this.#otherArgument(longest.last, 'max') ?? -1];
    if (floor?.op === 'const' && floor.value === 0) {
      heads.unshift(this.#rounded({ ...longest, relu: true, last: this.#soleUser(longest.last)! }));
    }
    return heads;
  }

  /** Whether even the longest head leaves work. */
  needsSecondPass(): boolean {
    return this.heads()[0]!.last < this.#nodes.length - 1;
  }

  /** The head's addend in its dtype, aligned; `undefined` where that would round it, or take a pass over the result. */
  addend(stages: Stages, { addend, dtype }: Head): Addend | undefined {
    const { shape, channelAxis, result } = this;
    const node = this.#nodes[addend!]!;
    const long = [...shape.keys()].filter((axis) => shape[axis]! > 1);
    const isBias = this.#loadsOf(addend!).every(({ strides }) =>
      long.every((axis) => axis === channelAxis || !strides[axis]),
    );
    const biasStrides = shape.map((_, axis) => Number(axis === channelAxis));
    const loaded = node.op === 'load' ? this.#inputs[node.operand] : undefined;
    const wanted = isBias ? biasStrides : result.strides;
    const inPlace =
      loaded?.dtype === dtype &&
      alignmentOf(loaded) === 16 &&
      long.every((axis) => loaded.strides[axis] === wanted[axis]);
    if (inPlace) return { array: { ...loaded, strides: wanted }, isBias };
    const fits = dtype === node.type || dtype === loaded?.dtype || (node.op === 'narrow' && node.to === dtype);
    if (!isBias || !fits) return undefined;
    const biasShape = shape.map((length, axis) => (axis === channelAxis ? length : 1));
    const array = stages.map(biasShape, stages.reserve(dtype, biasShape, biasStrides), (b) => this.#print(b, addend!));
    return { array, isBias };
  }

  /** Where the library stores the head, with the result's strides: in the result's own memory, if that is as wide. */
  target(stages: Stages, { dtype }: Head): Located {
    const { result, shape } = this;
    return BYTES[dtype] === BYTES[result.dtype] ? { ...result, dtype } : stages.reserve(dtype, shape, result.strides);
  }

  /** Adds the stage that makes the result of the stored head, unless that is the result. */
  finish(stages: Stages, head: Head, stored: Located): void {
    const { source, dtype } = this.result;
    if (head.last === this.#nodes.length - 1 && stored.source === source && stored.dtype === dtype) return;
    const known = (place: number): boolean => place === head.last || isSum(this.#nodes[place]!);
    stages.map(this.shape, this.result, (b) => {
      const value = load(b, stored);
      return this.#print(b, this.#nodes.length - 1, (place) => (known(place) ? value : undefined));
    });
  }

  /** Takes in the rounding that comes next, if it is to the factors' dtype. The result's own is one. */
  #rounded(head: Head): Head {
    const next = this.#soleUser(head.last);
    const node = this.#nodes[next ?? -1];
    const dtype = this.#factors;
    if (node?.op === 'narrow' && node.to === dtype) return { ...head, dtype, last: next! };
    return head.last === this.#nodes.length - 1 && this.result.dtype === dtype ? { ...head, dtype } : head;
  }

  #soleUser(place: number): number | undefined {
    const users = this.#nodes.flatMap(({ args }, user) => args.flatMap((arg) => (arg === place ? user : [])));
    return users.length === 1 ? users[0] : undefined;
  }

  /** What the node's only user combines it with, if that user is an `op`. */
  #otherArgument(place: number, op: Node['op']): number | undefined {
    const user = this.#nodes[this.#soleUser(place) ?? -1];
    return user?.op === op ? user.args.find((arg) => arg !== place) : undefined;
  }

  #loadsOf(root: number): Located[] {
    const needed = new Set([root]);
    for (const place of needed) for (const arg of this.#nodes[place]!.args) needed.add(arg);
    return this.#nodes.flatMap((node, place) =>
      needed.has(place) && node.op === 'load' ? this.#inputs[node.operand]! : [],
    );
  }

  /** Writes the nodes up to `root`. The builder drops those that turn out unused. */
  #print(b: StageBuilder, root: number, known?: (place: number) => number | undefined): number {
    const printed: number[] = [];
    for (const [place, node] of this.#nodes.slice(0, root + 1).entries()) {
      const value =
        known?.(place) ??
        (node.op === 'load'
          ? load(b, this.#inputs[node.operand]!)
          : node.op === 'scalar'
            ? b.addScalar(node.slot, node.type)
            : b.add({ ...node, args: node.args.map((arg) => printed[arg]!) }));
      printed.push(value);
    }
    return printed[root]!;
  }
}
