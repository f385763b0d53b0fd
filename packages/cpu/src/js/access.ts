/** The steps that move a tile between memory and registers. */
import {
  VALUE_TYPE,
  wrapMark,
  type DType,
  type KernelOperand,
  type ScatterKernel,
  type ValueType,
} from '@custos/core/backend';
import { DECODE, ENCODE, TO_F64 } from './casts.js';
import { fail, type BitsArray, type HostMemory } from './memory.js';
import { TEMP_A, TEMP_WORDS, VIEW_OF, VIEWS, wordsOf, type Register } from './registers.js';
import type { Step, Tile, Tiling } from './tile.js';

const { I32, I64, F64 } = VIEWS;

/** From this length on, the engine's own copy and fill repay the cost of calling them. */
const BULK_LENGTH = 64;

/** One operand of a kernel, as a tiling steps through it. */
export class Access {
  readonly dtype: DType;
  readonly words: number;
  readonly rowStride: number;
  readonly columnStride: number;

  constructor(
    private readonly index: number,
    private readonly operand: KernelOperand,
    tiling: Tiling,
  ) {
    this.dtype = operand.dtype;
    this.words = wordsOf(VALUE_TYPE[operand.dtype]);
    this.rowStride = operand.strides[tiling.rowAxis] ?? 0;
    this.columnStride = operand.strides[tiling.columnAxis]!;
  }

  memory(tile: Tile): HostMemory {
    return tile.command.buffers[this.index]!.memory;
  }

  start(tile: Tile): number {
    return tile.command.offsets[this.index]! + tile.offsetBy(this.operand.strides);
  }
}

function copyRun(
  n: number,
  to: BitsArray,
  d: number,
  toStride: number,
  from: BitsArray,
  a: number,
  fromStride: number,
): void {
  if (n >= BULK_LENGTH && toStride === 1 && fromStride === 1) to.set(from.subarray(a, a + n), d);
  else if (n >= BULK_LENGTH && toStride === 1 && fromStride === 0) to.fill(from[a]!, d, d + n);
  else for (let i = 0; i < n; i++, d += toStride, a += fromStride) to[d] = from[a]!;
}

/** Copies the tile out of a register if `storing`, else into it. */
function transfer(access: Access, register: Register, tile: Tile, storing: boolean): void {
  const { words, rowStride, columnStride } = access;
  const bits = access.memory(tile).bits(access.dtype);
  const start = access.start(tile);
  // Runs go along the rows, unless the tile is a single run in memory or the columns are the better ones.
  const whole = rowStride === columnStride * tile.columns;
  const down = !whole && tile.rows > tile.columns;
  const runs = whole ? 1 : down ? tile.columns : tile.rows;
  const length = tile.size / runs;
  const memoryStride = (down ? rowStride : columnStride) * words;
  const registerStride = (down ? tile.columns : 1) * words;
  const dense = memoryStride === words && registerStride === words;
  for (let run = 0; run < runs; run++) {
    const m = (start + run * (down ? columnStride : rowStride)) * words;
    const r = (register + run * (down ? 1 : length)) * words;
    if (dense) {
      if (storing) copyRun(length * words, bits, m, 1, I32, r, 1);
      else copyRun(length * words, I32, r, 1, bits, m, 1);
      continue;
    }
    for (let word = 0; word < words; word++) {
      if (storing) copyRun(length, bits, m + word, memoryStride, I32, r + word, registerStride);
      else copyRun(length, I32, r + word, registerStride, bits, m + word, memoryStride);
    }
  }
}

export function loadStep(access: Access, d: Register): Step {
  const decode = DECODE[access.dtype];
  return (tile) => {
    transfer(access, d, tile, false);
    decode?.(tile.size, d, d);
  };
}

/** The register that holds `value` as elements of `dtype`. */
function encoded(dtype: DType, value: Register, n: number): Register {
  const encode = ENCODE[dtype];
  if (!encode) return value;
  encode(n, TEMP_WORDS, value);
  return TEMP_WORDS;
}

export function storeStep(access: Access, value: Register): Step {
  return (tile) => transfer(access, encoded(access.dtype, value, tile.size), tile, true);
}

