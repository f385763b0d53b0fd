import { CustosError } from '../ir/errors.js';
import type { Storage } from '../memory/storage.js';
import { fetchFor } from './buffer-reads.js';
import { DeviceBuffer } from './buffer.js';
import { borrowInputs, downloadInputs, handOver, sharesMemory } from './cpu-visit.js';
import type { Device } from './device.js';
import type { Runtime } from './runtime.js';
import { forEachBuffer, mapLeaves } from './trees.js';

const OP = 'execOnCpu';

/**
 * Fetches the buffers in `result`, and gives the function that makes them buffers of `home`. Until then they belong to no
 * lifetime. `made` is the memory that nobody else can have, and so may be handed over.
 */
async function fetchResult(home: Runtime, result: unknown, made: ReadonlySet<Storage>): Promise<() => unknown> {
  const buffers = new Set<DeviceBuffer>();
  forEachBuffer(result, (buffer) => buffers.add(buffer));
  const fetch = async (buffer: DeviceBuffer): Promise<() => DeviceBuffer> => {
    const whole = made.has(buffer.storage) ? handOver(home, buffer)?.keep() : undefined;
    return whole ? () => whole.unkeep() : fetchFor(home, OP, buffer);
  };
  const arrivals = await Promise.all([...buffers].map(fetch));
  return () => {
    const brought = new Map([...buffers].map((buffer, place) => [buffer, arrivals[place]!()]));
    return mapLeaves(OP, result, (leaf) => (leaf instanceof DeviceBuffer ? brought.get(leaf) : leaf));
  };
}

async function run(
  cpu: Runtime,
  home: Runtime,
  buffers: readonly DeviceBuffer[],
  fn: (...inputs: DeviceBuffer[]) => unknown,
): Promise<unknown> {
  const distinct = [...new Set(buffers)];
  const visit = await (sharesMemory(home, cpu) ? borrowInputs : downloadInputs)(OP, home, cpu, distinct);
  const inputs = buffers.map((buffer) => visit.buffers.get(buffer)!);
  const made = new Set<Storage>();
  const inScope = (): unknown => {
    const own = cpu.memory.lifetime;
    const result = fn(...inputs);
    forEachBuffer(result, (buffer) => buffer.storage.lifetime === own && made.add(buffer.keep().storage));
    return result;
  };
  try {
    // A scope would end at an async function's first await.
    const result = await (Symbol.toStringTag in fn ? fn(...inputs) : cpu.scope(OP, inScope));
    const fetching = fetchResult(home, result, made);
    // The writes go back even if a result cannot, and their own failure comes first.
    fetching.catch(() => undefined);
    await visit.returnWrites();
    return home.scope(OP, await fetching);
  } finally {
    for (const storage of made) cpu.memory.end(storage, OP);
    visit.end();
  }
}

/**
 * Runs an operation that a device lacks on the CPU. `fn` gets the buffers as buffers of `cpuDevice`; what it writes to
 * them and the buffers that it returns come back to their device. Under unified memory nothing is copied.
 */
export function execOnCpu<const Inputs extends readonly DeviceBuffer[], Result>(
  cpuDevice: Device,
  buffers: Inputs,
  fn: (...inputs: Inputs) => Result,
): Promise<Awaited<Result>> {
  if (!cpuDevice?.info?.engine) throw new CustosError(`${OP}: the first argument must be an opened CPU device`);
  const home = Array.isArray(buffers) && buffers[0] instanceof DeviceBuffer ? buffers[0].runtime : undefined;
  if (!home) throw new CustosError(`${OP}: needs an array of one buffer or more`);
  if (typeof fn !== 'function') throw new CustosError(`${OP}: needs a function, not ${typeof fn}`);
  home.refuseWhileTracing(OP, 'the buffers have no values yet');
  for (const buffer of buffers) {
    const view = home.use(OP, buffer);
    home.tape?.refuseFollowed(OP, view, 'a value to another device');
  }
  return run(cpuDevice.runtime, home, buffers, fn as unknown as (...inputs: DeviceBuffer[]) => unknown) as Promise<
    Awaited<Result>
  >;
}
