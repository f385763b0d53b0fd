import type { Command, Program } from '@custos/core/backend';
import type { WGPUPtr } from './ptr.js';
import type { Doubts } from './runtime/doubt.js';

export interface WGPUProgram extends Program {
  /** Makes now the pipelines that a launch with these aliases would, and gives those that WebGPU has not accepted. */
  readyFor(aliases: readonly number[]): Doubts;
  /** Adds one command to the open batch. */
  encode(command: Command<WGPUPtr>): void;
}
