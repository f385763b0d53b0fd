import type { BundlePart } from '../../ir/bundle.js';
import { checksOf, faultOperand } from '../../ir/checks.js';
import type { Checked } from '../../ir/kinds/kind.js';
import { BYTES, VALUE_TYPE, type DType, type HostValue, type ValueType } from '../../ir/dtype.js';
import { ShapeError } from '../../ir/errors.js';
import type { Kernel, KernelOperand } from '../../ir/kernel.js';
import { operandSpans } from '../../ir/footprint.js';
import { Code } from './code.js';
import { fromBits, packWords, toBits, unpackWords } from './convert.js';
import type { BindingAccess, Address, Dialect, IndexType, SharedArray, WordCount } from './dialect.js';
import { bitsType } from './formulas.js';
import { foldGroups, magicDivisor, upTo } from './geometry.js';
import { ParameterStruct, type FieldType } from './parameters.js';
import type { GpuBinding, GpuPass, GpuTarget } from './plan.js';

/** What a template is told besides its kernel. */
export interface PlanContext {
  readonly dialect: Dialect;
  readonly target: GpuTarget;
  /** For each operand, the first that shares its allocation. */
  readonly aliases: readonly number[] | undefined;
  /** See `Bundle.buffers`. */
  readonly buffers?: readonly number[];
  /** The operand of the fault words, which the templates' kernel lacks, and the node of each word's check. */
  readonly faults: { readonly operand: number; readonly nodes: readonly number[] };
}

export function faultsOf(kernel: Checked): PlanContext['faults'] {
  return { operand: faultOperand(kernel), nodes: checksOf(kernel).map(({ node }) => node) };
}

export interface PassOptions {
  /** The entry point is `custos_` and this. */
  readonly name: string;
  readonly groupSize: number;
  readonly operands: readonly KernelOperand[];
  /** Operands that the template added itself, with their byte offsets in the scratch memory. */
  readonly scratchOperands?: ReadonlyMap<number, number>;
  /** The type of indices into memory: see `indexTypeOf`. `u32` by default. */
  readonly indexType?: IndexType;
}

interface BoundMemory {
  readonly name: string;
  readonly accesses: BindingAccess[];
  readonly source: GpuBinding;
}

/** An operand or a part of the scratch memory, as an array whose element 0 is at its offset. */
export interface BoundArray {
  readonly binding: BoundMemory;
  readonly dtype: DType;
  readonly offset: string;
}

/** The widest access to memory, in bytes. */
export const VECTOR_BYTES = 16;

const INDEX_LIMIT = 2 ** 31;

/** `u32` where every one of `counts` is at most 2^31 and every operand stays that near its offset, else `u64`. */
export function indexTypeOf(kernel: Kernel, dialect: Dialect, counts: readonly number[]): IndexType {
  const reaches = operandSpans(kernel).flatMap((span) => [-span.first, span.last + 1]);
  const largest = Math.max(...counts, ...reaches);
  if (largest <= INDEX_LIMIT) return 'u32';
  if (dialect.types.u64) return 'u64';
  throw new ShapeError(`${kernel.kind}: this device indexes at most ${INDEX_LIMIT} elements, not ${largest}`);
}

/**
 * Writes one pass. Memory is bound and parameters are added as the code asks for them. Whatever depends on a size
 * belongs in a parameter, so that the source stays the same.
 */
export class PassBuilder extends Code {
  readonly target: GpuTarget;
  readonly groupSize: number;
  readonly indexType: IndexType;
  /** The thread's place in its group, a `u32`. */
  readonly localId: string;

  private readonly parameters = new ParameterStruct();
  private readonly bindings = new Map<string, BoundMemory>();
  private readonly views = new Map<number, BoundArray>();
  private readonly advanced = new Map<string, Address['parts']>();
  private readonly sharedArrays: SharedArray[] = [];
  private readonly offsetType: IndexType;
  private groupCount = (): number => 1;
  private readonly faultOffsets = new Map<number, string>();
  /** The part of a bundle whose numbers the code uses. */
  private part: BundlePart | undefined;
  /** In `sideBySide`: this group's number among those of the body at hand, and how many that has launched. */
  private share: { readonly group: string; count: number } | undefined;
  private earlyReads: number[] | undefined;
  private usesSubgroups = false;
  private storesAlone = false;

  constructor(
    private readonly context: PlanContext,
    private readonly options: PassOptions,
  ) {
    super(context.dialect);
    this.target = context.target;
    this.groupSize = options.groupSize;
    this.indexType = options.indexType ?? 'u32';
    this.offsetType = this.dialect.types.u64 ? 'u64' : 'u32';
    this.localId = this.constant('u32', this.dialect.localId);
  }

