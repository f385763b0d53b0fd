/** What the blocked factorisations are written with: matrices in memory, and passes that know of one matrix at a time. */
import { BYTES, type DType, type ValueType } from '../../../ir/dtype.js';
import { matrixShapesOf, type FactorizeKernel } from '../../../ir/kinds/factorize.js';
import { indexTypeOf, PassBuilder, VECTOR_BYTES, type BoundArray, type PlanContext } from '../builder.js';
import { ceilDiv, groupSizeOf } from '../geometry.js';
import type { GpuPass, GpuPlan } from '../plan.js';
import { Reals, type Real } from './reals.js';

/** The columns of a panel. */
export const BLOCK = 32;

/** One matrix for each of the batch, in an operand, or else in scratch memory. All is counted in elements. */
export class Place {
  constructor(
    readonly operand: number | null,
    readonly dtype: DType,
    readonly rows: number,
    readonly columns: number,
    readonly strides: readonly [batch: number, row: number, column: number],
    readonly offset = 0,
  ) {}

  part(row: number, column: number, rows = this.rows - row, columns = this.columns - column): Place {
    const { operand, dtype, strides, offset } = this;
    return new Place(operand, dtype, rows, columns, strides, offset + row * strides[1] + column * strides[2]);
  }

  get transposed(): Place {
    const [batch, row, column] = this.strides;
    return new Place(this.operand, this.dtype, this.columns, this.rows, [batch, column, row], this.offset);
  }

  get upsideDown(): Place {
    const [batch, row, column] = this.strides;
    const { operand, dtype, rows, columns, offset } = this;
    return new Place(operand, dtype, rows, columns, [batch, -row, column], offset + (rows - 1) * row);
  }

  /** An upper triangle becomes a lower one. */
  get turned(): Place {
    return this.upsideDown.transposed.upsideDown.transposed;
  }

  get liesInRows(): boolean {
    return this.rows === 1 || (this.columns > 1 && Math.abs(this.strides[2]) <= Math.abs(this.strides[1]));
  }
}

/** A place in one pass. Coordinates are `u32`, and so are its sizes. */
export interface Opened {
  readonly view: BoundArray;
  readonly rows: string;
  readonly columns: string;
  /** For `spreadOver`. */
  readonly inRows: string;
  at(i: string, j: string): string;
  get(i: string, j: string): string;
  /** 0 outside the matrix. */
  padded(i: string, j: string): string;
  set(i: string, j: string, value: Real): void;
}

/** A pass with `groups` groups for each matrix. */
export class MatrixPass extends PassBuilder {
  readonly r: Reals;
  /** Which of the matrix's groups this is. */
  readonly group: string;
  readonly #matrix: string;

  constructor({ kernel, context, scratchElements }: Planner, name: string, groups: number, threads: number) {
    const indexType = indexTypeOf(kernel, context.dialect, [scratchElements, kernel.batch * groups]);
    super(context, { name, groupSize: groupSizeOf(context.target, threads), operands: kernel.operands, indexType });
    this.r = new Reals(this, kernel.operands[0]!.dtype);
    const [matrix, group] = this.divider(groups)(this.launch(kernel.batch * groups));
    [this.#matrix, this.group] = [matrix, this.u32(this.convert(indexType, 'u32', group))];
  }

  u32(value: string): string {
    return this.constant('u32', value);
  }

  count(value: number): string {
    return this.parameter('u32', value);
  }

  flag(value: boolean): string {
    return `(${this.count(+value)} != 0u)`;
  }

  open(place: Place): Opened {
    const view = place.operand === null ? this.scratch(place.dtype) : this.operand(place.operand);
    const [batch, down, across] = place.strides.map((stride) => this.size(stride));
    const first = this.index(`${this.size(place.offset)} + ${this.#matrix} * ${batch}`);
    const [rows, columns] = [this.count(place.rows), this.count(place.columns)];
    const at = (i: string, j: string): string =>
      `${first} + ${this.toIndex(`(${i})`)} * ${down} + ${this.toIndex(`(${j})`)} * ${across}`;
    const get = (i: string, j: string): string => this.load(view, at(i, j));
    const padded = (i: string, j: string): string => {
      const isInside = this.constant('bool', `${i} < ${rows} && ${j} < ${columns}`);
      return this.r.select(isInside, this.load(view, this.select(isInside, at(i, j), first)), 0);
    };
    const inRows = this.flag(place.liesInRows);
    return {
      view,
      rows,
      columns,
      inRows,
      at,
      get,
      padded,
      set: (i, j, value) => this.store(view, at(i, j), this.r.of(value)),
    };
  }

  /** A shared matrix of floats. By default its rows are padded, so that a column lies in all the banks. */
  tile(rows: number, columns: number, pitch = columns + 1): (i: string, j: string) => string {
    const name = this.shared(this.r.type, rows * pitch);
    return (i, j) => `${name}[(${i}) * ${pitch}u + ${j}]`;
  }

  /** Shares the numbers from `from` up to `to` among the threads. */
  spread(from: string | number, to: string | number, body: (place: string) => void): void {
    const start = `${typeof from === 'number' ? `${from}u` : from} + ${this.localId}`;
    this.for({ from: start, to, step: this.groupSize }, body);
  }

  /** The same for a rectangle. Neighbouring threads get neighbours in a row, or where `inRows` is false in a column. */
  spreadOver(rows: number, columns: number, body: (i: string, j: string) => void, inRows?: string): void {
    const size = rows * columns;
    const visit = (place: string): void => {
      const either = (a: string, b: string): string => this.u32(inRows ? this.select(inRows, a, b) : a);
      body(
        either(`${place} / ${columns}u`, `${place} % ${rows}u`),
        either(`${place} % ${columns}u`, `${place} / ${rows}u`),
      );
    };
    if (size % this.groupSize !== 0 || size > 4 * this.groupSize) return this.spread(0, size, visit);
    for (let first = 0; first < size; first += this.groupSize) visit(this.u32(`${first}u + ${this.localId}`));
  }

  /** An element of a shared array, as a value that may decide the way to a barrier. The whole group gets here. */
  agreed(type: ValueType, element: string): string {
    this.barrier();
    const value = this.constant(type, this.dialect.uniformLoad?.(element) ?? element);
    this.barrier();
    return value;
  }

  /** A barrier that also orders the group's use of global memory. */
  fence(): void {
    this.line(this.dialect.globalBarrier);
  }
}

type Arguments = Readonly<Record<string, Place | number | boolean>>;
/** Numbers have become `u32` parameters, and booleans conditions. */
type Received<A extends Arguments> = { [Name in keyof A]: A[Name] extends Place ? Opened : string };

export class Planner {
  readonly passes: GpuPass[] = [];
  /** The kernel's operands. */
  readonly places: readonly Place[];
  readonly #printed = new Map<string, GpuPass>();
  #bytes = 0;

