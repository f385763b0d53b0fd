/** How much of the machine this process may use. */
import { existsSync, readFileSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import { posix } from 'node:path';
import { ifPermitted } from '@custos/core/backend';

/** Where the machine's memory may not be asked for. An allocation that the system refuses is still an error. */
const ASSUMED_MEMORY = 2 ** 40;

function wordsOf(file: string): string[] {
  return existsSync(file) ? readFileSync(file, 'utf8').trim().split(/\s+/) : [];
}

/** The least CPU quota, in cores, of this process's control groups and their ancestors, under either version. */
export function cpuQuota(membership = '/proc/self/cgroup', mount = '/sys/fs/cgroup'): number {
  let least = Infinity;
  for (const line of wordsOf(membership)) {
    const [, controllers, group] = line.split(':');
    if (!group?.startsWith('/') || (controllers && !controllers.split(',').includes('cpu'))) continue;
    for (let path = group; ; path = posix.dirname(path)) {
      const files = controllers ? ['cpu.cfs_quota_us', 'cpu.cfs_period_us'] : ['cpu.max'];
      const [quota, period] = files.flatMap((file) => wordsOf(posix.join(mount, controllers ? 'cpu' : '', path, file)));
      const cores = Number(quota) / Number(period);
      if (cores > 0) least = Math.min(least, cores);
      if (path === posix.dirname(path)) break;
    }
  }
  return least;
}

/** Node's count follows the affinity mask, but in Node 20 not the quota. */
export function usableCores(): number {
  return Math.min(availableParallelism(), Math.ceil(ifPermitted(cpuQuota) ?? Infinity));
}

export function usableMemory(): number {
  return ifPermitted(() => Math.min(totalmem(), process.constrainedMemory() || Infinity)) ?? ASSUMED_MEMORY;
}