  /** Launches `count` groups, and gives this one's number, of the index type. Call it before any barrier. */
  launch(count: number): string {
    if (this.share) {
      this.share.count = count;
      return this.share.group;
    }
    return this.groupAmong(() => count);
  }

  /** A condition that holds in one of the groups of the last `launch`. */
  get isFirstGroup(): string {
    const [x, y] = this.dialect.groupId;
    return this.share ? `${this.share.group} == ${this.toIndex(0)}` : `(${x} | ${y}) == 0u`;
  }

  /** Each of `bodies` calls `launch`, and runs in groups of its own. */
  sideBySide(bodies: readonly (() => void)[]): void {
    if (bodies.length === 1) return bodies[0]!();
    let total = 0;
    const group = this.groupAmong(() => total);
    for (const body of bodies) {
      const share = (this.share = { group: this.index(`${group} - ${this.size(total)}`), count: 0 });
      this.if(`${share.group} < ${this.lateSize(() => share.count)}`, () => {
        body();
        this.line('return;');
      });
      total += share.count;
    }
    this.share = undefined;
  }

  /** In `body`, operands, scalars and checks have the numbers that `part` gives them. */
  within<T>(part: BundlePart, body: () => T): T {
    this.part = part;
    const result = body();
    this.part = undefined;
    return result;
  }

  /**
   * `load` reads only `views`, and may do so before the kernel in front has ended: see `GpuPass.early`. Every thread must
   * get here before it touches any other memory.
   */
  early(views: readonly BoundArray[], load: () => void): void {
    const { awaitEarlier } = this.dialect;
    if (!awaitEarlier) return load();
    (this.earlyReads ??= []).push(
      ...[...this.views].flatMap(([operand, view]) => (views.includes(view) ? operand : [])),
    );
    this.if(`${this.parameters.earlyFlag()} == 0u`, () => this.line(awaitEarlier));
    load();
    this.line(awaitEarlier);
  }

  /** A launch parameter. An integer wraps into its type. */
  parameter(type: FieldType, value: HostValue): string {
    return this.parameters.add(type, { value });
  }

  /** A launch parameter of the index type. A negative stride wraps, and so works in sums and products. */
  size(value: number): string {
    return this.parameter(this.indexType, value);
  }

  /** The command's scalar at that place. */
  scalar(type: ValueType, own: number): string {
    const slot = own + (this.part?.firstScalar ?? 0);
    return type === 'bool' ? `(${this.parameters.add('u32', { slot })} != 0u)` : this.parameters.add(type, { slot });
  }

  /** Names a value of the index type. */
  index(value: string): string {
    return this.constant(this.indexType, value);
  }

  /** A `u32`, or a number that is fixed in the source, as a value of the index type. */
  toIndex(value: string | number): string {
    return typeof value === 'number' ? this.literal(this.indexType, value) : this.convert('u32', this.indexType, value);
  }

  /** Gives a function that splits an index into its quotient and remainder by `divisor`, a launch parameter. */
  divider(divisor: number): (index: string) => [string, string] {
    const size = this.size(divisor);
    let divide = (index: string): string => `${index} / ${size}`;
    if (this.indexType === 'u32') {
      const magic = magicDivisor(divisor);
      const [multiplier, shift] = [this.size(magic.multiplier), this.size(magic.shift)];
      divide = (index) => `(${this.op('mulhi', 'u32', index, multiplier)} + ${index}) >> ${shift}`;
    }
    return (index) => {
      const quotient = this.index(divide(index));
      return [quotient, this.index(`${index} - ${quotient} * ${size}`)];
    };
  }

  /** Gives a function from a row-major place in `shape` to its coordinates. Only the rank shows in the source. */
  unraveller(shape: readonly number[]): (place: string) => string[] {
    const dividers = shape.slice(1).map((size) => this.divider(size));
    return (place) => {
      const coordinates = shape.length > 0 ? [place] : [];
      for (const divide of dividers.toReversed()) coordinates.splice(0, 1, ...divide(coordinates[0]!));
      return coordinates;
    };
  }

  /** Whether `index` is below `end`, and an index that is safe to load from: the same if so, else 0. */
  clamp(index: string, end: string): { index: string; live: string } {
    const named = this.index(index);
    const live = this.constant('bool', `${named} < ${end}`);
    return { index: this.index(this.select(live, named, this.toIndex(0))), live };
  }

  /** Multiplies the last coordinate, which counts runs of `lanes` elements, so that it counts elements. */
  scaleLast(coordinates: readonly string[], lanes: number): readonly string[] {
    if (lanes === 1) return coordinates;
    return coordinates.with(-1, this.index(`${coordinates.at(-1)} * ${this.toIndex(lanes)}`));
  }

  operand(own: number): BoundArray {
    const operand = own + (this.part?.firstOperand ?? 0);
    if (!this.views.has(operand)) this.views.set(operand, this.viewOf(operand));
    return this.views.get(operand)!;
  }

