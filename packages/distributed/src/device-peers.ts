/** Collectives that the backend moves itself. MPI only connects the ranks, and compares what they are about to do. */
import { DeviceUnavailableError } from '@custos/core';
import {
  messageOf,
  type Backend,
  type CollectiveKernel,
  type DeviceLink,
  type DevicePeers,
} from '@custos/core/backend';
import type { World } from './world.js';

/** `undefined` unless every rank's device has a link, and all of them connect. */
export async function connectLink(world: World, backend: Backend): Promise<DeviceLink | undefined> {
  const onAll = (holds: boolean): boolean => world.gather('join', Uint8Array.of(Number(holds))).every(([each]) => each);
  if (!onAll(backend.link !== undefined)) return undefined;
  let failure = 'another rank could not use its device for that';
  const attempt = async <T>(step: () => T | Promise<T>): Promise<T | undefined> => {
    let result: T | undefined;
    try {
      result = await step();
    } catch (error) {
      failure = messageOf(error);
      if (!(error instanceof DeviceUnavailableError)) failure += '. NCCL needs a card of its own for each rank';
    }
    if (onAll(result !== undefined)) return result;
    process.emitWarning(`join: ${failure}. Collectives go through the host's memory, which is slower`, 'CustosWarning');
    return undefined;
  };
  const link = await attempt(() => backend.link!());
  const id = link && (await attempt(() => link.newId()));
  return id && attempt(() => link.connect(world.gather('join', id)[0]!, world.rank, world.size).then(() => link));
}

export function devicePeers(world: World, link: DeviceLink): DevicePeers {
  const alone = new WeakMap<CollectiveKernel, () => void>();
  const announcer = (kernels: readonly CollectiveKernel[]): (() => void) => {
    // Ranks that submitted the same calls in other batches could each wait for the other.
    const note = kernels.length > 1 ? `\n${kernels.length} transfers compiled together` : '';
    const lines = kernels.map(({ description, action, lengths }) => `${description}\n${action.name} of ${lengths[0]}`);
    const exchanges = kernels.flatMap(({ description, action }) =>
      'to' in action ? world.plan(description, 'nothing', { to: action.to, from: action.from }) : [],
    );
    const plans = [world.plan(lines.join('\n') + note), ...exchanges];
    return () => plans.forEach((plan) => world.run(plan));
  };
  return {
    rank: world.rank,
    size: world.size,
    compile: (kernel) => link.compile(kernel),
    announcer(kernels) {
      if (kernels.length > 1) return announcer(kernels);
      return alone.get(kernels[0]!) ?? alone.set(kernels[0]!, announcer(kernels)).get(kernels[0]!)!;
    },
  };
}
