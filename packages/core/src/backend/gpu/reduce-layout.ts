/** Decides which threads take which part of a reduce kernel. */
import { codeSizeOf } from '../../ir/code-size.js';
import { BYTES } from '../../ir/dtype.js';
import type { KernelOperand, ReduceKernel } from '../../ir/kernel.js';
import type { Stages } from '../../ir/kinds/reduce.js';
import { affordableRuns, reachable, threadsToFill, vectorLanes } from './access.js';
import { bitsType } from './formulas.js';
import { ceilDiv, ceilPowerOfTwo, floorPowerOfTwo, groupSizeOf, product, upTo } from './geometry.js';
import type { GpuTarget } from './plan.js';
import { stateTypes } from './reducer.js';
import { TUNING } from './tuning.js';

export interface ReduceLayout {
  /** Whether neighbours in memory belong to different rows. Runs then lie along the last kept axis, else the last. */
  readonly columns: boolean;
  readonly lanes: number;
  /** The kept and the reduced axes, counted in runs. */
  readonly keptShape: readonly number[];
  readonly rowShape: readonly number[];
  /** Whether the row may end in elements that fill no run. */
  readonly tail: boolean;
  readonly groupSize: number;
  /** The threads of a group that share a row. */
  readonly teamSize: number;
  /** The runs that a thread takes in one step. */
  readonly runsPerStep: number;
  /** Whether one step covers the row, which then stays in registers. */
  readonly resident: boolean;
  /** How many of a thread's first runs lie within the row whatever its length, and so need no check. */
  readonly certainRuns: number;
  /** The groups that share a row, and the runs that each takes. */
  readonly splits: number;
  readonly runsPerSplit: number;
}

/** A thread adds up this many steps at most, one after the other. That bounds the error of a sum. */
const MOST_STEPS = 32;
/** A second launch costs about as much as this many steps. */
const STEPS_WORTH_A_LAUNCH = 8;

export function reduceNodeIds({ nodes }: ReduceKernel): number[] {
  return upTo(nodes.length).filter((id) => nodes[id]!.op === 'reduce');
}

/** The operands that move along the row, those with the fewest repeated elements first. */
export function streamedOperands(kernel: ReduceKernel): KernelOperand[] {
  const roots = kernel.stores.map(({ node }) => node);
  const loaded = reachable(kernel.nodes, roots, () => false).flatMap((id) => {
    const node = kernel.nodes[id]!;
    return 'operand' in node ? [node.operand] : [];
  });
  const footprint = ({ strides }: KernelOperand): number =>
    product(kernel.shape.filter((_, axis) => strides[axis] !== 0));
  return [...loaded, ...kernel.stores.map(({ operand }) => operand)]
    .map((operand) => kernel.operands[operand]!)
    .filter(({ strides }) => strides.slice(kernel.keptAxes).some((stride) => stride !== 0))
    .sort((a, b) => footprint(b) - footprint(a));
}

function readsColumns({ keptAxes }: ReduceKernel, main: KernelOperand | undefined): boolean {
  const across = Math.abs(main?.strides[keptAxes - 1] ?? 0);
  return across !== 0 && across < Math.abs(main!.strides.at(-1)!);
}

/** What the choice of a team depends on. `rows` and `length` count runs. */
interface Problem {
  readonly columns: boolean;
  readonly lanes: number;
  readonly rows: number;
  readonly length: number;
  readonly groupSize: number;
  readonly fill: number;
}

/** The least team that leaves no thread of a group without a row, and reads whole sectors of memory. */
function smallestTeam({ columns, lanes, rows, length, groupSize }: Problem): number {
  if (columns) return Math.min(Math.max(1, groupSize / ceilPowerOfTwo(rows)), ceilPowerOfTwo(length));
  return Math.min(lanes > 1 ? 2 : 4, floorPowerOfTwo(length / 2), groupSize);
}

function steppingTeam(problem: Problem, runsPerStep: number, canSplit: boolean): number {
  const { columns, rows, length, groupSize, fill } = problem;
  const small = rows * length <= 2 * fill;
  const largest = columns ? groupSize / (small ? 8 : TUNING.columnThreads) : groupSize;
  let team = smallestTeam(problem);
  const steps = (): number => ceilDiv(length, team * runsPerStep);
  const gains = (): boolean => steps() > 4 || (steps() > 1 && (rows * team < 4 * fill || (!columns && team < 32)));
  while (team < largest && gains()) team *= 2;
  while (!canSplit && team < groupSize && steps() > MOST_STEPS) team *= 2;
  return team;
}

