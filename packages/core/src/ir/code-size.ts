import { isFloat } from './dtype.js';
import { FLOAT_FUNCTIONS, type Node } from './node.js';

const SIZES: Partial<Record<Node['op'], number>> = {
  ...Object.fromEntries(FLOAT_FUNCTIONS.map((name) => [name, 8])),
  div: 4,
  erf: 16,
  asin: 16,
  acos: 16,
  atan: 16,
  rem: 24,
  sin: 32,
  cos: 32,
  tan: 32,
  pow: 32,
  atan2: 32,
  philox: 32,
};

/** A rough measure of the machine code for one position, in additions. The times to compile it and to run it follow that. */
export function codeSizeOf(nodes: readonly Node[]): number {
  return nodes.reduce((size, { op, type }) => {
    const own = SIZES[op === 'div' && !isFloat(type) ? 'rem' : op] ?? 1;
    return size + (type === 'f64' ? 2 * own : own);
  }, 0);
}

/** The nodes that do not merely fetch an operand or a scalar. */
export function computedNodes(nodes: readonly Node[]): Node[] {
  return nodes.filter(({ op }) => op !== 'load' && op !== 'scalar');
}
