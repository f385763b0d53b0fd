import { CustosError } from '../ir/errors.js';
import type { Storage } from '../memory/storage.js';
import { fetchFor } from '../runtime/reads.js';
import { Handle } from '../runtime/handle.js';
import { inScope, keep, unkeep } from '../runtime/ownership.js';
import { refuseFollowed } from '../transforms/tape.js';
import { DeviceBuffer } from './buffer.js';
import { borrowInputs, downloadInputs, lendResult, sharesMemory } from '../runtime/cpu-visit.js';
import type { Device } from './device.js';
import type { Runtime } from '../runtime/runtime.js';
import { forEachBuffer, mapLeaves } from '../runtime/trees.js';
import type { AnyBuffer } from './types.js';

const OP = 'execOnCpu';

/**
 * Fetches the buffers in `result`, and gives the function that makes them buffers of `home`. Until then they belong to no
 * lifetime. `made` is the memory that nobody else can have, and so may be handed over.
 */
async function fetchResult(home: Runtime, result: unknown, made: ReadonlySet<Storage>): Promise<() => unknown> {
  const buffers = new Set<Handle>();
  forEachBuffer(result, (buffer) => buffers.add(buffer));
  const fetch = async (buffer: Handle): Promise<() => Handle> => {
    const whole = made.has(buffer.storage) ? lendResult(home, buffer) : undefined;
    return whole ? unkeep.bind(null, keep(whole)) : fetchFor(home, OP, buffer);
  };
  const arrivals = await Promise.all([...buffers].map(fetch));
  return () => {
    const brought = new Map([...buffers].map((buffer, place) => [buffer, arrivals[place]!()]));
    return mapLeaves(OP, result, (leaf) => (leaf instanceof Handle ? brought.get(leaf) : leaf));
  };
}

async function run(
  cpu: Runtime,
  home: Runtime,
  buffers: readonly Handle[],
  fn: (...inputs: Handle[]) => unknown,
): Promise<unknown> {
  const distinct = [...new Set(buffers)];
  const visit = await (sharesMemory(home, cpu) ? borrowInputs : downloadInputs)(OP, home, cpu, distinct);
  const inputs = buffers.map((buffer) => visit.buffers.get(buffer)!);
  const made = new Set<Storage>();
  const scoped = (): unknown => {
    const own = cpu.memory.lifetime;
    const result = fn(...inputs);
    forEachBuffer(result, (buffer) => buffer.storage.lifetime === own && made.add(keep(buffer).storage));
    return result;
  };
  try {
    // A scope would end at an async function's first await.
    const result = await (Symbol.toStringTag in fn ? fn(...inputs) : inScope(cpu, OP, scoped));
    const fetching = fetchResult(home, result, made);
    // The writes go back even if a result cannot, and their own failure comes first.
    fetching.catch(() => undefined);
    await visit.returnWrites();
    return inScope(home, OP, await fetching);
  } finally {
    for (const storage of made) cpu.memory.end(storage, OP);
    visit.end();
  }
}

/**
 * Runs an operation that a device lacks on the CPU. `fn` gets the buffers as buffers of `cpuDevice`; what it writes to
 * them and the buffers that it returns come back to their device. Under unified memory nothing is copied.
 */
export function execOnCpu<const Inputs extends readonly AnyBuffer[], Result>(
  cpuDevice: Device,
  buffers: Inputs,
  fn: (...inputs: Inputs) => Result,
): Promise<Awaited<Result>> {
  if (!cpuDevice?.info?.engine) throw new CustosError(`${OP}: the first argument must be an opened CPU device`);
  const home = Array.isArray(buffers) && buffers[0] instanceof DeviceBuffer ? buffers[0].runtime : undefined;
  if (!home) throw new CustosError(`${OP}: needs an array of one buffer or more`);
  if (typeof fn !== 'function') throw new CustosError(`${OP}: needs a function, not ${typeof fn}`);
  for (const buffer of buffers)
    refuseFollowed(home.context, OP, home.useMemory(OP, buffer), 'a value to another device');
  return run(cpuDevice.runtime, home, buffers, fn as never) as Promise<Awaited<Result>>;
}
