/**
 * Several devices, in processes that `mpiexec` or `srun` started, working as one group.
 *
 * @packageDocumentation
 */
export type { Group, ReduceOp } from './group.js';
export { join } from './join.js';
