/** Turns a kernel's nodes into steps, each of which fills one register for the current tile. */
import { DeviceError } from '@custos/core';
import {
  checksOf,
  type ExpressionKernel,
  type HostValue,
  type Node,
  type PositionNode,
  type Store,
  type ValueType,
} from '@custos/core/backend';
import { Access, gatherStep, loadStep, storeStep, type Indexing } from './access.js';
import { bitcastLoop, castLoop, FROM_F64, narrowLoop, TO_F64 } from './casts.js';
import { f32Loop, F64_LOOPS } from './float-loops.js';
import { BOOL_LOOPS, I32_LOOPS, I64_LOOPS, U32_LOOPS, U64_LOOPS } from './integer-loops.js';
import { fail, type Arguments } from './memory.js';
import { philox } from './philox.js';
import {
  MAX_NODES,
  registerOf,
  TEMP_A,
  VIEW_OF,
  VIEWS,
  wordsOf,
  type Loop,
  type LoopTable,
  type Register,
} from './registers.js';
import { chooseTiling, Tile, type Step, type Tiling } from './tile.js';

const { I32, I64, F64 } = VIEWS;

const LOOPS = { bool: BOOL_LOOPS, i32: I32_LOOPS, u32: U32_LOOPS, i64: I64_LOOPS, u64: U64_LOOPS, f64: F64_LOOPS };

function arithmeticLoop(op: keyof LoopTable, type: ValueType, arity: number): Loop {
  const loop = type === 'f32' ? f32Loop(op, arity) : LOOPS[type][op];
  if (!loop) throw new DeviceError(`the JS engine has no ${op} of ${type}`);
  return loop;
}

function fillRegister(type: ValueType, d: Register, n: number, value: HostValue): void {
  if (type === 'i64' || type === 'u64') VIEW_OF[type].fill(BigInt(value), d, d + n);
  else VIEW_OF[type].fill(Number(value), d, d + n);
}

function select(n: number, words: number, d: Register, condition: Register, a: Register, b: Register): void {
  for (let word = 0; word < words; word++) {
    for (let i = 0; i < n; i++) {
      // A mask, not a branch: conditions that follow the data cannot be predicted.
      const mask = -I32[condition + i]! | 0;
      I32[(d + i) * words + word] = (I32[(a + i) * words + word]! & mask) | (I32[(b + i) * words + word]! & ~mask);
    }
  }
}

function positionStep({ type, start, strides }: PositionNode, d: Register, tiling: Tiling): Step {
  const rowStride = strides[tiling.rowAxis] ?? 0;
  const columnStride = strides[tiling.columnAxis]!;
  if (wordsOf(type) === 1) {
    return ({ origin, rows, columns }) => {
      const first = origin.reduce(
        (sum, coordinate, axis) => (sum + Math.imul(coordinate, strides[axis]!)) | 0,
        start | 0,
      );
      for (let row = 0, at = d; row < rows; row++) {
        const rowStart = first + Math.imul(row, rowStride);
        for (let column = 0; column < columns; column++) I32[at++] = rowStart + Math.imul(column, columnStride);
      }
    };
  }
  const step = BigInt(columnStride);
  return ({ origin, rows, columns }) => {
    const first = origin.reduce(
      (sum, coordinate, axis) => sum + BigInt(coordinate) * BigInt(strides[axis]!),
      BigInt(start),
    );
    for (let row = 0, at = d; row < rows; row++) {
      let value = first + BigInt(row) * BigInt(rowStride);
      for (let column = 0; column < columns; column++, value += step) I64[at++] = value;
    }
  };
}

function checkIndexStep(
  extent: number,
  type: ValueType,
  d: Register,
  argType: ValueType,
  a: Register,
  word: number,
): Step {
  return (tile) => {
    const n = tile.size;
    TO_F64[argType](n, TEMP_A, a);
    for (let at = TEMP_A; at < TEMP_A + n; at++) {
      const index = F64[at]! < 0 ? F64[at]! + extent : F64[at]!;
      const valid = index >= 0 && index < extent;
      F64[at] = valid ? index : -1;
      if (!valid) fail(tile.command, word);
    }
    FROM_F64[type](n, d, TEMP_A);
  };
}

