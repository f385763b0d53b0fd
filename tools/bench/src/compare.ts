/** Sets each of our times against the peers' and the targets. */
import { sizeOf } from './protocol.js';
import type { Entry, Results, RowResult } from './results.js';
import { MEMORY_BOUND } from './rows.js';

export type Timed = Entry & { readonly seconds: number };

export interface Comparison {
  readonly row: RowResult;
  readonly ours: Entry;
  /** The fastest native peer, and the fastest in JavaScript. */
  readonly native: Timed | undefined;
  readonly js: Timed | undefined;
  /** The target, as the most that our time may be over that of `base`. */
  readonly goal: { readonly base: Timed; readonly limit: number; readonly met: boolean } | undefined;
  /** Our time over that of our own plain copy of the first input. */
  readonly copies: number | undefined;
}

export const isTimed = (entry: Entry | undefined): entry is Timed => entry?.seconds !== undefined;

function fastest(row: RowResult, kind: Entry['kind']): Timed | undefined {
  const peers = row.entries.filter((entry) => entry.kind === kind).filter(isTimed);
  return peers.sort((a, b) => a.seconds - b.seconds)[0];
}

/** OpenCL and WebGPU are held to our CUDA time where memory is the limit, and to cuBLAS for a product. */
function targetOf(row: RowResult, { contender }: Entry): [base: Entry | undefined, limit: number | undefined] {
  const native = fastest(row, 'native');
  const named = (name: string): Entry | undefined => row.entries.find((entry) => entry.contender === name);
  // Only a peer that fuses the formula has the same work to do in a first call.
  if (row.suite === 'startup') return [named('torch.compile'), contender === 'custos cuda' ? row.target : undefined];
  if (contender === 'custos cpu' || contender === 'custos cuda') return [native, row.target];
  if (row.name === 'matmul') return [native, contender === 'custos opencl' ? 2 : 2.5];
  const limit = row.suite === 'main' && MEMORY_BOUND.includes(row.task.workload) ? 1.25 : undefined;
  return [named('custos cuda'), limit];
}

const inputBytes = ({ task }: RowResult): number => (sizeOf(task.inputs[0]!.shape) * Number(task.dtype.slice(1))) / 8;

export function compare(row: RowResult, results: Results): Comparison[] {
  const copyRow = results.rows.find(({ name, machine }) => name === 'copy' && machine === row.machine);
  return row.entries
    .filter(({ kind }) => kind === 'custos')
    .map((ours) => {
      const peers = { row, ours, native: fastest(row, 'native'), js: fastest(row, 'js') };
      if (!isTimed(ours)) return { ...peers, goal: undefined, copies: undefined };
      const [base, limit] = targetOf(row, ours);
      const copy = copyRow?.entries.find(({ contender }) => contender === ours.contender);
      return {
        ...peers,
        goal: isTimed(base) && limit ? { base, limit, met: ours.seconds <= limit * base.seconds } : undefined,
        copies:
          row.memoryBound && isTimed(copy)
            ? (ours.seconds / copy.seconds) * (inputBytes(copyRow!) / inputBytes(row))
            : undefined,
      };
    });
}

/** Each of our devices with its comparisons. */
export function byDevice(results: Results): [contender: string, Comparison[]][] {
  const all = results.rows.flatMap((row) => compare(row, results));
  const contenders = [...new Set(all.map(({ ours }) => ours.contender))];
  return contenders.map((contender) => [contender, all.filter(({ ours }) => ours.contender === contender)]);
}

export function formatSeconds(seconds: number): string {
  const [scale, unit] = seconds >= 1 ? [1, 's'] : seconds >= 1e-3 ? [1e3, 'ms'] : [1e6, 'µs'];
  return `${formatNumber(seconds * scale)} ${unit}`;
}

export const formatNumber = (value: number): string => (value >= 100 ? value.toFixed(0) : value.toPrecision(3));