/** The checked indices of a gather or scatter. */
export interface Indexing {
  readonly type: ValueType;
  readonly register: Register;
  readonly stride: number;
}

/** Leaves in `TEMP_A` the element that each position names, or -1 for none. */
function locate(access: Access, { type, register, stride }: Indexing, tile: Tile): void {
  TO_F64[type](tile.size, TEMP_A, register);
  const start = access.start(tile);
  for (let row = 0, at = TEMP_A; row < tile.rows; row++) {
    for (let column = 0; column < tile.columns; column++, at++) {
      const index = F64[at]!;
      if (index >= 0) F64[at] = start + row * access.rowStride + column * access.columnStride + index * stride;
    }
  }
}

export function gatherStep(access: Access, indexing: Indexing, d: Register): Step {
  const { words, dtype } = access;
  const decode = DECODE[dtype];
  return (tile) => {
    locate(access, indexing, tile);
    const bits = access.memory(tile).bits(dtype);
    const n = tile.size;
    for (let word = 0; word < words; word++) {
      for (let i = 0; i < n; i++) {
        const element = F64[TEMP_A + i]!;
        I32[(d + i) * words + word] = element < 0 ? 0 : bits[element * words + word]!;
      }
    }
    decode?.(n, d, d);
  };
}

/** Combines `n` values into the elements that `TEMP_A` names. */
type Combiner = (memory: HostMemory, n: number, value: Register) => void;

function setCombiner({ dtype, words }: Access): Combiner {
  return (memory, n, value) => {
    const bits = memory.bits(dtype);
    const source = encoded(dtype, value, n);
    for (let word = 0; word < words; word++) {
      for (let i = 0; i < n; i++) {
        const element = F64[TEMP_A + i]!;
        if (element >= 0) bits[element * words + word] = I32[(source + i) * words + word]!;
      }
    }
  };
}

const addBigs: Combiner = (memory, n, value) => {
  const target = memory.view('i64');
  for (let i = 0; i < n; i++) {
    const element = F64[TEMP_A + i]!;
    if (element >= 0) target[element]! += I64[value + i]!;
  }
};

function numberCombiner(type: 'i32' | 'f32' | 'f64', adding: boolean): Combiner {
  const values = VIEW_OF[type];
  return (memory, n, value) => {
    const target = memory.view(type);
    for (let i = 0; i < n; i++) {
      const element = F64[TEMP_A + i]!;
      if (element < 0) continue;
      target[element] = adding ? target[element]! + values[value + i]! : Math.max(target[element]!, values[value + i]!);
    }
  };
}

/** Adds integers, and marks the fault word for each addition that wraps. */
function checkedAddition(access: Access, tile: Tile, value: Register, word: number): void {
  const type = VALUE_TYPE[access.dtype];
  // Bigints too: the arithmetic below is the same for both.
  const target = access.memory(tile).view(type) as Int32Array;
  const values = VIEW_OF[type] as Int32Array;
  for (let i = 0; i < tile.size; i++) {
    const element = F64[TEMP_A + i]!;
    if (element < 0) continue;
    const exact = target[element]! + values[value + i]!;
    target[element] = exact;
    if (target[element] !== exact) fail(tile.command, word, exact < 0 ? -wrapMark(element) : wrapMark(element));
  }
}

function combinerOf(access: Access, combine: ScatterKernel['combine']): Combiner {
  const { dtype } = access;
  if (combine === 'set') return setCombiner(access);
  if (dtype === 'i64' || dtype === 'u64') return addBigs;
  return numberCombiner(dtype === 'f32' || dtype === 'f64' ? dtype : 'i32', combine === 'add');
}

export function scatterStep(
  access: Access,
  indexing: Indexing,
  value: Register,
  combine: ScatterKernel['combine'],
  word: number,
): Step {
  const combiner = combinerOf(access, combine);
  return (tile) => {
    locate(access, indexing, tile);
    if (word >= 0) checkedAddition(access, tile, value, word);
    else combiner(access.memory(tile), tile.size, value);
  };
}