  /** The scratch memory from `byteOffset` on, which is a multiple of 16. */
  scratch(dtype: DType, byteOffset = 0): BoundArray {
    const offset = this.parameter(this.offsetType, byteOffset / BYTES[dtype]);
    return { binding: this.bind('scratch', { kind: 'scratch', written: false }), dtype, offset };
  }

  /** The fault word of a node's check, or with -1 of the kernel's own. */
  faultWord(node: number): { view: BoundArray; index: string } {
    const { operand: own, nodes } = this.part ? faultsOf(this.part.kernel) : this.context.faults;
    const operand = own + (this.part?.firstOperand ?? 0);
    const binding = this.bind('faults', { kind: 'operand', operand, written: false });
    const offset = this.faultOffsets.get(operand) ?? this.parameters.add(this.offsetType, { offsetOf: operand });
    this.faultOffsets.set(operand, offset);
    return { view: { binding, dtype: 'u32', offset }, index: this.toIndex(nodes.indexOf(node)) };
  }

  /** Fails that check if `failed` holds. */
  report(node: number, failed: string): void {
    const { view, index } = this.faultWord(node);
    this.if(failed, () => this.store(view, index, '1u'));
  }

  /** Loads an element, and names its value, which is of the dtype's value type. */
  load(view: BoundArray, index: string): string {
    return this.loadVector(view, index, 1)[0]!;
  }

  /** Narrows a value of the dtype's value type, and stores it. */
  store(view: BoundArray, index: string, value: string): void {
    this.storeVector(view, index, [value]);
  }

  /**
   * Loads `lanes` neighbours, a power of two, in as few accesses as can be. The view's offset plus `index` must be a
   * multiple of `lanes`, or of as many elements as fill `VECTOR_BYTES`.
   */
  loadVector(view: BoundArray, index: string, lanes: number): string[] {
    const type = VALUE_TYPE[view.dtype];
    return this.loadBits(view, index, lanes).map((bits) => this.constant(type, fromBits(this, view.dtype, bits)));
  }

  /** The counterpart of `loadVector`. */
  storeVector(view: BoundArray, index: string, values: readonly string[]): void {
    const elements = values.map((value) => toBits(this, view.dtype, value));
    this.storeBits(view, index, elements);
  }

  /** As `loadVector`, but gives expressions for the elements' bits, as `Dialect.load` does. */
  loadBits(view: BoundArray, index: string, lanes: number): string[] {
    const perAccess = elementsPerAccess(view.dtype, lanes);
    return upTo(lanes / perAccess).flatMap((part) => {
      const at = this.advance(index, part * perAccess);
      if (perAccess > 1) return unpackWords(this, view.dtype, this.loadWords(view, at, perAccess));
      return [
        this.constant(bitsType(VALUE_TYPE[view.dtype]), this.dialect.load(this, this.address('load', view, at, 1))),
      ];
    });
  }

  /** One access to `lanes` neighbours that fill one, two or four words. Gives the words. */
  loadWords(view: BoundArray, index: string, lanes: number): string[] {
    const count = ((lanes * BYTES[view.dtype]) / 4) as WordCount;
    return this.dialect.loadWords(this, this.address('load', view, index, lanes), count);
  }

  /** The counterpart of `loadBits`. */
  storeBits(view: BoundArray, index: string, elements: readonly string[]): void {
    const perAccess = elementsPerAccess(view.dtype, elements.length);
    for (let first = 0; first < elements.length; first += perAccess) {
      const address = this.address('store', view, this.advance(index, first), perAccess);
      const own = elements.slice(first, first + perAccess);
      if (perAccess === 1) this.dialect.store(this, address, own[0]!);
      else this.dialect.storeWords(this, address, packWords(this, view.dtype, own));
    }
  }

  /** Marks the stores that `body` emits as `alone`: see `BindingAccess`. */
  alone(body: () => void): void {
    this.storesAlone = true;
    body();
    this.storesAlone = false;
  }

  /** Hints that some group will soon load this element. It does nothing in a dialect that has no such hint. */
  prefetch(view: BoundArray, index: string): void {
    this.dialect.prefetch?.(this, this.address('load', view, index, 1));
  }

  /** See `Dialect.atomic`. */
  atomic(view: BoundArray, index: string, combine: 'add' | 'max', value: string): string | undefined {
    return this.dialect.atomic(this, this.address('atomic', view, index, 1), combine, value);
  }

