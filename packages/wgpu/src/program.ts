import type { HostValue, Program } from '@custos/core/backend';
import type { WGPUPtr } from './ptr.js';

export interface WGPUProgram extends Program {
  /** Adds one command to the open batch. */
  encode(
    buffers: readonly WGPUPtr[],
    offsets: readonly number[],
    scalars: readonly HostValue[],
    scratch: WGPUPtr | null,
  ): void;
}
