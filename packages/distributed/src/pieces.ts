/** A collective as calls of MPI, whose counts have 31 bits. */
import { BYTES, type CollectiveKernel } from '@custos/core/backend';
import type { ACTIONS, Plan } from './addon.js';
import type { World } from './world.js';

/** It also bounds the host memory that a transfer takes. */
const MOST_BYTES = 2 ** 28;

export interface ByteRange {
  readonly start: number;
  readonly length: number;
}

export interface Piece {
  readonly plan: Plan;
  readonly input: ByteRange;
  readonly output: ByteRange;
}

const NONE = { start: 0, length: 0 };

export function piecesOf(world: World, { action, description, lengths, operands }: CollectiveKernel): Piece[] {
  const { dtype } = operands[0];
  const [inputBytes, outputBytes] = [lengths[0] * BYTES[dtype], lengths[1] * BYTES[dtype]];
  const partBytes = Math.min(inputBytes, outputBytes);
  const planOf = (name: (typeof ACTIONS)[number], bytes: number, root?: number): Plan =>
    world.plan(description, name, { dtype, bytes, ...action, ...(root !== undefined && { root }) });
  const hasParts = action.name === 'gather' || action.name === 'scatter';
  if (hasParts && partBytes * world.size <= MOST_BYTES) {
    const [input, output] = [
      { start: 0, length: inputBytes },
      { start: 0, length: outputBytes },
    ];
    return [{ plan: planOf(action.name, partBytes), input, output }];
  }

  const pieces: Piece[] = [];
  for (let start = 0; start < partBytes; start += MOST_BYTES) {
    const range = { start, length: Math.min(MOST_BYTES, partBytes - start) };
    const only = (root: number): ByteRange => (root === world.rank ? range : NONE);
    if (!hasParts) {
      const input = action.name === 'broadcast' ? only(action.root) : range;
      pieces.push({ plan: planOf(action.name, range.length), input, output: range });
      continue;
    }
    // A piece of each rank's part is no contiguous range, so the parts travel one by one.
    for (let root = 0; root < world.size; root++) {
      const inWhole = { start: root * partBytes + start, length: range.length };
      pieces.push(
        action.name === 'gather'
          ? { plan: planOf('broadcast', range.length, root), input: only(root), output: inWhole }
          : { plan: planOf('reduce', range.length, root), input: inWhole, output: only(root) },
      );
    }
  }
  return pieces;
}
