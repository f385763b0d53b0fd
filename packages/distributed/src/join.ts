import { CustosError, Device } from '@custos/core';
import { backendOf, joinPeers } from '@custos/core/backend';
import { connectLink, devicePeers } from './device-peers.js';
import { Group } from './group.js';
import { MpiPeers } from './host-peers.js';
import { findLauncher } from './launcher.js';
import { World } from './world.js';

World.guardStart();
let groups = 0;

/**
 * Joins the processes that the launcher started; without one, the group has one member. `open` gets this process's place
 * among the ranks on its machine, and opens the device, which then belongs to the group.
 */
export async function join<D extends Device>(open: (localRank: number) => D | Promise<D>): Promise<Group<D>> {
  const misuse = (): Error =>
    new CustosError(
      'join: needs a function that opens a device, as in join((localRank) => CUDA.open({ index: localRank }))',
    );
  if (typeof open !== 'function') throw misuse();
  const launcher = findLauncher();
  const world = launcher && World.under(launcher);
  const device = await open(world?.localRank ?? 0);
  if (!(device instanceof Device)) throw misuse();
  if (!world || world.size === 1) return new Group(device);
  if (device.stats().launches > 0)
    throw new CustosError('join: the device has been used already. Open a new one within the function');
  try {
    const backend = backendOf(device);
    const link = await connectLink(world, backend);
    const send = joinPeers(device, link ? devicePeers(world, link) : new MpiPeers(world, backend));
    // All groups share one world, in which their calls must not pass for each other's.
    const suffix = ` in group ${++groups}`;
    const transfer: typeof send =
      groups === 1 ? send : (x, name, description, action) => send(x, name, description.replace(/$/m, suffix), action);
    return new Group(device, { world, transfer, name: link?.name ?? 'MPI' });
  } catch (error) {
    device.dispose();
    throw error;
  }
}