function failIfStep(copy: Loop, d: Register, a: Register, failed: Register, word: number): Step {
  return ({ size, command }) => {
    copy(size, d, a, a);
    for (let i = 0; i < size; i++) if (I32[failed + i] !== 0) return fail(command, word);
  };
}

/** A kernel's nodes under one tiling. */
export class Expression {
  readonly tiling: Tiling;

  constructor(
    private readonly kernel: ExpressionKernel,
    rowAxis: number,
    /** Gives the step for a `reduce` node. */
    private readonly reducedStep?: (node: number) => Step,
  ) {
    if (kernel.nodes.length > MAX_NODES) {
      throw new DeviceError(`a kernel of ${kernel.nodes.length} nodes is past the JS engine's limit of ${MAX_NODES}`);
    }
    this.tiling = chooseTiling(kernel.shape, kernel.operands, rowAxis);
  }

  /** A command's first tile. Constants and scalars are set here, once for all tiles. */
  begin(command: Arguments): Tile {
    const tile = new Tile(command, this.kernel.shape, this.tiling);
    this.kernel.nodes.forEach((node, index) => {
      if (node.op !== 'const' && node.op !== 'scalar') return;
      const value = node.op === 'const' ? node.value : command.scalars[node.slot]!;
      fillRegister(node.type, this.register(index), tile.size, value);
    });
    return tile;
  }

  register(node: number): Register {
    return registerOf(node, this.typeOf(node));
  }

  typeOf(node: number): ValueType {
    return this.kernel.nodes[node]!.type;
  }

  /** The fault word of a node's check, or with -1 of the kernel's own; -1 where there is none. */
  wordOf(node: number): number {
    return checksOf(this.kernel).findIndex((check) => check.node === node);
  }

  access(operand: number): Access {
    return new Access(operand, this.kernel.operands[operand]!, this.tiling);
  }

  indexing(node: number, stride: number): Indexing {
    return { type: this.typeOf(node), register: this.register(node), stride };
  }

  /** The steps that compute `roots`. Reductions count as known. */
  evaluate(roots: readonly number[]): Step[] {
    const { nodes } = this.kernel;
    const needed = new Set(roots);
    for (let index = nodes.length - 1; index >= 0; index--) {
      if (needed.has(index) && nodes[index]!.op !== 'reduce') nodes[index]!.args.forEach((arg) => needed.add(arg));
    }
    return nodes.flatMap((node, index) => (needed.has(index) ? (this.stepOf(node, index) ?? []) : []));
  }

  /** The steps that compute and store. Every load comes before any store. */
  store(stores: readonly Store[]): Step[] {
    return [
      ...this.evaluate(stores.map(({ node }) => node)),
      ...stores.map(({ operand, node }) => storeStep(this.access(operand), this.register(node))),
    ];
  }

  private stepOf(node: Node, index: number): Step | undefined {
    const d = this.register(index);
    const args = node.args.map((arg) => this.register(arg));
    const [a = 0, b = 0, c = 0] = args;
    const argType = this.typeOf(node.args[0] ?? index);
    const looping =
      (loop: Loop): Step =>
      (tile) =>
        loop(tile.size, d, a, b);
    switch (node.op) {
      case 'const':
      case 'scalar':
        return undefined;
      case 'load':
        return loadStep(this.access(node.operand), d);
      case 'gather':
        return gatherStep(this.access(node.operand), this.indexing(node.args[0]!, node.stride), d);
      case 'position':
        return positionStep(node, d, this.tiling);
      case 'checkIndex':
        return checkIndexStep(node.extent, node.type, d, argType, a, this.wordOf(index));
      case 'failIf':
        return failIfStep(bitcastLoop(node.type), d, a, b, this.wordOf(index));
      case 'philox':
        return (tile) => philox(tile.size, d, args, node.word);
      case 'select':
        return (tile) => select(tile.size, wordsOf(node.type), d, a, b, c);
      case 'reduce':
        return this.reducedStep?.(index);
      case 'narrow':
        return looping(narrowLoop(node.to));
      case 'cast':
        return looping(castLoop(argType, node.type));
      case 'bitcast':
        return looping(bitcastLoop(node.type));
      default:
        return looping(arithmeticLoop(node.op, argType, args.length));
    }
  }
}
