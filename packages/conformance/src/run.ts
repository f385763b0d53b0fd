import type { DeviceInfo } from '@custos/core';
import { Mismatch } from './assert.js';
import { allCases } from './cases/index.js';
import { Context, MissingCapability, type Case, type Open } from './context.js';
import { Devices } from './devices.js';

export interface Selection {
  /** Only the cases whose name contains this text, or matches this expression. */
  readonly filter?: string | RegExp | undefined;
  /** Only part `index` of `count`, counted from 1. Together the parts run each case once. */
  readonly shard?: { readonly index: number; readonly count: number } | undefined;
  /** Adds the eager sweep of every operation and dtype, and more random programs: thousands of kernels to build. */
  readonly thorough?: boolean | undefined;
}

export interface CaseResult {
  readonly name: string;
  readonly status: 'passed' | 'failed' | 'skipped';
  /** Why the case failed, or which capability it needs. Empty when it passed. */
  readonly message: string;
  readonly milliseconds: number;
}

export interface RunOptions extends Selection {
  readonly onOpen?: (device: DeviceInfo) => void;
  readonly onResult?: (result: CaseResult) => void;
}

export interface Report {
  readonly device: DeviceInfo;
  readonly passed: number;
  readonly failed: number;
  readonly skipped: number;
  readonly results: readonly CaseResult[];
}

/** Neighbouring cases share kernels, so a shard takes them in runs. */
const RUN_LENGTH = 8;

export function selectCases({ filter = '', shard = { index: 1, count: 1 }, thorough = false }: Selection): Case[] {
  const { index, count } = shard;
  if (!Number.isInteger(index) || !Number.isInteger(count) || index < 1 || index > count) {
    throw new RangeError(`shard: the index must be a whole number from 1 to the count, and is ${index} of ${count}`);
  }
  return allCases(thorough)
    .filter(({ name }) => (typeof filter === 'string' ? name.includes(filter) : name.search(filter) >= 0))
    .filter((_, i) => Math.floor(i / RUN_LENGTH) % count === index - 1);
}

/** The names of the cases that `runConformance` runs for this selection. */
export function listCases(selection: Selection = {}): string[] {
  return selectCases(selection).map(({ name }) => name);
}

function describe(error: unknown): string {
  if (error instanceof Mismatch) return error.message;
  if (!(error instanceof Error)) return String(error);
  const text = error.stack?.includes(error.message) ? error.stack : String(error);
  return error.cause === undefined ? text : `${text}\n${describe(error.cause)}`;
}

export async function runCase({ name, run, withheld }: Case, devices: Devices, thorough: boolean): Promise<CaseResult> {
  const device = await devices.shared(withheld);
  const context = new Context(device, thorough, (options) => devices.open(options, withheld));
  const start = performance.now();
  const result = (status: CaseResult['status'], message = ''): CaseResult => {
    const milliseconds = performance.now() - start;
    const invalid = devices.takeInvalid();
    return { name, status: invalid ? 'failed' : status, message: invalid?.message ?? message, milliseconds };
  };
  try {
    // What the first pass makes ends with the second, so a case leaves nothing behind.
    for (const pass of device.range(3)) {
      if (pass > 0) continue;
      await run(context);
      await device.sync();
    }
    return result('passed');
  } catch (error) {
    if (error instanceof MissingCapability) return result('skipped', error.message);
    // An error that is still queued belongs to this case, not to the next.
    await Promise.allSettled([(async () => device.sync())()]);
    return result('failed', describe(error));
  } finally {
    context.close();
  }
}

/** Runs the suite, one case at a time. It rejects only where the device cannot be opened or nothing is selected. */
export async function runConformance(open: Open, options: RunOptions = {}): Promise<Report> {
  const cases = selectCases(options);
  if (selectCases({ ...options, shard: undefined }).length === 0) {
    throw new RangeError(`filter: no case's name matches ${String(options.filter)}`);
  }
  using devices = new Devices(open);
  const { info } = await devices.shared();
  options.onOpen?.(info);
  const results: CaseResult[] = [];
  for (const testCase of cases) {
    const result = await runCase(testCase, devices, options.thorough ?? false);
    results.push(result);
    options.onResult?.(result);
  }
  const count = (wanted: CaseResult['status']): number => results.filter(({ status }) => status === wanted).length;
  return { device: info, passed: count('passed'), failed: count('failed'), skipped: count('skipped'), results };
}
