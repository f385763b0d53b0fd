import { isBigInteger, isNarrow, VALUE_TYPE, type DType, type ValueType } from './dtype.js';
import { valueKey } from './host-value.js';
import type { KernelOperand } from './kernel.js';
import type { BinaryOp, Comparison, Fault, Node, Reducer, UnaryOp } from './node.js';

/** A node's place in its builder. */
export type NodeId = number;

export function nodeKey(node: Node): string {
  const head = `${node.op} ${node.type} ${node.args.join()}${'fault' in node ? ` ${node.fault}` : ''}`;
  switch (node.op) {
    case 'load':
      return `${head} ${node.operand}`;
    case 'gather':
      return `${head} ${node.operand} ${node.stride}`;
    case 'scalar':
      return `${head} ${node.slot}`;
    case 'const':
      return `${head} ${valueKey(node.value)}`;
    case 'position':
      return `${head} ${node.start} ${node.strides.join()}`;
    case 'checkIndex':
      return `${head} ${node.extent}`;
    case 'narrow':
      return `${head} ${node.to}`;
    case 'philox':
      return `${head} ${node.word}`;
    case 'reduce':
      return `${head} ${node.reducer}`;
    default:
      return head;
  }
}

/** Writes a list of nodes, and gives an equal node the place of the first. */
export class NodeBuilder {
  readonly nodes: Node[] = [];
  readonly #places = new Map<string, NodeId>();

  add(node: Node): NodeId {
    const key = nodeKey(node);
    let place = this.#places.get(key);
    if (place === undefined) this.#places.set(key, (place = this.nodes.push(node) - 1));
    return place;
  }

  typeOf(value: NodeId): ValueType {
    return this.nodes[value]!.type;
  }

  constant(type: ValueType, value: number): NodeId {
    const exact = isBigInteger(type) ? BigInt(value) : type === 'f32' ? Math.fround(value) : value;
    return this.add({ op: 'const', type, args: [], value: exact });
  }

  /** A constant of the same type as `other`. */
  like(other: NodeId, value: number): NodeId {
    return this.constant(this.typeOf(other), value);
  }

  unary(op: UnaryOp, a: NodeId): NodeId {
    return this.add({ op, type: this.typeOf(a), args: [a] });
  }

  binary(op: BinaryOp, a: NodeId, b: NodeId): NodeId {
    return this.add({ op, type: this.typeOf(a), args: [a, b] });
  }

  /** `a op constant`. */
  by(op: BinaryOp, a: NodeId, constant: number): NodeId {
    return this.binary(op, a, this.like(a, constant));
  }

  compare(op: Comparison, a: NodeId, b: NodeId): NodeId {
    return this.add({ op, type: 'bool', args: [a, b] });
  }

  select(condition: NodeId, a: NodeId, b: NodeId): NodeId {
    return this.add({ op: 'select', type: this.typeOf(a), args: [condition, a, b] });
  }

  cast(a: NodeId, type: ValueType): NodeId {
    return this.typeOf(a) === type ? a : this.add({ op: 'cast', type, args: [a] });
  }

  bitcast(a: NodeId, type: ValueType): NodeId {
    return this.add({ op: 'bitcast', type, args: [a] });
  }

  /** Makes a value of `dtype`'s value type one that `dtype` holds. */
  narrow(a: NodeId, dtype: DType): NodeId {
    return isNarrow(dtype) ? this.add({ op: 'narrow', type: VALUE_TYPE[dtype], args: [a], to: dtype }) : a;
  }

  position(type: ValueType, strides: readonly number[], start: number = 0): NodeId {
    return this.add({ op: 'position', type, args: [], start, strides });
  }

  /** `value`, which is a fault where `failed` holds. */
  failIf(failed: NodeId, fault: Fault, value: NodeId): NodeId {
    return this.add({ op: 'failIf', type: this.typeOf(value), args: [value, failed], fault });
  }

  reduce(reducer: Reducer, a: NodeId, fault?: Fault): NodeId {
    const type = reducer === 'argmax' || reducer === 'argmin' ? 'i32' : this.typeOf(a);
    return this.add({ op: 'reduce', type, args: [a], reducer, ...(fault && { fault }) });
  }
}

/** What a kernel's roots need, renumbered. The sources say where each operand and scalar comes from. */
export interface Pruned<Source, ScalarSource> {
  readonly nodes: Node[];
  readonly operands: KernelOperand[];
  readonly sources: Source[];
  readonly scalars: ValueType[];
  readonly scalarSources: ScalarSource[];
  readonly roots: NodeId[];
  /** The new number of an operand; one that no node uses is appended. */
  operand(old: number): number;
}

/** A node builder that also collects operands and scalars. */
export class KernelBuilder<Source, ScalarSource> extends NodeBuilder {
  readonly #operands: { readonly source: Source; readonly operand: KernelOperand }[] = [];
  readonly #scalars: ScalarSource[] = [];

  addOperand(source: Source, operand: KernelOperand): number {
    return this.#operands.push({ source, operand }) - 1;
  }

  load(operand: number): NodeId {
    return this.add({ op: 'load', type: VALUE_TYPE[this.#operands[operand]!.operand.dtype], args: [], operand });
  }

  addScalar(source: ScalarSource, type: ValueType): NodeId {
    return this.add({ op: 'scalar', type, args: [], slot: this.#scalars.push(source) - 1 });
  }

  prune(roots: readonly NodeId[]): Pruned<Source, ScalarSource> {
    const needed = new Set(roots);
    for (let place = this.nodes.length - 1; place >= 0; place--) {
      if (needed.has(place)) for (const arg of this.nodes[place]!.args) needed.add(arg);
    }
    const operandPlaces: number[] = [];
    const pruned: Pruned<Source, ScalarSource> = {
      nodes: [],
      operands: [],
      sources: [],
      scalars: [],
      scalarSources: [],
      roots: [],
      operand: (old) => {
        if (operandPlaces[old] === undefined) {
          pruned.sources.push(this.#operands[old]!.source);
          operandPlaces[old] = pruned.operands.push(this.#operands[old]!.operand) - 1;
        }
        return operandPlaces[old];
      },
    };
    const places: NodeId[] = [];
    this.nodes.forEach((node, place) => {
      if (!needed.has(place)) return;
      let moved: Node = { ...node, args: node.args.map((arg) => places[arg]!) };
      if ('operand' in moved) moved = { ...moved, operand: pruned.operand(moved.operand) };
      if (moved.op === 'scalar') {
        pruned.scalarSources.push(this.#scalars[moved.slot]!);
        moved = { ...moved, slot: pruned.scalars.push(moved.type) - 1 };
      }
      places[place] = pruned.nodes.push(moved) - 1;
    });
    pruned.roots.push(...roots.map((root) => places[root]!));
    return pruned;
  }
}
