/** How a device's collectives reach the other ranks. */
import type { CollectiveKernel } from '../ir/kinds/collective.js';
import type { Command, Program } from './contract.js';

interface Ranks {
  readonly rank: number;
  readonly size: number;
  compile(kernel: CollectiveKernel): Program;
}

/** Its programs are the backend's, and run in the device's order of work, within recordings too. */
export interface DevicePeers extends Ranks {
  /** Gives what to call each time before these are submitted together. That throws unless all ranks are about to do alike. */
  announcer(kernels: readonly CollectiveKernel[]): () => void;
}

/** Its programs are its own, so a recording ends at each. */
export interface HostPeers extends Ranks {
  run(command: Command): void;
  /** Waits for all that has started. Core calls it when a failure has kept it from the finishes. */
  abandon(): void;
}

export type Peers = DevicePeers | HostPeers;

/** A backend's own way to the devices of other processes. */
export interface DeviceLink<G extends Program = Program> {
  readonly name: string;
  /** One rank makes it, and all pass it to `connect`. Its length never varies. */
  newId(): Uint8Array;
  connect(id: Uint8Array, rank: number, size: number): Promise<void>;
  compile(kernel: CollectiveKernel): G;
}