  /** Notes an access to so many elements. A template that prints the access by itself must call it too. */
  address(kind: BindingAccess['kind'], view: BoundArray, index: string, elements: number): Address {
    const { accesses } = view.binding;
    const access: BindingAccess = {
      kind,
      dtype: view.dtype,
      bytes: elements * BYTES[view.dtype],
      alone: this.storesAlone,
    };
    const keys = Object.keys(access) as (keyof BindingAccess)[];
    if (!accesses.some((known) => keys.every((key) => known[key] === access[key]))) accesses.push(access);
    return { ...view, index: `(${index})`, indexType: this.indexType, parts: this.partsOf(index) };
  }

  /** `index + elements`. */
  advance(index: string, elements: number): string {
    if (elements === 0) return index;
    const { base, constant } = this.partsOf(index);
    const sum = `(${base} + ${this.toIndex(constant + elements)})`;
    this.advanced.set(sum, { base, constant: constant + elements });
    return sum;
  }

  /** An array that the group shares, with any contents. Index it with a `u32`. */
  shared(type: FieldType, length: number, quads = false): string {
    const name = this.fresh('s');
    this.sharedArrays.push({ name, type, length, quads, atomic: false });
    return name;
  }

  /** A shared array for `Dialect.counters`, with any contents. */
  counters(length: number): string {
    const name = this.fresh('s');
    this.sharedArrays.push({ name, type: 'u32', length, quads: false, atomic: true });
    return name;
  }

  /** Every thread of the group must get here: only parameters and the group's number may decide the way. */
  barrier(): void {
    this.line(this.dialect.barrier);
  }

  /** The threads among which `shuffleXor` works, or 1 where it does not. */
  get subgroupSize(): number {
    const size = this.target.subgroupSize;
    return this.dialect.shuffleXor && size > 0 && this.groupSize % size === 0 ? size : 1;
  }

  /** The `value` of the thread whose `localId` is this one's xor `mask`. Every thread must get here. */
  shuffleXor(type: FieldType, value: string, mask: string): string {
    this.usesSubgroups = true;
    const words = packWords(this, type, [toBits(this, type, value)]).map((word) =>
      this.constant('u32', this.dialect.shuffleXor!(this, word, mask)),
    );
    return this.constant(type, fromBits(this, type, unpackWords(this, type, words)[0]!));
  }

  finish(): GpuPass {
    const { fields, flagByte, ...packing } = this.parameters.pack();
    const bindings = [...this.bindings.values()];
    const entry = `custos_${this.options.name}`;
    const source = this.dialect.module({
      entry,
      groupSize: this.groupSize,
      bindings,
      parameters: fields,
      shared: this.sharedArrays,
      helpers: [...this.helpers.values()],
      usesSubgroups: this.usesSubgroups,
      awaitsEarlier: this.earlyReads !== undefined,
      body: this.body,
    });
    return {
      source,
      entry,
      groups: foldGroups(this.groupCount(), this.target),
      groupSize: [this.groupSize, 1, 1],
      bindings: bindings.map(({ source, accesses }) => ({
        ...source,
        written: accesses.some(({ kind }) => kind !== 'load'),
      })),
      ...packing,
      ...(this.earlyReads && { early: { operands: this.earlyReads, flagByte } }),
    };
  }

  /** A size that is known only once all the code is written. */
  private lateSize(value: () => number): string {
    return this.parameters.add(this.indexType, { late: value });
  }

  private groupAmong(count: () => number): string {
    this.groupCount = count;
    const [x, y] = this.dialect.groupId.map((id) => this.toIndex(id));
    const group = this.index(`${y} * ${this.lateSize(() => foldGroups(count(), this.target)[0])} + ${x}`);
    this.if(`${group} >= ${this.lateSize(count)}`, () => this.line('return;'));
    return group;
  }

  private viewOf(operand: number): BoundArray {
    const { dtype } = this.options.operands[operand]!;
    const inScratch = this.options.scratchOperands?.get(operand);
    if (inScratch !== undefined) return this.scratch(dtype, inScratch);
    const { aliases, buffers } = this.context;
    const first = (this.dialect.bindsOnce ? aliases?.[operand] : undefined) ?? buffers?.[operand] ?? operand;
    const binding = this.bind(`operand ${first}`, { kind: 'operand', operand: first, written: false });
    return { binding, dtype, offset: this.parameters.add(this.offsetType, { offsetOf: operand }) };
  }

  private bind(key: string, source: GpuBinding): BoundMemory {
    if (!this.bindings.has(key)) this.bindings.set(key, { name: `b${this.bindings.size}`, accesses: [], source });
    return this.bindings.get(key)!;
  }

  private partsOf(index: string): Address['parts'] {
    return this.advanced.get(index) ?? { base: index, constant: 0 };
  }
}

/** Less than a word goes an element at a time. */
function elementsPerAccess(dtype: DType, lanes: number): number {
  return lanes * BYTES[dtype] < 4 ? 1 : Math.min(lanes, VECTOR_BYTES / BYTES[dtype]);
}