/** The team that holds a whole row in registers, if there is one. */
function residentTeam(problem: Problem, cost: number, largestGroup: number): number | undefined {
  const { columns, lanes, rows, length, groupSize, fill } = problem;
  const most = Math.min(TUNING.residentLimit, (2 * TUNING.unrolledCost) / cost);
  const preferred = Math.min(Math.max(TUNING.residentElements, TUNING.residentVectors * lanes), most);
  const largest = columns ? Math.max(1, largestGroup / 8) : largestGroup;
  let team = smallestTeam(problem);
  const elements = (): number => ceilDiv(length, team) * lanes;
  const idle = (): boolean => rows * team < fill / 2 && team < (columns ? groupSize / 8 : groupSize);
  while (team < largest && team < length && (elements() > preferred || idle())) team *= 2;
  return elements() <= Math.max(most, lanes) ? team : undefined;
}

function splitCount({ rows, fill }: Problem, team: number, steps: number): number {
  const toFill = Math.floor((2 * fill) / (rows * team));
  if (steps <= STEPS_WORTH_A_LAUNCH || (toFill < 2 && steps <= MOST_STEPS)) return 1;
  return Math.max(ceilDiv(steps, TUNING.splitSteps), Math.min(toFill, ceilDiv(steps, 2)));
}

export function chooseLayout(kernel: ReduceKernel, { chained }: Stages, target: GpuTarget): ReduceLayout {
  const { shape, keptAxes, nodes } = kernel;
  const streamed = streamedOperands(kernel);
  const columns = readsColumns(kernel, streamed[0]);
  const axis = columns ? keptAxes - 1 : shape.length - 1;
  const types = reduceNodeIds(kernel).flatMap((id) => stateTypes(nodes, id));
  const stateBytes = types.reduce((bytes, type) => bytes + BYTES[bitsType(type)], 0);
  const groupFor = (wanted: number): number => groupSizeOf(target, Math.min(wanted, target.sharedBytes / stateBytes));
  const groupSize = groupFor(TUNING.reduceGroup);

  const isLoneRow = shape.length === 2 && shape[0] === 1;
  const allowsTail = !chained && !columns && axis === keptAxes && shape[axis]! >= (isLoneRow ? 16 : TUNING.rowWithTail);
  let lanes = vectorLanes(kernel, streamed, axis, allowsTail);
  if (columns) lanes = Math.min(lanes, 8, floorPowerOfTwo(target.sharedBytes / (stateBytes * groupSize)));
  const runShape = shape.with(axis, Math.floor(shape[axis]! / lanes));
  const [keptShape, rowShape] = [runShape.slice(0, keptAxes), runShape.slice(keptAxes)];
  const [rows, length] = [product(keptShape), product(rowShape)];
  const problem = { columns, lanes, rows, length, groupSize, fill: threadsToFill(target) };
  const common = {
    columns,
    lanes,
    keptShape,
    rowShape,
    tail: allowsTail && (isLoneRow ? lanes > 1 : shape[axis]! % lanes > 0),
    splits: 1,
    runsPerSplit: length,
  };

  const largestGroup = columns ? groupSize : groupFor(1024);
  const resident = chained ? residentTeam(problem, codeSizeOf(nodes), largestGroup) : undefined;
  if (resident) {
    // Rounding the longer rows up halves the number of variants.
    const grain = length > 8 * resident ? 2 : 1;
    const runsPerStep = grain * ceilDiv(length, grain * resident);
    const team = { groupSize: Math.max(groupSize, resident), teamSize: resident };
    return { ...common, ...team, runsPerStep, resident: true, certainRuns: runsPerStep - grain };
  }

  const wanted = lanes > 1 ? TUNING.reduceVectors : TUNING.reduceElements;
  const affordable = Math.max(affordableRuns(nodes, streamed.length, lanes, wanted), lanes > 1 ? 1 : 2);
  const teamSize = steppingTeam(problem, affordable, !chained);
  const runsPerStep = Math.min(affordable, ceilPowerOfTwo(length / teamSize));
  const steps = ceilDiv(length, teamSize * runsPerStep);
  const runsPerSplit = ceilDiv(steps, chained ? 1 : splitCount(problem, teamSize, steps)) * teamSize * runsPerStep;
  const splits = ceilDiv(length, runsPerSplit);
  return { ...common, groupSize, teamSize, runsPerStep, resident: false, certainRuns: 0, splits, runsPerSplit };
}
