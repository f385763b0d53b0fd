/** Integer sums and products that do not fit their dtype are faults. No check is made where the length rules it out. */
import type { NodeBuilder, NodeId } from '../ir/builder.js';
import { isFloat, type DType } from '../ir/dtype.js';
import { INTEGER_RANGE, type IntegerType } from '../ir/host-value.js';
import type { Fault } from '../ir/node.js';
import { sumOf } from '../ir/promote.js';
import type { Row } from './rows.js';

function mayOverflow(dtype: DType, count: number, extremeOf: (term: number) => number): boolean {
  if (isFloat(dtype) || count < 2) return false;
  const [least, end] = INTEGER_RANGE[dtype as IntegerType];
  return extremeOf(Math.max(-least, end - 1)) >= INTEGER_RANGE[sumOf(dtype) as IntegerType][1];
}

export function sumMayOverflow(dtype: DType, count: number): boolean {
  return mayOverflow(dtype, count, (term) => term * count);
}

export function productMayOverflow(dtype: DType, count: number): boolean {
  return mayOverflow(dtype, count, (factor) => factor ** count);
}

export function checkedSum({ reduce, x, dtype, length }: Row): NodeId {
  return reduce('sum', x, sumMayOverflow(dtype, length) ? 'sum' : undefined);
}

/**
 * A product that has wrapped is off by half of the true one or more, which the product of the floats shows. That one is
 * NaN only where a factor is 0, and then nothing is lost.
 */
export function checkedAgainstFloats(b: NodeBuilder, product: NodeId, ofFloats: NodeId, fault: Fault): NodeId {
  const claimed = b.cast(product, 'f32');
  const error = b.unary('abs', b.binary('sub', ofFloats, claimed));
  return b.failIf(b.compare('lt', b.by('mul', b.unary('abs', claimed), 0.25), error), fault, product);
}

export function checkedProduct({ b, reduce, x, dtype, length }: Row): NodeId {
  if (!productMayOverflow(dtype, length)) return reduce('prod', x);
  return reduce.together(() => checkedAgainstFloats(b, reduce('prod', x), reduce('prod', b.cast(x, 'f32')), 'prod'));
}
