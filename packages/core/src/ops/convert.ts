import type { NodeBuilder, NodeId } from '../ir/builder.js';
import { isFloat, isHalf, isInteger, isNarrow, VALUE_TYPE, type DType } from '../ir/dtype.js';
import { INTEGER_RANGE, type IntegerType } from '../ir/host-value.js';
import { promote } from '../ir/promote.js';

/** An `f64` or an integer as an `f32` whose last bit is set if any were lost, so that a second rounding is still the right one. */
function roundToOdd(b: NodeBuilder, wide: NodeId): NodeId {
  const nearest = b.cast(wide, 'f32');
  const type = b.typeOf(wide);
  const abs = (value: NodeId): NodeId => (type === 'u32' || type === 'u64' ? value : b.unary('abs', value));
  // Next to an integer type's ends this saturates or wraps, far from any value at which 16 bits round apart.
  const [magnitude, rounded] = [abs(wide), abs(b.cast(nearest, type))];
  const roundedUp = b.compare('lt', magnitude, rounded);
  const inexact = b.binary('or', roundedUp, b.compare('lt', rounded, magnitude));
  const truncated = b.binary('sub', b.bitcast(nearest, 'u32'), b.cast(roundedUp, 'u32'));
  return b.bitcast(b.binary('or', truncated, b.cast(inexact, 'u32')), 'f32');
}

/** A value of one dtype as a value of another. */
export function convert(b: NodeBuilder, value: NodeId, from: DType, to: DType): NodeId {
  if (from === to) return value;
  // An integer that `f32` rounds is infinite in `f16` either way.
  const roundsTwice = from === 'f64' ? isHalf(to) : to === 'bf16' && isInteger(from) && !isNarrow(from);
  if (roundsTwice) return b.narrow(roundToOdd(b, value), to);
  const cast = b.cast(value, VALUE_TYPE[to]);
  if (isFloat(from) && isInteger(to) && isNarrow(to)) {
    const [least, end] = INTEGER_RANGE[to as IntegerType];
    return b.by('min', least < 0 ? b.by('max', cast, least) : cast, end - 1);
  }
  const fits = from === 'bool' || (isInteger(to) && promote(from, to) === to);
  return fits ? cast : b.narrow(cast, to);
}
