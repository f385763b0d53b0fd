import { PLAIN, type KernelOperand, type Kind } from './kind.js';
import { demand } from './rules.js';

/**
 * What the ranks of a group do with their inputs. `sum` and `max` combine them for all. `gather` joins them in the order
 * of the ranks, and `scatter` gives each rank its part of their sum. Sums take `f32`, `f64` and integers of 32 or 64
 * bits, which wrap. `max` takes `i32` and `i64`.
 */
export type CollectiveAction =
  | { readonly name: 'sum' | 'max' | 'gather' | 'scatter' }
  | { readonly name: 'broadcast'; readonly root: number }
  | { readonly name: 'exchange'; readonly to: number; readonly from: number };

/** One rank's part in a transfer. It goes to the device's `Peers`, and never to a backend's `compile`. */
export interface CollectiveKernel {
  readonly kind: 'collective';
  readonly action: CollectiveAction;
  /** The call, in words. Ranks whose words differ get an error. */
  readonly description: string;
  /** The input and the output, both contiguous. */
  readonly operands: readonly [KernelOperand, KernelOperand];
  readonly lengths: readonly [number, number];
  /** The compiler may cut one in two, and run other kernels in between. */
  readonly phase: 'whole' | 'start' | 'finish';
}

export const COLLECTIVE_KIND: Kind<CollectiveKernel> = {
  ...PLAIN,
  effects: true,
  operandShape: ({ lengths }, operand) => [lengths[operand]!],
  work: ({ lengths }) => Math.max(...lengths),
  heading: ({ action, lengths, phase }) =>
    `${phase === 'whole' ? '' : `${phase} of `}collective ${action.name} [${lengths[0]}]`,
};

export function validateCollective(): void {
  demand(false, 'a collective is for the ranks of a group, and no backend or server may be sent one');
}
