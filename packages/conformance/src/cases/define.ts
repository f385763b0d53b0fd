import type { Device, DType } from '@custos/core';
import type { OptionalKind } from '@custos/core/backend';
import { agree, fusedUnlessThorough, type AgreeOptions, type Program } from '../agree.js';
import { MissingCapability, type Case, type Context } from '../context.js';
import type { Reference } from '../oracle/reference.js';

export const FLOATS: readonly DType[] = ['f32', 'f16', 'bf16', 'f64'];

/** One dtype of each width in memory. */
export const WIDTHS: readonly DType[] = ['f32', 'u8', 'f16', 'i64'];

export function test(name: string, run: Case['run']): Case {
  return { name, run };
}

/** A case with a device of its own. */
export function alone(name: string, run: (device: Device, context: Context) => Promise<void>): Case {
  return test(name, async (context) => run(await context.open(), context));
}

/** The same, for a device that caches memory. */
export function cached(name: string, run: (device: Device, context: Context) => Promise<void>): Case {
  return alone(name, (device, context) => {
    if (device.realloc) throw new MissingCapability('the device caches no memory');
    return run(device, context);
  });
}

/** A case in which the device must agree with the oracle. The inputs are made only when it runs. */
export function agreement(name: string, inputs: () => Reference[], program: Program, options?: AgreeOptions): Case {
  return test(name, (context) => agree(context, inputs(), program, options));
}

/** The same for a program of many operations, which runs eagerly only in a thorough run. */
export function fused(name: string, inputs: () => Reference[], program: Program): Case {
  return test(name, (context) => agree(context, inputs(), program, { modes: fusedUnlessThorough(context) }));
}

export function group(title: string, cases: readonly (Case | readonly Case[])[]): Case[] {
  return cases.flat().map((entry) => ({ ...entry, name: `${title}: ${entry.name}` }));
}

/** The cases of an optional kind: as the device runs them, and then through the kind's decomposition. */
export function bothWays(kind: OptionalKind, cases: readonly Case[]): Case[] {
  return [...cases, ...cases.map(({ name, run }) => ({ name: `${name}, without ${kind}`, run, withheld: kind }))];
}

export const shapeName = (shape: readonly number[]): string => shape.join('×') || 'rank 0';

export function byName<Name extends string, Result>(
  names: readonly Name[],
  result: (name: Name) => Result,
): Record<string, Result> {
  return Object.fromEntries(names.map((name) => [name, result(name)]));
}
