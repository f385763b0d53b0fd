import type { Ptr } from '@custos/core';
import type { KernelOperand, Program } from '@custos/core/backend';

/** Memory on the server, under a handle that this client chose. */
export interface NetworkPtr extends Ptr {
  readonly handle: number;
  readonly bytes: number;
}

export interface NetworkProgram extends Program {
  readonly handle: number;
  readonly operands: readonly KernelOperand[];
}