  constructor(
    readonly kernel: FactorizeKernel,
    readonly context: PlanContext,
  ) {
    this.places = matrixShapesOf(kernel).map(([rows, columns], operand) => {
      const { dtype, strides } = kernel.operands[operand]!;
      return new Place(operand, dtype, rows, columns, strides as Place['strides']);
    });
  }

  get scratchElements(): number {
    return this.#bytes / 4;
  }

  get plan(): GpuPlan {
    return { passes: this.passes, scratchBytes: this.#bytes };
  }

  /** Row by row, in scratch memory. */
  reserve(rows: number, columns: number, dtype: DType = this.kernel.operands[0]!.dtype): Place {
    const place = new Place(null, dtype, rows, columns, [rows * columns, columns, 1], this.#bytes / BYTES[dtype]);
    this.#bytes += ceilDiv(this.kernel.batch * rows * columns * BYTES[dtype], VECTOR_BYTES) * VECTOR_BYTES;
    return place;
  }

  build(name: string, groups: number, threads: number, write: (b: MatrixPass) => void): GpuPass {
    const b = new MatrixPass(this, name, groups, threads);
    write(b);
    return b.finish();
  }

  /**
   * Adds a pass, unless it has no groups. A large matrix has thousands, so `write` runs once for each name: all that
   * differs among them must be in `args`.
   */
  pass<A extends Arguments>(
    name: string,
    groups: number,
    threads: number,
    args: A,
    write: (b: MatrixPass, args: Received<A>) => void,
  ): void {
    if (groups === 0) return;
    const b = new MatrixPass(this, name, groups, threads);
    const receive = (value: Arguments[string]): Opened | string =>
      value instanceof Place ? b.open(value) : typeof value === 'number' ? b.count(value) : b.flag(value);
    const received = Object.fromEntries(Object.entries(args).map(([key, value]) => [key, receive(value)]));
    const operands = Object.values(args).map((value) => value instanceof Place && value.operand);
    const key = [name, b.groupSize, b.indexType, ...operands].join();
    const known = this.#printed.get(key);
    if (!known) write(b, received as Received<A>);
    const own = b.finish();
    if (!known) this.#printed.set(key, own);
    this.passes.push(known ? { ...known, groups: own.groups, writeParameters: own.writeParameters } : own);
  }

  /** Sets each element of `target`. `prepare` opens what it needs, and gives the element's value. */
  fill(name: string, target: Place, prepare: (b: MatrixPass) => (i: string, j: string) => Real): void {
    const across = ceilDiv(target.columns, BLOCK);
    if (target.rows * target.columns === 0) return;
    const pass = this.build(name, ceilDiv(target.rows, BLOCK) * across, 256, (b) => {
      const [to, valueAt, tiles] = [b.open(target), prepare(b), b.count(across)];
      const setElement = (row: string, column: string): void => {
        const i = b.u32(`${b.group} / ${tiles} * ${BLOCK}u + ${row}`);
        const j = b.u32(`${b.group} % ${tiles} * ${BLOCK}u + ${column}`);
        b.if(`${i} < ${to.rows} && ${j} < ${to.columns}`, () => to.set(i, j, valueAt(i, j)));
      };
      b.spreadOver(BLOCK, BLOCK, setElement, to.inRows);
    });
    this.passes.push(pass);
  }

  /** With zeros where the source is smaller. */
  copy(target: Place, source: Place): void {
    this.fill('copy_matrix', target, (b) => b.open(source).padded);
  }

  identity(target: Place): void {
    this.fill('identity', target, (b) => (i, j) => b.r.select(`${i} == ${j}`, 1, 0));
  }
}
